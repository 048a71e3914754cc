"""Contiguous blocks for cross-validation. Neighbouring pixels are too alike to test each other."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.moments import Moments
from bandrig.analysis.multivariate.selection import Box, Selection, area, split_rows
from bandrig.analysis.multivariate.targets import Target
from bandrig.analysis.multivariate.validation import about_mean_of

LOPSIDED = 0.75
"""With more than this share of y's sum of squares in one block, the others cannot teach a model what y is."""


MAX_SAMPLES = 5000

BlockOf = Callable[[Box], NDArray[Any]]
"""Gives the number of the block of each pixel in a box of whole rows of the selection."""


def by_classes(selection: Selection, folds: int, target: Target) -> BlockOf:
    """Blocks that each hold a contiguous run of every class, so that none holds a whole class out."""
    rows, columns = selection.box

    def members(part: Box) -> NDArray[np.bool_]:
        found = np.asarray(target.read(part) == 1)
        return found if selection.mask is None else found & (np.asarray(selection.mask[part]) > 0).ravel()

    count, width = len(target.levels), columns.stop - columns.start
    by_row = [members(part).reshape(count, -1, width).sum(axis=2) for part in split_rows(selection.box, count)]
    above = np.cumsum(np.hstack([np.zeros((count, 1), int), *by_row]), axis=1)

    def block_of(part: Box) -> NDArray[Any]:
        blocks = np.zeros(area(part), np.uint8)
        for inside, before in zip(map(np.flatnonzero, members(part)), above, strict=True):
            blocks[inside] = (before[part[0].start - rows.start] + np.arange(len(inside))) * folds // max(before[-1], 1)
        return blocks

    return block_of


def by_samples(selection: Selection, folds: int, target: Target) -> tuple[int, BlockOf] | None:
    """Where y is a mosaic of level areas, their number, and blocks that cut through none. Otherwise None.

    A block that held part of a sample would be predicted from the rest of that sample, whatever its value.
    """
    tallies: dict[float, NDArray[np.float64]] = {}
    width = selection.box[1].stop - selection.box[1].start
    for part in split_rows(selection.box, 16):
        y = target.read(part)[0]
        known = (
            np.isfinite(y)
            if selection.mask is None
            else np.isfinite(y) & (np.asarray(selection.mask[part]) > 0).ravel()
        )
        starts = np.flatnonzero(known & np.r_[True, y[1:] != y[:-1]])
        if len(starts) > np.count_nonzero(known) / 2:
            return None
        at = np.flatnonzero(known)
        values, which = np.unique(y[at], return_inverse=True)
        if max(len(values), len(tallies)) > MAX_SAMPLES:
            return None
        level = y[at] == y[np.maximum(at - 1, 0)]
        sums = [
            np.bincount(which, each, len(values)) for each in (None, level, at // width + part[0].start, at % width)
        ]
        for value, found in zip(values.tolist(), np.transpose(sums), strict=True):
            tallies[value] = tallies.get(value, 0) + found
    if not 3 <= len(tallies) <= MAX_SAMPLES:
        return None
    values = np.array(sorted(tallies))
    pixels, level, down, across = np.transpose([tallies[value] for value in values.tolist()])
    if np.median(level / pixels) < 0.5:
        return None
    blocks = np.zeros(len(values) + 1, np.uint8)
    blocks[np.lexsort((across / pixels, down / pixels))] = (
        np.arange(len(values)) * min(folds, len(values)) // len(values)
    )
    return len(values), lambda part: blocks[np.searchsorted(values, target.read(part)[0])]


def by_pixels(selection: Selection, folds: int) -> list[Box]:
    """Blocks with about equal numbers of unmasked pixels."""
    if selection.mask is not None:
        return _weighted(selection, folds, lambda part: np.ones(area(part), bool), 4)
    height, width = (part.stop - part.start for part in selection.box)
    return _cut(selection.box, np.full(height, width), np.full(width, height), folds)


def is_lopsided(blocks: Sequence[Moments], total: Moments, bands: int) -> bool:
    """Whether y, or one of its classes, varies almost only in one block, as the mask of a small spot does."""
    squares = np.array([about_mean_of(block, total).diagonal()[bands:] for block in blocks])
    return bool((squares > LOPSIDED * squares.sum(axis=0)).any())


def by_variation(selection: Selection, folds: int, target: Target, total: Moments) -> list[Box]:
    """Blocks with about equal shares of y's sum of squares, in which each class counts alike."""
    bands = len(selection.bands)
    mean, std = total.mean[bands:, None], total.std[bands:, None]

    def squares(part: Box) -> NDArray[Any]:
        scaled = (target.read(part) - mean) / np.where(std > 0, std, np.inf)
        return np.asarray(np.nan_to_num((scaled**2).sum(axis=0), posinf=0))

    return _weighted(selection, folds, squares, 4 * len(mean))


def _weighted(selection: Selection, folds: int, weight: Callable[[Box], NDArray[Any]], cost: int) -> list[Box]:
    by_row, by_column = [], np.zeros(selection.box[1].stop - selection.box[1].start)
    for part in split_rows(selection.box, cost):
        weights = weight(part).reshape(-1, len(by_column))
        if selection.mask is not None:
            weights = weights * (np.asarray(selection.mask[part]) > 0)
        by_row.append(weights.sum(axis=1))
        by_column += weights.sum(axis=0)
    return _cut(selection.box, np.concatenate(by_row), by_column, folds)


def _cut(box: Box, by_row: NDArray[Any], by_column: NDArray[Any], folds: int) -> list[Box]:
    rows, columns = box
    # Whole rows are read fastest, so only a flat strip is cut the other way.
    used_rows, used_columns = (int((each > each.max() / 1000).sum()) for each in (by_row, by_column))
    upright = used_columns > used_rows and (used_columns > 4 * used_rows or used_rows < folds)
    running = np.cumsum(by_column if upright else by_row)
    cuts = np.searchsorted(running, running[-1] * np.arange(1, folds) / folds, side="right")
    start = (columns if upright else rows).start
    runs = [slice(start + a, start + b) for a, b in pairwise(sorted({0, *cuts.tolist(), len(running)}))]
    return [(rows, run) if upright else (run, columns) for run in runs]


def boxes_around(inner: Box, outer: Box) -> list[Box]:
    """Boxes that cover `outer` but for `inner`."""
    (rows, columns), (all_rows, all_columns) = inner, outer
    boxes = [
        (slice(all_rows.start, rows.start), all_columns),
        (rows, slice(all_columns.start, columns.start)),
        (rows, slice(columns.stop, all_columns.stop)),
        (slice(rows.stop, all_rows.stop), all_columns),
    ]
    return [box for box in boxes if area(box)]
