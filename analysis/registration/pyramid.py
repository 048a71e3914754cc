"""A pair of bands at ever coarser sampling."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

TOP_SIDE_PX = 181
"""Binning stops at about this size, where comparing whole frames takes a few milliseconds."""
LEAST_SIDE_PX = 48


@dataclass(frozen=True, eq=False)
class PyramidLevel:
    """Two images binned by `factor`. A pixel is unusable where it is not finite, or where `valid` is false."""

    reference: NDArray[np.float32]
    band: NDArray[np.float32]
    valid: NDArray[np.bool_] | None
    factor: int = 1

    def binned(self, step: int) -> "PyramidLevel":
        """The level that is `step` times coarser."""
        touched = None if self.valid is None else _bin_sum(self.valid.view(np.uint8), step) < step**2
        reference, band = (_bin_mean(image, step, self.valid, touched) for image in (self.reference, self.band))
        return PyramidLevel(reference, band, None, self.factor * step)

    def middle(self) -> "PyramidLevel":
        """The part round the centre that is no larger than the top of a pyramid."""
        part = tuple(slice(max((size - TOP_SIDE_PX) // 2, 0), (size + TOP_SIDE_PX) // 2) for size in self.band.shape)
        return PyramidLevel(
            self.reference[part], self.band[part], None if self.valid is None else self.valid[part], self.factor
        )


def _bin_sum(image: NDArray[Any], step: int) -> NDArray[Any]:
    rows, columns = (size // step for size in image.shape)
    tall = image[: rows * step].reshape(rows, step, -1).sum(axis=1, dtype=image.dtype)
    return np.asarray(sum(tall[:, start : columns * step : step] for start in range(step)))


def _bin_mean(
    image: NDArray[np.float32], step: int, valid: NDArray[np.bool_] | None, touched: NDArray[np.bool_] | None
) -> NDArray[np.float32]:
    """A bin does without a few bad pixels. With more than a quarter of them it is NaN."""
    mean = _bin_sum(image, step) / np.float32(step**2)
    bad = ~np.isfinite(mean) if touched is None else touched | ~np.isfinite(mean)
    if bad.any():
        where = np.nonzero(bad)

        def blocks(array: NDArray[Any]) -> NDArray[Any]:
            return sliding_window_view(array, (step, step))[::step, ::step][where]

        values = blocks(image)
        good = np.isfinite(values) if valid is None else np.isfinite(values) & blocks(valid)
        count = good.sum(axis=(1, 2))
        mean[where] = np.where(count >= 0.75 * step**2, np.where(good, values, 0).sum(axis=(1, 2)) / count, np.nan)
    return np.asarray(mean)


def pyramid(level: PyramidLevel) -> list[PyramidLevel]:
    """The level and those above it, finest first."""
    shape = level.reference.shape
    side = math.sqrt(shape[0] * shape[1])
    for step in (4, 2):
        if side > TOP_SIDE_PX * step / 2 and min(shape) >= LEAST_SIDE_PX * step:
            return [level, *pyramid(level.binned(step))]
    return [level]
