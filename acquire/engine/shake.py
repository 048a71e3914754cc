"""How far each frame lies from the first, by the slopes at a sample of their pixels."""

import math

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import sample, sample_slices
from bandrig.drivers.interfaces import Frame

STEEPEST = 2048
EXPLAINS = 0.15
"""A shift counts if it explains this share of what is left, noise included."""
BUMP_PX, BUMP_FACTOR = 0.15, 6.0
SLOPE_SHARE = 0.88
"""Differences over two pixels see about this much of a sharp picture's slope."""
MOST_PX = 1.0
"""Slopes cannot measure more."""
SLIGHT_PX = 0.3
"""A step so small may be real although it explains little."""


class Shake:
    """Follows the picture through a shot, to a few hundredths of a pixel.

    Attributes:
        contrast: At each sampled pixel, the range of its neighbours. A step of a pixel changes it by no more.
    """

    def __init__(self, first: Frame) -> None:
        near, far = _neighbourhoods(first, 1), _neighbourhoods(first, 2)
        highest = np.maximum(near.max(axis=(0, 1)), far.max(axis=(0, 1)))
        lowest = np.minimum(near.min(axis=(0, 1)), far.min(axis=(0, 1)))
        self.contrast: NDArray[np.float32] = (highest - lowest).astype(np.float32)
        # The middle one of three, since a hot pixel has slopes that do not move.
        steps = (near[2], near[0]), (near[:, 2], near[:, 0])
        slopes = np.stack([_middle(*np.subtract(*each, dtype=np.float32)) for each in steps]).reshape(2, -1)
        self._at = np.argpartition(np.square(slopes).sum(axis=0), -min(STEEPEST, slopes.shape[1]))[-STEEPEST:]
        self._first = near[1, 1].ravel()[self._at].astype(np.float32)
        self._pixels = [
            np.arange(size)[part][at]
            for size, part, at in zip(
                first.shape, sample_slices(first.shape), np.unravel_index(self._at, self.contrast.shape), strict=True
            )
        ]
        self._slopes = self._slopes_in(first)
        self._fits: list[tuple[float, ...]] = []
        self._least_left = math.inf

    def _slopes_in(self, frame: Frame) -> NDArray[np.float64]:
        (rows, columns), (bottom, right) = self._pixels, np.subtract(frame.shape, 1)
        ahead = frame[np.minimum(rows + 1, bottom), columns], frame[rows, np.minimum(columns + 1, right)]
        behind = frame[np.maximum(rows - 1, 0), columns], frame[rows, np.maximum(columns - 1, 0)]
        return np.asarray(np.subtract(ahead, behind, dtype=np.float64) / 2)

    def add(self, frame: Frame, sampled: NDArray[np.float32]) -> float:
        """Take in a frame and its sample, and return how far it may have moved since the one before."""
        now = sampled.ravel()[self._at]
        # The mean of both frames' slopes holds for twice the distance that either does. The level and the offset are
        # fitted too, or flicker would pass for a shift.
        slopes, change = (self._slopes + self._slopes_in(frame)) / 2, now - self._first
        design = np.column_stack([*slopes, self._first + now, np.ones(now.size)])
        fit = np.linalg.lstsq(design.T @ design, design.T @ change, rcond=1e-14)[0]
        self._fits.append((*fit[:2], (fit[:2] @ slopes).var(), (change - design @ fit).var()))
        if len(self._fits) > 1:
            self._least_left = min(self._least_left, self._fits[-1][3])
        last = np.array(self._fits[-2:])
        fitted_px, placed_px = (math.dist(each[0], each[-1]) for each in (last[:, :2], self._places(last)))
        # A jump that the places leave out must not explain the frames' change either, or nothing would report it.
        return min(fitted_px, max(placed_px, SLIGHT_PX))

    @property
    def places(self) -> NDArray[np.float64]:
        """(frame, 2), against the first."""
        return self._places(np.array(self._fits))

    def _places(self, fits: NDArray[np.float64]) -> NDArray[np.float64]:
        """Noise, foreign pixels and a long jump all give some fit too, but it explains little."""
        moved, left = fits[:, 2], fits[:, 3]
        sure = moved > np.maximum(left - self._least_left, max(EXPLAINS, 16 / self._at.size) * left) + 1e-6
        return np.asarray(fits[:, :2] * sure[:, None])

    @property
    def spread_px(self) -> float:
        """The standard deviation of the picture's place, each way. It blurs the mean as a Gaussian of that sigma."""
        return SLOPE_SHARE * float(np.sqrt(np.var(self.places, axis=0).mean()))

    @property
    def bumped(self) -> bool:
        """Whether it moved once, which a second attempt cures, or further than can be measured."""
        steps_px = np.sort(np.linalg.norm(np.diff(self.places, axis=0), axis=1))
        return (
            bool(steps_px[-1] > BUMP_PX + BUMP_FACTOR * steps_px[len(steps_px) * 3 // 4 - 1])
            or self.spread_px > MOST_PX
        )


def slight_shift_px(before: Frame, now: Frame) -> tuple[float, float]:
    """Roughly how far a picture has moved, up to about a pixel. A few glints are enough. Zero if nothing shows it."""
    shake = Shake(before)
    for frame in (before, now):
        shake.add(frame, sample(frame))
    down, right = (-SLOPE_SHARE * shake.places[1]).tolist()
    return down, right


def _neighbourhoods(frame: Frame, reach: int) -> Frame:
    """(3, 3, row, column), the pixels at this distance around those of the frame's sample."""
    down, across = (
        np.clip(np.arange(size)[at] + reach * np.arange(-1, 2)[:, None], 0, size - 1)
        for at, size in zip(sample_slices(frame.shape), frame.shape, strict=True)
    )
    return np.array([[lines.take(each, axis=1) for each in across] for lines in (frame[each] for each in down)])


def _middle(one: NDArray[np.float32], two: NDArray[np.float32], three: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.maximum(np.minimum(one, two), np.minimum(np.maximum(one, two), three)))
