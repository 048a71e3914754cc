"""An object that is bumped before a band's first frame, so that the band's own frames agree with each other."""

import math

import numpy as np
import pytest
from capture_support import NAMES, captured, raised, small_rig
from desk.physics import Desk
from desk.plug_in import opened
from scipy import ndimage

import bandrig
from bandrig.analysis.registration import Alignment, Known, Placer


def bumped_between_lamps(bump_px, **quirks):
    desk = Desk("manuscript", 3, 96, 2, **quirks)

    def listener(event):
        if event.phase == "object" and event.band == "510":
            desk.bumped_px = np.array([0.0, bump_px])

    with opened(desk, setup={"registration": "target"}) as rig:
        return bandrig.capture(rig, listener=listener)


def test_a_bump_between_two_lamps_is_followed_on_a_flat_object():
    result = bumped_between_lamps(0.8, lit_from_deg=(0, 0), relief_px=0)
    assert result.bands[1].alignment.shift_px == pytest.approx((0, 0.8), abs=0.15)


def test_a_bump_that_no_shading_explains_is_measured_by_the_last_look():
    result = bumped_between_lamps(3, lit_from_deg=(0, 120), relief_px=1.2)
    assert result.bands[1].alignment.shift_px == pytest.approx((0, 3), abs=0.1)
    assert ("510", "alignment") not in raised(result)


def test_a_bump_that_shading_could_mimic_warns():
    result = bumped_between_lamps(0.6, lit_from_deg=(0, 120), relief_px=0.35)
    band = result.bands[1]
    assert raised(result) == {("510", "alignment"): "warn"}
    assert 0.3 < math.dist(band.alignment.shift_px, (0, 0.6)) < band.alignment_error_px


@pytest.mark.parametrize("seed", [3, 8])
def test_a_slight_bump_stays_within_the_bound_although_shake_and_fringes_blur_the_evidence(seed):
    flaws = {
        "shake_px": 0.09,
        "radial_px": {"green": 0.46, "red": 0.93},
        "shift_px": {"green": [0.4, 0.4]},
        "defocus_px": dict.fromkeys(NAMES, 0.9),
        "bump": {"band": "green", "frame": 1, "shift_px": [0.23, -0.3]},
    }
    rig = small_rig(flaws, side_px=128, references={"settle_limit_s": 0}, simulation={"seed": seed})
    result, _, bench = captured(rig)
    band = result.bands[1]
    assert bench.view.bumped_px == pytest.approx((0.23, -0.3))
    assert math.dist(band.alignment.shift_px, (0.63, 0.1)) < band.alignment_error_px


@pytest.mark.parametrize("bump_px", [0, 0.6])
def test_glints_show_a_bump_of_a_card_that_has_too_little_detail_to_align_by(bump_px):
    desk = Desk("card", 4, 96, 2, highlights=2.4, texture=0.015, bump_px=bump_px, bump_frame=1)
    with opened(desk, setup={"registration": "target"}) as rig:
        result = bandrig.capture(rig)
    assert np.hypot(*desk.bumped_px) == pytest.approx(bump_px)
    assert (("510", "alignment") in raised(result)) == bool(bump_px)


def test_shading_just_beyond_what_shake_explains_is_not_followed():
    image = Desk("manuscript", 3, 96, 1).truth()[0]
    placer = Placer()
    placer.place("first", image)
    known = Known(Alignment(), 0.02, "target", fresh=True)
    placed = placer.place("second", ndimage.shift(image, (0, 0.44), mode="nearest"), None, known, None, 0.3, True)
    assert placed.shadowed and math.hypot(*placed.alignment.shift_px) < 0.1


@pytest.mark.parametrize("looked", [True, False])
def test_a_bump_in_mid_band_that_the_retaken_band_cannot_show_is_left_to_the_last_look(looked, monkeypatch, tmp_path):
    desk = Desk("chart", 3, 96, 2, bump_px=0.25)
    if not looked:
        monkeypatch.setattr("bandrig.acquire.capture.last_look._movement", lambda *_: None)
    with opened(desk, setup={"registration": "target"}) as rig:
        references = bandrig.capture_references(rig, tmp_path / "references.h5").path
        monkeypatch.setattr("bandrig.analysis.registration.placing.measure_near", lambda *_: None)
        result = bandrig.capture(rig, references=references)
    assert np.hypot(*desk.bumped_px) == pytest.approx(0.25)
    assert ("taken again" if looked else "does not show how far") in next(
        each.detail for each in result.bands[1].checks if each.name == "movement"
    )
