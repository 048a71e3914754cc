"""Work on a cube tile by tile, on a few threads and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.series.threads import in_threads, one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADED_VALUES = 1 << 22
"""Smaller jobs end before threads would pay for themselves."""

_SMALL_PRODUCT = 1_000_000
_CACHED_VALUES = 1 << 16
_LINE_VALUES = 8


def run_length(rows: int, columns: int) -> int:
    """Pixels to take at a time for a product with a (rows, columns) matrix.

    The run stays in the processor's cache and, for few bands, within OpenBLAS's fast kernel for small matrices.
    """
    return max(1024, min(_CACHED_VALUES // max(rows, columns), _SMALL_PRODUCT // (rows * columns)) // 64 * 64)


def run_buffer(rows: int, pixels: int) -> NDArray[np.float64]:
    """Ones, with each row starting on a cache line, and one line apart so that rows do not share cache sets."""
    stride = (pixels // _LINE_VALUES + 1) * _LINE_VALUES
    flat = np.ones(rows * stride + _LINE_VALUES)
    start = -(flat.ctypes.data // flat.itemsize) % _LINE_VALUES
    return flat[start : start + rows * stride].reshape(rows, stride)[:, :pixels]


def in_order(work: Callable[[Item], Result], items: Iterable[Item], values: int) -> Iterator[Result]:
    """`map` for a job of `values` numbers. The items are drawn on the calling thread, so files need no lock."""
    if values <= THREADED_VALUES:
        yield from map(work, items)
    else:
        with one_blas_thread():
            yield from in_threads(work, items)
