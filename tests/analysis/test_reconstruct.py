import dataclasses

import h5py
import numpy as np
import pytest
from PIL import Image
from reflectance_support import CENTRES_NM, as_cube, band_values, chart_data

from bandrig import Flag, InputError, calibrate, open_cube, reconstruct
from bandrig.analysis.reflectance import load_calibration
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00


@pytest.fixture(scope="module", params=["pinv", "kernel", "mixture"])
def calibration(request):
    spectra = reflectance_set("cie224")
    cube = as_cube(chart_data(spectra, (9, 11)))
    return calibrate(cube, spectra, grid=(9, 11), estimator=request.param, library="none").calibration


def test_unseen_spectra_and_their_colours_are_recovered(calibration, tmp_path):
    chart = reflectance_set("colorchecker")
    result = reconstruct(as_cube(chart_data(chart, (4, 6)), pixel_size_um=14), calibration, tmp_path / "out.h5")
    with open_cube(result.path) as cube:
        assert (cube.quantity, cube.pixel_size_um) == ("spectral_reflectance", 14)
        np.testing.assert_array_equal(cube.wavelength_nm, np.arange(380, 751, 10))
        spectra = cube.data[:36, 6::12, 6::12].reshape(36, 24).T
    assert np.sqrt(np.square(spectra - chart.values).mean(axis=1)).mean() < 0.03
    meter = Colorimeter(chart.wavelength_nm)
    with h5py.File(result.path) as file:
        assert delta_e00(file["lab"][:, 6::12, 6::12].reshape(3, 24).T, meter.lab(chart.values)).mean() < 1.2
    with Image.open(result.picture) as picture:
        assert b"sRGB" in picture.info["icc_profile"].replace(b"\0", b"")
        shown = np.asarray(picture)[6::12, 6::12].reshape(24, 3)
    assert np.abs(shown.astype(int) - meter.srgb(chart.values)).mean() < 3


def test_the_file_holds_what_apply_gives_across_strips(calibration, tmp_path):
    data = chart_data(reflectance_set("colorchecker"), (4, 6), cell_px=80)
    reconstruct(as_cube(data), calibration, tmp_path / "out.h5", denoise="off")
    estimate = calibration.apply(data[:, ::7, ::9])
    with h5py.File(tmp_path / "out.h5") as file:
        np.testing.assert_allclose(file["cube"][:, ::7][:, :, ::9], estimate.reflectance, atol=2e-4)
        for name, layer in (("noise_rms", estimate.noise), ("estimation_rms", estimate.estimation)):
            close = np.isclose(file[name][::7, ::9], np.sqrt(np.square(layer).mean(axis=0)), rtol=1e-3)
            assert close.mean() > 0.999
        assert np.abs(file["srgb"][()].astype(int) - calibration.srgb(data)).max() <= 1


def test_another_illuminant_changes_the_colours_as_the_spectra_say(calibration):
    bands = band_values(reflectance_set("colorchecker")).T
    expected = Colorimeter(calibration.wavelength_nm, "A").srgb(calibration.apply(bands).reflectance.T).astype(int)
    assert (
        np.abs(calibration.srgb(bands, "A") - expected).max()
        <= 1
        < 20
        < np.abs(calibration.srgb(bands) - expected).max()
    )


def test_noise_is_the_spread_of_repeats_and_estimation_error_is_the_bias(calibration):
    chart = reflectance_set("colorchecker")
    clean = band_values(chart).T
    repeats = clean[:, :, None] + np.random.default_rng(1).normal(0, 0.004, (6, 24, 400))
    stated = calibration.apply(clean, np.full_like(clean, 0.004))
    assert calibration.apply(repeats).reflectance.std(axis=2).mean() == pytest.approx(stated.noise.mean(), rel=0.15)
    within = np.abs(stated.reflectance[:36] - chart.values.T) < 2 * stated.estimation[:36]
    assert 0.8 < within.mean() < 0.995
    np.testing.assert_array_equal(calibration.apply(clean, np.zeros_like(clean)).estimation, stated.estimation)


def test_strange_pixels_are_flagged_and_input_flags_are_kept(calibration, tmp_path, caplog):
    data = chart_data(reflectance_set("colorchecker").take(range(6)), (2, 3))
    data[:, :2] = np.array([0.9, 0.05, 0.9, 0.05, 0.9, 0.05])[:, None, None]
    data[2, 5, 5], data[1, 6, 6] = np.nan, np.inf
    flags = np.zeros(data.shape, np.uint8)
    flags[3, 9, 9] = Flag.CLIPPED
    result = reconstruct(as_cube(data, flags=flags), calibration, tmp_path / "out.h5")
    expected = np.zeros(data.shape[1:], np.uint8)
    expected[:2] = expected[5, 5] = expected[6, 6] = Flag.UNFAMILIAR
    expected[9, 9] = Flag.CLIPPED
    with open_cube(result.path) as cube:
        np.testing.assert_array_equal(cube.flags[-1], expected)
        assert np.isnan(cube.data[:, 5, 5]).all()
    assert np.isfinite(result.noise_percent)
    assert "unlike anything in the calibration" in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"wavelength_nm": CENTRES_NM + 5}, "bands at 420"),
        ({"wavelength_nm": None, "names": tuple("abcdef")}, "give --wavelengths 420,470,520,570,620,680"),
        ({"quantity": "counts"}, "quantity"),
        ({"status": "incomplete"}, "incomplete"),
    ],
)
def test_another_kind_of_cube_is_refused(calibration, tmp_path, change, cause):
    cube = dataclasses.replace(as_cube(np.ones((6, 4, 4))), **change)
    with pytest.raises(InputError, match=cause):
        reconstruct(cube, calibration, tmp_path / "out.h5")
    assert not list(tmp_path.iterdir())


def test_a_saved_calibration_gives_the_same_and_a_damaged_or_newer_one_is_refused(calibration, tmp_path):
    path, pixel = tmp_path / "cal.h5", np.linspace(0.2, 0.5, 6)
    calibration.save(path)
    for loaded, original in zip(load_calibration(path).apply(pixel), calibration.apply(pixel), strict=True):
        np.testing.assert_allclose(loaded, original, atol=1e-5)
    with h5py.File(path, "r+") as file:
        del file["checksums"], file["estimator/experts" if "experts" in file["estimator"] else "estimator/matrix"]
    with pytest.raises(InputError, match="damaged"):
        load_calibration(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(InputError, match="Upgrade"):
        load_calibration(path)
