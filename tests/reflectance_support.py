"""Cubes of known spectra, made by plain sums and not by the simulated camera."""

import numpy as np
import pytest

from bandrig.analysis.cube import Cube
from bandrig.analysis.reflectance import validation
from bandrig.analysis.spectral.spectra import gaussian
from bandrig.simulation.design import filters, patch_curve, target, tolerance

CENTRES_NM = np.array([420.0, 470, 520, 570, 620, 680])


@pytest.fixture(scope="module")
def few_folds():
    """Less cross-validation and fewer draws, for tests that look at neither."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validation, "LEAVE_ONE_OUT_UP_TO", 4)
        patch.setattr(validation, "FOLDS", 3)
        patch.setattr(tolerance, "DRAWS", 10)
        yield


@pytest.fixture
def brief_designs(monkeypatch):
    """Fewer finalists, tolerance draws and points of a target's error curve, for tests that look at none of them."""
    monkeypatch.setattr(filters, "FINALISTS", 2)
    monkeypatch.setattr(tolerance, "DRAWS", 3)
    monkeypatch.setattr(target, "PAPER_COUNTS", (6,))
    monkeypatch.setattr(patch_curve, "RANDOM_DRAWS", 1)


def band_values(spectra, centres_nm=CENTRES_NM, fwhm_nm=40):
    """(sample, band) readings through Gaussian bands."""
    curves = np.array([gaussian(spectra.wavelength_nm, centre, fwhm_nm) for centre in centres_nm])
    return spectra.values @ curves.T / curves.sum(axis=1)


def chart_data(spectra, shape, cell_px=12, noise=0.002, seed=0, **bands):
    """(band, row, column) readings of patches in reading order that fill the frame."""
    cells = np.zeros((shape[0] * shape[1], len(bands.get("centres_nm", CENTRES_NM))))
    cells[: len(spectra)] = band_values(spectra, **bands)
    data = cells.T.reshape(-1, *shape).repeat(cell_px, axis=1).repeat(cell_px, axis=2)
    return (data + np.random.default_rng(seed).normal(0, noise, data.shape)).astype(np.float32)


def as_cube(data, **description):
    return Cube(data, **{"wavelength_nm": CENTRES_NM, "quantity": "reflectance"} | description)


def cube_through(rig, spectra, columns=6, cell_px=8, noise=0.002, seed=0, lamp_k=None, shifts_nm=0, tilt_deg=0):
    """A chart as a rig would see it whose lamp and filters are not as its file says, with the file's optics."""
    optics = rig.optics
    fine, blue = optics.wavelength_nm, np.sqrt(1 - np.sin(np.radians(tilt_deg)) ** 2 / 4)
    shifts = np.resize(shifts_nm, len(optics.names))
    filters = [np.interp(fine / blue - nm, fine, each) for nm, each in zip(shifts, optics.filters, strict=True)]
    lamp = optics.lamp if lamp_k is None else fine**-5 / np.expm1(1.4388e7 / fine / lamp_k)
    response = np.array(filters) * optics.detection * lamp
    values = np.array([np.interp(fine, spectra.wavelength_nm, each) for each in spectra.values])
    cells = (values @ response.T / response.sum(axis=1)).T.reshape(len(filters), -1, columns)
    data = cells.repeat(cell_px, axis=1).repeat(cell_px, axis=2)
    data = (data * np.random.default_rng(seed).normal(1, noise, data.shape)).astype(np.float32)
    return Cube(data, rig.wavelength_nm, names=optics.names, quantity="reflectance", optics=optics)
