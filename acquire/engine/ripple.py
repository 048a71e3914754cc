"""Finding a lamp's ripple on the white, and the exposure or the timing that cancels it.

A rolling shutter turns ripple into stripes. Where the frame rate divides its frequency they stand still, and no number
of frames averages them out. They move only from one start of the camera to the next, so that is what is compared.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.shots import Shot
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.quality.ripple import LEAST_BURSTS, likely_periods_ms, ripple_counts

HARMLESS = 0.002
CURED = 0.15
"""Of one frame's ripple. Averaging alone leaves more of a flicker that has no period."""
MAINS_PERIODS_MS = (1000 / 100, 1000 / 120, 1000 / 50, 1000 / 60)
ANY_PERIOD_MS = 47.3
"""Where the period cannot be found, frames are at least spread at random over it."""
WORTH_STAGGERING = 1.8
"""Frames that are spread at random no longer show their flicker, so that must gain this factor."""
PAUSES_MS = (0.0, 2.13, 3.71, 1.29, 5.57)
"""They share no period with any usual lamp."""
SURE_ROUNDS = 3
"""Of those pauses, before ripple is called harmless. Five starts may all miss a dimmer's short gap."""
LONGEST_MS = 500.0
"""A longer exposure averages any ripple out by itself."""
SCANNED = 24
NUDGES = (0.12, 0.06, 0.03, 0.015, 0.007)
"""The shares of a period by which a whole number of them is lengthened and shortened, to refine it."""
PEAK_SHARE = 0.97


@dataclass(frozen=True)
class Steadied:
    """A shot, and the share of its level by which ripple still changes a row of its mean.

    Attributes:
        stripes: The part of `left` that differs from row to row.
        peak_share: The brightest part of any frame, over full scale.
    """

    shot: Shot
    left: float = 0.0
    stripes: float = 0.0
    peak_share: float = 0.0


@dataclass
class _Lamp:
    """What has been learnt of one lamp. A steady lamp costs fifteen frames at a few exposures.

    Attributes:
        period_ms: The last that cancelled its ripple.
    """

    engine: Engine
    period_ms: float | None = None
    _steady_ms: list[float] = field(default_factory=list)
    _ripples: bool = False
    _flickers: bool = False
    _searched_ms: float = -1.0

    def steadied(self, shot: Shot, fixed: bool, afresh: bool) -> Steadied:
        exposure_ms, state = shot.exposure_ms or 0.0, self.engine.camera_state()
        # One steady exposure may have been whole periods by chance.
        known = len(set(self._steady_ms)) > 1 and exposure_ms > min(self._steady_ms) / 2
        if not (self._ripples or afresh) and (known or exposure_ms in self._steady_ms or exposure_ms > LONGEST_MS):
            return Steadied(shot)
        fixed |= shot.exposure_ms is None or state.exposure_range_ms is None
        with self.engine.holding(shot):
            if (single := self._tried(shot, 1, SURE_ROUNDS)).left <= HARMLESS:
                self._steady_ms.append(exposure_ms)
                return Steadied(shot)
            self._ripples = True
            found = self._cured(shot, single, fixed)
            for _ in range(0 if fixed else 4):
                # Metering may have missed the crests.
                if found.peak_share < PEAK_SHARE or not found.shot.exposure_ms or not self.period_ms:
                    break
                shorter_ms = self.engine.set_exposure(0.85 * found.shot.exposure_ms)
                found = self._cured(replace(shot, exposure_ms=shorter_ms), single, fixed)
        return found

    def _cured(self, shot: Shot, single: Steadied, fixed: bool) -> Steadied:
        # Stripes that move would average out, but could not be told from a fault of the frames.
        best = None if single.stripes > HARMLESS else self._tried(shot, min(shot.frames, LEAST_BURSTS), SURE_ROUNDS)
        # Frames that differ at random average out as the root of their number, and no timing does better.
        at_random = best and best.left < WORTH_STAGGERING * single.left / math.sqrt(min(shot.frames, LEAST_BURSTS))
        if best and (best.left <= HARMLESS or (at_random and self._flickers)):
            return best
        enough, tries = max(HARMLESS / 2, CURED * single.left), list[tuple[float, float]]()
        for period_ms in self._periods_ms(shot):
            for cure in self._cures(shot, period_ms, fixed):
                frames = min(shot.frames, LEAST_BURSTS) if cure.stagger_ms else 1
                left = self._tried(cure, frames).left
                tries += [(left, period_ms)] * bool(cure.stagger_ms)
                # Again and for longer, since the best of many tries may be luck.
                if (
                    left <= min(enough, best.left if best else 1)
                    and (again := self._tried(cure, frames, SURE_ROUNDS)).left <= enough
                ):
                    again = again if again.stripes <= HARMLESS or cure.stagger_ms else self._staggered(cure, period_ms)
                    if best is None or again.left < best.left:
                        best, self.period_ms = again, period_ms
                    if best.left <= HARMLESS:
                        return best
        if best and best.left <= enough:
            return best
        # Flicker on top of a ripple may have hidden every cure, so the likeliest are measured for longer.
        periods_ms = [ANY_PERIOD_MS] * (not at_random) + [period_ms for _, period_ms in sorted(tries)[:2]]
        spread = [self._staggered(shot, each, SURE_ROUNDS) for each in periods_ms]
        if best and all(best.left < WORTH_STAGGERING * each.left for each in spread):
            self._flickers = bool(at_random)
            return best
        return min(spread, key=lambda each: each.left)

    def _staggered(self, shot: Shot, period_ms: float, rounds: int = 1) -> Steadied:
        return self._tried(replace(shot, stagger_ms=period_ms), min(shot.frames, LEAST_BURSTS), rounds)

    def _periods_ms(self, shot: Shot) -> Iterator[float]:
        """Those to try, the cheapest to find first."""
        if self.period_ms:
            yield self.period_ms
            yield self._refined(shot, self.period_ms)
        if self._searched_ms < 0:
            yield from MAINS_PERIODS_MS
        # A longer exposure holds more periods, and so shows them better.
        if (shot.exposure_ms or 0) > 1.7 * self._searched_ms:
            self._searched_ms = shot.exposure_ms or 0
            if shot.exposure_ms and self.engine.camera_state().exposure_range_ms:
                for period_ms in self._scan(shot, shot.exposure_ms):
                    yield period_ms
                    yield self._refined(shot, period_ms)

    def _refined(self, shot: Shot, period_ms: float) -> float:
        """The nearby period whose whole number within the shot's exposure leaves the least ripple."""
        periods = math.floor((shot.exposure_ms or 0) / period_ms + 0.01)
        if not (periods and self.engine.camera_state().exposure_range_ms):
            return period_ms

        @cache
        def left(exposure_ms: float) -> float:
            return self._tried(replace(shot, exposure_ms=exposure_ms), 1).left

        best_ms = periods * period_ms
        for step in NUDGES:
            best_ms = min((best_ms + side * step * period_ms for side in (0, 1, -1)), key=left)
        return best_ms / periods

    def _scan(self, shot: Shot, longest_ms: float) -> list[float]:
        """By exposures, which a camera keeps exactly, and not by the moments at which its frames arrive."""
        points = []
        for wanted_ms in longest_ms * np.linspace(1, 0.15, SCANNED) ** 2.3:
            exposure_ms = self.engine.set_exposure(wanted_ms)
            points.append((exposure_ms, ripple_counts(self._repeats(replace(shot, exposure_ms=exposure_ms), 1)[0])))
        return likely_periods_ms(*np.array(points).T)

    def _cures(self, shot: Shot, period_ms: float, fixed: bool) -> Iterator[Shot]:
        if not fixed and (periods := math.floor((shot.exposure_ms or 0) / period_ms + 0.01)):
            shot = replace(shot, exposure_ms=self.engine.set_exposure(periods * period_ms))
            yield shot
        if shot.frames > 1:
            yield replace(shot, stagger_ms=period_ms)

    def _tried(self, shot: Shot, frames: int, rounds: int = 1) -> Steadied:
        means, peak = self._repeats(shot, frames, rounds)
        full_scale = self.engine.camera_state().full_scale
        # In a dim picture, a wandering black level would pass for ripple.
        level, levelled = (
            max(float(means.mean()), full_scale / 4),
            means / np.maximum(means.mean(axis=(1, 2), keepdims=True), 1) * means.mean(),
        )
        return Steadied(shot, ripple_counts(means) / level, ripple_counts(levelled) / level, peak / full_scale)

    def _repeats(self, shot: Shot, frames: int, rounds: int = 1) -> tuple[NDArray[np.float32], float]:
        """The means of some repeats, and the level of the brightest part of any frame."""
        means, peak = [], 0.0
        for pause_ms in PAUSES_MS * rounds:
            self.engine.clock.sleep(pause_ms / 1000)
            with self.engine.streaming(replace(shot, frames=frames, phase=shot.phase and "ripple")) as stream:
                pictures = [sample(frame) for frame in stream]
            means.append(np.mean(pictures, axis=0))
            pixels = np.array(pictures)[:, :, ::4].reshape(len(pictures), -1)
            peak = max(peak, float(np.sort(pixels)[:, pixels.shape[1] * 99 // 100].max()))
        return np.array(means), peak


class Ripples:
    """What one sitting on the white has learnt of each lamp."""

    def __init__(self, engine: Engine) -> None:
        self._lamps = defaultdict[object, _Lamp](lambda: _Lamp(engine))

    def _of(self, shot: Shot) -> _Lamp:
        # A dimmer pulses at one level and not at another.
        return self._lamps[shot.pose.beam]

    def steadied(self, shot: Shot, fixed: bool = False, afresh: bool = False) -> Steadied:
        """A lit shot of the white, cut to whole periods unless its exposure is `fixed`, or else staggered.

        A lamp that was steady at such exposures is looked at again only if `afresh`.
        """
        return self._of(shot).steadied(shot, fixed, afresh)

    def period_ms(self, shot: Shot) -> float | None:
        """That of the shot's lamp, if it has been found to have one."""
        return self._of(shot).period_ms
