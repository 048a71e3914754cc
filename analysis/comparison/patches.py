"""Aligning by the edges of large patches, for pictures too unlike for the fine measurement: other cameras, say."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter

from bandrig.analysis.comparison.search import edges, peak_offset
from bandrig.analysis.registration.alignment import Alignment, half_diagonal_px, patterns

_ACROSS = 9
_LEAST_PATCHES = 10
_LEAST_LIKENESS = 0.15


def by_patches(first: NDArray[np.float32], second: NDArray[np.float32]) -> tuple[Alignment, float] | None:
    """What is left between two roughly aligned pictures of one size, and how far the patches stray from it.

    NaN is unknown. None means that too few patches match.
    """
    side = int(np.sqrt(first.size) / 6)
    if not 12 <= side <= min(first.shape):
        return None
    known = np.isfinite(first + second)
    softness_px = max(side / 120, 0.7)
    fields = [
        edges(gaussian_filter(np.where(known, each, np.nanmean(each)), softness_px), False) for each in (first, second)
    ]
    # The rim of what is known would be an edge of both.
    inner = gaussian_filter(known.astype(np.float32), softness_px + 1) > 0.99
    taper, reach = np.outer(*[np.sqrt(np.hanning(side))] * 2).astype(np.float32), side // 5
    found = []
    for top in np.linspace(0, first.shape[0] - side, _ACROSS).astype(int):
        for left in np.linspace(0, first.shape[1] - side, _ACROSS).astype(int):
            box = np.s_[top : top + side, left : left + side]
            one, other = ((field[box] - field[box].mean()) * inner[box] * taper for field in fields)
            match = np.roll(fft.ifft2(fft.fft2(other) * fft.fft2(one).conj()).real, reach, (0, 1))[
                : 2 * reach, : 2 * reach
            ]
            row, column = divmod(int(match.argmax()), 2 * reach)
            likeness = match[row, column] / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-20)
            shift = complex(column - reach, row - reach) + peak_offset(match, row, column)
            found.append((top + side / 2, left + side / 2, shift.imag, shift.real, likeness))
    table = np.array([each for each in found if each[-1] > _LEAST_LIKENESS])
    return None if len(table) < _LEAST_PATCHES else _fitted(table, first.shape)


def _fitted(table: NDArray[np.float64], shape: tuple[int, ...]) -> tuple[Alignment, float]:
    """Least squares that gives up on the patches that stray. A lone edge, for one, cannot tell a shift along itself."""
    radius_px = half_diagonal_px(shape)
    design = patterns((table[:, :2] - np.array(shape) / 2) / radius_px).reshape(2 * len(table), -1)
    shifts, trust = table[:, 2:4].ravel(), table[:, 4].repeat(2) ** 2
    weights = trust
    for _ in range(12):
        normal = design.T * weights
        terms = np.linalg.solve(normal @ design + 1e-3 * weights.sum() * np.eye(design.shape[1]), normal @ shifts)
        stray = np.abs(shifts - design @ terms)
        weights = trust / (1 + np.square(stray / (2 * np.median(stray) + 0.05)))
    return Alignment.of_terms(terms, radius_px), float(4 * np.median(stray))
