"""One sharp band from the planes of a stack, by a depth map. It is linear: a pixel is a mean of at most two planes."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment
from bandrig.analysis.relief.depth import Depth, enlarged
from bandrig.analysis.relief.detail import CELL_PX, Map
from bandrig.analysis.series.blocks import BlockGrid, from_blocks, to_blocks
from bandrig.analysis.series.layers import Layers

FADE_STEPS = 0.2
"""The nearest plane is the sharpest, so two are mixed only within this share of a step, which hides the seam."""
_BLOCKS_AT_ONCE = 128
"""So many stay in the processor's cache."""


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
    place_px, reach = to_blocks(enlarged(place, CELL_PX, shape)), np.float32(0.5 + FADE_STEPS / 2)
    lowest, highest = place_px.min(axis=(2, 3)), place_px.max(axis=(2, 3))
    total, marks, variance = np.zeros_like(place_px), np.zeros(place_px.shape, np.uint8), None
    for plane, alignment in enumerate(slide):
        rows, columns = np.nonzero((lowest < plane + reach) & (highest > plane - reach))
        if not rows.size:
            continue
        grid = BlockGrid(shape, alignment)
        strip = read(plane, needed := grid.source_rows(rows))
        for start in range(0, len(rows), _BLOCKS_AT_ONCE):
            at = rows[start : start + _BLOCKS_AT_ONCE], columns[start : start + _BLOCKS_AT_ONCE]
            part, weight = grid.blocks(strip, needed.start, *at), np.abs(place_px[at] - np.float32(plane))
            weight = np.subtract(reach, weight, out=weight).clip(0, FADE_STEPS, out=weight) / np.float32(FADE_STEPS)
            total[at] += _weighted(part.values, weight)
            if part.noise is not None:
                variance = np.zeros_like(total) if variance is None else variance
                variance[at] += np.square(_weighted(part.noise, weight))
            if part.flags is not None:
                marks[at] |= part.flags * (weight > 0)
    flags = from_blocks(marks, shape)
    if (unsharp := unsharp_cells(wanted, positions, depth.tolerance)).any():
        flags |= unsharp.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[: shape[0], : shape[1]] * np.uint8(Flag.UNSHARP)
    return Layers(from_blocks(total, shape), None if variance is None else np.sqrt(from_blocks(variance, shape)), flags)


def _weighted(values: Map, weight: Map) -> Map:
    """A NaN with no weight counts for nothing."""
    values *= weight
    return values if np.isfinite(values.sum()) else np.where(weight > 0, values, np.float32(0))


def unsharp_cells(wanted: Map, positions: NDArray[np.float64], tolerance: float) -> NDArray[np.bool_]:
    """Where no plane is within `tolerance` of the wanted position."""
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)
    return np.asarray(np.abs(wanted - positions[nearest]) > tolerance)
