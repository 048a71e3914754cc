"""One picture from several exposures of it, each weighted by its noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]

KNEE_SHARE = 0.97
"""A sensor bends just under its full scale, so a value above this share of it gives way to a shorter exposure's."""
CLAIMED_ERROR = 0.02
"""How far the ratio of two stated exposures is trusted. Shutters add time, cameras round, and lamps drift."""
DARK_ERROR_COUNTS = 0.3
"""What rounding and a drifting dark leave in a mean of many pixels."""
_SAMPLES = 1 << 18


@dataclass(frozen=True, eq=False)
class Bracket:
    """The mean of some frames at one exposure.

    Attributes:
        signal: In counts above the dark of that exposure.
        clipped: Where any frame was at full scale.
        headroom: The counts from the dark to full scale.
        variance: Of one frame, where several were taken.
    """

    signal: Image
    clipped: NDArray[np.bool_]
    exposure_ms: float
    headroom: float
    frames: int = 1
    variance: Image | None = None

    @property
    def usable(self) -> NDArray[np.bool_]:
        """Where it is linear."""
        return ~self.clipped & (self.signal < KNEE_SHARE * self.headroom)


@dataclass(frozen=True, eq=False)
class Merged:
    """Brackets as one picture, in the counts of the first.

    Attributes:
        variance: Of `signal` itself, or None where no bracket had one.
        clipped: Where even the shortest exposure clipped, so that the value is only a lower bound.
        ratios: The light that each bracket gathered over that of the first, as measured.
        ratio_errors: Their standard errors, as shares.
    """

    signal: Image
    variance: Image | None
    clipped: NDArray[np.bool_]
    ratios: NDArray[np.float64]
    ratio_errors: NDArray[np.float64]


def merge_brackets(brackets: Sequence[Bracket]) -> Merged:
    """Merge exposures of one scene. Each pixel is the mean of those in which it is linear, by inverse variance."""
    order = np.argsort([-each.exposure_ms for each in brackets])
    ratios, errors = np.ones(len(brackets)), np.zeros(len(brackets))
    for longer, shorter in pairwise(order):
        ratio, error = exposure_ratio(brackets[longer], brackets[shorter])
        ratios[shorter], errors[shorter] = ratios[longer] * ratio, np.hypot(errors[longer], error)
    ratios, errors = ratios / ratios[0], np.sqrt(np.abs(errors**2 - errors[0] ** 2))
    floor, slope = _noise_line(brackets)
    shortest = brackets[order[-1]]
    # The weights come from one estimate for all, since a weight that followed its own value's noise would bias it.
    level = shortest.signal / np.float32(ratios[order[-1]])
    for index in order[-2::-1]:
        level = np.where(brackets[index].usable, brackets[index].signal / np.float32(ratios[index]), level)
    total, weights = np.zeros_like(level), np.zeros_like(level)
    for bracket, ratio in zip(brackets, ratios.astype(np.float32), strict=True):
        weight = bracket.frames * ratio**2 / (floor + slope * ratio * np.maximum(level, 0))
        if bracket is not shortest:
            weight *= bracket.usable
        else:
            weight *= bracket.usable | ~np.any([each.usable for each in brackets], axis=0)
        total += weight * bracket.signal / ratio
        weights += weight
    known = any(each.variance is not None for each in brackets)
    clipped = np.all([each.clipped for each in brackets], axis=0)
    return Merged(total / weights, 1 / weights if known else None, clipped, ratios, errors)


def exposure_ratio(longer: Bracket, shorter: Bracket) -> tuple[float, float]:
    """The light that `shorter` gathered over that of `longer`, and its standard error as a share.

    It is measured on the bright pixels that are linear in both. Where those are too few, the stated exposures count.
    """
    claimed = shorter.exposure_ms / longer.exposure_ms
    # Charge spills from a clipped pixel into its neighbours.
    spilt = np.pad(~longer.usable, 1)
    spilt = spilt[2:] | spilt[1:-1] | spilt[:-2]
    fit = shorter.usable & ~(spilt[:, 2:] | spilt[:, 1:-1] | spilt[:, :-2]) & (longer.signal > 0.02 * longer.headroom)
    long, short = (_some(each.signal[fit]).astype(np.float64) for each in (longer, shorter))
    if len(long) < 16:
        return claimed, CLAIMED_ERROR
    # In the brighter half, an error of the dark matters least.
    bright = long >= np.median(long)
    long, short = long[bright], short[bright]
    # What moved or flickered between the two is left out.
    misfit = short - np.median(short / long) * long
    steady = np.abs(misfit) <= 8 * np.median(np.abs(misfit)) + 1
    ratio = float(short[steady].sum() / long[steady].sum())
    if not ratio > 0:
        return claimed, CLAIMED_ERROR
    error = float(np.linalg.norm((short - ratio * long)[steady]) / short[steady].sum())
    error = float(np.hypot(error, DARK_ERROR_COUNTS / short[steady].mean()))
    trust = CLAIMED_ERROR**2 / (CLAIMED_ERROR**2 + error**2)
    return claimed * (ratio / claimed) ** trust, error * trust**0.5


def _some(values: NDArray[Any]) -> NDArray[Any]:
    return values[:: len(values) // _SAMPLES + 1]


def _noise_line(brackets: Sequence[Bracket]) -> tuple[np.float32, np.float32]:
    """One frame's variance in the dark, and its rise with each count. A few frames' own variance is too rough."""
    known = [
        (each.signal[fit], each.variance[fit])
        for each in brackets
        if each.variance is not None
        for fit in [each.usable]
    ]
    signal, variance = (np.concatenate([_some(pair[side]) for pair in known] or [np.empty(0)]) for side in (0, 1))
    if len(signal) < 64:
        # Only the proportion matters then, and this is a usual sensor's.
        return np.float32(0.005 * brackets[0].headroom), np.float32(1)
    groups = np.array_split(np.argsort(signal), 16)
    levels, spreads = (np.array([each[group].mean() for group in groups]) for each in (signal, variance))
    spreads = np.maximum(spreads, 1 / 12)
    floor, slope = np.linalg.lstsq(np.column_stack([1 / spreads, levels / spreads]), np.ones(16))[0]
    return np.float32(max(floor, 1 / 12)), np.float32(max(slope, 0))
