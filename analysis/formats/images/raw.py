"""Values that lie uncompressed in a file, in any order, and a scratch file for those that do not.

Files are read, not mapped: the touched pages of a map count as the process's memory, and pile up over a large cube.
"""

import logging
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from bandrig.analysis.cube import Sliceable, row_runs
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.lazy import LazyArray, block_rows
from bandrig.analysis.progress import Progress

log = logging.getLogger(__name__)

SCRATCH_IN_MEMORY = 48 << 20
WORTH_SKIPPING = 16 << 10
"""Reading this many unwanted bytes costs as much as a seek."""

Source = Callable[[], AbstractContextManager[Any]]
"""Lends a binary file to one thread."""


def file_source(path: Path) -> Source:
    """A file that is opened for each read, so that a folder of a thousand bands holds none open."""
    path, before = path.absolute(), path.stat()

    @contextmanager
    def lend() -> Iterator[Any]:
        with path.open("rb") as file:
            now = os.fstat(file.fileno())
            if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
                raise InputError(f"{path} has changed since it was opened. Open it again.")
            yield file

    return lend


class Scratch:
    """A nameless temporary file, in memory while it is small. It is a `Source`, and goes with its last user."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(SCRATCH_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    @contextmanager
    def __call__(self) -> Iterator[Any]:
        with self._lock:
            yield self._file

    def append(self, blocks: Iterable[bytes | NDArray[Any]]) -> int:
        """Store blocks one after another, and return where the first starts."""
        with self() as file:
            start = int(file.seek(0, os.SEEK_END))
            for block in blocks:
                content = np.ascontiguousarray(block).data.cast("B") if isinstance(block, np.ndarray) else block
                if file.tell() + len(content) > SCRATCH_IN_MEMORY:
                    file.rollover()
                file.write(content)
                del block, content
        return start


def raw_array(source: Source, offset: int, shape: Sequence[int], dtype: DTypeLike, order: str) -> LazyArray:
    """A (band, row, column) `shape` whose axes are stored in `order`, the slowest first: "brc" is band by band."""
    count, rows, columns = map(int, shape)
    if order.index("c") < order.index("r"):
        swapped = order.translate(str.maketrans("rc", "cr"))
        return transposed(raw_array(source, offset, (count, columns, rows), dtype, swapped))
    row_bytes = columns * np.dtype(dtype).itemsize

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        with source() as file:

            def fill(block: NDArray[Any], rows_before: int) -> NDArray[Any]:
                file.seek(offset + rows_before * row_bytes)
                if file.readinto(block.reshape(-1).view(np.uint8)) != block.nbytes:
                    raise InputError(f"{file.name} is cut short. Copy it again.")
                return block

            if order == "brc" or count == 1:
                block = np.empty((len(bands), stop - start, columns), dtype)
                for plane, band in zip(block, bands.tolist(), strict=True):
                    fill(plane, band * rows + start)
                return block
            first, span = int(bands[0]), int(bands[-1] - bands[0]) + 1
            if order == "rbc" and (count - span) * row_bytes > WORTH_SKIPPING:
                block = np.empty((stop - start, span, columns), dtype)
                for row, line in enumerate(block, start):
                    fill(line, row * count + first)
                return block.swapaxes(0, 1)[bands - first]
            inner = (count, columns) if order == "rbc" else (columns, count)
            block = np.moveaxis(fill(np.empty((stop - start, *inner), dtype), start * count), order.index("b"), 0)
        if len(bands) < count:
            return block[bands]
        return _band_by_band(block) if order == "rcb" else block

    return LazyArray(shape, dtype, read)


def _band_by_band(block: NDArray[Any]) -> NDArray[Any]:
    """A plain copy of a block that is stored pixel by pixel, in runs that fit the processor's cache."""
    pixels, out = block.reshape(len(block), -1), np.empty((len(block), block[0].size), block.dtype)
    step = max(64, (1 << 15) // len(block))
    for start in range(0, out.shape[1], step):
        out[:, start : start + step] = pixels[:, start : start + step]
    return out.reshape(block.shape)


def deferred(shape: Sequence[int], dtype: DTypeLike, make: Callable[[], LazyArray]) -> LazyArray:
    """The array that `make` returns, made once and only when it is first read."""
    lock, made = threading.Lock(), list[LazyArray]()

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        with lock:
            if not made:
                made.append(make())
        return made[0].read(bands, start, stop)

    return LazyArray(shape, dtype, read)


def transposed(source: Sliceable) -> LazyArray:
    """Rows and columns exchanged. Each row then needs all of the source, so that is copied once, in stripes."""
    count, columns, rows = source.shape
    dtype = source.dtype.newbyteorder("=")

    def make() -> LazyArray:
        scratch, stripes = Scratch(), []
        for part in row_blocks(source):
            stripe = _turned(np.asarray(source[:, part], dtype))
            stripes.append(
                (part, raw_array(scratch, scratch.append([stripe]), (count, rows, stripe.shape[2]), dtype, "rbc"))
            )

        def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
            out = np.empty((len(bands), stop - start, columns), dtype)
            for part, stripe in stripes:
                out[:, :, part] = stripe.read(bands, start, stop)
            return out

        return LazyArray((count, rows, columns), dtype, read)

    return deferred((count, rows, columns), dtype, make)


def oriented(source: LazyArray, orientation: int, name: object) -> LazyArray:
    """An image as viewers show it, by the number of its orientation in TIFF and Exif."""
    if not 2 <= orientation <= 8:
        return source
    log.info("%s is turned or mirrored as its orientation tag says.", name)
    image = transposed(source) if orientation > 4 else source
    down, right = (-1 if orientation in turned else 1 for turned in ((3, 4, 7, 8), (2, 3, 6, 7)))

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        start, stop = (start, stop) if down > 0 else (image.shape[1] - stop, image.shape[1] - start)
        return image.read(bands, start, stop)[:, ::down, ::right]

    return LazyArray(image.shape, image.dtype, read)


def _turned(block: NDArray[Any]) -> NDArray[Any]:
    """(band, row, column) as (column, band, row), in pieces that fit the processor's cache."""
    out = np.empty((block.shape[2], *block.shape[:2]), block.dtype)
    for band, plane in enumerate(block):
        for start in range(0, len(out), 256):
            out[start : start + 256, band] = np.ascontiguousarray(plane[:, start : start + 256]).T
    return out


def row_blocks(data: Sliceable) -> Iterator[slice]:
    """Runs of rows that cover an array, a block each."""
    return row_runs(slice(0, data.shape[1]), block_rows(data.shape, data.dtype))


def write_planes(places: Sequence[tuple[Path, int]], data: Sliceable, dtype: DTypeLike, progress: Progress) -> None:
    """Write each band's rows at its own offset of an existing file, reading the array once."""
    for rows in row_blocks(data):
        for (path, offset), plane in zip(places, np.asarray(data[:, rows]), strict=True):
            plane = np.ascontiguousarray(plane, dtype)
            with path.open("r+b") as file:
                file.seek(offset + rows.start * plane[0].nbytes)
                file.write(plane.data)
        progress("Writing rows", rows.stop, data.shape[1])


def write_bands(path: Path, offset: int, data: Sliceable, dtype: DTypeLike, progress: Progress) -> None:
    """Write an array band after band, from an offset of a file."""
    path.touch()
    plane_bytes = data.shape[1] * data.shape[2] * np.dtype(dtype).itemsize
    write_planes([(path, offset + band * plane_bytes) for band in range(data.shape[0])], data, dtype, progress)
