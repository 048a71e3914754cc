"""A camera that clips, bends, wanders and tears, on the second bench."""

from itertools import cycle

import numpy as np
import pytest
from desk.captures import capture_on, check, named
from desk.physics import FULL_SCALE, Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors

import bandrig
from bandrig import Flag
from bandrig.acquire.capture import whites


@pytest.mark.parametrize("quirks", [{"top_counts": 4092, "step_counts": 4}, {"top_counts": 3500}])
def test_a_converter_that_tops_out_early_is_metered_for_and_its_highlights_are_flagged_or_measured(quirks):
    result, error, desk = capture_on(bands=1, keys={"metering": {"brackets": 0}}, highlights=1.5, **quirks)
    bright = desk.truth() > 1.3
    assert desk.fired["clipped"] and named(result) == {"glare"} and error < 0.004
    assert (result.cube.flags[bright] & Flag.CLIPPED).all()
    cube = capture_on(bands=1, highlights=1.5, **quirks)[0].cube
    ratios = cube.data[bright] / desk.truth()[bright]
    assert ratios == pytest.approx(1, abs=0.03) and ratios.mean() == pytest.approx(1, abs=0.01)
    assert (cube.flags[bright] == Flag.GLARE).all()


def test_a_wandering_black_level_is_not_blamed_on_the_lamp():
    result, _, _ = capture_on("card", bands=1, black_jitter_counts=25)
    assert named(result) <= {"black level"} and "wanders" in check(result, "black level").detail
    assert check(result, "flicker").error < check(result, "black level").error


def test_a_wandering_black_level_does_not_hide_a_bent_response():
    result, error, _ = capture_on(bands=1, black_jitter_counts=26, bow=0.08)
    assert error > ERROR and "linearity" in named(result)


def test_a_black_level_that_wanders_far_fails_neither_the_references_nor_the_object():
    result, error, _ = capture_on(black_jitter_counts=45, side_px=48)
    assert named(result) <= {"black level"} and error < ERROR and result.bands[0].frames > 32


def test_a_dimmers_pulses_do_not_hide_whether_the_camera_is_linear(tmp_path):
    desk = Desk("card", 1, 32, 1, ripple=1, duty=0.4, ripple_hz=490, white_ms=1.6, bow=0.12)
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        record = bandrig.capture_references(rig, tmp_path / "references.h5").record
    (white,), (bow, doubt) = record.bands, record.nonlinearity
    assert white.stagger_ms and white.white_frames > 8
    # A pulse fills its rows further than the mean does, but no further than full scale.
    assert doubt < 0.003 and 0.8 * white.signal_counts / FULL_SCALE < bow / (0.12 / 4) < 1


def test_a_dark_of_the_objects_own_has_as_many_frames_as_a_wandering_black_needs():
    events = []
    with opened(Desk("card", 3, 32, 1, room_light=0.05, black_jitter_counts=25)) as rig:
        result = bandrig.capture(rig, listener=events.append)
    shots = [(each.phase, each.total) for each in events if each.done == 1]
    assert "object's own" in check(result, "room light").detail
    phase, frames = shots[shots.index(("object", result.bands[0].frames)) + 1]
    assert phase == "dark" and frames >= 16


def test_a_bend_is_stated_for_the_fullest_band_where_whole_periods_fill_them_unequally(tmp_path):
    desk = Desk("card", 3, 32, 2, bow=0.1, ripple=0.2, ripple_hz=100, white_ms=11.5)
    desk.throughput[1] = 0.7
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        record = bandrig.capture_references(rig, tmp_path / "references.h5").record
    fullest, last = (band.signal_counts / FULL_SCALE for band in record.bands)
    assert fullest > 1.3 * last and record.nonlinearity[0] == pytest.approx(0.1 * fullest / 4, rel=0.15)


def test_a_picture_that_is_wholly_clipped_just_under_full_scale_fails():
    desk = Desk("card", 3, 32, 1, top_counts=4090)
    desk.thing[:] = 3
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert desk.fired["clipped"] and (result.cube.flags & Flag.CLIPPED.value).all() and result.verdict == "fail"


@pytest.mark.parametrize(
    ("reflectance", "speck", "graded"), [(0.08, 0.08, "warn"), (0.02, 0.6, "warn"), (0.3, 0.3, "fail")]
)
def test_torn_frames_of_a_plain_card_are_named_and_fail_only_if_they_spoil_it(reflectance, speck, graded):
    desk = Desk("card", 3, 128, 1, torn_frames=True)
    desk.thing[:] = reflectance
    desk.thing[..., desk.thing.shape[-1] // 2 :][..., :6] = speck
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert desk.fired["torn"] and (errors(result.cube, desk.truth())[0] < ERROR) == (graded == "warn")
    assert check(result, "frames").result == result.verdict == graded


def test_a_black_level_that_has_moved_is_followed_although_one_unlit_frame_matches_the_old_dark():
    desk, wander = Desk("card", 3, 32, 1), cycle([0, 16])
    frame = desk.frame

    def moved_but_for_one(exposure_ms):
        on_object = bool(desk.shown == "object" and desk.first_lit_s)
        desk.fired["unlit"] += on_object and not desk.lit
        by_chance = on_object and not desk.lit and desk.fired["unlit"] == 1
        return frame(exposure_ms) + np.uint16(8 if by_chance else next(wander) + 50 * on_object)

    desk.frame = moved_but_for_one
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        result = bandrig.capture(rig)
    assert desk.fired["unlit"] and errors(result.cube, desk.truth())[0] < 0.005


def test_a_response_that_seems_linear_by_luck_under_ripple_is_measured_again(tmp_path, monkeypatch):
    measure, lucky = whites.measure_nonlinearity, [(0.001, 0.015)]
    monkeypatch.setattr(whites, "measure_nonlinearity", lambda *given: lucky.pop() if lucky else measure(*given))
    desk = Desk("card", 1, 32, 1, ripple=0.2, ripple_hz=100, white_ms=12)
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        record = bandrig.capture_references(rig, tmp_path / "references.h5").record
    assert not lucky and not record.bands[0].stagger_ms and record.nonlinearity[1] < 0.003
