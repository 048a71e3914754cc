"""From spectra to CIE XYZ, CIELAB, CIEDE2000 and sRGB, for the 1931 2° observer."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.spectral.builtin import lamp, observer
from bandrig.analysis.spectral.spectra import interpolation_matrix

VISIBLE_NM = (490.0, 590.0)
"""Colour means something only where spectra or bands reach at least from the blue end of this to the red end."""
VISIBLE_ENDS_NM = (380.0, 780.0)

_FINE_NM = np.arange(360.0, 831.0)
_LAB_KNEE = 6 / 29
_SRGB_FROM_XYZ = np.array([[3.2406, -1.5372, -0.4986], [-0.9689, 1.8758, 0.0415], [0.0557, -0.2040, 1.0570]])
"""As IEC 61966-2-1 prints it."""
_BRADFORD_CONES = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
# One step of the table moves the steepest part of the sRGB curve by a fifth of a code.
_TABLE_STEPS = 16383
_TILE_PIXELS = 1 << 14


@cache
def _fine_weights(illuminant: str) -> NDArray[np.float64]:
    power = lamp(illuminant)
    weights = observer().values * np.interp(_FINE_NM, power.wavelength_nm, power.values[0])
    return np.asarray(weights / weights[1].sum())


@dataclass(frozen=True, eq=False)
class Colorimeter:
    """The colours of spectra on one rising grid, under one illuminant.

    A spectrum is taken as linear between its points and as level past its ends, as the simulated camera takes it.
    """

    wavelength_nm: NDArray[np.float64]
    illuminant: str = "D65"

    @property
    def to_xyz(self) -> NDArray[np.float64]:
        """The (3, wavelength) matrix that gives XYZ, with Y = 1 for a perfect white."""
        return _grid_weights(tuple(self.wavelength_nm.tolist()), self.illuminant)

    @property
    def to_relative_xyz(self) -> NDArray[np.float64]:
        """The (3, wavelength) matrix that gives X, Y and Z as shares of the white's, which `lab_of` takes."""
        return np.asarray(self.to_xyz / self.to_xyz.sum(axis=1, keepdims=True))

    @property
    def to_linear_srgb(self) -> NDArray[np.float64]:
        """The (3, wavelength) matrix that gives linear sRGB, adapted (Bradford) so that a perfect white is white."""
        from_xyz, cones = _SRGB_FROM_XYZ, _BRADFORD_CONES
        gains = (cones @ np.linalg.solve(from_xyz, np.ones(3))) / (cones @ self.to_xyz.sum(axis=1))
        return np.asarray(from_xyz @ np.linalg.solve(cones, gains[:, None] * cones) @ self.to_xyz)

    def lab(self, spectra: NDArray[Any]) -> NDArray[Any]:
        """(..., 3) CIELAB of (..., wavelength) spectra."""
        return np.moveaxis(lab_of(np.moveaxis(spectra @ self.to_relative_xyz.T, -1, 0)), 0, -1)

    def srgb(self, spectra: NDArray[Any]) -> NDArray[np.uint8]:
        """(sample, 3) 8-bit sRGB of (sample, wavelength) spectra."""
        return srgb_of(spectra.T, self.to_linear_srgb)


@cache
def _grid_weights(wavelength_nm: tuple[float, ...], illuminant: str) -> NDArray[np.float64]:
    return _fine_weights(illuminant) @ interpolation_matrix(np.array(wavelength_nm), _FINE_NM)


def spans_visible(wavelength_nm: NDArray[np.float64]) -> bool:
    """Whether at least three of these wavelengths are visible, with one in the blue and one in the red."""
    visible = {nm for nm in wavelength_nm.tolist() if VISIBLE_ENDS_NM[0] <= nm <= VISIBLE_ENDS_NM[1]}
    return len(visible) >= 3 and min(visible) <= VISIBLE_NM[0] and max(visible) >= VISIBLE_NM[1]


def lab_of(relative_xyz: NDArray[Any]) -> NDArray[Any]:
    """(3, ...) CIELAB from (3, ...) shares of the white's X, Y and Z, at the precision of the input."""
    # NumPy's cube root is ten times slower than its logarithm and exponential together, unless it has AVX-512.
    knee = _LAB_KNEE**3
    roots = np.exp(np.log(np.maximum(relative_xyz, knee)) / 3)
    x, y, z = roots + np.minimum(relative_xyz - knee, 0) / (3 * _LAB_KNEE**2)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def delta_e00(lab: ArrayLike, other_lab: ArrayLike) -> NDArray[np.float64]:
    """The CIEDE2000 difference of (..., 3) CIELAB colours (Sharma, Wu and Dalal, 2005)."""
    lightness, a, b = np.moveaxis(np.array(np.broadcast_arrays(lab, other_lab), np.float64), -1, 0)

    def vividness(chroma: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.sqrt(chroma**7 / (chroma**7 + 25.0**7)))

    a = a * (1.5 - vividness(np.hypot(a, b).mean(axis=0)) / 2)
    chromas, hues = np.hypot(a, b), np.arctan2(b, a) % (2 * np.pi)
    turn = hues[1] - hues[0]
    wraps = np.abs(turn) > np.pi + 1e-12
    hue = (hues.mean(axis=0) + np.pi * wraps) % (2 * np.pi)
    chroma, from_grey = chromas.mean(axis=0), np.square(lightness.mean(axis=0) - 50)
    waves = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.20, 4, -63))
    by_hue = 1 + sum(size * np.cos(times * hue + np.radians(phase)) for size, times, phase in waves)
    in_lightness = (lightness[1] - lightness[0]) / (1 + 0.015 * from_grey / np.sqrt(20 + from_grey))
    in_chroma = (chromas[1] - chromas[0]) / (1 + 0.045 * chroma)
    in_hue = 2 * np.sqrt(chromas[0] * chromas[1]) * np.sin(turn / 2) * (1 - 2 * wraps) / (1 + 0.015 * chroma * by_hue)
    rotation = -2 * vividness(chroma) * np.sin(np.pi / 3 * np.exp(-np.square((np.degrees(hue) - 275) / 25)))
    return np.asarray(np.sqrt(in_lightness**2 + in_chroma**2 + in_hue**2 + rotation * in_chroma * in_hue))


def srgb_curve(light: NDArray[Any]) -> NDArray[Any]:
    """The sRGB values that stand for linear light, both from 0 to 1."""
    return np.asarray(np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


@cache
def _srgb_table() -> NDArray[np.uint8]:
    linear = (np.arange(_TABLE_STEPS + 1) + 0.5) / _TABLE_STEPS
    return np.asarray(np.rint(255 * srgb_curve(linear)), np.uint8)


def srgb_of(planes: NDArray[Any], to_linear_srgb: NDArray[np.float64], offset: ArrayLike = 0.0) -> NDArray[np.uint8]:
    """(..., 3) 8-bit sRGB of (plane, ...) values, from their (3, plane) matrix and (3,) offset.

    Colours out of gamut are clipped, and NaN is black.
    """
    pixels = planes.reshape(len(planes), -1)
    matrix = np.ascontiguousarray(to_linear_srgb.T * _TABLE_STEPS, np.float32)
    table, picture = _srgb_table(), np.empty((pixels.shape[1], 3), np.uint8)
    # Repeated to a tile's size, because broadcasting along an axis of three is slow.
    offsets = np.tile(np.full(3, offset, np.float32) * _TABLE_STEPS, (min(_TILE_PIXELS, len(picture)), 1))
    with np.errstate(invalid="ignore"):
        for start in range(0, len(picture), _TILE_PIXELS):
            tile = slice(start, start + _TILE_PIXELS)
            steps = pixels[:, tile].astype(np.float32, copy=False).T @ matrix
            steps += offsets[: len(steps)]
            steps.clip(0, _TABLE_STEPS, out=steps)
            # NaN casts to zero or to the most negative integer, and "clip" makes either the first entry.
            table.take(steps.astype(np.intp), out=picture[tile], mode="clip")
    return picture.reshape(*planes.shape[1:], 3)
