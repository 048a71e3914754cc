"""Arrays that stay on disk until they are sliced."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

log = logging.getLogger(__name__)

BLOCK_BYTES = 32 << 20
"""The most that is read at once, beyond the slice that was asked for."""

Read = Callable[[NDArray[np.intp], int, int], NDArray[Any]]
"""Given bands, a first row and an end row, returns those whole rows as a new (band, row, column) array."""


class LazyArray:
    """A (band, row, column) array with NumPy's slicing. It keeps nothing that it has read, and threads may share it."""

    ndim = 3

    def __init__(self, shape: Sequence[int], dtype: DTypeLike, read: Read) -> None:
        self.shape = tuple(int(length) for length in shape)
        self.dtype = np.dtype(dtype).newbyteorder("=")
        self.read = read

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __getitem__(self, key: Any, /) -> Any:
        keys = list(key) if isinstance(key, tuple) else [key]
        at = next((index for index, each in enumerate(keys) if each is Ellipsis), len(keys))
        keys[at : at + 1] = [slice(None)] * (3 - len(keys) + (at < len(keys)))
        if len(keys) != 3 or any(each is None for each in keys):
            raise IndexError("a cube takes three indices: band, row and column")
        (bands, *_), (rows, *_), (columns, *_) = chosen = [
            _chosen(*pair) for pair in zip(keys, self.shape, strict=True)
        ]
        return self._gather(bands, rows, columns)[tuple(within for _, within in chosen)]

    def _gather(self, bands: NDArray[np.intp], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
        out = np.empty((len(bands), len(rows), len(columns)), self.dtype)
        done = 0
        while out.size and done < len(rows):
            end = int(np.searchsorted(rows, rows[done] + block_rows(self.shape, self.dtype)))
            block = self.read(bands, int(rows[done]), int(rows[end - 1]) + 1)
            if block.shape == out.shape:
                return np.ascontiguousarray(block, self.dtype)
            out[:, done:end] = block[:, _as_slice(rows[done:end] - rows[done])][:, :, _as_slice(columns)]
            done = end
        return out


def block_rows(shape: Sequence[int], dtype: np.dtype[Any]) -> int:
    """How many rows of all bands make a block."""
    return max(1, BLOCK_BYTES // (shape[0] * shape[2] * dtype.itemsize))


def _chosen(key: Any, length: int) -> tuple[NDArray[np.intp], Any]:
    """The rising positions that a key touches, and the key that gives its result from those alone."""
    if isinstance(key, slice):
        step = -1 if (key.step or 1) < 0 else 1
        return np.arange(*key.indices(length))[::step], slice(None, None, step)
    wanted = np.arange(length)[key]
    positions, within = np.unique(wanted, return_inverse=True)
    return positions, within.reshape(wanted.shape) if wanted.ndim else 0


def _as_slice(positions: NDArray[np.intp]) -> slice | NDArray[np.intp]:
    steps = np.diff(positions)
    step = int(steps[0]) if steps.size else 1
    return slice(positions[0], positions[-1] + 1, step) if (steps == step).all() else positions


def stacked(parts: Sequence[LazyArray]) -> LazyArray:
    """The bands of equally shaped arrays, one array after another."""
    if len(parts) == 1:
        return parts[0]
    each, rows, columns = parts[0].shape
    dtype = np.result_type(*{part.dtype for part in parts})

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        if bands[0] // each == bands[-1] // each:
            return np.asarray(parts[bands[0] // each].read(bands % each, start, stop), dtype)
        out = np.empty((len(bands), stop - start, columns), dtype)
        for part in np.unique(bands // each):
            ours = slice(*np.searchsorted(bands, [part * each, (part + 1) * each]))
            out[ours] = parts[part].read(bands[ours] % each, start, stop)
        return out

    return LazyArray((each * len(parts), rows, columns), dtype, read)


def mapped(source: LazyArray, dtype: DTypeLike, change: Callable[[NDArray[Any], NDArray[np.intp]], Any]) -> LazyArray:
    """An array whose blocks pass through `change(block, bands)`."""
    return LazyArray(source.shape, dtype, lambda bands, start, stop: change(source.read(bands, start, stop), bands))


def rescaled(source: LazyArray, ignored: float | None, gain: Any = 1.0, offset: Any = 0.0) -> LazyArray:
    """Floats with NaN for the `ignored` value, and each band's gain and offset applied."""
    gains, offsets = (np.broadcast_to(each, len(source))[:, None, None] for each in (gain, offset))
    if (ignored is None or np.isnan(ignored)) and (gains == 1).all() and not offsets.any():
        return source
    dtype = np.result_type(source.dtype, np.float32)

    def change(block: NDArray[Any], bands: NDArray[np.intp]) -> NDArray[Any]:
        values = np.empty(block.shape, dtype)
        with np.errstate(all="ignore"):
            np.multiply(block, gains[bands], out=values)
            values += offsets[bands].astype(dtype)
            if ignored is not None:
                values[block == ignored] = np.nan
        return values

    return mapped(source, dtype, change)


def without_alpha(image: LazyArray, source: object) -> LazyArray:
    """All channels but the last, which says where they are transparent. There they become NaN."""
    shape, alpha = (len(image) - 1, *image.shape[1:]), np.array([len(image) - 1])
    if image[-1].all():
        return LazyArray(shape, image.dtype, image.read)
    log.info("The transparent pixels of %s are read as having no value.", source)
    dtype = np.result_type(image.dtype, np.float32)

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        return np.where(image.read(alpha, start, stop), image.read(bands, start, stop).astype(dtype), np.nan)

    return LazyArray(shape, dtype, read)
