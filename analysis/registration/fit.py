"""One geometry and one blur from all the cells of a level, with as many terms as the cells bear out."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandrig.analysis.registration.alignment import (
    RADIAL,
    SCALE,
    SHIFT,
    TERMS,
    Array,
    half_diagonal_px,
)
from bandrig.analysis.registration.cells import SIDE_PX, compare
from bandrig.analysis.registration.detail import Detail
from bandrig.analysis.registration.equations import BLUR, UNKNOWNS, Equations, Solution, design_at, longest, views_of
from bandrig.analysis.registration.pyramid import PyramidLevel
from bandrig.analysis.registration.terms import FLOOR_PX, FURTHER, LENS_CAUTION, PLAIN, better_terms, widened

HINTED = 0.55
"""A group of terms that is this large against its own bound is not fitted, but the fit's bound allows for it."""
HIDDEN = 0.7
"""The share of its own bound that is allowed for a group that was left out. Most such groups are not there at all."""
BENDING = 2.0
"""Lateral colour of third order that was fitted as a scale leaves up to this many times that scale in the corners."""

LEAST_CELLS = 6
MOST_STEPS = 10
MOST_MODELS = 7
MOST_BLUR_PX = 3.5
SMALL_SIDE_PX = 190
"""One motif can fill a frame under this size. Its rims may all err outwards, like a change of scale."""
BLUR_FLOOR_PX2 = 0.06
UNSEEN_PX = 3.0
"""How far off a band is taken to be along its stripes, for the sake of edges that are not quite straight."""


@dataclass(frozen=True, eq=False)
class Fit:
    """The unknowns, in full-size pixels at the frame's corner, and what bounds them.

    Attributes:
        terms: The terms that were fitted.
        equations: Those of the last step, in the level's pixels, as is `unsettled_px`.
        unsettled_px: An allowance for steps that had not died away.
        cells: How many lay on both frames, whether they matched or not.
    """

    values: Array
    terms: list[int]
    equations: Equations
    solution: Solution
    unsettled_px: float
    level: PyramidLevel
    shape: tuple[int, ...]
    cells: int

    @cached_property
    def _wider(self) -> list[Solution]:
        """The solution with each group that was left out."""
        return [self.equations.open_minded.solution(terms) for terms in widened(self.terms)]

    @cached_property
    def spread_px(self) -> float:
        """How loosely the cells fix the fitted terms, at the frame's worst point."""
        return self._loosened(self.solution.bound(self._corners))

    def _loosened(self, bound: float) -> float:
        caution = np.clip(SMALL_SIDE_PX / math.sqrt(self.level.band.size), 1, 2.5)
        # A loose fit may also have settled on the wrong side of a thin line, which its scatter does not show.
        plain = caution * self._plain_bound + FLOOR_PX + self.unsettled_px
        caution *= LENS_CAUTION if RADIAL[0] in self.terms else 1
        return float((caution * bound + FLOOR_PX + self.unsettled_px) * (1 + (plain / 0.42) ** 3) * self.level.factor)

    @cached_property
    def _plain_bound(self) -> float:
        return self.equations.solution(PLAIN).bound(self._corners)

    @cached_property
    def _corners(self) -> Array:
        return views_of(Detail.everywhere(self.shape), self.shape)

    def _hidden_px(self, wider: Solution, views: Array) -> float:
        """How large an error a group of terms could be causing, for all that the cells show."""
        return (longest(views @ (wider.step - self.solution.step)) + HIDDEN * wider.bound(views)) * self.level.factor

    @property
    def _likely(self) -> list[Solution]:
        """Those that add no more than a lens on its axis has, or than the one that was found needs."""
        return self._wider if RADIAL[0] in self.terms else self._wider[:-1]

    @cached_property
    def looseness(self) -> tuple[int, float]:
        """The lower, the better the fit. A fit gains nothing here by having left terms out."""
        hidden_px = max((self._hidden_px(each, self._corners) for each in self._likely), default=0)
        return self.solution.unseen.size, self.spread_px + min(hidden_px, 2 * self.spread_px + self.level.factor / 2)

    def bound_px(self, detail: Detail, off_axis: bool = False) -> float:
        """A bound on the error at this detail. `off_axis` allows for a lens whose axis misses the centre unnoticed.

        A term that was left out may be there all the same. Unless the cells hint at it, it is limited by the terms
        that were found too: optics that neither magnify nor turn a band do not bend it either.
        """
        views, corners = views_of(detail, self.shape), self._corners
        own_px = bound_px = self._loosened(self.solution.bound(views))
        found_px = max(longest(corners[..., len(SHIFT) :] @ self.values[len(SHIFT) :]) - self.spread_px / 2, 0)
        for wider in self._wider:
            hint = max(longest(corners @ (wider.step - self.solution.step)) - HINTED * wider.bound(corners), 0)
            most_px = own_px + 4 * hint * self.level.factor + BENDING * found_px * (off_axis or wider in self._likely)
            if most_px > bound_px:
                bound_px = max(bound_px, min(self._hidden_px(wider, views), most_px))
        unseen = np.linalg.norm(views @ self.solution.unseen, axis=1)
        return bound_px + UNSEEN_PX * longest(unseen)

    @cached_property
    def blur_uncertainty_px2(self) -> float:
        """A bound on the error of the blur's variance."""
        if not self.solution.sees_blur:
            return math.inf
        bound = self.solution.bound(np.eye(UNKNOWNS)[None, BLUR:]) + BLUR_FLOOR_PX2 + abs(self.solution.step[BLUR])
        # A hard edge that moves from between two pixels to the middle of one looks softer, with no change of focus.
        phase = (self.equations.design[:, :2] @ self.values / self.level.factor) % 1
        return float((bound + np.mean(phase * (1 - phase))) * self.level.factor**2 + 0.1 * abs(self.values[BLUR]))


def refine(level: PyramidLevel, centres: Array, start: Array, shape: tuple[int, ...], widening: bool) -> Fit | None:
    """Improve the unknowns on these cells of a level, by Gauss-Newton steps. None where the cells cannot fix them.

    The further terms that `start` has are fitted too. With `widening`, the cells decide which of them there are.
    """
    factor, corners = level.factor, views_of(Detail.everywhere(shape), shape)
    units = np.array([factor] * TERMS + [factor**2])
    values, design = start / units, design_at(centres * factor + (factor - np.array(shape)) / 2, shape)
    terms = sorted({*PLAIN, *(term for group in FURTHER if start[group[-1]] for term in group)})
    tried, afresh, steps_left = [terms], True, MOST_STEPS
    while True:
        # After a long step, cells that did not match may do so.
        if afresh:
            used = np.arange(len(centres))
        if len(used) < LEAST_CELLS or abs(values[BLUR]) > MOST_BLUR_PX**2:
            return None
        scale = 1 + values[SCALE[0]] * factor / half_diagonal_px(shape)
        moved = centres[used] + design[used, :2] @ values
        evidence = compare(level, centres[used], moved, scale, values[BLUR], screen=afresh)
        used = used[evidence.kept]
        if len(used) < LEAST_CELLS:
            return None
        equations = Equations(evidence, design[used], centres[used])
        solution = equations.solution(terms)
        if not solution.solvable:
            return None
        step, steps_left = solution.step, steps_left - 1
        moved_px = longest(corners @ step)
        settled = moved_px < (0.01 if factor == 1 else 0.03) and abs(step[BLUR]) < 0.02 + 0.03 * abs(values[BLUR])
        done, afresh = settled or not steps_left, moved_px > 0.5
        if (
            done
            and widening
            and (better := better_terms(equations.open_minded, terms, values, corners, tried)) != terms
            and len(tried) < MOST_MODELS
        ):
            terms, afresh, steps_left = better, True, MOST_STEPS
            tried.append(terms)
            values[:TERMS] *= np.isin(np.arange(TERMS), terms)
            values += equations.open_minded.solution(terms).step if len(terms) > len(tried[-2]) else 0
            continue
        values = values + step / max(moved_px / 2, 1)
        if done:
            reach = np.abs(centres + design[:, :2] @ values - np.array(level.band.shape) / 2) + SIDE_PX
            cells = max(int(np.count_nonzero((reach < np.array(level.band.shape) / 2).all(axis=1))), len(used))
            fit = Fit(values * units, terms, equations, solution, moved_px * (1 if settled else 3), level, shape, cells)
            return fit if fit.spread_px < 3 * factor else None
