"""The pixels of TIFF pages, checked against the file's size and read without holding the file open."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.images.raw import Scratch, deferred, file_source, raw_array
from bandrig.analysis.formats.reading import refusing_damage, require_credible, require_size
from bandrig.analysis.wording import by

_DAMAGE = (
    "invalid page offset",
    "first page",
    "corrupt",
    "circular",
    "failed to reshape",
    "does not match page",
    "metadata specify",
    "truncated strip",
    "truncated tile",
)


@contextmanager
def _raising_damage() -> Iterator[None]:
    """tifffile only logs a broken chain of pages or a short strip, and goes on with fewer bands or with zeros."""
    thread, damage = threading.get_ident(), []

    def note(record: logging.LogRecord) -> bool:
        if record.thread == thread and any(words in record.getMessage() for words in _DAMAGE):
            damage.append(record.getMessage().rpartition("> ")[2])
        return record.thread != thread

    logger = logging.getLogger("tifffile")
    logger.addFilter(note)
    try:
        yield
    finally:
        logger.removeFilter(note)
        if damage:
            raise ValueError(damage[0])


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """A TIFF file, refused if it is damaged."""
    with refusing_damage(path, "a TIFF file"), _raising_damage(), tifffile.TiffFile(path) as file:
        yield file


def _layout(page: Any) -> tuple[tuple[int, int, int], str]:
    separate, depth, rows, columns, together = page.shaped
    if depth != 1 or page.dtype is None or not rows * columns:
        raise ValueError("its pages are not flat images of plain numbers")
    return (separate * together, rows, columns), "rcb" if together > 1 else "brc"


def plain_page(path: Path, key: Any, offset: int) -> LazyArray:
    """An uncompressed image like the page `key`, at an offset of the file."""
    shape, order = _layout(key)
    require_size(path, offset + key.nbytes, f"its pages of {by(shape[1:])} pixels")
    return raw_array(file_source(path), offset, shape, key.dtype.newbyteorder(key.parent.byteorder), order)


def page_array(page: Any, scratch: Scratch) -> LazyArray:
    """A page as (sample, row, column). A compressed one is unpacked into `scratch` when it is first read."""
    key, path = page.keyframe, Path(page.parent.filehandle.path)
    shape, order = _layout(key)
    claim = f"its pages of {by(shape[1:])} pixels"
    starts, counts = np.array(page.dataoffsets, np.int64), np.array(page.databytecounts, np.int64)
    if key.is_final and starts[0] and np.array_equal(starts[1:], (starts + counts)[:-1]):
        array = plain_page(path, key, int(starts[0]))
        if counts.sum() < key.nbytes:
            raise InputError(f"{path} has a wrong header: {claim} need more bytes than it gives them.")
        return array
    require_size(path, int((starts + counts).max()), claim)
    require_credible(path, max(key.nbytes, math.prod(key.chunks) * key.dtype.itemsize), claim)
    if len(starts) != math.prod(key.chunked):
        raise InputError(f"{path} has a wrong header: {claim} need other strips than it lists. Export it again.")
    source, decode, dtype, tables = file_source(path), key.decode, key.dtype, page.jpegtables
    blank, (_, _, rows, columns, together) = key.nodata, key.shaped

    def blocks() -> Iterator[NDArray[Any]]:
        with refusing_damage(path, "a TIFF file"), source() as file:
            for index, (start, count) in enumerate(zip(starts.tolist(), counts.tolist(), strict=True)):
                file.seek(start)
                with _raising_damage():
                    piece, (_, _, top, left, _), size = decode(file.read(count) or None, index, jpegtables=tables)
                height, width = min(size[1], rows - top), min(size[2], columns - left)
                if left == 0:
                    block = np.empty((height, columns, together), dtype)
                block[:, left : left + width] = blank if piece is None else piece[0, :height, :width]
                del piece
                if left + width == columns:
                    yield block

    return deferred(shape, dtype, lambda: raw_array(scratch, scratch.append(blocks()), shape, dtype, order))
