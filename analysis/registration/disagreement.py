"""What the cells say against the fit: shading that passes for a shift, and regions that lie apart from the rest.

Both are errors that all cells share or that few cells show, so the scatter that bounds the fit does not hold them.
"""

from dataclasses import dataclass

import numpy as np

from bandrig.analysis.registration.alignment import Array
from bandrig.analysis.registration.equations import BLUR, MISFIT_SHARE
from bandrig.analysis.registration.fit import Fit

CELL_FLOOR = 0.05
"""The least error of one cell's own displacement in pixels, and of its blur in square pixels."""
REGIONS = 4
LEAST_CELLS = 8
CURVED_MISFIT = 0.01
APART_PX = 0.25
"""A region lies apart if it is surely displaced by this many of the level's pixels."""


@dataclass(frozen=True)
class _Votes:
    """Each cell's own displacement from the fit along `normal`, its variance, and the misfit that then remains."""

    normal: Array
    moved_px: Array
    variance: Array
    misfit: Array

    @classmethod
    def of(cls, fit: Fit) -> "_Votes":
        evidence = fit.equations.evidence
        strengths, directions = np.linalg.eigh(evidence.stiffness[:, :2, :2])
        normal, strength = directions[:, :, 1], strengths[:, 1].clip(1e-4)
        pull = (normal * evidence.pull[:, :2]).sum(axis=1)
        misfit = evidence.own_misfit
        return cls(normal, -pull / strength, MISFIT_SHARE * misfit / strength, misfit)


def _regress(design: Array, values: Array, variance: Array, groups: Array) -> tuple[Array, Array]:
    """Robust coefficients, and their variances from the scatter between these (group, cell) groups."""
    weight = 1 / variance
    for _ in range(4):
        inverse = np.linalg.pinv((design.T * weight) @ design, 0.02, hermitian=True)
        coefficients = inverse @ ((design.T * weight) @ values)
        left = values - design @ coefficients
        weight = 1 / (variance + left**2 / 2)
    return coefficients, np.square(groups @ (design * (weight * left)[:, None]) @ inverse).sum(axis=0)


def shadow_px(fit: Fit) -> float:
    """How far relief under lamps on different sides may have misled the fit. It is 0 where nothing points to that.

    A lit rim on one side of a ridge and a shadow on the other look much like a shift. But they sharpen the edges that
    face one way and soften those that face the other, which no lens does. And they move a faint edge further than a
    strong one, so that cells which each fit well disagree.
    """
    equations, votes = fit.equations, _Votes.of(fit)
    evidence, weight = equations.evidence, 1 / (votes.variance + CELL_FLOOR**2)
    scatter_px = float(np.quantile(np.abs(votes.moved_px), 0.8, weights=weight, method="inverted_cdf"))
    noise_px = float(np.quantile(np.sqrt(votes.variance), 0.5, weights=weight, method="inverted_cdf"))
    pull, strength = evidence.pull[:, 2], evidence.stiffness[:, 2, 2].clip(1e-4)
    variance = MISFIT_SHARE * np.maximum(votes.misfit - pull**2 / strength, 0.1 * votes.misfit) / strength
    design = np.column_stack([np.ones_like(pull), evidence.facing])
    blurs, errors = _regress(design, -pull / strength, variance + CELL_FLOOR**2, equations.neighbourhoods)
    lopsided = float(np.hypot(*blurs[1:]))
    sigmas = lopsided / np.sqrt(errors[1:].sum())
    # The pixel grid alone makes hard edges a little lopsided. So does blur, by bringing a third material into a cell.
    blur = abs(fit.values[BLUR]) / fit.level.factor**2
    if (
        (sigmas > 4 and lopsided > 0.2 + blur and scatter_px > 2 * noise_px)
        or (sigmas > 2.5 and lopsided > 0.04 + 0.3 * blur and scatter_px > max(0.22, 4 * noise_px))
        or scatter_px > max(0.27, 7 * noise_px)
    ):
        return (2.3 * scatter_px + 1.3 * lopsided) * fit.level.factor
    return 0.0


def residual_px(fit: Fit) -> float:
    """The largest displacement that a region has of its own, as by parallax. It is 0 where none is evident."""
    equations, votes, worst_px = fit.equations, _Votes.of(fit), 0.0
    region = (equations.centres * REGIONS // fit.level.band.shape) @ [REGIONS, 1]
    # Only cells that fit well in a place of their own speak for a region. Those of three materials lean together,
    # and on stripes they do so all one way, so straight edges must fit as well as any.
    strengths = np.linalg.eigvalsh(equations.evidence.stiffness[:, :2, :2])
    clean = votes.misfit < equations.third_material_misfit + CURVED_MISFIT * (strengths[:, 0] > 0.15 * strengths[:, 1])
    for each in np.unique(region):
        inside = (region == each) & clean
        normal, moved_px = votes.normal[inside], votes.moved_px[inside]
        if len(moved_px) < LEAST_CELLS or np.median(np.abs(moved_px)) < APART_PX / 2:
            continue
        shift, errors = _regress(normal, moved_px, votes.variance[inside] + CELL_FLOOR**2, np.eye(len(normal)))
        size_px, doubt_px = float(np.hypot(*shift)), 4 * float(np.sqrt(errors.sum()))
        # An outline that shows in one band only spreads a shape. A displacement moves both of its sides alike.
        telling = np.abs(normal @ shift) > size_px / 2
        follows = np.abs(moved_px - normal @ shift) < np.abs(moved_px)
        side = equations.evidence.facing[inside] @ shift > 0
        sides = follows[telling & side], follows[telling & ~side]
        if size_px - doubt_px > APART_PX and all(len(each) > 1 and each.mean() > 0.8 for each in sides):
            worst_px = max(worst_px, size_px + doubt_px)
    return worst_px * fit.level.factor
