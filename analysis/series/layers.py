"""A band's values with their noise and flags."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment, align_layers


class Layers(NamedTuple):
    """One band, or a part of one. Each array is (row, column), and `noise` is a standard deviation."""

    values: NDArray[Any]
    noise: NDArray[np.float32] | None = None
    flags: NDArray[np.uint8] | None = None

    def part(self, rows: slice, columns: slice = slice(None)) -> "Layers":
        """A view of a rectangle."""
        return Layers(*(None if layer is None else layer[rows, columns] for layer in self))  # type: ignore[arg-type]

    def aligned(self, alignment: Alignment) -> "Layers":
        """As `align_layers` gives them."""
        flags = np.zeros(self.values.shape, np.uint8) if self.flags is None else self.flags
        values, flags, noise = align_layers(np.asarray(self.values, np.float32), flags, self.noise, alignment)
        return Layers(values, noise, flags)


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
