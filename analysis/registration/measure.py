"""Measuring the alignment of two bands from the scene that they show. docs/registration.md gives the method."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.registration.alignment import Alignment
from bandrig.analysis.registration.cells import GUIDE_STEP, choose_cells
from bandrig.analysis.registration.fit import ALL, BLUR, SCALE, Fit, half_diagonal_px, refine
from bandrig.analysis.registration.pyramid import Level, pyramid, rough_shift

LEAST_SIDE_PX = 32
GOAL_PX = 0.1


@dataclass(frozen=True)
class Measurement:
    """How a band lies against the reference.

    Attributes:
        alignment: Its shift and scale.
        uncertainty_px: A bound on the error of `alignment` at the worst point of the frame. It includes `residual_px`.
        residual_px: The largest displacement by rotation, stretch and shear. It is 0 where none is evident.
        blur_px: The sigma of the Gaussian that would make the reference as blurred as the band. It is negative where
            the band is the sharper, and None where the scene does not show it.
        blur_uncertainty_px: A bound on how much nearer to zero the true `blur_px` may be.
    """

    alignment: Alignment
    uncertainty_px: float
    residual_px: float = 0.0
    blur_px: float | None = None
    blur_uncertainty_px: float | None = None

    @property
    def precise(self) -> bool:
        """Whether `align` with this alignment leaves every pixel within 0.1 px."""
        return self.uncertainty_px <= GOAL_PX

    def least_displacement_px(self, shape: tuple[int, ...]) -> float:
        """The displacement that some part of the frame surely has, by any cause. It is 0 for aligned bands."""
        doubt_px = self.uncertainty_px - self.residual_px
        return max(max(self.alignment.worst_px(shape), self.residual_px) - doubt_px, 0.0)

    @property
    def least_blur_px(self) -> float:
        """The signed blur that the band surely has. It is 0 for bands in equal focus."""
        if self.blur_px is None or self.blur_uncertainty_px is None:
            return 0.0
        return math.copysign(max(abs(self.blur_px) - self.blur_uncertainty_px, 0.0), self.blur_px)


def measure_alignment(
    reference: NDArray[Any], band: NDArray[Any], valid: NDArray[np.bool_] | None = None
) -> Measurement | None:
    """Measure a band's shift, scale and blur against the reference, or return None where the scene cannot show them.

    Both are (row, column) images that are linear in light, on any scale. Their contrast may differ from material to
    material, and be reversed. Pixels that are NaN, or false in `valid`, are left out of both.
    """
    shape = reference.shape
    if len(shape) != 2 or band.shape != shape or (valid is not None and valid.shape != shape):
        raise InputError(f"Alignment needs two images and any mask of one size, not {shape} and {band.shape}.")
    if min(shape) < LEAST_SIDE_PX:
        return None
    valid = None if valid is None or valid.all() else np.asarray(valid, bool)
    # Unusable pixels and flat cells become NaN on the way, and are dropped where they arrive.
    with np.errstate(all="ignore"):
        fits = _fits(pyramid(Level(np.asarray(reference, np.float32), np.asarray(band, np.float32), valid)))
    if not fits:
        return None
    fit = min(fits, key=lambda each: each.uncertainty_px)
    alignment = Alignment((fit.values[1], fit.values[2]), 1 + fit.values[SCALE] / half_diagonal_px(shape))
    residual_px = fit.residual_px(shape)
    blur = _blur(min(fits, key=lambda each: each.blur_uncertainty_px2))
    return Measurement(alignment, fit.uncertainty_px + residual_px, residual_px, *blur)


def _fits(levels: list[Level]) -> list[Fit]:
    """A fit for each level that allows one, each starting from the best before it."""
    shift = rough_shift(levels[-1])
    if shift is None:
        return []
    shape, by_factor = levels[0].reference.shape, {level.factor: level for level in levels}
    fits: list[Fit] = []

    def attempt(level: Level) -> None:
        best = min(fits, key=lambda each: each.uncertainty_px, default=Fit(np.r_[0, shift, np.zeros(ALL - 3)]))
        start = best.values.copy()
        if abs(start[BLUR]) < best.blur_uncertainty_px2:
            start[BLUR] = 0
        guide = by_factor.get(level.factor * GUIDE_STEP) or level.binned(GUIDE_STEP)
        if fit := refine(level, choose_cells(guide.reference), start, shape):
            fits.append(fit)

    for level in reversed(levels):
        attempt(level)
    if 2 not in by_factor and len(levels) > 1 and all(fit.uncertainty_px > GOAL_PX for fit in fits):
        # Soft or noisy edges show better in larger cells.
        attempt(levels[0].binned(2))
    return fits


def _blur(fit: Fit) -> tuple[float | None, float | None]:
    """Variances add, so the fit works in them. This turns its result into a sigma."""
    if not math.isfinite(fit.blur_uncertainty_px2):
        return None, None

    def root(variance: float) -> float:
        return math.copysign(math.sqrt(abs(variance)), variance)

    variance = float(fit.values[BLUR])
    return root(variance), root(abs(variance)) - root(abs(variance) - fit.blur_uncertainty_px2)
