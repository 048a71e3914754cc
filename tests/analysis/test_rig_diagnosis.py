"""A rig that departs from its file is corrected by its chart, and each cause is named with its size."""

from dataclasses import replace

import h5py
import numpy as np
import pytest
from capture_support import small_rig
from reflectance_support import cube_through, few_folds  # noqa: F401

import bandrig
from bandrig import (
    Flag,
    InputError,
    Spectra,
    calibrate,
    capture,
    load_rig,
    open_cube,
    reconstruct,
    save_cube,
    save_spectra,
)
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.reflectance import load_calibration
from bandrig.analysis.reflectance.diagnosis import ChartDiagnosis
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00
from support import run

pytestmark = pytest.mark.usefixtures("few_folds")

RIG = load_rig("wideband", light={"spectrum": "halogen"})
CHART = reflectance_set("colorchecker")
PAINTS = reflectance_set("cie224").take(range(1, 97, 4)).resample(CHART.wavelength_nm)
METER = Colorimeter(CHART.wavelength_nm)


def calibrated(cube, reference=CHART, **options):
    return calibrate(cube, reference, **{"estimator": "mixture", "library": "rawtoaces"} | options)


def diagnosis(cube, **options):
    return calibrate(cube, CHART, estimator="pinv", library="none", **options).diagnosis


def flared(cube, share, surround=None):
    data = cube.data if surround is None else np.hstack([cube.data, np.full_like(cube.data, surround)])
    return replace(cube, data=(1 - share) * data + share * data.mean(axis=(1, 2), keepdims=True))


@pytest.fixture
def colour_error(tmp_path):
    def error(calibration, cube):
        with h5py.File(reconstruct(cube, calibration, tmp_path / "out.h5", force=True).path) as file:
            lab = file["lab"][:, :32].reshape(3, 4, 8, 6, 8).mean(axis=(2, 4)).reshape(3, 24).T
        return delta_e00(lab, METER.lab(PAINTS.values)).mean()

    return error


@pytest.fixture(scope="module")
def plain():
    return calibrated(cube_through(RIG, CHART))


@pytest.fixture
def usual(plain, colour_error):
    return colour_error(plain.calibration, cube_through(RIG, PAINTS))


@pytest.mark.parametrize("seed", range(4))
def test_a_right_rig_is_told_nothing_though_its_chart_is_not_quite_the_reference(seed):
    rng = np.random.default_rng(seed)
    own = CHART.values * rng.normal(1, 0.01, (24, 1)) + rng.normal(0, 0.001, (24, 1))
    result = calibrated(cube_through(RIG, replace(CHART, values=own), seed=seed), estimator="pinv", library="none")
    assert result.diagnosis == ChartDiagnosis()
    assert not result.warnings


@pytest.mark.parametrize(
    ("fault", "field", "size", "said"),
    [
        ({"lamp_k": 2850}, "lamp_k", (2850, 3200), "cooler"),
        ({"lamp_k": 3600}, "lamp_k", (3600, 3200), "hotter"),
        ({"shifts_nm": (0, 4, 0, -12, 0, 0)}, "shifts_nm", {"blue": 4, "yellow": -12}, "'blue' by +"),
        ({"tilt_deg": 14}, "tilt_deg", 14, "tilted"),
    ],
)
def test_a_lamp_or_filters_that_are_off_are_named_and_cost_little(plain, usual, colour_error, fault, field, size, said):
    result, paints = calibrated(cube_through(RIG, CHART, **fault)), cube_through(RIG, PAINTS, **fault)
    assert getattr(result.diagnosis, field) == pytest.approx(size, rel=0.02 if field == "lamp_k" else 0.15)
    (note,) = result.diagnosis.notes()
    assert said in note
    assert colour_error(result.calibration, paints) < 1.15 * usual < colour_error(plain.calibration, paints)


def test_the_named_lamp_can_be_written_into_the_rig_file():
    cube = cube_through(RIG, CHART, lamp_k=2850)
    remedy = diagnosis(cube).notes()[0].split("`")[1].removeprefix("spectrum: ")
    assert diagnosis(cube, rig=RIG.changed(light={"spectrum": remedy})) == ChartDiagnosis()


def test_swapped_filters_are_named_and_allowed_for(usual, colour_error):
    chart, paints = (
        replace(each, data=each.data[[4, 1, 2, 3, 0, 5]])
        for each in (cube_through(RIG, CHART), cube_through(RIG, PAINTS))
    )
    result = calibrated(chart)
    assert result.diagnosis == ChartDiagnosis(swapped={"violet": "orange", "orange": "violet"})
    assert "changed places" in result.warnings[0]
    assert colour_error(result.calibration, paints) < 1.05 * usual


def test_a_wrong_filter_and_a_leak_are_named():
    cube = cube_through(RIG, CHART, shifts_nm=(0, 0, 0, 0, -28, 0))
    cube.data[1] = 0.9 * cube.data[1] + 0.1 * cube.data.mean(axis=0)
    found = diagnosis(cube)
    assert found.misplaced_nm == {"orange": pytest.approx(RIG.optics.centre_nm[4] - 28, abs=4)}
    assert found.leaks == {"blue": pytest.approx(0.1, abs=0.03)}


def test_a_gamma_a_dead_band_and_unknown_wavelengths_are_blamed_on_nothing_else():
    cube = cube_through(RIG, CHART)
    found = diagnosis(replace(cube, data=cube.data**0.45))
    assert len(found.scatter) > 3 and found == ChartDiagnosis(scatter=found.scatter)
    assert diagnosis(replace(cube, wavelength_nm=None, optics=None)) == ChartDiagnosis()
    cube.data[2] = 0.3
    assert diagnosis(cube) == ChartDiagnosis()


def test_gloss_in_the_reference_is_taken_off_unless_the_geometry_denies_it(usual, colour_error):
    cube, paints, glossy = (
        cube_through(RIG, CHART),
        cube_through(RIG, PAINTS),
        replace(CHART, values=CHART.values + 0.04),
    )
    guessed, stated, denied = (calibrated(cube, glossy, geometry=each) for each in ("auto", "sphere", "45/0"))
    for result in (guessed, stated):
        assert result.diagnosis.gloss == pytest.approx(0.04, abs=0.001)
        assert colour_error(result.calibration, paints) < 1.15 * usual
    assert "4.0% of gloss" in guessed.warnings[0] and not stated.warnings
    assert colour_error(denied.calibration, paints) > 3
    assert "would read -4.0%" in denied.warnings[0]


def test_a_black_that_no_gloss_of_the_reference_could_explain_is_not_called_gloss():
    cube = cube_through(RIG, CHART)
    found = diagnosis(replace(cube, data=cube.data - 0.05))
    assert (found.gloss, found.black) == (0, pytest.approx(-0.05, abs=0.002))


def test_flare_is_taken_out_in_proportion_to_each_scenes_own_light(usual, colour_error):
    result = calibrated(flared(cube_through(RIG, CHART), 0.02))
    assert result.diagnosis.flare == pytest.approx(0.02, rel=0.1)
    for surround in (0.02, 1.0):
        assert colour_error(result.calibration, flared(cube_through(RIG, PAINTS), 0.02, surround)) < 1.15 * usual
    bright = flared(cube_through(RIG, PAINTS), 0.02, 1.0)
    as_on_the_chart = result.calibration.apply(bright.data[:, 4:32:8, 4::8]).reflectance.reshape(36, 24).T
    assert delta_e00(METER.lab(as_on_the_chart), METER.lab(PAINTS.values)).mean() > 1.3 * usual


def test_flare_is_in_doubt_wherever_a_cube_is_not_one_whole_frame(tmp_path, caplog):
    def mosaic(cube):
        return replace(cube, provenance=Provenance(mosaic=True))

    def quickly(cube, **options):
        return calibrated(cube, estimator="pinv", library="none", **options).calibration

    chart, paints = flared(cube_through(RIG, CHART), 0.03), flared(cube_through(RIG, PAINTS), 0.03)
    quickly(chart).save(tmp_path / "cal.h5")
    save_cube(mosaic(paints), tmp_path / "mosaic.ome.tif")
    cubes = {"": paints, "is 16 × 48": replace(paints, data=paints.data[:, :16]), "is a mosaic": "mosaic.ome.tif"}
    for why, cube in cubes.items():
        caplog.clear()
        cube = tmp_path / cube if isinstance(cube, str) else cube
        with open_cube(reconstruct(cube, tmp_path / "cal.h5", tmp_path / "out.h5", force=True).path) as spectra:
            assert spectra.verdict == ("warn" if why else None) and why in "".join(spectra.provenance.findings)
        assert caplog.text.count("Flare goes by") == bool(why)
    trap = flared(cube_through(RIG, Spectra(CHART.wavelength_nm, np.outer(np.arange(24) != 8, np.ones(36)))), 0.03)
    assert quickly(mosaic(chart)).flare is None
    assert quickly(mosaic(chart), trap=trap).provenance.verdict == "warn"
    with pytest.raises(InputError, match="trap in one frame"):
        quickly(chart, trap=mosaic(trap))


def test_flare_that_the_capture_has_taken_out_since_the_chart_is_not_taken_out_again(usual, colour_error):
    calibration = calibrated(flared(cube_through(RIG, CHART), 0.03)).calibration
    rig = small_rig({"veiling_glare": 0.03}, setup={"veiling_glare": 0.03})
    unveiled = replace(cube_through(RIG, PAINTS), provenance=bandrig.capture(rig).cube.provenance)
    assert colour_error(calibration, unveiled) < 1.15 * usual < colour_error(calibration, cube_through(RIG, PAINTS))


def test_a_trap_tells_flare_from_gloss_and_serves_a_calibration_from_the_model(usual, colour_error):
    trap = cube_through(RIG, Spectra(CHART.wavelength_nm, np.outer(np.arange(24) != 8, np.full(36, 0.8))))
    chart, trap, glossy = (
        flared(cube_through(RIG, CHART), 0.03),
        flared(trap, 0.03),
        replace(CHART, values=CHART.values + 0.04),
    )
    without, result = calibrated(chart, glossy), calibrated(chart, glossy, trap=trap)
    assert without.diagnosis.gloss < 0.035 and "--trap" in without.diagnosis.notes()[0]
    assert (result.diagnosis.gloss, result.diagnosis.flare) == pytest.approx((0.04, 0.03), abs=0.001)
    for calibration in (result.calibration, calibrated(None, rig=RIG, trap=trap).calibration):
        assert colour_error(calibration, flared(cube_through(RIG, PAINTS), 0.03, 1.0)) < 1.15 * usual
    with pytest.raises(InputError, match="shows no black trap"):
        calibrated(chart, trap=chart)


def test_the_angle_off_the_axis_is_found_or_given_and_corrected_by_place(plain, usual, colour_error, tmp_path):
    y, x = np.mgrid[-15.5:16, -23.5:24]

    def oblique(spectra):
        middle, corner = cube_through(RIG, spectra), cube_through(RIG, spectra, tilt_deg=22)
        return replace(middle, data=middle.data + (corner.data - middle.data) * (x**2 + y**2) / (15.5**2 + 23.5**2))

    found, given = calibrated(oblique(CHART)), calibrated(None, rig=RIG, field_angle_deg=22)
    assert found.diagnosis.field_angle_deg == pytest.approx(22, abs=2)
    for result in (found, given):
        assert colour_error(result.calibration, oblique(PAINTS)) < 1.2 * usual
    assert colour_error(plain.calibration, oblique(PAINTS)) > 1.8 * usual
    cropped = replace(oblique(PAINTS), data=oblique(PAINTS).data[:, :16])
    assert "not corrected" in reconstruct(cropped, found.calibration, tmp_path / "cropped.h5").warnings[0]


def test_a_tilt_after_the_chart_is_stated_with_its_true_size(plain):
    steady, tilted = (
        plain.calibration.apply(cube_through(RIG, CHART, cell_px=1, noise=0, tilt_deg=each).data) for each in (0, 10)
    )
    moved = delta_e00(*(METER.lab(each.reflectance.reshape(36, 24).T) for each in (steady, tilted))).mean()
    assert plain.drift_errors["10° of tilt"].delta_e00.mean() == pytest.approx(moved, rel=0.15)


def test_bands_beyond_the_reference_or_not_plain_stay_out_and_infrared_is_carried(plain, tmp_path):
    def with_more(cube, level):
        more = level * np.random.default_rng(0).random((2, *cube.shape[1:]), np.float32)
        flags = np.zeros((8, *cube.shape[1:]), np.uint8)
        flags[6, 0, 0] = Flag.CLIPPED
        described = {"names": (*cube.names, "ir", "glow"), "kinds": ("reflectance",) * 7 + ("luminescence",)}
        return type(cube)(
            np.vstack([cube.data, more]),
            [*cube.wavelength_nm, 850, 520],
            quantity="reflectance",
            flags=flags,
            **described,
        )

    chart = with_more(cube_through(RIG, CHART), 0.5)
    calibration = calibrated(chart).calibration
    calibration.save(tmp_path / "cal.h5")
    written = []
    for level in (0.1, 0.9):
        paints = with_more(cube_through(RIG, PAINTS), level)
        result = reconstruct(paints, tmp_path / "cal.h5", tmp_path / "out.h5", force=True)
        with open_cube(result.path) as cube:
            assert (cube.wavelength_nm[-2:].tolist(), result.carried_bands) == ([730, 850], ("ir",))
            np.testing.assert_array_equal(cube.data[-1], paints.data[6])
            assert cube.flags[:, 0, 0].tolist() == [0] * 36 + [Flag.CLIPPED]
            written.append(cube.data[:36])
    np.testing.assert_array_equal(*written)
    assert calibrated(chart, bands="violet,3,628").calibration.bands.tolist() == [0, 2, 4]
    with pytest.raises(InputError, match=r"'glow' .* cannot go into a spectrum"):
        calibrated(chart, bands="1-8")
    with pytest.raises(InputError, match="bands of plain reflectance"):
        plain.calibration.require_match(replace(cube_through(RIG, PAINTS), raking=(False, False, True, *[False] * 3)))


def test_a_rig_with_other_kinds_of_band_calibrates_its_own_cubes_from_its_model():
    quick = {"frames": 2, "setup": {"registration": "none"}, "references": {"settle_limit_s": 0}}
    rig = load_rig("conservation", camera={"width": 48, "height": 32}, **quick)
    cube = capture(rig.changed(simulation={"scene": {"chart": "colorchecker"}})).cube
    for cubes in (cube, None):
        calibration = calibrate(cubes, CHART, rig=rig, estimator="wiener").calibration.adapted_to(cube)
        assert np.array(cube.names)[calibration.used].tolist() == ["450", "500", "550", "600", "650"]
        assert (
            np.abs(calibration.apply(cube.data[:, 4::8, 4::8]).reflectance.reshape(36, 24).T - CHART.values).mean()
            < 0.03
        )


def test_a_second_chart_judges_the_calibration_and_notices_a_changed_rig(tmp_path):
    save_cube(cube_through(RIG, CHART), chart := tmp_path / "chart.h5")
    save_spectra(PAINTS, paints := tmp_path / "paints.csv")
    words = ["calibrate", chart, "--reference", "colorchecker", "--verify", tmp_path / "second.h5", "--json", "--force"]
    words += ["-o", tmp_path / "cal.h5"]
    found = []
    for gain in (1, np.array([1, 1.1, 1, 0.9, 1, 1], np.float32)[:, None, None]):
        second = cube_through(RIG, PAINTS)
        save_cube(replace(second, data=gain * second.data), tmp_path / "second.h5", force=True)
        found.append(run(*words, "--verify-reference", paints).json)
    same, changed = found
    assert same["meets_fadgi"] and same["verification"]["within_interval"] > 0.85 and not same["warnings"]
    assert not changed["meets_fadgi"] and "stated 95% interval" in changed["warnings"][0]
    assert "Misses FADGI&#39;s colour thresholds on the second chart" in (tmp_path / "cal.html").read_text()
    assert "needs both" in run(*words, status=2).err


def test_a_failed_or_simulated_chart_follows_the_calibration_into_its_spectra(tmp_path):
    past = Provenance(object_id="chart 7", verdict="fail", findings=("The lamp failed.",), simulated=("camera",))
    calibrated(replace(cube_through(RIG, CHART), provenance=past)).calibration.save(tmp_path / "cal.h5")
    vase = replace(cube_through(RIG, PAINTS), provenance=Provenance(object_id="vase", verdict="pass"))
    result = reconstruct(vase, tmp_path / "cal.h5", tmp_path / "out.h5")
    assert "The lamp failed" in result.warnings[0] and "simulated camera" in result.warnings[1]
    with open_cube(result.path) as cube:
        assert (cube.verdict, cube.simulated, cube.provenance.object_id) == ("fail", ("camera",), "vase")
        assert cube.provenance.made_with["calibration"].object_id == "chart 7"
    with h5py.File(tmp_path / "cal.h5", "r+") as file:
        file["estimator/gate"][0, 0] += 0.01
    with pytest.raises(InputError, match="checksum"):
        load_calibration(tmp_path / "cal.h5")
