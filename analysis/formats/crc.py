"""CRC-32 of the rows of arrays, at the speed of memory. zlib-ng's is several times as quick as zlib's."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray
from zlib_ng.zlib_ng import crc32

Sums = NDArray[np.uint32]

_ROWS_AT_ONCE = 1024


def _bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def crc_of(values: NDArray[Any], start: int = 0) -> int:
    """The CRC-32 of an array's little-endian bytes, going on from that of any bytes before."""
    return crc32(_bytes(values).data, start)


def crc_of_rows(values: NDArray[Any]) -> Sums:
    """That of each run along the last axis."""
    rows = _bytes(values).reshape(math.prod(values.shape[:-1]), values.shape[-1] * values.itemsize)
    sums = np.empty(len(rows), np.uint32)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        if start:
            # Short rows are summed without letting other threads run, such as the one that writes them.
            time.sleep(0)
        sums[start : start + _ROWS_AT_ONCE] = list(map(crc32, rows[start : start + _ROWS_AT_ONCE]))
    return sums.reshape(values.shape[:-1])


def joined(sums: Sums, row_bytes: int) -> Sums:
    """The CRC-32 of rows one after another, from theirs along the last axis. One call can then check them all.

    A CRC is linear: that of A and B is B's, XOR a shift of A's that depends only on B's length (zlib's crc32_combine).
    """
    zeros, bits = bytes(row_bytes), np.arange(256)[:, None] >> np.arange(8) & 1
    basis = np.array([crc32(zeros, 1 << bit) ^ crc32(zeros) for bit in range(32)], np.uint32)
    tables = np.bitwise_xor.reduce(bits.astype(np.uint32) * basis.reshape(4, 1, 8), axis=2)

    def shifted(values: Sums) -> Sums:
        return np.asarray(np.bitwise_xor.reduce([tables[n].take(values >> 8 * n & 255) for n in range(4)]))

    while sums.shape[-1] > 1:
        # The CRC of nothing is 0.
        sums = np.insert(sums, 0, 0, axis=-1) if sums.shape[-1] % 2 else sums
        sums, tables = shifted(sums[..., ::2]) ^ sums[..., 1::2], shifted(tables)
    return sums[..., 0]
