"""Whether the frames of one average show the same thing."""

import math
from collections import deque
from itertools import product

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.engine.shake import Shake
from bandrig.analysis.frames.averaging import MIN_FRAMES, Upset
from bandrig.analysis.frames.sampling import cells, mismatch, sample, thumbnail
from bandrig.drivers.interfaces import Frame

WINDOW = 16
CELL = 4
CHANGE_FACTOR = 4.0
CHANGE_FLOOR_SHARE = 0.01
MOST_BLACK_FLOORS = 3.0
JUMP_FACTOR = 8.0
JUMP_FLOOR = 0.005
MOVED_PX = 0.15
OTHER_PICTURE = 0.02
TREND_SIGMAS = 12.0
LATE_SIGMAS, LATE_SHARE = 5.0, 0.002


def _by_cell(sampled: NDArray[np.float32]) -> NDArray[np.float32]:
    """(cell, pixel)."""
    cut = cells(sampled, CELL)
    return np.ascontiguousarray(cut.reshape(-1, cut.shape[2]))


def _gain_and_offset(
    earlier: NDArray[np.float32], means: NDArray[np.float32], dim: float
) -> tuple[float, float, float]:
    """From one frame's cell means to the next's: the lamp's change, and the black level's. Most cells decide.

    The last is the share of its counts by which a glint may depart from that.
    """
    order = np.argsort(earlier)
    dark, light = order[: max(order.size // 8, 1)], order[order.size // 2 :]
    (low, low_rise), (high, high_rise) = (
        [float(np.sort(each[part])[part.size // 2]) for each in (earlier, means - earlier)] for part in (dark, light)
    )
    # An even picture cannot tell the two apart, and the darker it is, the likelier is the black level.
    even = high - low <= 0.2 * high + dim
    # No black level lifts the dark parts so far: they were missing from the earlier frame.
    torn = low_rise - high_rise > max((high - low) / 2, MOST_BLACK_FLOORS * dim)
    more = high_rise / (high + dim) if even or torn else (high_rise - low_rise) / (high - low)
    return 1 + more, high_rise - more * high, abs(more) * even


class Steadiness:
    """Compares each frame with the one before, on a sample of its pixels.

    It needs no noise model: each cell of the image is judged by how much it changes between most other frames.
    """

    def __init__(self, full_scale: int, rippling: bool = False, suspect_frames: int = 0) -> None:
        """Under a `rippling` lamp each row has its own level in each frame, and those cancel in the mean.

        The first `suspect_frames` may still have the exposure of the shot before.
        """
        self._rippling, self._full_scale, self._suspect_frames = rippling, full_scale, suspect_frames
        self._shake: Shake | None = None
        self._contrast = self._rows = np.empty(0, np.float32)
        self._floor = CHANGE_FLOOR_SHARE * full_scale
        self._earliest: list[Frame] = []
        self._latest: deque[Frame] = deque(maxlen=2)
        self._previous: NDArray[np.float32] | None = None
        self._changes: deque[NDArray[np.float32]] = deque(maxlen=WINDOW)
        self._changed_share = 0.0
        self._levels: list[float] = []
        self._steps: list[float] = []
        self._step_error = 0.0
        self._level_noise = 0.0

    def add(self, frame: Frame) -> None:
        """Take in the next frame."""
        sampled = sample(frame)
        if self._shake is None:
            self._shake, self._rows = Shake(frame), sampled.mean(axis=1, keepdims=True) + 1
            self._contrast = _by_cell(self._shake.contrast)
        if self._rippling:
            sampled *= self._rows / (sampled.mean(axis=1, keepdims=True) + 1)
        now, step_px = _by_cell(sampled), self._shake.add(frame, sampled)
        if len(self._earliest) < 2:
            self._earliest.append(frame)
        self._latest.append(frame)
        self._levels.append(float(now.mean(dtype=np.float64)))
        if self._previous is not None:
            ones = np.full(now.shape[1], 1 / now.shape[1], np.float32)
            means, earlier = now @ ones, self._previous @ ones
            ratios = (means + 1) / (earlier + 1)
            low, ratio, high = np.sort(ratios)[[ratios.size // 4, ratios.size // 2, ratios.size * 3 // 4]]
            # Near black, a few counts of a wandering black level are a large share, but no jump.
            lit = self._levels[-2] / (self._levels[-2] + self._floor)
            self._steps.append(abs(math.log1p(lit * (float(ratio) - 1))))
            self._step_error = lit * float(high - low) / np.sqrt(ratios.size)
            gain, offset, doubt = _gain_and_offset(earlier, means, self._floor)
            change = np.minimum(gain * self._previous + offset, self._full_scale) - now
            # A clipped pixel follows neither the lamp nor the black level: it says only that the light was no less.
            change = np.where(self._previous >= self._full_scale, np.maximum(change, 0), np.abs(change))
            self._level_noise += float(np.vdot(change, change)) / (2 * change.size**2)
            excused = np.float32(step_px) * self._contrast
            if doubt * self._full_scale > self._floor:
                excused += doubt * np.abs(self._previous - self._levels[-2])
            self._keep(change, excused)
            if len(self._steps) % (WINDOW // 2) == 0 and len(self._changes) == WINDOW:
                self._judge_window()
        self._previous = now

    def _keep(self, change: NDArray[np.float32], excused: NDArray[np.float32] | float = 0.0) -> None:
        unexplained = np.sort(change - excused, axis=1)
        # The third largest: a cosmic ray or a blinking pixel does not count.
        self._changes.append(np.stack([change.max(axis=1), unexplained[:, -min(3, change.shape[1])]]))

    def _judge_window(self) -> None:
        largest, third = np.stack(self._changes, axis=1)
        usual = np.sort(largest, axis=0)[len(largest) // 4]
        changed = third.max(axis=0) > CHANGE_FACTOR * usual + self._floor
        self._changed_share = max(self._changed_share, float(changed.mean()))

    @property
    def flicker_counts(self) -> float:
        """The standard error that changes of the whole frame's level give to the mean level."""
        count = len(self._levels)
        if count < 2:
            return 0.0
        variance, noise = float(np.var(self._levels, ddof=1)), self._level_noise / (count - 1)
        return float(np.sqrt((variance - noise) / count)) if variance > 4 * noise else 0.0

    @property
    def trend_counts(self) -> float:
        """How far the level rose steadily from the first frame to the last. Zero if flicker could explain it."""
        if len(self._levels) < 2 * MIN_FRAMES:
            return 0.0
        (slope, _), covariance = np.polyfit(np.arange(len(self._levels)), self._levels, 1, cov=True)
        return float(slope * (len(self._levels) - 1)) if slope**2 > TREND_SIGMAS**2 * covariance[0, 0] else 0.0

    @property
    def shake_px(self) -> float:
        """The standard deviation of the picture's place, each way."""
        return self._shake.spread_px if self._shake else 0.0

    def _began_apart(self, count: int) -> bool:
        """Whether the first frames' level is not the others'. That shows amid more scatter than a single step does."""
        early, late = np.split(np.array(self._levels), [count])
        if not late.size:
            return False
        step, variance = early.mean() - late.mean(), (early.var() * early.size + late.var() * late.size)
        variance *= (1 / early.size + 1 / late.size) / (len(self._levels) - 2)
        harmful = abs(step) * count / len(self._levels) > LATE_SHARE * self._full_scale
        return bool(harmful and step**2 > LATE_SIGMAS**2 * variance)

    def upset(self) -> Upset | None:
        """What went wrong, if anything."""
        if len(self._levels) < MIN_FRAMES:
            return None
        assert self._shake
        first, last = self._earliest[0], self._latest[-1]
        if len(self._changes) == 2:
            # A bad middle frame is in both steps, so only the step from the first to the last shows what is usual.
            ratio = (self._levels[2] + 1) / (self._levels[0] + 1)
            self._keep(np.abs(_by_cell(sample(last) - np.float32(ratio) * sample(first))))
        usual = sorted(self._steps)[(len(self._steps) - 1) // 2] / 0.6745
        if max(self._steps) > JUMP_FACTOR * max(usual, self._step_error) + JUMP_FLOOR:
            return "level"
        if any(self._began_apart(count + 1) for count in range(self._suspect_frames)):
            return "level"
        if self._shake.bumped:
            return "moved"
        self._judge_window()
        if not self._changed_share:
            return None
        if self.shake_px > 2 * MOVED_PX:
            return "moved"
        from bandrig.analysis.registration import measure_alignment

        found = measure_alignment(first.astype(np.float32), last.astype(np.float32))
        if found is None:
            # A plain picture cannot be aligned either, but ends as it began, even if the frame at one end is torn.
            pairs = (each for each in product(self._earliest, self._latest) if each[0] is not each[1])
            other = all(mismatch(*map(thumbnail, each))[1] > OTHER_PICTURE for each in pairs)
            return "moved" if self._changed_share > 0.1 and other else "foreign"
        return "moved" if found.alignment.worst_px(first.shape) > MOVED_PX + found.uncertainty_px else "foreign"
