"""Each flaw is corrected, or named. benchmarks/flaw_sweep.py does the same over many seeds and scenes."""

from dataclasses import replace

import numpy as np
import pytest
from capture_support import NAMES, captured, check, plain_scene, raised, rms, small_rig
from scipy.ndimage import morphological_gradient

import bandrig
from bandrig import Flag

PATCH = {"white_patch": {"x": 2, "y": 76, "width": 16, "height": 16}}
SHIFTS = {"shift_px": {"green": [0.3, -0.3], "red": [-1.4, 0.8]}, "scale": {"green": 1.002}}


@pytest.mark.parametrize(
    ("flaws", "changes"),
    [
        ({"vignetting": 0.4, "gain_pattern": 0.02, "offset_pattern_counts": 8}, {}),
        ({"warm_up": 0.1}, {}),
        ({"drift": -0.02, "flicker": 0.02}, {"drift": PATCH}),
        ({"room_light": 0.05}, {}),
        ({"room_light": 0.05}, {"filters_in": "camera"}),
        ({"late_exposure_frames": 5}, {}),
        ({"tile_texture": 0.01}, {"references": {"white_positions": 9}}),
    ],
)
def test_a_flaw_that_can_be_corrected_passes(flaws, changes):
    result, truth, _ = captured(small_rig(flaws, **changes))
    assert raised(result) == {} and rms(result, truth) < 0.005


@pytest.mark.parametrize(
    ("flaws", "name", "bands", "level"),
    [
        ({"flicker": 0.08}, "flicker", NAMES, "warn"),
        ({"nonlinearity": 0.09}, "linearity", NAMES, "warn"),
        ({"offset_pattern_counts": 150}, "black level", NAMES, "warn"),
        ({"glare": 0.02}, "glare", NAMES, "warn"),
        ({"room_light": 0.5}, "room light", ["blue"], "warn"),
        ({"defocus_px": {"green": 1}}, "focus", ["green"], "warn"),
        ({"defocus_px": {"blue": 1}}, "focus", ["blue"], "warn"),
        ({"corrupt_frames": {"band": "red", "size_px": 8}}, "frames", ["red"], "warn"),
        ({"corrupt_frames": {"band": "red"}}, "frames", ["red"], "fail"),
        ({"lamp_failure": {"band": "red", "frame": 4}}, "light", ["red"], "fail"),
        ({"wrong_slot": {"band": "red", "slot": 1}}, "slot", ["red"], "fail"),
        ({"wrong_slot": {"band": "red", "slot": 2, "when": "always"}}, "slot", ["red"], "fail"),
        ({"wrong_slot": {"band": "red", "slot": 6}}, "slot", ["red"], "fail"),
        ({"wrong_slot": {"band": "red", "slot": 6, "when": "always"}}, "slot", ["red"], "warn"),
    ],
)
def test_a_flaw_that_cannot_be_corrected_is_named(flaws, name, bands, level):
    result, _, bench = captured(
        small_rig(flaws, side_px=48 if name == "flicker" else 96, setup={"registration": "none"})
    )
    for band in bands:
        assert check(result, band, name).result == level and check(result, band, name).remedy
    assert all(bench.fired[key] for key in flaws.keys() & {"corrupt_frames", "lamp_failure", "wrong_slot"})


def test_drift_between_two_whites_is_corrected_and_reported():
    result, truth, _ = captured(small_rig({"drift": -0.03}))
    assert rms(result, truth) < 0.005 and raised(result) == {}
    assert all("between the whites before and after" in check(result, name, "drift").detail for name in NAMES)
    blind, *_ = captured(small_rig({"drift": -0.03}, drift={"white_after": False}))
    assert rms(blind, truth) > 0.015 and check(blind, "red", "drift").result == "warn"


def test_a_lamp_that_never_settles_is_followed_and_its_references_say_so(tmp_path):
    rig = small_rig({"warm_up": 0.2, "warm_up_s": 600}, references={"settle_limit_s": 20})
    result, truth, _ = captured(rig)
    assert "still changed" in check(result, "blue", "warm-up").detail and result.verdict == "pass"
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.002
    alone = bandrig.capture_references(rig, tmp_path / "references.h5").checks["blue"]
    assert [each.name for each in alone if each.result == "warn"] == ["warm-up"]


def test_hot_pixels_are_mended_and_flagged(tmp_path):
    result, truth, _ = captured(small_rig({"hot_pixels": 30}, scene=plain_scene(tmp_path, 0.5)))
    assert (result.cube.flags == Flag.MENDED).sum(axis=(1, 2)).tolist() == [30] * 3
    assert result.verdict == "pass" and np.abs(result.cube.data - truth).max() < 0.02


@pytest.mark.parametrize("registration", ["scene", "target"])
def test_vignetting_drift_hot_pixels_and_shifts_together(registration):
    flaws = SHIFTS | {"vignetting": 0.3, "drift": -0.03, "hot_pixels": 20}
    rig = small_rig(flaws, side_px=256, frames=16, drift=PATCH, setup={"registration": registration})
    result, truth, _ = captured(rig)
    for band in result.bands:
        shift_px, scale = SHIFTS["shift_px"].get(band.name, [0, 0]), SHIFTS["scale"].get(band.name, 1)
        assert np.hypot(*np.subtract(band.placement[:2], shift_px)) + abs(band.placement[2] - scale) * 180 < 0.1
    smooth = morphological_gradient(truth, (1, 7, 7)).max(axis=0) < 0.05
    smooth &= ~(result.cube.flags & Flag.EDGE).any(axis=0)
    assert np.sqrt(np.mean((result.cube.data - truth)[:, smooth] ** 2)) < 0.005
    assert result.verdict == "pass" and (result.cube.flags[2, 0] & Flag.EDGE).all()


def test_a_target_aligns_bands_that_the_scene_cannot(tmp_path):
    rig = small_rig(SHIFTS, side_px=128, scene=plain_scene(tmp_path, 0.5))
    assert "no detail" in check(captured(rig)[0], "red", "alignment").detail
    result, *_ = captured(rig.changed(setup={"registration": "target"}))
    assert result.bands[2].placement == pytest.approx((-1.4, 0.8, 1), abs=0.05)


def test_bands_that_are_left_unaligned_are_named():
    result, *_ = captured(small_rig(SHIFTS, side_px=128, setup={"registration": "none"}))
    assert check(result, "red", "alignment").result == "warn" and result.bands[2].placement == (0, 0, 1)


def test_a_bump_in_mid_band_is_taken_again_and_aligned():
    result, _, bench = captured(small_rig({"bump": {"band": "green", "frame": 4, "shift_px": [0, 3]}}, side_px=128))
    assert bench.fired["bump"] and "taken again" in check(result, "green", "movement").detail
    assert [band.placement[1] for band in result.bands] == pytest.approx([0, 3, 3], abs=0.1)


@pytest.mark.parametrize("late", [1, 5, 7])
def test_a_late_exposure_with_stored_references_gives_the_right_level(tmp_path, late):
    bandrig.capture_references(small_rig(), tmp_path / "refs.h5")
    result, truth, bench = captured(small_rig({"late_exposure_frames": late}), references=tmp_path / "refs.h5")
    assert bench.fired["late_exposure_frames"] and rms(result, truth) < 0.005


def test_an_object_left_in_place_of_the_white_is_noticed():
    with bandrig.open_rig(small_rig(side_px=128, setup={"registration": "scene"})) as rig:
        rig.shown = "white"  # as if the operator had said so, and done nothing
        assert check(bandrig.capture(rig), "blue", "white").result == "warn"


def test_a_capped_lens_is_starved():
    with bandrig.open_rig(small_rig()) as rig:
        rig.bench.cap(True)
        with pytest.raises(bandrig.InputError, match=r"(?s)object is not lit.*FAIL, starved"):
            bandrig.capture(rig)
    assert rig.object_lit_s == 0


def test_with_a_manual_lamp_a_capped_dark_tells_room_light():
    rig = small_rig({"room_light": 0.02}, light={"driver": "manual"})
    for cap, expected in ((False, "not checked"), (True, "warn")):
        with bandrig.open_rig(rig.changed(references={"cap": cap}), rehearse=True) as opened:
            assert check(bandrig.capture(opened), "blue", "room light").result == expected
        assert not opened.bench.lit


def test_without_a_light_the_darks_are_asked_for():
    with bandrig.open_rig(small_rig(light=None)) as rig:
        result = bandrig.capture(rig)
        assert [step.action for step in rig.operator.steps] == ["white", "cap", "uncap", "object", "white"]
        assert rms(result, rig.truth()) < 0.005


@pytest.mark.parametrize("reflectance", [0.02, 0.5, 0.9])
def test_a_featureless_object_passes_and_says_what_was_not_checked(tmp_path, reflectance):
    result, *_ = captured(small_rig(scene=plain_scene(tmp_path, reflectance)))
    assert result.verdict == "pass"
    assert {each.name for each in result.bands[1].checks if each.result == "not checked"} == {
        "slot",
        "focus",
        "usual white",
    }


def test_a_corrupt_middle_frame_of_three_is_noticed():
    result, _, bench = captured(small_rig({"corrupt_frames": {"band": "red", "every": 2, "size_px": 8}}, frames=3))
    assert bench.fired["corrupt_frames"] > 1 and check(result, "red", "frames").result == "fail"


def test_a_narrow_filter_in_place_of_a_wide_one_of_the_same_colour_is_noticed():
    blue, green, red = small_rig().settings["bands"]
    bands = [green | {"name": "blue", "slot": 1, "centre_nm": 550}, green | {"centre_nm": 560, "fwhm_nm": 80}, red]
    result, _, bench = captured(small_rig({"wrong_slot": {"band": "green", "slot": blue["slot"]}}, bands=bands))
    assert bench.fired["wrong_slot"] and check(result, "green", "slot").result == "fail"


def test_a_pale_object_over_the_white_patch_is_not_passed_as_drift(tmp_path):
    rig = small_rig(scene=plain_scene(tmp_path, 0.85), drift=PATCH)
    references = bandrig.capture_references(rig, tmp_path / "refs.h5").path
    with bandrig.open_rig(rig) as opened:
        opened.bench.stage = replace(opened.bench.stage, patch=None)
        assert check(bandrig.capture(opened, references=references), "red", "drift").result == "warn"


def test_a_white_of_a_few_steps_is_too_coarse_however_many_frames():
    bands = [band | {"exposure_ms": 0.25} for band in small_rig().settings["bands"]]
    result, *_ = captured(small_rig(noise="none", bands=bands, camera={"bit_depth": 8}))
    assert check(result, "red", "noise").result == "warn"


def test_an_object_that_jumps_out_of_all_recognition_fails():
    result, _, bench = captured(small_rig({"bump": {"band": "red", "shift_px": [50, 40]}}, side_px=128))
    assert bench.fired["bump"] and check(result, "red", "alignment").result == "fail"


def test_one_filter_in_two_bands_is_noticed_from_the_whites_alone(tmp_path):
    flaws = {"wrong_slot": {"band": "red", "slot": 1, "when": "always"}}
    result, _, bench = captured(small_rig(flaws, scene=plain_scene(tmp_path, 0.5)))
    assert bench.fired["wrong_slot"] and check(result, "red", "slot").result == "warn"


def test_a_tiny_frame_behind_a_perfect_lens_is_not_told_to_refocus():
    result = bandrig.capture(bandrig.load_rig("stereoscope", camera={"width": 64, "height": 64}, frames=2))
    assert [each.result for band in result.bands for each in band.checks if each.name == "focus"] == ["pass"] * 6
