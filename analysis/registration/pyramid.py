"""A pair of bands at ever coarser sampling, and the first rough shift between them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

TOP_SIDE_PX = 181
"""Binning stops at about this size, where comparing whole frames takes a few milliseconds."""
LEAST_SIDE_PX = 48
LIKELY_SHIFT_PX = 30
"""A rival match further off than this counts for less, so that a chart's own pitch does not make it ambiguous."""
FAR_WEIGHT = 0.7
RIVAL_SHARE = 0.85


@dataclass(frozen=True, eq=False)
class Level:
    """Two images binned by `factor`. A pixel is unusable where it is not finite, or where `valid` is false."""

    reference: NDArray[np.float32]
    band: NDArray[np.float32]
    valid: NDArray[np.bool_] | None
    factor: int = 1

    def binned(self, step: int) -> "Level":
        """The level that is `step` times coarser."""
        touched = None if self.valid is None else _bin_sum(self.valid.view(np.uint8), step) < step**2
        reference, band = (_bin_mean(image, step, self.valid, touched) for image in (self.reference, self.band))
        return Level(reference, band, None, self.factor * step)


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


def pyramid(level: Level) -> list[Level]:
    """The level and those above it, finest first."""
    shape = level.reference.shape
    side = math.sqrt(shape[0] * shape[1])
    for step in (4, 2):
        if side > TOP_SIDE_PX * step / 2 and min(shape) >= LEAST_SIDE_PX * step:
            return [level, *pyramid(level.binned(step))]
    return [level]


def _edges(image: NDArray[np.float32], valid: NDArray[np.bool_] | None) -> NDArray[np.complex64]:
    """Each edge's strength, with twice its angle, so that dark-to-light and light-to-dark are the same edge."""
    if valid is not None:
        image = np.where(valid, image, np.float32(np.nan))
    smooth = image[1:] + image[:-1]
    smooth = smooth[:, 1:] + smooth[:, :-1]
    gradient = (smooth[1:-1, 2:] - smooth[1:-1, :-2]) + 1j * (smooth[2:, 1:-1] - smooth[:-2, 1:-1])
    gradient[~np.isfinite(gradient)] = 0
    strength = np.abs(gradient)
    # A few glints must not outweigh the scene, so strength levels off at a few times its mean.
    gradient /= np.sqrt(strength * (strength + 4 * strength.mean())) + np.float32(1e-20)
    field = gradient * gradient
    return np.asarray(field - field.mean(), np.complex64)


def rough_shift(level: Level) -> NDArray[np.float64] | None:
    """The shift in full-size pixels at which the edges coincide best, or None where no one shift stands out."""
    first, second = (_edges(image, level.valid) for image in (level.reference, level.band))
    reach = [size // 4 for size in first.shape]
    padded = [-(-(size + more) // 32) * 32 for size, more in zip(first.shape, reach, strict=True)]
    product = np.fft.fft2(second, padded) * np.fft.fft2(first, padded).conj()
    down, across = (np.arange(-more, more + 1) for more in reach)
    match = np.fft.ifft2(product).real[np.ix_(down, across)]
    # What unrelated images of these spectra would give by chance (Parseval).
    chance = np.linalg.norm(product) / product.size / math.sqrt(2)

    inner = match[1:-1, 1:-1]
    around = np.maximum(np.maximum(match[:-2], match[2:]), match[1:-1])
    rows, columns = np.nonzero(inner >= np.maximum(np.maximum(around[:, :-2], around[:, 2:]), around[:, 1:-1]))
    if not rows.size:
        return None
    far = np.maximum(np.abs(down[rows + 1]), np.abs(across[columns + 1])) > LIKELY_SHIFT_PX / level.factor + 1
    heights = inner[rows, columns] * np.where(far, FAR_WEIGHT, 1)
    best, *others = np.argsort(-heights)[:2]
    if not heights[best] > 2 * chance or (others and heights[others[0]] > RIVAL_SHARE * heights[best]):
        return None
    row, column = rows[best] + 1, columns[best] + 1
    shift = down[row] + _vertex(match[row - 1 : row + 2, column])
    return np.asarray(level.factor * np.array([shift, across[column] + _vertex(match[row, column - 1 : column + 2])]))


def _vertex(three: NDArray[Any]) -> float:
    before, peak, after = map(float, three)
    return (after - before) / (2 * (2 * peak - before - after) or 1)
