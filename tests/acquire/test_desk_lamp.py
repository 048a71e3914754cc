"""Lamps that ripple, flicker and drift, on the second bench."""

from collections import Counter

import pytest
from desk.captures import capture_on, check, named
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors

import bandrig
from bandrig.acquire.capture.recipes import planned_frames
from bandrig.acquire.store.records import BandReference

PWM = {"ripple": 1, "duty": 0.4, "frame_rate_hz": 25, "white_ms": 3.4}


def changing(desk, phase, **quirks):
    """A listener that gives the desk these quirks when the phase begins."""
    return lambda event: vars(desk.quirks).update(quirks) if event.phase == phase else None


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
    listener = changing(desk, "object", ripple=0.1)
    with opened(desk) as rig:
        result = bandrig.capture(rig, listener=listener)
    assert errors(result.cube, desk.truth())[0] > ERROR and "rows" in check(result, "flicker").detail
    assert "flicker" in named(result)


def test_a_lamp_that_drifts_steadily_is_followed():
    result, error, _ = capture_on("card", {"references": {"settle_limit_s": 10}}, bands=1, drift_per_min=0.1)
    assert "+" in check(result, "drift").detail and result.verdict == "pass" and error < 0.003


def test_a_flickering_white_gets_more_frames_and_room_for_its_crests(tmp_path):
    with opened(Desk("card", 3, 32, 1, flicker=0.03), references={"settle_limit_s": 0}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.white_frames == 128 and white.clipped_share == 0


def test_a_white_that_clips_although_it_was_metered_is_taken_again_until_it_does_not(tmp_path):
    desk = Desk("card", 3, 32, 1)
    listener = changing(desk, "white", lamp_level=1.15)
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5", listener=listener).record.bands
    assert desk.fired["clipped"] and white.clipped_share == 0


def test_a_lamp_that_jumps_between_the_whites_warns_however_steady_it_is_afterwards():
    desk = Desk("card", 3, 32, 1)
    desk.thing[:] = 0.8
    listener = changing(desk, "object", lamp_level=0.95)
    with opened(desk) as rig:
        result = bandrig.capture(rig, listener=listener)
    assert errors(result.cube, desk.truth())[0] > ERROR and named(result) == {"drift"}


def test_flicker_does_not_hide_a_lamp_that_is_still_cold(tmp_path):
    with opened(Desk("card", 3, 32, 1, flicker=0.004, warm_up=0.06)) as rig:
        (white,) = bandrig.capture_references(rig, tmp_path / "references.h5").record.bands
    assert white.settling.waited_s > 40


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


@pytest.mark.parametrize(("seed", "white_ms"), [(0, 3.365), (25, 3.533)])
def test_a_dimmers_short_gap_is_found_under_a_global_shutter(seed, white_ms):
    lamp = {"ripple": 0.89, "ripple_hz": 1000, "duty": 0.79, "frame_rate_hz": 25, "readout_ms": 0}
    desk = Desk("card", seed, 32, 3, white_ms=white_ms, **lamp)
    desk.thing[:] = 0.7
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert result.verdict == "pass" and errors(result.cube, desk.truth())[0] < ERROR


def test_a_flickering_lamp_gets_the_object_the_frames_that_make_it_right(caplog):
    caplog.set_level("INFO", "bandrig")
    result, error, _ = capture_on(keys={"references": {"settle_limit_s": 0}}, bands=1, side_px=32, flicker=0.026)
    assert result.bands[0].frames == 64 and result.verdict == "pass" and error < 0.006
    assert "a band gets up to 64 frames" in caplog.text


@pytest.mark.parametrize(
    ("keys", "frames"),
    [
        ({}, 11),
        ({"frames": 1}, 8),
        ({"frames": 16}, 16),
        ({"metering": {"max_frames": 9}}, 9),
        ({"light_budget_s": 60}, 8),
        ({"light": {"driver": "simulated", "budget_s": 60}}, 8),
        ({"bands": [{"name": "a", "slot": 1, "centre_nm": 500, "fwhm_nm": 10, "frames": 8}]}, 8),
        ({"drift": {"white_patch": {"x": 0, "y": 0, "width": 16, "height": 16}}}, 8),
    ],
)
def test_the_frames_for_a_flicker_keep_to_the_dose_that_was_chosen(keys, frames):
    white = BandReference.model_construct(
        white_frames=64, dark_frames=64, white_variance=500, signal_counts=3000, flicker_share=0.008 / 8
    )
    spec = bandrig.load_rig("stereoscope", **{"frames": 8} | keys).spec
    assert planned_frames(spec, spec.bands[0], white) == frames


def test_a_flicker_that_has_no_period_is_searched_once(tmp_path):
    events = []
    with opened(Desk("card", 3, 32, 3, flicker=0.02), references={"settle_limit_s": 0}) as rig:
        record = bandrig.capture_references(rig, tmp_path / "references.h5", listener=events.append).record
    probes = Counter(each.band for each in events if each.phase == "ripple")
    assert probes["510"] < probes["450"] / 3 and not any(band.stagger_ms for band in record.bands)
