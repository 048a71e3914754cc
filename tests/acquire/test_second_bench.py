"""The verdict on a bench that shares nothing with the simulator. benchmarks/benches.py mixes these flaws at random."""

import numpy as np
import pytest
from capture_support import raised
from desk.physics import FULL_SCALE, Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors, where_it_swayed

import bandrig
from bandrig import Flag
from bandrig.acquire.develop.checks.losses import Loss, settled
from bandrig.acquire.develop.checks.sharpness import _allowing_for_doubt
from bandrig.analysis.quality.blur import Blur

PWM = {"ripple": 1, "duty": 0.4, "frame_rate_hz": 25, "white_ms": 3.4}


def capture_on(thing="chart", keys=None, bands=2, side_px=64, **quirks):
    """The result, its RMS error, and the desk."""
    desk = Desk(thing, 3, side_px, bands, **quirks)
    with opened(desk, **keys or {}) as rig:
        result = bandrig.capture(rig)
    truth = where_it_swayed(result.cube, desk.truth())[0] if "shake_px" in quirks else desk.truth()
    return result, errors(result.cube, truth)[0], desk


def named(result):
    return {name for _, name in raised(result)}


def check(result, name, band=0):
    return next(each for each in result.bands[band].checks if each.name == name)


@pytest.mark.parametrize(
    ("quirks", "period_ms"),
    [({"ripple": 0.2, "ripple_hz": 100, "white_ms": 23}, 10), (PWM | {"ripple_hz": 730}, 1000 / 730)],
)
def test_ripple_is_cancelled_by_exposures_of_whole_periods(quirks, period_ms):
    result, error, _ = capture_on(bands=1, **quirks)
    periods = result.bands[0].exposure_ms / period_ms
    assert result.verdict == "pass" and error < 0.004 and periods == pytest.approx(round(periods), abs=0.02)


def test_stripes_that_stand_still_are_cancelled_by_timing_where_the_exposure_is_short():
    result, error, _ = capture_on(bands=1, ripple=0.1, white_ms=3)
    assert result.verdict == "pass" and error < 0.004 and "spread over" in check(result, "flicker").detail


def test_stripes_that_begin_after_the_white_are_named_by_the_closing_white():
    desk = Desk("card", 3, 64, 1, white_ms=3, highlights=0)
    desk.thing[:] = 0.7

    def listener(event):
        if event.phase == "object":
            desk.quirks.ripple = 0.1

    with opened(desk) as rig:
        result = bandrig.capture(rig, listener=listener)
    assert errors(result.cube, desk.truth())[0] > ERROR and "rows" in check(result, "flicker").detail
    assert "flicker" in named(result)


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


def test_a_smudge_is_mended_from_the_closing_white(monkeypatch):
    lay, corners = Desk.lay, iter([(24, 24), (42, 42)])

    def laid_apart(desk, what):
        lay(desk, what)
        if what == "white":
            desk.tile_corner = np.array(next(corners))

    monkeypatch.setattr(Desk, "lay", laid_apart)
    result, error, _ = capture_on(bands=1, smudge=0.25, smudge_area=0.03, tile_play_px=30)
    assert result.verdict == "pass" and error < 0.004 and "mended" in check(result, "white").detail


@pytest.mark.parametrize("quirks", [{"smudge": 0.25}, {"smudge": 0.2, "dust": 0.1, "thing": "card"}, {"texture": 0.04}])
def test_marks_of_a_tile_that_is_never_moved_show_in_the_object(quirks):
    result, error, _ = capture_on(bands=1, side_px=96, tile_play_px=0, **quirks)
    assert error > ERROR and named(result) == {"white"}
    assert check(result, "white").error == pytest.approx(error, rel=0.45)


def test_dust_in_the_optics_and_the_sensors_own_pattern_are_no_marks():
    result, error, _ = capture_on(bands=1, side_px=96, dust=0.15, gain_pattern=0.03)
    assert result.verdict == "pass" and error < 0.004


def test_an_ordinary_desk_passes():
    result, error, _ = capture_on("painting", defocus_px=(0, 0.45), shake_px=0.1, black_jitter_counts=4, side_px=96)
    assert result.verdict == "pass" and error < ERROR and "shook" in check(result, "movement").detail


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


def test_a_wandering_black_level_is_not_blamed_on_the_lamp():
    result, _, _ = capture_on("card", bands=1, black_jitter_counts=25)
    assert named(result) <= {"black level"} and "wanders" in check(result, "black level").detail
    assert check(result, "flicker").error < check(result, "black level").error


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


def test_the_usual_whites_show_swapped_filters_a_dirty_one_and_an_ageing_lamp(tmp_path, caplog):
    desk = Desk("card", 3, 32, 4)

    def references():
        with opened(desk, setup={"kept": str(tmp_path / "kept.yaml")}, references={"settle_limit_s": 0}) as rig:
            checks = bandrig.capture_references(rig, tmp_path / "references.h5", force=True).checks
        return [next(each for each in of_band if each.name == "usual white") for of_band in checks.values()]

    assert {each.result for each in references()} == {"not checked"}
    desk.quirks.swapped = (0, 1)
    assert [each.result for each in references()] == ["fail", "fail", "pass", "pass"] and desk.fired["swapped"]
    desk.quirks.swapped, desk.quirks.lamp_level = (), 0.6
    assert all(each.result == "pass" and "aged" in each.detail for each in references()) and "ageing" in caplog.text
    desk.throughput[2] *= 0.7
    assert [each.result for each in references()] == ["pass", "pass", "warn", "pass"]


def test_bands_beyond_the_generic_sensor_curve_need_no_curves(caplog):
    result, error, _ = capture_on(keys={"centres_nm": [340, 550, 1100]}, bands=3)
    assert result.verdict == "pass" and error < 0.004 and not caplog.text
    assert np.array_equal(result.cube.wavelength_nm, [340, 550, 1100])


def test_flaws_that_are_each_harmless_add_up():
    result, error, _ = capture_on(defocus_px=(0.45, 0), bow=0.045, texture=0.02, side_px=96)
    assert result.verdict == "warn" and error > ERROR
    assert max(each.error or 0 for each in result.bands[0].checks) < ERROR


def test_a_wandering_black_level_does_not_hide_a_bent_response():
    result, error, _ = capture_on(bands=1, black_jitter_counts=26, bow=0.08)
    assert error > ERROR and "linearity" in named(result)


def test_a_black_level_that_wanders_far_fails_neither_the_references_nor_the_object():
    result, error, _ = capture_on(black_jitter_counts=45, bands=3)
    assert named(result) == {"black level"} and error < 2 * ERROR


def test_a_smudge_that_is_moved_too_little_to_clear_its_place_is_named():
    desk = Desk("manuscript", 3, 96, 1, smudge=0.3, smudge_area=0.06)
    lay, corners = desk.lay, iter([(48, 42), (48, 48), (48, 56)])
    desk.lay = lambda what: (lay(what), setattr(desk, "tile_corner", next(corners)))
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert errors(result.cube, desk.truth())[0] > ERROR and "mended" in check(result, "white").detail
    assert named(result) == {"white"}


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


def test_a_lamp_that_drifts_steadily_is_followed():
    result, error, _ = capture_on("card", {"references": {"settle_limit_s": 10}}, bands=1, drift_per_min=0.1)
    assert "+" in check(result, "drift").detail and result.verdict == "pass" and error < 0.003


def test_a_flickering_white_gets_more_frames_and_room_for_its_crests(tmp_path):
    with opened(Desk("card", 3, 32, 1, flicker=0.03), references={"settle_limit_s": 0}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.white_frames == 32 and white.clipped_share == 0


def test_a_white_that_clips_although_it_was_metered_is_taken_again_until_it_does_not(tmp_path):
    desk = Desk("card", 3, 32, 1)

    def listener(event):
        if event.phase == "white":
            desk.quirks.lamp_level = 1.15

    with opened(desk, references={"settle_limit_s": 0}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5", listener=listener).record.bands
    assert desk.fired["clipped"] and white.clipped_share == 0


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
    phase, frames = shots[shots.index(("object", 8)) + 1]
    assert phase == "dark" and frames >= 16


def test_the_need_for_a_target_is_judged_once_the_white_has_been_mended():
    result, _, _ = capture_on(smudge=0.4, smudge_area=0.04, tile_play_px=30, shifts_px=((0, 0), (2, 1)), **SOFT_RELIEF)
    assert "mended" in check(result, "white").detail and "By the target" in check(result, "alignment", 1).detail


@pytest.mark.parametrize("quirks", [{"flicker": 0.01}, {"drift_per_min": 0.1}])
def test_a_wrong_slot_shows_on_a_plain_card_under_an_unsteady_lamp(quirks):
    result, error, desk = capture_on("card", keys={"references": {"settle_limit_s": 5}}, stuck_in_band=1, **quirks)
    assert desk.fired["stuck"] and error > ERROR and "slot" in named(result)


def test_a_blur_that_unlike_bands_may_hide_counts_as_an_error():
    cells = np.geomspace(1e-2, 1e-4, 16) * np.ones((16, 1))
    sure, unsure = (Blur((4, 4), cells, 0, np.zeros(16), doubt_px2**2) for doubt_px2 in (0.05, 0.3))
    sharp = Loss("focus", np.zeros((4, 4)), "It is as sharp as any band.", "")
    assert _allowing_for_doubt(sharp, sure, sure) is sharp
    assert settled([_allowing_for_doubt(sharp, unsure, sure)], np.zeros((4, 4)))[0].result == "warn"


@pytest.mark.parametrize("bump_px", [0, 0.8])
def test_a_band_that_cannot_show_its_place_passes_only_if_a_last_look_finds_the_object_unmoved(bump_px):
    desk = Desk("painting", 3, 96, 2, bump_px=bump_px, bump_frame=1)
    desk.thing[1] = Desk("painting", 4, 96, 1).thing[0]
    with opened(desk, centres_nm=[550, 950], setup={"registration": "target"}) as rig:
        result = bandrig.capture(rig)
    assert (errors(result.cube, desk.truth())[0] > ERROR) == bool(bump_px)
    assert named(result) == ({"alignment"} if bump_px else set())
    assert ("object moved by 0.8 px" in check(result, "alignment", 1).detail) == bool(bump_px)


def test_a_smudge_shows_although_deeper_dust_overlaps_it():
    desk = Desk("card", 3, 128, 1, smudge=0.07, tile_play_px=0, gain_pattern=0.02)
    desk.thing[:] = 0.7
    desk.gains *= 1 - 0.12 / (1 + (np.hypot(desk.points_px[0], desk.points_px[1] - 12) / 13) ** 8)
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert named(result) == {"white"}
    assert check(result, "white").error == pytest.approx(errors(result.cube, desk.truth())[0], rel=0.3)


@pytest.mark.parametrize("seed", [3, 4])
def test_a_lamps_bright_spot_is_not_blamed_on_the_tile_under_a_busy_object(seed):
    desk = Desk("manuscript", seed, 96, 1)
    desk.falloff *= 0.8 + 0.2 * np.exp(-np.square(desk.points_px - 10).sum(axis=0) / (2 * 16**2))
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert result.verdict == "pass" and errors(result.cube, desk.truth())[0] < ERROR


def test_glints_show_a_blur_where_the_object_has_no_other_detail():
    result, error, _ = capture_on("card", side_px=96, highlights=2.5, defocus_px=(0, 1.5))
    assert error > ERROR and "focus" in named(result)


def test_filters_that_are_swapped_between_two_lamps_show_in_the_usual_whites(tmp_path):
    desk = Desk("card", 3, 32, 3, lit_from_deg=(0, 120, 240))

    def results():
        with opened(desk, setup={"kept": str(tmp_path / "kept.yaml")}, references={"settle_limit_s": 0}) as rig:
            checks = bandrig.capture_references(rig, tmp_path / "references.h5", force=True).checks
        return [each.result for of_band in checks.values() for each in of_band if each.name == "usual white"]

    results()
    desk.quirks.swapped = (0, 1)
    assert results() == ["fail", "fail", "pass"] and desk.fired["swapped"]
    desk.quirks.swapped = ()
    desk.throughput[:2] *= (0.8, 1.25)
    assert results() == ["warn", "warn", "pass"]
    desk.throughput[1] /= 1.25
    assert results() == ["pass"] * 3


def test_a_lamp_that_jumps_between_the_whites_warns_however_steady_it_is_afterwards():
    desk = Desk("card", 3, 32, 1)
    desk.thing[:] = 0.8

    def listener(event):
        if event.phase == "object":
            desk.quirks.lamp_level = 0.95

    with opened(desk) as rig:
        result = bandrig.capture(rig, listener=listener)
    assert errors(result.cube, desk.truth())[0] > ERROR and named(result) == {"drift"}


def test_flicker_does_not_hide_a_lamp_that_is_still_cold(tmp_path):
    with opened(Desk("card", 3, 32, 1, flicker=0.004, warm_up=0.06)) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.settling.waited_s > 40


def test_a_bend_is_stated_for_the_fullest_band_where_whole_periods_fill_them_unequally(tmp_path):
    desk = Desk("card", 3, 32, 2, bow=0.1, ripple=0.2, ripple_hz=100, white_ms=11.5)
    desk.throughput[1] = 0.7
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        record = bandrig.capture_references(rig, tmp_path / "references.h5").record
    fullest, last = (band.signal_counts / FULL_SCALE for band in record.bands)
    assert fullest > 1.3 * last and record.nonlinearity[0] == pytest.approx(0.1 * fullest / 4, rel=0.15)


def test_a_chance_error_adds_more_to_a_sure_one_of_its_kind_than_to_one_at_edges():
    def verdicts(lifts):
        sure = Loss("linearity", np.full((4, 4), 0.007**2), "", "", lifts=lifts)
        chance = Loss("flicker", np.full((4, 4), 0.004**2), "", "", lifts="by chance")
        return [each.result for each in settled([sure, chance], np.zeros((4, 4)))]

    assert verdicts("no") == ["pass", "pass"] and verdicts("surely") == ["warn", "pass"]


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


@pytest.mark.parametrize("thing", ["chart", "painting"])
def test_a_wrong_slot_shows_although_a_bent_response_spoils_the_match(thing):
    result, error, desk = capture_on(thing, stuck_in_band=1, bow=0.03)
    assert desk.fired["stuck"] and error > ERROR and "slot" in named(result)


def test_a_ripple_that_flicker_hides_is_still_spread_over_its_periods(tmp_path):
    desk = Desk("card", 7, 32, 1, ripple=0.6, flicker=0.04, white_ms=3, readout_ms=0)
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.stagger_ms and white.ripple_share < 0.03


def test_a_level_that_is_merely_uncertain_does_not_fail():
    desk = Desk("card", 3, 32, 1, **PWM | {"ripple": 0.8, "ripple_hz": 490, "readout_ms": 0, "white_ms": 1})
    desk.thing[:] = 0.8
    with opened(desk) as rig:
        flicker = check(bandrig.capture(rig), "flicker")
    assert flicker.error > 0.03 and flicker.result == "warn"


def test_room_light_does_not_hide_the_veil_in_a_light_trap(tmp_path):
    desk = Desk("card", 3, 64, 1, veiling=0.04, room_light=0.05)
    with opened(desk, setup={"veiling_glare": "measure", "kept": str(tmp_path / "kept.yaml")}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.veiling == pytest.approx(0.04, abs=0.005)


@pytest.mark.parametrize(("seed", "white_ms"), [(0, 3.365), (25, 3.533)])
def test_a_dimmers_short_gap_is_found_under_a_global_shutter(seed, white_ms):
    lamp = {"ripple": 0.89, "ripple_hz": 1000, "duty": 0.79, "frame_rate_hz": 25, "readout_ms": 0}
    desk = Desk("card", seed, 32, 3, white_ms=white_ms, **lamp)
    desk.thing[:] = 0.7
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert result.verdict == "pass" and errors(result.cube, desk.truth())[0] < ERROR
