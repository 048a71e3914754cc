"""One sharp band from the planes of a stack, by a depth map. It is linear: a pixel is a mean of at most two planes."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment
from bandrig.analysis.relief.depth import Depth, enlarged
from bandrig.analysis.relief.detail import CELL_PX, Map
from bandrig.analysis.series.layers import Layers, window

FADE_STEPS = 0.2
"""The nearest plane is the sharpest, so two are mixed only within this share of a step, which hides the seam."""
_BLOCK_CELLS = 32
_GAP_CELLS = 16


def merge_planes(
    read: Callable[[int, slice], Layers],
    shape: tuple[int, int],
    positions: NDArray[np.float64],
    slide: Sequence[Alignment],
    depth: Depth,
    band: int,
) -> Layers:
    """A band with each pixel from the plane in which it is sharp, and UNSHARP where there is none.

    Args:
        read: Gives these rows of a plane of the band. Only what is needed is read.
        positions: Of the planes, rising.
        slide: Where each plane lies against the result.
    """
    wanted = depth.position + np.float32(depth.offsets[band])
    place = np.interp(wanted, positions, np.arange(len(positions))).astype(np.float32)
    # A cell's value reaches into the pixels of its neighbours.
    rim = np.pad(place, 1, mode="edge")
    around = [rim[r : r + place.shape[0], c : c + place.shape[1]] for r in range(3) for c in range(3)]
    lowest, highest = np.minimum.reduce(around), np.maximum.reduce(around)
    place_px, reach = enlarged(place, CELL_PX, shape), 0.5 + FADE_STEPS / 2
    values, flags, variance = np.zeros(shape, np.float32), np.zeros(shape, np.uint8), None
    for plane, alignment in enumerate(slide):
        for rows, spans in _blocks((lowest < plane + reach) & (highest > plane - reach), shape):
            parts = window(lambda rows, plane=plane: read(plane, rows), shape, alignment, rows, spans)  # type: ignore[misc]
            for columns, part in zip(spans, parts, strict=True):
                at = rows, columns
                weight = ((np.float32(reach) - np.abs(place_px[at] - np.float32(plane))) / FADE_STEPS).clip(0, 1)
                used = weight > 0
                np.add(values[at], weight * part.values, out=values[at], where=used)
                if part.noise is not None:
                    variance = np.zeros(shape, np.float32) if variance is None else variance
                    np.add(variance[at], np.square(weight * part.noise), out=variance[at], where=used)
                if part.flags is not None:
                    flags[at] |= part.flags * used
    if (unsharp := unsharp_cells(wanted, positions, depth.tolerance)).any():
        flags |= unsharp.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[: shape[0], : shape[1]] * np.uint8(Flag.UNSHARP)
    return Layers(values, None if variance is None else np.sqrt(variance, out=variance), flags)


def unsharp_cells(wanted: Map, positions: NDArray[np.float64], tolerance: float) -> NDArray[np.bool_]:
    """Where no plane is within `tolerance` of the wanted position."""
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)
    return np.asarray(np.abs(wanted - positions[nearest]) > tolerance)


def _blocks(needed: NDArray[np.bool_], shape: tuple[int, int]) -> Iterator[tuple[slice, list[slice]]]:
    """Rectangles of pixels that cover the needed cells: for each run of rows, its runs of columns."""
    for top in range(0, len(needed), _BLOCK_CELLS):
        block = needed[top : top + _BLOCK_CELLS]
        rows, columns = top + np.flatnonzero(block.any(axis=1)), np.flatnonzero(block.any(axis=0))
        if rows.size:
            runs = np.split(columns, np.flatnonzero(np.diff(columns) > _GAP_CELLS) + 1)
            yield _pixels(rows, shape[0]), [_pixels(run, shape[1]) for run in runs]


def _pixels(cells: NDArray[np.intp], size: int) -> slice:
    return slice(int(cells[0]) * CELL_PX, min((int(cells[-1]) + 1) * CELL_PX, size))
