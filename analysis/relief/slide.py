"""How the picture slides and grows from plane to plane. A stereoscope looks along a slanted path, so it always does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.registration import Alignment, Measurement, measure_alignment
from bandrig.analysis.relief.depth import GLINT, StackDetail
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.threads import in_threads

UNSEEN_PX = 0.05
LOOSE_PX = 0.6
MEASURED_SIDE_PX = 700
"""A picture of twice this size is binned first. Its finest detail is in focus in few places anyway."""
SEEMING_PX = np.array([0.75, 0.75, 2.0])
"""Blur that grows across a slope skews the picture, which looks like this much slide and growth over a whole stack."""


def stack_slide(
    details: StackDetail,
    read: Callable[[int, int], Layers],
    positions: NDArray[np.float64],
    origin: float,
    known_px: tuple[float, float] | None = None,
    progress: Progress = silent,
) -> list[Alignment]:
    """Where each plane lies against one at `origin`, measured in the band that shows it best.

    Args:
        read: Gives a plane of a band.
        known_px: The slide down and right for each unit of position, if that has been measured otherwise.
    """
    guide = details.clearest_band()
    pairs = enumerate(pairwise(read(plane, guide) for plane in range(len(positions))))
    steps = []
    for step in in_threads(lambda job: measure_slide(*job[1], details.sharp_in_both(job[0], guide)), pairs):
        steps.append(step)
        progress("Aligning the planes", len(steps), len(positions) - 1)
    return _chained(steps, positions, details.shape, origin, known_px)


def measure_slide(plane: Layers, following: Layers, sharp: NDArray[np.bool_]) -> Measurement | None:
    """How a plane lies against the one before it, from where both are `sharp` if that is enough to tell.

    Glints slide at a rate of their own, so they are left out.
    """
    side = max(max(sharp.shape) // MEASURED_SIDE_PX, 1)
    first, second = (_binned(each.values, side) for each in (plane, following))
    flags = [_binned(each.flags & GLINT.value, side) == 0 for each in (plane, following) if each.flags is not None]
    valid = np.logical_and.reduce(flags) if flags else np.ones(first.shape, bool)
    found = measure_alignment(first, second, valid & sharp[::side, ::side][: len(first), : first.shape[1]])
    if not (found and found.uncertainty_px < LOOSE_PX):
        found = measure_alignment(first, second, valid)
        found = found and replace(found, uncertainty_px=max(found.uncertainty_px, LOOSE_PX))
    if found is None:
        return None
    down, across = found.alignment.shift_px
    return Measurement(Alignment((side * down, side * across), found.alignment.scale), side * found.uncertainty_px)


def _binned(image: NDArray[Any], side: int) -> NDArray[np.float32]:
    rows, columns = (size - size % side for size in image.shape)
    tall = image[:rows].reshape(-1, side, image.shape[1]).sum(axis=1, dtype=np.float32)
    return np.asarray(sum(tall[:, start:columns:side] for start in range(side)))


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
