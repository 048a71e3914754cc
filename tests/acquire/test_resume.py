"""Stopping, resuming and retaking. benchmarks/kills.py does the same with signals, at random moments."""

import errno
import shutil
from collections import deque
from pathlib import Path

import h5py
import numpy as np
import pytest
from capture_support import NAMES, captured, check, plain_scene, rms, small_rig, stop_at, stored

import bandrig
from bandrig import Cancelled, DeviceError, InputError
from bandrig.acquire.store.capture_file import CaptureFile

STEPS = [
    ("metering", "blue", 1, None),
    ("settling", "blue", 0, None),
    ("white", "green", 3, None),
    ("dark", "red", 3, None),
    ("linearity", "red", 2, None),
    ("object", "blue", 3, 0),
    ("object", "red", 7, 2),
    ("closing white", "green", 2, 3),
]


def stopped(rig, path, band="red", **options):
    with pytest.raises(Cancelled):
        bandrig.capture(rig, path, listener=stop_at("object", band, 2, Cancelled()), **options)
    return path


def retaken(rig, path, **options):
    """The result, and the bands whose frames were taken."""
    events = []
    result = bandrig.capture(rig, path, listener=events.append, **options)
    return result, list(dict.fromkeys(event.band for event in events if event.phase == "object"))


@pytest.fixture(scope="module")
def complete_once(tmp_path_factory):
    return bandrig.capture(small_rig(), tmp_path_factory.mktemp("complete") / "cube.h5", object_id="vase").path


@pytest.fixture
def complete(complete_once, tmp_path):
    return Path(shutil.copy(complete_once, tmp_path))


@pytest.mark.parametrize(("phase", "band", "frame", "kept"), STEPS)
def test_a_stop_at_any_step_darkens_keeps_the_bands_and_resumes(tmp_path, phase, band, frame, kept):
    # Each error leaves the same file, so one of them is resumed: another for each step.
    errors, path = deque([KeyboardInterrupt, Cancelled, RuntimeError]), tmp_path / "cube.h5"
    errors.rotate(STEPS.index((phase, band, frame, kept)))
    with bandrig.open_rig(small_rig(side_px=48, frames=8)) as rig:
        for error in errors:
            path.unlink(missing_ok=True)
            listener = stop_at(phase, band, frame, error())
            with pytest.raises(error):
                bandrig.capture(rig, path, listener=listener, object_id="vase")
            assert listener.fired and not rig.bench.lit and path.exists() == (kept is not None)
            if kept is not None:
                before = stored(path, "cube")
                assert np.isfinite(before[:kept]).all() and np.isnan(before[kept:]).all()
                assert stored(path, "done").sum() == kept
                with pytest.raises(InputError, match="incomplete"):
                    bandrig.pca(path)
        result, taken = retaken(rig, path, resume=True, object_id="vase")
        assert taken == list(NAMES[kept:]) and result.verdict == "pass" and rms(result, rig.truth()) < 0.005


def test_a_lost_frame_ends_in_a_message_and_resumes(tmp_path):
    with bandrig.open_rig(small_rig({"lost_frame": {"band": "green", "frame": 7}})) as rig:
        with pytest.raises(DeviceError, match="no frame") as caught:
            bandrig.capture(rig, tmp_path / "cube.h5", references="none")
        assert rig.bench.fired["lost_frame"] and not rig.bench.lit and "keeps 1 of 3" in caught.value.__notes__[0]
    result, taken = retaken(small_rig(), tmp_path / "cube.h5", resume=True)
    assert taken == ["green", "red"] and result.cube.quantity == "counts"


def test_a_move_past_its_deadline_accepts_no_frame(tmp_path):
    references = bandrig.capture_references(small_rig(), tmp_path / "refs.h5").path
    with bandrig.open_rig(small_rig(wheel={"move_s": 8})) as rig:
        with pytest.raises(DeviceError, match="within 5 s"):
            bandrig.capture(rig, tmp_path / "cube.h5", references=references)
        assert rig.bench.fired["slow_move"] and not rig.bench.lit
    references.unlink()
    assert retaken(small_rig(), tmp_path / "cube.h5", resume=True)[1] == ["green", "red"]


def test_a_disk_that_fills_keeps_the_finished_bands(tmp_path, monkeypatch):
    write = CaptureFile.write_raw

    def filling(self, band, raw):
        if band == 1:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, band, raw)

    with bandrig.open_rig(small_rig()) as rig, monkeypatch.context() as patch:
        patch.setattr(CaptureFile, "write_raw", filling)
        with pytest.raises(OSError, match="No space"):
            bandrig.capture(rig, tmp_path / "cube.h5")
        assert not rig.bench.lit and stored(tmp_path / "cube.h5", "done").tolist() == [1, 0, 0]
    assert retaken(small_rig(), tmp_path / "cube.h5", resume=True)[1] == ["green", "red"]


def test_too_little_disk_space_is_refused_first(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 1e6}))
    with bandrig.open_rig(small_rig()) as rig:
        with pytest.raises(InputError, match="1 MB free"):
            bandrig.capture(rig, tmp_path / "cube.h5")
        assert rig.lighting.lit_s == 0


def test_changed_settings_are_refused(tmp_path):
    path = stopped(small_rig(), tmp_path / "cube.h5")
    for named, changes in {"gain": {"camera": {"gain_db": 3}}, "frames": {"frames": 4}}.items():
        for options in ({"resume": True}, {"retake": "blue"}):
            with pytest.raises(InputError, match=named):
                bandrig.capture(small_rig(**changes), path, **options)


@pytest.mark.parametrize("references", [None, "none"])
def test_an_object_that_has_moved_or_gone_is_refused(tmp_path, references):
    path = stopped(small_rig(side_px=128), tmp_path / "cube.h5", references=references)
    before = path.read_bytes()
    with bandrig.open_rig(small_rig(side_px=128)) as rig, pytest.raises(InputError, match=r"moved by 0\.6 px"):
        rig.bench.bump((0, 0.6))
        bandrig.capture(rig, path, resume=True)
    with pytest.raises(InputError, match="looks different"):
        bandrig.capture(small_rig(side_px=128, scene=plain_scene(tmp_path, 0.6)), path, retake="blue")
    assert path.read_bytes() == before


def test_a_lamp_that_changed_before_a_resume_is_corrected(tmp_path):
    references = bandrig.capture_references(small_rig(), tmp_path / "refs.h5").path
    path = stopped(small_rig(), tmp_path / "cube.h5", references=references)
    result, truth, _ = captured(small_rig({"warm_up": 0.04, "warm_up_s": 1e6}), path, resume=True)
    assert rms(result, truth) < 0.005 and check(result, "red", "drift").result == "warn"


def test_a_retake_mends_a_failed_band_and_keeps_the_old_take(tmp_path):
    path = tmp_path / "cube.h5"
    first, truth, bench = captured(small_rig({"corrupt_frames": {"band": "green"}}), path, object_id="vase")
    assert bench.fired["corrupt_frames"] and [band.verdict for band in first.bands] == ["pass", "fail", "pass"]
    old = stored(path, "raw/mean")
    result, taken = retaken(small_rig(), path, retake="green")
    assert taken == ["green"] and result.verdict == "pass" and rms(result, truth) < 0.005
    assert result.session.object_id == "vase" and result.lit_s > first.lit_s
    bandrig.capture(small_rig(), path, retake=["blue", "green"])
    with h5py.File(path) as file:
        assert [file[f"earlier/{n}"].attrs["band"] for n in "123"] == ["green", "blue", "green"]
        assert np.array_equal(file["earlier/1/mean"], old[1]) and np.array_equal(file["raw/mean"][2], old[2])
    assert [each.name for each in tmp_path.iterdir()] == ["cube.h5"]


@pytest.mark.parametrize("options", [{"retake": ["blue", "red"]}, {"force": True}])
def test_a_replacement_that_stops_leaves_the_old_cube_and_resumes(tmp_path, complete, options):
    path = complete
    before = path.read_bytes()
    stopped(small_rig(), path, **options)
    assert path.read_bytes() == before
    result, taken = retaken(small_rig(), path, resume=True)
    assert taken == ["red"] and result.verdict == "pass" and path.read_bytes() != before
    assert [each.name for each in tmp_path.iterdir()] == ["cube.h5"]


def test_resuming_a_complete_cube_changes_nothing_and_mistakes_are_named(tmp_path, complete):
    path = complete
    before = path.read_bytes()
    assert retaken(small_rig(), path, resume=True)[1] == []
    with pytest.raises(InputError, match="Did you mean 'green'"):
        bandrig.capture(small_rig(), path, retake="gren")
    with pytest.raises(InputError, match="of the object 'vase'"):
        bandrig.capture(small_rig(), path, retake="green", object_id="bowl")
    with pytest.raises(InputError, match="no band to retake"):
        bandrig.capture(small_rig(), tmp_path / "other.h5", retake="green")
    assert path.read_bytes() == before


def test_a_lamp_that_was_low_in_the_first_sitting_is_corrected_by_the_second(tmp_path):
    path = stopped(small_rig({"drift": -0.05}), tmp_path / "cube.h5")
    result, truth, _ = captured(small_rig(), path, resume=True)
    assert rms(result, truth) < 0.005 and check(result, "blue", "drift").result == "warn"


@pytest.mark.parametrize("flaws", [{"lamp_failure": {"band": "blue"}}, {"wrong_slot": {"band": "blue", "slot": 3}}])
def test_a_bad_early_band_does_not_block_a_resume(tmp_path, flaws):
    path = stopped(small_rig(flaws), tmp_path / "cube.h5", band="green")
    result, truth, _ = captured(small_rig(), path, resume=True, retake="blue", notes="lamp changed")
    assert result.verdict == "pass" and rms(result, truth) < 0.005 and result.session.notes == "lamp changed"


def test_a_second_replacement_costs_the_first_nothing_until_it_is_complete(tmp_path, complete):
    path = complete
    stopped(small_rig(), path, force=True)
    before = (tmp_path / "cube.unfinished.h5").read_bytes()
    with pytest.raises(Cancelled):
        bandrig.capture(small_rig(), path, force=True, listener=stop_at("white", "blue", 1, Cancelled()))
    with pytest.raises(InputError, match="delete it"):
        bandrig.capture(small_rig(), path, retake="blue")
    assert (tmp_path / "cube.unfinished.h5").read_bytes() == before
    bandrig.capture(small_rig(), path, force=True)
    assert [each.name for each in tmp_path.iterdir()] == ["cube.h5"]
