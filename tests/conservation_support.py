"""An object that can be imaged again at any turn and zoom, with none of our own resampling."""

import cmath
from functools import cache

import numpy as np
from scipy import ndimage

from bandrig import Cube

WAVELENGTHS = np.array([365, 460, 520, 620, 850.0])
PAINTS = np.array(
    [
        [0.55, 0.78, 0.80, 0.82, 0.84],
        [0.05, 0.06, 0.08, 0.55, 0.70],
        [0.20, 0.45, 0.15, 0.06, 0.60],
        [0.08, 0.12, 0.40, 0.14, 0.10],
        [0.04, 0.04, 0.04, 0.05, 0.05],
    ],
    np.float32,
)
GROUND, RED, BLUE, GREEN, BLACK = range(5)
FINE = 3


@cache
def painting(seed=0, side=320):
    """Blobs of paint, and thin black lines, at `FINE` times the camera's sampling."""
    random = np.random.default_rng(seed)
    fields = [ndimage.zoom(random.normal(size=(side // 32,) * 2), 32 * FINE, order=3) for _ in range(4)]
    paints = np.argmax([np.full_like(fields[0], 0.45), *fields[:3]], axis=0)
    return np.where(np.abs(fields[3] - 0.6) < 0.02, BLACK, paints)


def imaged(paints=PAINTS, turn_deg=0, zoom=1, shift=0j, shape=(200, 224), noise=0.003, seed=0, scene=0, blur_px=0.6):
    """A cube of the painting, and the paint at the centre of each pixel."""
    whole = painting(scene)
    rows, columns = (np.indices(np.multiply(shape, FINE)) + 0.5) / FINE - np.divide(shape, 2)[:, None, None]
    at = (columns + 1j * rows - shift) / (zoom * cmath.exp(-1j * np.radians(turn_deg))) * FINE
    seen = ndimage.map_coordinates(whole, np.array([at.imag, at.real]) + (len(whole) - 1) / 2, order=0, mode="reflect")
    shares = [ndimage.gaussian_filter((seen == each) * np.float32(1), blur_px * FINE) for each in range(len(paints))]
    data = np.tensordot(paints.T, np.array(shares)[:, 1::FINE, 1::FINE], 1)
    sigma = (noise * np.sqrt(data + 0.02)).astype(np.float32)
    data = (data + sigma * np.random.default_rng(seed).normal(size=data.shape)).astype(np.float32)
    cube = Cube(data, WAVELENGTHS, quantity="reflectance", noise=sigma, pixel_size_um=10 / zoom)
    return cube, seen[1::FINE, 1::FINE]


def faded(paint, factor):
    paints = PAINTS.copy()
    paints[paint] *= factor
    return paints
