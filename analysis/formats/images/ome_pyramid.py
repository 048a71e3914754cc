"""Tiled pages with ever smaller copies, which is how viewers such as QuPath and napari open a large OME-TIFF."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.progress import Progress

LARGE_SIDE_PX = 4096
"""A cube with a longer side than this gets a pyramid."""
TILE_PX = 512

Halving = Callable[[NDArray[Any]], NDArray[Any]]


def mean_of_four(strip: NDArray[Any]) -> NDArray[Any]:
    """For values."""
    pairs = strip[::2].astype(np.result_type(strip.dtype, np.float32)) + strip[1::2]
    means = (pairs[:, ::2] + pairs[:, 1::2]) / 4
    return np.asarray(means if strip.dtype.kind == "f" else means.round(), strip.dtype)


def any_of_four(strip: NDArray[Any]) -> NDArray[Any]:
    """For flags."""
    pairs = strip[::2] | strip[1::2]
    return np.asarray(pairs[:, ::2] | pairs[:, 1::2])


def write_pyramid(
    file: Any, layer: Sliceable, dtype: np.dtype[Any], halve: Halving, progress: Progress, **tags: Any
) -> None:
    """Add a layer's bands to a TIFF file, halved until they fit a tile. Each level waits on disk for its turn."""
    bands, rows, columns = layer.shape
    levels = ((max(rows, columns) - 1) // TILE_PX).bit_length()

    def whole() -> Iterator[NDArray[Any]]:
        for band, top in _strips(bands, layer.shape[1]):
            yield np.asarray(layer[band, top : top + TILE_PX], dtype)
            progress("Writing", band * layer.shape[1] + min(top + TILE_PX, layer.shape[1]), bands * layer.shape[1])

    strips, tags = whole(), tags | {"subifds": levels}
    with ExitStack() as spilt:
        for _ in range(levels + 1):
            smaller = spilt.enter_context(tempfile.TemporaryFile(dir=file.filehandle.dirname))
            form = {"shape": (bands, rows, columns), "dtype": dtype, "tile": (TILE_PX, TILE_PX)}
            file.write(_tiles(strips, halve, smaller), **form, photometric="minisblack", metadata=None, **tags)
            rows, columns = -(-rows // 2), -(-columns // 2)
            strips, tags = _read_back(smaller, (bands, rows, columns), dtype), {"subfiletype": 1}


def _strips(bands: int, rows: int) -> list[tuple[int, int]]:
    return [(band, top) for band in range(bands) for top in range(0, rows, TILE_PX)]


def _tiles(strips: Iterable[NDArray[Any]], halve: Halving, smaller: IO[bytes]) -> Iterator[NDArray[Any]]:
    for strip in strips:
        smaller.write(halve(np.pad(strip, [(0, size % 2) for size in strip.shape], mode="edge")).tobytes())
        yield from (strip[:, left : left + TILE_PX] for left in range(0, strip.shape[1], TILE_PX))


def _read_back(spilt: IO[bytes], shape: tuple[int, int, int], dtype: np.dtype[Any]) -> Iterator[NDArray[Any]]:
    spilt.seek(0)
    for _, top in _strips(*shape[:2]):
        size = min(TILE_PX, shape[1] - top) * shape[2] * dtype.itemsize
        yield np.frombuffer(spilt.read(size), dtype).reshape(-1, shape[2])
