"""A capture and references of format version 2, and the capture's recording, still open and still work.

All come from `version-2/rig.yaml`.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest
from capture_support import captured, stored

import bandrig
from support import run

STORED = Path(__file__).parent / "version-2"


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "files"))


def test_a_capture_opens_whole_and_is_corrected_to_the_same_cube():
    said = run("info", "capture.h5", "--verify", "--json").json
    assert said["damaged"] == [] and said["missing"] == []
    again = bandrig.correct("capture.h5", "again.h5")
    assert again.session.object_id == "Vase 3"
    np.testing.assert_allclose(again.cube.data[:], stored("capture.h5", "cube"), atol=2e-3)


def test_references_serve_a_new_capture():
    result, truth, _ = captured(bandrig.load_rig("rig.yaml"), references="references.h5")
    assert result.verdict != "fail"
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.005


def test_a_recording_replays_to_its_capture():
    bandrig.capture("capture.replay.yaml", "again.h5")
    np.testing.assert_array_equal(stored("again.h5", "raw/mean"), stored("capture.h5", "raw/mean"))
