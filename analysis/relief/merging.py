"""One sharp band from the planes of a stack, by a depth map. A pixel is a weighted sum of the nearest planes."""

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
"""Planes that are far apart are mixed only within this share of a step, which hides the seam."""
FINE_STEP_WIDTHS = 0.7
_MOST_PARTS = 1024
"""A pixel's place is rounded to a part of a step, so that its weights can be looked up."""
_BLOCKS_AT_ONCE = 256
"""So many stay in the processor's cache, and threads seldom wait for each other between them."""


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
    per_step = min(_MOST_PARTS, 0xFFFF // len(positions))
    place = np.interp(wanted, positions, np.arange(len(positions)) * per_step + 0.5).astype(np.float32)
    parts = to_blocks(enlarged(place, CELL_PX, shape).astype(np.uint16))
    weights = _weights(positions, per_step, depth.width)
    lowest, highest = parts.min(axis=(2, 3)), parts.max(axis=(2, 3))
    total, marks, variance = np.zeros(parts.shape, np.float32), np.zeros(parts.shape, np.uint8), None
    for plane, alignment in enumerate(slide):
        own = weights(plane)
        first, *_, last = np.flatnonzero(own)
        rows, columns = np.nonzero((lowest <= last) & (first <= highest))
        if not rows.size:
            continue
        grid = BlockGrid(shape, alignment)
        strip = read(plane, needed := grid.source_rows(rows))
        for start in range(0, len(rows), _BLOCKS_AT_ONCE):
            at = rows[start : start + _BLOCKS_AT_ONCE], columns[start : start + _BLOCKS_AT_ONCE]
            part, weight = grid.blocks(strip, needed.start, *at), own.take(parts[at], mode="clip")
            total[at] += _weighted(part.values, weight)
            if part.noise is not None:
                variance = np.zeros_like(total) if variance is None else variance
                variance[at] += np.square(_weighted(part.noise, weight))
            if part.flags is not None:
                marks[at] |= part.flags * (weight != 0)
    flags = from_blocks(marks, shape)
    if (unsharp := unsharp_cells(wanted, positions, depth.tolerance)).any():
        flags |= unsharp.repeat(CELL_PX, 0).repeat(CELL_PX, 1)[: shape[0], : shape[1]] * np.uint8(Flag.UNSHARP)
    return Layers(from_blocks(total, shape), None if variance is None else np.sqrt(from_blocks(variance, shape)), flags)


def _weights(positions: NDArray[np.float64], per_step: int, width: float) -> Callable[[int], Map]:
    """Gives a plane's weight at each place, of which there are so many `per_step`.

    Near its focus a picture changes with the square of the defocus. So the parabola through three planes gives what a
    plane at the very height would have shown. Where they are too far apart for that, the nearest is the sharpest.
    """
    steps, place = np.diff(positions), np.arange((len(positions) - 1) * per_step + 1) / per_step
    fine = np.r_[False, (steps[1:] < FINE_STEP_WIDTHS * width) & np.isclose(steps[1:], steps[:-1], rtol=0.1), False]
    nearest = np.rint(place).astype(np.intp)
    before, after = (
        np.where(fine[nearest], past * (past + 1) / 2, np.maximum((past - 0.5) / FADE_STEPS + 0.5, 0))
        for past in (nearest - place, place - nearest)
    )
    around = np.array([before, 1 - before - after, after], np.float32)
    return lambda plane: (around * (nearest + np.arange(-1, 2)[:, None] == plane)).sum(axis=0)


def _weighted(values: Map, weight: Map) -> Map:
    """A NaN with no weight counts for nothing."""
    values *= weight
    return values if np.isfinite(values.sum()) else np.where(weight != 0, values, np.float32(0))


def unsharp_cells(wanted: Map, positions: NDArray[np.float64], tolerance: float) -> NDArray[np.bool_]:
    """Where no plane is within `tolerance` of the wanted position."""
    nearest = np.searchsorted((positions[1:] + positions[:-1]) / 2, wanted)
    return np.asarray(np.abs(wanted - positions[nearest]) > tolerance)
