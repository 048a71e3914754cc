"""The sixteen regions of a frame, in which errors are added up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Regions = NDArray[np.float64]
"""(4, 4), a mean square in each region."""

SIDE = 4
LOCAL_FACTOR = 2.5
"""One region may have this many times the error that the whole frame may."""


def by_region(values: NDArray[Any]) -> Regions:
    """The mean of a map in each region. NaN is left out, and a region of nothing else gets zero."""
    down, across = (_shares(size) for size in values.shape)
    known = np.isfinite(values)
    return np.asarray(down @ np.where(known, values, 0) @ across.T / np.maximum(down @ known @ across.T, 1e-9))


def _shares(size: int) -> NDArray[np.float64]:
    """(region, pixel), how much of each pixel lies in each region."""
    return np.diff(np.clip(np.linspace(0, size, SIDE + 1)[:, None] - np.arange(size), 0, 1), axis=0)


def severity(squares: Regions) -> float:
    """The RMS over the frame, or what the worst region counts as if that is more."""
    return float(np.sqrt(max(squares.mean(), squares.max() / LOCAL_FACTOR**2, 0)))
