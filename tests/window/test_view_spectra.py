"""The spectra that the analysis window plots."""

from dataclasses import replace

import numpy as np
import pytest
from view_support import CLIPPED_AT, DATA, NOISE, SPECTRA, calibration, stripes
from view_user import cells
from window_support import drag, move

from bandrig.analysis.provenance import Provenance
from bandrig.window.view import pictures


def test_the_cursor_shows_its_spectrum_flags_and_place(user, path):
    row, column = CLIPPED_AT
    move(user.image, column + 0.5, row + 0.5)
    spectra, plot = user.view.spectra, user.view.scores.views[1]
    np.testing.assert_allclose(spectra.cursor_trace.line.yData, DATA[:, row, column])
    assert spectra.cursor_trace.span[1] == pytest.approx(DATA[:, row, column].max() + NOISE)
    assert spectra.caption.text() == "x 7, y 5 · ⚠ clipped"
    scores = user.session.work.model.scores(path, plot.axes)[:, row, column]
    np.testing.assert_allclose(np.ravel(plot.marker.getData()), scores, rtol=1e-5)


def test_a_calibration_reconstructs_the_spectra(user, tmp_path):
    calibration().save(tmp_path / "cal.h5")
    user.open(stripes(), calibration=tmp_path / "cal.h5")
    user.lasso(1)
    move(user.image, 30.5, 10.5)
    spectra, expected = user.view.spectra, calibration().apply(DATA[:, 10, 30]).reflectance
    np.testing.assert_allclose(spectra.cursor_trace.line.yData, expected, atol=1e-5)
    np.testing.assert_allclose(spectra.traces[0].line.yData, calibration().apply(SPECTRA[1]).reflectance, atol=0.01)
    assert user.view.image.picture.legend.label.endswith("calibrated")
    user.view.files.uncalibrate.trigger()
    user.wait()
    assert len(spectra.traces[0].line.yData) == len(spectra.cursor_trace.line.yData) == 6


def test_flagged_pixels_are_counted_apart_and_a_warn_verdict_is_shown(user):
    cube = stripes()
    data = DATA.copy()
    data[:, :10, :20], cube.flags[0, :10, :20] = 5, 1
    past = Provenance(verdict="warn", findings=("The lamp drifted.",))
    user.open(replace(cube, data=data, provenance=past))
    assert "verdict warn" in user.view.banner.text and "The lamp drifted." in user.view.banner.text
    drag(user.image, [(0, 0), (20, 0), (20, 20), (0, 20)])
    user.wait()
    assert cells(user.view.classes.table) == [["Image region", "400", "0.5", "200"]]
    np.testing.assert_allclose(user.session.findings.region.spectrum.mean, SPECTRA[0], atol=0.003)


def test_true_colour_is_shown_once_a_calibration_brings_it(user, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "offered", lambda cube: [])
    calibration().save(tmp_path / "cal.h5")
    user.open(stripes())
    assert user.view.image.kind.currentText() == pictures.FALSE_COLOUR
    user.session.calibrate(tmp_path / "cal.h5")
    user.wait()
    assert user.view.image.kind.currentText() == pictures.TRUE_COLOUR


def test_only_plain_reflectance_is_drawn_as_a_spectrum(user):
    kinds = ("reflectance",) * 4 + ("luminescence", "transmittance")
    user.open(replace(stripes(), wavelength_nm=np.array([460.0, 500, 540, 630, 500, 540]), kinds=kinds))
    user.lasso(1)
    move(user.image, 30.5, 10.5)
    spectra = user.view.spectra
    np.testing.assert_allclose(spectra.traces[0].line.yData, SPECTRA[1, :4], atol=0.002)
    np.testing.assert_allclose(spectra.cursor_trace.line.getData(), [[460, 500, 540, 630], DATA[:4, 10, 30]])
    assert user.session.document.band_axis()[1] == "Band (number)"
