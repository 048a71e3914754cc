"""Planted cubes for the tests of the analysis window. Nothing here needs Qt."""

from functools import cache

import numpy as np
from multivariate_support import WAVELENGTH_NM, patch_cube

from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag

NOISE = 0.01
DATA, LABELS, SPECTRA = patch_cube(noise=NOISE)
"""Four materials in stripes 20 columns wide."""
CLIPPED_AT = (5, 7)


def stripes():
    """The stripes as a cube of reflectance, with its noise and one clipped pixel."""
    flags = np.zeros(DATA.shape, np.uint8)
    flags[2, *CLIPPED_AT] = Flag.CLIPPED
    noise = np.full_like(DATA, NOISE)
    return Cube(DATA, WAVELENGTH_NM, quantity="reflectance", pixel_size_um=50.0, flags=flags, noise=noise)


def around(model, axes, *materials, margin=4.5 * NOISE):
    """The corners of a rectangle around some materials' scores."""
    scores = ((SPECTRA[list(materials)] - model.mean) / model.scale) @ model.loadings[[n - 1 for n in axes]].T
    (left, bottom), (right, top) = scores.min(axis=0) - margin, scores.max(axis=0) + margin
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


@cache
def calibration():
    """From the shipped stereoscope's curves, whose bands are the stripes'."""
    from bandrig import calibrate

    return calibrate(None, "colorchecker", rig="stereoscope", estimator="wiener").calibration
