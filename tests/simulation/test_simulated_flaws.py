import numpy as np
import pytest
from bench_support import frames_of, grab, lit_rig
from scipy import ndimage

from bandrig.drivers.errors import DeviceError


@pytest.fixture
def spot(tmp_path):
    """A scene of one soft spot off the centre, whose moments show any shift, scale or blur."""
    row, column = np.indices((64, 96))
    np.save(tmp_path / "spot.npy", [np.exp(-((row - 22) ** 2 + (column - 70) ** 2) / (2 * 4**2))] * 2)
    scene = {"cube": "spot.npy", "wavelength_nm": [350, 1050]}
    return {"shown": "object", "folder": tmp_path, "simulation": {"scene": scene}}


def place_and_width(frame):
    centre = ndimage.center_of_mass(frame)
    return (*centre, np.sqrt(np.average((np.arange(64) - centre[0]) ** 2, weights=frame.sum(axis=1))))


def levels(rig, count):
    return grab(rig, count).mean(axis=(1, 2))


def test_vignetting_is_the_share_lost_at_the_corners():
    [frame] = frames_of(flaws={"vignetting": 0.3})
    assert frame[32, 48] == 2000
    assert (frame[::63, ::95] == 1400).all()
    assert frame[32, 0] == pytest.approx(2000 * (1 - 0.3 * 47.5**2 / (47.5**2 + 31.5**2)), abs=1)


def test_the_gain_pattern_stays_with_the_sensor_and_the_texture_with_the_tile():
    for flaws, stays in (({"gain_pattern": 0.02}, 1), ({"tile_texture": 0.02}, 0)):
        with lit_rig(flaws=flaws) as rig:
            first, again = grab(rig, 2)
            rig.place("white", 2)
            moved = grab(rig)[0]
            rig.light.off()
            assert not grab(rig).any()
        np.testing.assert_array_equal(first, again)
        assert first.std() == pytest.approx(40, rel=0.05)
        assert np.corrcoef(first.ravel(), moved.ravel())[0, 1] == pytest.approx(stays, abs=0.05)


def test_the_offset_pattern_is_the_same_lit_and_dark():
    camera = {"read_noise_e": 0, "dark_current_e_per_s": 0}
    with lit_rig(flaws={"offset_pattern_counts": 5}, camera=camera, simulation={"noise": "sensor"}) as rig:
        lit = grab(rig, 100).mean(axis=0)
        rig.light.off()
        dark = grab(rig)[0]
    assert (dark.mean(), dark.std()) == pytest.approx((64, 5), abs=0.2)
    assert np.polyfit(dark.ravel(), lit.ravel(), 1)[0] == pytest.approx(1, abs=0.03)


def test_hot_pixels_are_as_many_as_asked_and_stay_put():
    with lit_rig(flaws={"hot_pixels": 25}) as rig:
        lit = grab(rig)[0]
        rig.light.off()
        dark = grab(rig)[0]
    assert (dark > 400).sum() == (dark > 0).sum() == 25
    np.testing.assert_array_equal(lit > 2000, dark > 0)


@pytest.mark.parametrize("loss", [0.1, -0.05])
def test_nonlinearity_grows_to_its_share_at_full_scale(loss):
    for level in (400, 3600):
        expected = level * (1 - loss * level / 4095)
        assert frames_of(level=level, flaws={"nonlinearity": loss}).mean() == pytest.approx(expected, abs=0.51)


def test_the_lamp_warms_up_from_when_it_is_first_lit():
    with lit_rig(flaws={"warm_up": 0.2, "warm_up_s": 30}) as rig:
        seen = []
        for wait_s in (0, 30, 600):
            rig.clock.sleep(wait_s)
            seen += list(levels(rig, 1))
    assert seen == pytest.approx([1600, 2000 - 400 / np.e, 2000], abs=1)


def test_drift_is_the_change_between_white_and_object():
    patch = {"white_patch": {"x": 8, "y": 0, "width": 4, "height": 6}}
    with lit_rig(flaws={"drift": -0.03}, drift=patch) as rig:
        rig.clock.sleep(100)
        assert (grab(rig) == 2000).all()
        rig.place("object")
        assert (grab(rig)[0, :6, 8:12] == 1940).all()


def test_flicker_moves_whole_frames():
    frames = frames_of(400, flaws={"flicker": 0.02}, camera={"width": 8, "height": 8})
    assert not np.ptp(frames, axis=(1, 2)).any()
    assert frames.mean() == pytest.approx(2000, abs=6)
    assert frames.std() == pytest.approx(40, rel=0.1)


@pytest.mark.parametrize("filters_in", ["illumination", "camera"])
def test_room_light_is_a_share_of_the_lamp_in_the_worst_band_and_a_cap_stops_it(filters_in):
    with lit_rig(flaws={"room_light": 0.1}, filters_in=filters_in) as rig:
        shares = []
        for slot in (1, 2):
            rig.wheel.move(slot)
            rig.light.on()
            [lit] = levels(rig, 1)
            rig.light.off()
            [room] = levels(rig, 1)
            shares.append(room / (lit - room))
        rig.bench.cap(True)
        assert not grab(rig).any()
    assert max(shares) == pytest.approx(0.1, abs=0.001)
    assert min(shares) > 0.02


def test_glare_outshines_the_white_over_its_share_of_the_object_only():
    settings = {"level": 500, "camera": {"width": 256, "height": 256}}
    added = frames_of(shown="object", flaws={"glare": 0.01}, **settings) - frames_of(shown="object", **settings)
    assert (added > 500).mean() == pytest.approx(0.01, rel=0.25)
    assert (frames_of(flaws={"glare": 0.01}, **settings) == 500).all()


@pytest.mark.parametrize(
    ("flaws", "expected"),
    [
        ({"shift_px": {"blue": (0.3, -1.6)}}, (22.3, 68.4, 4)),
        ({"scale": {"blue": 1.02}}, (31.5 - 9.5 * 1.02, 47.5 + 22.5 * 1.02, 4.08)),
        ({"defocus_px": {"blue": 3}}, (22, 70, 5)),
    ],
)
def test_a_band_is_shifted_scaled_or_blurred_alone(spot, flaws, expected):
    with lit_rig(flaws=flaws | {"lens_px": 0}, **spot) as rig:
        assert place_and_width(grab(rig)[0]) == pytest.approx(expected, abs=0.02)
        rig.wheel.move(2)
        assert place_and_width(grab(rig)[0]) == pytest.approx((22, 70, 4), abs=0.02)
        assert place_and_width(rig.truth()[0]) == pytest.approx((22, 70, 4), abs=0.02)


def test_optics_that_displace_a_band_blur_all_of_them_and_the_truth(spot):
    with lit_rig(flaws={"shift_px": {"blue": (0.5, 0)}}, **spot) as rig:
        rig.wheel.move(2)
        for picture in (grab(rig)[0], rig.truth()[1]):
            assert place_and_width(picture) == pytest.approx((22, 70, np.hypot(4, 0.7)), abs=0.02)


def test_a_bumped_object_stays_moved(spot):
    with lit_rig(flaws={"bump": {"band": "blue", "frame": 3, "shift_px": (2, -5)}}, **spot) as rig:
        frames = list(grab(rig, 4))
        rig.wheel.move(2)
        places = [ndimage.center_of_mass(frame) for frame in (*frames, *grab(rig))]
        assert rig.bench.fired["bump"] == 1
    np.testing.assert_allclose(places, [(22, 70)] * 2 + [(24, 65)] * 3, atol=0.01)


def test_a_new_exposure_applies_late_though_it_reads_back_at_once():
    with lit_rig(flaws={"late_exposure_frames": 3}) as rig:
        grab(rig, 4)
        half_ms = rig.camera.state().exposure_ms / 2
        assert rig.camera.set_exposure_ms(half_ms) == rig.camera.state().exposure_ms == half_ms
        assert levels(rig, 5).tolist() == [2000] * 3 + [1000] * 2
        assert rig.bench.fired["late_exposure_frames"] == 6


@pytest.mark.parametrize("when", ["object", "always"])
def test_a_wheel_in_the_wrong_slot_reports_the_right_one(when):
    with lit_rig(flaws={"wrong_slot": {"band": "blue", "slot": 2, "when": when}}) as rig:
        assert (grab(rig) == 2000).all() == (when == "object")
        rig.place("object")
        wrong = grab(rig)
        assert rig.wheel.position() == 1
        assert rig.bench.fired["wrong_slot"]
        rig.wheel.move(2)
        np.testing.assert_array_equal(wrong, grab(rig))


def test_corrupt_frames_hold_one_square_of_foreign_pixels():
    fault = {"band": "blue", "every": 3, "size_px": 10, "level": 0.25}
    with lit_rig("object", flaws={"corrupt_frames": fault}) as rig:
        frames = grab(rig, 7)
        rig.wheel.move(2)
        assert not np.ptp(grab(rig, 4), axis=0).any()
        assert rig.bench.fired["corrupt_frames"] == 2
    change = np.abs(frames - frames[0])
    assert np.count_nonzero(change, axis=(1, 2)).tolist() == [0, 0, 100, 0, 0, 100, 0]
    np.testing.assert_allclose(change[change > 0], 1024, atol=1)


def test_a_lost_frame_times_out_once():
    with lit_rig("object", flaws={"lost_frame": {"band": "blue", "frame": 7}}) as rig:
        frames, start_s = [], rig.clock.now_s()
        with pytest.raises(DeviceError, match="no frame within 2 s"):
            frames.extend(rig.camera.frames(16))
        assert (len(frames), rig.bench.fired["lost_frame"]) == (6, 1)
        assert 2 < rig.clock.now_s() - start_s < 2.5
        assert len(grab(rig, 16)) == 16


def test_a_failed_lamp_stays_dark_and_still_reports_that_it_is_on():
    with lit_rig("object", flaws={"lamp_failure": {"band": "blue", "frame": 3}}) as rig:
        assert (levels(rig, 4) > 0).tolist() == [True, True, False, False]
        rig.wheel.move(2)
        rig.light.on()
        assert rig.light.is_on()
        assert not grab(rig).any()
        assert rig.bench.fired["lamp_failure"] == 1
