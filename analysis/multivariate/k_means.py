"""k-means on a sample of pixels. It is written here because importing a library's takes longer than running it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.moments import Floats


def first_highest(rows: NDArray[Any], highest: NDArray[Any] | None = None) -> NDArray[np.uint8]:
    """`argmax` over at most 255 rows, or their number for NaN. NumPy's goes column by column, several times slower."""
    countdown = np.arange(len(rows), 0, -1, dtype=np.uint8)[:, None]
    reached = (rows == (rows.max(axis=0) if highest is None else highest)).view(np.uint8)
    return np.asarray(len(rows) - (reached * countdown).max(axis=0), np.uint8)


def squares(points: Floats, centres: Floats) -> Floats:
    """(point, centre) squared distances."""
    found: Floats = points @ (-2 * centres.T)
    found += np.einsum("pc,pc->p", points, points)[:, None]
    found += (centres**2).sum(axis=1)
    return np.maximum(found, 0, out=found)


def k_means(points: Floats, count: int, rng: np.random.Generator, rounds: int = 40) -> tuple[float, Floats]:
    """From a k-means++ start, on (point, variable) values: the sum of squares, and the centres."""
    columns, centres = np.ascontiguousarray(points.T), np.empty((count, points.shape[1]))
    nearest, own = np.ones(len(points)), np.einsum("cp,cp->p", columns, columns)
    for index, draw in enumerate(rng.random(count)):
        running = np.cumsum(nearest)
        centres[index] = points[np.searchsorted(running, draw * running[-1])]
        apart = np.maximum(own - 2 * (centres[index] @ columns) + centres[index] @ centres[index], 0)
        nearest = np.minimum(nearest, apart) if index else apart
    return settled(points, centres, rounds)


def settled(points: Floats, start: Floats, rounds: int = 40) -> tuple[float, Floats]:
    """Lloyd's iteration from given centres."""
    columns, centres, count = np.ascontiguousarray(points.T), start.copy(), len(start)
    labels = np.full(len(points), 255, np.uint8)
    for _ in range(rounds):
        before, labels = labels, first_highest(centres @ columns - (centres**2).sum(axis=1)[:, None] / 2)
        index = labels.astype(np.intp)
        sizes = np.bincount(index, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(index, column, count) for column in columns])
        np.divide(sums, sizes, out=centres, where=sizes > 0)
        if np.count_nonzero(labels != before) <= len(points) // 1000:
            break
    return float(((columns - centres.T[:, labels]) ** 2).sum()), centres
