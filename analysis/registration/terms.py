"""Which terms of an alignment the cells bear out, beyond a shift and a scale."""

import numpy as np

from bandrig.analysis.registration.alignment import DECENTRING, RADIAL, ROTATION, SCALE, SHIFT, STRETCH, Array
from bandrig.analysis.registration.equations import UNKNOWNS, Equations, longest

PLAIN = [*SHIFT, *SCALE]
FURTHER = ROTATION, RADIAL, STRETCH, RADIAL + DECENTRING
"""The groups of terms that are fitted only where they are evident."""
EVIDENT = 1.15
"""A group is evident where it is this large against its own bound."""
BOTH_SIDES = 0.45
"""And where the edges that face either way, and the best cells, each show this share of it."""
LENS_CAUTION = 1.3
"""The lens terms rest on the few outermost cells, so their bounds are wider by this factor."""
FLOOR_PX = 0.02
"""No bound is lower."""


def widened(terms: list[int]) -> list[list[int]]:
    """The terms with each further group in turn."""
    return [sorted({*terms, *group}) for group in FURTHER if not set(group) <= set(terms)]


def _evidence_for(extra: set[int], terms: list[int], values: Array, equations: Equations, corners: Array) -> float:
    """The size that the `extra` ones among some terms have after the next step, over its bound."""
    mask, solution = np.isin(np.arange(UNKNOWNS), list(extra)), equations.solution(terms)
    found, floor_px = mask * (values + solution.step), 1.5 * FLOOR_PX
    size_px = longest(corners @ found)
    evidence = size_px / (solution.bound(corners * mask) + floor_px) if size_px > floor_px else 0.0
    evidence /= LENS_CAUTION if extra & {*RADIAL, *DECENTRING} else 1
    if evidence > 1:
        # An outline that shows in one band only shrinks its shape, and far out that looks like a lens. But it moves
        # the edges that face opposite ways against each other, and its cells are not among those that fit best.
        moved = equations.design[:, :2] @ found
        ahead = (moved * equations.evidence.facing).sum(axis=1) > 0
        clean = equations.evidence.own_misfit <= np.quantile(equations.evidence.own_misfit, 0.4)
        for side in (ahead, ~ahead, clean):
            if (mask * (values + equations.step_by(side, terms))) @ found < BOTH_SIDES * found @ found:
                return 0.0
    return evidence


def better_terms(
    equations: Equations, terms: list[int], values: Array, corners: Array, tried: list[list[int]]
) -> list[int]:
    """The terms with the group that the cells call for most, or else without one that they no longer call for."""
    wider = [each for each in widened(terms) if each not in tried]
    gains = [_evidence_for({*each} - {*terms}, each, values, equations, corners) for each in wider]
    if max(gains, default=0) > EVIDENT:
        # The fewest terms that explain nearly as much.
        return next(each for each, gain in zip(wider, gains, strict=True) if gain > max(EVIDENT, 0.7 * max(gains)))
    lens = {*DECENTRING} if DECENTRING[0] in terms else {*RADIAL}
    for group in (lens, {*STRETCH}, {*ROTATION}):
        if group <= {*terms} and _evidence_for(group, terms, values, equations, corners) < 1:
            return sorted({*terms} - group)
    return terms
