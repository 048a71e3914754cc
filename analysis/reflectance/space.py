"""Coordinates in which the distance between two readings says how unlike their materials are."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_TOE = 0.002
"""Added before the square root, whose slope at zero would magnify noise without limit."""
_LEAST_VARIANCE_SHARE = 0.002


@dataclass(frozen=True, eq=False)
class Space:
    """Square roots of the readings, whitened, and scaled so that the calibration has a total variance of 1.

    Attributes:
        scale: (band,), a bright reading.
        mean: (band,), of the square roots.
        whitening: (band, band).
    """

    scale: NDArray[np.float64]
    mean: NDArray[np.float64]
    whitening: NDArray[np.float64]

    @classmethod
    def of(cls, readings: NDArray[np.float64]) -> Self:
        """The space of these noisy (sample, band) readings."""
        scale = np.maximum(np.abs(readings).max(axis=0), np.finfo(np.float32).eps)
        roots = _roots(readings / scale)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(roots.T, bias=True)))
        padded = variances + _LEAST_VARIANCE_SHARE * variances.max() + 1e-12
        total = max((variances / padded).sum(), 1e-12)
        return cls(scale, roots.mean(axis=0), axes.T / np.sqrt(padded * total)[:, None])

    def coordinates(self, planes: NDArray[Any]) -> NDArray[Any]:
        """(band, pixel) coordinates of (band, pixel) readings, at their precision."""
        roots = _roots(planes / self.scale[:, None].astype(planes.dtype))
        roots -= self.mean[:, None].astype(planes.dtype)
        return np.asarray(self.whitening.astype(planes.dtype) @ roots)


def _roots(shares: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.sqrt(np.maximum(shares, 0) + _TOE))


def distance_factors(points: NDArray[Any], others: NDArray[Any], times: float = 1) -> tuple[NDArray[Any], NDArray[Any]]:
    """Two matrices whose product is `times` the `squared_distances`. The second ends in the squares of `others`."""
    dtype = np.result_type(points, others)
    left = np.vstack([-2 * points, np.square(points).sum(axis=0), np.ones(points.shape[1], dtype)]) * times
    return left.T, np.vstack([others, np.ones(others.shape[1], dtype), np.einsum("ij,ij->j", others, others)])


def squared_distances(points: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """(point, other) squared distances between columns, from one matrix product."""
    return np.asarray(np.matmul(*distance_factors(points, others)))


def spread_out(points: NDArray[np.float64], count: int) -> NDArray[np.intp]:
    """The indices of up to `count` distinct columns: the most central, then each time the farthest from those taken."""
    chosen = [int(np.square(points - points.mean(axis=1, keepdims=True)).sum(axis=0).argmin())]
    nearest = np.full(points.shape[1], np.inf)
    while len(chosen) < count:
        np.minimum(nearest, np.square(points - points[:, chosen[-1:]]).sum(axis=0), out=nearest)
        if nearest.max() < 1e-6:
            break
        chosen.append(int(nearest.argmax()))
    return np.array(chosen)
