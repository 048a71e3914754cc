"""Images that are computed from a cube only where they are sliced, so that they may be of any size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.multivariate.lineage import past_of
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.pretreatment import Pretreatment
from bandrig.analysis.multivariate.selection import Box, area, read_tile, region_box, split_rows
from bandrig.analysis.multivariate.tiles import in_order, run_buffer, run_length
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance

Formula = Callable[[Floats], NDArray[Any]]
"""From (band, pixel) values, with a last row of ones, to (image, pixel) values."""


def linear(weights: Floats, offset: Floats) -> Formula:
    """The formula `weights @ x + offset`."""
    matrix = np.column_stack([weights, offset])
    return lambda run: matrix @ run


def after(pretreatment: Pretreatment, formula: Formula) -> Formula:
    """A formula of the pretreated bands."""

    def treated(run: Floats) -> NDArray[Any]:
        run[:-1] = pretreatment(run[:-1])
        return formula(run)

    return treated if pretreatment else formula


def evaluate(formula: Formula, values: NDArray[Any], out: NDArray[Any]) -> None:
    """Fill (image, pixel) `out` from (band, pixel) `values`.

    The sums are taken in float64 and rounded once, so a float32 result does not depend on how the image was tiled.
    """
    bands, pixels = values.shape
    step = run_length(len(out), bands + 1)
    buffer = run_buffer(bands + 1, min(step, pixels))
    with np.errstate(invalid="ignore", over="ignore"):
        for start in range(0, pixels, step):
            run = buffer[:, : pixels - start]
            run[:-1] = values[:, start : start + step]
            out[:, start : start + step] = formula(run)


@dataclass(frozen=True, eq=False)
class Derived:
    """An (image, row, column) array whose pixels are a formula of a cube's. The cube must stay open."""

    cube: Cube
    bands: tuple[int, ...]
    formula: Formula
    names: tuple[str, ...]
    dtype: np.dtype[Any] = np.dtype(np.float32)  # noqa: RUF009 - a dtype is immutable

    @property
    def shape(self) -> tuple[int, int, int]:
        return (len(self.names), *self.cube.shape[1:])

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """Index by integers and slices. A step thins the image without reading the rows between."""
        images, *place = (*(key if isinstance(key, tuple) else (key,)), slice(None), slice(None))[:3]
        runs = [range(size)[part] for size, part in zip(self.shape[1:], place, strict=True)]
        rows, columns = (run if isinstance(run, range) else range(run, run + 1) for run in runs)
        out = np.empty((self.shape[0], len(rows), len(columns)), self.dtype)
        if out.size and rows.step == columns.step == 1:
            self._fill(out, (slice(rows.start, rows.stop), slice(columns.start, columns.stop)), silent, "")
        elif out.size:
            for index, row in enumerate(rows):
                line = read_tile(self.cube.data, self.bands, (slice(row, row + 1), slice(None)))
                evaluate(self.formula, line[:, columns], out[:, index])
        return np.asarray(out[(images, *(slice(None) if isinstance(run, range) else 0 for run in runs))])

    def compute(
        self, dtype: DTypeLike | None = None, progress: Progress = silent, task: str = "Computing"
    ) -> NDArray[Any]:
        """All of it, in memory."""
        out = np.empty(self.shape, dtype or self.dtype)
        self._fill(out, region_box(self.cube, None), progress, task)
        return out

    def computed_strips(self) -> Iterator[tuple[slice, NDArray[Any]]]:
        """Runs of rows and their values, from the top. The next ones are computed while the caller stores these."""
        return self._computed(
            region_box(self.cube, None),
            lambda rows: np.empty((self.shape[0], rows.stop - rows.start, self.shape[2]), self.dtype),
        )

    def _fill(self, out: NDArray[Any], box: Box, progress: Progress, task: str) -> None:
        top = box[0].start
        for rows, _ in self._computed(box, lambda rows: out[:, rows.start - top : rows.stop - top]):
            progress(task, rows.stop - top, out.shape[1])

    def _computed(self, box: Box, place: Callable[[slice], NDArray[Any]]) -> Iterator[tuple[slice, NDArray[Any]]]:
        def work(item: tuple[slice, NDArray[Any]]) -> tuple[slice, NDArray[Any]]:
            out = place(item[0])
            evaluate(self.formula, item[1], out.reshape(len(out), -1))
            return item[0], out

        bands = max(self.cube.shape[0], self.shape[0])
        tiles = ((part[0], read_tile(self.cube.data, self.bands, part)) for part in split_rows(box, bands))
        return in_order(work, tiles, area(box) * bands)

    def as_cube(self, step: str, model: Provenance | None = None) -> Cube:
        """A cube of these images, to be saved. It has its source's flags and past, and the model's past."""
        source = self.cube
        return Cube(
            self,
            names=self.names,
            flags=merged_flags(source, self.bands, len(self.names)),
            pixel_size_um=source.pixel_size_um,
            provenance=past_of(source, step, model),
            source=source.source,
        )


def merged_flags(cube: Cube, bands: tuple[int, ...], images: int) -> Sliceable | None:
    """The flags of images that mix these bands: each pixel has every flag that it has in any of them."""
    if (flags := cube.flags) is None:
        return None

    def read(wanted: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        parts = split_rows((slice(start, stop), slice(0, cube.shape[2])), cube.shape[0])
        merged = np.concatenate([np.bitwise_or.reduce(read_tile(flags, bands, part)) for part in parts])
        return np.tile(merged.reshape(stop - start, -1), (len(wanted), 1, 1))

    return LazyArray((images, *cube.shape[1:]), flags.dtype, read)
