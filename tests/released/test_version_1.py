"""Files that release 0.1.0 wrote, of every stored kind, still open and still work.

All come from `version-1/rig.yaml`. `capture.h5` had a drifting lamp and room light, `stopped.h5` was stopped in its
last band, and the green band of `retaken.h5` was taken again. The small cubes are a crop of `capture.h5`.
"""

import shutil
import threading
from pathlib import Path

import h5py
import numpy as np
import pytest
from capture_support import NAMES, captured, check, rms, stored
from PIL import Image

import bandrig
from bandrig.analysis.reflectance.calibration import load_calibration
from support import run

RELEASED = Path(__file__).parent / "version-1"


@pytest.fixture(autouse=True)
def among_copies(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "files"))


@pytest.mark.parametrize("name", ["capture.h5", "retaken.h5", "counts.h5", "stopped.h5"])
def test_a_capture_opens_whole_and_is_left_unchanged(name):
    said = run("info", name, "--verify", "--json").json
    assert said["damaged"] == [] and said["missing"] == (["red"] if name == "stopped.h5" else [])
    with bandrig.open_cube(name) as cube:
        np.testing.assert_array_equal(cube.data[()], stored(name, "cube"))
        assert cube.names == ("blue", "green", "red") and cube.pixel_size_um == 14
    assert Path(name).read_bytes() == (RELEASED / name).read_bytes()


def test_a_captures_result_and_report_are_as_they_were():
    result = bandrig.read_capture("capture.h5")
    assert (result.session.object_id, result.session.operator, result.session.notes) == ("Vase 1", "A", "foot ring")
    assert result.verdict == "warn" and result.lit_s == stored("capture.h5", "lit_s")
    assert "WARN, drift" in bandrig.read_capture("retaken.h5").findings[0]
    run("info", "capture.h5", "--report", "report.html")
    assert "Vase 1" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["capture.h5", "retaken.h5"])
def test_a_capture_is_corrected_to_the_same_cube(name):
    again = bandrig.correct(name, "again.h5")
    for dataset in ("raw/mean", "raw/variance", "references/white", "references/dark"):
        np.testing.assert_array_equal(stored("again.h5", dataset), stored(name, dataset))
    np.testing.assert_allclose(again.cube.data[:2], stored(name, "cube")[:2], atol=2e-3)
    before = bandrig.read_capture(name)
    assert again.bands[2].lamp_level == pytest.approx(before.bands[2].lamp_level, abs=1e-3)
    assert again.bands[2].placement[:2] == pytest.approx((1, 0.5), abs=0.1) and again.lit_s == before.lit_s


def test_a_stopped_capture_resumes():
    before = stored("stopped.h5", "raw/mean")
    result, truth, _ = captured(bandrig.load_rig("rig.yaml"), "stopped.h5", resume=True)
    np.testing.assert_array_equal(stored("stopped.h5", "raw/mean")[:2], before[:2])
    assert result.session.object_id == "Vase 2" and result.verdict != "fail"
    assert {check(result, name, "drift").result for name in NAMES} == {"pass"}
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.003


def test_a_retaken_capture_is_retaken_again_and_keeps_all_its_takes():
    first, old = stored("retaken.h5", "earlier/1/mean"), stored("retaken.h5", "raw/mean")
    result, truth, _ = captured(bandrig.load_rig("rig.yaml"), "retaken.h5", retake="blue")
    with h5py.File("retaken.h5") as file:
        assert [file[f"earlier/{number}"].attrs["band"] for number in "12"] == ["green", "blue"]
        assert np.array_equal(file["earlier/1/mean"], first) and np.array_equal(file["earlier/2/mean"], old[0])
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.003


def test_references_serve_a_new_capture():
    assert "References taken" in run("info", "references.h5").out
    rig = bandrig.load_rig("rig.yaml", simulation={"flaws": {"shift_px": {"red": [1, 0.5]}}})
    result, truth, _ = captured(rig, references="references.h5")
    assert [band.verdict for band in result.bands[:2]] == ["pass", "pass"] and rms(result, truth) < 0.04
    assert np.abs((result.cube.data - truth).mean(axis=(1, 2))).max() < 0.003


@pytest.mark.parametrize("name", ["cube.h5", "cube.npy", "cube.ome.tif", "envi.hdr", "matlab.mat"])
def test_a_saved_cube_opens_with_its_description(name):
    with bandrig.open_cube(name) as cube:
        np.testing.assert_array_equal(cube.data[:], stored("capture.h5", "cube")[:, 20:36, 20:36])
        assert list(cube.wavelength_nm) == [460, 540, 630] and cube.names == ("blue", "green", "red")
        assert (cube.quantity, cube.verdict, cube.pixel_size_um) == ("reflectance", "warn", 14)


def test_a_recipe_gives_the_same_classes():
    run("segment", "cube.h5", "--recipe", "recipe.yaml", "-o", "classes")
    np.testing.assert_array_equal(Image.open("classes/labels.png"), Image.open("labels.png"))


def test_a_model_gives_the_same_prediction():
    run("predict", "cube.h5", "--model", "model.yaml", "-o", "predicted")
    np.testing.assert_allclose(stored("predicted/prediction.h5", "cube")[0], stored("prediction.h5", "cube")[0], 1e-4)


@pytest.mark.parametrize("estimator", ["linear", "kernel"])
def test_a_calibration_gives_the_same_spectra(estimator):
    run("reconstruct", "cube.h5", "--calibration", f"calibration-{estimator}.h5", "-o", "spectra.h5")
    with bandrig.open_cube(f"spectra-{estimator}.h5") as before:
        np.testing.assert_allclose(stored("spectra.h5", "cube"), before.data[:], atol=1e-4)


@pytest.mark.parametrize(
    ("name", "value"), [("wavelength_nm", 1e-3), ("estimator/matrix", np.nan), ("weights", np.inf)]
)
def test_a_calibration_has_no_checksums_but_plain_damage_is_named(name, value):
    with h5py.File("calibration-linear.h5", "r+") as file:
        file[name][1] = value
    said = run("reconstruct", "cube.h5", "--calibration", "calibration-linear.h5", "-o", "spectra.h5", status=2).err
    assert "is a damaged calibration" in said


def test_an_error_that_a_notebook_keeps_does_not_lock_other_threads_out_of_hdf5():
    with h5py.File("calibration-linear.h5", "r+") as file:
        file["weights"][1] = np.inf
    with pytest.raises(bandrig.InputError, match="damaged") as kept:
        load_calibration("calibration-linear.h5")
    reader = threading.Thread(target=stored, args=("cube.h5", "cube"), daemon=True)
    reader.start()
    reader.join(10)
    assert kept.tb and not reader.is_alive()
