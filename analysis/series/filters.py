"""Three small filters. Importing SciPy's would take as long as joining a dozen tiles does."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def _runs(image: NDArray[Any], side: int, combine: np.ufunc) -> NDArray[Any]:
    """Each square of an odd side combined into one value, with the rim repeated. Runs double, so few passes do."""
    image = np.pad(image, side // 2, mode="edge")
    for _ in range(2):
        count, total, start = len(image) - side + 1, None, 0
        for bit in range(side.bit_length()):
            if bit:
                image = combine(image[: -(1 << bit - 1)], image[1 << bit - 1 :])
            if side >> bit & 1:
                part, start = image[start : start + count], start + (1 << bit)
                total = part if total is None else combine(total, part)
        assert total is not None
        image = total.T
    return image


def box_max(image: NDArray[Any], side: int) -> NDArray[Any]:
    """The greatest value in the square round each pixel. Its side is odd."""
    return _runs(image, side, np.maximum)


def box_mean(image: NDArray[np.float32], side: int) -> NDArray[np.float32]:
    """The mean of the square round each pixel. Its side is odd."""
    return np.asarray(_runs(image, side, np.add) / np.float32(side**2))


def smoothed(image: NDArray[np.float32]) -> NDArray[np.float32]:
    """Weighted 1 4 6 4 1 each way, which is a Gaussian of one pixel."""
    image = np.pad(image, 2, mode="edge")
    for _ in range(4):
        image = image[1:] + image[:-1]
        image = image[:, 1:] + image[:, :-1]
    return image / np.float32(256)
