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
