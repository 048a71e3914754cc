"""Cheap summaries of a large image, from an even sample of its pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SIDE = 256


def sample_slices(shape: tuple[int, ...]) -> tuple[slice, slice]:
    """The rows and the columns of an image's `sample`."""
    down, across = (max(size // SIDE, 1) for size in shape)
    return slice(down // 2, None, down), slice(across // 2, None, across)


def sample(image: NDArray[Any]) -> NDArray[np.float32]:
    """About 256 × 256 evenly spread pixels, or all of a smaller image."""
    return np.array(image[sample_slices(image.shape)], np.float32)


def cells(image: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """The image cut into squares, as (cell row, cell column, pixel). What is left over at the edges is dropped."""
    high, wide = (min(side, size) for size in image.shape)
    rows, columns = image.shape[0] // high, image.shape[1] // wide
    cut = image[: rows * high, : columns * wide].reshape(rows, high, columns, wide)
    return cut.transpose(0, 2, 1, 3).reshape(rows, columns, high * wide)


def thumbnail(image: NDArray[Any]) -> NDArray[np.float32]:
    """About 32 × 32 local means, in which noise is small."""
    sampled = sample(image)
    return np.asarray(cells(sampled, min(max(min(sampled.shape) // 16, 1), 8)).mean(axis=2))


def contrast(small: NDArray[np.float32]) -> float:
    """The standard deviation of a thumbnail over its mean. Noise alone gives a black picture none."""
    values = small[np.isfinite(small)]
    return float(values.std() / max(values.mean(), 0.01)) if values.size else 0.0


def mismatch(small: NDArray[np.float32], other: NDArray[np.float32]) -> tuple[float, float]:
    """The gain from one thumbnail to another, and the RMS difference that it leaves, as a share of the second's RMS.

    Both are NaN where either picture is empty.
    """
    known = np.isfinite(small + other)
    first, second = small[known].astype(np.float64), other[known].astype(np.float64)
    if not (first.sum() > 0 and second.sum() > 0):
        return np.nan, np.nan
    gain = float(second.sum() / first.sum())
    return gain, float(np.linalg.norm(second - gain * first) / np.linalg.norm(second))
