import numpy as np
import pytest
import yaml

import bandrig
from bandrig import Cube, open_cube, save_cube
from support import run


@pytest.fixture
def cube(tmp_path):
    path = tmp_path / "rule.h5"
    save_cube(Cube(np.ones((2, 320, 512), np.float32), pixel_size_um=9.0), path)
    return path


def test_it_prints_the_line_for_the_rig_file():
    ran = run("scale", "6,20", "406,320", "--length-mm", "7")
    assert yaml.safe_load(ran.out.splitlines()[-1]) == {"setup": {"pixel_size_um": 14}}
    assert run("scale", "(6, 20)", "506,20.0", "--length-mm", "7", "--json").json["pixel_size_um"] == 14


def test_it_stores_the_size_in_a_cube(cube):
    assert "in place of 9 µm" in run("scale", "6,20", "506,20", "--length-mm", "7", "--cube", cube).out
    with open_cube(cube) as opened:
        assert opened.pixel_size_um == 14


@pytest.mark.parametrize(
    ("first", "second", "length", "message"),
    [
        ("6", "506,20", 7, "not a point"),
        ("6,5,20", "506,20", 7, "not a point"),
        ("nan,20", "506,20", 7, "finite"),
        ("6,20", "6,20", 7, "only 0 px apart"),
        ("6,20", "506,20", 0, "above zero"),
        ("20,6", "20,506", 7, "Give X (the column) first"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(cube, first, second, length, message):
    before = cube.read_bytes()
    ran = run("scale", first, second, "--length-mm", length, "--cube", cube, status=2)
    assert message in " ".join(ran.err.split())
    assert cube.read_bytes() == before


def test_a_captured_cube_takes_a_size_and_keeps_its_checksums(tmp_path):
    rig = bandrig.load_rig("stereoscope", camera={"width": 32, "height": 32}, frames=2)
    path = bandrig.capture(rig, tmp_path / "cube.h5", references="none").path
    run("scale", "1,1", "26,1", "--length-mm", "0.5", "--cube", path)
    with bandrig.open_cube(path) as cube:
        assert cube.pixel_size_um == 20
    assert "All checksums match" in run("info", path, "--verify").out
