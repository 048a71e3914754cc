"""The flaws of a real bench, each against the arithmetic that it follows."""

import numpy as np
import pytest
from capture_support import small_rig

import bandrig
from bandrig.simulation.flaws import Flaws, Ripple
from bandrig.simulation.ripple import row_levels
from bandrig.simulation.stage import through_lens
from bandrig.simulation.surfaces import shading, tile_face


def frames_of(flaws, shown, count=1, exposure_ms=3.0, slot=2):
    with bandrig.open_rig(small_rig(flaws, noise="none", side_px=64)) as rig:
        rig.bench.show(shown)
        rig.bench.set_wheel(slot)
        rig.bench.set_light({None: 100})
        rig.camera.set_exposure_ms(exposure_ms)
        return np.array(list(rig.camera.frames(count)), float)


@pytest.mark.parametrize("ripple", [Ripple(hz=120, depth=0.05), Ripple(hz=1000, depth=1, duty=0.3)])
def test_whole_periods_collect_the_same_light_in_every_row(ripple):
    assert row_levels(ripple, 0.0123, 2000 / ripple.hz, 20, 50) == pytest.approx(1, abs=1e-5)
    assert row_levels(ripple, 0.0123, 1500 / ripple.hz, 20, 50).std() > 0.005


def test_stripes_stand_still_when_the_frame_rate_divides_the_ripple():
    frames = frames_of({"ripple": {"hz": 120}, "rolling_shutter_ms": 25, "frame_rate_hz": 30}, "white", 3)
    stripes = frames[0, :, 0] / frames[0].mean()
    assert stripes.std() == pytest.approx(0.05 * np.sinc(0.36) / np.sqrt(2), rel=0.15)
    assert np.abs(frames[2] - frames[0]).max() <= 1


def test_shake_moves_the_object_and_not_the_white():
    assert frames_of({"shake_px": 0.2}, "object", 4).std(axis=0).max() > 5
    assert frames_of({"shake_px": 0.2, "gain_pattern": 0.05}, "white", 4).std(axis=0).max() == 0


def test_the_converter_tops_out_and_the_black_level_wanders():
    assert frames_of({"top_counts": 4092}, "white", exposure_ms=5000).max() == 4092
    assert frames_of({"black_wander_counts": 4}, "white", 100).mean(axis=(1, 2)).std() == pytest.approx(4, rel=0.25)


def test_swapped_filters_pass_each_others_light():
    assert np.array_equal(frames_of({"swapped_slots": [2, 3]}, "object"), frames_of({}, "object", slot=3))


def test_veiling_glare_lifts_a_black_by_its_share_of_the_mean():
    half = np.repeat([[0, 1]], 8, axis=0).astype(np.float32)
    assert through_lens(half, Flaws(veiling_glare=0.04), None, (0, 0), 0)[0] == pytest.approx([0.02, 0.98])


def test_lateral_colour_grows_as_the_cube_of_the_radius():
    ramp = np.tile(np.arange(101, dtype=np.float32), (101, 1))
    moved = ramp - through_lens(ramp, Flaws(radial_px={"a": 2}), "a", (0, 0), 0)
    assert moved[50, [50, 70, 90]] == pytest.approx(2 * (np.array([0, 20, 40]) / 70.7) ** 3, abs=0.02)


def test_a_smudge_has_its_darkness_and_area_and_moves_with_the_tile():
    first, second = (tile_face((200, 200), Flaws(smudge={}), 0, position) for position in (1, 2))
    assert first.min() == pytest.approx(0.75) and np.mean(first < 0.875) == pytest.approx(0.085, abs=0.01)
    assert first.argmin() != second.argmin()


def test_proud_paint_is_bright_on_the_side_of_the_lamp():
    picture = np.full((32, 32), 0.8, np.float32)
    picture[12:20, 12:20] = 0.2
    from_right, from_left = (shading(picture, 1, azimuth)[16] for azimuth in (0, 180))
    assert from_right[19] > 1.1 > 0.9 > from_right[12] and from_left == pytest.approx(from_right[::-1], abs=1e-5)


@pytest.mark.parametrize("flaw", [{"glare": 0.002}, {"lit_from_deg": {"green": 0}, "relief_px": 1}])
def test_glints_and_shading_go_out_of_focus_with_their_surface(flaw):
    def sharpness(offset_um):
        focus = {"focus_offset_um": {"green": offset_um}}
        added = frames_of(focus | flaw, "object", exposure_ms=0.5) - frames_of(focus, "object", exposure_ms=0.5)
        return np.square(np.diff(added)).mean()

    assert sharpness(400) < sharpness(0) / 10
