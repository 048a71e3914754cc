"""Choosing among the rough matches of a pattern that repeats: by their fine detail, or else by what is expected."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bandrig.analysis.registration.alignment import Array
from bandrig.analysis.registration.cells import WORST_MISFIT
from bandrig.analysis.registration.fit import Fit
from bandrig.analysis.registration.matches import SAME_PICTURE, Match

DECISIVE = 2.0
CLOSE_MISFIT = 0.03
"""Fine detail decides for a match whose cells fit this closely, and `DECISIVE` times as well as any rival's."""
INTERPOLATION_MISFIT = 0.003
NEARER = 3.0
LEAST_RIVAL_PX = 12.0
"""A rival is ruled out if it lies this far from what is expected, and `NEARER` times as far as the nearest match."""
SAME_PATTERN = 0.75
"""With this likeness, a band that is off by a whole repeat of the pattern looks all but the same."""


@dataclass(frozen=True)
class StartingShift:
    """The shift to start from, and whether its rivals are ruled out."""

    shift_px: Array
    sure: bool = True


def choose(
    matches: list[Match], expected_px: Array, known_to_px: float, fit_at: Callable[[Array], Fit | None]
) -> StartingShift | None:
    """The match to go by, or None where they cannot be told apart.

    Args:
        matches: The best and its rivals.
        expected_px: The shift that is expected.
        known_to_px: A match this near to that bears out what was known. It is 0 where nothing was.
        fit_at: Fits the cells, starting from a shift.
    """
    if len(matches) > 1 and (fit := fit_at(matches[0].shift_px)) and fit.solution.unseen.size:
        matches = _across_stripes(matches, expected_px, fit)
    if len(matches) == 1:
        return StartingShift(matches[0].shift_px)
    nearest, second, *_ = sorted(matches, key=lambda each: math.dist(each.shift_px, expected_px))
    off_px, rival_px = (math.dist(each.shift_px, expected_px) for each in (nearest, second))
    if off_px < known_to_px:
        return StartingShift(nearest.shift_px, sure=False)
    fits = {each: fit_at(each.shift_px) for each in dict.fromkeys([nearest, second, *matches[:3]])}
    misfits = {each: _misfit(fit) for each, fit in fits.items()}
    winner, runner_up, *_ = sorted(misfits, key=misfits.__getitem__)
    if winner.likeness > SAME_PICTURE and misfits[winner] < min(CLOSE_MISFIT, misfits[runner_up] / DECISIVE):
        return StartingShift(winner.shift_px)
    if not misfits[nearest] < DECISIVE * misfits[winner]:
        return None
    # Half a repeat further on, stripes and weaves match their own negative.
    negative = {each: np.mean(fit.equations.evidence.reversed) for each, fit in fits.items() if fit}
    if negative.get(nearest, 0) > 0.9 and min(negative.values()) < 0.1:
        return None
    # A rule's ticks match at many shifts while all else differs, and then the nearest of them is no likelier.
    if nearest.likeness > SAME_PICTURE and rival_px > max(NEARER * off_px, LEAST_RIVAL_PX):
        return StartingShift(nearest.shift_px)
    return StartingShift(nearest.shift_px, sure=False) if nearest.likeness > SAME_PATTERN else None


def _across_stripes(matches: list[Match], expected_px: Array, fit: Fit) -> list[Match]:
    """Along stripes every shift matches, so only the part across them tells matches apart."""
    across = np.linalg.eigh(fit.equations.stiffness[:2, :2])[1][:, 1]
    distinct: list[Match] = []
    for match in matches:
        shift_px = expected_px + across * (across @ (match.shift_px - expected_px))
        if all(math.dist(shift_px, each.shift_px) > 1.5 * fit.level.factor for each in distinct):
            distinct.append(Match(shift_px, match.likeness))
    return distinct


def _misfit(fit: Fit | None) -> float:
    """The geometric mean of the cells' misfits. Those that did not match at all count as the worst that do."""
    if fit is None:
        return math.inf
    logs = np.log(fit.equations.evidence.misfit + INTERPOLATION_MISFIT)
    return math.exp((logs.sum() + (fit.cells - len(logs)) * math.log(WORST_MISFIT)) / fit.cells)
