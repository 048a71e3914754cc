"""Blur, shake and veiling glare, on the second bench."""

import pytest
from capture_support import raised
from desk.captures import capture_on, check, named
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors

import bandrig


def test_only_the_soft_band_is_told_to_refocus_and_its_error_is_stated():
    result, error, _ = capture_on(defocus_px=(1, 0), side_px=96)
    assert raised(result) == {("450", "focus"): "warn"}
    assert check(result, "focus").error == pytest.approx(error, rel=0.3)


def test_bands_that_focus_at_different_heights_on_a_slope_are_named():
    result, error, _ = capture_on(defocus_px=(-0.6, 0.6), slope_px=2.5, side_px=96)
    assert error > ERROR and named(result) == {"focus"} and "part of the field" in check(result, "focus").detail


def test_a_bench_that_shakes_too_much_is_named_for_that():
    result, error, _ = capture_on("manuscript", bands=1, shake_px=0.7, side_px=96)
    assert error > ERROR and named(result) == {"movement"}


def test_veiling_glare_is_named_then_measured_once_and_kept(tmp_path):
    desk, setup = Desk("card", 3, 64, 1, veiling=0.04), {"kept": str(tmp_path / "kept.yaml")}
    desk.thing[:] = 0.95
    desk.thing[:, :, :100] = 0.03
    found = []
    for keys in ({}, {"veiling_glare": "measure"}, {}):
        with opened(desk, setup=setup | keys) as rig:
            result = bandrig.capture(rig)
        found.append((named(result), errors(result.cube, desk.truth())[0] > ERROR, "trap" in rig.operator.asked))
    assert found == [({"veiling glare"}, True, False), (set(), False, True), (set(), False, False)]


def test_glints_show_a_blur_where_the_object_has_no_other_detail():
    result, error, _ = capture_on("card", side_px=96, highlights=2.5, defocus_px=(0, 1.5))
    assert error > ERROR and "focus" in named(result)


def test_room_light_does_not_hide_the_veil_in_a_light_trap(tmp_path):
    desk = Desk("card", 3, 64, 1, veiling=0.04, room_light=0.05)
    with opened(desk, setup={"veiling_glare": "measure", "kept": str(tmp_path / "kept.yaml")}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.veiling == pytest.approx(0.04, abs=0.005)
