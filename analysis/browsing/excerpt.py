"""A part of a cube, thinned to fit in memory, which knows where its pixels lie in the whole."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate.score_plot import ScorePlot
from bandrig.analysis.multivariate.selection import Region, area, region_box, split_rows
from bandrig.analysis.progress import Progress, silent

MAX_PIXELS = 5_100_000
"""A 5-megapixel camera's frame is held whole."""
MAX_VALUES = 110_000_000


@dataclass(frozen=True, eq=False)
class Excerpt:
    """Every `step`-th row and column of `whole`, from `top` and `left` on, as a `cube` in memory."""

    cube: Cube
    whole: Cube
    step: int
    top: int
    left: int

    def index_of(self, row: int, column: int) -> tuple[int, int] | None:
        """The excerpt's pixel that stands for a pixel of the whole, or None outside it."""
        own = (row - self.top) // self.step, (column - self.left) // self.step
        return own if all(0 <= index < size for index, size in zip(own, self.cube.shape[1:], strict=True)) else None

    def positions(self, rows: ArrayLike, columns: ArrayLike) -> NDArray[np.intp]:
        """(..., 2) x and y in the whole, of the excerpt's rows and columns."""
        return np.asarray(
            np.stack([np.asarray(columns), np.asarray(rows)], axis=-1) * self.step + (self.left, self.top)
        )

    def inside(self, polygon: ArrayLike) -> NDArray[np.bool_]:
        """True where a pixel's centre lies within (corner, 2) x and y, counted from the whole's top left corner."""
        return self.centres.select(polygon)

    @cached_property
    def flagged(self) -> NDArray[np.bool_]:
        """(row, column), true where any band is flagged."""
        flags = self.cube.flags
        return np.zeros(self.cube.shape[1:], bool) if flags is None else np.asarray(np.asarray(flags).any(axis=0))

    @cached_property
    def centres(self) -> ScorePlot:
        """The pixels' centres, ready to be brushed like any other cloud of points."""
        _, rows, columns = self.cube.shape
        x = self.left + 0.5 + self.step * np.arange(columns, dtype=np.float32)
        y = self.top + 0.5 + self.step * np.arange(rows, dtype=np.float32)
        across, down = np.meshgrid(x, y)
        return ScorePlot(across, down, ((x[0] - 1, x[-1] + 1), (y[0] - 1, y[-1] + 1)))


def excerpt_step(bands: int, pixels: int, max_pixels: int = MAX_PIXELS) -> int:
    """The least step that brings so many pixels within `max_pixels`, and their values within `MAX_VALUES`."""
    return math.ceil(math.sqrt(pixels / min(max_pixels, max(MAX_VALUES // bands, 1))))


def read_excerpt(
    cube: Cube, region: Region = None, max_pixels: int = MAX_PIXELS, progress: Progress = silent
) -> Excerpt:
    """Read a region with its flags and noise, in one pass, thinned only as far as it must be."""
    rows, columns = box = region_box(cube, region)
    bands = cube.shape[0]
    step = excerpt_step(bands, area(box), max_pixels)
    shape = (bands, len(range(rows.start, rows.stop, step)), len(range(columns.start, columns.stop, step)))
    layers = {key: layer for key in ("data", "flags", "noise") if (layer := getattr(cube, key)) is not None}
    kept: dict[str, Any] = {key: np.empty(shape, layer.dtype.newbyteorder("=")) for key, layer in layers.items()}
    # Runs of rows, not single ones: a compressed file unpacks a whole chunk for each read.
    for run, _ in split_rows(box, bands):
        first, stop = (-((rows.start - end) // step) for end in (run.start, run.stop))
        if first < stop:
            wanted = slice(rows.start + first * step, rows.start + (stop - 1) * step + 1)
            for key, layer in layers.items():
                kept[key][:, first:stop] = np.asarray(layer[:, wanted, columns])[:, ::step, ::step]
        progress("Reading the cube", stop, shape[1])
    if cube.height_um is not None:
        kept["height_um"] = np.asarray(cube.height_um[rows, columns])[::step, ::step]
    pixel_size_um = cube.pixel_size_um and cube.pixel_size_um * step
    part = replace(cube, **kept, pixel_size_um=pixel_size_um, on_close=None)
    return Excerpt(part, cube, step, rows.start, columns.start)
