"""The default estimator, its intervals, and the use of neighbouring pixels."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reflectance_support import as_cube, band_values, chart_data, few_folds  # noqa: F401

from bandrig import Flag, InputError, calibrate, open_cube, read_spectra, reconstruct
from bandrig.analysis.reflectance import strips
from bandrig.analysis.reflectance.blends import Blends
from bandrig.analysis.reflectance.denoising import denoised
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00
from support import run, shared

pytestmark = pytest.mark.usefixtures("few_folds")

CHART = reflectance_set("colorchecker")
UNSEEN = reflectance_set("cie224").resample(CHART.wavelength_nm)
METER = Colorimeter(CHART.wavelength_nm)


def calibrated(estimator="auto", library="rawtoaces"):
    return calibrate(
        as_cube(chart_data(CHART, (4, 6), noise=0.001)), CHART, estimator=estimator, library=library
    ).calibration


@pytest.fixture(scope="module")
def calibration():
    return calibrated()


def judged(calibration, spectra):
    """Each spectrum's RMS error, the share of values inside their interval, and that over twice the stated error."""
    readings = band_values(spectra).T
    found = calibration.apply(readings + np.random.default_rng(0).normal(0, 0.001, readings.shape))
    errors = found.reflectance - spectra.values.T
    rms, stated = (np.sqrt(np.square(each).mean(axis=0)) for each in (errors, found.interval / 1.96))
    return rms, (np.abs(errors) <= found.interval).mean(), (rms > 2 * stated)[~found.unfamiliar].mean()


def test_it_beats_a_linear_estimate_on_unseen_materials_and_knows_by_how_much_it_misses(calibration):
    rms, within, twice = judged(calibration, UNSEEN)
    assert rms.mean() < 0.9 * judged(calibrated("wiener"), UNSEEN)[0].mean()
    assert 0.9 < within < 0.985 and twice < 0.08


@pytest.mark.parametrize("name", ["rit_ngt", "gamblin_conservation_43"])
def test_its_intervals_hold_on_measured_paints(calibration, name):
    _, within, twice = judged(calibration, read_spectra(shared(f"reflectance/{name}.csv")))
    assert 0.92 < within < 0.99 and twice < 0.03


def test_a_chart_alone_states_no_less_error_than_its_left_out_patches_had():
    result = calibrate(as_cube(chart_data(CHART, (4, 6))), CHART, estimator="mixture", library="none")
    stated = result.calibration.apply(band_values(CHART).T).estimation
    assert np.median(result.validation.mean_errors.rms_percent / 100 / np.sqrt(np.square(stated).mean(axis=0))) < 0.81


def test_no_blend_of_a_patch_that_is_left_out_stays_in_the_fit():
    own = np.full((3, 36), 0.5)
    own[1, 5] = 0.02
    blends = Blends.of(CHART.wavelength_nm, own, np.full((4, 36), 0.3))
    whole, without = (np.abs(np.diff(each.values, 2)).max() for each in (blends, blends.only_of(np.array([0, 2]))))
    assert whole > 0.5 > 0.05 > without


def test_a_noisy_cube_gets_the_mixture_for_its_noise(calibration):
    readings = band_values(CHART).T[:, :, None].repeat(40, axis=2).astype(np.float32)
    noisy = readings + np.random.default_rng(0).normal(0, 0.015, readings.shape).astype(np.float32)
    adapted = calibration.adapted_to(as_cube(noisy, noise=np.full_like(noisy, 0.015)))
    assert adapted.estimator.noise_level == pytest.approx(0.015, rel=0.4)
    errors = [np.square(each.apply(noisy).reflectance.T - CHART.values).mean() for each in (adapted, calibration)]
    assert errors[0] < 0.85 * errors[1]


def test_intervals_are_written_on_request(calibration, tmp_path):
    cube = as_cube(chart_data(CHART, (4, 6), cell_px=3))
    reconstruct(cube, calibration, tmp_path / "out.h5", intervals=True, denoise="off")
    with h5py.File(tmp_path / "out.h5") as file:
        np.testing.assert_allclose(file["interval"], calibration.apply(cube.data).interval, rtol=1e-4)
    assert run("info", tmp_path / "out.h5", "--verify", "--json").json["damaged"] == []


def lined(noise):
    """A chart crossed by lines one pixel wide, of which the second is 8% darker than its ground."""
    clean = chart_data(CHART, (4, 6), cell_px=16, noise=0)
    clean[:, :, 5::16], clean[:, 11::16] = band_values(CHART)[12, :, None, None], 0.92 * clean[:, 11::16]
    data = clean * np.random.default_rng(0).normal(1, noise, clean.shape).astype(np.float32)
    return clean, as_cube(data, noise=noise * clean)


def test_neighbours_halve_the_noise_in_colour_and_leave_edges_and_faint_lines(calibration, tmp_path, monkeypatch):
    clean, cube = lined(0.025)
    truth = METER.lab(np.moveaxis(calibration.apply(clean).reflectance, 0, -1))

    def lab_of(**options):
        result = reconstruct(cube, calibration, tmp_path / "out.h5", force=True, **options)
        with h5py.File(result.path) as file:
            return np.moveaxis(file["lab"][()], 0, -1), result

    (alone, before), (together, after) = lab_of(denoise="off"), lab_of()
    assert after.denoised and after.noise_percent < 0.65 * before.noise_percent
    errors = delta_e00(alone, truth), delta_e00(together, truth)
    assert errors[1].mean() < 0.65 * errors[0].mean()
    for line in (np.s_[:, 5::16], np.s_[11::16], np.s_[15::16]):
        assert errors[1][line].mean() < 0.9 * errors[0][line].mean()
    depth = [(each[13::16, :, 0] - each[11::16, :, 0]).mean() for each in (truth, together)]
    assert depth[1] > 0.9 * depth[0]
    monkeypatch.setattr(strips, "_STRIP_PIXELS", 5 * 96)
    np.testing.assert_allclose(lab_of()[0], together, atol=0.01)


def test_a_calm_cube_is_left_alone_even_where_it_states_much_noise(calibration, tmp_path):
    clean, cube = lined(0.001)
    for each in (cube, replace(cube, noise=0.03 * clean)):
        assert not reconstruct(each, calibration, tmp_path / "out.h5", force=True).denoised


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 99))
def test_unusable_pixels_neither_change_nor_count(rows, columns, seed):
    rng = np.random.default_rng(seed)
    planes, usable = rng.normal(1, 0.1, (3, rows, columns)).astype(np.float32), rng.random((rows, columns)) < 0.7
    variance = np.full_like(planes, 0.01)
    calmer, left = denoised(planes, variance, usable)
    spoilt = denoised(
        np.where(usable, planes, np.float32(np.nan)), np.where(usable, variance, np.float32(np.nan)), usable
    )
    np.testing.assert_array_equal(calmer[:, ~usable], planes[:, ~usable])
    np.testing.assert_array_equal(spoilt[0][:, usable], calmer[:, usable])
    assert (left <= variance * 1.0001).all()


def test_clipped_and_missing_pixels_are_told_of_and_enter_no_mean(calibration, tmp_path):
    data = chart_data(CHART, (4, 6), noise=0.001)
    flags, noise = np.zeros(data.shape, np.uint8), np.full_like(data, 0.001)
    whole = reconstruct(as_cube(data[:, 24:], noise=noise[:, 24:]), calibration, tmp_path / "half.h5")
    data[1, :12], flags[2, 12:24], noise[:, :24] = np.nan, Flag.CLIPPED, 0.0015
    result = reconstruct(as_cube(data, flags=flags, noise=noise), calibration, tmp_path / "out.h5")
    assert (result.missing_share, result.clipped_share, result.flagged_share) == (0.25, 0.25, 0.5)
    assert result.noise_percent == pytest.approx(whole.noise_percent, rel=1e-3)
    assert "(25.0%) have no value" in result.warnings[0] and "(25.0%) are clipped" in result.warnings[1]
    everything = as_cube(data[:, 12:24], flags=flags[:, 12:24])
    assert np.isnan(reconstruct(everything, calibration, tmp_path / "clipped.h5").estimation_percent)
    with pytest.raises(InputError, match="No pixel"):
        reconstruct(as_cube(data[:, :12]), calibration, tmp_path / "nothing.h5")
    assert not list(tmp_path.glob("nothing*"))


def test_counts_at_full_scale_are_flagged_as_clipped(tmp_path):
    counts = as_cube((4000 * chart_data(CHART, (4, 6)) + 64).astype(np.uint16), quantity="counts", full_scale=4095)
    calibration = calibrate(counts, CHART, estimator="mixture").calibration
    counts.data[3, :6] = 4095
    with open_cube(reconstruct(counts, calibration, tmp_path / "out.h5").path) as cube:
        assert (cube.flags[0] & Flag.CLIPPED > 0).mean() == 1 / 8
        assert np.abs(cube.data[:, 18::12, 6::12].reshape(36, 18).T - CHART.values[6:]).mean() < 0.01
