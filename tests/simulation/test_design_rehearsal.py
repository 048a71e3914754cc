"""From a design to its rig file, through capture, calibration and reconstruction."""

import re
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from reflectance_support import brief_designs, few_folds  # noqa: F401

from bandrig import Spectra, calibrate, capture, design_target, evaluate_design, load_rig, reconstruct, save_spectra
from bandrig.acquire.designed_rig import save_chart_rig
from bandrig.acquire.rig.model import rig_model
from bandrig.analysis.reflectance import validation
from bandrig.analysis.spectral.builtin import reflectance_set
from bandrig.analysis.spectral.spectra import gaussian
from support import run

pytestmark = pytest.mark.usefixtures("few_folds", "brief_designs")

FINE_NM = np.arange(350.0, 1051.0, 2.0)


def base_rig(folder, **changes):
    rig = load_rig("wideband", camera={"width": 96, "height": 64}, **changes)
    (folder / "base.yaml").write_text(rig.text)
    return folder / "base.yaml"


def designed(base, *words):
    output = base.parent / "new" / "rig.yaml"
    return run("design", "filters", *words, "--rig", base, "--library", "colorchecker", "-o", output, "--json").json


def captured(rig, **changes):
    """These rigs' bands lie on each other, so there is nothing to align."""
    return capture(load_rig(rig).changed(setup={"registration": "none"}, **changes)).cube


def second_chart(rig):
    return captured(rig, simulation={"scene": {"chart": "colorchecker"}, "seed": 7})


def rehearsed_rms(cube, calibration, folder):
    """The mean RMS error of the pixels of a captured ColorChecker."""
    reconstruct(cube, calibration, folder / "out.h5", denoise="off", force=True)
    with h5py.File(folder / "out.h5") as file:
        pixels = file["cube"][:36].reshape(36, 4, 16, 6, 16)[:, :, 4:12, :, 4:12]
    truth = reflectance_set("colorchecker").values.T.reshape(36, 4, 1, 6, 1)
    return 100 * np.sqrt(np.square(pixels - truth).mean(axis=0)).mean()


@pytest.mark.parametrize(
    ("noise", "words"),
    [("paper", ["bandpasses", "--widths", "40"]), ("sensor", ["leds", "--exposure-ms", "1"])],
)
def test_a_rehearsal_gives_the_predicted_error(tmp_path, noise, words):
    rig = load_rig(designed(base_rig(tmp_path, simulation={"noise": noise}), *words)["output"])
    design_target("cie224", rig, 24).save(target := tmp_path / "target.csv")
    predicted = evaluate_design(rig, target, "colorchecker", estimator="wiener").rows[0].cells()[0]["rms_percent"]
    chart, second = captured(save_chart_rig(rig, target)), second_chart(rig)
    for cubes in (chart, None):
        calibration = calibrate(cubes, target, rig=None if cubes else rig, estimator="wiener").calibration
        assert rehearsed_rms(second, calibration, tmp_path) == pytest.approx(predicted, rel=0.1)


def test_the_filter_designs_own_figures_are_those_of_a_rehearsal_on_its_library(tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "LEAVE_ONE_OUT_UP_TO", 24)
    result = designed(base_rig(tmp_path, simulation={"scene": {"chart": "colorchecker"}}), "--widths", "70")
    rig = load_rig(result["output"])
    calibration = calibrate(captured(rig), "colorchecker").calibration
    assert calibration.rms_percent == pytest.approx(result["rms_percent"], rel=0.1)
    assert rehearsed_rms(second_chart(rig), calibration, tmp_path) == pytest.approx(result["own_rms_percent"], rel=0.1)


@pytest.mark.parametrize(
    "changes", [{"frames": 4}, {"frames": 2, "references": {"frames": 16}, "metering": {"highlight": 3}}]
)
@pytest.mark.parametrize("noise", ["sensor", "paper"])
def test_the_models_noise_is_a_captures(tmp_path, noise, changes):
    save_spectra(Spectra(FINE_NM, np.full(FINE_NM.size, 0.6)), tmp_path / "grey.csv")
    rig = load_rig(base_rig(tmp_path, simulation={"noise": noise, "scene": {"chart": "grey.csv"}}, **changes))
    rig = rig.changed(bands=rig.settings["bands"][::5])
    spread = np.asarray(captured(rig).data)[:, 8:-8, 8:-8].std(axis=(1, 2))
    np.testing.assert_allclose(spread, np.sqrt(rig_model(rig).noise.variance(np.full(2, 0.6))), rtol=0.1)


def test_a_real_rig_gives_a_simulated_one_with_the_same_curves_and_the_kept_filter_in_its_slot(tmp_path):
    save_spectra(Spectra(FINE_NM, 0.8 * gaussian(FINE_NM, 500, 600)), tmp_path / "qe.csv")
    catalogue = [0.7 * gaussian(FINE_NM, centre, 50) for centre in (430, 470, 600, 660)]
    save_spectra(Spectra(FINE_NM, catalogue, ("=a", "<i>", "600", "d#1")), tmp_path / "parts.csv")
    base = base_rig(tmp_path, simulation={"noise": "sensor"})
    settings = yaml.safe_load(base.read_text())
    settings["camera"] = {"driver": "genicam", "cti": "none.cti", "sensitivity": "qe.csv"}
    settings["wheel"] = {"driver": "thorlabs-fw102c", "port": "loop://"}
    settings["light"]["driver"] = "manual"
    base.write_text(yaml.safe_dump(settings))

    result = designed(base, tmp_path / "parts.csv", "--count", 5, "--keep", "orange")
    rig = load_rig(result["output"])
    assert {rig.spec.camera.driver, rig.spec.wheel.driver, rig.spec.light.driver} == {"simulated"}
    assert {band.name: band.slot for band in rig.spec.bands} == {"=a": 1, "<i>": 2, "600": 3, "orange": 5, "d#1": 4}
    model = rig_model(rig)
    for key, values in (
        ("centre_nm", rig.optics.centre_nm),
        ("exposure_ms", model.exposure_ms),
        ("frames", model.frames),
    ):
        np.testing.assert_allclose([part[key] for part in result["parts"]], values, rtol=1e-3)
    assert "'=a" in (tmp_path / "new/rig.parts.csv").read_text()
    assert "<i>" not in (tmp_path / "new/rig.html").read_text()
    assert "is an input" in run("design", "filters", "--rig", base, "-o", base, "--force", status=2).err


def test_the_manuals_day_runs_on_a_smaller_camera(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "design.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^    bandrig (.*)", manual, re.MULTILINE):
        last = run(*line.replace("wideband", base_rig(tmp_path).name).split(), "--json").json
    assert last["unfamiliar_share"] < 0.05
    assert all(Path(name).exists() for name in ("six.html", "six.parts.csv", "errors.html", "cal.html", "spectra.png"))
