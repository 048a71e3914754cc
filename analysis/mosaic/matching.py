"""Where one tile lies against another, from the part that both show.

Registration compares whole frames of different bands. Here the band is the same, but only a narrow strip is shared and
its width is unknown, so every shift is scored on just the pixels that overlap at that shift.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.relief.detail import pooled
from bandrig.analysis.series.filters import box_max, box_mean, smoothed
from bandrig.analysis.series.layers import Layers

Picture = NDArray[np.float32]

UNFIT = Flag.CLIPPED | Flag.STARVED | Flag.GLARE | Flag.EDGE
"""Glints stay with the lamp when the stage moves, and the others hold no value of their own."""
SHADING_PX = 15
"""What changes more slowly than this is taken for uneven light, which stays with the camera."""
LEAST_OVERLAP_PX = 8
PIXELS_PER_SAMPLE = 12
"""After smoothing, about this many pixels share their noise."""
RIVAL_PX = 6
RIVAL_SHARE = 0.85
LEAST_LEAD = 3.0
"""In standard deviations of a chance match."""
WORST_ERROR_PX = 0.5
THUMBNAIL_PX = 160
HALVED_PX = 170
"""Wider pictures are first matched at half their size, which is four times as quick."""
MOST_PIECES, LEAST_PIECE_PX, PIECE_REACH_PX = 7, 40, 24
SURE_PX = 0.15


@dataclass(frozen=True)
class Overlap:
    """Where a second picture lies in a first.

    Attributes:
        offset_px: The (row, column) of its corner.
        error_px: The standard error of that, in the worst direction.
        support: How far beyond chance the whole overlap agrees. Two like spots match well, but have little.
    """

    offset_px: NDArray[np.float64]
    error_px: float
    support: float


class Piece(NamedTuple):
    """A part of an overlap: where it is in the first picture, and how far its own offset is from the whole's."""

    at_px: NDArray[np.float64]
    apart_px: NDArray[np.float64]
    error_px: float


def unfit_pixels(layers: Layers) -> NDArray[np.bool_]:
    """Those that cannot be compared."""
    missing = ~np.isfinite(layers.values)
    return np.asarray(missing if layers.flags is None else missing | (layers.flags & UNFIT.value > 0))


def texture(image: NDArray[Any], unfit: NDArray[np.bool_], shading_px: int = SHADING_PX) -> Picture:
    """A picture's logarithm without its shading and its finest noise. It is 0 near unfit pixels."""
    values = np.array(image, np.float32)
    if unfit.all():
        return np.zeros_like(values)
    level = np.abs(values).mean(where=~unfit) if unfit.any() else np.abs(values).mean()
    values[unfit] = level
    values = np.log(np.maximum(values, 0) / (level + np.float32(1e-20)) + np.float32(0.25))
    values = smoothed(values - box_mean(values, shading_px))
    if unfit.any():
        values[box_max(unfit, shading_px)] = 0
    return values


def _fast_length(least: int) -> int:
    """For a Fourier transform."""
    return min(odd << (-(-least // odd) - 1).bit_length() for odd in (1, 3, 5, 9, 15))


def _shared(size: int, other: int, shifts: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Along one axis, the start and the end of what a picture shares with another at each shift."""
    return shifts.clip(0, size), (shifts + other).clip(0, size)


def _energy(picture: Picture, other: tuple[int, ...], down: NDArray[np.intp], across: NDArray[np.intp]) -> Picture:
    """The sum of squares of the shared part, at each shift."""
    sums = np.square(picture, dtype=np.float64)
    for axis in np.argsort(picture.shape)[::-1]:
        start, stop = _shared(picture.shape[axis], other[axis], (down, across)[axis])
        sums = np.insert(sums.cumsum(axis), 0, 0, axis)
        sums = sums.take(stop, axis) - sums.take(start, axis)
    # The floor keeps a blank overlap from scoring by rounding errors.
    return np.asarray(sums + 1e-4 * sums.max() + 1e-12, np.float32)


def _samples(first: tuple[int, ...], second: tuple[int, ...], shifts: Sequence[NDArray[np.intp]]) -> Picture:
    """How many independent values the shared part has at each shift. None where it is too narrow to count."""
    sides = [np.diff(_shared(*each), axis=0)[0] for each in zip(first, second, shifts, strict=True)]
    return np.asarray(np.outer(*(side * (side >= LEAST_OVERLAP_PX) for side in sides)) / PIXELS_PER_SAMPLE, np.float32)


def match(first: Layers, second: Layers, expected_px: NDArray[Any], reach_px: int) -> Overlap | None:
    """The overlap of two pictures within `reach_px` of the expected one, or None where no one shift stands out."""
    if min(*first.values.shape, *second.values.shape) > HALVED_PX:
        rough = match(binned(first, 2), binned(second, 2), expected_px / 2, -(-reach_px // 2))
        if rough and (found := _refined(first, second, np.round(2 * rough.offset_px).astype(np.intp))):
            return found
    one, other = (texture(each.values, unfit_pixels(each)) for each in (first, second))
    at = _best_shift(one, other, expected_px, reach_px)
    return None if at is None else _refined(first, second, at)


def binned(picture: Layers, side: int) -> Layers:
    """The means of squares. One is unfit if over a quarter of it is."""
    unfit = unfit_pixels(picture)
    flags = (pooled(unfit, side) > 0.25) * np.uint8(Flag.EDGE) if unfit.any() else None
    return Layers(pooled(picture.values, side), None, flags)


def _refined(first: Layers, second: Layers, at: NDArray[np.intp]) -> Overlap | None:
    one, other = _shared_textures(first, second, at)
    if (peak := _peak(one, other)) is None:
        return None
    return Overlap(at + peak[0], peak[1], float(np.sign(one * other).mean()) * math.sqrt(one.size / PIXELS_PER_SAMPLE))


def match_pieces(first: Layers, second: Layers, offset_px: NDArray[np.float64]) -> tuple[Piece, ...]:
    """The same for each of a few pieces along an overlap, where they show it. Through a flawless lens all agree."""
    at = np.round(offset_px).astype(np.intp)
    textures = _shared_textures(first, second, at)
    along = int(np.argmax(shape := textures[0].shape))
    count, pieces = min(shape[along] // LEAST_PIECE_PX, MOST_PIECES), []
    for start, stop in pairwise(np.linspace(0, shape[along], count + 1).astype(int)):
        one, other = (each[:, start:stop] if along else each[start:stop] for each in textures)
        corner, shift = np.maximum(at, 0) + start * (np.arange(2) == along), np.zeros(2, np.intp)
        peak = _peak(one, other)
        if not (peak and peak[1] < SURE_PX and np.abs(peak[0]).max() < 0.75):
            if (found := _best_shift(one, other, shift, min(PIECE_REACH_PX, min(one.shape) // 4))) is None:
                continue
            ours, theirs = shared_parts(one.shape, other.shape, shift := found)
            peak = _peak(one := one[ours], other[theirs])
        if peak:
            energy = np.square(one)
            centre = [np.average(np.arange(len(sums)), weights=sums) for sums in (energy.sum(1), energy.sum(0))]
            pieces.append(Piece(corner + np.maximum(shift, 0) + centre, at + shift + peak[0] - offset_px, peak[1]))
    return tuple(pieces)


def _shared_textures(first: Layers, second: Layers, at: NDArray[np.intp]) -> tuple[Picture, Picture]:
    """Filtering only what both show gives both the same rim, which would otherwise pull the peak aside."""
    ours, theirs = shared_parts(first.values.shape, second.values.shape, at)
    one, other = first.part(*ours), second.part(*theirs)
    either = unfit_pixels(one) | unfit_pixels(other)
    return texture(one.values, either), texture(other.values, either)


def _peak(one: Picture, other: Picture) -> tuple[NDArray[np.float64], float] | None:
    """Where the second lies in the first and the standard error of that, if it is within about a pixel."""
    around = (_correlations(one, other) + _correlations(other, one)[::-1, ::-1]) / 2
    if not around.min() > 0:
        return None
    step, error_px = _vertex(around, one.size / PIXELS_PER_SAMPLE)
    return (step, error_px) if error_px < WORST_ERROR_PX and np.abs(step).max() <= 1.5 else None


def _correlations(first: Picture, second: Picture) -> NDArray[np.float64]:
    """3 × 3, for the second's corner within a pixel of the first's."""
    inner, found = second[2:-2, 2:-2], np.empty((3, 3))
    for row, column in np.ndindex(3, 3):
        part = first[1 + row : 1 + row + inner.shape[0], 1 + column : 1 + column + inner.shape[1]]
        found[row, column] = np.einsum("rc,rc", part, inner) / math.sqrt(np.einsum("rc,rc", part, part) + 1e-20)
    return found / math.sqrt(np.einsum("rc,rc", inner, inner) + 1e-20)


def _best_shift(first: Picture, second: Picture, expected_px: NDArray[Any], reach_px: int) -> NDArray[np.intp] | None:
    down, across = shifts = [np.arange(-reach_px, reach_px + 1) + round(float(centre)) for centre in expected_px]
    # Enough room that no shift in reach wraps round onto another.
    sizes = [
        _fast_length(int(max(one - each[0], other + each[-1], one, other)))
        for one, other, each in zip(first.shape, second.shape, shifts, strict=True)
    ]
    products = np.fft.irfft2(np.fft.rfft2(first, sizes) * np.fft.rfft2(second, sizes).conj(), sizes)
    energies = _energy(first, second.shape, down, across) * _energy(second, first.shape, -down, -across)
    samples = _samples(first.shape, second.shape, shifts)
    likeness = np.where(samples > 0, products[np.ix_(down % sizes[0], across % sizes[1])] / np.sqrt(energies), 0)
    # Fisher's transform makes a correlation's chance scatter the same at every level.
    worth = np.arctanh(likeness.clip(0, 0.99)) * np.sqrt(samples)
    row, column = np.unravel_index(worth.argmax(), worth.shape)
    best = float(worth[row, column])
    worth[max(row - RIVAL_PX, 0) : row + RIVAL_PX + 1, max(column - RIVAL_PX, 0) : column + RIVAL_PX + 1] = 0
    # A pattern that repeats, or a straight edge, matches elsewhere too.
    rival = likeness.max(where=worth > max(best / 3, 2 * LEAST_LEAD), initial=0)
    if best - worth.max() < LEAST_LEAD or rival > RIVAL_SHARE * likeness[row, column]:
        return None
    return np.array([down[row], across[column]])


def shared_parts(first: tuple[int, ...], second: tuple[int, ...], offset: NDArray[np.intp]) -> list[tuple[slice, ...]]:
    """What two pictures of these shapes both show, in each, where the second lies at this offset in the first."""
    start = np.maximum(offset, 0)
    stop = np.maximum(np.minimum(first, offset + second), start)
    return [tuple(map(slice, start - origin, stop - origin)) for origin in (0, offset)]


def _vertex(around: NDArray[np.float64], samples: float) -> tuple[NDArray[np.float64], float]:
    """The step to the top of the Gaussian through 3 × 3 correlations, and its standard error."""
    logs = np.log(around)
    slope = np.array([logs[2, 1] - logs[0, 1], logs[1, 2] - logs[1, 0]]) / 2
    twist = (logs[2, 0] + logs[0, 2] - logs[0, 0] - logs[2, 2]) / 4
    down, across = 2 * logs[1, 1] - logs[0, 1] - logs[2, 1], 2 * logs[1, 1] - logs[1, 0] - logs[1, 2]
    bend = np.array([[down, twist], [twist, across]])
    if (flattest := np.linalg.eigvalsh(bend)[0]) <= 1e-9:
        return slope, math.inf
    step = np.linalg.solve(bend, slope)
    top = math.exp(min(logs[1, 1] + slope @ step / 2, -1e-3))
    return step, math.hypot(math.sqrt((1 - top**2) / (top**2 * flattest * samples)), 0.02)


def thumbnail(layers: Layers) -> tuple[Picture, int]:
    """A small `texture` of a whole tile, and how many pixels make a side of one of its own."""
    side = -(-max(layers.values.shape) // THUMBNAIL_PX)
    small = binned(layers, side)
    return texture(small.values, unfit_pixels(small), max(SHADING_PX // side, 7) | 1), side


def likely_overlaps(thumbnails: Sequence[Picture]) -> Iterator[list[tuple[float, int, NDArray[np.intp]]]]:
    """For each thumbnail, the best overlap with each earlier one: its worth, that one's index, and the offset in it."""
    shape = thumbnails[0].shape
    # What all tiles show is the camera's own. And one strong spot, which may have a twin, must not outweigh the rest.
    own = np.array(thumbnails) - (np.median(thumbnails, axis=0) if len(thumbnails) > 4 else 0)
    thumbnails = list(np.tanh(own / (2 * np.abs(own).mean(axis=(1, 2), keepdims=True) + np.float32(1e-20))))
    down, across = shifts = [np.arange(1 - size, size) for size in shape]
    sizes = [_fast_length(2 * size) for size in shape]
    sides = [size - np.abs(each) for size, each in zip(shape, shifts, strict=True)]
    samples = np.outer(*(side * (side >= 4) for side in sides))
    # Dust and the sensor's own pattern match where nothing has moved.
    samples[np.ix_(np.abs(down) < 3, np.abs(across) < 3)] = 0
    weight = np.sqrt(samples / PIXELS_PER_SAMPLE).astype(np.float32)
    spectra = [np.fft.rfft2(each, sizes) for each in thumbnails]
    scales = [_energy(each, shape, down, across) ** np.float32(-0.5) for each in thumbnails]
    for later in range(len(thumbnails)):
        found = []
        for earlier in range(later):
            products = np.roll(
                np.fft.irfft2(spectra[earlier] * spectra[later].conj(), sizes), (shape[0] - 1, shape[1] - 1), (0, 1)
            )
            likeness = products[: len(down), : len(across)] * scales[earlier] * scales[later][::-1, ::-1]
            worth = np.arctanh(likeness.clip(0, 0.99)) * weight
            row, column = np.unravel_index(worth.argmax(), worth.shape)
            found.append((float(worth[row, column]), earlier, np.array([down[row], across[column]])))
        yield found
