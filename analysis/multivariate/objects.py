"""The connected objects of each class, found strip by strip from runs of pixels, so that memory stays small."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.series.threads import in_threads

MAX_LISTED = 1000
"""Of each class, this many of the largest objects are listed. All are counted."""

Figures = NDArray[np.int64]
"""(figure, object), in the following order."""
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
    owners, to_beat = np.empty(0, np.intp), np.zeros(256, np.int64)
    for pieces in in_threads(lambda strip: _pieces(*strip, to_beat), _overlapping(strips)):
        before, figures = unfinished.shape[1], np.hstack([unfinished, pieces.figures])
        found, member = _joined(figures, _roots(figures.shape[1], owners, before + pieces.first_row))
        growing, owners = np.unique(member[before + pieces.last_row], return_inverse=True)
        unfinished, finished = found[:, growing], np.delete(found, growing, axis=1)
        counts += pieces.small + np.bincount(finished[_LABEL], minlength=256)
        listed = _largest(np.hstack([listed, finished]))
        sizes = np.bincount(listed[_LABEL], minlength=256)
        # A thread may still see the earlier bar, which only keeps more than it need.
        to_beat[sizes == MAX_LISTED] = listed[_PIXELS, sizes.cumsum()[sizes == MAX_LISTED] - 1]
    counts += np.bincount(unfinished[_LABEL], minlength=256)
    listed, objects = _largest(np.hstack([listed, unfinished])), {}
    for label, name in names.items():
        own = listed[:, listed[_LABEL] == label]
        area = None if not pixel_size_um else (own[_PIXELS] - own[_FLAGGED]) * (pixel_size_um / 1000) ** 2
        centre = (own[[_SUM_X, _SUM_Y]] / own[_PIXELS]).T
        objects[name] = Objects(int(counts[label]), own[_PIXELS], own[_FLAGGED], area, centre, own[_LEFT:].T)
    return objects


def _overlapping(strips: Iterable[tuple[NDArray[np.uint8], NDArray[np.bool_]]]) -> Iterator[tuple[Any, Any, int]]:
    """Each strip's labels after the row above them, its flags, and the number of that row."""
    top, above = -1, None
    for labels, flagged in strips:
        yield np.vstack([np.zeros_like(labels[:1]) if above is None else above, labels]), flagged, top
        top, above = top + len(labels), labels[-1:]


class _Pieces(NamedTuple):
    """The objects of one strip.

    Attributes:
        figures: Of those that may go on in another strip, or may be listed.
        first_row, last_row: Which of those each labelled pixel of that row belongs to.
        small: By label, the number of the others. A noisy image has millions.
    """

    figures: Figures
    first_row: NDArray[np.intp]
    last_row: NDArray[np.intp]
    small: NDArray[np.intp]


def _pieces(rows: NDArray[np.uint8], flagged: NDArray[np.bool_], top: int, to_beat: NDArray[np.int64]) -> _Pieces:
    """From the runs of one label along a row. The first row adds no pixels: it only ties the strip to the last."""
    width = rows.shape[1] + 1
    flat, starts, run_at, roots = _runs(rows)
    labels, lengths = flat[starts], np.diff(starts, append=len(flat))
    first_row, last_row = (run_at[row][flat[row] > 0] for row in (slice(width), slice(-width, None)))
    wanted = np.bincount(roots, lengths, len(roots)) > to_beat.take(labels)
    wanted[roots[first_row]] = wanted[roots[last_row]] = True
    wanted &= labels > 0
    small = np.bincount(labels, (roots == np.arange(len(roots))) & ~wanted, 256).astype(np.intp)

    runs = np.flatnonzero(wanted[roots])
    y, x = np.divmod(starts[runs], width)
    spoilt = run_at[np.flatnonzero(np.pad(flagged & (rows[1:] > 0), ((1, 0), (0, 1))))]
    pixels, right, y = lengths[runs] * (y > 0), x + lengths[runs], y + top
    sums = [pixels, np.bincount(spoilt, minlength=len(roots))[runs], pixels * (x + right - 1) // 2, pixels * y]
    figures = np.array([labels[runs], *sums, x, y, right, y + 1], np.int64)
    found, member = _joined(figures, np.searchsorted(runs, roots[runs]))
    return _Pieces(found, member[np.searchsorted(runs, first_row)], member[np.searchsorted(runs, last_row)], small)


def object_numbers(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    """(row, column): each pixel's object, from 1 in reading order, or 0. SciPy's `label`, without its slow import."""
    flat, starts, run_at, roots = _runs(mask.astype(np.uint8))
    numbers = np.cumsum((roots == np.arange(len(roots))) & (flat[starts] > 0))[roots] * flat[starts]
    return np.asarray(numbers[run_at].reshape(len(mask), -1)[:, :-1])


def _runs(rows: NDArray[np.uint8]) -> tuple[NDArray[Any], ...]:
    """The rows end to end with a 0 after each; each run's start; each pixel's run; and each run's `_roots`."""
    flat = np.pad(rows, ((0, 0), (0, 1))).reshape(-1)
    begins = np.r_[True, flat[1:] != flat[:-1]]
    starts, run_at = np.flatnonzero(begins), np.cumsum(begins, dtype=np.int32) - np.int32(1)
    pairs = (run_at[pixels].astype(np.intp) for pixels in _touching(flat, begins, rows.shape[1] + 1))
    return flat, starts, run_at, _roots(len(starts), *pairs)


def _touching(flat: NDArray[np.uint8], begins: NDArray[np.bool_], width: int) -> tuple[NDArray[np.intp], ...]:
    """An upper and a lower pixel for every two runs of a label that touch, in rows that each end with a 0."""
    upper, lower = flat[:-width], flat[width:]
    straight = np.flatnonzero((begins[:-width] | begins[width:]) & (upper == lower) & (lower > 0))
    # Runs that touch only at a corner meet where both rows change their label.
    corner = (begins[:-width] & begins[width:])[1:]
    falling = np.flatnonzero(corner & (upper[:-1] == lower[1:]) & (lower[1:] > 0))
    rising = np.flatnonzero(corner & (upper[1:] == lower[:-1]) & (upper[1:] > 0))
    return np.r_[straight, falling, rising + 1], np.r_[straight, falling + 1, rising] + width


def _joined(figures: Figures, roots: NDArray[np.intp]) -> tuple[Figures, NDArray[np.intp]]:
    """The figures of the objects that these parts make up, and the object of each part."""
    leads = roots == np.arange(len(roots))
    member, found, others = (np.cumsum(leads) - 1)[roots], figures.compress(leads, axis=1), np.flatnonzero(~leads)
    for join, total, part in zip(_JOINED, found, figures, strict=True):
        join.at(total, member[others], part[others])
    return found, member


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


def _largest(found: Figures) -> Figures:
    """The `MAX_LISTED` largest of each label, in falling order."""
    order = np.argsort((found[_LABEL] << 48) - found[_PIXELS], kind="stable")
    labels = found[_LABEL, order]
    return found[:, order[np.arange(len(order)) - np.searchsorted(labels, labels) < MAX_LISTED]]
