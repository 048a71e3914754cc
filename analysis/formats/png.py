"""Writing PNG quickly."""

import struct
from collections.abc import Mapping

import numpy as np
from imagecodecs import deflate_encode
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

_LESS_ROW_ABOVE = 2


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
        b"IDAT": deflate_encode(filtered.reshape(-1).data, level=level),  # type: ignore[arg-type]
        b"IEND": b"",
    }.items():
        parts += [len(data).to_bytes(4), name, bytes(data), crc32(data, crc32(name)).to_bytes(4)]
    return b"".join(parts)
