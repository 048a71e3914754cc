"""A band's values with their noise and flags, and reading a part of them in another geometry."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment, align, align_flags

_RIM_PX = 3


class Layers(NamedTuple):
    """One band, or a part of one. Each array is (row, column), and `noise` is a standard deviation."""

    values: NDArray[Any]
    noise: NDArray[np.float32] | None = None
    flags: NDArray[np.uint8] | None = None

    def part(self, rows: slice, columns: slice = slice(None)) -> "Layers":
        """A view of a rectangle."""
        return Layers(*(None if layer is None else layer[rows, columns] for layer in self))  # type: ignore[arg-type]


def read_layers(cube: Cube, band: int, rows: slice = slice(None), noise: bool = True) -> Layers:
    """Rows of a cube's band. Counts at the cube's full scale, or at the most that their type holds, are CLIPPED."""
    values = np.asarray(cube.data[band, rows])
    flags = None if cube.flags is None else np.asarray(cube.flags[band, rows], np.uint8)
    if flags is None and values.dtype.kind in "ui":
        full_scale = cube.full_scale or np.iinfo(values.dtype).max
        if values.max(initial=0) >= full_scale:
            flags = (values >= full_scale) * np.uint8(Flag.CLIPPED)
    spread = np.asarray(cube.noise[band, rows], np.float32) if noise and cube.noise is not None else None
    return Layers(values, spread, flags)


def window(
    read: Callable[[slice], Layers], shape: tuple[int, int], alignment: Alignment, rows: slice, spans: Sequence[slice]
) -> list[Layers]:
    """Rectangles of a picture as `align` would give them, without reading or resampling the rest.

    Args:
        read: Gives whole rows of the picture, whose size is `shape`.
        rows: Those of all the rectangles.
        spans: The columns of each.
    """
    if alignment.worst_px(shape) < 1e-3:
        strip = read(rows)
        return [strip.part(slice(None), columns) for columns in spans]
    source_rows, down = _source(rows, shape[0], alignment.shift_px[0], alignment.scale)
    strip, parts = read(source_rows), []
    for columns in spans:
        source_columns, across = _source(columns, shape[1], alignment.shift_px[1], alignment.scale)
        moved = aligned(strip.part(slice(None), source_columns), Alignment((down, across), alignment.scale))
        parts.append(moved.part(slice(rows.stop - rows.start), slice(columns.stop - columns.start)))
    return parts


def aligned(layers: Layers, alignment: Alignment) -> Layers:
    """All three layers on the reference's grid, with EDGE where they did not reach."""
    values, outside = align(layers.values, alignment)
    flags = None if layers.flags is None or not layers.flags.any() else align_flags(layers.flags, alignment)
    if outside.any():
        flags = outside * np.uint8(Flag.EDGE) | (np.uint8(0) if flags is None else flags)
    return Layers(values, None if layers.noise is None else np.abs(align(layers.noise, alignment)[0]), flags)


def _source(wanted: slice, size: int, shift_px: float, scale: float) -> tuple[slice, float]:
    """The pixels that an axis needs, no fewer than are wanted, and the shift that puts the wanted ones first."""
    centre, length = (size - 1) / 2, wanted.stop - wanted.start
    first, last = (centre + scale * (at - centre) + shift_px for at in (wanted.start, wanted.stop - 1))
    start = min(max(math.floor(first) - _RIM_PX, 0), size - length)
    stop = max(min(math.ceil(last) + _RIM_PX + 1, size), start + length)
    return slice(start, stop), first - start + (scale - 1) * (stop - start - 1) / 2
