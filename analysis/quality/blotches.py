"""A white's blotches as the steps over their rims, which can be told apart where the blotches themselves overlap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells

Array = NDArray[np.float64]

SIDE = 128
CELL = 3


def reduced(image: NDArray[Any]) -> NDArray[np.float32]:
    """A sample, binned to about 128 pixels, so that a rim is as wide in any frame."""
    return np.asarray(cells(image, max(round(min(image.shape) / SIDE), 1)).mean(axis=2))


def by_cell(small: NDArray[Any]) -> NDArray[np.float32]:
    """The means of a `reduced` image on the grid of all maps of blotches."""
    return np.asarray(cells(small, CELL).mean(axis=2))


def steps_of(levels: NDArray[Any]) -> Array:
    """(2, row, column), from each cell to the next one down and across. They are zero at the far edges."""
    return np.array(
        [np.diff(levels, axis=0, append=levels[-1:]), np.diff(levels, axis=1, append=levels[:, -1:])], float
    )


def from_steps(steps: Array) -> Array:
    """The map whose steps are nearest to these, and whose median is zero. Cosines diagonalise Poisson's equation."""
    sources = np.diff(steps[0], axis=0, prepend=0) + np.diff(steps[1], axis=1, prepend=0)
    (down, of_rows), (across, of_columns) = (_cosines(size) for size in sources.shape)
    scales = of_rows[:, None] + of_columns
    scales[0, 0] = np.inf
    levels = down.T @ (down @ sources @ across.T / scales) @ across
    return np.asarray(levels - np.median(levels))


def _cosines(size: int) -> tuple[Array, Array]:
    """An orthonormal basis by rows, and what the second difference multiplies each by."""
    frequencies = np.pi * np.arange(size) / size
    basis = np.cos(np.outer(frequencies, np.arange(size) + 0.5))
    return basis / np.linalg.norm(basis, axis=1, keepdims=True), 2 * np.cos(frequencies) - 2


def summed_around(image: NDArray[Any], sigma: float) -> NDArray[np.float32]:
    """Sums under a Gaussian whose peak is 1. For so small an image, two products cost less than importing scipy."""
    down, across = (
        np.exp(-np.square(np.subtract.outer(at, at) / np.float32(sigma)).clip(max=50) / 2)
        for at in (np.arange(size, dtype=np.float32) for size in image.shape)
    )
    return np.asarray(down @ image.astype(np.float32) @ across)


def spread(values: NDArray[Any]) -> float:
    """The standard deviation of values about zero, which a few rims among them do not swell."""
    return 1.4826 * float(np.median(np.abs(values.ravel()[:: values.size // 2048 | 1])))
