"""Which differences between two aligned pictures are more than noise and misalignment can explain.

A pixel's difference is pooled with its neighbours' to lower the noise. What misalignment adds does not average out, so
it is allowed for apart: as a share of the contrast nearby, which is learnt from the picture's own strong edges.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from bandrig.analysis.comparison.laying import Placing, Plane

_RINGS = 3
"""Resampling rings this many of the coarser picture's pixels from an edge."""
_STRIP_PIXELS = 1 << 17
_LEARNING_STRIPS = 4
_LEAST_POOL_PX, _WIDEST_POOL_PX = 5, 15
_UNCANCELLED = 0.4
"""Misalignment errs both ways within a pool, so only this share of its worst case is left. A blur's halo does not."""
_NOISE_LEVELS = 8
_MOST_EDGE_SHARE = 0.6
_SAME_PAINT = 0.04
_BLACK_SHARE = 0.05
"""The least change that counts stops falling below this share of the picture's brighter values."""


@dataclass(frozen=True, eq=False)
class BandPair:
    """One band of both cubes on one grid. Neither is NaN where `usable`. `noise` is that of their difference."""

    before: Plane
    after: Plane
    noise: Plane | None
    usable: NDArray[np.bool_]


class Marks:
    """The evidence of change in each pixel, gathered band by band."""

    def __init__(self, placing: Placing, bands: int, least_share: float) -> None:
        shape, self._least_share, self._uncertainty_px = placing.shape, least_share, placing.uncertainty_px
        self._rings = round(_RINGS / min(max(placing.zoom, 0.35), 1) + abs(placing.blur_px))
        self._uncancelled = 1.0 if placing.blur_px else _UNCANCELLED
        # Chance alone then marks about one pixel in 20,000, however many bands there are.
        self._sigmas = math.sqrt(2 * math.log(4000 * bands))
        self._alone, self._pooled = np.zeros(shape, bool), np.zeros(shape, bool)
        self._belonging = np.zeros(shape, np.float32)
        self._near_edge, self._parted = np.zeros(shape, bool), np.zeros((2, *shape), bool)
        """Where an edge can hide the least change, and where a pixel's paint is not that below it, or to its right."""

    @property
    def changed(self) -> NDArray[np.bool_]:
        """True where a pixel changed by its own evidence, or its neighbourhood did and it resembles that."""
        likely = self._pooled & (self._belonging > 0)
        # Where noise leaves a pixel's own evidence weak, its eight neighbours decide.
        votes = uniform_filter(likely.astype(np.float32), 3) * 9 - likely
        marked = self._pooled & (self._belonging + 0.75 * (votes - 5) > 0)
        # Beside an edge a pixel cannot speak for itself, so it goes with the paint that it is a part of.
        silent, (down, right) = self._near_edge & (self._belonging > -1), ~self._parted
        for _ in range(_RINGS):
            reached = np.zeros_like(marked)
            for source, target, joined in ((marked, reached, down), (marked.T, reached.T, right.T)):
                target[1:] |= source[:-1] & joined[:-1]
                target[:-1] |= source[1:] & joined[:-1]
            marked |= reached & silent
        return np.asarray(self._alone | marked)

    def add(self, pair: BandPair) -> float:
        """Weigh one band. Returns the least change, as a share, that it can show in an even area of a usual value."""
        if not pair.usable.any():
            return math.nan
        allowance = _Allowance(pair, self._uncertainty_px, self._rings)
        usual = self._sigmas * allowance.usual_noise_share
        pool_px = min(
            max(2 * math.ceil(usual / max(self._least_share, 0.002) / 2) + 1, _LEAST_POOL_PX), _WIDEST_POOL_PX
        )
        for rows, within, wide in _strips(pair.before.shape, self._rings + pool_px // 2):
            change, noise, edge = allowance.of(wide)
            least = self._least_share * np.maximum(np.abs(pair.before[wide]), allowance.black)
            weight = pair.usable[wide] * np.square(allowance.unit) / (noise * noise + edge * edge)
            total = uniform_filter(weight, pool_px) + np.float32(1e-20)
            pooled, pooled_edge, pooled_least = (
                uniform_filter(weight * each, pool_px) / total for each in (change, edge, np.nan_to_num(least))
            )
            pooled_noise = np.sqrt(np.abs(uniform_filter(np.square(weight * noise), pool_px))) / (total * pool_px)
            size = np.abs(pooled)
            found = (size > np.maximum(pooled_least, self._uncancelled * pooled_edge + self._sigmas * pooled_noise)) & (
                edge < 4 * size
            )
            found &= pair.usable[wide]
            # The log of how much likelier the pixel's own difference is with its neighbours' change than with none.
            belonging = found * (change - pooled / 2) * pooled / (noise * noise + edge * edge)
            alone = pair.usable[wide] & (np.abs(change) > np.maximum(least, 2 * edge + (self._sigmas + 1) * noise))
            before, step = pair.before[wide], _SAME_PAINT * np.abs(pair.before[wide]) + 1.5 * noise
            for axis in (0, 1):
                self._parted[axis, rows] |= ~(np.abs(np.roll(before, -1, axis) - before) < step)[within]
            self._near_edge[rows] |= (pair.usable[wide] & (edge > least / 2))[within]
            self._alone[rows] |= alone[within]
            self._pooled[rows] |= found[within]
            self._belonging[rows] += belonging[within]
        return max(usual / pool_px, self._least_share)


class _Allowance:
    """What noise and misalignment add to one band's differences."""

    def __init__(self, pair: BandPair, uncertainty_px: float, rings: int) -> None:
        self._pair, self._rings = pair, rings
        strips = [wide for *_, wide in _strips(pair.before.shape, rings) if pair.usable[wide].any()]
        strips = strips[:: -(-len(strips) // _LEARNING_STRIPS)]
        usable = np.vstack([pair.usable[wide] for wide in strips])
        before, after = (np.vstack([each[wide] for wide in strips]) for each in (pair.before, pair.after))
        change, level = np.where(usable, after - before, 0), np.where(usable, (after + before) / 2, 0)
        self.unit = np.float32(np.percentile(np.abs(level[usable][::7]), 90) or 1)
        self.black = np.float32(_BLACK_SHARE * self.unit)
        contrasts = _contrasts(before, after, usable, rings)
        self._levels, self._noises = _noise_by_level(change, level, usable, contrasts[0])
        noise = np.vstack([self._noise(wide) for wide in strips])
        self.usual_noise_share = float(np.median((noise / np.maximum(np.abs(level), self.black))[usable][::7]))
        self._shares, inner = [], np.zeros_like(level)
        for ring, contrast in enumerate(contrasts):
            # The pixels that have a strong edge at this distance, and none nearer.
            beside = usable & (contrast > 30 * noise) & (contrast > 0.15 * self.unit) & (inner < contrast / 8)
            ratios = (np.abs(change[beside]) - 2 * noise[beside]) / contrast[beside]
            share = float(np.percentile(ratios, 97)) if ratios.size > 50 else 0.0
            bound = np.clip((uncertainty_px - ring) / 2, 0, 1)
            self._shares.append(np.float32(max(min(share, _MOST_EDGE_SHARE / (1 + ring) ** 2), bound)))
            inner = contrast

    def of(self, rows: slice) -> tuple[Plane, Plane, Plane]:
        """The difference in these rows, its standard deviation from noise, and the most that edges add to it."""
        before, after, usable = self._pair.before[rows], self._pair.after[rows], self._pair.usable[rows]
        noise = self._noise(rows)
        edge = np.zeros_like(noise)
        for share, contrast in zip(self._shares, _contrasts(before, after, usable, self._rings), strict=True):
            # Noise alone gives neighbours about this much contrast.
            np.maximum(edge, share * (contrast - 3.5 * noise), out=edge)
        return np.where(usable, after - before, np.float32(0)), noise, edge

    def _noise(self, rows: slice) -> Plane:
        """The stated noise, or the scatter that the difference shows at the pixel's level where that is more."""
        pair = self._pair
        level = np.where(pair.usable[rows], (pair.before[rows] + pair.after[rows]) / 2, 0)
        noise = np.fmax(np.interp(level, self._levels, self._noises).astype(np.float32), 1e-5 * self.unit)
        return noise if pair.noise is None else np.fmax(noise, np.where(pair.usable[rows], pair.noise[rows], 0))


def _noise_by_level(
    change: Plane, level: Plane, usable: NDArray[np.bool_], contrast: Plane
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Some levels, and the scatter of the difference at each. Pixels two apart share no noise, even if resampled."""
    both = usable[:, 2:] & usable[:, :-2]
    if not both.any():
        return np.zeros(1), np.zeros(1)
    step = max(int(both.sum()) // 40_000, 1)
    steps, levels, contrasts = (
        each[both][::step] for each in (np.abs(change[:, 2:] - change[:, :-2]), level[:, 2:], contrast[:, 1:-1])
    )
    found = []
    for part in np.array_split(np.argsort(levels), min(_NOISE_LEVELS, len(levels) // 200 + 1)):
        even = part[contrasts[part] <= 3 * np.percentile(contrasts[part], 20)]
        # Unlike a median, a mean of the smaller steps is not zero for whole numbers.
        small = np.minimum(steps[even], np.percentile(steps[even], 90))
        found.append((np.median(levels[part]), small.mean() / (0.756 * math.sqrt(2))))
    return np.array(found)[:, 0], np.array(found)[:, 1]


def _contrasts(before: Plane, after: Plane, usable: NDArray[np.bool_], rings: int) -> list[Plane]:
    """The range of values within 1, 2, 3... pixels. An edge that only one picture has is change, so the less counts."""
    ends = np.where(usable, np.stack([before, -before, after, -after]), np.float32(-np.inf))
    contrasts = []
    for _ in range(rings):
        for axis in (1, 2):
            source, ends = np.moveaxis(ends, axis, 0), ends.copy()
            spread = np.moveaxis(ends, axis, 0)
            np.maximum(spread[1:], source[:-1], out=spread[1:])
            np.maximum(spread[:-1], source[1:], out=spread[:-1])
        contrasts.append(np.maximum(np.minimum(ends[0] + ends[1], ends[2] + ends[3]), 0))
    return contrasts


def _strips(shape: tuple[int, ...], rim: int) -> Iterator[tuple[slice, slice, slice]]:
    """Runs of rows, their place within the same with a rim, and that wider run."""
    step = max(_STRIP_PIXELS // shape[1], 8 * rim)
    for start in range(0, shape[0], step):
        top = max(start - rim, 0)
        yield slice(start, start + step), slice(start - top, start - top + step), slice(top, start + step + rim)
