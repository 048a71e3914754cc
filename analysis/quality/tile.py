"""What a white tile has put into the flat field: its smudges and grain, and the stripes of a pulsing lamp.

A second white tells them from the sensor's own pattern and from dust in the optics, which the flat field is right to
hold: it has the tile's marks elsewhere.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggrid2d, legvander2d
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells
from bandrig.analysis.quality.blotches import Array, by_cell, reduced, spread, steps_of
from bandrig.analysis.quality.regions import Regions, by_region

Image = NDArray[np.float32]

CELL = 4
LEAST_SIDE = 32
NEGLIGIBLE = 0.002
SMUDGE, SMUDGE_SIGMAS = 0.015, 4.0
WORTH_MENDING = 0.005


@dataclass(frozen=True, eq=False)
class WhitePair:
    """What a second white shows of the first. Mean squares are shares of the white.

    Attributes:
        grain, mended_grain: The mean square of the first's texture, as it is and after `mend`.
        shading: That of the smooth difference between the two.
        unshared_steps: How far their steps from cell to cell differ, where that is beyond doubt.
        stripes: The RMS by which their rows differ.
        weights: A coarse map of the second's share in the mended white. None if mending is not worth while.
    """

    grain: float = 0.0
    mended_grain: Regions | float = 0.0
    shading: Regions | float = 0.0
    unshared_steps: Array | float = 0.0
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
    lit = lit_part(first) & lit_part(second)
    if min(first.shape) < LEAST_SIDE or lit.mean() < 0.25:
        return WhitePair()
    ratio = np.log(np.where(lit, second, 1) / np.where(lit, first, 1))
    ratio = np.where(lit, ratio - np.median(ratio[lit][::7]), 0)
    if ratio[lit].var() - noise_variance < NEGLIGIBLE**2:
        return WhitePair()
    stripes = _stripes(ratio)
    if stripes > NEGLIGIBLE / 2:
        ratio = (ratio - np.median(ratio, axis=1, keepdims=True)) * lit
    smooth = smooth_shading(ratio, lit, 2)
    rest = cells(detail := (ratio - smooth) * lit, CELL)
    coarse, shading = rest.mean(axis=2), cells(smooth, CELL).mean(axis=2)
    limit = max(SMUDGE, SMUDGE_SIGMAS * spread(coarse))
    in_first, in_second = (_grown(side * coarse > limit) for side in (1, -1))
    clean = ~(in_first | in_second)
    both = float(np.square(rest[clean] if clean.any() else rest).mean())
    grain = max(both - 1.1 * noise_variance, 0) / (1 + positions)
    # Nothing says which of the two had the object's shading.
    of_shading = by_region(np.square(shading - shading.mean()) / 2)
    steps = np.abs(steps_of(by_cell(reduced(detail))))
    pair = WhitePair(grain, grain, of_shading, steps * (steps > NEGLIGIBLE + 3 * spread(steps)), stripes)
    if by_region(np.square(np.expm1(coarse)) * in_first).max() + grain < WORTH_MENDING**2:
        return pair
    share = grain / both
    weights = np.where(clean, share, np.where(in_first & in_second, coarse > 0, in_first))
    left = grain * (1 - weights) ** 2 + (both - grain) * weights**2
    return replace(pair, mended_grain=by_region(left), weights=weights)


def lit_part(white: Image) -> NDArray[np.bool_]:
    """A round field stop leaves the corners black, which is no fault of the white."""
    return np.asarray(white > max(0.2 * float(np.percentile(white[::4, ::4], 90)), 1e-3))


def _stripes(ratio: NDArray[Any]) -> float:
    """They cross the whole frame, as a smudge does not. A tilt is taken out."""
    third, rows = ratio.shape[1] // 3, np.arange(len(ratio))
    sides = np.median([ratio[:, :third], ratio[:, -third:]], axis=2)
    left, right = (each - np.polyval(np.polyfit(rows, each, 1), rows) for each in sides)
    shared = float(np.mean(left * right))
    return float(np.sqrt(shared)) if shared > 0.6 * max(left.var(), right.var()) else 0.0


def smooth_shading(image: NDArray[Any], lit: NDArray[np.bool_], degree: int) -> Image:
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
