"""Finding the focus, the relief's range and each band's offset from a few quick pictures.

The caller gives a function that takes a picture at a position, so nothing here knows of devices.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.relief.depth import LEAST_CONTRAST, LEAST_PATCH_CONTRAST, filled, in_halo
from bandrig.analysis.relief.detail import (
    CELL_PX,
    Map,
    Peaks,
    cells_of,
    detail,
    find_peaks,
    marked_cells,
    patch_cells,
    pooled,
    weighted_quantile,
)
from bandrig.analysis.series.filters import box_max, box_mean
from bandrig.analysis.series.threads import in_threads

Seen = Callable[[], tuple[NDArray[Any], NDArray[np.bool_]]]
"""Gives a picture with its glints. It is called on another thread, while the next picture is taken."""
Look = Callable[[float], Seen]
"""Takes a picture at a position."""

STEP_WIDTHS = 0.45
"""Planes this far apart, in widths of the peak, leave at most about a third of a pixel of blur."""
MARGIN_WIDTHS = 3.0
MOST_LOOKS = 48
BEYOND_WEIGHT = np.float32(1e-3)
NOTABLE_SHARE = 0.01
"""Fewer patches than this share of those that show something may be noise, or slide into view."""


@dataclass(frozen=True, eq=False)
class Relief:
    """Where each patch of the picture is sharp.

    Attributes:
        position: Of each patch's best focus, or the nearest to it that was looked at.
        weight: How clearly it has one. It is 0 where it is bare or glints.
        width: The defocus that leaves a quarter of the detail.
    """

    position: Map
    weight: Map
    width: float

    @property
    def best(self) -> float:
        """The one focus that suits the picture best. Patches that peak beyond the looks have their vote too."""
        inside = self.position[self.weight > BEYOND_WEIGHT]
        return float(np.median(self.position[self.weight > 0]).clip(inside.min(), inside.max()))

    @property
    def step(self) -> float:
        """Between the planes of a stack."""
        return STEP_WIDTHS * self.width

    def planes(self, step: float, limits: tuple[float, float]) -> NDArray[np.float64]:
        """The multiples of `step` that are near some part of the object. A gap between two levels gets none."""
        # A patch has relief of its own, and the depth map needs a plane on each side of every peak.
        nearest = np.unique(np.round(self.position[self.weight > 0] / step))
        wanted = np.unique(nearest[:, None] + np.arange(-1, 2)) * step
        return np.unique(wanted.clip(*limits)).astype(np.float64)


class FocusSweep:
    """The detail of one band's patches, at the positions looked at so far."""

    def __init__(self, look: Look) -> None:
        self._look = look
        self._fine: dict[float, Map] = {}
        self._coarse: dict[float, Map] = {}
        self._glints: NDArray[np.bool_] = np.zeros((), bool)

    @property
    def positions(self) -> NDArray[np.float64]:
        """Rising."""
        return np.array(sorted(self._fine))

    def visit(self, positions: Iterable[float]) -> bool:
        """Look at those that are new, from the lowest up. Returns whether any was."""
        new = sorted(set(map(float, positions)) - set(self._fine))
        for position, (fine, coarse, glints) in zip(new, in_threads(_patches, map(self._look, new)), strict=True):
            self._fine[position], self._coarse[position], self._glints = fine, coarse, self._glints | glints
        return bool(new)

    def peaks(self, coarse: bool = False) -> tuple[Peaks, NDArray[np.bool_]]:
        """Each patch's peak, and whether it has one to speak of."""
        positions, maps = self.positions, self._coarse if coarse else self._fine
        peaks = find_peaks((maps[each] for each in positions), positions)
        # More planes give noise more chances.
        least = LEAST_CONTRAST if len(positions) > 5 else (LEAST_CONTRAST + LEAST_PATCH_CONTRAST) / 2
        clear, matt = peaks.contrast > least, ~box_max(self._glints, 3)
        shown = clear & ~in_halo(peaks.most, 2)
        shown = shown & matt if (shown & matt).any() else shown
        if not coarse and shown.any() and np.isfinite(width := np.median(peaks.width[shown])):
            # Faint detail beside strong edges counts where it continues their surface, as no halo's peak does.
            shown |= clear & ~self._glints & (np.abs(peaks.position - filled(peaks.position, shown)) < width)
        return peaks, shown

    def places(self) -> tuple[Map, int]:
        """Where the patches that show anything peak. So many come first that were seen sharp, and then blurred ones."""
        (fine, sharp), (coarse, blurred) = self.peaks(), self.peaks(coarse=True)
        # Beside sharp detail, the coarse picture shows only that detail's own blur.
        blurred &= ~box_max(sharp, 5)
        return np.r_[fine.position[sharp], coarse.position[blurred]], int(sharp.sum())

    def relief(self) -> Relief | None:
        """What is known so far, or None where nothing has a peak."""
        (peaks, shown), (low, *_, high) = self.peaks(), self.positions
        inside = shown & (low <= peaks.position) & (peaks.position <= high) & np.isfinite(peaks.width)
        if not inside.any():
            return None
        weight = np.where(inside, np.log(peaks.contrast + 1), BEYOND_WEIGHT * shown).astype(np.float32)
        width = weighted_quantile(peaks.width[inside], weight[inside], 0.35)
        return Relief(peaks.position.clip(low, high), weight, width)


def _patches(seen: Seen) -> tuple[Map, Map, NDArray[np.bool_]]:
    """The fine detail of a picture's patches, their coarse detail, and which of them glint."""
    image, glints = seen()
    side = patch_cells(image.shape)
    fine = pooled(detail(image), side)
    # What is far out of focus still shows in a picture of a quarter the size.
    small = pooled(image, CELL_PX)
    coarse = detail(small) if min(cells_of(small.shape)) > 2 else np.zeros((1, 1), np.float32)
    at = [(np.arange(ours) * theirs // ours) for ours, theirs in zip(fine.shape, coarse.shape, strict=True)]
    smooth = box_mean(coarse, side // CELL_PX + 2 | 1)
    return fine, np.maximum(smooth, 0)[np.ix_(*at)], pooled(marked_cells(glints), side) > 0


def survey(
    look: Look, start: float, first_step: float, limits: tuple[float, float], whole: bool = True
) -> Relief | None:
    """Find the relief, or None where the picture shows no detail anywhere within the limits.

    The search widens by doubling while anything is still getting sharper at an end. It then halves the intervals round
    each patch's sharpest picture until they are no wider than a peak.

    Args:
        whole: Otherwise only the focus that suits most of the picture is looked for, which takes fewer pictures.
    """
    sweep = FocusSweep(look)
    wanted = start + first_step * np.array([-1.0, 0.0, 1.0])
    while sweep.visit(np.clip(wanted, *limits)) and len(sweep.positions) < MOST_LOOKS:
        wanted = np.array(_next_looks(sweep, start, first_step, whole)[: MOST_LOOKS - len(sweep.positions)])
    return sweep.relief() if len(sweep.positions) > 2 else None


def _next_looks(sweep: FocusSweep, start: float, first_step: float, whole: bool) -> list[float]:
    positions = sweep.positions
    if len(positions) < 3:
        return [start - 2 * first_step, start + 2 * first_step, float(positions.mean())]
    further = [start - 2.5 * (start - positions[0]), start + 2.5 * (positions[-1] - start)]
    (places, sharp), relief = sweep.places(), sweep.relief()
    if not places.size:
        return further
    if not whole:
        places = np.median(places[: sharp or None], keepdims=True)
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, places)
    used = np.bincount(nearest, minlength=len(positions)) > NOTABLE_SHARE * len(places)
    width = relief.width if relief else float(np.diff(positions).min()) / 2
    low, high = np.quantile(places, [NOTABLE_SHARE, 1 - NOTABLE_SHARE])
    margin = width * (MARGIN_WIDTHS if whole else 0.5)
    ends = [used[0] or low - positions[0] < margin, used[-1] or positions[-1] - high < margin]
    wanted = [position for position, needed in zip(further, ends, strict=True) if needed]
    if wanted and relief is None:
        return wanted
    used[nearest[:sharp]] = True
    split = (used[1:] | used[:-1]) & (np.diff(positions) > 1.5 * width)
    return [*wanted, *((positions[1:] + positions[:-1]) / 2)[split]]


def walk(look: Look, first_step: float, limits: tuple[float, float]) -> Iterator[float]:
    """The planes of a stack that is made by hand: up from 0 while anything is getting sharper, and then down.

    Steps that then prove too long are halved.

    Each is to be taken before the next is asked for, since `look` is then called for it.
    """
    sweep, step = FocusSweep(look), first_step
    yield 0.0
    sweep.visit([0.0])
    for way, end in ((1, -1), (-1, 0)):
        for count in range(MOST_LOOKS):
            if not limits[0] <= (position := float(sweep.positions[end]) + way * step) <= limits[1]:
                break
            yield position
            sweep.visit([position])
            if len(sweep.positions) < 3:
                continue
            relief, places = sweep.relief(), sweep.places()[0]
            # Two figures, which a hand can follow.
            step = float(f"{np.clip(relief.step, step / 2, 2 * step):.2g}") if relief else step
            if not places.size and count < 5:
                step *= 1.5
            elif not places.size or np.mean(way * (places - position) > -step / 2) < NOTABLE_SHARE:
                break
    # The first steps were a guess, and may have been too long.
    for _ in range(3):
        if len(positions := sweep.positions) < 3 or not (relief := sweep.relief()):
            return
        used = np.bincount(np.searchsorted(positions, relief.position[relief.weight > 0]), minlength=len(positions) + 1)
        wide = (np.diff(positions) > 1.7 * relief.step) & (used[1:-1] > NOTABLE_SHARE * used.sum())
        for position in ((positions[1:] + positions[:-1]) / 2)[wide].tolist():
            yield position
            sweep.visit([position])


def band_offset(look: Look, relief: Relief, guess: float, limits: tuple[float, float]) -> float | None:
    """How much further a band is sharp than the one that showed the relief, or None where it shows no detail."""
    sweep, centre, width = FocusSweep(look), relief.best + guess, relief.width
    wanted, found = centre + width * np.array([-1.0, 0.0, 1.0]), None
    for _ in range(8):
        if not sweep.visit(np.clip(wanted, *limits)) or len(positions := sweep.positions) < 3:
            break
        peaks, shown = sweep.peaks()
        apart, weight = peaks.position - relief.position, relief.weight * shown
        inside = weight * (positions[0] + width / 3 < peaks.position) * (peaks.position < positions[-1] - width / 3)
        enough, shown_in_both, known = (int(np.count_nonzero(each)) for each in (inside, weight, relief.weight))
        if enough >= max(min(3, known), 0.1 * shown_in_both):
            found = weighted_quantile(apart.ravel(), inside.ravel())
            around = np.searchsorted(positions, weighted_quantile(peaks.position.ravel(), inside.ravel()))
            if np.diff(positions)[max(around - 2, 0) : around + 1].max() <= 1.5 * width:
                break
            wanted = relief.best + found + width * np.array([-1.0, 0.0, 1.0])
        elif weight.any():
            rising = weighted_quantile(peaks.position.ravel(), weight.ravel()) > positions.mean()
            wanted = (
                positions[-1] + width * np.array([1.0, 2.0]) if rising else positions[0] - width * np.array([1.0, 2.0])
            )
        elif np.ptp(positions) < 10 * width:
            wanted = centre + 1.5 * np.ptp(positions) * np.array([-1.0, 1.0])
    return found
