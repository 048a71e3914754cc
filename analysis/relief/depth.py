"""One depth map for all bands of a stack, so that a pixel's spectrum comes from one place on the object."""

import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment, align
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
from bandrig.analysis.series.filters import box_max, box_mean, smoothed
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.threads import in_threads

GLINT = Flag.CLIPPED | Flag.GLARE
"""A glaze mirrors the lamp at another depth than its own, so these pixels say nothing about the surface."""
CLIPPED_PIXELS = 12
"""So many of a cell's 16 make a glint. Smaller sparkles are the surface's own facets."""

LEAST_CONTRAST = 4.0
"""Noise alone seldom makes one plane's detail this many times another's, in a cell and its neighbours."""
STRONG_DETAIL, LEAST_STRONG_CONTRAST = 12.0, 1.5
LEAST_PATCH_CONTRAST = 2.0
"""The same for a patch of cells, in which noise is smaller."""
NEAR_FOCUS_SHARE = 0.15
HALO_SHARE = 0.05
HALO_CELLS, RIM_CELLS = 6, 3
BEYOND_WIDTHS = 0.45
"""A surface this far from the nearest plane, in widths of its peak, has lost nearly a third of its detail."""


@dataclass(frozen=True, eq=False)
class Depth:
    """The focus at which the first band is sharp, for each cell of 4 × 4 pixels.

    Attributes:
        position: In the unit of the planes' positions.
        measured: False in bare areas and glints, whose position is filled in from around them.
        offsets: How much further each band must be focused than the first.
        tolerance: How far from a plane the surface may lie and still count as sharp in it.
        width: The defocus that leaves a quarter of the detail, or 0 where the planes do not show it.
    """

    position: Map
    measured: NDArray[np.bool_]
    offsets: NDArray[np.float64]
    tolerance: float
    width: float

    def in_pixels(self, shape: tuple[int, ...]) -> Map:
        """The position of every pixel."""
        return enlarged(self.position, CELL_PX, shape)


class StackDetail:
    """The detail of each band in each plane. It waits on disk, so memory does not grow with the planes.

    Threads may share it, and the pictures may come in any order.
    """

    def __init__(self, shape: tuple[int, int, int]) -> None:
        self._bands, self.shape, self._cells = shape[0], shape[1:], cells_of(shape)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed by __exit__)
        self._lock = threading.Lock()
        self._patches: dict[tuple[int, int], Map] = {}
        self._glints: dict[int, NDArray[np.uint8]] = {}
        self._patch_cells = patch_cells(shape)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def add(self, plane: int, band: int, picture: Layers) -> None:
        """Measure one picture."""
        cells, flags = detail(picture.values), picture.flags
        glints = None
        if flags is not None and flags.any():
            clipped = marked_cells(flags & Flag.CLIPPED.value > 0, CLIPPED_PIXELS)
            glints = np.packbits(clipped | marked_cells(flags & Flag.GLARE.value > 0))
        patches = pooled(cells, self._patch_cells)
        with self._lock:
            self._patches[plane, band] = patches
            if glints is not None:
                self._glints[plane] = glints | self._glints.get(plane, glints)
            self._file.seek((plane * self._bands + band) * cells.nbytes)
            self._file.write(cells.data)

    def clarity(self, band: int) -> float:
        """How much a band's detail changes from plane to plane. The clearest is the best to measure by."""
        planes = [patches for (_, each), patches in self._patches.items() if each == band]
        return float(np.log(np.max(planes, axis=0) / (np.min(planes, axis=0) + 1e-12) + 1e-12).clip(0).mean())

    def sharp_in_both(self, plane: int, band: int) -> NDArray[np.bool_]:
        """The pixels near whose best focus both this plane and the next are."""
        most = np.max([patches for (_, each), patches in self._patches.items() if each == band], axis=0)
        near = np.minimum(self._patches[plane, band], self._patches[plane + 1, band]) >= NEAR_FOCUS_SHARE * most
        side = self._patch_cells * CELL_PX
        return np.asarray(near.repeat(side, 0).repeat(side, 1)[: self.shape[0], : self.shape[1]])

    def spot_in_both(self, plane: int, band: int, side_px: int) -> tuple[slice, ...]:
        """A square round the most detail that this plane and the next share."""
        shared = box_mean(np.minimum(self._patches[plane, band], self._patches[plane + 1, band]), 3)
        centre = (np.array(np.unravel_index(shared.argmax(), shared.shape)) + 0.5) * self._patch_cells * CELL_PX
        corner = (centre - side_px / 2).clip(0, np.maximum(np.subtract(self.shape, side_px), 0)).astype(int)
        return tuple(map(slice, corner, corner + side_px))

    def depth(self, positions: NDArray[np.float64], slide: Sequence[Alignment]) -> Depth:
        """The depth map, in the geometry that `slide` brings each plane to. The positions must rise."""
        planes = range(len(positions))
        glints = self._glint_cells(slide)
        clear = pooled(glints, self._patch_cells) == 0
        by_band = [find_peaks((self._patches[each, band] for each in planes), positions) for band in range(self._bands)]
        offsets = focus_offsets(by_band, positions, clear)
        # The bands are summed where most of them are sharp, so that the fewest run out of planes.
        centre = float(np.median(offsets))
        # A noisy band counts for less.
        noise = np.array([np.median(peaks.least) + 1e-3 * peaks.most.mean() + 1e-12 for peaks in by_band])
        weights = noise.min() / noise

        def summed(at: float) -> Map:
            total = np.zeros(self._cells, np.float32)
            for band, weight in enumerate(weights):
                for plane, share in _around(positions, at + offsets[band] - centre):
                    total += self._read(plane, band) * np.float32(weight * share)
            return total

        maps = in_threads(lambda plane: smoothed(self._aligned(summed(positions[plane]), slide[plane])), planes)
        peaks = find_peaks(maps, positions)
        position, measured = _surface(peaks, glints, positions)
        width = _width(peaks, measured, positions)
        # At least a little over half the usual step, since planes that coarse cannot show the peak's width.
        tolerance = max(BEYOND_WIDTHS * width, 0.75 * float(np.median(np.diff(positions))))
        return Depth(position - np.float32(centre), measured, offsets, tolerance, width)

    def _read(self, plane: int, band: int) -> Map:
        cells = np.empty(self._cells, np.float32)
        with self._lock:
            self._file.seek((plane * self._bands + band) * cells.nbytes)
            self._file.readinto(cells.data)
        return cells

    def _aligned(self, cells: Map, alignment: Alignment) -> Map:
        if alignment.worst_px(self.shape) < 0.5:
            return cells
        down, across = alignment.shift_px
        return np.maximum(align(cells, Alignment((down / CELL_PX, across / CELL_PX), alignment.scale))[0], 0)

    def _glint_cells(self, slide: Sequence[Alignment]) -> NDArray[np.bool_]:
        """The cells that glint in any plane, and their neighbours."""
        found = np.zeros(self._cells, bool)
        for plane, bits in self._glints.items():
            cells = np.unpackbits(bits, count=found.size).reshape(found.shape).astype(np.float32)
            found |= self._aligned(cells, slide[plane]) > 0.25
        return np.asarray(box_max(found, 5)) if found.any() else found


def _around(positions: NDArray[np.float64], at: float) -> list[tuple[int, float]]:
    """The one or two planes that give a value at this position, with their shares."""
    place = float(np.interp(at, positions, np.arange(len(positions))))
    below, share = int(place), place % 1
    return [(plane, weight) for plane, weight in ((below, 1 - share), (below + 1, share)) if weight > 1e-6]


def focus_offsets(
    by_band: Sequence[Peaks], positions: NDArray[np.float64], usable: NDArray[np.bool_] | bool = True
) -> NDArray[np.float64]:
    """How much further each band is sharp than the first, from the patches in which both have a clear peak.

    Bands are compared with the one that shows most. One that shows nothing is taken to focus as that one does.
    """
    clear = [
        usable
        & (peaks.contrast > LEAST_PATCH_CONTRAST)
        & (positions[0] < peaks.position)
        & (peaks.position < positions[-1])
        & ~in_halo(peaks.most, 1)
        for peaks in by_band
    ]
    evidence = [np.where(where, np.log(peaks.contrast + 1), 0) for peaks, where in zip(by_band, clear, strict=True)]
    guide = int(np.argmax([each.sum() for each in evidence]))
    offsets = np.zeros(len(by_band))
    for band, peaks in enumerate(by_band):
        weights = np.minimum(evidence[band], evidence[guide]) ** 2
        if np.count_nonzero(weights) >= 3:
            offsets[band] = weighted_quantile((peaks.position - by_band[guide].position).ravel(), weights.ravel())
    return np.asarray(offsets - offsets[0])


def in_halo(most: Map, reach_cells: int) -> NDArray[np.bool_]:
    """Beside a strong edge, a bare cell has most detail when that edge is blurred into it."""
    return np.asarray(most < HALO_SHARE * box_max(most, 2 * reach_cells + 1))


def _surface(peaks: Peaks, glints: NDArray[np.bool_], positions: NDArray[np.float64]) -> tuple[Map, NDArray[np.bool_]]:
    """The cells' positions without stray ones, filled in where they show nothing; and which were measured."""
    contrast, fit = peaks.contrast, ~in_halo(peaks.most, HALO_CELLS)
    # An edge just outside the picture casts its halo into it too.
    rim = min(RIM_CELLS, min(fit.shape) // 16)
    fit &= np.pad(np.ones(np.subtract(fit.shape, 2 * rim), bool), rim)
    # Detail far above the noise needs less of a peak, which is all that a short stack gives.
    strong = peaks.least > STRONG_DETAIL * np.quantile(peaks.least, 0.05)
    clear = contrast > np.where(strong, LEAST_STRONG_CONTRAST, LEAST_CONTRAST)
    # Faint texture, a short stack or a picture full of glints may leave little. Then the best that there is must do.
    choices = (
        fit & ~glints & clear,
        fit & clear,
        fit & (contrast > max(float(np.quantile(contrast, 0.9)), 1.0)),
    )
    known = next((each for each in choices if each.mean() > 0.002), None)
    if known is None:
        return np.full(contrast.shape, np.median(positions), np.float32), choices[0]
    surface, step = _median(filled(peaks.position, known)), np.median(np.diff(positions))
    for _ in range(2):
        # A stray cell goes. One beside a strong edge is let in if it agrees with the surface, as no halo's peak does.
        apart = np.abs(peaks.position - surface)
        steady = (known & (apart <= step)) | (clear & ~glints & (apart <= step / 3))
        known = steady if steady.any() else known
        surface = _sheet(peaks.position, known, float(step))
    return surface, known & clear


def _sheet(values: Map, known: NDArray[np.bool_], step: float) -> Map:
    """Filled and filtered. Towards the rim it goes on with the slope and the curve of the whole, by at most a step."""
    down, across = (np.linspace(-1, 1, size, dtype=np.float32) for size in values.shape)
    rows, columns = np.divmod(np.flatnonzero(known)[:: known.size // 4096 + 1], len(across))
    terms = polyvander2d(down[rows], across[columns], [2, 2]) * (np.add.outer(*[np.arange(3)] * 2) <= 2).ravel()
    fit = np.linalg.lstsq(terms, values[rows, columns], rcond=0.05)[0].reshape(3, 3)
    trend = (np.vander(down, 3, True) @ fit @ np.vander(across, 3, True).T).astype(np.float32)
    sheet = _median(filled(values - trend, known)) + trend
    return np.asarray(sheet.clip(values[known].min() - step, values[known].max() + step))


def _median(cells: Map) -> Map:
    """The median of five along each axis in turn. It keeps steps, at a twentieth of the cost of a square's."""
    for _ in range(2):
        # Mirrored, since a repeated rim would outvote its neighbours.
        padded = np.pad(cells, ((2, 2), (0, 0)), mode="reflect")
        a, b, c, d, e = (padded[start : start + len(cells)] for start in range(5))
        low, high = np.maximum(np.minimum(a, b), np.minimum(c, d)), np.minimum(np.maximum(a, b), np.maximum(c, d))
        cells = np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e)).T
    return np.ascontiguousarray(cells)


def filled(values: Map, known: NDArray[np.bool_]) -> Map:
    """The known values, with a smooth sheet stretched between them. Some must be known."""
    if known.all():
        return values
    share = pooled(known, 2)
    coarse = pooled(np.where(known, values, np.float32(0)), 2)
    coarse /= np.maximum(share, 1e-6)
    sheet = np.where(known, values, enlarged(filled(coarse, share > 0), 2, values.shape))
    for _ in range(4):
        rim = np.pad(sheet, 1, mode="edge")
        sheet = np.where(known, values, (rim[2:, 1:-1] + rim[:-2, 1:-1] + rim[1:-1, 2:] + rim[1:-1, :-2]) / 4)
    return sheet


def enlarged(cells: Map, side: int, shape: tuple[int, ...]) -> Map:
    """Linear interpolation from the centres of cells of this side to every pixel."""
    for axis in (1, 0):
        at = ((np.arange(shape[axis]) + 0.5) / side - 0.5).clip(0, cells.shape[axis] - 1)
        below = at.astype(np.intp)
        rise = np.diff(cells, axis=axis, append=cells.take([-1], axis)).take(below, axis)
        rise *= np.expand_dims((at - below).astype(np.float32), 1 - axis)
        rise += cells.take(below, axis)
        cells = rise
    return cells


def _width(peaks: Peaks, measured: NDArray[np.bool_], positions: NDArray[np.float64]) -> float:
    inside = measured & np.isfinite(peaks.width) & (positions[0] < peaks.position) & (peaks.position < positions[-1])
    return float(np.median(peaks.width[inside])) if inside.any() else 0.0
