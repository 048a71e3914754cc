"""Cheap summaries of a large image, from an even sample of its pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

SIDE = 256


def sample(image: NDArray[Any]) -> NDArray[np.float32]:
    """About 256 × 256 evenly spread pixels, or all of a smaller image."""
    down, across = (max(size // SIDE, 1) for size in image.shape)
    return np.array(image[down // 2 :: down, across // 2 :: across], np.float32)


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
