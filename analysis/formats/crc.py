"""CRC-32 of the rows of arrays, at the speed of memory."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Sums = NDArray[np.uint32]

WORTH_LOADING_BYTES = 4 << 20
"""From here on, libdeflate's CRC-32, which is three times as fast as zlib's, repays its import."""


def _crc_for(values: NDArray[Any]) -> Callable[..., int]:
    if values.nbytes <= WORTH_LOADING_BYTES:
        return zlib.crc32
    from imagecodecs import deflate_crc32

    return deflate_crc32


def _bytes(values: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8).data


def crc_of(values: NDArray[Any], start: int = 0) -> int:
    """The CRC-32 of an array's little-endian bytes, going on from that of any bytes before."""
    return _crc_for(values)(_bytes(values), start)


def crc_of_rows(values: NDArray[Any]) -> Sums:
    """That of each run along the last axis."""
    content, count, size = _bytes(values), math.prod(values.shape[:-1]), values.shape[-1] * values.itemsize
    rows = (content[index * size : (index + 1) * size] for index in range(count))
    return np.fromiter(map(_crc_for(values), rows), np.uint32, count).reshape(values.shape[:-1])


def joined(sums: Sums, row_bytes: int) -> Sums:
    """The CRC-32 of rows one after another, from theirs along the last axis. One call can then check them all.

    A CRC is linear: that of A and B is B's, XOR a shift of A's that depends only on B's length (zlib's crc32_combine).
    """
    zeros, bits = bytes(row_bytes), np.arange(256)[:, None] >> np.arange(8) & 1
    basis = np.array([zlib.crc32(zeros, 1 << bit) ^ zlib.crc32(zeros) for bit in range(32)], np.uint32)
    tables = np.bitwise_xor.reduce(bits.astype(np.uint32) * basis.reshape(4, 1, 8), axis=2)

    def shifted(values: Sums) -> Sums:
        return np.asarray(np.bitwise_xor.reduce([tables[n].take(values >> 8 * n & 255) for n in range(4)]))

    while sums.shape[-1] > 1:
        # The CRC of nothing is 0.
        sums = np.insert(sums, 0, 0, axis=-1) if sums.shape[-1] % 2 else sums
        sums, tables = shifted(sums[..., ::2]) ^ sums[..., 1::2], shifted(tables)
    return sums[..., 0]
