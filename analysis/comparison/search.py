"""The rough turn, zoom and shift between two pictures of one object, by trying them all on small copies.

Places are complex here: column + row·i, from a picture's centre. A turn with a zoom is then one multiplication.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import fft

MOST_ZOOM = 4.0
_ROUGH_PX, _FINE_PX = 48, 128
"""The side of the smaller field while all turns are tried, and while the best are polished."""
_TURNS = np.exp(2j * np.pi * np.arange(72) / 72)
_ZOOM_STEP = 1.08
"""Half a step of either moves the rim of the rough copy by about one pixel."""
_RIVALS = 3
_SURE = {True: 0.75, False: 0.3}
_LEAST = {True: 0.4, False: 0.2}
"""The likeness that ends the search, and the least that is believed, for pictures in one band and in two."""

Field = NDArray[np.complex64]


@dataclass(frozen=True)
class RoughPlace:
    """What lies at z in the first picture lies at `factor * z + shift` in the second.

    `likeness` is the correlation of their edges where they overlap, from 0 to 1.
    """

    factor: complex
    shift: complex
    likeness: float


def search(
    first: NDArray[Any], second: NDArray[Any], zooms: Sequence[float], same_band: bool, most_zoom: float | None = None
) -> RoughPlace | None:
    """Find the second (row, column) picture in the first, or return None where no placing is convincing.

    Args:
        first, second: Of any sizes. The centre of the smaller field must lie within the larger.
        zooms: The likeliest numbers of the second's pixels for one of the first's. Others are tried after them.
        same_band: Whether what is darker in one is darker in the other. That tells more placings apart.
        most_zoom: By what factor a zoom may differ from the likely ones, if not by `MOST_ZOOM`.
    """
    pair = _Pictures(first, second, same_band)
    best = pair.polished(complex(zooms[0]))
    # Even a very good match gives way to a better, in case the object is nearly symmetrical.
    if best.likeness > 0.93:
        return best
    waiting: list[RoughPlace] = []
    for tried, zoom in enumerate(order := list(_zooms(zooms, most_zoom or MOST_ZOOM)), 1):
        waiting += _peaks(pair.matches(np.asarray(zoom * _TURNS, complex), _ROUGH_PX))
        # Polishing costs as much as a zoom's turns, so only the leaders of a doubling number of zooms get it.
        if tried.bit_count() == 1 or tried == len(order):
            leaders = sorted(waiting, key=lambda each: -each.likeness)[:_RIVALS]
            best = max(best, *(pair.polished(each.factor) for each in leaders), key=lambda each: each.likeness)
            waiting = []
            if best.likeness > _SURE[same_band]:
                break
    return best if best.likeness > _LEAST[same_band] else None


def _zooms(likely: Sequence[float], most_zoom: float) -> Iterator[float]:
    """The likely zooms, then all others by their distance from those."""
    reach, steps = math.log(most_zoom, _ZOOM_STEP), np.log(np.array(likely) / likely[0]) / math.log(_ZOOM_STEP)
    every = range(math.floor(steps.min() - reach), math.ceil(steps.max() + reach) + 1)
    for step in sorted(every, key=lambda each: np.abs(each - steps).min()):
        yield likely[0] * _ZOOM_STEP**step


def _peaks(round_the_clock: list[RoughPlace]) -> list[RoughPlace]:
    heights = np.array([each.likeness for each in round_the_clock])
    return [
        round_the_clock[at] for at in np.flatnonzero(heights >= np.maximum(np.roll(heights, 1), np.roll(heights, -1)))
    ]


class _Pictures:
    def __init__(self, first: NDArray[Any], second: NDArray[Any], same_band: bool) -> None:
        self._pictures, self._same_band = [_Reduced(first), _Reduced(second)], same_band

    def polished(self, factor: complex) -> RoughPlace:
        """The best placing near this turn and zoom."""
        around = np.add.outer([0, -1, 1], [0, -1j, 1j]).ravel()
        for step in (0.03, 0.015, 0.007):
            best = max(self.matches(factor * np.exp(step * around), _FINE_PX), key=lambda each: each.likeness)
            factor = best.factor
        return best

    def matches(self, factors: NDArray[np.complex128], side_px: int) -> list[RoughPlace]:
        """The best shift for each of some factors, which all have about the same size."""
        zoom = abs(factors[0])
        sides = [math.sqrt(math.prod(each.shape)) for each in self._pictures]
        pixel = max(min(sides[0], sides[1] / zoom) / side_px, max(sides[0], sides[1] / zoom) / side_px / 6)
        first, second = (
            edges(each.binned(size), self._same_band)
            for each, size in zip(self._pictures, (pixel, pixel * zoom), strict=True)
        )
        if first.size <= second.size:
            shifts, likeness = _correlate(first, second, factors / zoom, self._same_band)
            shifts = shifts * pixel * zoom
        else:
            shifts, likeness = _correlate(second, first, zoom / factors, self._same_band)
            shifts = -factors * shifts * pixel
        return [RoughPlace(*each) for each in zip(factors.tolist(), shifts.tolist(), likeness.tolist(), strict=True)]


class _Reduced:
    """A picture that is quick to take small copies of."""

    def __init__(self, image: NDArray[Any]) -> None:
        self.shape, known = image.shape, np.isfinite(image)
        filled = np.where(known, image, image[known].mean() if known.any() else 0).astype(np.float32)
        self._step = max(min(self.shape) // 512, 1)
        self._small = Image.fromarray(filled).reduce(self._step)

    def binned(self, pixel: float) -> NDArray[np.float32]:
        """With pixels that are `pixel` times as large, and with the same centre."""
        whole = np.array(self.shape[::-1], float)
        size = np.maximum(whole // pixel, 3)
        half = np.minimum(size * pixel, whole) / 2
        left, top, right, bottom = np.r_[whole / 2 - half, whole / 2 + half] / self._step
        box = (left, top, min(right, self._small.width), min(bottom, self._small.height))
        return np.asarray(self._small.resize((int(size[0]), int(size[1])), Image.Resampling.BILINEAR, box))


def edges(image: NDArray[np.float32], signed: bool) -> Field:
    """Each edge's direction and strength. Unless `signed`, its angle is doubled, so that either side may be dark."""
    down, across = np.gradient(image)
    field = across + 1j * down
    strength = np.abs(field)
    # A few glints must not outweigh the scene, so strength levels off.
    field /= strength + 2 * strength.mean() + np.float32(1e-20)
    field = field if signed else field * field / (np.abs(field) + np.float32(1e-20))
    return np.asarray(field - field.mean(), np.complex64)


def _correlate(
    small: Field, large: Field, factors: NDArray[np.complex128], signed: bool
) -> tuple[NDArray[np.complex128], NDArray[np.float64]]:
    """For each factor, where the centre of `small` lies best in `large`, and the likeness there."""
    corners = (np.array([1 + 1j, 1 - 1j]).real * small.shape[1] + np.array([1j, -1j]) * small.shape[0]) / 2
    turned_corners = np.outer(factors, corners)
    reach = np.ceil([np.abs(turned_corners.imag).max(), np.abs(turned_corners.real).max()]).astype(int)
    places = np.add.outer(1j * np.arange(-reach[0], reach[0] + 1), np.arange(-reach[1], reach[1] + 1))
    turned, inside = _sampled(small, places.astype(np.complex64) / factors.astype(np.complex64)[:, None, None])
    turned *= ((factors / np.abs(factors)) ** (1 if signed else 2)).astype(np.complex64)[:, None, None]
    padded = [fft.next_fast_len(int(max(size, more + 1) + more)) for size, more in zip(large.shape, reach, strict=True)]
    product = fft.fft2(turned, padded).conj()
    product *= fft.fft2(large, padded)
    match = np.roll(fft.ifft2(product, overwrite_x=True).real, tuple(reach), (1, 2))[
        :, : large.shape[0], : large.shape[1]
    ]
    rows, columns = np.unravel_index(match.reshape(len(factors), -1).argmax(axis=1), large.shape)
    energy, on_large = (np.pad(each, np.c_[reach, reach]) for each in (np.abs(large) ** 2, np.ones(large.shape, bool)))
    likeness = np.empty(len(factors))
    for index, (row, column) in enumerate(zip(rows, columns, strict=True)):
        window = np.s_[row : row + turned.shape[1], column : column + turned.shape[2]]
        own = np.abs(turned[index]) ** 2
        shared = own[on_large[window]].sum()
        # A small overlap can match by chance, so what lies outside counts a little against it.
        both = (shared + 0.2 * (own.sum() - shared)) * energy[window][inside[index]].sum()
        likeness[index] = match[index, row, column] / math.sqrt(both + 1e-20)
    centre = (large.shape[1] - 1 + 1j * (large.shape[0] - 1)) / 2
    offsets = [peak_offset(each, row, column) for each, row, column in zip(match, rows, columns, strict=True)]
    return columns + 1j * rows + np.array(offsets) - centre, likeness


def peak_offset(match: NDArray[np.float32], row: int, column: int) -> complex:
    """Where the top of a peak lies from its highest pixel."""

    def vertex(three: NDArray[np.float32]) -> float:
        return float((three[2] - three[0]) / (2 * (2 * three[1] - three[0] - three[2]) or 1)) if len(three) == 3 else 0

    return complex(
        vertex(match[row, max(column - 1, 0) : column + 2]), vertex(match[max(row - 1, 0) : row + 2, column])
    )


def _sampled(field: Field, places: Field) -> tuple[Field, NDArray[np.bool_]]:
    """The field at these places, which is zero outside it, and which of them are inside."""
    rows, columns = field.shape
    y, x = places.imag + np.float32((rows + 1) / 2), places.real + np.float32((columns + 1) / 2)
    inside = (np.abs(places.imag) < rows / 2) & (np.abs(places.real) < columns / 2)
    y, x = y.clip(0, rows + 1), x.clip(0, columns + 1)
    top, left = np.floor(y), np.floor(x)
    flat, width = np.pad(field, (1, 2)).ravel(), columns + 3
    at, y, x = (top * width + left).astype(np.intp), y - top, x - left
    upper, lower = (flat[start:].take(at) * (1 - x) + flat[start + 1 :].take(at) * x for start in (0, width))
    return upper * (1 - y) + lower * y, inside
