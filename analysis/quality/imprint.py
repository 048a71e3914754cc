"""A white tile's marks as the corrected object shows them: reversed, which dust in the optics is not.

This is the only witness where the tile lay in one place for both whites.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells
from bandrig.analysis.quality.regions import by_region
from bandrig.analysis.quality.tile import (
    CELL,
    LEAST_SIDE,
    NEGLIGIBLE,
    Array,
    Image,
    TileMarks,
    lit_part,
    smooth_shading,
)

PARTS = 3
"""Each way. They are judged apart, since one blotch may be a smudge and another dust."""
RIM = 3
DARKEST = 0.03
"""The logarithm of a lower reflectance is mostly noise."""
SHARES = np.linspace(0, 1, 21, dtype=np.float32)
CLEARLY = 3.0
"""A share is ruled out if its logarithm of likelihood is this much below the best one's."""
BLUNTED = 1.15
"""Cells, and the smooth shading that follows a blotch a little, make it look this much fainter."""
OTHER_PARTS = 150.0
"""A blotch may span several parts, so a neighbour that holds as much of it has a say of up to this much."""


@dataclass(frozen=True, eq=False)
class Imprint:
    """What one band shows of its white's pattern.

    Attributes:
        grain: The mean square of the tile's texture in it.
        blotches: (part, region, region), the mean square of the white's blotches in each part of the frame.
        unlikely: (part, share), how unlikely it is that the band holds each of `SHARES` of them.
    """

    grain: float
    blotches: Array
    unlikely: Array


def imprint_of(white: Image, reflectance: Image, noise_variance: float) -> Imprint | None:
    """From samples of a white less its dark, and of the object that it corrected, with NaN at flagged pixels."""
    lit = lit_part(white)
    if min(white.shape) < LEAST_SIDE or lit.mean() < 0.25:
        return None
    level = np.log(np.where(lit, white, 1))
    pattern = (level - smooth_shading(level, lit, 4)) * lit
    if by_region(np.square(pattern)).max() - noise_variance < NEGLIGIBLE**2:
        return None
    seen = np.log(np.where(lit & (reflectance > DARKEST), reflectance, np.nan))
    cut, step = cells(pattern, CELL), max(pattern.size // 8192, 1)
    fine = float(cut.var(axis=2, ddof=1).mean())
    grain = _least_share(_unlikely(np.diff(pattern[::step]), np.diff(seen[::step]))) * fine - noise_variance
    squares = np.square(np.expm1(-cut.mean(axis=2))) - fine / CELL**2
    blotches, unlikely = np.zeros((PARTS**2, *by_region(squares).shape)), np.zeros((PARTS**2, len(SHARES)))
    sides = ([slice(size * at // PARTS, size * (at + 1) // PARTS) for at in range(PARTS)] for size in squares.shape)
    for index, part in enumerate(product(*sides)):
        if squares[part].mean() < NEGLIGIBLE**2:
            continue
        inside = np.zeros(squares.shape)
        inside[part] = squares[part]
        pixels = tuple(slice(max(CELL * each.start - RIM // 2, 0), CELL * each.stop + RIM // 2) for each in part)
        steps, seen_steps = _steps_over_rims(_box_mean(pattern[pixels])), _steps_over_rims(seen[pixels])
        steepest = np.argpartition(np.abs(steps), -(count := steps.size // 12))[-count:][:: count // 500 + 1]
        # The few pairs that lie on one material tell the most, so they set the scale.
        blotches[index], unlikely[index] = by_region(inside), _unlikely(steps[steepest], seen_steps[steepest], 12)
    return Imprint(max(grain, 0), BLUNTED**2 * blotches.clip(0), unlikely)


def marks_by_imprints(imprints: Sequence[Imprint | None]) -> list[TileMarks]:
    """Each band's. The bands share one tile, so a band in which the object is plain there speaks for the others."""
    unlikely = sum((each.unlikely for each in imprints if each), np.zeros((PARTS**2, len(SHARES))))
    sizes = sum((each.blotches.sum(axis=(1, 2)) for each in imprints if each), np.full(PARTS**2, 1e-12))
    places = np.indices((PARTS, PARTS)).reshape(2, -1).T
    beside = np.abs(places[:, None] - places).max(axis=2) == 1
    says = unlikely * np.minimum(OTHER_PARTS / unlikely.max(axis=1, keepdims=True).clip(1e-9), 1)
    together = unlikely + (beside * np.minimum(sizes / sizes[:, None], 1)) @ says
    # A blotch is a smudge or it is dust, so a share in between is mostly the object's own shading.
    shares = np.interp([_least_share(each) for each in together], (0.35, 0.65), (0, 1))
    return [
        TileMarks(np.tensordot(shares, each.blotches, 1), by_region(np.full((1, 1), each.grain)))
        if each
        else TileMarks.none()
        for each in imprints
    ]


def _box_mean(image: Image) -> Image:
    """Over 5 x 5 pixels, which takes out most of the sensor's own pattern and keeps a blotch's rim."""
    padded, (rows, columns) = np.pad(image, 2, "edge"), image.shape
    down = np.sum([padded[at : at + rows] for at in range(5)], axis=0)
    return np.asarray(np.sum([down[:, at : at + columns] for at in range(5)], axis=0) / 25)


def _steps_over_rims(image: Image) -> Image:
    """The differences of pixels that lie a rim's width apart, down and across."""
    return np.concatenate([(image[RIM:] - image[:-RIM]).ravel(), (image[:, RIM:] - image[:, :-RIM]).ravel()])


def _unlikely(steps: NDArray[Any], seen_steps: NDArray[Any], percentile: float = 50) -> Array:
    """For each share, how unlikely it is that a picture holds so much of a pattern, by their steps at the same places.

    It is Cauchy's likelihood, since the object's own edges are outliers. Its scale is a `percentile` of the steps.
    """
    known = np.isfinite(seen_steps)
    if known.sum() < 16:
        return np.zeros(len(SHARES))
    left = seen_steps[known] + SHARES[:, None] * steps[known]
    scale = max(float(np.percentile(np.abs(left[[0, -1]]), percentile, axis=1).min()), 1e-4)
    unlikely = np.log(scale**2 + np.square(left)).sum(axis=1, dtype=float)
    return np.asarray(unlikely - unlikely.min())


def _least_share(unlikely: Array) -> float:
    return float(SHARES[np.argmax(unlikely <= unlikely.min() + CLEARLY)])
