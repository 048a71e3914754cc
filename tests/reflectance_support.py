"""Cubes of known spectra, made by plain sums and not by the simulated camera."""

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.spectra import gaussian

CENTRES_NM = np.array([420.0, 470, 520, 570, 620, 680])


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
