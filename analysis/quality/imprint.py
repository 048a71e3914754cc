"""What the white tile has left in a corrected band. Its marks show there reversed, which dust in the optics does not.

The object is the only witness where the tile lay in one place for both whites.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import cells
from bandrig.analysis.quality.blotches import (
    Array,
    by_cell,
    from_steps,
    reduced,
    spread,
    steps_of,
    summed_along_rims,
    summed_around,
)
from bandrig.analysis.quality.regions import Regions, by_region
from bandrig.analysis.quality.tile import CELL, LEAST_SIDE, Image, WhitePair, lit_part, smooth_shading

DARKEST = 0.01
"""The logarithm of a lower reflectance is mostly noise."""
RIM = 4
LEAST_RIM, RIM_SIGMAS = 0.003, 2.0
"""A smaller step over a rim's width is the lamp's shading, or the sensor's own pattern."""
OF_OBJECT = 0.2
"""How likely a step of the object's own is, beside that of none. It bounds what one pair of pixels can say."""
MOST_VOTE = 4.0
INDEPENDENT = 0.4
"""Neighbouring cells see much the same of the object, so their votes count for this share."""
IF_SOFT, IF_SHARP, IF_MOVED = -3.0, 2.5, -9.5
"""The logarithm of the odds that a blotch is the tile's if the object cannot tell: for one as soft as a lamp's bright
spot, and for one with a sharp rim. The last is added for a tile that is known to have moved."""
SHARP_RIM, SHARP_SHARE = 0.003, 0.25
"""A rim is sharp if a wide blur takes this much from its step, and this share of it."""
WIDE_PX = 5
OVERLAP = 4.0
"""In cells, from where the two whites differ."""
BLUNTED = 1.17
"""Cells, and the smooth shading that follows a blotch a little, make it look this much fainter."""
SHARES = np.linspace(0, 1, 21, dtype=np.float32)
CLEARLY = 3.0
"""A share is ruled out if its logarithm of likelihood is this much below the best one's."""


@dataclass(frozen=True, eq=False)
class Imprint:
    """What one band shows of its white's pattern. The maps are by cell, as the band lay before it was aligned.

    Attributes:
        grain: The mean square of the tile's texture in it, as a share of the white.
        steps: Those of the white's logarithm, near the rims of its blotches.
        votes, prior: The logarithm of the odds that a cell's rim is the tile's, by the object and by the rim's look.
        squares: The mean square of the band itself.
    """

    grain: float
    steps: Array
    votes: NDArray[np.float32]
    prior: NDArray[np.float32]
    squares: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class TileMarks:
    """What a tile has left in a band.

    Attributes:
        smudges, grain: The mean square of the error that each leaves, in reflectance.
        deepest, texture: Their sizes, as shares of the white.
    """

    smudges: Regions
    grain: Regions
    deepest: float = 0.0
    texture: float = 0.0


def imprint_of(white: Image, reflectance: Image, noise_variance: float) -> Imprint | None:
    """From samples of a white less its dark, and of the object that it corrected, with NaN at flagged pixels."""
    lit = lit_part(white)
    if min(white.shape) < LEAST_SIDE or lit.mean() < 0.25:
        return None
    level = np.log(np.where(lit, white, 1))
    pattern = (level - smooth_shading(level, lit, 4)) * lit
    seen = np.log(np.where(lit & (reflectance > DARKEST), reflectance, np.nan))
    small = reduced(pattern)
    votes, rims, sharp_rims = map(by_cell, _votes(small, reduced(seen)))
    near_rim, near_sharp = (np.minimum(summed_around(each > 0.5, 2.0), 1) for each in (rims, sharp_rims))
    return Imprint(
        _grain(pattern, seen, noise_variance),
        near_rim * steps_of(by_cell(small)),
        votes,
        np.float32(IF_SOFT) + np.float32(IF_SHARP - IF_SOFT) * near_sharp,
        by_cell(reduced(np.square(np.nan_to_num(reflectance)))),
    )


def marks_left(
    imprints: Sequence[Imprint | None], pairs: Sequence[WhitePair | None], mended: Sequence[bool]
) -> list[TileMarks | None]:
    """Each band's. The bands share one tile, so a band in which the object is plain there speaks for the others."""
    if not (shown := [each for each in imprints if each]):
        return [None] * len(imprints)
    # They show one object too, so many bands say hardly more than three.
    votes = np.clip(sum(each.votes for each in shown) / max(len(shown) / 3, 1), -MOST_VOTE, MOST_VOTE)
    odds = INDEPENDENT * summed_along_rims(votes, np.sum([each.steps for each in shown], axis=0))
    bands = zip(imprints, pairs, mended, strict=True)
    return [_marks(each, odds, pair, was_mended) if each else None for each, pair, was_mended in bands]


def _marks(imprint: Imprint, odds: NDArray[Any], pair: WhitePair | None, mended: bool) -> TileMarks:
    pair = pair or WhitePair()
    # A rim that the other white has elsewhere is surely the tile's.
    sure = np.clip(imprint.steps, -pair.unshared_steps, pair.unshared_steps)
    # What both whites share on a tile that has moved is dust, unless it lies where a smudge's two places overlap.
    unshared = np.asarray((np.broadcast_to(pair.unshared_steps, imprint.steps.shape) > 0).any(axis=0))
    apart = mended and 1 - np.minimum(summed_around(unshared, OVERLAP), 1)
    likely = (1 + np.tanh((odds + imprint.prior + IF_MOVED * apart) / 2)) / 2
    whole, of_tile = from_steps(imprint.steps), from_steps(sure + likely * (imprint.steps - sure))
    shares = BLUNTED * np.expm1(np.clip(of_tile, np.minimum(whole, 0), np.maximum(whole, 0)))
    # Texture is counted apart.
    blotches = np.maximum(np.square(shares) - spread(shares) ** 2, 0)
    squares = by_region(imprint.squares)
    grain = np.maximum(pair.mended_grain if mended else pair.grain, imprint.grain)
    deepest = np.sqrt(max(blotches.max() / BLUNTED**2, np.max(pair.shading)))
    smudges = by_region(blotches * imprint.squares) + pair.shading * squares
    return TileMarks(smudges, grain * squares, float(deepest), float(np.sqrt(np.mean(grain))))


def _votes(pattern: Image, seen: Image) -> Image:
    """(3, row, column): the logarithm of the odds that the picture holds the pattern's step reversed, whether there
    is a rim, and whether that is sharp."""
    # The softer copy chooses the pixels, or the sensor's own pattern would, and would always speak for dust.
    copies = [summed_around(pattern, px) / summed_around(np.ones_like(pattern), px) for px in (1.5, 2.2, WIDE_PX)]
    found = np.zeros((3, *pattern.shape), np.float32)
    for axes in ((0, 1), (1, 0)):
        turned = (each.transpose(axes) for each in (*copies, seen))
        step, soft_step, wide_step, seen_step = (each[RIM:] - each[:-RIM] for each in turned)
        votes, rims, sharp_rims = (each.transpose(axes)[RIM // 2 : -RIM // 2] for each in found)
        on_rim, known = np.abs(soft_step) > LEAST_RIM + RIM_SIGMAS * spread(soft_step), np.isfinite(seen_step)
        rims[on_rim] = 1
        sharp = np.abs(soft_step) - np.abs(wide_step) > np.maximum(SHARP_RIM, SHARP_SHARE * np.abs(soft_step))
        # At the frame's edge the wide blur flattens any slope, such as a vignette's.
        sharp_rims[WIDE_PX:-WIDE_PX][(on_rim & sharp)[WIDE_PX:-WIDE_PX]] = 1
        if known.sum() < 64 or not (used := on_rim & known).any():
            continue
        # The pairs that lie on one material tell the most, so they set the scale.
        variance = np.percentile(np.abs(seen_step[known][::5]), 25) ** 2 + spread(step) ** 2 + (step[used] / 5) ** 2
        smudge, dust = (np.exp(-((seen_step[used] + each) ** 2) / (2 * variance + 1e-9)) for each in (step[used], 0))
        votes[used] += np.log((smudge + OF_OBJECT) / (dust + OF_OBJECT))
    return found


def _grain(pattern: Image, seen: Image, noise_variance: float) -> float:
    cut, every = cells(pattern, CELL), max(pattern.size // 8192, 1)
    share, fine = _least_share(np.diff(pattern[::every]), np.diff(seen[::every])), float(cut.var(axis=2, ddof=1).mean())
    if share * fine <= noise_variance:
        return 0.0
    # A sensor's pattern differs from pixel to pixel, so what neighbouring cells differ by beyond that is the tile's.
    coarse = spread(np.diff(cut.mean(axis=2))) ** 2 / 2 - fine / CELL**2
    return share * fine - noise_variance + max(coarse, 0)


def _least_share(steps: Image, seen_steps: Image) -> float:
    """The least share of a pattern that a picture may hold reversed, by their steps at the same places.

    It goes by Cauchy's likelihood, since the object's own edges are outliers.
    """
    known = np.isfinite(seen_steps)
    if known.sum() < 16:
        return 0.0
    left = seen_steps[known] + SHARES[:, None] * steps[known]
    scale = max(float(np.median(np.abs(left[[0, -1]]), axis=1).min()), 1e-4)
    unlikely = np.log(scale**2 + np.square(left)).sum(axis=1, dtype=float)
    return float(SHARES[np.argmax(unlikely <= unlikely.min() + CLEARLY)])
