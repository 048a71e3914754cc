"""Moving an image by an alignment: first down its columns, then along its rows, with six taps each way."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.registration.alignment import Alignment

Image = NDArray[np.float32]
Tap = Callable[[int], NDArray[Any]]
"""The pixels that lie so many places after each position's whole part."""
Mixer = Callable[[Tap, NDArray[np.intp]], NDArray[Any]]
"""Makes the pixels at some positions, from their taps and their fractions in `_PHASES`ths."""

_STRIP_PIXELS = 1 << 15
"""Rows are resampled in strips small enough to stay in the processor's cache."""
_PHASE_BITS = 10
_PHASES = 1 << _PHASE_BITS
_TAPS = range(-2, 4)
_RIM = 3
_SHARP_TO = 0.29
"""The kernel is fitted up to this many cycles a pixel. Fitted further, it would boost coarser detail by over 1%."""


@cache
def _weights() -> Image:
    """(tap, phase): the least-squares kernel for all waves up to `_SHARP_TO`, made exact for parabolas."""
    taps, phases = np.array(_TAPS, float), np.arange(_PHASES + 1) / _PHASES
    powers = np.vander(taps, 3).T
    system = np.block([[np.sinc(2 * _SHARP_TO * (taps[:, None] - taps)), powers.T], [powers, np.zeros((3, 3))]])
    wanted = np.vstack([np.sinc(2 * _SHARP_TO * (taps[:, None] - phases)), np.vander(phases, 3).T])
    return np.linalg.solve(system, wanted)[: len(taps)].round(9).astype(np.float32)


def tap_weights(fractions: NDArray[Any]) -> Image:
    """(..., 6): the weights of pixels -2 to 3, for positions that lie these fractions (0 to 1) past pixel 0."""
    return np.asarray(_weights().T[np.rint(fractions * _PHASES).astype(np.intp)])


def _weighted(weights: Image) -> Mixer:
    def mix(tap: Tap, phase: NDArray[np.intp]) -> NDArray[Any]:
        if not phase.any():
            return tap(0)
        terms = (
            np.multiply(each := tap(at), row.take(phase), out=each) for at, row in zip(_TAPS, weights, strict=True)
        )
        total = next(terms)
        for term in terms:
            total += term
        return np.asarray(total)

    return mix


def _nearest(tap: Tap, phase: NDArray[np.intp]) -> NDArray[Any]:
    return np.where(phase < _PHASES // 2, tap(0), tap(1))


def _any_bit(tap: Tap, phase: NDArray[np.intp]) -> NDArray[Any]:
    """The two outermost taps weigh under 3%, which is not worth doubling a flagged spot's area for."""
    return np.asarray(tap(0) | (tap(-1) | tap(1) | tap(2)) * (phase > 0))


class _Sources:
    """Where each pixel of the reference's grid lies in the band, for both passes."""

    def __init__(self, shape: tuple[int, ...], alignment: Alignment) -> None:
        self.shape, self._separable = shape, alignment.separable
        # Displacement is so smooth that a polynomial through a few nodes gives it everywhere, in one small product.
        half = np.maximum(np.array(shape) - 1, 1) / 2
        nodes = np.polynomial.chebyshev.chebpts2(6)
        points = np.stack(np.meshgrid(nodes, nodes, indexing="ij"), axis=-1).reshape(-1, 2) * half
        right = alignment.displacement_px(points)[:, 1]
        # The first pass works in the band's columns, so it needs the reference's column that each will end in.
        ending = points.copy()
        for _ in range(1 if self._separable else 12):
            ending[:, 1] += (points - ending - alignment.displacement_px(ending))[:, 1] / alignment.scale
        down = alignment.displacement_px(ending)[:, 0]
        fitter = np.linalg.inv(np.vander(nodes))
        self._by_row, by_column = (
            np.vander(np.arange(size) / each - 1, 6) @ fitter for size, each in zip(shape, half, strict=True)
        )
        self._down, self._right = (each.reshape(6, 6) @ by_column.T for each in (down, right))
        if self._separable:
            self._down = self._down[:, :1]
        else:
            self._down = np.pad(self._down, ((0, 0), (_RIM, _RIM)), "edge")

    def strips(self) -> Iterator[slice]:
        step = max(_STRIP_PIXELS // self.shape[1], 1) * (4 if self._separable else 1)
        return (slice(start, min(start + step, self.shape[0])) for start in range(0, self.shape[0], step))

    def of(self, rows: slice) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The source rows and columns of a strip. Where the alignment is separable, they are a column and a row."""
        down = self._by_row[rows] @ self._down
        down += np.arange(rows.start, rows.stop)[:, None]
        right = self._right[:1].copy() if self._separable else self._by_row[rows] @ self._right
        right += np.arange(self.shape[1])
        return down, right

    def outside(self) -> NDArray[np.bool_]:
        """Where the source lies off the frame."""
        result = np.empty(self.shape, bool)
        for rows in self.strips():
            down, right = self.of(rows)
            if not self._separable:
                down = np.take_along_axis(down, right.clip(0, self.shape[1] - 1).astype(np.intp) + _RIM, axis=1)
            high, wide = (
                np.abs(at - (size - 1) / 2) > size / 2 + 1e-6
                for at, size in zip((down, right), self.shape, strict=True)
            )
            result[rows] = high | wide
        return result

    def resampled(self, image: NDArray[Any], mix: Mixer) -> NDArray[Any]:
        """The image at these sources. Where `mix` gives no finite value, the nearest source's is taken."""
        padded, result = np.pad(image, _RIM, "edge"), np.empty(self.shape, image.dtype)
        with np.errstate(invalid="ignore", over="ignore"):
            for rows in self.strips():
                down, right = self.of(rows)
                out = result[rows] = _along(_along(padded, down, 0, mix), right, 1, mix)
                if out.dtype.kind == "f" and not np.isfinite(out.sum()):
                    nearest = _along(_along(padded, down, 0, _nearest), right, 1, _nearest)
                    np.copyto(result[rows], nearest, where=~np.isfinite(out))
        return result


def _along(padded: NDArray[Any], positions: NDArray[np.float64], axis: int, mix: Mixer) -> NDArray[Any]:
    """One pass, over an image with a rim on that axis."""
    fixed = (positions * _PHASES + (_RIM * _PHASES + 0.5)).astype(np.intp)
    fixed.clip(_RIM * _PHASES, (padded.shape[axis] - _RIM - 1) * _PHASES, out=fixed)
    whole, phase = fixed >> _PHASE_BITS, fixed & (_PHASES - 1)
    if positions.shape[1 - axis] == 1:
        return mix(lambda at: padded.take(whole.ravel() + at, axis, mode="clip"), phase)
    flat, width = padded.ravel(), padded.shape[1]
    step, line = (width, np.arange(width)) if axis == 0 else (1, np.arange(len(padded))[:, None] * width)
    first = (whole - _RIM) * step + line
    return mix(lambda at: flat[(at + _RIM) * step :].take(first, mode="clip"), phase)


def align(image: NDArray[Any], alignment: Alignment) -> tuple[Image, NDArray[np.bool_]]:
    """A (row, column) band on the reference's grid, and where the band did not reach.

    Pixels that the band did not reach take the value at its edge. A NaN does not grow: where one is among a pixel's
    sources, the pixel takes the nearest source's value, which is NaN only if that is the NaN itself.
    """
    sources = _Sources(image.shape, alignment)
    return sources.resampled(np.asarray(image, np.float32), _weighted(_weights())), sources.outside()


def align_flags(flags: NDArray[Any], alignment: Alignment) -> NDArray[Any]:
    """A band's flags on the reference's grid. A pixel gets the flags of the 4 × 4 sources that all but make it."""
    return _Sources(flags.shape, alignment).resampled(flags, _any_bit) if flags.any() else np.zeros_like(flags)


def align_noise(noise: NDArray[Any], alignment: Alignment) -> Image:
    """The standard deviation that `align` leaves in each pixel, from that of the band's independent pixels."""
    variance = _Sources(noise.shape, alignment).resampled(
        np.square(noise, dtype=np.float32), _weighted(_weights() ** 2)
    )
    return np.asarray(np.sqrt(variance, out=variance))


def align_layers(
    values: Image, flags: NDArray[np.uint8], noise: Image | None, alignment: Alignment
) -> tuple[Image, NDArray[np.uint8], Image | None]:
    """A band's values, flags and noise on the reference's grid. What the band did not reach is flagged as its edge."""
    if alignment == Alignment():
        return values, flags, noise
    values, outside = align(values, alignment)
    flags = align_flags(flags, alignment)
    flags[outside] |= np.uint8(Flag.EDGE)
    return values, flags, None if noise is None else align_noise(noise, alignment)


def displace(image: NDArray[Any], alignment: Alignment) -> Image:
    """The image as a band with this alignment would see it. `align` undoes it."""
    return align(image, alignment.inverse())[0]
