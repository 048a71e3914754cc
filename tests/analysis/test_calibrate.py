from unittest import mock

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reflectance_support import CENTRES_NM, as_cube, band_values, chart_data
from skimage import transform

from bandrig import Flag, InputError, Spectra, calibrate, reconstruct, save_cube, save_spectra
from bandrig.analysis.reflectance import validation
from bandrig.analysis.reflectance.estimators import pseudo_inverse, wiener
from bandrig.analysis.reflectance.library import pool, supporting_library
from bandrig.analysis.reflectance.readings import BandNoise, Samples
from bandrig.analysis.spectral.builtin import reflectance_set
from support import run, shared

QUICK = {"estimator": "pinv", "library": "none"}


@pytest.fixture(scope="module")
def chart():
    return reflectance_set("colorchecker")


def assert_read_rightly(result, chart):
    assert result.samples.spectra.names == chart.names
    np.testing.assert_allclose(result.samples.readings, band_values(chart), atol=0.002)


def test_the_linear_estimators_match_their_textbook_forms(chart):
    readings = band_values(chart)
    exact = Samples(chart, readings, BandNoise(np.zeros((3, 6))))
    np.testing.assert_allclose(pseudo_inverse(exact).matrix, chart.values.T @ np.linalg.pinv(readings.T), atol=1e-6)
    weights = band_values(Spectra(chart.wavelength_nm, np.eye(36))).T
    prior = np.cov(chart.values.T, bias=True)
    textbook = prior @ weights.T @ np.linalg.inv(weights @ prior @ weights.T + 1e-4 * np.eye(6))
    noisy = Samples(chart, readings, BandNoise(np.outer([1e-4, 0, 0], np.ones(6))))
    np.testing.assert_allclose(wiener(noisy).matrix, textbook, atol=1e-6)


def test_the_error_is_that_of_leaving_each_patch_out_even_where_patches_repeat(chart):
    readings, left_out = band_values(chart), []
    for patch in range(24):
        rest = np.arange(24) != patch
        estimate = readings[patch] @ np.linalg.lstsq(readings[rest], chart.values[rest])[0]
        left_out.append(100 * np.sqrt(np.square(estimate - chart.values[patch]).mean()))
    for spectra, grid in ((chart, (4, 6)), (chart.take([*range(24)] * 2), (8, 6))):
        result = calibrate(as_cube(chart_data(spectra, grid, noise=1e-5)), spectra, grid=grid, **QUICK)
        assert result.calibration.rms_percent == pytest.approx(np.mean(left_out), rel=0.01)


def test_the_library_holds_no_copy_of_the_chart(chart):
    assert len(supporting_library([chart, "cie224"], chart, chart.wavelength_nm)) < 99
    assert len(supporting_library("none", chart, chart.wavelength_nm)) == 0


def test_the_default_is_the_best_of_those_tried_and_a_clean_chart_meets_fadgi(chart):
    result = calibrate(as_cube(chart_data(chart, (4, 6))), "colorchecker")
    tried = result.validation.candidates
    assert {label.split(",")[0] for label in tried} == {"pinv", "wiener", "mixture"}
    assert tried[result.validation.method.label].rms_percent.mean() < tried["pinv"].rms_percent.mean()
    assert result.validation.method.label == "mixture, with the library"
    assert result.meets_fadgi
    assert not result.warnings


@pytest.mark.parametrize(
    ("turn", "said"),
    [
        (lambda data: data[:, ::-1, ::-1], "upside down"),
        (lambda data: np.rot90(data, 1, (1, 2)), "quarter anticlockwise"),
        (lambda data: data[:, :, ::-1], "mirrored"),
    ],
)
def test_a_chart_that_lies_another_way_is_noticed(chart, turn, said):
    result = calibrate(as_cube(turn(chart_data(chart, (4, 6)))), "colorchecker", grid=(4, 6), **QUICK)
    assert said in result.warnings[0]
    assert_read_rightly(result, chart)


@given(st.lists(st.integers(-12, 12), min_size=8, max_size=8), st.permutations(range(4)), st.booleans())
def test_a_chart_under_perspective_is_read_from_centres_or_outer_corners_in_any_order(chart, nudges, order, outer):
    corners = np.array([[40, 35], [160, 35], [160, 115], [40, 115]]) + np.reshape(nudges, (4, 2))
    flat = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * ([72, 48] if outer else [60, 36]) + (-0.5 if outer else 5.5)
    to_flat = transform.ProjectiveTransform.from_estimate(corners, flat)
    cells = transform.warp(
        np.arange(1.0, 25).reshape(4, 6).repeat(12, 0).repeat(12, 1), to_flat, output_shape=(150, 200), order=0
    )
    data = np.pad(band_values(chart).T, ((0, 0), (1, 0))).astype(np.float32)[:, cells.astype(int)]
    with mock.patch.multiple(validation, LEAVE_ONE_OUT_UP_TO=4, FOLDS=2):
        assert_read_rightly(calibrate(as_cube(data), chart, corners=corners[order], **QUICK), chart)


def test_glare_flags_and_nan_stay_out_of_the_means(chart):
    data = chart_data(chart, (4, 6), cell_px=20)
    flags = np.zeros(data.shape, np.uint8)
    data[:, 6:9, 6:14] = 1.5
    data[2, 26:32, 20:40], flags[2, 26:32, 20:40] = 0.9, Flag.CLIPPED
    data[4, 50, 50] = np.nan
    assert_read_rightly(calibrate(as_cube(data, flags=flags), chart, **QUICK), chart)
    flags[0, 60:, :20] = Flag.CLIPPED
    result = calibrate(as_cube(data, flags=flags), chart, **QUICK)
    assert len(result.samples) == 23
    assert "white 9.5" in result.warnings[0]


def test_a_wrong_patch_is_named(chart):
    data = chart_data(chart, (4, 6))
    data[3:, 12:24, 12:24] += 0.3
    assert "'purplish blue'" in " ".join(calibrate(as_cube(data), chart, **QUICK).warnings)


@pytest.mark.parametrize(("dark", "flare"), [(0.05, 0), (0, 0.05)])
def test_planted_uneven_light_is_found_and_taken_out(chart, tmp_path, dark, flare):
    y, x = np.mgrid[:48, :72]
    light = 1 + 0.25 * (x - 35.5) / 30 - 0.1 * (y - 23.5) / 18
    cube = as_cube((chart_data(chart, (4, 6)) + flare) * light + dark, quantity="radiance")
    result = calibrate(cube, chart, estimator="wiener")
    np.testing.assert_allclose(result.calibration.lighting.slopes, [[0.25, -0.1]] * 6, atol=0.02)
    assert "uneven" in result.warnings[0]
    assert result.calibration.delta_e00 < 1.5

    def error(**options):
        reconstruct(cube, result.calibration, tmp_path / "out.h5", force=True, **options)
        with h5py.File(tmp_path / "out.h5") as file:
            return np.abs(file["cube"][:, 6::12, 6::12].reshape(36, 24).T - chart.values).mean()

    assert error() < 0.02 < 0.035 < error(same_light=False)


def test_one_capture_a_patch_is_paired_by_name_or_by_number(chart, tmp_path):
    spectra = Spectra(chart.wavelength_nm, chart.values[6:18], tuple("abcdefghijkl"))
    for number, (name, values) in enumerate(zip(spectra.names, band_values(spectra), strict=True), 1):
        for stem in (name, f"patch{number}"):
            save_cube(as_cube(values[:, None, None] * np.ones((8, 8))), tmp_path / f"{stem}.h5")
    for paths in (sorted(tmp_path.glob("?.h5"), reverse=True), sorted(tmp_path.glob("patch*"))):
        samples = calibrate(paths, spectra, **QUICK).samples
        np.testing.assert_allclose(samples.readings, band_values(samples.spectra))
    with pytest.raises(InputError, match="11 cubes"):
        calibrate(paths[1:], spectra, **QUICK)
    save_cube(as_cube(np.ones((6, 8, 8)), wavelength_nm=CENTRES_NM + 9), paths[3], force=True)
    with pytest.raises(InputError, match="bands at"):
        calibrate(paths, spectra, **QUICK)


def test_fewer_patches_than_bands_are_warned_of(chart):
    few = chart.take([12, 13, 14, 15, 18])
    assert "5 patches for 6 bands" in calibrate(as_cube(chart_data(few, (1, 5))), few).warnings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"grid": (3, 6)}, "'white 9.5.*falls outside"),
        ({"reference": "pmc"}, "do not follow"),
        ({"corners": [6, 6, 66, 6, 66, 42, 6, 99]}, "6,99 lies outside"),
        ({"corners": [6, 6, 66, 6, 20, 12, 6, 42]}, "do not go round"),
        ({"range_nm": (400, 900)}, "cover 380-730"),
        ({"estimator": "weiner"}, "wiener"),
        ({"cubes": None}, "nothing to calibrate"),
        ({"rig": "stereoscope"}, "bands at 460"),
    ],
)
def test_bad_input_names_its_cause(chart, options, cause):
    with pytest.raises(InputError, match=cause):
        calibrate(**{"cubes": as_cube(chart_data(chart, (4, 6))), "reference": "colorchecker"} | options)


def test_ranges_that_differ_are_cut_to_what_they_share_and_reported(caplog):
    assert pool(["colorchecker", "pmc"]).range_nm == (400, 700)
    assert "pmc covers 400-700" in caplog.text
    with pytest.raises(InputError, match="share a range"):
        pool(["pmc", Spectra(np.array([900.0, 1000]), np.ones(2))])


def test_the_commands_write_their_files_and_keep_names_as_text(chart, tmp_path):
    named = Spectra(chart.wavelength_nm, chart.values, ("<b>$x^$", *chart.names[1:]))
    halves = [tmp_path / "top.csv", tmp_path / "bottom.csv"]
    for path, first in zip(halves, (0, 12), strict=True):
        save_spectra(named.take(range(first, first + 12)), path)
    save_cube(as_cube(chart_data(chart, (4, 6))), cube := tmp_path / "cube.h5")
    words = ["calibrate", "--reference", *halves, cube, "--grid", "4x6", "--estimator", "wiener", "--json"]
    words += ["--corners", "6,6", "66,6", "66,42", "6,42", "-o", tmp_path / "cal.h5"]
    figures = run(*words).json
    assert 1 < figures["rms_percent"] < figures["rms_percent_p90"] < figures["rms_percent_worst"]
    page = (tmp_path / "cal.html").read_text()
    assert "FADGI" in page and "&lt;b&gt;$x^$" in page and "<b>" not in page
    assert "already exists" in run(*words, status=2).err
    words = ["reconstruct", cube, "--calibration", tmp_path / "cal.h5", "-o", tmp_path / "out.h5", "--illuminant"]
    assert "is an input" in run(*words[:5], cube, "--force", status=2).err
    assert "no lamp named" in run(*words, "D66", status=2).err
    assert run(*words, "A", "--json").json["unfamiliar_share"] == 0


def test_the_real_unevenly_lit_chart(tmp_path):
    cube = shared("cubes/llanos_colorchecker/d2_colorChecker30cm_dHyper.mat")
    words = ["--wavelengths", "400,442,500,550,600,647,700", "--corners", "59,57 351,58 336,222 74,217", "--json"]
    figures = run("calibrate", cube, "--reference", "colorchecker", *words, "-o", tmp_path / "cal.h5").json
    assert figures["delta_e00"] <= 6
    assert figures["light_corrected"]
    assert "light on the chart is uneven" in (tmp_path / "cal.html").read_text()
