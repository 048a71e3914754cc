"""How the picture slides and grows from plane to plane. A stereoscope looks along a slanted path, so it always does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.mosaic.matching import match
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.registration import Alignment, Measurement, measure_alignment
from bandrig.analysis.relief.depth import GLINT, StackDetail
from bandrig.analysis.relief.detail import pooled
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.threads import in_threads

UNSEEN_PX = 0.05
LOOSE_PX = 0.6
FEW_STEPS = 4
SPOT_PX, SAME_PX = 160, 0.2
MEASURED_SIDE_PX = 700
"""A picture of twice this size is binned first. Its finest detail is in focus in few places anyway."""
SEEMING_PX = np.array([0.75, 0.75, 2.0])
"""Blur that grows across a slope skews the picture, which looks like this much slide and growth over a whole stack."""


def stack_slide(
    details: StackDetail,
    guide: int,
    read: Callable[[int, int], Layers],
    positions: NDArray[np.float64],
    origin: float,
    known_px: tuple[float, float] | None = None,
    progress: Progress = silent,
) -> list[Alignment]:
    """Where each plane lies against one at `origin`, measured in the band `guide`.

    Args:
        read: Gives a plane of a band.
        known_px: The slide down and right for each unit of position, if that has been measured otherwise.
    """
    lengths, read = np.diff(positions), lru_cache(4)(read)

    def measured(first: int) -> Measurement | None:
        return measure_slide(read(first, guide), read(first + 1, guide), details.sharp_in_both(first, guide))

    # In a long stack of large pictures a few steps give the rate, and a glance at each other step shows if it differs.
    large = len(lengths) > 2 * FEW_STEPS and max(details.shape) >= 2 * MEASURED_SIDE_PX
    few = np.linspace(0, len(lengths), FEW_STEPS + 2)[1:-1].astype(int).tolist() if large else []
    found = dict(zip(few, in_threads(measured, few), strict=True))
    usual = [(first, step.alignment) for first, step in found.items() if step]

    def step_after(first: int) -> Measurement | None:
        if first in found:
            return found[first]
        if usual:
            spot = details.spot_in_both(first, guide, SPOT_PX)
            centre = np.array(
                [[(part.start + part.stop - size) / 2 for part, size in zip(spot, details.shape, strict=True)]]
            )
            rate = np.median([each.displacement_px(centre)[0] / lengths[at] for at, each in usual], axis=0)
            seen_px = slid_in_spot(read(first, guide).part(*spot), read(first + 1, guide).part(*spot))
            if np.linalg.norm(seen_px - rate * lengths[first]) < SAME_PX:
                return None
        return measured(first)

    steps = []
    for step in in_threads(step_after, range(len(lengths))):
        steps.append(step)
        progress("Aligning the planes", len(steps), len(lengths))
    return _chained(steps, positions, details.shape, origin, known_px)


def slid_in_spot(plane: Layers, following: Layers) -> NDArray[np.float64]:
    """How far down and right a small part of the picture has moved, or NaN where it does not show that."""
    found = match(following, plane, np.zeros(2), SPOT_PX // 6)
    return np.full(2, np.nan) if found is None else found.offset_px


def measure_slide(plane: Layers, following: Layers, sharp: NDArray[np.bool_]) -> Measurement | None:
    """How a plane lies against the one before it, from where both are `sharp` if that is enough to tell.

    Glints slide at a rate of their own, so they are left out.
    """
    side = max(max(sharp.shape) // MEASURED_SIDE_PX, 1)
    first, second = (pooled(each.values, side) for each in (plane, following))
    flags = [pooled(each.flags & GLINT.value, side) == 0 for each in (plane, following) if each.flags is not None]
    valid = np.logical_and.reduce(flags) if flags else np.ones(first.shape, bool)
    found = measure_alignment(first, second, valid & sharp[::side, ::side])
    if not (found and found.uncertainty_px < LOOSE_PX):
        found = measure_alignment(first, second, valid)
        found = found and replace(found, uncertainty_px=max(found.uncertainty_px, LOOSE_PX))
    if found is None:
        return None
    down, across = found.alignment.shift_px
    return Measurement(Alignment((side * down, side * across), found.alignment.scale), side * found.uncertainty_px)


def _chained(
    steps: Sequence[Measurement | None],
    positions: NDArray[np.float64],
    shape: tuple[int, ...],
    origin: float,
    known_px: tuple[float, float] | None,
) -> list[Alignment]:
    """Each step is a plane against the one before it, or None where that could not be measured.

    A drive moves the picture in proportion to the focus, and one rate for all planes is the most precise. A step that
    surely differs from that rate, as a hand's do, keeps its own measurement.
    """
    known = [(index, step) for index, step in enumerate(steps) if step is not None]
    half_diagonal_px, lengths = math.hypot(*shape) / 2, np.diff(positions)
    which = np.array([index for index, _ in known], np.intp)
    found = np.array([(*m.alignment.shift_px, np.log(m.alignment.scale) * half_diagonal_px) for _, m in known])
    found = found.reshape(-1, 3)
    doubt_px = np.array([step.uncertainty_px for _, step in known])
    usual = np.median(found / lengths[which, None], axis=0) if known else np.zeros(3)
    regular = np.linalg.norm(found - usual * lengths[which, None], axis=1) <= doubt_px + UNSEEN_PX
    rate = np.zeros(3)
    if regular.any():
        weights = (lengths[which] / doubt_px)[regular] ** 2
        rate = np.average((found / lengths[which, None])[regular], axis=0, weights=weights)
        # The bound of a measurement is some three standard errors, and it is widest at the corners, where scale acts.
        error = np.array([1 / 3, 1 / 3, 1]) / np.sqrt(weights.sum())
        rate[(np.abs(rate) < error) | (np.abs(rate) * lengths.sum() < SEEMING_PX)] = 0
    rate[:2] = known_px or rate[:2]
    moves = lengths[:, None] * rate
    moves[which[~regular]] = found[~regular]
    chain = [Alignment()]
    for down, across, growth_px in moves:
        chain.append(chain[-1].then(Alignment((down, across), np.exp(growth_px / half_diagonal_px))))
    nearest = int(np.abs(positions - origin).argmin())
    down, across, growth_px = rate * (positions[nearest] - origin)
    to_first = Alignment((down, across), np.exp(growth_px / half_diagonal_px)).then(chain[nearest].inverse())
    return [to_first.then(each) for each in chain]
