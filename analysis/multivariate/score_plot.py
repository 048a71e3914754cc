"""One image plotted against another, as a density that can be brushed (Geladi et al. 1994, figures 10 to 12)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.polygons import EDGE, bin_table, contains
from bandrig.analysis.multivariate.selection import Box, area, split_rows
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.rendering.scales import percentiles

Limits = tuple[float, float]

BINS = 510
"""Along each axis, between its limits. One more at each end holds what lies beyond."""

_SIDE = BINS + 2
_RUN = 1 << 15
_SAMPLE = 200_000


def axis_limits(values: NDArray[Any]) -> Limits:
    """Limits that show rare classes too, but that a few wild pixels cannot stretch."""
    flat = values.reshape(-1)
    sample = flat[:: len(flat) // _SAMPLE | 1]
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return 0.0, 1.0
    least, low, high, most = percentiles(sample, [0, 0.02, 99.98, 100])
    span = (high - low) or (most - least) or abs(low) or 1.0
    return max(least, low - span / 2) - span / 20, min(most, high + span / 2) + span / 20


@dataclass(frozen=True, eq=False)
class Density:
    """Pixels counted in (y, x) bins between limits, with the lowest y in row 0."""

    counts: NDArray[np.int64]
    x_limits: Limits
    y_limits: Limits

    def __add__(self, other: "Density") -> "Density":
        return Density(self.counts + other.counts, self.x_limits, self.y_limits)


class ScorePlot:
    """Two images of one shape as a cloud of points. Each pixel's bin is kept, so that brushing is a look-up.

    The bins only save time: a selection is exact, and does not depend on the limits.
    """

    def __init__(self, x: NDArray[Any], y: NDArray[Any], limits: Sequence[Limits] | None = None) -> None:
        self.shape = x.shape
        self.x, self.y = x.reshape(-1), y.reshape(-1)
        self.x_limits, self.y_limits = limits or (axis_limits(x), axis_limits(y))
        self._bins = np.empty(self.x.size, np.int32)
        for run in self._runs():
            self._bins[run] = _bin(self.y[run], self.y_limits) * _SIDE + _bin(self.x[run], self.x_limits)

    def _runs(self) -> list[slice]:
        return [slice(start, start + _RUN) for start in range(0, self.x.size, _RUN)]

    @cached_property
    def density(self) -> Density:
        """Of all pixels."""
        return _density(self._bins, self.x_limits, self.y_limits)

    def locate(self, mask: NDArray[Any]) -> Density:
        """From the image to the plot: the density of the pixels where `mask` is true."""
        return _density(self._bins[np.asarray(mask, bool).reshape(-1)], self.x_limits, self.y_limits)

    def select(self, polygon: ArrayLike) -> NDArray[np.bool_]:
        """From the plot to the image: true where a pixel lies in the polygon, given as (corner, 2) x and y."""
        corners = np.asarray(polygon, np.float64)
        if len(corners) < 3:
            return np.zeros(self.shape, bool)
        if corners.ndim != 2 or corners.shape[1] != 2 or not np.isfinite(corners).all():
            raise InputError("A polygon is a list of corners, each a finite x and y.")
        placed = np.column_stack([_position(corners[:, 0], self.x_limits), _position(corners[:, 1], self.y_limits)])
        table = bin_table(placed, _SIDE).reshape(-1)
        state = np.empty(self.x.size, np.uint8)
        near = []
        for run in self._runs():
            table.take(self._bins[run], out=state[run], mode="wrap")
            near.append((state[run] == EDGE).nonzero()[0] + run.start)
        doubtful = np.concatenate(near)
        state[doubtful] = contains(corners, self.x[doubtful], self.y[doubtful])
        return state.view(bool).reshape(self.shape)


def densities(
    scores: Sliceable,
    plots: Sequence[tuple[int, int]],
    limits: Mapping[int, Limits],
    box: Box | None = None,
    mask: Sliceable | None = None,
    progress: Progress = silent,
) -> list[Density]:
    """The (x, y) plots of (component, row, column) scores of any size, tile by tile. Components count from 1.

    With a box or a mask, this is the place of that part of the image in the plots.
    """
    box = box or (slice(0, scores.shape[1]), slice(0, scores.shape[2]))
    numbers = sorted({number for plot in plots for number in plot})

    def read(part: Box) -> NDArray[Any]:
        values = np.asarray(scores[: numbers[-1], part[0], part[1]]).reshape(numbers[-1], -1)
        return values if mask is None else values[:, (np.asarray(mask[part]) > 0).ravel()]

    def work(values: NDArray[Any]) -> list[Density]:
        bins = np.empty((len(plots), values.shape[1]), np.intp)
        for start in range(0, values.shape[1], _RUN):
            along = {number: _bin(values[number - 1, start : start + _RUN], limits[number]) for number in numbers}
            for each, (x, y) in zip(bins, plots, strict=True):
                each[start : start + _RUN] = along[y] * _SIDE + along[x]
        return [_density(each, limits[x], limits[y]) for each, (x, y) in zip(bins, plots, strict=True)]

    totals: list[Density] = []
    parts = list(split_rows(box, len(numbers) + len(plots))) if plots else []
    for done, found in enumerate(in_order(work, map(read, parts), area(box) * len(numbers)), 1):
        totals = [total + each for total, each in zip(totals, found, strict=True)] if totals else found
        progress("Score plots", done, len(parts))
    return totals


def _density(bins: NDArray[Any], x_limits: Limits, y_limits: Limits) -> Density:
    counts = np.bincount(bins, minlength=_SIDE**2).reshape(_SIDE, _SIDE)
    return Density(counts[1:-1, 1:-1], x_limits, y_limits)


def _position(values: NDArray[Any], limits: Limits) -> NDArray[np.float64]:
    position = values.astype(np.float64)
    position -= limits[0]
    position *= BINS / (limits[1] - limits[0])
    position += 1
    return position


def _bin(values: NDArray[Any], limits: Limits) -> NDArray[np.int32]:
    """NaN falls in bin 0, beyond the limits."""
    position = _position(values, limits)
    position[np.isnan(position)] = 0
    return position.clip(0, _SIDE - 1, out=position).astype(np.int32)
