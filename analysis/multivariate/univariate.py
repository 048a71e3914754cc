"""Each band on its own: statistics and histograms (Geladi, Swerts and Lindgren 1994, section 3)."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.selection import Bands, Region, Selection, Tile, area
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress, silent

HISTOGRAM_BINS = 128


@dataclass(frozen=True, eq=False, repr=False)
class BandStatistics(Tabled):
    """One value a band. A band without a finite value has NaN.

    Attributes:
        names: The bands.
        mean, std, minimum, maximum: Of the values used. `std` has their count as divisor, like `np.std`.
        count: The values used.
        not_finite: The NaN and infinite values, which are always left out.
        flagged: The flagged values. They are left out only with `without_flagged`.
    """

    names: tuple[str, ...]
    mean: Floats
    std: Floats
    minimum: Floats
    maximum: Floats
    count: NDArray[np.int64]
    not_finite: NDArray[np.int64]
    flagged: NDArray[np.int64]

    @property
    def table(self) -> Table:
        header = ("Band", "Mean", "Standard deviation", "Minimum", "Maximum", "Values", "Flagged", "NaN or infinite")
        columns = (self.mean, self.std, self.minimum, self.maximum, self.count, self.flagged, self.not_finite)
        return Table("", header, list(zip(self.names, *(column.tolist() for column in columns), strict=True)))


def band_statistics(
    cube: CubeLike,
    *,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    without_flagged: bool = False,
    progress: Progress = silent,
) -> BandStatistics:
    """Describe each band in one pass. A `Cube` may be incomplete: its missing bands give NaN.

    This is no fit but a check of the data, which must come out the same in a format that has no flags. So flagged
    values are counted and kept, unless `without_flagged`.
    """
    with nullcontext(cube) if isinstance(cube, Cube) else usable_cube(cube) as opened:
        return _statistics(Selection.of(opened, bands, region, mask), without_flagged, progress)


def _statistics(selection: Selection, without_flagged: bool, progress: Progress) -> BandStatistics:
    rows = selection.box[0]
    tiles = []
    for stop, found in in_order(
        lambda tile: (tile.box[0].stop, describe_tile(tile, without_flagged)), selection.tiles(), selection.size
    ):
        tiles.append(found)
        progress("Band statistics", stop - rows.start, rows.stop - rows.start)
    return merged_statistics(selection.names, tiles)


def merged_statistics(names: tuple[str, ...], tiles: Sequence[Floats]) -> BandStatistics:
    """The statistics of all the tiles that `describe_tile` saw."""
    counts, means, squares, lows, highs, not_finite, flagged = np.transpose(tiles, (2, 0, 1))
    count = counts.sum(axis=0)
    divisor = np.where(count > 0, count, np.nan)
    minimum, maximum = np.fmin.reduce(lows), np.fmax.reduce(highs)
    mean = np.clip((counts * means).sum(axis=0) / divisor, minimum, maximum)
    std = np.sqrt((squares + counts * (means - mean) ** 2).sum(axis=0) / divisor)
    tallies = (tally.astype(np.int64) for tally in (count, not_finite.sum(axis=0), flagged.sum(axis=0)))
    return BandStatistics(names, mean, std, minimum, maximum, *tallies)


def describe_tile(tile: Tile, without_flagged: bool = False) -> Floats:
    """For each band: count, mean, sum of squares, minimum, maximum, non-finite values and flagged values."""
    found: list[tuple[float, ...]] = []
    wanted = slice(None) if tile.wanted is None else tile.wanted.nonzero()[0]
    for band, stored in enumerate(tile.values):
        values, flagged, not_finite = stored[wanted], 0, 0
        keep = np.isfinite(values) if values.dtype.kind == "f" else None
        if keep is not None:
            not_finite = len(keep) - int(np.count_nonzero(keep))
        if tile.flags is not None:
            flags = tile.flags[band][wanted]
            flagged = int(np.count_nonzero(flags))
            if flagged and without_flagged:
                keep = flags == 0 if keep is None else keep & (flags == 0)
        if keep is not None and not keep.all():
            values = values[keep]
        if not values.size:
            found.append((0, 0, 0, np.nan, np.nan, not_finite, flagged))
            continue
        low, high = float(values.min()), float(values.max())
        centred = values.astype(np.float64)
        mean = min(max(float(centred.mean()), low), high)
        centred -= mean
        found.append((values.size, mean, float(np.einsum("i,i", centred, centred)), low, high, not_finite, flagged))
    return np.array(found, np.float64)


@dataclass(frozen=True, eq=False)
class Histograms:
    """Each band's (band, bin) counts between its (band, bin + 1) edges, and its statistics."""

    statistics: BandStatistics
    edges: Floats
    counts: NDArray[np.int64]


def histograms(
    cube: CubeLike,
    *,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    progress: Progress = silent,
) -> Histograms:
    """Count each band's finite values from its minimum to its maximum, in two passes."""
    with usable_cube(cube) as opened:
        return histograms_of(Selection.of(opened, bands, region, mask), progress)


def histograms_of(selection: Selection, progress: Progress = silent) -> Histograms:
    """`histograms` of a choice that is already checked."""
    dtype = selection.cube.data.dtype
    if dtype.kind == "u" and dtype.itemsize <= 2 and area(selection.box) >= 4 << 8 * dtype.itemsize:
        return _counted_histograms(selection, progress)
    statistics = _statistics(selection, False, progress)
    low, span = np.nan_to_num(statistics.minimum), np.nan_to_num(statistics.maximum - statistics.minimum)
    if selection.cube.data.dtype.kind == "f":
        width = np.where(span > 0, span, 1) / HISTOGRAM_BINS
    else:
        # Bins that held unequal numbers of whole counts would draw a comb.
        low, width = low - 0.5, np.ceil((span + 1) / HISTOGRAM_BINS)

    def work(tile: Tile) -> tuple[int, NDArray[np.int64]]:
        found = np.zeros((len(low), HISTOGRAM_BINS + 1), np.int64)
        for band, values in enumerate(tile.values if tile.wanted is None else tile.values[:, tile.wanted]):
            position = (values if not statistics.not_finite[band] else values[np.isfinite(values)]) - low[band]
            position /= width[band]
            found[band] = np.bincount(position.astype(np.intp), minlength=HISTOGRAM_BINS + 1)
        return tile.box[0].stop, found

    rows, counts = selection.box[0], np.zeros((len(low), HISTOGRAM_BINS + 1), np.int64)
    for stop, found in in_order(work, selection.tiles(), selection.size):
        counts += found
        progress("Histograms", stop - rows.start, rows.stop - rows.start)
    counts[:, -2] += counts[:, -1]
    return Histograms(statistics, low[:, None] + width[:, None] * np.arange(HISTOGRAM_BINS + 1), counts[:, :-1])


def _counted_histograms(selection: Selection, progress: Progress) -> Histograms:
    """The same in one pass, for counts of up to 16 bits: how often each occurs gives the statistics too."""
    bands, rows = len(selection.bands), selection.box[0]

    def work(tile: Tile) -> tuple[int, list[NDArray[np.intp]], list[int]]:
        wanted = slice(None) if tile.wanted is None else tile.wanted
        flagged = [0] * bands if tile.flags is None else [int(np.count_nonzero(each[wanted])) for each in tile.flags]
        return tile.box[0].stop, [np.bincount(values[wanted]) for values in tile.values], flagged

    times, flagged = np.zeros((bands, 1 << 8 * selection.cube.data.dtype.itemsize), np.int64), np.zeros(bands, np.int64)
    for stop, found, spoilt in in_order(work, selection.tiles(), selection.size):
        for total, each in zip(times, found, strict=True):
            total[: len(each)] += each
        flagged += spoilt
        progress("Histograms", stop - rows.start, rows.stop - rows.start)
    described, edges, counts = [], [], []
    for each, spoilt_values in zip(times, flagged.tolist(), strict=True):
        values = np.flatnonzero(each) if each.any() else np.zeros(1, np.intp)
        weights, low, high = each[values], values[0], values[-1]
        mean, width = weights @ values / max(weights.sum(), 1), -(-(high - low + 1) // HISTOGRAM_BINS)
        described.append((weights.sum(), mean, weights @ (values - mean) ** 2, low, high, 0, spoilt_values))
        edges.append(low - 0.5 + width * np.arange(HISTOGRAM_BINS + 1))
        counts.append(np.bincount((values - low) // width, weights, HISTOGRAM_BINS))
    statistics = merged_statistics(selection.names, [np.array(described, np.float64)])
    return Histograms(statistics, np.array(edges), np.array(counts, np.int64))
