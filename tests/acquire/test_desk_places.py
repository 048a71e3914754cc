"""Where the bands lie, on the second bench."""

import numpy as np
import pytest
from desk.captures import capture_on, check, named
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors, where_it_swayed

import bandrig

SOFT_RELIEF = {"thing": "manuscript", "side_px": 96, "lit_from_deg": (0, 120), "relief_px": 0.35}


def test_shading_that_looks_just_like_a_shift_does_not_move_a_band():
    result, error, _ = capture_on(shifts_px=((0, 0), (2, 1)), **SOFT_RELIEF)
    assert result.verdict == "pass" and error < 0.005
    assert result.bands[1].alignment.shift_px == pytest.approx((2, 1), abs=0.1)


def test_shake_that_leaves_a_band_off_its_filters_place_is_taken_out():
    desk = Desk("painting", 5, 96, 3, shake_px=0.4)
    with opened(desk, setup={"registration": "target"}) as rig:
        result = bandrig.capture(rig)
    assert max(np.hypot(*band.alignment.shift_px) for band in result.bands) > 0.2
    assert where_it_swayed(result.cube, desk.truth())[1] < 0.1


def test_aligning_behind_a_lens_that_is_sharper_than_the_pixels_is_graded():
    result, error, _ = capture_on(lens_px=0.05, shifts_px=((0, 0), (0.5, 0.5)), side_px=128)
    assert error > ERROR and named(result) == {"alignment"}
    assert check(result, "alignment", 1).error == pytest.approx(error, rel=0.35)


def test_the_need_for_a_target_is_judged_once_the_white_has_been_mended():
    result, _, _ = capture_on(smudge=0.4, smudge_area=0.04, tile_play_px=30, shifts_px=((0, 0), (2, 1)), **SOFT_RELIEF)
    assert "mended" in check(result, "white").detail and "By the target" in check(result, "alignment", 1).detail


@pytest.mark.parametrize("bump_px", [0, 0.8])
def test_a_band_that_cannot_show_its_place_passes_only_if_a_last_look_finds_the_object_unmoved(bump_px):
    desk = Desk("painting", 3, 96, 2, bump_px=bump_px, bump_frame=1)
    desk.thing[1] = Desk("painting", 4, 96, 1).thing[0]
    with opened(desk, centres_nm=[550, 950], setup={"registration": "target"}) as rig:
        result = bandrig.capture(rig)
    assert (errors(result.cube, desk.truth())[0] > ERROR) == bool(bump_px)
    assert named(result) == ({"alignment"} if bump_px else set())
    assert ("object moved by 0.8 px" in check(result, "alignment", 1).detail) == bool(bump_px)


def test_thin_lines_behind_an_ordinary_lens_are_not_taken_for_aliasing():
    result, error, _ = capture_on("manuscript", lens_px=0.5, shifts_px=((0, 0), (0.5, 0.5)), side_px=96)
    assert result.verdict == "pass" and (check(result, "alignment", 1).error or 0) < 1.6 * error
