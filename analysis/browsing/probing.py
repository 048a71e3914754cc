"""The spectrum of one pixel or of many, with its uncertainty, as measured or reconstructed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.browsing.excerpt import Excerpt
from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate.univariate import band_statistics
from bandrig.analysis.reflectance.calibration import Calibration, Estimate
from bandrig.analysis.reflectance.mixture import TILE_PIXELS

RECONSTRUCTED_PIXELS = 4 * TILE_PIXELS
"""A larger region is sampled. Its mean then errs by under 1% of its spread."""


@dataclass(frozen=True, eq=False)
class Probe:
    """A spectrum: one value for each of the `spectral_bands` or, with a calibration, one for each of its wavelengths.

    Attributes:
        mean: Of the finite values.
        std: The standard deviation among the pixels or, for one pixel, from noise. NaN where that is unknown.
        estimation: The standard deviation from what the bands cannot see. Zero without a calibration.
        unfamiliar_share: Of the pixels, those unlike anything in the calibration.
    """

    mean: NDArray[Any]
    std: NDArray[Any]
    estimation: NDArray[Any]
    unfamiliar_share: float = 0.0

    @property
    def uncertainty(self) -> NDArray[Any]:
        """Both standard deviations together."""
        return np.asarray(np.hypot(self.std, self.estimation))


def spectral_bands(cube: Cube) -> list[int]:
    """The bands that make a spectrum: those of plain reflectance or, in a cube without any, all."""
    return list(cube.plain_bands or range(cube.shape[0]))


def probe_pixel(excerpt: Excerpt, row: int, column: int, calibration: Calibration | None = None) -> Probe:
    """The spectrum at a row and column of the excerpt."""
    if calibration is not None:
        found = _reconstructed(excerpt, np.array([row]), np.array([column]), calibration)
        return Probe(found.reflectance[:, 0], found.noise[:, 0], found.estimation[:, 0], float(found.unfamiliar[0]))
    cube, at = excerpt.cube, (spectral_bands(excerpt.cube), row, column)
    values = np.asarray(cube.data[at], np.float64)
    noise = np.full_like(values, np.nan) if cube.noise is None else np.asarray(cube.noise[at], np.float64)
    return Probe(values, noise, np.zeros_like(values))


def probe_region(excerpt: Excerpt, mask: NDArray[np.bool_], calibration: Calibration | None = None) -> Probe | None:
    """The mean spectrum where `mask` is true, or None where it holds no finite value. Flagged pixels stay out."""
    mask = mask & ~excerpt.flagged
    if not mask.any():
        return None
    if calibration is None:
        bands = band_statistics(excerpt.cube.take(spectral_bands(excerpt.cube)), mask=mask)
        return Probe(bands.mean, bands.std, np.zeros_like(bands.std)) if bands.count.any() else None
    chosen = np.flatnonzero(mask)
    if len(chosen) > RECONSTRUCTED_PIXELS:
        chosen = np.random.default_rng(0).choice(chosen, RECONSTRUCTED_PIXELS, replace=False)
    # Pixel by pixel, since the spectrum of a mean is not the mean of the spectra where the estimator is curved.
    found = _reconstructed(excerpt, *np.divmod(chosen, mask.shape[1]), calibration)
    finite = np.isfinite(found.reflectance).all(axis=0)
    if not finite.any():
        return None
    spectra, estimation = found.reflectance[:, finite].astype(np.float64), found.estimation[:, finite]
    return Probe(spectra.mean(axis=1), spectra.std(axis=1), estimation.mean(axis=1), float(found.unfamiliar.mean()))


def _reconstructed(excerpt: Excerpt, rows: NDArray[Any], columns: NDArray[Any], calibration: Calibration) -> Estimate:
    cube = excerpt.cube
    noise = None if cube.noise is None else cube.noise[:, rows, columns]
    positions = excerpt.positions(rows, columns)
    return calibration.apply(cube.data[:, rows, columns], noise, positions)
