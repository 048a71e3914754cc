"""Luminescence, transmittance, raking and polarised bands, on the shipped rig and against its planted truth."""

import numpy as np
import pytest

import bandrig
from bandrig import Flag, InputError
from bandrig.analysis.rendering import look_of
from bandrig.drivers.errors import SettingError

SHIPPED = bandrig.load_rig("conservation", camera={"width": 96, "height": 96})
BANDS = {band["name"]: band for band in SHIPPED.settings["bands"]}
LEAKING = {"lamps": {"uv": {"uneven": 0.4, "leak": 0.01}}, "vignetting": 0.2}


def small(*names, flaws=None, glow=None, **changes):
    """The shipped rig with some of its bands. `glow` has more keys for band "glow 550"."""
    bands = [BANDS[name] | (glow or {} if name == "glow 550" else {}) for name in names or ("550", "365", "glow 550")]
    quick = {"references": {"settle_limit_s": 0}, "setup": {"registration": "none"}}
    return SHIPPED.changed(bands=bands, simulation={"flaws": flaws or {}}, **quick).changed(**changes)


def captured(rig, path=None, **options):
    with bandrig.open_rig(rig) as opened:
        return bandrig.capture(opened, path, **options), opened.truth(), opened


def error(result, truth, name):
    at = result.cube.names.index(name)
    return np.sqrt(np.nanmean((result.cube.data[at] - truth[at]) ** 2) / np.mean(truth[at] ** 2))


def check(result, band, name):
    return next(each for each in result.bands[result.cube.names.index(band)].checks if each.name == name)


@pytest.fixture(scope="module")
def whole_set():
    return captured(SHIPPED)


def test_the_shipped_rig_passes_and_every_band_is_true(whole_set):
    result, truth, rig = whole_set
    assert result.verdict == "pass", result.findings
    assert max(error(result, truth, name) for name in BANDS) < 0.012
    cube = result.cube
    assert [cube.names[at] for at in cube.plain_bands] == ["450", "500", "550", "600", "650", "850", "365"]
    assert (cube.kinds.count("luminescence"), cube.kinds[-1], sum(cube.raking), sum(cube.polarised)) == (
        3,
        "transmittance",
        1,
        1,
    )
    assert not (cube.flags & Flag.GLARE).any() and truth[cube.names.index("raking")].max() > 1
    # The grey waves give off 1.4% of the power, in a Gaussian at 440 nm that is 130 nm wide.
    at_450 = (
        1.4 * 100 / (1.0645 * 130) * 130 / np.hypot(130, 40) * np.exp(-4 * np.log(2) * (11 / np.hypot(130, 40)) ** 2)
    )
    grey = rig.bench.stage.scene.materials.index("grey")
    amount, porcelain = rig.bench.stage.scene.amounts[[grey, 0]]
    both = (amount + porcelain > 0.99) & (amount + porcelain < 1.01)
    shares = np.column_stack([amount[both], porcelain[both]])
    assert np.linalg.lstsq(shares, cube.data[cube.names.index("glow 450")][both])[0][0] == pytest.approx(
        at_450, rel=0.03
    )


def test_true_colour_is_the_same_without_the_other_kinds(whole_set):
    alone = bandrig.capture(SHIPPED.plain).cube
    with_all, without = (look_of(cube).picture(cube).astype(float) for cube in (whole_set[0].cube, alone))
    assert np.abs((with_all - without).mean(axis=(0, 1))).max() < 0.2 and np.abs(with_all - without).mean() < 1


def test_the_operator_is_asked_for_each_change_and_its_undoing_once(whole_set):
    steps = whole_set[2].operator.steps
    after_object = steps[[step.action for step in steps].index("object") :]
    assert [step.text for step in after_object if step.action == "change"][:3] == [
        "Undo this: “Put the crossed polarisers in.”",
        "Put the crossed polarisers in.",
        "Undo this: “Put the crossed polarisers in.”",
    ]
    placed = [step.action for step in steps if step.action not in ("change", "target")]
    assert placed == ["clear", "white", "object", "clear", "white"]


def test_crossed_polarisers_take_the_glare_away():
    result, _, _ = captured(small("550", "crossed", flaws={"glare": 0.02}))
    assert [check(result, name, "glare").result for name in ("550", "crossed")] == ["warn", "pass"]


@pytest.mark.parametrize(
    "names", [("550", "365", "glow 550"), ("glow 550", "365", "550"), ("500", "600", "365", "glow 550")]
)
def test_a_leak_and_uneven_excitation_are_corrected_and_named(names):
    result, truth, _ = captured(small(*names, flaws=LEAKING))
    leak = check(result, "glow 550", "leak")
    assert (leak.result, "stray light" in leak.detail) == ("warn", True)
    # Without a band through the same filter, the object's reflectance there is only interpolated.
    assert error(result, truth, "glow 550") < (0.02 if "550" in names else 0.12)
    assert "falls by 44%" in check(result, "glow 550", "excitation").detail


@pytest.mark.parametrize("glow", [{}, {"leak": "filter"}])
def test_a_filter_that_passes_the_exciting_light_is_corrected_by_the_ultraviolet_band(glow):
    result, truth, _ = captured(small(flaws={"filter_leak": 0.002}, glow=glow))
    assert error(result, truth, "glow 550") < 0.02
    assert ("The filter is taken to leak" in check(result, "glow 550", "leak").detail) == (not glow)


def test_a_stated_slight_leak_passes():
    result, _, _ = captured(
        small(flaws={"lamps": {"uv": {"leak": 0.002}}, "black_wander_counts": 0.5}, glow={"leak": "lamp"})
    )
    assert result.verdict == "pass" and float(check(result, "glow 550", "leak").detail.split("%")[0].split()[-1]) > 10


def test_a_glow_that_clips_gets_its_value_from_brackets():
    result, truth, _ = captured(small())
    rig = small(glow={"exposure_ms": 3 * result.bands[-1].exposure_ms})
    lost, kept = (captured(each)[0] for each in (rig.changed(metering={"brackets": 0}), rig))
    assert error(kept, truth, "glow 550") < 0.012 < 0.1 < error(lost, truth, "glow 550") and kept.verdict == "pass"


def test_a_smudged_white_is_mended_for_the_glow_too_or_else_named():
    result, truth, _ = captured(small(flaws={"smudge": {}}))
    assert error(result, truth, "glow 550") < 0.04
    unmended, _, _ = captured(small(flaws={"smudge": {"moves": False}}))
    assert "white of band 365" in check(unmended, "glow 550", "excitation").detail


def test_a_white_that_glows_fails():
    result, _, _ = captured(small(flaws={"white_glow_percent": 3}))
    assert check(result, "glow 550", "leak").result == "fail" and "white may glow" in result.findings[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"glow": {"gain_db": 12}},
        {"glow": {"exposure_ms": 30}},
        {"flaws": {"lamps": {"uv": {"level": 0.5, "drift": -0.004}}}},
    ],
)
def test_captures_compare_whatever_the_gain_exposure_or_lamp(changes):
    result, truth, rig = captured(small(**changes))
    assert result.cube.data[2].mean() / truth[2].mean() == pytest.approx(1, abs=0.003)
    assert rig.camera.state().gain_db == 0


def test_a_bands_gain_shortens_its_exposure_and_a_camera_without_one_refuses(monkeypatch):
    low, high = (captured(small(glow=glow))[0].bands[2].exposure_ms for glow in ({}, {"gain_db": 12}))
    assert low / high == pytest.approx(4, rel=0.25)
    monkeypatch.setattr("bandrig.simulation.camera.SimulatedCamera.set_gain_db", lambda *_: None)
    with pytest.raises(SettingError, match=r"took a gain of 0\.0 dB for 12"):
        captured(small(glow={"gain_db": 12}))


def test_metering_takes_little_light_and_keeps_to_the_lights_own_budget():
    result, _, rig = captured(small())
    glow, frame_s = result.bands[2], result.bands[2].exposure_ms / 1000
    assert rig.lighting.object_s["uv"] < (glow.frames + 0.6) * frame_s
    tight, truth, rig = captured(small(lights={"uv": {"budget_s": 0.4}}))
    assert 0.2 < rig.lighting.object_s["uv"] < 0.4 and error(tight, truth, "glow 550") < 0.03


def test_an_object_that_does_not_glow_gets_little_ultraviolet():
    result, _, rig = captured(small(simulation={"scene": {"chart": "colorchecker"}}))
    assert rig.lighting.object_s["uv"] < 2.5 and abs(result.cube.data[2].mean()) < 0.001
    assert "Hardly anything glows" in check(result, "glow 550", "noise").detail


def test_without_a_band_of_the_exciting_light_the_cube_says_so():
    result, truth, _ = captured(small("550", "glow 550"))
    assert check(result, "glow 550", "excitation").result == "warn" and error(result, truth, "glow 550") < 0.01


def test_references_that_have_failed_stop_the_capture_before_the_object_is_lit(tmp_path):
    mistaken = small(
        glow={"kind": "reflectance"}, metering={"max_exposure_ms": 50}, lights={"uv": {"spectrum": {"fwhm_nm": 60}}}
    )
    with (
        bandrig.open_rig(mistaken) as rig,
        pytest.raises(InputError, match=r"(?s)object is not lit.*starved, band glow 550"),
    ):
        bandrig.capture(rig, tmp_path / "a.h5")
    assert rig.object_lit_s == 0 and not list(tmp_path.iterdir())


def test_stored_references_a_retake_and_correct_all_give_the_glow(tmp_path):
    rig = small("550", "365", "glow 550", "through", flaws=LEAKING)
    bandrig.capture_references(rig, tmp_path / "r.h5")
    first, truth, _ = captured(rig, tmp_path / "a.h5", references=tmp_path / "r.h5")
    again = bandrig.correct(tmp_path / "a.h5", tmp_path / "b.h5", references=tmp_path / "r.h5")
    assert (again.cube.data == first.cube.data).all()
    retaken = bandrig.capture(rig, tmp_path / "a.h5", retake=["glow 550", "through"])
    assert error(retaken, truth, "glow 550") < 0.02 and error(retaken, truth, "through") < 0.01


def test_doctor_and_design_leave_out_what_a_white_cannot_show():
    assert bandrig.doctor(small("550", "365", "glow 550", "through")).verdict == "pass"
    calibration = bandrig.calibrate([], rig=SHIPPED, reference="colorchecker", estimator="pinv").calibration
    assert np.array(list(BANDS))[calibration.used].tolist() == ["450", "500", "550", "600", "650"]


@pytest.mark.parametrize(
    ("band", "words"),
    [
        ({"kind": "glow"}, "luminescence"),
        ({"kind": "reflectance", "leak": "lamp"}, "leak belongs"),
        ({"centre_nm": None, "fwhm_nm": None}, "filter's curve"),
    ],
)
def test_mistakes_in_the_rig_file_are_named(band, words):
    with pytest.raises(InputError, match=words):
        small(glow=band)
