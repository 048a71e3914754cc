"""Moving an image by a shift and a scale. Both act on rows and columns apart, so each axis takes four taps."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.registration.alignment import Alignment

_STRIP_PIXELS = 1 << 16
"""Rows are resampled in strips small enough to stay in the processor's cache."""


class _Taps(NamedTuple):
    """For one axis: the (4, pixel) source indices and weights, and where the source lies off the frame."""

    source: NDArray[np.intp]
    weight: NDArray[np.float32]
    outside: NDArray[np.bool_]


def _taps(size: int, shift_px: float, scale: float) -> _Taps:
    centre = (size - 1) / 2
    wanted = np.round(centre + scale * (np.arange(size) - centre) + shift_px, 6)
    position = wanted.clip(0, size - 1)
    below = np.floor(position).astype(np.intp)
    t = position - below
    # Lagrange's cubic is exact to one order more than Catmull-Rom's, so it moves fine detail by truer amounts.
    weight = np.array([-t * (t - 1) * (t - 2) / 6, (t + 1) * (t - 1) * (t - 2) / 2,
                       -(t + 1) * t * (t - 2) / 2, (t + 1) * t * (t - 1) / 6], np.float32)  # fmt: skip
    # A tap without weight points at the pixel itself, so that it brings in no neighbour's NaN or flag.
    index = np.where(weight == 0, below, (below + np.arange(-1, 3)[:, None]).clip(0, size - 1))
    return _Taps(index, weight, np.abs(wanted - position) > 0.5)


def _both_taps(shape: tuple[int, ...], alignment: Alignment) -> list[_Taps]:
    return [_taps(size, shift, alignment.scale) for size, shift in zip(shape, alignment.shift_px, strict=True)]


def _strips(shape: tuple[int, ...]) -> Iterator[slice]:
    step = max(_STRIP_PIXELS // shape[1], 1)
    return (slice(start, start + step) for start in range(0, shape[0], step))


def align(image: NDArray[Any], alignment: Alignment) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """A (row, column) band on the reference's grid, by cubic interpolation, and where the band did not reach.

    Pixels that the band did not reach take the value at its edge. A NaN does not grow: where one is among a pixel's
    sources, the pixel takes the nearest source's value, which is NaN only if that is the NaN itself.
    """
    image = np.asarray(image, np.float32)
    down, across = _both_taps(image.shape, alignment)
    nearest_row, nearest_column = (np.choose(taps.weight.argmax(axis=0), taps.source) for taps in (down, across))
    result = np.empty(image.shape, np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        for rows in _strips(image.shape):
            strip = np.einsum("tr,trc->rc", down.weight[:, rows], image[down.source[:, rows]])
            out = np.einsum("tc,rtc->rc", across.weight, strip.take(across.source, axis=1), out=result[rows])
            if not np.isfinite(out.sum()):
                np.copyto(out, image[nearest_row[rows]][:, nearest_column], where=~np.isfinite(out))
    return result, down.outside[:, None] | across.outside


def align_flags(flags: NDArray[Any], alignment: Alignment) -> NDArray[Any]:
    """A band's flags on the reference's grid. A pixel gets the flags of all that `align` mixes into it."""
    result = np.zeros_like(flags)
    down, across = _both_taps(flags.shape, alignment)
    for rows in _strips(flags.shape):
        strip = np.bitwise_or.reduce(flags[down.source[:, rows]])
        if strip.any():
            result[rows] = np.bitwise_or.reduce(strip.take(across.source, axis=1), axis=1)
    return result


def displace(image: NDArray[Any], alignment: Alignment) -> NDArray[np.float32]:
    """The image as a band with this alignment would see it. `align` undoes it."""
    return align(image, alignment.inverse())[0]
