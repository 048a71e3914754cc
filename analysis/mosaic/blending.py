"""Rows of a mosaic from its placed tiles. It is linear: a pixel is a weighted mean of the tiles that show it."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.mosaic.placing import Points
from bandrig.analysis.registration import Alignment
from bandrig.analysis.series.blocks import window
from bandrig.analysis.series.layers import Layers

_FLAGGED_WEIGHT = np.float32(1e-6)
"""A flagged value counts only where no tile has a better one."""
_MEASURED = Flag.MENDED | Flag.GLARE
"""A value with only these flags is still better than one that is clipped, blurred or missing."""


def covered(corner_px: float, size: int, wanted: slice) -> slice:
    """Along one axis, the wanted pixels of the mosaic that a tile reaches."""
    start = math.ceil(corner_px - 0.5)
    return slice(max(start, wanted.start), min(start + size, wanted.stop))


def blend(
    read: Callable[[int, slice], Layers], corners_px: Points, shape: tuple[int, int], rows: slice, width: int
) -> Layers:
    """These rows of one band. Where no tile reaches, it is NaN and EDGE.

    A tile's weight falls to nothing at its rim, so no seam shows.

    Args:
        read: Gives these rows of a tile.
        corners_px: Where the tiles lie in the mosaic.
        shape: That of a tile.
    """
    size = (rows.stop - rows.start, width)
    total, weights = np.zeros(size, np.float32), np.zeros(size, np.float32)
    variance: NDArray[np.float32] | None = None
    flagged = []
    for tile in np.flatnonzero((corners_px[:, 0] < rows.stop) & (corners_px[:, 0] + shape[0] > rows.start)):
        corner = corners_px[tile]
        down, across = covered(corner[0], shape[0], rows), covered(corner[1], shape[1], slice(0, width))
        if down.start >= down.stop or across.start >= across.stop:
            continue
        whole = np.ceil(corner - 0.5).astype(int)
        own = [slice(each.start - start, each.stop - start) for each, start in zip((down, across), whole, strict=True)]
        fraction = Alignment(tuple(whole - corner))
        part = window(partial(read, int(tile)), shape, fraction, (own[0], own[1]))
        weight = _feather(shape[0])[own[0], None] * _feather(shape[1])[own[1]]
        at = slice(down.start - rows.start, down.stop - rows.start), across
        if part.flags is not None and part.flags.any():
            marked = np.nonzero(part.flags)
            weight[marked] *= np.where(part.flags[marked] & ~np.uint8(_MEASURED), _FLAGGED_WEIGHT**2, _FLAGGED_WEIGHT)
            flagged.append(((marked[0] + at[0].start, marked[1] + across.start), weight, marked, part.flags[marked]))
        weighted = np.multiply(part.values, weight, out=part.values)
        if not np.isfinite(weighted.sum()):
            missing = ~np.isfinite(weighted)
            weight[missing] = weighted[missing] = 0
        total[at] += weighted
        weights[at] += weight
        if part.noise is not None:
            variance = np.zeros(size, np.float32) if variance is None else variance
            spread = np.square(np.multiply(part.noise, weight, out=part.noise), out=part.noise)
            variance[at] += spread if np.isfinite(spread.sum()) else np.nan_to_num(spread)
    flags = (weights == 0) * np.uint8(Flag.EDGE)
    for where, weight, marked, own_flags in flagged:
        flags[where] |= own_flags * (weight[marked] >= np.float32(1e-3) * weights[where])
    with np.errstate(invalid="ignore"):
        noise = None if variance is None else np.divide(np.sqrt(variance, out=variance), weights, out=variance)
        return Layers(np.divide(total, weights, out=total), noise, flags)


@cache
def _feather(size: int) -> NDArray[np.float32]:
    """The distance from the nearer rim. The outermost pixels, which resampling has to guess, hardly count."""
    inward = np.minimum(np.arange(size), np.arange(size)[::-1]).astype(np.float32)
    return np.maximum(inward - 1, np.float32(0.05))
