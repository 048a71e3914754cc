"""A white's blotches as the steps over their rims, which can be told apart where the blotches themselves overlap."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells

Array = NDArray[np.float64]

SIDE = 128
CELL = 3
MOST_RIM_CELLS = 1024
RIM_TOLERANCE, RIM_REACH = 0.25, 0.3
"""One rim's steps agree to this share of their size, over this share of the frame."""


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


def summed_along_rims(values: NDArray[Any], steps: Array) -> Array:
    """At each cell of a rim, the sum of the values on the same rim. That keeps apart blotches that overlap.

    Two cells are on one rim if their steps are as large, and point as they would on one circle through both.
    """
    down, across = (summed_around((each + np.roll(each, 1, axis)) / 2, 1.5) for axis, each in enumerate(steps))
    slopes = (down + 1j * across).astype(np.complex64)
    sizes = np.abs(slopes) * ((values != 0) | steps.any(axis=0) & (np.abs(slopes) > 0.1 * np.abs(slopes).max()))
    at = np.nonzero(sizes > max(np.sort(sizes, axis=None)[-MOST_RIM_CELLS - 1 :][0], 1e-6))
    places, slopes = (at[0] + 1j * at[1]).astype(np.complex64), slopes[at]
    chords = places[:, None] - places
    apart = np.abs(chords)
    # A circle's slopes at the two ends of a chord mirror each other. Between neighbours, the chord is too coarse.
    mirrored = np.where(apart < 2.5, slopes[:, None], -np.square(chords / apart.clip(1)) * slopes[:, None].conj())
    misfit = np.square(np.abs(mirrored - slopes) / np.hypot.outer(sizes[at], sizes[at]) / RIM_TOLERANCE)
    sums = np.zeros(values.shape)
    sums[at] = np.exp(-misfit - np.square(apart / (RIM_REACH * min(values.shape))) / 2) @ values[at]
    return sums


def spread(values: NDArray[Any]) -> float:
    """The standard deviation of values about zero, which a few rims among them do not swell."""
    return 1.4826 * float(np.median(np.abs(values.ravel()[:: values.size // 2048 | 1])))
