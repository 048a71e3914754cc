"""How much fine detail each small cell of a picture has, and at which focus that peaks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import sample

Map = NDArray[np.float32]

CELL_PX = 4
LEAST_SIDE_PX = 16
_STRIP_PIXELS = 1 << 19
_STEEP = 3.5
_FLOOR_SHARE = 0.25
"""This share of the mean level is added before the logarithm, so that noise in the shadows does not pass for detail."""


def detail(image: NDArray[Any]) -> Map:
    """The squared Laplacian of a picture's logarithm, for each cell of 4 × 4 pixels. It is 0 next to a NaN.

    The logarithm makes it independent of the exposure and tames glints. The picture is halved first, which keeps most
    of what defocus changes and loses most of the noise.
    """
    sampled = sample(image)
    sampled = sampled[np.isfinite(sampled)]
    floor = np.float32(64 * _FLOOR_SHARE * max(float(np.abs(sampled).mean()) if sampled.size else 0.0, 1e-20))
    rows, columns = cells_of(image.shape)
    result = np.empty((rows, columns), np.float32)
    step = max(_STRIP_PIXELS // (CELL_PX * image.shape[1]), 8)
    with np.errstate(invalid="ignore", over="ignore"):
        for top in range(0, rows, step):
            half = _halved(_halved(_with_rim(image, top, min(top + step, rows), columns)).T).T
            np.maximum(half, 0, out=half)
            half += floor
            np.log(half, out=half)
            bend = half[1:-1, 1:-1] * np.float32(-4)
            for beside in (half[2:, 1:-1], half[:-2, 1:-1], half[1:-1, 2:], half[1:-1, :-2]):
                bend += beside
            bend *= bend
            pairs = bend[::2] + bend[1::2]
            np.add(pairs[:, ::2], pairs[:, 1::2], out=result[top : top + step])
    result[~np.isfinite(result)] = 0
    # The mirrored rim bends every slope, in focus or not.
    result[0], result[-1] = result[1], result[-2]
    result[:, 0], result[:, -1] = result[:, 1], result[:, -2]
    return result


def cells_of(shape: tuple[int, ...]) -> tuple[int, int]:
    """The (rows, columns) of cells that cover a picture."""
    return -(-shape[-2] // CELL_PX), -(-shape[-1] // CELL_PX)


def patch_cells(shape: tuple[int, ...]) -> int:
    """The side, in cells, of the patches in which focus is compared. A picture has at most about 48 across."""
    return max(4, max(cells_of(shape)) // 48)


def _with_rim(image: NDArray[Any], top: int, bottom: int, columns: int) -> Map:
    """The pixels of these rows of cells, and three more on every side."""
    start, stop = CELL_PX * top - 3, CELL_PX * bottom + 3
    strip = image[max(start, 0) : stop]
    above, width = max(-start, 0), image.shape[1]
    padded = np.empty((stop - start, CELL_PX * columns + 6), np.float32)
    padded[above : above + len(strip), 3 : 3 + width] = strip
    padded[:above], padded[above + len(strip) :] = padded[above], padded[above + len(strip) - 1]
    padded[:, :3], padded[:, 3 + width :] = padded[:, 3:4], padded[:, 2 + width : 3 + width]
    return padded


def _halved(lines: Map) -> Map:
    """Every second line, weighted 1 3 3 1. Plain binning would make an edge's detail depend on where it falls."""
    result = lines[1:-2:2] + lines[2:-1:2]
    result *= np.float32(3)
    result += lines[:-3:2]
    result += lines[3::2]
    return result


def marked_cells(marked: NDArray[np.bool_], least: int = 1) -> NDArray[np.bool_]:
    """The cells that hold at least so many marked pixels."""
    shape = cells_of(marked.shape)
    rows, columns = np.divmod(np.flatnonzero(marked), marked.shape[1])
    return (
        np.bincount(rows // CELL_PX * shape[1] + columns // CELL_PX, minlength=shape[0] * shape[1]).reshape(shape)
        >= least
    )


def pooled(cells: NDArray[Any], side: int) -> Map:
    """The means of squares of `side` cells. Those at the far edges may be smaller."""
    for _ in range(2):
        total = np.array(cells[::side], np.float32)
        for start in range(1, side):
            lines = cells[start::side]
            total[: len(lines)] += lines
        total /= np.minimum(len(cells) - side * np.arange(len(total), dtype=np.float32), side)[:, None]
        cells = total.T
    return np.ascontiguousarray(cells)


@dataclass(frozen=True, eq=False)
class Peaks:
    """Where each cell is sharpest. Lengths are in the unit of the planes' positions.

    Attributes:
        position: Between planes too, and beyond the first or the last where the detail was still rising there.
        most: The detail in the sharpest plane.
        least: In the dullest, which is mostly noise.
        width: The defocus that leaves a quarter of the detail. It is infinite where there is no peak.
    """

    position: Map
    most: Map
    least: Map
    width: Map

    @property
    def contrast(self) -> Map:
        """How many times the sharpest plane's detail is the dullest's."""
        return self.most / (self.least + np.float32(1e-12))


def find_peaks(maps: Iterable[Map], positions: NDArray[np.float64]) -> Peaks:
    """The peak of each cell, from the planes' detail in rising order of position. Only three planes are held.

    Detail falls with about the square of the blur's variance, and that variance is a parabola in the focus. So the
    reciprocal root of three planes' detail gives the peak, also where it lies a little outside them.
    """
    count = len(positions)
    recent: list[Map] = []
    for index, plane in enumerate(maps):
        if index == 0:
            most, least, best = plane.copy(), plane.copy(), np.zeros(plane.shape, np.int16)
            three = np.zeros((3, *plane.shape), np.float32)
        best[plane > most] = index
        np.maximum(most, plane, out=most)
        np.minimum(least, plane, out=least)
        recent = [*recent[-2:], plane]
        if index >= 2:
            centred = best.clip(1, count - 2) == index - 1
            for kept, each in zip(three, recent, strict=True):
                np.copyto(kept, each, where=centred)
    at = positions.astype(np.float32)
    if count < 3:
        return Peaks(at[best], most, least, np.full(most.shape, np.inf, np.float32))
    middle = best.clip(1, count - 2)
    before, after = at[middle - 1] - at[middle], at[middle + 1] - at[middle]
    with np.errstate(all="ignore"):
        first, second, third = (three + np.float32(1e-4) * most + np.float32(1e-20)) ** np.float32(-0.5)
        down, up = (first - second) / before, (third - second) / after
        bend = (up - down) / (after - before)
        slope = up - bend * after
        vertex = -slope / (2 * bend)
        lowest = second + slope * vertex / 2
        # At an end of the stack the three may fit no peak. A steep fall then means steps too coarse to tell more, and
        # a gentle one a peak far outside.
        steep = most > _STEEP * three[1]
        unfitted = np.where(steep, np.float32(np.nan), -np.sign(slope) * np.float32(np.inf))
        vertex = np.where((bend > 0) & ((lowest > 0) | ~steep), vertex, unfitted)
        # The peak is nearer to the sharpest plane than to its neighbours.
        reach = 3 * np.diff(at)[[0, -1]]
        bounds = np.r_[at[0] - reach[0], (at[1:] + at[:-1]) / 2, at[-1] + reach[1]].astype(np.float32)
        position = np.where(np.isnan(vertex), at[best], at[middle] + vertex).clip(bounds[best], bounds[best + 1])
        lowest = np.maximum(lowest, np.minimum(np.minimum(first, second), third) / 4)
        width = np.where(bend > 0, np.sqrt(lowest / bend), np.float32(np.inf))
    return Peaks(position, most, least, width)


def weighted_quantile(values: NDArray[Any], weights: NDArray[Any], share: float = 0.5) -> float:
    """The value below which this share of the weight lies."""
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))
