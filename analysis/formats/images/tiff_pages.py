"""The pixels of TIFF pages as viewers show them, checked against the file's size and read without holding it open."""

import logging
import math
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.lazy import LazyArray, mapped, without_alpha
from bandrig.analysis.formats.images.raw import Scratch, deferred, file_source, oriented, raw_array
from bandrig.analysis.formats.reading import refusing_damage, require_credible, require_size
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)

MAX_PAGE_BYTES = 4 << 30
"""A compressed page is unpacked whole."""


@contextmanager
def _quietly(path: Path) -> Iterator[None]:
    """tifffile logs what it works round. What matters of that is found from the file's structure, and refused."""
    thread, logger = threading.get_ident(), logging.getLogger("tifffile")

    def of_others(record: logging.LogRecord) -> bool:
        return record.thread != thread

    logger.addFilter(of_others)
    try:
        with refusing_damage(path, "a TIFF file"):
            yield
    finally:
        logger.removeFilter(of_others)


@contextmanager
def open_tiff(path: Path) -> Iterator[Any]:
    """A TIFF file, refused if its chain of pages is broken: tifffile would go on with fewer bands."""
    with _quietly(path), tifffile.TiffFile(path) as file:
        if not file.pages:
            raise ValueError("it has no pages")
        # Micro-Manager's own index is what counts in its files, and it leaves the chain open while it writes.
        if not (file.is_mmstack or file.is_ndtiff):
            file.filehandle.seek(file.pages.next_page_offset or 0)
            if struct.unpack(file.tiff.offsetformat, file.filehandle.read(file.tiff.offsetsize))[0]:
                raise ValueError(f"its chain of pages breaks after page {len(file.pages)}")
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


def _unpacked(page: Any) -> NDArray[Any]:
    """Newer versions of tifffile fill a short strip or tile with zeros, and only log it, from any of their threads."""
    logger, name = logging.getLogger("tifffile"), repr(page.keyframe)
    padded: list[logging.LogRecord] = []

    def whole(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR and record.getMessage().startswith(name):
            padded.append(record)
        return record not in padded

    # It must come before the filter that silences this thread.
    logger.filters.insert(0, whole)
    try:
        values: NDArray[Any] = page.asarray()
    finally:
        logger.removeFilter(whole)
    if padded:
        raise ValueError("a part of a page unpacks to too few pixels")
    return values


def page_array(page: Any, scratch: Scratch) -> LazyArray:
    """A page as stored, as (sample, row, column). A compressed one is unpacked into `scratch` when it is first read."""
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
    if key.nbytes > MAX_PAGE_BYTES:
        raise InputError(f"{path} has compressed pages of over {MAX_PAGE_BYTES >> 30} GB. Save it uncompressed.")
    # Only GDAL leaves out strips on purpose. tifffile would fill any with zeros.
    if len(starts) != math.prod(key.chunked) or not (counts.all() or key.is_geotiff or "GDAL_NODATA" in key.tags):
        raise InputError(f"{path} has a wrong header: {claim} need other strips than it lists. Export it again.")
    source = file_source(path)

    def blocks() -> Iterator[NDArray[Any]]:
        with _quietly(path), source():
            page.parent.filehandle.open()
            try:
                yield _unpacked(page)
            finally:
                page.parent.filehandle.close()

    return deferred(shape, key.dtype, lambda: raw_array(scratch, scratch.append(blocks()), shape, key.dtype, order))


def as_shown(pages: LazyArray, key: Any) -> LazyArray:
    """Pages like `key` with the tags applied that change what their pixels mean: polarity, alpha and orientation."""
    path, samples = key.parent.filehandle.path, key.samplesperpixel
    if key.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        # ImageJ notes an inverted display in this way, and tifffile marks any Boolean array so.
        if key.parent.is_imagej or (key.dtype == bool and key.parent.is_shaped):
            log.warning("%s keeps the values that were saved in it. Viewers show its zeros as white.", path)
        elif key.dtype.kind in "bu":
            log.info("%s says that zero is white, so its values are inverted, as viewers show them.", path)
            top = np.array((1 << key.bitspersample) - 1).astype(pages.dtype)
            pages = mapped(pages, pages.dtype, lambda block, _: block ^ top)
        else:
            raise InputError(f"{path} says that zero is white, but not what black is. Save it with zero as black.")
    # tifffile calls the last of any four samples alpha, also where it was given four bands.
    if len(pages) == samples and key.extrasamples and key.extrasamples[-1] in (1, 2) and not key.parent.is_shaped:
        pages = without_alpha(pages, path)
    return oriented(pages, int(key.tags.valueof("Orientation", 1)), path)
