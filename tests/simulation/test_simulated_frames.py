import logging

import numpy as np
import pytest
from bench_support import frames_of, grab, lit_rig, small_rig
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

from bandrig import Cube, InputError, Spectra, load_rig, open_rig, save_cube
from bandrig.acquire.engine.shots import Shot
from bandrig.drivers.errors import DeviceError
from bandrig.simulation.chart import chart, default_grid
from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.cube_scene import CubeScene
from support import shared

SENSOR = {"simulation": {"noise": "sensor"}}
GRID_NM = np.arange(380.0, 781.0)
LAMP = 20 + (GRID_NM - 380) / 4
QE = 0.2 + 0.5 * np.sin(np.pi * (GRID_NM - 380) / 400)
GLASS = np.linspace(0.9, 0.5, GRID_NM.size)
BANDS = {"a": (450, 40), "b": (550, 10), "c": (640, 30)}


def write_curves(path, wavelength_nm, **curves):
    table = np.column_stack([wavelength_nm, *curves.values()])
    np.savetxt(path, table, delimiter=",", header=",".join(["wavelength_nm", *curves]), comments="")
    return path.name


def assert_frames_are_the_sum(folder, scene, wavelength_nm, reflectance, kind="qe"):
    """Compare each band with a sum over wavelengths that uses none of the product's optics."""
    camera = {"sensitivity": write_curves(folder / "qe.csv", GRID_NM, qe=QE), "sensitivity_kind": kind}
    file = small_rig(
        folder,
        camera=camera | {"height": reflectance.shape[1], "width": reflectance.shape[2], "electrons_per_count": 3},
        light={"spectrum": write_curves(folder / "lamp.csv", GRID_NM, lamp=LAMP)},
        common_filters=[write_curves(folder / "glass.csv", GRID_NM, glass=GLASS)],
        bands=[{"name": name, "centre_nm": nm, "fwhm_nm": width, "peak": 0.8} for name, (nm, width) in BANDS.items()],
        simulation={"scene": scene, "brightness_e_per_ms": 1e5},
    )
    to_grid = np.array([np.interp(GRID_NM, wavelength_nm, row) for row in np.eye(len(wavelength_nm))])
    with open_rig(file) as rig:
        rig.light.on()
        for slot, (centre_nm, fwhm_nm) in enumerate(BANDS.values(), 1):
            passed = 0.8 * 0.5 ** ((2 * (GRID_NM - centre_nm) / fwhm_nm) ** 2)
            rate = 1e5 * LAMP / LAMP.sum() * GLASS * passed * QE * (GRID_NM / 550 if kind == "qe" else 1)
            exposure_ms = rig.camera.set_exposure_ms(3 * 3000 / rate.sum())
            rig.wheel.move(slot)
            expected = np.tensordot(to_grid @ rate, reflectance, 1) * exposure_ms / 3
            assert np.ptp(expected) > 500
            np.testing.assert_allclose(grab(rig)[0], np.minimum(expected, 4095), atol=0.51, rtol=0)
            np.testing.assert_allclose(rig.truth()[slot - 1], expected / 3000, atol=1e-5)


@pytest.mark.parametrize("kind", ["qe", "responsivity"])
def test_a_cube_scene_is_summed_over_wavelengths(tmp_path, kind):
    wavelength_nm = np.array([380, 430, 455, 540, 555, 560, 650, 780.0])
    reflectance = np.random.default_rng(0).random((8, 12, 20), np.float32)
    # Stored in falling order and in other units.
    save_cube(Cube(1000 * reflectance[::-1], wavelength_nm=wavelength_nm[::-1]), tmp_path / "scene.h5")
    assert_frames_are_the_sum(tmp_path, {"cube": "scene.h5", "scale": 1000}, wavelength_nm, reflectance, kind)


def test_a_chart_is_summed_over_wavelengths(tmp_path):
    wavelength_nm, spectra = GRID_NM[::10], np.random.default_rng(1).uniform(0.05, 0.95, (6, 41))
    name = write_curves(tmp_path / "chart.csv", wavelength_nm, **dict(zip("uvwxyz", spectra, strict=True)))
    reflectance = np.full((41, 40, 60), 0.04)
    for index, spectrum in enumerate(spectra):
        top, left = 20 * (index // 3), 20 * (index % 3)
        reflectance[:, top + 1 : top + 19, left + 1 : left + 19] = spectrum[:, None, None]
    assert_frames_are_the_sum(tmp_path, {"chart": name}, wavelength_nm, reflectance)


def test_chinaware_is_summed_over_wavelengths(tmp_path):
    scene = chinaware(48, 64, 0)
    assert_frames_are_the_sum(tmp_path, "chinaware", scene.wavelength_nm, scene.reflectance())


def test_a_real_cube_is_summed_over_wavelengths(tmp_path):
    folder, wavelength_nm = shared("cubes/cave_chart_and_stuffed_toy"), list(range(400, 701, 10))
    reflectance = np.array([np.asarray(Image.open(path)) for path in sorted(folder.glob("*.png"))]) / 65535
    scene = {"cube": str(folder), "wavelength_nm": wavelength_nm, "scale": 65535}
    assert_frames_are_the_sum(tmp_path, scene, wavelength_nm, reflectance)


@pytest.mark.parametrize("level", [0.001, 100, 3000])
def test_sensor_noise_is_shot_read_and_dark_noise(level):
    camera = {"electrons_per_count": 2.5, "read_noise_e": 11, "offset_counts": 90, "dark_current_e_per_s": 4000}
    with lit_rig(level=level, camera=camera, **SENSOR) as rig:
        exposure_ms, frames = rig.camera.state().exposure_ms, grab(rig, 32)
        electrons = exposure_ms * (rig.file.optics.response[0].sum() + 4)
    assert frames.mean() == pytest.approx(90 + electrons / 2.5, abs=0.3)
    assert frames.var(axis=0, ddof=1).mean() == pytest.approx((electrons + 11**2) / 2.5**2 + 1 / 12, rel=0.015)


@pytest.mark.parametrize("level", [400, 3000])
def test_paper_noise_is_a_share_of_the_count(level):
    frames = frames_of(32, level=level, simulation={"noise": "paper"})
    assert frames.mean() == pytest.approx(level, rel=3e-4)
    assert frames.std() == pytest.approx(0.025 * level, rel=0.01)


def test_noise_is_normal_and_independent_between_pixels_and_frames():
    frames = frames_of(16, level=40_000, camera={"width": 401, "height": 301, "bit_depth": 16}, **SENSOR)
    noise = (frames - frames.mean()) / frames.std()
    assert stats.kstest(noise[:2].ravel(), "norm").statistic < 0.004
    assert (np.abs(noise) > 4).mean() == pytest.approx(2 * stats.norm.sf(4), rel=0.3)
    assert noise.mean(axis=0).std() == pytest.approx(1 / 4, rel=0.01)
    for values in (noise[0], np.square(noise[0]) - 1):
        by_lag = np.fft.irfft(np.abs(np.fft.rfft(values.ravel())) ** 2)
        assert np.abs(by_lag[1:]).max() < 0.02 * by_lag[0]


def test_a_seed_repeats_and_nothing_else_does():
    first, again, other = (frames_of(2, simulation={"noise": "sensor", "seed": seed}) for seed in (5, 5, 6))
    np.testing.assert_array_equal(first, again)
    with lit_rig(simulation={"noise": "sensor", "seed": 5}) as rig:
        later = [grab(rig), grab(rig)][1]
    for different in (other[0], first[1], later[0]):
        assert abs(np.corrcoef(first[0].ravel(), different.ravel())[0, 1]) < 0.05


@pytest.mark.parametrize("noise", ["none", "sensor", "paper"])
@pytest.mark.parametrize("bits", [8, 10, 12, 14, 16])
def test_each_depth_clips_at_its_full_scale(bits, noise):
    full_scale, settings = 2**bits - 1, {"camera": {"bit_depth": bits}, "simulation": {"noise": noise}}
    with lit_rig(level=3 * full_scale, **settings) as rig:
        [frame] = rig.camera.frames(1)
        assert rig.camera.state().full_scale == full_scale
    assert frame.dtype == (np.uint8 if bits == 8 else np.uint16)
    assert (frame == full_scale).all()
    assert frames_of(level=full_scale / 2, **settings).mean() == pytest.approx(full_scale / 2, rel=0.04)


def test_noise_below_zero_clips_and_does_not_wrap():
    with lit_rig(camera={"offset_counts": 0, "read_noise_e": 40}, **SENSOR) as rig:
        rig.light.off()
        frames = grab(rig)
    assert (frames == 0).mean() == pytest.approx(0.5, abs=0.05)
    assert frames.max() < 60


def test_the_camera_sees_what_light_and_wheel_really_do():
    with lit_rig(wheel={"driver": "simulated", "move_s": 8}) as rig:
        assert (grab(rig) == 2000).all()
        rig.light.on(level_percent=25)
        assert (grab(rig) == 500).all()
        rig.light.off()
        assert not grab(rig).any()
        rig.light.on()
        rig.bench.cap(True)
        assert not grab(rig).any()
        rig.bench.cap(False)
        with pytest.raises(DeviceError, match="did not reach 2 within 5 s"):
            rig.wheel.move(2)
        assert rig.wheel.position() is None
        between = grab(rig).mean()
        rig.bench.set_wheel(2)
        assert min(abs(between / right - 1) for right in (2000, grab(rig).mean())) > 0.2
        rig.bench.set_wheel(5)
        assert (grab(rig) == 4095).all(), "an empty slot passes the whole lamp"


def test_a_frame_during_which_the_light_goes_off_is_partly_lit(monkeypatch):
    with lit_rig() as rig:
        monkeypatch.setattr(rig.clock, "sleep", lambda duration_s: rig.light.off())
        assert grab(rig, 2).mean(axis=(1, 2)).tolist() == [1000, 0]


def test_exposures_and_moves_take_simulated_time():
    with lit_rig(camera={"min_exposure_ms": 30.53}) as rig:
        start_s = rig.clock.now_s()
        assert rig.camera.set_exposure_ms(1) == 30.53
        grab(rig, 10)
        rig.wheel.move(2)
        assert rig.clock.now_s() - start_s == pytest.approx(0.3053 + 0.5)


@pytest.mark.parametrize("name", ["stereoscope", "wideband", "led"])
def test_each_band_of_a_shipped_rig_shows_the_truth(name):
    with open_rig(load_rig(name, camera={"width": 64, "height": 48}, simulation={"noise": "none"})) as rig:
        assert not rig.notes
        for pose, truth, response in zip(rig.file.spec.poses, rig.truth(), rig.file.optics.response, strict=True):
            with rig.holding(Shot("object", pose, 4 * 3000 / response.sum())):
                np.testing.assert_allclose(grab(rig)[0], np.minimum(3000 * truth, 4095), atol=0.51)


def test_a_band_that_reaches_past_the_scene_is_reported(tmp_path, caplog):
    name = write_curves(tmp_path / "short.csv", np.arange(400, 631, 10), grey=np.full(24, 0.5))
    with caplog.at_level(logging.WARNING), open_rig(small_rig(tmp_path, simulation={"scene": {"chart": name}})) as rig:
        [note] = rig.notes
    assert "400-630 nm" in note
    assert "red (4" in note
    assert "blue" not in note
    assert note in caplog.text


@given(st.integers(1, 400))
def test_every_patch_of_a_chart_shows_in_reading_order(count):
    rows, columns = default_grid(count)
    scene = chart(Spectra(np.array([400.0, 700.0]), np.full((count, 2), 0.5)), 7 * rows, 7 * columns)
    centres = scene.labels[3::7, 3::7].ravel()
    assert centres.tolist() == [*range(count), *[count] * (centres.size - count)]
    assert centres.size - count < columns


def test_a_chart_that_cannot_fit_is_refused():
    patches = Spectra(np.array([400.0, 700.0]), np.full((24, 2), 0.5))
    with pytest.raises(InputError, match="cannot hold the 24"):
        chart(patches, 100, 100, (4, 5))
    with pytest.raises(InputError, match="too small"):
        chart(patches, 3, 100)


def test_a_cube_is_fitted_to_the_camera_without_mixing_or_stretching():
    data = np.random.default_rng(2).random((2, 6, 10), np.float32)
    data[0, 0, 2], data[1, 1, 3], data[1, 2, 4] = np.nan, -0.1, np.inf
    scene = CubeScene(Cube(data, wavelength_nm=np.array([400.0, 700.0])), 12, 12)
    usable = np.where(np.isfinite(data) & (data > 0), data, 0)
    np.testing.assert_array_equal(scene.reflectance(), usable[:, :, 2:8].repeat(2, axis=1).repeat(2, axis=2))


@pytest.mark.parametrize(
    ("value", "wavelength_nm", "message"),
    [(0.5, None, "no wavelengths"), (0.5, np.array([500.0, 500.0]), "one wavelength"), (900, GRID_NM[:2], "`scale`")],
)
def test_a_cube_that_is_no_scene_is_refused(value, wavelength_nm, message):
    with pytest.raises(InputError, match=message):
        CubeScene(Cube(np.full((2, 4, 4), value, np.float32), wavelength_nm=wavelength_nm), 4, 4)
