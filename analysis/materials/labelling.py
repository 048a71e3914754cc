"""A classifier applied to every pixel: alone, with its neighbours, and on the edges between classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.materials.classifier import Classifier, Singles, off_line
from bandrig.analysis.multivariate.collection import Source, cubes_of
from bandrig.analysis.multivariate.k_means import first_highest
from bandrig.analysis.multivariate.selection import Box, Selection, Tile, read_tile, split_rows
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress, silent

Bytes = NDArray[np.uint8]

PULL = 0.5
"""Each of a pixel's eight neighbours adds up to this to the logarithm of its class's odds (a Potts model)."""
ROUNDS = 2
EDGE_PX = 3
"""A blend of two classes is taken for their common edge where both lie within this distance."""

_RUN = 8192
_LEAST_LOG = np.float32(-30)


@dataclass(frozen=True, eq=False, repr=False)
class Labelled(Tabled):
    """(row, column) `labels`, with 0 for none of these, and the odds of each in whole per cent."""

    labels: Bytes
    confidence_percent: Bytes

    @property
    def table(self) -> Table:
        return Table("", ("Label", "Pixels"), list(zip(*np.unique(self.labels, return_counts=True), strict=True)))


def label_pixels(cube: Source, model: Classifier, *, progress: Progress = silent) -> Labelled:
    """Each pixel's label and confidence, without the tables of `classify`."""
    with cubes_of(cube, None, progress, len(model.signature.names)) as cubes:
        return cubes.first(lambda opened, told: labelled(Selection.of(opened), model, told), model.signature)


def labelled(selection: Selection, model: Classifier, progress: Progress) -> Labelled:
    """The same for a part of an open cube. Pixels outside that part, and NaN, have the label 0."""
    cube, (rows, columns) = selection.cube, selection.box
    numbers, confidence = np.zeros((2, *cube.shape[1:]), np.uint8)
    halo = ROUNDS * model.neighbours

    def tiles() -> Iterator[tuple[Box, Tile]]:
        for part in split_rows(selection.box, max(cube.shape[0], 4 * len(model.classes) * model.neighbours)):
            wider = slice(max(part[0].start - halo, rows.start), min(part[0].stop + halo, rows.stop)), columns
            wanted = None if selection.mask is None else (np.asarray(selection.mask[wider]) > 0).ravel()
            yield part, Tile(wider, read_tile(cube.data, model.bands, wider), None, wanted)

    def work(item: tuple[Box, Tile]) -> int:
        part, tile = item
        own = slice(part[0].start - tile.box[0].start, part[0].stop - tile.box[0].start)
        with np.errstate(invalid="ignore", over="ignore"):
            numbers[part], confidence[part] = _of_tile(model, tile)[:, own]
        return int(part[0].stop)

    for stop in in_order(work, tiles(), selection.size):
        progress("Classifying", stop - rows.start, rows.stop - rows.start)
    _settle_edges(selection, model, numbers, confidence, progress)
    if list(model.classes) != list(range(1, len(model.classes) + 1)):
        numbers = np.array([0, *model.classes], np.uint8)[numbers]
    return Labelled(numbers, confidence)


def _of_tile(model: Classifier, tile: Tile) -> Bytes:
    """(2, row, column): the number from 1 of each pixel's class, and its confidence."""
    pixels, width = tile.values.shape[1], tile.box[1].stop - tile.box[1].start
    out, familiar = np.empty((2, pixels), np.uint8), np.empty(pixels, bool)
    kept = np.empty((len(model.classes), pixels), np.float32) if model.neighbours else None
    for run in (slice(start, start + _RUN) for start in range(0, pixels, _RUN)):
        scores, familiar[run] = model.judge(tile.values[:, run])
        if kept is None:
            _decide(scores, out[:, run])
        else:
            kept[:, run] = scores
    if tile.wanted is not None:
        familiar &= tile.wanted
    if kept is not None:
        kept[:, ~familiar] = 0
        pulled = _with_neighbours(kept.reshape(len(kept), -1, width), familiar.reshape(-1, width))
        _decide(pulled.reshape(kept.shape), out)
    out *= familiar
    return out.reshape(2, -1, width)


def _odds(scores: Singles, highest: Singles) -> Singles:
    """Each class's odds against the likeliest. The floor keeps clear of denormal numbers, which are slow."""
    odds = scores - highest
    return np.asarray(np.exp(np.maximum(odds, _LEAST_LOG, out=odds), out=odds))


def _decide(scores: Singles, out: Bytes) -> None:
    highest = scores.max(axis=0)
    out[0] = first_highest(scores, highest) + 1
    out[1] = 100 / _odds(scores, highest).sum(axis=0) + 0.5


def _with_neighbours(scores: Singles, familiar: NDArray[np.bool_]) -> Singles:
    """(class, row, column) scores after some rounds of mean field. A sure pixel, as of a thin line, is not outvoted."""
    pulled = scores
    for _ in range(ROUNDS):
        odds = _odds(pulled, pulled.max(axis=0))
        odds *= PULL * familiar.astype(np.float32) / odds.sum(axis=0)
        across = odds.copy()
        across[:, :, 1:] += odds[:, :, :-1]
        across[:, :, :-1] += odds[:, :, 1:]
        pulled = scores + across
        pulled -= odds
        pulled[:, 1:] += across[:, :-1]
        pulled[:, :-1] += across[:, 1:]
    return pulled


def _settle_edges(
    selection: Selection, model: Classifier, numbers: Bytes, confidence: Bytes, progress: Progress
) -> None:
    """Give a pixel that is like no class, but is a blend of two beside it, to the one that covers more of it."""
    cube, (rows, columns), count = selection.cube, selection.box, len(model.classes)
    bit_of = np.array([0, *(1 << index for index in range(count))], np.min_scalar_type(1 << count - 1))
    given = numbers.copy()
    for part in split_rows(selection.box, cube.shape[0]):
        progress("Edges", part[0].stop - rows.start, rows.stop - rows.start)
        if given[part].all():
            continue
        top = max(part[0].start - EDGE_PX, 0)
        near = _spread(bit_of[given[top : part[0].stop + EDGE_PX, columns]])[part[0].start - top : part[0].stop - top]
        doubtful = (given[part] == 0) & (near & (near - 1) > 0)
        if selection.mask is not None:
            doubtful &= np.asarray(selection.mask[part]) > 0
        if (places := np.flatnonzero(doubtful)).size:
            values, at = read_tile(cube.data, model.bands, part)[:, places], np.divmod(places, doubtful.shape[1])
            with np.errstate(invalid="ignore", over="ignore"):
                numbers[part][at], confidence[part][at] = _blends(model, values, near[at] & bit_of[1:, None] > 0)


def _blends(model: Classifier, values: NDArray[Any], beside: NDArray[np.bool_]) -> Bytes:
    """(2, pixel): the number and the share of the larger part, where a pixel blends two (class, pixel) neighbours."""
    apart = model.squares(values)
    best, found = np.ones(values.shape[1]), np.zeros((2, values.shape[1]), np.uint8)
    for a, b in combinations(range(len(model.centres)), 2):
        first, second = model.owners[a], model.owners[b]
        if first != second and (both := np.flatnonzero(beside[first] & beside[second])).size:
            off, share = off_line(apart[a, both], apart[b, both], model.gaps[a, b], 0, 1)
            off /= max(model.reach[a], model.reach[b])
            better = off < best[both]
            best[both[better]], share = off[better], share[better]
            found[:, both[better]] = 1 + np.where(share > 0.5, second, first), 100 * np.maximum(share, 1 - share)
    return found


def _spread(bits: NDArray[Any]) -> NDArray[Any]:
    """The bits of all the pixels within `EDGE_PX` along rows and columns."""
    for lines in (bits, bits.T):
        for _ in range(EDGE_PX):
            lines[1:] |= lines[:-1].copy(order="K")
            lines[:-1] |= lines[1:].copy(order="K")
    return bits
