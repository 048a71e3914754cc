"""Scattered square blocks of a picture that has slid and grown, resampled all at once.

A plane of a stack is wanted along a winding contour. `align` would resample the whole frame for it, or set itself up
anew for each scrap. Here each block is two small matrix products, with `align`'s own kernel.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.correction import Flags
from bandrig.analysis.registration import Alignment
from bandrig.analysis.registration.resample import tap_weights
from bandrig.analysis.series.layers import Layers

BLOCK_PX = 32
_NOTABLE_WEIGHT = 0.04

Indices = NDArray[np.intp]


def to_blocks(image: NDArray[Any]) -> NDArray[Any]:
    """(block row, block column, row, column), with the last row and column repeated to fill the last blocks."""
    whole = np.pad(image, [(0, -size % BLOCK_PX) for size in image.shape], mode="edge")
    return np.ascontiguousarray(whole.reshape(len(whole) // BLOCK_PX, BLOCK_PX, -1, BLOCK_PX).swapaxes(1, 2))


def from_blocks(blocks: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """The picture that `to_blocks` cut up."""
    return blocks.swapaxes(1, 2).reshape(len(blocks) * BLOCK_PX, -1)[: shape[0], : shape[1]]


@lru_cache(maxsize=128)
class _Lines:
    """One axis: for each block, its first source pixel and the (pixel, source) matrix of weights."""

    def __init__(self, size: int, start: int, stop: int, shift_px: float, scale: float) -> None:
        centre, pixels = (size - 1) / 2, np.arange(start, stop, BLOCK_PX)[:, None] + np.arange(BLOCK_PX)
        wanted = np.round(centre + scale * (pixels - centre) + shift_px, 4)
        at = wanted.clip(0, size - 1)
        sources = (at.astype(np.intp)[..., None] + np.arange(-2, 4)).clip(0, size - 1)
        self.length = int(np.ptp(sources, axis=(1, 2)).max()) + 1
        self.start = np.minimum(sources.min(axis=(1, 2)), size - self.length)
        self.outside = (np.abs(wanted - at) > 0.5) & (pixels < stop)
        self.nearest = at.round().astype(np.intp) - self.start[:, None]
        places = np.arange(pixels.size).reshape(*pixels.shape, 1) * self.length + sources - self.start[:, None, None]
        weights = np.bincount(places.ravel(), tap_weights(at.ravel() % 1).ravel(), pixels.size * self.length)
        self.weights = weights.astype(np.float32).reshape(*pixels.shape, -1)

    def mixed(self, lines: NDArray[np.float32], first: int, out: NDArray[np.float32], power: int) -> None:
        """Fill every block along the first axis, from lines that start at the source pixel `first`."""
        for block, (start, weights) in enumerate(zip(self.start - first, self.weights**power, strict=True)):
            np.matmul(weights, lines[start : start + self.length], out=out[block * BLOCK_PX : (block + 1) * BLOCK_PX])


class BlockGrid:
    """The blocks of one picture, on the grid that `alignment`'s shift and scale bring it to."""

    def __init__(self, shape: tuple[int, int], alignment: Alignment, region: tuple[slice, slice] | None = None) -> None:
        """The blocks count from the corner of `region`, which by default is the whole picture."""
        parts = zip(shape, region or map(slice, (0, 0), shape), alignment.shift_px, strict=True)
        self._down, self._across = (
            _Lines(size, part.start, part.stop, shift_px, alignment.scale) for size, part, shift_px in parts
        )

    def source_rows(self, rows: Indices | slice) -> slice:
        """The picture's rows that these rows of blocks are made of."""
        return slice(int(self._down.start[rows].min()), int(self._down.start[rows].max()) + self._down.length)

    def blocks(self, strip: Layers, top: int, rows: Indices, columns: Indices) -> Layers:
        """These blocks, each layer as (block, row, column), from the picture's whole rows that start at `top`."""
        down, across = self._down.weights[rows], self._across.weights[columns].swapaxes(1, 2)

        def mixed(layer: NDArray[Any], squared: bool = False) -> NDArray[np.float32]:
            parts, weights = self._cut(layer, top, rows, columns).astype(np.float32, copy=False), (down, across)
            if squared:
                parts, weights = np.square(parts), (np.square(down), np.square(across))
            if layer.dtype.kind != "f" or (known := np.isfinite(parts)).all():
                return np.asarray(weights[0] @ parts @ weights[1])
            # As in `align`, a NaN does not grow: a pixel near one takes its nearest source's value.
            nearest = np.take_along_axis(parts, self._down.nearest[rows][:, :, None], 1)
            nearest = np.take_along_axis(nearest, self._across.nearest[columns][:, None], 2)
            near = np.abs(down) @ (~known).astype(np.float32) @ np.abs(across) > 1e-6
            return np.where(near, nearest, weights[0] @ np.where(known, parts, 0) @ weights[1])

        values, noise, flags = strip
        noise = None if noise is None else np.sqrt(mixed(noise, squared=True))
        return Layers(mixed(values), noise, self._marks(flags, top, rows, columns))

    def whole(self, strip: Layers, top: int) -> Layers:
        """All the blocks as one picture. Without a NaN, that takes one product for each row and column of them."""
        rows, columns = np.indices((len(self._down.start), len(self._across.start)))
        size = rows.shape[0] * BLOCK_PX, rows.shape[1] * BLOCK_PX

        def joined(blocks: NDArray[Any] | None) -> Any:
            return None if blocks is None else from_blocks(blocks.reshape(*rows.shape, BLOCK_PX, BLOCK_PX), size)

        def mixed(layer: NDArray[Any], power: int) -> NDArray[np.float32]:
            tall, result = np.empty((size[0], layer.shape[1]), np.float32), np.empty(size, np.float32)
            self._down.mixed(np.square(layer) if power == 2 else np.asarray(layer, np.float32), top, tall, power)
            self._across.mixed(tall.T, 0, result.T, power)
            return np.sqrt(result, out=result) if power == 2 else result

        values, noise, flags = strip
        if any(each is not None and each.dtype.kind == "f" and not np.isfinite(each.sum()) for each in (values, noise)):
            return Layers(*map(joined, self.blocks(strip, top, rows.ravel(), columns.ravel())))
        marks = joined(self._marks(flags, top, rows.ravel(), columns.ravel()))
        return Layers(mixed(values, 1), None if noise is None else mixed(noise, 2), marks)

    def _cut(self, layer: NDArray[Any], top: int, rows: Indices, columns: Indices) -> NDArray[Any]:
        windows = sliding_window_view(layer, (self._down.length, self._across.length))
        return np.asarray(windows[self._down.start[rows] - top, self._across.start[columns]])

    def _marks(self, flags: Flags | None, top: int, rows: Indices, columns: Indices) -> Flags | None:
        marks = None
        if self._down.outside[rows].any() or self._across.outside[columns].any():
            outside = self._down.outside[rows][:, :, None] | self._across.outside[columns][:, None]
            marks = outside * np.uint8(Flag.EDGE)
        if flags is not None and (own := self._cut(flags, top, rows, columns)).any():
            marks = np.zeros((len(rows), BLOCK_PX, BLOCK_PX), np.uint8) if marks is None else marks
            for flag in Flag(int(np.bitwise_or.reduce(own, axis=None))):
                some = (own & flag.value).any(axis=(1, 2))
                weights = self._down.weights[rows[some]], self._across.weights[columns[some]].swapaxes(1, 2)
                left, right = ((np.abs(each) > _NOTABLE_WEIGHT).astype(np.float32) for each in weights)
                marks[some] |= (left @ (own[some] & flag.value).astype(np.float32) @ right > 0) * np.uint8(flag)
        return marks


def window(
    read: Callable[[slice], Layers], shape: tuple[int, int], alignment: Alignment, region: tuple[slice, slice]
) -> Layers:
    """A rectangle of a picture as `align` would give it, without reading or resampling the rest."""
    grid = BlockGrid(shape, alignment, region)
    needed = grid.source_rows(slice(None))
    return grid.whole(read(needed), needed.start).part(*(slice(part.stop - part.start) for part in region))
