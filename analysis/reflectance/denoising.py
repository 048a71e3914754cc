"""Less noise from a pixel's eight neighbours, of which only those count that differ from it by noise alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

MARGIN_PX = 2
"""How far a pixel's result depends on others."""
USUAL_FACTOR = 0.45
"""About what is left of the noise in an even area."""
_STEPS = ((0, 1), (1, -1), (1, 0), (1, 1))
_AREA_SIGMAS, _PAIR_SIGMAS = (1.0, 3.0), (2.5, 4.5)
"""A neighbour counts in full while the differences exceed noise by less than the first, and not at all past the
second. The area around a pair shows a faint edge or line, and the pair alone shows a speck."""

Plane = NDArray[np.float32]


def denoised(planes: Plane, variance: Plane, usable: NDArray[np.bool_], scale: float = 1) -> tuple[Plane, Plane]:
    """(band, row, column) values and their variances, with each usable pixel averaged with its like neighbours.

    Args:
        usable: (row, column). The other pixels neither change nor count.
        scale: What neighbours that differ by noise alone differ by, as a share of their stated variance.
    """
    bands, rows, columns = planes.shape
    if spoilt := not usable.all():
        planes, given = np.where(usable, planes, np.float32(0)), planes
    halves = variance * np.float32(scale * bands) + np.float32(1e-30)
    changes, (total, squares) = np.zeros_like(planes), np.ones((2, rows, columns), np.float32)
    for down, right in _STEPS:
        here = np.s_[..., : rows - down, max(-right, 0) : columns - max(right, 0)]
        there = np.s_[..., down:, max(right, 0) : columns - max(-right, 0)]
        steps = planes[there] - planes[here]
        # The mean over the bands of a squared difference, which is 1 where noise alone makes it.
        unlike = np.einsum("brc,brc->rc", steps, steps / (halves[here] + halves[there]))
        if spoilt:
            both = usable[here] & usable[there]
            unlike[~both] = 1
        weight = np.minimum(_trust(unlike, bands, _PAIR_SIGMAS), _trust(_area_mean(unlike), 9 * bands, _AREA_SIGMAS))
        if spoilt:
            weight *= both
        steps *= weight
        changes[here] += steps
        changes[there] -= steps
        for side in (here, there):
            total[side] += weight
            squares[side] += weight * weight
    changes /= total
    changes += given if spoilt else planes
    return changes, np.asarray(variance * (squares / np.square(total)), np.float32)


def _trust(unlike: Plane, freedom: int, sigmas: tuple[float, float]) -> Plane:
    full, none = 1 + np.array(sigmas) * np.sqrt(2 / freedom)
    return np.asarray(((np.float32(none) - unlike) * np.float32(1 / (none - full))).clip(0, 1))


def _area_mean(plane: Plane) -> Plane:
    """Over 3 × 3 pixels."""
    if not plane.size:
        return plane
    padded = np.pad(plane, 1, "edge")
    sums = padded[:-2] + padded[1:-1] + padded[2:]
    return np.asarray((sums[:, :-2] + sums[:, 1:-1] + sums[:, 2:]) * np.float32(1 / 9))


def shown_noise(rows: NDArray[Any], variance: NDArray[Any]) -> float:
    """The `scale` of these (band, row, column) values: under 1 where they are calmer than their variance says."""
    unlike = (np.square(np.diff(rows, axis=2)) / (variance[..., 1:] + variance[..., :-1] + 1e-30)).mean(axis=0)
    unlike = unlike[np.isfinite(unlike)]
    # Wilson and Hilferty's median of χ² over its degrees of freedom.
    return min(float(np.sort(unlike)[unlike.size // 2]) / (1 - 2 / (9 * len(rows))) ** 3, 1.0) if unlike.size else 0.0
