"""Measuring the alignment of two bands from the scene that they show. docs/registration.md gives the method."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.registration.alignment import ROTATION, TERMS, Alignment, Array, half_diagonal_px
from bandrig.analysis.registration.cells import GUIDE_STEP, choose_cells
from bandrig.analysis.registration.detail import Detail, detail_of
from bandrig.analysis.registration.disagreement import residual_px, shadow_px
from bandrig.analysis.registration.equations import BLUR, UNKNOWNS
from bandrig.analysis.registration.fit import Fit, refine
from bandrig.analysis.registration.matches import SAME_PICTURE, find_matches, repeats_finely
from bandrig.analysis.registration.pyramid import PyramidLevel, pyramid
from bandrig.analysis.registration.rivals import choose

LEAST_SIDE_PX = 32
GOAL_PX = 0.1
LONG_TAILS = 0.5, 0.3, 0.15
"""A loose fit's errors have long tails, so its bounds grow by these shares: in the corners, at edges, and between."""


@dataclass(frozen=True)
class Measurement:
    """How a band lies against the reference.

    Attributes:
        alignment: Its displacement.
        uncertainty_px: A bound on the error of `alignment` at the worst point of the frame. It includes `residual_px`
            and `shadow_px`.
        residual_px: The largest displacement that a region has of its own. It is 0 where none is evident.
        blur_px: The sigma of the Gaussian that would make the reference as blurred as the band. It is negative where
            the band is the sharper, and None where the scene does not show it.
        blur_uncertainty_px: A bound on how much nearer to zero the true `blur_px` may be.
        edge_uncertainty_px: The bound across the edges that the band shows, which is where an error does harm.
        shadow_px: How far shading from another side may have misled the measurement. It is 0 where none is evident.
        detail: Those edges.
        shift_uncertainty_px: The bound amid them, where a wrong scale or rotation adds little.
    """

    alignment: Alignment
    uncertainty_px: float
    residual_px: float = 0.0
    blur_px: float | None = None
    blur_uncertainty_px: float | None = None
    edge_uncertainty_px: float = math.inf
    shadow_px: float = 0.0
    detail: Detail | None = field(default=None, repr=False, compare=False)
    shift_uncertainty_px: float = math.inf

    @property
    def precise(self) -> bool:
        """Whether `align` with this alignment leaves every pixel within 0.1 px."""
        return self.uncertainty_px <= GOAL_PX

    def least_displacement_px(self, shape: tuple[int, ...]) -> float:
        """The displacement that some part of the frame surely has, by any cause. It is 0 for aligned bands."""
        doubt_px = self.uncertainty_px - self.residual_px
        at_edges_px = self.detail.worst_px(self.alignment) - self.edge_uncertainty_px if self.detail else 0.0
        return max(max(self.alignment.worst_px(shape), self.residual_px) - doubt_px, at_edges_px, 0.0)

    @property
    def least_blur_px(self) -> float:
        """The signed blur that the band surely has. It is 0 for bands in equal focus."""
        if self.blur_px is None or self.blur_uncertainty_px is None:
            return 0.0
        return math.copysign(max(abs(self.blur_px) - self.blur_uncertainty_px, 0.0), self.blur_px)


def measure_alignment(
    reference: NDArray[Any], band: NDArray[Any], valid: NDArray[np.bool_] | None = None
) -> Measurement | None:
    """Measure a band's displacement and blur against the reference, or return None where the scene cannot show them.

    Both are (row, column) images that are linear in light, on any scale. Their contrast may differ from material to
    material, and be reversed. Pixels that are NaN, or false in `valid`, are left out of both.
    """
    found = measure_near(reference, band, valid)
    return found if found and math.isfinite(found.uncertainty_px) else None


def measure_near(
    reference: NDArray[Any],
    band: NDArray[Any],
    valid: NDArray[np.bool_] | None = None,
    expected: Alignment | None = None,
    detail: Detail | None = None,
) -> Measurement | None:
    """As `measure_alignment`, but with what is `expected` settling what the scene leaves open.

    Stripes and fine weaves are measured too. Their `uncertainty_px` is infinite, but not that at their edges, which is
    judged at `detail`, or else at the band's own.
    """
    shape = reference.shape
    if len(shape) != 2 or band.shape != shape or (valid is not None and valid.shape != shape):
        raise InputError(f"Alignment needs two images and any mask of one size, not {shape} and {band.shape}.")
    if min(shape) < LEAST_SIDE_PX:
        return None
    valid = None if valid is None or valid.all() else np.asarray(valid, bool)
    # Unusable pixels and flat cells become NaN on the way, and are dropped where they arrive.
    with np.errstate(all="ignore"):
        pair = _Pair(PyramidLevel(np.asarray(reference, np.float32), np.asarray(band, np.float32), valid), expected)
        fits, unique = pair.fits()
        if not fits:
            return None
        fit = _best(fits)
        # In coarser cells, three materials pass for either flaw.
        finest = min(fits, key=lambda each: each.level.factor)
        shadow = shadow_px(finest)
        residual = 0.0 if shadow else residual_px(finest)
        detail = detail or detail_of(band)
        anywhere_px = fit.bound_px(Detail.everywhere(shape), off_axis=True)
        fitted_px = np.array([anywhere_px, fit.bound_px(detail), fit.bound_px(detail.middle())])
        fitted_px += np.multiply(LONG_TAILS, np.maximum(fitted_px - GOAL_PX, 0))
        bound_px, at_edges_px, amid_px = map(float, fitted_px + residual + shadow)
        blur = _blur(min(fits, key=lambda each: each.blur_uncertainty_px2))
    if not unique or fit.solution.unseen.size:
        bound_px = math.inf
    alignment = Alignment.of_terms(fit.values[:TERMS], half_diagonal_px(shape))
    return Measurement(alignment, bound_px, residual, *blur, min(at_edges_px, bound_px), shadow, detail, amid_px)


def _best(fits: list[Fit]) -> Fit:
    """The tightest fit, of those that lack no term which the finest one found."""
    needed = set(min(fits, key=lambda each: each.level.factor).terms)
    return min((each for each in fits if needed <= set(each.terms)), key=lambda each: each.looseness)


class _Pair:
    """Two bands, fitted from coarse to fine."""

    def __init__(self, full: PyramidLevel, expected: Alignment | None) -> None:
        self._levels, self._shape, self._known = pyramid(full), full.band.shape, expected is not None
        self._start = np.append((expected or Alignment()).terms(half_diagonal_px(self._shape)), 0)

    def fits(self) -> tuple[list[Fit], bool]:
        """A fit for each level that allows one, and whether a whole repeat of a pattern is ruled out."""
        for count in range(len(self._levels), 0, -1):
            # A fine weave is lost in binning, so it is looked for in the middle of the finer levels.
            level, whole = self._levels[count - 1], count == len(self._levels)
            matches = find_matches(level if whole else level.middle(), self._start[:2])
            if not matches or not (whole or matches[0].likeness > SAME_PICTURE):
                continue
            if count > 1 and repeats_finely(matches, level):
                continue
            known_to_px = level.factor / 2 + 1 if self._known else 0
            choice = choose(matches, self._start[:2], known_to_px, partial(self._fit_from, level))
            if choice and (fits := self._descend(choice.shift_px, self._levels[:count])):
                return fits, choice.sure
            if matches[0].likeness > SAME_PICTURE / 2:
                break  # A part of the frame would only hide the rivals.
        return [], False

    def _fit_from(self, level: PyramidLevel, shift_px: Array, widening: bool = False) -> Fit | None:
        return self._fit(level, np.concatenate([shift_px, self._start[2:]]), widening)

    def _fit(self, level: PyramidLevel, start: Array, widening: bool) -> Fit | None:
        coarser = (each for each in self._levels if each.factor == level.factor * GUIDE_STEP)
        guide = next(coarser, None) or level.binned(GUIDE_STEP)
        return refine(level, choose_cells(guide, start[:2]), start, self._shape, widening)

    def _descend(self, shift_px: Array, levels: list[PyramidLevel]) -> list[Fit]:
        """A fit for each level that allows one, each starting from the best before it."""
        fits: list[Fit] = []

        def attempt(level: PyramidLevel) -> None:
            if fits:
                best = _best(fits)
                start = best.values.copy()
                start[BLUR] *= abs(start[BLUR]) >= best.blur_uncertainty_px2
                fit = self._fit(level, start, widening=True)
            else:
                # Where the band is turned far, no cells but the middle ones match until that is fitted.
                turned = np.concatenate([shift_px, self._start[2:]]) + 1e-6 * np.eye(UNKNOWNS)[ROTATION[0]]
                fit = self._fit_from(level, shift_px, widening=True) or self._fit(level, turned, widening=True)
            if fit:
                fits.append(fit)

        for level in reversed(levels):
            attempt(level)
        if len(levels) > 1 and levels[1].factor > 2 and all(fit.spread_px > GOAL_PX for fit in fits):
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
