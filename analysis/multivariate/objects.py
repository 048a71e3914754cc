"""The connected objects of each class, found strip by strip from runs of pixels, so that memory stays small."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.tables import Table, Tabled

MAX_LISTED = 1000
"""Of each class, this many of the largest objects are listed. All are counted."""

_LABEL, _PIXELS, _FLAGGED, _SUM_X, _SUM_Y, _LEFT, _TOP, _RIGHT, _BOTTOM = range(9)
_JOINED = (np.maximum, np.add, np.add, np.add, np.add, np.minimum, np.minimum, np.maximum, np.maximum)


@dataclass(frozen=True, eq=False, repr=False)
class Objects(Tabled):
    """The objects of one class, the largest first. Pixels that touch at a side or at a corner are one object.

    Attributes:
        count: How many there are. Up to `MAX_LISTED` are in the arrays.
        pixels, flagged: Each one's pixels, and how many of those are flagged.
        area_mm2: Of its unflagged pixels, or None where the cube has no pixel size.
        centre_px: (object, 2), the x and y of its centroid.
        box_px: (object, 4): left, top, right and bottom, from 0 and without the end.
    """

    count: int
    pixels: NDArray[np.int64]
    flagged: NDArray[np.int64]
    area_mm2: NDArray[np.float64] | None
    centre_px: NDArray[np.float64]
    box_px: NDArray[np.int64]

    @property
    def table(self) -> Table:
        header = ("Object", "Pixels", "Flagged pixels", "Area, mm²", "Diameter, mm", "x", "y")
        area = np.full(len(self.pixels), np.nan) if self.area_mm2 is None else self.area_mm2
        columns = [
            self.pixels,
            self.flagged,
            area,
            2 * np.sqrt(area / np.pi),
            *self.centre_px.T.round(2),
            *self.box_px.T,
        ]
        rows = list(zip(range(1, len(area) + 1), *(column.tolist() for column in columns), strict=True))
        return Table(f"{self.count:,} objects.", (*header, "Left", "Top", "Right", "Bottom"), rows)


def find_objects(
    strips: Iterable[tuple[NDArray[np.uint8], NDArray[np.bool_]]], names: Mapping[int, str], pixel_size_um: float | None
) -> dict[str, Objects]:
    """The objects of each named label, from (labels, flagged) strips of whole rows, top down. 0 is no class."""
    counts, listed, unfinished = np.zeros(256, np.int64), np.empty((9, 0), np.int64), np.empty((9, 0), np.int64)
    top, last_row, owners = 0, None, np.empty(0, np.intp)
    for labels, flagged in strips:
        # The row above leads the strip again. It adds no pixels, but brings the objects that are still growing.
        rows = np.vstack([np.zeros_like(labels[:1]) if last_row is None else last_row, labels])
        runs, upper, lower = _runs(rows, flagged, top - 1)
        runs[:, : len(owners)] = unfinished[:, owners]
        first = np.unique(owners, return_index=True)[1]
        again = np.ones(len(owners), bool)
        again[first] = False
        runs[_PIXELS : _SUM_Y + 1, np.flatnonzero(again)] = 0
        roots = _roots(runs.shape[1], np.r_[upper, first[owners]], np.r_[lower, np.arange(len(owners))])
        leads = roots == np.arange(len(roots))
        member, found, others = (np.cumsum(leads) - 1)[roots], runs[:, leads], np.flatnonzero(~leads)
        for join, total, part in zip(_JOINED, found, runs, strict=True):
            join.at(total, member[others], part[others])
        top, last_row = top + len(labels), labels[-1:]
        growing, owners = np.unique(member[len(member) - _run_count(last_row[0]) :], return_inverse=True)
        unfinished, finished = found[:, growing], np.delete(found, growing, axis=1)
        counts += np.bincount(finished[_LABEL], minlength=256)
        listed = _largest(np.hstack([listed, finished]))
    counts += np.bincount(unfinished[_LABEL], minlength=256)
    listed, objects = _largest(np.hstack([listed, unfinished])), {}
    for label, name in names.items():
        own = listed[:, listed[_LABEL] == label]
        area = None if not pixel_size_um else (own[_PIXELS] - own[_FLAGGED]) * (pixel_size_um / 1000) ** 2
        centre = (own[[_SUM_X, _SUM_Y]] / own[_PIXELS]).T
        objects[name] = Objects(int(counts[label]), own[_PIXELS], own[_FLAGGED], area, centre, own[_LEFT:].T)
    return objects


def _run_count(row: NDArray[np.uint8]) -> int:
    return int(np.count_nonzero((row > 0) & (row != np.r_[0, row[:-1]])))


def _runs(rows: NDArray[np.uint8], flagged: NDArray[np.bool_], top: int) -> tuple[NDArray[np.int64], Any, Any]:
    """The (figure, run) figures of each run of one label along a row, and the pairs of runs that touch."""
    width = rows.shape[1] + 1
    flat = np.pad(rows, ((0, 0), (0, 1))).reshape(-1)
    changes = flat != np.r_[np.uint8(0), flat[:-1]]
    edges = np.flatnonzero(changes)
    filled = np.flatnonzero(flat[edges])
    starts, lengths = edges[filled], edges[filled + 1] - edges[filled]
    run_at = np.cumsum(changes & (flat > 0), dtype=np.int32) - 1
    y, x = np.divmod(starts, width)
    y += top
    spoilt = np.flatnonzero(np.pad(flagged & (rows[1:] > 0), ((1, 0), (0, 1))))
    figures = [flat[starts], lengths, np.bincount(run_at[spoilt], minlength=len(starts))]
    figures += [lengths * (2 * x + lengths - 1) // 2, lengths * y, x, y, x + lengths, y + 1]
    upper, lower = [], []
    # Where two runs touch, the one that starts later has its first pixel over, under or aslant of the other.
    for step in (width, width + 1, -width, -width + 1):
        there = starts - step
        own = np.flatnonzero((there >= 0) & (there < len(flat)))
        own = own[flat[there[own]] == flat[starts[own]]]
        upper.append(own)
        lower.append(run_at[there[own]])
    return np.array(figures, np.int64), np.concatenate(upper), np.concatenate(lower)


def _roots(count: int, first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.intp]:
    """The lowest node that each is joined to, by hooking and pointer jumping (Shiloach and Vishkin 1982)."""
    roots = np.arange(count)
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(further := roots[roots], roots):
            roots = further
        first, second = roots[first], roots[second]
        first, second = first[first != second], second[first != second]
    return roots


def _largest(found: NDArray[np.int64]) -> NDArray[np.int64]:
    """The `MAX_LISTED` largest of each label, in falling order."""
    order = np.argsort((found[_LABEL] << 48) - found[_PIXELS], kind="stable")
    labels = found[_LABEL, order]
    return found[:, order[np.arange(len(order)) - np.searchsorted(labels, labels) < MAX_LISTED]]
