"""A result carries its past through every export, and loses its verdict once another program has changed it."""

import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from formats_support import CUBE_OUTPUTS, planted

import bandrig
from bandrig import Cube, Spectra, open_cube, read_spectra, save_cube, save_spectra
from bandrig.analysis.provenance import VERSION, Provenance
from support import run

RELEASED = Path(__file__).parents[2] / "released" / "version-1"
PAST = Provenance(
    object_id="=1921.4, {Łódź}",
    operator="A <b>",
    notes='two\nlines; 5% "so" ' + "long " * 99,
    date="2026-03-01T10:00:00+01:00",
    version="0.0.9",
    verdict="warn",
    findings=("WARN, drift: 2%.",),
    unchecked=("focus", "drift (a, b)"),
    simulated=("camera",),
    fields={"accession number": "1921.4", "rights": "© CC BY"},
    made_with={"references": Provenance(date="2026-02-28", verdict="pass")},
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def a_cube():
    return Cube(planted(), [450, 550, 650], quantity="counts", flags=(planted() > 300).astype("u1"), provenance=PAST)


@pytest.mark.parametrize("name", CUBE_OUTPUTS)
def test_the_past_survives_a_round_trip(name):
    save_cube(a_cube(), "first.h5")
    run("convert", "first.h5", name)
    run("convert", name, "last.h5")
    with open_cube("last.h5") as cube:
        assert cube.provenance == PAST and (cube.verdict, cube.simulated) == ("warn", ("camera",))
    said = run("info", name).out
    assert all(line in said for line in ("Not checked: focus", "accession number: 1921.4", "Verdict: warn"))


def test_the_past_survives_xarray():
    assert open_cube(a_cube().to_xarray()).provenance == PAST
    changed = a_cube().to_xarray()
    changed.values = changed.values + 1
    assert open_cube(changed).verdict is None


@pytest.mark.parametrize("name", ["s.csv", "s.cgats"])
def test_spectra_keep_their_past_and_no_other(name):
    save_spectra(Spectra([400, 500], [[0.1, 0.2]], provenance=PAST), name)
    assert read_spectra(name).provenance == PAST
    save_spectra(Spectra([400, 500], [[0.3, 0.2]]), name, force=True)
    assert read_spectra(name).provenance == Provenance()


@pytest.mark.parametrize("name", CUBE_OUTPUTS[1:])
def test_a_released_capture_gives_its_past_and_its_curves_to_an_export(name):
    run("convert", RELEASED / "retaken.h5", name)
    result = bandrig.read_capture(RELEASED / "retaken.h5")
    with open_cube(name) as cube:
        past = cube.provenance
        assert (past.object_id, past.version, past.verdict) == (result.cube.provenance.object_id, "0.1.0", "warn")
        assert past.date.startswith("20") and past.unchecked and "WARN, drift" in past.findings[0]
        np.testing.assert_allclose(cube.optics.response, result.cube.optics.response, rtol=1e-6, atol=1e-30)


def test_another_lamps_calibration_is_refused_in_an_export_too():
    with open_cube(RELEASED / "cube.h5") as cube:
        lamp = cube.optics.lamp * np.exp(cube.optics.wavelength_nm % 40 / 4)
        save_cube(replace(cube, optics=replace(cube.optics, lamp=lamp)), "other.ome.tif")
        save_cube(cube, "same.ome.tif")
    options = "--calibration", RELEASED / "calibration-linear.h5", "-o", "spectra.h5"
    assert "for other bands" in run("reconstruct", "other.ome.tif", *options, status=2).err
    run("reconstruct", "same.ome.tif", *options)


def rewrite_mat():
    variables = scipy.io.loadmat("c.mat")
    scipy.io.savemat("c.mat", {key: variables[key] for key in ("flags", "bandrig")} | {"cube": variables["cube"] // 2})


@pytest.mark.parametrize(
    ("name", "rewrite"),
    [
        ("c.npy", lambda: np.save("c.npy", planted() // 2)),
        ("c.hdr", lambda: (planted() // 2).tofile("c.img")),
        ("c.mat", rewrite_mat),
    ],
)
def test_a_rewritten_export_loses_its_verdict_and_flags(caplog, name, rewrite):
    save_cube(a_cube(), name)
    rewrite()
    with open_cube(name) as cube:
        assert (cube.verdict, cube.flags, cube.provenance.object_id) == (None, None, PAST.object_id)
    assert "has changed since bandrig wrote it" in caplog.text


def test_the_labs_own_fields_are_added_by_convert():
    np.save("c.npy", planted())
    run("convert", "c.npy", "c.h5", "--object", "Vase 1", "--field", "rights=CC BY = yes")
    run("convert", "c.h5", "c.h5", "--field", "accession=7", "--force")
    past = run("info", "c.h5", "--json", "--verify").json["provenance"]
    assert (past["object_id"], past["version"]) == ("Vase 1", VERSION)
    assert past["fields"] == {"rights": "CC BY = yes", "accession": "7"}


def test_doubts_about_a_part_become_doubts_about_the_result():
    real = Provenance(object_id="Vase", verdict="pass")
    assert real.derive("x", calibration=Provenance(verdict="pass")).verdict == "pass"
    assert Provenance().derive("x", calibration=Provenance(verdict="pass")).verdict is None
    assert real.derive("x", calibration=Provenance(verdict="fail")).verdict == "fail"
    mixed = real.derive("x", calibration=Provenance(verdict="pass", simulated=("camera",), unchecked=("drift",)))
    assert (mixed.verdict, mixed.simulated, mixed.object_id) == ("warn", ("camera",), "Vase")
    assert mixed.unchecked == ("drift of the calibration",) and "simulated camera" in mixed.findings[0]


def test_a_cubes_verdict_and_its_provenance_change_together():
    cube = replace(a_cube(), verdict="fail", simulated=())
    assert (cube.provenance.verdict, cube.provenance.simulated, cube.provenance.date) == ("fail", (), PAST.date)
    assert replace(cube, provenance=Provenance()).verdict is None


def test_the_version_is_the_projects():
    assert tomllib.loads((RELEASED.parents[2] / "pyproject.toml").read_text())["project"]["version"] == VERSION
