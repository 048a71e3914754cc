"""A small physical model of each band, fitted to a chart: response, gain, offset and the light across the chart."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.optics import Optics
from bandrig.analysis.reflectance.lighting import Lighting, surface_terms
from bandrig.analysis.spectra import gaussian

_WIDTHS_NM = (10.0, 25.0, 50.0, 100.0)
_FLARE_ROUNDS = 2
_SHIFTS_NM = (-10.0, -5.0, 0.0, 5.0, 10.0)


def possible_responses(
    grid: NDArray[np.float64], bands: int, centre_nm: NDArray[np.float64] | None, optics: Optics | None
) -> NDArray[np.float64]:
    """(band, option, wavelength) weights: the rig's own curve, then Gaussians near each band or else anywhere."""
    if centre_nm is None:
        centres = np.tile(np.linspace(grid[0], grid[-1], min(grid.size, 40)), (bands, 1))
    else:
        centres = (centre_nm[:, None] + _SHIFTS_NM).clip(grid[0], grid[-1])
    curves = np.array([[gaussian(grid, centre, width) for centre in row for width in _WIDTHS_NM] for row in centres])
    curves /= curves.sum(axis=2, keepdims=True)
    return curves if optics is None else np.concatenate([optics.weights(grid)[:, None], curves], axis=1)


def unexplained_share(readings: NDArray[Any], expected: NDArray[np.float64]) -> float:
    """How badly (patch, band) readings follow (band, option, patch) expectations: 1 - r² of the median band."""
    usable = np.isfinite(readings).all(axis=1)
    if usable.sum() < 3:
        return 1.0
    seen, wanted = readings[usable].T[:, :, None], expected[:, :, usable]
    seen, wanted = seen - seen.mean(axis=1, keepdims=True), wanted - wanted.mean(axis=2, keepdims=True)
    sizes = np.linalg.norm(wanted, axis=2) * np.linalg.norm(seen, axis=1)
    correlation = ((wanted @ seen)[..., 0] / np.maximum(sizes, np.finfo(float).tiny)).max(axis=1)
    return float(np.median(1 - correlation.clip(0, 1) ** 2))


@dataclass(frozen=True, eq=False)
class BandFit:
    """reading = light × (`weights` · spectrum + `black` - offset) + offset.

    Attributes:
        weights: (band, wavelength), with the gain in them.
        black: (band,), what a perfect black would read at the chart's middle.
        lighting: The light and the offset.
        misfit: (band,), the variance of what the model leaves unexplained.
        misfit_terms: (3, band), the same as coefficients of `BandNoise`: half constant, half growing with the reading.
    """

    weights: NDArray[np.float64]
    black: NDArray[np.float64]
    lighting: Lighting
    misfit: NDArray[np.float64]
    misfit_terms: NDArray[np.float64]


def fit_bands(
    readings: NDArray[np.float64],
    spectra: NDArray[np.float64],
    responses: NDArray[np.float64],
    positions: NDArray[np.float64],
    box: NDArray[np.float64],
    terms: int,
) -> BandFit:
    """Fit each band of (patch, band) readings with the best of its `responses` and a surface of this many terms.

    A black's reading is either a dark level, which is the same everywhere, or gloss and flare, which follow the light.
    """
    (count, bands), surface = readings.shape, surface_terms(positions, box, terms)
    weights, slopes, (black, offset, misfit) = [], np.zeros((bands, terms)), np.zeros((3, bands))
    for band, (values, options) in enumerate(zip(readings.T, responses, strict=True)):
        # Errors grow with the reading. Unweighted, the bright patches would set the offset that the dark ones need.
        trust = 1 / (values - values.min() + 0.2 * np.ptp(values) + np.finfo(float).eps)
        expected = options @ spectra.T
        fitted, squares = _least_squares(values, trust, expected, expected, surface)
        if terms:
            flared = fitted
            for _ in range(_FLARE_ROUNDS):
                lit = expected + flared[:, 1:2] / np.where(flared[:, :1] > 0, flared[:, :1], np.inf)
                flared, flared_squares = _least_squares(values, trust, expected, lit, surface)
            fitted, squares = np.vstack([fitted, flared]), np.vstack([squares, flared_squares])
        best = int((squares @ trust).argmin())
        gain, black[band], *tilts = fitted[best]
        weights.append(gain * options[best % len(options)])
        offset[band] = black[band] if best < len(options) else 0
        slopes[band] = np.array(tilts) / gain if gain > 0 else 0
        misfit[band] = squares[best].sum() / max(count - terms - 2, 1)
    power = np.maximum(np.square(readings).mean(axis=0), np.finfo(np.float32).tiny)
    terms_of_noise = np.array([misfit / 2, np.zeros(bands), misfit / 2 / power])
    return BandFit(np.array(weights), black, Lighting(box, slopes, offset), misfit, terms_of_noise)


def _least_squares(
    values: NDArray[Any], trust: NDArray[Any], expected: NDArray[Any], lit: NDArray[Any], surface: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each row of `expected`: the gain, the black and the tilts that multiply `lit`; and the squared residuals."""
    design = np.dstack([expected, np.ones_like(expected), lit[:, :, None] * surface])
    weighted = design.transpose(0, 2, 1) * (trust / trust.sum())
    fitted = np.linalg.solve(weighted @ design + 1e-12 * np.eye(design.shape[2]), weighted @ values[:, None])
    return fitted[..., 0], np.square((design @ fitted)[..., 0] - values)
