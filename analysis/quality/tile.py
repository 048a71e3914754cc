"""What a white tile has put into the flat field: its smudges and grain, and the stripes of a pulsing lamp.

Two witnesses tell them from the sensor's own pattern and from dust in the optics, which the flat field is right to
hold. A second white has the tile's marks elsewhere. And the corrected object has them reversed.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggrid2d, legvander2d
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells
from bandrig.analysis.quality.regions import Regions, by_region

Image = NDArray[np.float32]
Array = NDArray[np.float64]

CELL, PARTS = 4, 3
LEAST_SIDE = 32
NEGLIGIBLE = 0.002
SMUDGE, SMUDGE_SIGMAS = 0.015, 4.0
WORTH_MENDING = 0.005
DARKEST = 0.03
"""The logarithm of a lower reflectance is mostly noise."""


@dataclass(frozen=True, eq=False)
class TileMarks:
    """The mean square, as a share of the white, of what does not belong in a flat field."""

    smudges: Regions
    grain: Regions

    @staticmethod
    def none() -> "TileMarks":
        """Those of a perfect tile."""
        nothing = by_region(np.zeros((1, 1)))
        return TileMarks(nothing, nothing)


@dataclass(frozen=True, eq=False)
class WhitePair:
    """What a second white shows of the first.

    Attributes:
        marks, mended: The first's, as it is and after `mend`.
        stripes: The RMS by which their rows differ.
        weights: A coarse map of the second's share in the mended white. None if mending is not worth while.
    """

    marks: TileMarks
    mended: TileMarks
    stripes: float = 0.0
    weights: Array | None = None

    def mend(self, first: Image, second: Image) -> Image:
        """The better of two whites at each place, or their mean. Both are less their darks, and at one level."""
        assert self.weights is not None
        nearest = (
            np.arange(size) * coarse // size for size, coarse in zip(first.shape, self.weights.shape, strict=True)
        )
        return np.asarray(first + self.weights.astype(np.float32)[np.ix_(*nearest)] * (second - first))


def compare_whites(first: Image, second: Image, noise_variance: float, positions: int) -> WhitePair:
    """From samples of two whites less their darks. The first is the mean of the tile in some `positions`.

    `noise_variance` is that of their ratio.
    """
    lit = _lit(first) & _lit(second)
    if min(first.shape) < LEAST_SIDE or lit.mean() < 0.25:
        return WhitePair(TileMarks.none(), TileMarks.none())
    ratio = np.log(np.where(lit, second, 1) / np.where(lit, first, 1))
    ratio = np.where(lit, ratio - np.median(ratio[lit][::7]), 0)
    if ratio[lit].var() - noise_variance < NEGLIGIBLE**2:
        return WhitePair(TileMarks.none(), TileMarks.none())
    stripes = _stripes(ratio)
    if stripes > NEGLIGIBLE / 2:
        ratio = (ratio - np.median(ratio, axis=1, keepdims=True)) * lit
    smooth = _smooth(ratio, lit, 2)
    rest = cells((ratio - smooth) * lit, CELL)
    coarse, shading = rest.mean(axis=2), cells(smooth, CELL).mean(axis=2)
    limit = max(SMUDGE, SMUDGE_SIGMAS * 1.4826 * float(np.median(np.abs(coarse))))
    in_first, in_second = (_grown(side * coarse > limit) for side in (1, -1))
    clean = ~(in_first | in_second)
    both = float(np.square(rest[clean] if clean.any() else rest).mean())
    grain = max(both - 1.1 * noise_variance, 0) / (1 + positions)
    # Nothing says which of the two had the object's shading.
    of_shading = by_region(np.square(shading - shading.mean()) / 2)
    marks = TileMarks(of_shading + by_region(np.square(np.expm1(coarse)) * in_first), by_region(np.full((1, 1), grain)))
    if (marks.smudges - of_shading).max() + grain < WORTH_MENDING**2:
        return WhitePair(marks, marks, stripes)
    share = grain / both
    weights = np.where(clean, share, np.where(in_first & in_second, coarse > 0, in_first))
    left = grain * (1 - weights) ** 2 + (both - grain) * weights**2
    return WhitePair(marks, TileMarks(of_shading, by_region(left)), stripes, weights)


def marks_in_object(white: Image, reflectance: Image, noise_variance: float) -> TileMarks:
    """From samples of a white less its dark, and of the object that it corrected, with NaN at flagged pixels."""
    lit = _lit(white)
    if min(white.shape) < LEAST_SIDE or lit.mean() < 0.25:
        return TileMarks.none()
    level = np.log(np.where(lit, white, 1))
    pattern = (level - _smooth(level, lit, 4)) * lit
    if by_region(np.square(pattern)).max() - noise_variance < NEGLIGIBLE**2:
        return TileMarks.none()
    seen = np.log(np.where(lit & (reflectance > DARKEST), reflectance, np.nan))
    parts, step = cells(pattern, CELL), max(pattern.size // 8192, 1)
    coarse = parts.mean(axis=2)
    grain = _share_reversed(pattern[::step], seen[::step]) * float(parts.var(axis=2, ddof=1).mean()) - noise_variance
    blotches = np.square(np.expm1(-coarse)) - parts.var(axis=2, ddof=1).mean() / CELL**2
    small = cells(seen, CELL).mean(axis=2)
    # Part by part, since one blotch may be a smudge and another dust.
    for part in product(
        *([slice(size * at // PARTS, size * (at + 1) // PARTS) for at in range(PARTS)] for size in coarse.shape)
    ):
        blotches[part] *= _share_reversed(coarse[part], small[part], by_size=True)
    smudges = np.maximum(by_region(blotches), 0)
    return TileMarks(smudges, by_region(np.full((1, 1), max(grain, 0))))


def _share_reversed(pattern: NDArray[Any], seen: NDArray[Any], by_size: bool = False) -> float:
    """How much of a pattern's variance shows reversed in a picture. It goes by steps along rows, as most are small.

    If they count `by_size`, the rim of one blotch outweighs the noise around it.
    """
    steps, seen_steps = np.diff(pattern), np.diff(seen)
    known = np.isfinite(seen_steps)
    if known.sum() < 16:
        return 0.0
    shares = np.linspace(0, 1, 21, dtype=np.float32)
    left = seen_steps[known] + shares[:, None] * steps[known]
    scale = max(float(np.median(np.abs(left[[0, -1]]), axis=1).min()), 1e-4)
    # Cauchy's likelihood, since the object's own edges are outliers.
    sizes = np.square(steps[known])
    weights = np.minimum(sizes / (2 * sizes.mean() + 1e-12), 1) if by_size else np.ones_like(sizes)
    unlikely = np.log(scale**2 + np.square(left)) @ weights
    return float(shares[np.argmax(unlikely <= unlikely.min() + 3)])


def _lit(white: Image) -> NDArray[np.bool_]:
    """A round field stop leaves the corners black, which is no fault of the white."""
    return np.asarray(white > max(0.2 * float(np.percentile(white[::4, ::4], 90)), 1e-3))


def _stripes(ratio: NDArray[Any]) -> float:
    """They cross the whole frame, as a smudge does not. A tilt is taken out."""
    third, rows = ratio.shape[1] // 3, np.arange(len(ratio))
    sides = np.median([ratio[:, :third], ratio[:, -third:]], axis=2)
    left, right = (each - np.polyval(np.polyfit(rows, each, 1), rows) for each in sides)
    shared = float(np.mean(left * right))
    return float(np.sqrt(shared)) if shared > 0.6 * max(left.var(), right.var()) else 0.0


def _smooth(image: NDArray[Any], lit: NDArray[np.bool_], degree: int) -> Image:
    """A polynomial through most of an image, which leaves its blotches out."""
    step = max(min(image.shape) // 24, 1)
    small, whole = cells(image, step).mean(axis=2), cells(lit.astype(np.float32), step).min(axis=2) > 0
    if whole.sum() < 4 * (degree + 1) ** 2:
        return np.full(image.shape, np.median(image[lit]), np.float32)
    rows, columns = (
        2 * (at * step + step / 2) / size - 1 for at, size in zip(np.nonzero(whole), image.shape, strict=True)
    )
    values, kept = small[whole], np.ones(rows.size, bool)
    for order, share in ((2, 70), (2, 70), (2, 75), (degree, 80), (degree, 80)):
        terms = legvander2d(rows, columns, [order, order])
        terms[:, np.add.outer(*[np.arange(order + 1)] * 2).ravel() > order] = 0
        fit = np.linalg.lstsq(terms[kept], values[kept], rcond=None)[0]
        departure = np.abs(values - terms @ fit)
        kept = departure <= 1.5 * np.percentile(departure, share)
    down, across = (2 * (np.arange(size) + 0.5) / size - 1 for size in image.shape)
    return np.asarray(leggrid2d(down, across, fit.reshape(degree + 1, -1)), np.float32)


def _grown(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """With the cells around it, which hold a smudge's faint rim."""
    wider = np.lib.stride_tricks.sliding_window_view(np.pad(mask, 1), (3, 3))
    return np.asarray(wider.any(axis=(2, 3)))
