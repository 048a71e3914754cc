"""Which points lie in a polygon: exactly, and as a table of bins that spares most points the exact test."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.moments import Floats

OUTSIDE, INSIDE, EDGE = 0, 1, 2

_MARGIN_BINS = 1e-3
"""An edge that comes this near to a bin counts as crossing it, so that rounding cannot misplace a point."""


def contains(polygon: Floats, x: NDArray[Any], y: NDArray[Any]) -> NDArray[np.bool_]:
    """The even-odd rule, in float64. A point on a lower or left edge is inside, so neighbours never share one."""
    # With the points in order of height, each edge meets one run of them.
    order = np.argsort(y)
    x, y = x[order].astype(np.float64), y[order].astype(np.float64)
    low, high = _edges(polygon)
    odd = np.zeros(len(x), bool)
    runs = zip(np.searchsorted(y, low[:, 1]).tolist(), np.searchsorted(y, high[:, 1]).tolist(), strict=True)
    for (start, stop), (x0, y0), (x1, y1) in zip(runs, low.tolist(), high.tolist(), strict=True):
        if start < stop:
            odd[start:stop] ^= x[start:stop] < x0 + (y[start:stop] - y0) * ((x1 - x0) / (y1 - y0))
    inside = np.empty_like(odd)
    inside[order] = odd
    return inside


def _edges(polygon: Floats) -> tuple[Floats, Floats]:
    """The lower and the upper end of each edge."""
    following = np.roll(polygon, -1, axis=0)
    rising = polygon[:, 1:] <= following[:, 1:]
    return np.where(rising, polygon, following), np.where(rising, following, polygon)


def bin_table(polygon: Floats, bins: int) -> NDArray[np.uint8]:
    """(y, x) bins as OUTSIDE, INSIDE or EDGE, for a polygon in units of bins.

    The outermost bins stand for everything beyond them.
    """
    low, high = _edges(polygon)
    edge, row = _runs(_bin(low[:, 1] - _MARGIN_BINS, bins), _bin(high[:, 1] + _MARGIN_BINS, bins))
    (x0, y0), (x1, y1) = low[edge].T, high[edge].T

    def x_at(y: NDArray[Any], flat: Floats) -> Floats:
        with np.errstate(invalid="ignore", divide="ignore"):
            return np.where(y1 > y0, x0 + (np.clip(y, y0, y1) - y0) / (y1 - y0) * (x1 - x0), flat)

    table = np.zeros((bins, bins), np.uint8)
    middle = row + 0.5
    crosses = (y0 <= middle) & (middle < y1)
    np.bitwise_xor.at(table, (row[crosses], _bin(x_at(middle, x0)[crosses], bins)), INSIDE)
    np.bitwise_xor.accumulate(table, axis=1, out=table)

    ends = x_at(row - _MARGIN_BINS, x0), x_at(row + 1 + _MARGIN_BINS, x1)
    run, column = _runs(_bin(np.minimum(*ends) - _MARGIN_BINS, bins), _bin(np.maximum(*ends) + _MARGIN_BINS, bins))
    table[row[run], column] = EDGE
    if polygon.min() < 1 or polygon.max() > bins - 1:
        table[[0, -1]] = table[:, [0, -1]] = EDGE
    return table


def _bin(position: Floats, bins: int) -> NDArray[np.intp]:
    return np.asarray(np.clip(position, 0, bins - 1), np.intp)


def _runs(first: NDArray[np.intp], last: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Every integer from each `first` to its `last`, with the index of the pair that it came from."""
    lengths = last - first + 1
    owner = np.repeat(np.arange(len(first)), lengths)
    return owner, np.arange(len(owner)) + (first - (np.cumsum(lengths) - lengths))[owner]
