"""Where every tile lies: one solution from all overlaps, which all bands share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.frames.focus import sharpness
from bandrig.analysis.mosaic.matching import (
    Overlap,
    Piece,
    likely_overlaps,
    match,
    match_pieces,
    shared_parts,
    thumbnail,
    unfit_pixels,
)
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.threads import in_threads

Points = NDArray[np.float64]
"""(tile, 2): the row and the column of each tile's top left pixel."""
ReadTile = Callable[[int], Sequence[Layers]]
"""Gives all the bands of a tile."""

REACH_SHARE = 0.08
"""How far a tile may lie from where its neighbour and the stage put it, as a share of its longer side."""
LEAST_SHARED = 0.025
"""Tiles that share less of their area than this, as diagonal neighbours do, are not compared."""
STAGE_ERROR_PX = 30.0
"""So large that the stage decides only what the pictures leave open."""
WORST_MISFIT_PX = 1.0
MOST_UNPLACED_TILES = 400
_LEVEL_SAMPLES = 1 << 14


@dataclass(frozen=True, eq=False)
class Seam:
    """Two tiles that overlap.

    Attributes:
        overlap: The second's place in the first, or None where what they share is bare or repeats itself.
        levels: (band, 2): the mean of what they share, in each of the two. NaN where too little is unflagged.
    """

    first: int
    second: int
    overlap: Overlap | None
    levels: NDArray[np.float64]
    pieces: tuple[Piece, ...] = ()

    @property
    def bend_px(self) -> float:
        """How far two of its pieces surely lie from where the whole does. One alone may hold a speck that has moved."""
        return sorted([0.0, 0.0, *(math.hypot(*each.apart_px) - 3 * each.error_px for each in self.pieces)])[-2]


@dataclass(frozen=True, eq=False)
class Layout:
    """The placed tiles.

    Attributes:
        stage: The 2 × 2 matrix from a step in the given positions to the step that the pictures show.
        misfit_px: For each seam, how far its own overlap is from the solution. NaN where it has none.
        groups: For each tile, the lowest tile to which overlaps tie it. Groups lie to each other as the stage says.
    """

    corners_px: Points
    stage: NDArray[np.float64]
    seams: Sequence[Seam]
    misfit_px: NDArray[np.float64]
    groups: NDArray[np.intp]

    @property
    def by_stage(self) -> list[int]:
        """The tiles that no overlap ties to the largest group."""
        return np.flatnonzero(self.groups != np.bincount(self.groups).argmax()).tolist()

    @property
    def worst_misfit_px(self) -> float:
        """The most that an overlap disagrees with the others."""
        return float(np.fmax.reduce(self.misfit_px, initial=0.0))

    @property
    def most_bent(self) -> Seam | None:
        """The seam whose pieces agree least."""
        return max(self.seams, key=lambda seam: seam.bend_px, default=None)

    def level_steps(self, faintest: float = 0.0) -> NDArray[np.float64]:
        """(seam, band): the difference in level across each seam, as a share of it.

        A level below the band's mean, or below `faintest`, counts as that.
        """
        if not self.seams:
            return np.zeros((0, 1))
        levels = np.array([seam.levels for seam in self.seams])
        usual = np.ma.masked_invalid(np.abs(levels)).mean(axis=(0, 2)).filled(np.nan).clip(faintest)
        with np.errstate(all="ignore"):
            steps = np.abs(np.diff(levels)[..., 0]) / np.maximum(np.abs(levels).mean(axis=2), usual)
        return np.asarray(np.nan_to_num(steps))


def neighbours(corners_px: Points, shape: tuple[int, int]) -> list[tuple[int, int]]:
    """The pairs of tiles that share enough to be compared, each with its lower index first."""
    pairs = []
    for second, corner in enumerate(corners_px):
        shared = (1 - np.abs(corners_px[:second] - corner) / shape).clip(0).prod(axis=1)
        pairs += [(int(first), second) for first in np.flatnonzero(shared >= LEAST_SHARED)]
    return pairs


def reach_px(shape: tuple[int, int], share: float = REACH_SHARE) -> int:
    """How far a match is looked for."""
    return max(round(share * max(shape)), 12)


def facing(offset_px: NDArray[np.float64], shape: tuple[int, ...], more_px: int = 0) -> tuple[slice, slice]:
    """The part of a tile that another at this offset covers, widened by `more_px`."""
    rows, columns = (
        slice(min(max(at - more_px, 0), size), max(min(at + size + more_px, size), 0))
        for at, size in zip(np.round(offset_px).astype(int).tolist(), shape, strict=True)
    )
    return rows, columns


def measure_seam(
    pair: tuple[int, int],
    parts: Sequence[Sequence[Layers]],
    expected_px: NDArray[np.float64],
    shape: tuple[int, int],
    reach: int,
) -> Seam:
    """Compare the two tiles' `facing` parts, each widened by `reach`, in the band that shows most."""
    starts = [np.array([part.start for part in facing(sign * expected_px, shape, reach)]) for sign in (1, -1)]
    local_px = expected_px - starts[0] + starts[1]
    overlap, pieces = None, tuple[Piece, ...]()
    # Where the clearest band fails, the next may show something else.
    for band in np.argsort([-_clarity(layers) for layers in parts[0]])[:2]:
        if overlap := match(parts[0][band], parts[1][band], local_px, reach):
            local_px = overlap.offset_px
            overlap = replace(overlap, offset_px=local_px + starts[0] - starts[1])
            pieces = match_pieces(parts[0][band], parts[1][band], local_px)
            pieces = tuple(each._replace(at_px=each.at_px + starts[0]) for each in pieces)
            break
    levels = np.array([_levels(one, other, local_px) for one, other in zip(*parts, strict=True)])
    return Seam(*pair, overlap, levels, pieces)


def _clarity(layers: Layers) -> float:
    values = layers.values[::2, ::2]
    return sharpness(np.nan_to_num(values) if values.dtype.kind == "f" else values)


def _levels(first: Layers, second: Layers, offset_px: NDArray[np.float64]) -> tuple[float, float]:
    ours, theirs = shared_parts(first.values.shape, second.values.shape, np.round(offset_px).astype(np.intp))
    parts = first.part(*ours), second.part(*theirs)
    step = parts[0].values.size // _LEVEL_SAMPLES + 1
    one, other = (np.asarray(part.values[::step], np.float32) for part in parts)
    unfit = unfit_pixels(parts[0].part(slice(None, None, step))) | unfit_pixels(parts[1].part(slice(None, None, step)))
    if min(parts[0].values.shape) < 3 or np.count_nonzero(unfit) >= 0.75 * unfit.size:
        return np.nan, np.nan
    # At an edge, part of a pixel's shift or a little blur would pass for a change of level.
    rows = np.arange(0, len(parts[0].values), step)
    above, below = (parts[0].values[(rows + way).clip(0, len(parts[0].values) - 1)] for way in (-1, 1))
    edges = np.nan_to_num(
        np.abs(np.subtract(above, below, dtype=np.float32)) + np.abs(np.gradient(one + other, axis=1))
    )
    calm = ~unfit & (edges <= np.median(edges[~unfit]))
    return float(one[calm].mean()), float(other[calm].mean())


def measure_seams(
    read: ReadTile,
    shape: tuple[int, int],
    expected: dict[tuple[int, int], NDArray[np.float64]],
    order: Iterable[int],
    progress: Progress = silent,
) -> list[Seam]:
    """Compare these pairs, given the second's expected place in the first. Each tile is read once, in `order`."""
    pairs_of: dict[int, list[tuple[int, int]]] = {}
    for pair in expected:
        for tile in pair:
            pairs_of.setdefault(tile, []).append(pair)

    def cut(tile: int) -> tuple[int, list[list[Layers]]]:
        bands, parts = read(tile), []
        for pair in pairs_of[tile]:
            at = facing(expected[pair] * (1 if tile == pair[0] else -1), shape, reach_px(shape))
            views = [layers.part(*at) for layers in bands]
            parts.append([Layers(v.values.copy(), None, None if v.flags is None else v.flags.copy()) for v in views])
        return tile, parts

    def both_parts() -> Iterable[tuple[tuple[int, int], Sequence[Sequence[Layers]]]]:
        waiting: dict[tuple[int, int], list[Layers]] = {}
        for tile, parts in in_threads(cut, (tile for tile in order if tile in pairs_of)):
            for pair, part in zip(pairs_of[tile], parts, strict=True):
                if pair in waiting:
                    yield pair, (waiting.pop(pair), part)[:: 1 if tile == pair[1] else -1]
                else:
                    waiting[pair] = part

    seams = []
    for seam in in_threads(lambda job: measure_seam(*job, expected[job[0]], shape, reach_px(shape)), both_parts()):
        seams.append(seam)
        progress("Matching the tiles", len(seams), len(expected))
    return seams


def place(read: ReadTile, shape: tuple[int, int], given_px: Points, progress: Progress = silent) -> Layout:
    """Place tiles that lie about where the stage says."""
    expected = {(first, second): given_px[second] - given_px[first] for first, second in neighbours(given_px, shape)}
    # Along the rows, so that only one row's edges wait for their neighbours.
    order = np.lexsort((given_px[:, 1], np.round(2 * given_px[:, 0] / shape[0]))).tolist()
    return solve(measure_seams(read, shape, expected, order, progress), given_px)


def solve(seams: Sequence[Seam], given_px: Points) -> Layout:
    """The places that fit all overlaps best. One that contradicts the rest is left out, but keeps its misfit."""
    matched = np.array([index for index, seam in enumerate(seams) if seam.overlap], np.intp)
    overlaps = [seam.overlap for seam in seams if seam.overlap]
    pairs = np.array([(seams[index].first, seams[index].second) for index in matched], np.intp).reshape(-1, 2)
    offsets = np.array([each.offset_px for each in overlaps]).reshape(-1, 2)
    weights = np.array([each.error_px**-2 for each in overlaps])
    steps = given_px[pairs[:, 1]] - given_px[pairs[:, 0]]
    kept = np.ones(len(pairs), bool)
    while True:
        stage = _stage(steps[kept], offsets[kept])
        centre = given_px.mean(axis=0)
        corners = _least_squares(pairs[kept], offsets[kept], weights[kept], (given_px - centre) @ stage.T + centre)
        misfit = np.linalg.norm(corners[pairs[:, 1]] - corners[pairs[:, 0]] - offsets, axis=1)
        if misfit[kept].max(initial=0) <= WORST_MISFIT_PX:
            break
        suspect = kept & (misfit > misfit[kept].max() / 4)
        # A loop that does not close shares the blame evenly, so the stage says which of its overlaps is false.
        kept[np.argmax(suspect * misfit * (1 + np.linalg.norm(offsets - steps @ stage.T, axis=1)))] = False
    misfits = np.full(len(seams), np.nan)
    misfits[matched] = misfit
    return Layout(corners, stage, seams, misfits, _groups(len(given_px), pairs[kept]))


def _stage(steps: Points, offsets: Points) -> NDArray[np.float64]:
    """A turn and a scale, and what differs between the axes as far as the steps run both ways."""
    given, seen = steps @ [1, 1j], offsets @ [1, 1j]
    if not (moved := np.abs(given) > 0).any():
        return np.eye(2)
    ratios = seen[moved] / given[moved]
    real, imaginary = np.median(ratios.real), np.median(ratios.imag)
    turned = np.array([[real, -imaginary], [imaginary, real]])
    spread = steps.T @ steps
    rest = np.linalg.solve(spread + 1e-3 * np.trace(spread) * np.eye(2), steps.T @ (offsets - steps @ turned.T))
    return np.asarray(turned + rest.T)


def _least_squares(pairs: NDArray[np.intp], offsets: Points, weights: NDArray[np.float64], prior: Points) -> Points:
    normal, pull = np.eye(len(prior)) / STAGE_ERROR_PX**2, prior / STAGE_ERROR_PX**2
    for (first, second), offset, weight in zip(pairs, offsets, weights, strict=True):
        normal[[first, second, first, second], [first, second, second, first]] += [weight, weight, -weight, -weight]
        pull[[first, second]] += [-weight * offset, weight * offset]
    return np.asarray(np.linalg.solve(normal, pull), np.float64)


def _groups(count: int, pairs: NDArray[np.intp]) -> NDArray[np.intp]:
    groups = np.arange(count)
    for pair in pairs:
        low, high = np.sort(groups[pair])
        groups[groups == high] = low
    return groups


def discover(
    read: ReadTile, count: int, shape: tuple[int, int], progress: Progress = silent
) -> tuple[Points, NDArray[np.bool_]]:
    """Rough places for tiles in any order, from the pictures alone, and which tiles the largest group holds."""
    if count > MOST_UNPLACED_TILES:
        raise InputError(f"More than {MOST_UNPLACED_TILES} tiles need their positions. Give them with --positions.")
    small = list(in_threads(lambda tile: thumbnail(max(read(tile), key=_clarity)), range(count)))
    candidates: list[list[tuple[float, tuple[int, int], NDArray[np.intp]]]] = [[] for _ in range(count)]
    for second, found in enumerate(likely_overlaps([picture for picture, _ in small])):
        for worth, first, offset in found:
            for tile in (first, second):
                candidates[tile].append((worth, (first, second), offset * small[0][1]))
        progress("Finding neighbours", (second + 1) ** 2, count**2)
    best = (sorted(each, key=lambda candidate: -candidate[0])[:5] for each in candidates)
    expected = {pair: offset.astype(np.float64) for each in best for _, pair, offset in each}
    seams = measure_seams(read, shape, expected, range(count), progress)
    corners, groups = np.zeros((count, 2)), np.arange(count)
    # The surest overlaps join the groups first, so a false one seldom gets the chance.
    for seam in sorted(seams, key=lambda seam: -seam.overlap.support if seam.overlap else 0):
        if seam.overlap and groups[seam.first] != groups[seam.second]:
            joining = groups == groups[seam.second]
            corners[joining] += corners[seam.first] + seam.overlap.offset_px - corners[seam.second]
            groups[joining] = groups[seam.first]
    return corners, groups == np.bincount(groups).argmax()
