"""Arrays as pictures."""

import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from imagecodecs import deflate_encode
from numpy.typing import NDArray

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.rendering.colour_maps import colour_table as colour_table
from bandrig.analysis.rendering.scales import extremes

Palette = NDArray[np.uint8]
"""(index, 3) colours."""

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288", "#777777")
"""Colours that stay apart for colour-blind readers, after Okabe and Ito, and Tol."""

PREVIEW_PX = 640

_LESS_ROW_ABOVE = 2


def preview_step(shape: tuple[int, ...], side_px: int = PREVIEW_PX) -> int:
    """Every how-manyth pixel to show, so that the last two axes fit in `side_px`."""
    return -(-max(shape[-2:]) // side_px)


def thinned(layer: Sliceable, side_px: int = PREVIEW_PX) -> NDArray[Any]:
    """A (band, row, column) array of any size, cut down to a preview. Only the rows that it keeps are read."""
    step = preview_step(layer.shape, side_px)
    return np.stack([np.asarray(layer[band, ::step])[:, ::step].copy() for band in range(layer.shape[0])])


def stretch_limits(image: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and white. The extremes are left out, so that glare does not set them."""
    return extremes(image)


def to_bytes(image: NDArray[Any], limits: tuple[float, float] | None = None) -> NDArray[np.uint8]:
    """An image as 0-255 between `limits`, by default `stretch_limits`. NaN is black."""
    low, high = limits or stretch_limits(image)
    scaled = (np.asarray(image, np.float32) - low) * (255 / (high - low)) + 0.5
    return np.asarray(np.fmin(np.fmax(scaled, 0), 255), np.uint8)


def write_png(path: Path, image: NDArray[np.uint8], palette: Palette | None = None, level: int = 1) -> None:
    """Write a PNG, indexed if it has a palette. At `level` 0 it is not compressed."""
    path.write_bytes(image_png(image, None if palette is None else {b"PLTE": palette.tobytes()}, level))


def image_png(image: NDArray[np.uint8], chunks: Mapping[bytes, bytes] | None = None, level: int = 1) -> bytes:
    """A (row, column) grey or (row, column, 3 or 4) image as a PNG, with any further chunks by their names.

    One fixed filter and libdeflate take a quarter of Pillow's time, which was the largest part of a report's.
    """
    chunks, rows = chunks or {}, np.ascontiguousarray(image, np.uint8).reshape(len(image), -1)
    colour_type = 3 if b"PLTE" in chunks else {1: 0, 3: 2, 4: 6}[rows.shape[1] // image.shape[1]]
    filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = _LESS_ROW_ABOVE, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", image.shape[1], image.shape[0], 8, colour_type)
    parts = [b"\x89PNG\r\n\x1a\n"]
    for name, data in {
        b"IHDR": header,
        **chunks,
        b"IDAT": deflate_encode(filtered.reshape(-1).data, level=level),
        b"IEND": b"",
    }.items():
        parts += [len(data).to_bytes(4), name, bytes(data), zlib.crc32(data, zlib.crc32(name)).to_bytes(4)]
    return b"".join(parts)
