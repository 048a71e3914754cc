"""Stored references, and redoing a correction."""

import shutil

import h5py
import numpy as np
import pytest
from capture_support import captured, check, plain_scene, rms, small_rig, stored

import bandrig
from bandrig import InputError
from support import run

COOLED = {"camera": {"temperature_c": -10}}


@pytest.fixture(scope="module")
def references(tmp_path_factory):
    return bandrig.capture_references(small_rig(**COOLED), tmp_path_factory.mktemp("references") / "refs.h5").path


def test_stored_references_serve_a_series_with_one_quick_white_after_each_object(references):
    for seed in (5, 6):
        with bandrig.open_rig(small_rig(simulation={"seed": seed}, **COOLED)) as rig:
            result = bandrig.capture(rig, references=references, listener=(events := []).append)
            assert result.verdict == "pass" and rms(result, rig.truth()) < 0.005
            assert [step.action for step in rig.operator.steps] == ["object", "white"]
            assert sum(event.phase == "closing white" for event in events) == 3 * 4


def test_the_white_left_on_the_stage_is_noticed(references):
    with bandrig.open_rig(small_rig(**COOLED)) as rig:
        rig.bench.show("white")
        result = bandrig.capture(rig, references=references, object_placed=True)
    assert check(result, "red", "object").result == "warn"


def test_damaged_references_are_refused_and_none_are_overwritten(references, tmp_path):
    copy = shutil.copy(references, tmp_path / "refs.h5")
    with pytest.raises(InputError, match="is an input"):
        bandrig.capture(small_rig(**COOLED), copy, references=copy, force=True)
    cube = bandrig.capture(small_rig(**COOLED), tmp_path / "cube.h5", references=copy).path
    with pytest.raises(InputError, match="is an input"):
        bandrig.correct(cube, cube, references="none", force=True)
    assert "References taken" in run("info", copy).out
    for path, name in ((copy, "white"), (cube, "references/white")):
        with h5py.File(path, "r+") as file:
            file[name][1, :10] *= 0.9
    assert run("info", cube, "--verify", "--json", status=1).json["damaged"] == ["green"]
    with pytest.raises(InputError, match="damaged"):
        bandrig.capture(small_rig(**COOLED), references=copy)


def test_other_references_do_not_hide_a_lamp_that_changed(tmp_path):
    first, *_ = captured(small_rig({"drift": -0.03}, **COOLED), tmp_path / "cube.h5")
    exposures = zip(small_rig().settings["bands"], first.bands, strict=True)
    rig = small_rig(bands=[band | {"exposure_ms": taken.exposure_ms} for band, taken in exposures], **COOLED)
    other = bandrig.capture_references(rig, tmp_path / "refs.h5").path
    again = bandrig.correct(first.path, tmp_path / "out.h5", references=other)
    assert again.bands[2].lamp_level == pytest.approx(first.bands[2].lamp_level, abs=0.003)
    assert again.bands[2].lamp_level < 0.98


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"camera": {"width": 64}}, "image size"),
        ({"camera": {"gain_db": 6}}, "gain"),
        ({"camera": {"temperature_c": 5}}, "temperature"),
        ({"common_filters": [{"shortpass_nm": 900, "peak": 0.5}]}, "curves"),
        ({"references": {"white": 0.5}}, "references.white"),
        ({"setup": {"name": "zoom 2"}}, "set-up"),
        ({"setup": {"pixel_size_um": 7}}, "pixel size"),
        ({"bands": [band | {"exposure_ms": 1} for band in small_rig().settings["bands"]]}, "blue's exposure"),
        ({"bands": small_rig().settings["bands"][:2]}, "bands were"),
    ],
)
def test_references_that_do_not_fit_are_refused_before_any_light(references, tmp_path, changes, named):
    with bandrig.open_rig(small_rig(**COOLED).changed(**changes)) as rig:
        with pytest.raises(InputError, match=named):
            bandrig.capture(rig, tmp_path / "cube.h5", references=references)
        assert rig.lighting.lit_s == 0 and not list(tmp_path.iterdir())


def test_old_references_are_refused(references):
    with bandrig.open_rig(small_rig(**COOLED)) as rig:
        rig.clock.sleep(9 * 3600)
        with pytest.raises(InputError, match="h old"):
            bandrig.capture(rig, references=references)


def test_room_light_that_came_on_after_the_references_is_subtracted(references):
    result, truth, _ = captured(small_rig({"room_light": 0.04}, **COOLED), references=references)
    assert rms(result, truth) < 0.005 and "subtracted" in check(result, "red", "room light").detail


def test_the_tiles_certified_curve_is_used(tmp_path):
    (tmp_path / "tile.csv").write_text("nm,tile\n300,0.5\n700,0.9\n1200,0.9\n")
    rig = small_rig(noise="none", scene=plain_scene(tmp_path, 0.4), references={"white": tmp_path / "tile.csv"})
    result, *_ = captured(rig, tmp_path / "cube.h5")
    np.testing.assert_allclose(result.cube.data, 0.4, atol=5e-4)
    as_perfect = bandrig.correct(result.path, tmp_path / "perfect.h5", white_reflectance=1)
    np.testing.assert_allclose(as_perfect.cube.data[:, 0, 0], 0.4 / np.array([0.66, 0.74, 0.83]), atol=1e-3)
    again = bandrig.correct(as_perfect.path, tmp_path / "again.h5", white_reflectance=tmp_path / "tile.csv")
    np.testing.assert_allclose(again.cube.data, result.cube.data, rtol=1e-6)


def test_correct_gives_the_same_cube_from_the_raw_data(tmp_path):
    flaws = {"drift": 0.01, "shift_px": {"red": [1, 0.5]}, "hot_pixels": 5, "room_light": 0.02}
    first, *_ = captured(small_rig(flaws, side_px=128), tmp_path / "cube.h5")
    again = bandrig.correct(first.path, tmp_path / "again.h5")
    assert again.bands == first.bands and again.lit_s == first.lit_s
    for name in ("cube", "flags", "noise", "raw/mean"):
        assert np.array_equal(stored(again.path, name), stored(first.path, name))
    assert bandrig.correct(first.path, first.path, registration="none", force=True).bands[2].placement == (0, 0, 1)


def test_counts_are_corrected_by_references_of_the_same_exposures(tmp_path):
    rig = small_rig(bands=[band | {"exposure_ms": 3} for band in small_rig().settings["bands"]])
    counts, truth, _ = captured(rig, tmp_path / "counts.h5", references="none")
    with pytest.raises(InputError, match="--references"):
        bandrig.correct(counts.path, tmp_path / "out.h5")
    with pytest.raises(InputError, match="exposure"):
        metered = bandrig.capture_references(small_rig(), tmp_path / "metered.h5")
        bandrig.correct(counts.path, tmp_path / "out.h5", references=metered.path)
    same = bandrig.capture_references(rig, tmp_path / "same.h5")
    assert rms(bandrig.correct(counts.path, tmp_path / "out.h5", references=same.path), truth) < 0.01
