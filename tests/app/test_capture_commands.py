"""acquire, references, correct and info, as a user runs them."""

import shutil
import subprocess
import zlib

import h5py
import numpy as np
import pytest
from capture_support import small_rig, stored, written

from bandrig.report.page import Page
from bandrig.simulation.devices import SimulatedLight
from support import run, shared


@pytest.fixture
def rig(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return written(small_rig(), tmp_path)


def test_acquire_writes_a_cube_and_a_report_that_keeps_users_text_as_text(rig, tmp_path):
    said = run(
        "acquire", rig, "-o", "cube.h5", "--object", "<b>vase", "--operator", "Ø", "--notes", "a\nb", "--json"
    ).json
    assert said["verdict"] == "pass" and said["simulated"] == ["camera", "wheel", "light"]
    assert [said["bands"][0][key] for key in ("name", "frames", "verdict")] == ["blue", 8, "pass"]
    page = (tmp_path / "cube.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;vase" in page and "<b>vase" not in page and "Simulated: camera" in page and "T1, " in page
    assert 'src="http' not in page
    info, cube = run("info", "cube.h5", "--verify", "--json").json, stored("cube.h5", "cube")
    assert (info["shape"], info["wavelength_nm"], info["status"]) == ([3, 96, 96], [460, 540, 630], "complete")
    assert (info["object_id"], info["operator"], info["notes"], info["damaged"]) == ("<b>vase", "Ø", "a\nb", [])
    np.testing.assert_allclose([info["mean"], info["std"]], [cube.mean(axis=(1, 2)), cube.std(axis=(1, 2))], rtol=1e-5)


def test_the_file_is_as_the_manual_specifies(rig):
    run("acquire", rig, "-o", "cube.h5", "--no-report")
    with h5py.File("cube.h5") as file:
        said = [file.attrs[key] for key in ("format_version", "quantity", "status", "verdict")]
        assert said == [2, "reflectance", "complete", "pass"] and file["rig"].asstr()[()] == rig.read_text()
        dark, white, mean = (file[name][()] for name in ("references/dark", "references/white", "raw/mean"))
        np.testing.assert_allclose(file["cube"], (mean - dark) / (white - dark), atol=1e-6)
        assert file["checksum"][1] == zlib.crc32(file["cube"][1].tobytes() + file["flags"][1].tobytes())
    if shutil.which("h5dump"):
        dumped = subprocess.run(["h5dump", "-H", "cube.h5"], capture_output=True, text=True, check=True)
        assert 'DATASET "cube"' in dumped.stdout


def test_a_failed_band_gives_status_3_is_repeated_by_analysis_and_is_mended_by_a_retake(rig, tmp_path):
    faulty = written(small_rig({"lamp_failure": {"band": "red"}}), tmp_path, "faulty.yaml")
    assert "FAIL, light, band red" in run("acquire", faulty, "-o", "cube.h5", status=3).out
    assert "FAIL, light" in (tmp_path / "cube.html").read_text(encoding="utf-8")
    assert "FAIL, light" in run("info", "cube.h5").out
    assert "failed its capture checks" in run("pca", "cube.h5", "-o", "pca").err
    assert run("acquire", rig, "-o", "cube.h5", "--retake", "red", "--json").json["verdict"] == "pass"
    assert "FAIL" not in (tmp_path / "cube.html").read_text(encoding="utf-8")


def test_a_stopped_capture_is_described_and_resumed(rig, tmp_path):
    faulty = written(small_rig({"lost_frame": {"band": "red"}}), tmp_path, "faulty.yaml")
    assert "--resume" in run("acquire", faulty, "-o", "cube.h5", status=1).err
    info = run("info", "cube.h5", "--verify", "--json").json
    assert (info["status"], info["missing"], info["mean"][2], info["damaged"]) == ("incomplete", ["red"], None, [])
    assert "Not yet taken: red" in run("info", "cube.h5").out
    assert "incomplete" in run("correct", "cube.h5", "-o", "out.h5", status=2).err
    assert "no complete capture" in run("info", "cube.h5", "--report", "again.html", status=2).err
    run("acquire", rig, "-o", "cube.h5", "--resume", "--no-report")
    run("info", "cube.h5", "--report", "again.html")
    assert "Verdict: pass" in (tmp_path / "again.html").read_text(encoding="utf-8")


def test_references_then_acquire_then_correct(rig):
    exposures = [band["exposure_ms"] for band in run("references", rig, "-o", "refs.h5", "--json").json["bands"]]
    said = run("acquire", rig, "-o", "cube.h5", "--references", "refs.h5", "--no-report", "--json").json
    assert [band["exposure_ms"] for band in said["bands"]] == exposures
    run("correct", "cube.h5", "-o", "counts.h5", "--references", "none")
    assert np.array_equal(stored("counts.h5", "cube"), stored("cube.h5", "raw/mean"))
    assert "a references file is needed" in run("acquire", rig, "-o", "x.h5", "--references", "cube.h5", status=2).err


@pytest.mark.parametrize("dataset", ["cube", "raw/mean"])
def test_verify_finds_one_changed_value(rig, dataset):
    run("acquire", rig, "-o", "cube.h5", "--no-report")
    with h5py.File("cube.h5", "r+") as file:
        file[dataset][1, 5, 5] += 0.01
    assert run("info", "cube.h5", "--verify", "--json", status=1).json["damaged"] == ["green"]


@pytest.mark.parametrize(
    ("edit", "output", "message"),
    [
        (("frames:", "frams:"), "new.h5", "Did you mean 'frames'"),
        (("frames:", "common_filters: [gone.csv]\nframes:"), "new.h5", "gone.csv"),
        (("", ""), "old.h5", "already exists"),
        (("", ""), "page.h5", "page.html already exists"),
        (("", ""), "old.h5/new.h5", "cannot be written"),
        (("", ""), "new.tif", "bandrig convert"),
    ],
)
def test_mistakes_give_one_message_before_the_light_comes_on(rig, tmp_path, monkeypatch, edit, output, message):
    monkeypatch.setattr(SimulatedLight, "on", lambda *anything: pytest.fail("the light came on"))
    rig.write_text(rig.read_text().replace(*edit))
    for name in ("old.h5", "page.html"):
        (tmp_path / name).write_text("mine")
    said = run("acquire", rig, "-o", output, status=2).err
    assert message in said and said.count("bandrig: ") == 1
    assert (tmp_path / "old.h5").read_text() == (tmp_path / "page.html").read_text() == "mine"


def test_a_measured_chart_is_captured_and_the_user_is_told_where_it_ends(rig, tmp_path):
    scene = {"chart": shared("reflectance/gamblin_conservation_43.csv")}
    wide = [*small_rig().settings["bands"][:2], {"name": "red", "slot": 3, "centre_nm": 720, "fwhm_nm": 60}]
    ran = run("acquire", written(small_rig(scene=scene, bands=wide), tmp_path), "-o", "cube.h5")
    assert "730" in ran.err and "red" in ran.err and "730" in (tmp_path / "cube.html").read_text(encoding="utf-8")


def test_only_a_captures_own_report_is_replaced_without_force(rig, tmp_path):
    Page("A design").save(tmp_path / "cube.html")
    assert "cube.html already exists" in run("acquire", rig, "-o", "cube.h5", status=2).err
    run("acquire", rig, "-o", "cube.h5", "--force")
    (tmp_path / "cube.h5").unlink()
    run("acquire", rig, "-o", "cube.h5")
