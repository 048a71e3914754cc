"""The least-squares problem that the cells of one comparison pose, and bounds on its solution."""

import math
import weakref
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.registration.alignment import TERMS, Array, half_diagonal_px, patterns
from bandrig.analysis.registration.cells import SIDE_PX, CellTerms
from bandrig.analysis.registration.detail import Detail

BLUR, UNKNOWNS = TERMS, TERMS + 1
"""The unknowns are the terms of an alignment, and then the variance of the blur."""

MISFIT_SHARE = 0.15
"""How much of a cell's misfit is expected to pass for displacement."""
CELL_FLOOR_PX = 0.02
"""No cell is trusted beyond this, however well it fits."""
SIGMAS = 3.0
THIRD_MATERIAL = 4.0
THIRD_FLOOR = 0.002
"""A cell is taken to hold a third material from this many times the best cells' misfit on, plus the floor."""


def design_at(points_px: Array, shape: tuple[int, ...]) -> Array:
    """(point, 3, unknown): how each unknown changes the row, the column and the blur at points from the centre."""
    design = np.zeros((len(points_px), 3, UNKNOWNS))
    design[:, :2, :TERMS], design[:, 2, BLUR] = patterns(points_px / half_diagonal_px(shape)), 1
    return design


def views_of(detail: Detail, shape: tuple[int, ...]) -> Array:
    """(point, 2, unknown): how each unknown moves this detail."""
    return detail.across @ design_at(detail.points_px, shape)[:, :2]


def longest(displacements: Array) -> float:
    """The length of the longest of some (point, 2) displacements."""
    return float(np.linalg.norm(displacements, axis=-1).max(initial=0))


class Equations:
    """The weighted normal equations of one comparison, in the level's pixels.

    A cell's weight falls as its misfit grows, which makes the fit minimise the sum of the misfits' logarithms. So
    cells of two materials decide it, and cells of three, glare and noise hardly count.
    """

    def __init__(self, evidence: CellTerms, design: Array, centres: Array, misfit: Array | None = None) -> None:
        """The weights follow the cells' present misfit, unless another is given."""
        self.evidence, self.design, self.centres = evidence, design, centres
        self.sharpness = np.maximum(evidence.stiffness[:, 0, 0] + evidence.stiffness[:, 1, 1], 0)
        self.robust, misfit = misfit is None, evidence.misfit if misfit is None else misfit
        # Noise spoils every cell a little. A misfit far above the best cells' is a third material, which misleads.
        self.third_material_misfit = THIRD_MATERIAL * float(np.quantile(evidence.own_misfit, 0.2)) + THIRD_FLOOR
        variance = MISFIT_SHARE * misfit * (1 + misfit / self.third_material_misfit)
        self.weight = 1 / (variance + CELL_FLOOR_PX**2 * (self.sharpness + 0.02))
        weighted = self.weight[:, None, None] * design.transpose(0, 2, 1)
        self.pulls = (weighted @ evidence.pull[..., None])[..., 0]
        self.noise_pull = (weighted @ evidence.noise_pull[..., None]).sum(axis=0)[:, 0]
        self.stiffnesses = weighted @ evidence.stiffness @ design
        self.stiffness = self.stiffnesses.sum(axis=0)
        # The stiffness that there would be if every cell had edges in all directions.
        self.ideal = ((self.sharpness[:, None, None] / 2 * weighted[..., :2]) @ design[:, :2]).sum(axis=0)
        self.typical_misfit = float(np.average(evidence.misfit, weights=self.weight))
        self._solutions: dict[tuple[int, ...], Solution] = {}

    def solution(self, terms: Sequence[int]) -> "Solution":
        """The solution for these terms."""
        if (key := tuple(terms)) not in self._solutions:
            self._solutions[key] = Solution(self, list(terms))
        return self._solutions[key]

    def step_by(self, cells: NDArray[np.bool_], terms: list[int]) -> Array:
        """The step that only these cells ask of these terms and of the blur."""
        free, step = [*terms, BLUR], np.zeros(UNKNOWNS)
        stiffness = self.stiffnesses[cells].sum(axis=0)[np.ix_(free, free)]
        step[free] = -np.linalg.lstsq(stiffness, self.pulls[cells].sum(axis=0)[free])[0]
        return step

    @cached_property
    def open_minded(self) -> "Equations":
        """The same, with the cells weighted by how they would fit if every term were free.

        A term that was left out spoils the fit of just those cells that would show it, so they must get their say.
        """
        evidence, misfit = self.evidence, self.evidence.own_misfit
        for _ in range(2):
            moved = self.design @ Equations(evidence, self.design, self.centres, misfit).solution(range(TERMS)).step
            change = (moved * (2 * evidence.pull + (evidence.stiffness @ moved[..., None])[..., 0])).sum(axis=1)
            misfit = np.maximum(evidence.misfit + change, evidence.own_misfit)
        return Equations(evidence, self.design, self.centres, misfit)

    @cached_property
    def local_stiffnesses(self) -> Array:
        """(neighbourhood, unknown, unknown)."""
        return np.tensordot(self.neighbourhoods, self.stiffnesses, 1)

    @cached_property
    def neighbourhoods(self) -> Array:
        """(neighbourhood, cell): which cells lie together."""
        extent = np.ptp(self.centres, axis=0) + SIDE_PX
        place = (self.centres - self.centres.min(axis=0)) // max(math.sqrt(extent.prod()) / 7, 1.3 * SIDE_PX)
        group = np.unique(place @ np.array([1e4, 1]), return_inverse=True)[1]
        return np.asarray(group == np.arange(group.max() + 1)[:, None], float)


class Solution:
    """The step that the equations ask of some of the terms and of the blur.

    Attributes:
        step: The change of every unknown.
        unseen: (unknown, combination): what of those terms the edges do not fix, such as a shift along stripes.
    """

    def __init__(self, equations: Equations, terms: list[int]) -> None:
        # The equations hold their solutions, and a cycle would keep megabytes until the next collection.
        self._equations, chosen = weakref.proxy(equations), np.ix_(terms, terms)
        ideal = equations.ideal[chosen]
        whitener = np.linalg.inv(np.linalg.cholesky(ideal + (1e-9 * np.trace(ideal) + 1e-9) * np.eye(len(terms)))).T
        shares, turned = np.linalg.eigh(whitener.T @ equations.stiffness[chosen] @ whitener)
        combinations = np.eye(UNKNOWNS)[:, terms] @ whitener @ turned
        combinations /= np.linalg.norm(combinations, axis=0)
        seen = shares > 0.04 + 3 * equations.typical_misfit / math.sqrt(len(equations.weight))
        self.unseen = combinations[:, ~seen]
        # Blur takes from a pure wave only contrast, which a gain does too.
        self.sees_blur = bool(equations.stiffness[BLUR, BLUR] > 1e-3 * equations.ideal[0, 0])
        self._basis = basis = np.column_stack([combinations[:, seen], *[np.eye(UNKNOWNS)[BLUR]] * self.sees_blur])
        stiffness = basis.T @ equations.stiffness @ basis
        self.solvable = bool(seen.any() and np.linalg.eigvalsh(stiffness)[0] > 1e-6)
        pull = equations.pulls.sum(axis=0) @ basis
        self.step: Array = -basis @ np.linalg.solve(stiffness, pull) if self.solvable else np.zeros(UNKNOWNS)

    @cached_property
    def _jackknife(self) -> tuple[Array, Array, Array] | None:
        """The change on leaving out each neighbourhood, the curvature that each gives, and the whole's inverse."""
        equations, basis, member = self._equations, self._basis, self._equations.neighbourhoods
        # What the next step will explain is no scatter.
        pulls = (equations.pulls + equations.stiffnesses @ self.step) @ basis
        # The weights follow the misfit, which makes the minimum shallower than the stiffness says.
        parts = basis.T @ equations.local_stiffnesses @ basis
        parts -= equations.robust * MISFIT_SHARE * (member[:, None] * pulls.T) @ pulls
        total = parts.sum(axis=0)
        try:
            np.linalg.cholesky(total - parts - 1e-6 * np.eye(len(total)))
        except np.linalg.LinAlgError:
            return None  # Without one of the neighbourhoods there is no minimum.
        changes = np.linalg.solve(total - parts, (member @ pulls - pulls.sum(axis=0) / len(member))[..., None])[..., 0]
        return changes, parts, np.linalg.inv(total)

    def bound(self, views: Array) -> float:
        """A bound on the length of `views @ error`, for the worst of the (view, component, unknown) views.

        Neighbouring cells share their materials and so their errors. The scatter is therefore found by leaving out
        one neighbourhood at a time, and it counts for more when few neighbourhoods carry the fit.
        """
        if not self.solvable or self._jackknife is None:
            return math.inf
        (changes, parts, inverse), views = self._jackknife, views @ self._basis
        scatter = np.square(views @ changes.T).sum(axis=(1, 2))
        reach = views @ inverse
        outer = (reach.transpose(0, 2, 1) @ reach).reshape(len(views), inverse.size)
        shares = (outer @ parts.reshape(len(parts), -1).T).clip(1e-30)
        expected = shares.sum(axis=1)
        freedom = np.maximum(expected**2 / np.square(shares).sum(axis=1) - 1, 0.5)
        # With few neighbourhoods the scatter can be small by luck, so the cells' own misfit sets a floor.
        spread = np.sqrt(np.maximum(scatter, expected * np.minimum(1, 4 / freedom)))
        bias = np.linalg.norm(reach @ (self._equations.noise_pull @ self._basis), axis=1)
        return float((SIGMAS * (1 + 1.5 / freedom) * spread + bias).max(initial=0))
