"""One geometry and one blur from all the cells of a level, with bounds on both."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.registration.cells import SIDE_PX, Evidence, compare
from bandrig.analysis.registration.pyramid import Level

Array = NDArray[np.float64]

BLUR, SCALE, PLAIN, ALL = 0, 3, 4, 7
"""The unknowns are the blur's variance, two shifts and scale (the plain model), then rotation, stretch and shear."""

LEAST_CELLS = 6
MOST_STEPS = 10
MOST_BLUR_PX = 3.5
MISFIT_SHARE = 0.15
"""How much of a cell's misfit is expected to pass for displacement."""
CELL_FLOOR_PX = 0.02
"""No cell is trusted beyond this, however well it fits."""
SIGMAS = 3.0
SMALL_SIDE_PX = 190
"""One motif can fill a frame under this size. Its rims may all err outwards, like a change of scale."""
FLOOR_PX = 0.02
BLUR_FLOOR_PX2 = 0.06


@dataclass(frozen=True)
class Fit:
    """The unknowns, in full-size pixels at the frame's corner, and the bounds that go with them."""

    values: Array
    uncertainty_px: float = math.inf
    blur_uncertainty_px2: float = math.inf

    def residual_px(self, shape: tuple[int, ...]) -> float:
        """The largest displacement that shift and scale leave."""
        return _worst(_corners(shape)[..., PLAIN:] @ self.values[PLAIN:])


def half_diagonal_px(shape: tuple[int, ...]) -> float:
    """From the frame's centre to its corner pixel."""
    return math.hypot(shape[0] - 1, shape[1] - 1) / 2


def _design(points_px: Array, shape: tuple[int, ...]) -> Array:
    """(point, 3, unknown): how each unknown changes the row, the column and the blur at each point."""
    y, x = ((points_px - (np.array(shape) - 1) / 2) / half_diagonal_px(shape)).T
    one, nil = np.ones_like(y), np.zeros_like(y)
    rows = [[nil, one, nil, y, x, y, x], [nil, nil, one, x, -y, -x, y], [one, nil, nil, nil, nil, nil, nil]]
    return np.array(rows).transpose(2, 0, 1)


def _corners(shape: tuple[int, ...]) -> Array:
    return _design(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (np.array(shape) - 1.0), shape)[:, :2]


def _worst(displacements: Array) -> float:
    return float(np.linalg.norm(displacements, axis=-1).max())


class _Equations:
    """The weighted normal equations of one comparison, in the level's pixels.

    A cell's weight falls as its misfit grows, which makes the fit minimise the sum of the misfits' logarithms. So
    cells of two materials decide it, and cells of three, glare and noise hardly count.
    """

    def __init__(self, evidence: Evidence, design: Array, centres: Array) -> None:
        self.evidence, self.design, self.centres = evidence, design, centres
        self.sharpness = np.maximum(evidence.stiffness[:, 0, 0] + evidence.stiffness[:, 1, 1], 0)
        self.weight = 1 / (MISFIT_SHARE * evidence.misfit + CELL_FLOOR_PX**2 * (self.sharpness + 0.02))
        self.pulls = self._vectors(evidence.pull)
        self.stiffnesses = self.weight[:, None, None] * (design.transpose(0, 2, 1) @ evidence.stiffness @ design)
        self.pull, self.stiffness = self.pulls.sum(axis=0), self.stiffnesses.sum(axis=0)

    def _vectors(self, each: Array) -> Array:
        return np.asarray(np.einsum("c,ci,ciu->cu", self.weight, each, self.design))

    def determines(self, count: int) -> bool:
        """Whether the edges run in enough directions to fix these unknowns, against edges that run every way."""
        geometry = self.design[:, :2, 1:count]
        ideal = np.einsum("c,ciu,civ->uv", self.weight * self.sharpness / 2, geometry, geometry)
        by_chance = float(np.average(self.evidence.misfit, weights=self.weight)) / math.sqrt(len(self.weight))
        spare = self.stiffness[:count, :count].copy()
        spare[1:, 1:] -= (0.04 + 3 * by_chance) * ideal
        return bool(np.linalg.eigvalsh(spare)[0] > 1e-6)

    def step(self, count: int) -> Array:
        return np.pad(-np.linalg.solve(self.stiffness[:count, :count], self.pull[:count]), (0, ALL - count))

    def bound(self, count: int, views: Array) -> float:
        """A bound on the length of `views @ error`, for the worst of the (view, component, unknown) views.

        Neighbouring cells share their materials and so their errors. The scatter is therefore found by leaving out
        one neighbourhood at a time, and it counts for more when few neighbourhoods carry the fit.
        """
        # What the next step will explain is no scatter.
        views, pulls = views[..., :count], (self.pulls + self.stiffnesses @ self.step(count))[:, :count]
        # The weights follow the misfit, which makes the minimum shallower than the stiffness says.
        curvatures = self.stiffnesses[:, :count, :count] - MISFIT_SHARE * pulls[:, :, None] * pulls[:, None]
        extent = np.ptp(self.centres, axis=0) + SIDE_PX
        place = (self.centres - self.centres.min(axis=0)) // max(math.sqrt(extent.prod()) / 7, 1.3 * SIDE_PX)
        group = np.unique(place @ np.array([1e4, 1]), return_inverse=True)[1]
        member = (group == np.arange(group.max() + 1)[:, None]).astype(float)
        total, parts = curvatures.sum(axis=0), np.tensordot(member, curvatures, 1)
        if np.linalg.eigvalsh(total - parts)[:, 0].min() <= 1e-6:
            return math.inf
        changes = np.linalg.solve(total - parts, (member @ pulls - pulls.sum(axis=0) / len(member))[..., None])[..., 0]
        scatter = np.square(views @ changes.T).sum(axis=(1, 2))
        reach = views @ np.linalg.inv(total)
        shares = np.einsum("vku,guw,vkw->vg", reach, parts, reach).clip(0)
        expected = shares.sum(axis=1)
        freedom = np.maximum(expected**2 / np.square(shares).sum(axis=1) - 1, 0.5)
        # With few neighbourhoods the scatter can be small by luck, so the cells' own misfit sets a floor.
        spread = np.sqrt(np.maximum(scatter, expected * np.minimum(1, 4 / freedom)))
        bias = np.linalg.norm(reach @ self._vectors(self.evidence.noise_pull).sum(axis=0)[:count], axis=1)
        return float((SIGMAS * (1 + 1.5 / freedom) * spread + bias).max())


def refine(level: Level, centres: Array, start: Array, shape: tuple[int, ...]) -> Fit | None:
    """Improve the unknowns on these cells of a level, by Gauss-Newton steps. None where the cells cannot fix them."""
    factor, corners = level.factor, _corners(shape)
    units = np.array([factor**2] + [factor] * (ALL - 1))
    values, design = start / units, _design(centres * factor + (factor - 1) / 2, shape)
    count = ALL if values[PLAIN:].any() else PLAIN
    beyond_plain = corners * (np.arange(ALL) >= PLAIN)
    for attempt in range(MOST_STEPS):
        if len(centres) < LEAST_CELLS or abs(values[BLUR]) > MOST_BLUR_PX**2:
            return None
        scale = 1 + values[SCALE] * factor / half_diagonal_px(shape)
        evidence = compare(level, centres, centres + design[:, :2] @ values, scale, values[BLUR], screen=attempt == 0)
        centres, design = centres[evidence.kept], design[evidence.kept]
        if len(centres) < LEAST_CELLS:
            return None
        equations = _Equations(evidence, design, centres)
        if not equations.determines(count):
            return None
        step = equations.step(count)
        if count == PLAIN and equations.determines(ALL):
            wider = equations.step(ALL)
            turned_px = _worst(beyond_plain @ wider)
            if turned_px > FLOOR_PX and turned_px > FLOOR_PX + equations.bound(ALL, beyond_plain):
                count, step = ALL, wider
        moved_px = _worst(corners @ step)
        values = values + step / max(moved_px / 2, 1)
        if moved_px < (0.01 if factor == 1 else 0.03) and abs(step[BLUR]) < 0.02 + 0.03 * abs(values[BLUR]):
            break
    caution = np.clip(SMALL_SIDE_PX / math.sqrt(level.band.size), 1, 2.5)
    # Steps that have not died away are an error too.
    uncertainty = (
        caution * equations.bound(count, corners) + FLOOR_PX + moved_px * (3 if attempt == MOST_STEPS - 1 else 1)
    )
    # A loose fit may also have settled on the wrong side of a thin line, which its scatter does not show.
    uncertainty *= 1 + (uncertainty / 0.42) ** 3
    blur_bound = equations.bound(count, np.eye(ALL)[None, :1]) + BLUR_FLOOR_PX2 + abs(step[BLUR])
    # A hard edge that moves from between two pixels to the middle of one looks softer, with no change of focus.
    phase = (design[:, :2] @ values) % 1
    blur_bound += float(np.mean(phase * (1 - phase)))
    if not uncertainty < 3:
        return None
    return Fit(values * units, float(uncertainty) * factor, (blur_bound + 0.1 * abs(values[BLUR])) * factor**2)
