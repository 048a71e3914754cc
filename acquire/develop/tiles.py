"""One tile of a stack or a mosaic: its planes corrected and merged, and its bands brought onto the first."""

import math
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.store.coverage import Coverage
from bandrig.acquire.store.parts import Place
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.correction import bright_shares
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.registration import Alignment, measure_near
from bandrig.analysis.relief.depth import BEYOND_WIDTHS, Depth, StackDetail
from bandrig.analysis.relief.detail import CELL_PX
from bandrig.analysis.relief.merging import merge_planes, unsharp_cells
from bandrig.analysis.relief.slide import SPOT_PX, slid_in_spot, stack_slide
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.shelf import HEIGHT, Shelf
from bandrig.analysis.series.threads import in_threads

MOVED_PX = 0.1
MIDDLE_PX = 640

Correct = Callable[[int, Place, bool], Layers]
"""Gives a band at a place, corrected. Unless the last argument asks for all, it may lack its noise and highlights."""


@dataclass(frozen=True, eq=False)
class TileFacts:
    """What a tile's planes show before they are merged. Arrays have a value for each band.

    Attributes:
        plane_levels: (band, plane), the mean of each plane in the order of taking.
        jolt_px: The most that the picture moved between two planes, beyond its slide.
        unsharp_shares: (band, 3): of the pixels, sharp in no plane and below them all, between two, or above them all.
        measured_share: Of the height map, measured and not filled in.
    """

    plane_levels: NDArray[np.float64]
    jolt_px: NDArray[np.float64]
    unsharp_shares: NDArray[np.float64]
    measured_share: float


@dataclass(frozen=True)
class BandFacts:
    """What a band of a tile showed once it was merged.

    Attributes:
        moved_px: How far it surely lay from where its main shot does. That was taken out.
        bright_shares: Of the pixels: clipped, and either clipped or glare.
    """

    moved_px: float
    bright_shares: tuple[float, float]


class TileDeveloper:
    """Develops one tile onto the shelf, under the keys (tile, band) and (tile, HEIGHT)."""

    def __init__(self, tile: int, shape: tuple[int, int, int], coverage: Coverage, correct: Correct) -> None:
        self._tile, self._shape, self._coverage, self._correct = tile, shape, coverage, correct
        self._opened = ExitStack()
        self._details: StackDetail | None = None
        self._studies: dict[int, tuple[Iterator[int], int | None]] = {}
        self._jolts_px = np.zeros(shape[0])
        self._slides: dict[int, list[Alignment]] = {}
        self._levels: dict[tuple[int, int], float] = {}
        self._stack: tuple[Sequence[float], list[Alignment], Depth] | None = None

    def study(self, band: int, planes_um: Sequence[float], taken: Container[int] | None = None) -> None:
        """Find what is sharp in a band's planes, from the lowest up as far as they are `taken`. By default all are."""
        if len(planes_um) > 1 and band not in self._studies:
            self._studies[band] = (steps := self._studying(band, planes_um)), next(steps)
        steps, plane = self._studies.get(band, (iter(()), None))
        while plane is not None and (taken is None or plane in taken):
            self._studies[band] = steps, (plane := next(steps, None))

    def _studying(self, band: int, planes_um: Sequence[float]) -> Iterator[int]:
        """Yields each plane before it reads it."""
        self._details = self._details or self._opened.enter_context(StackDetail(self._shape))
        before, slid_px = None, np.full((len(planes_um) - 1, 2), np.nan)
        for rank, plane in enumerate(np.argsort(planes_um).tolist()):
            yield plane
            picture = self._correct(band, Place(self._tile, plane), False)
            self._details.add(rank, band, picture)
            self._levels[band, plane] = float(np.nan_to_num(sample(picture.values)).mean())
            if before and not self._coverage.by_hand:
                spot = self._details.spot_in_both(rank - 1, band, SPOT_PX)
                slid_px[rank - 1] = slid_in_spot(before.part(*spot), picture.part(*spot))
            before = picture
        # A drive slides the picture evenly, so a step that differs is the object's own.
        if (known := np.isfinite(slid_px[:, 0])).any():
            steps_um = np.diff(np.sort(planes_um))[known, None]
            rate = self._coverage.slide_px_per_um or np.median(slid_px[known] / steps_um, axis=0)
            self._jolts_px[band] = np.linalg.norm(slid_px[known] - steps_um * rate, axis=1).max()
        if band == 0:
            self._slide([band], planes_um)

    def _slide(self, bands: Sequence[int], planes_um: Sequence[float]) -> list[Alignment]:
        """As the first band shows it, which can be measured early, unless another of these is far clearer."""
        assert self._details
        clarity, order = self._details.clarity, np.argsort(planes_um).tolist()
        guide = bands[0] if clarity(bands[0]) > max(map(clarity, bands)) / 2 else max(bands, key=clarity)

        def read(rank: int, band: int) -> Layers:
            return self._correct(band, Place(self._tile, order[rank]), False)

        if guide not in self._slides:
            known_px = self._coverage.slide_px_per_um
            self._slides[guide] = stack_slide(self._details, guide, read, np.sort(planes_um), 0.0, known_px)
        return self._slides[guide]

    def sound(self, planes_um: Sequence[float]) -> TileFacts:
        """Find the depth map, once all planes have been taken."""
        bands, positions = range(self._shape[0]), np.sort(planes_um)
        unsharp = np.zeros((len(bands), 3))
        if len(planes_um) > 1:
            with self._opened:
                for band in bands:
                    self.study(band, planes_um)
                assert self._details
                slide = self._slide(bands, planes_um)
                depth = self._details.depth(positions, slide)
            if width_um := self._coverage.width_um or depth.width:
                # Here planes that are too far apart count too, since more can still be taken.
                depth = replace(depth, tolerance=BEYOND_WIDTHS * width_um)
            # What a tile shows beyond the cube's edge does not count.
            spans = zip(self._coverage.tiles[self._tile].corner_px, self._coverage.size_px, strict=True)
            kept = tuple(slice(int(max(-at, 0) // CELL_PX), math.ceil((size - at) / CELL_PX)) for at, size in spans)
            for band in bands:
                wanted = depth.position[kept] + depth.offsets[band]
                lost = unsharp_cells(wanted, positions, depth.tolerance)
                unsharp[band] = np.bincount(np.searchsorted(positions[[0, -1]], wanted[lost]), minlength=3) / lost.size
            self._stack = planes_um, slide, depth
        levels = [[self._levels.get((band, plane), 0.0) for plane in range(len(planes_um))] for band in bands]
        measured_share = float(self._stack[2].measured.mean()) if self._stack else 0.0
        return TileFacts(np.array(levels), self._jolts_px, unsharp, measured_share)

    def develop(self, placements: Sequence[Alignment], lens: Alignment, shelf: Shelf) -> list[BandFacts]:
        """Merge and align each band, once sounded. `placements` are where the bands' main shots lie."""
        if self._stack:
            shelf.put((self._tile, HEIGHT), Layers(self._stack[2].in_pixels(self._shape[1:])).aligned(lens))

        def shelved(band: int, layers: Layers) -> BandFacts:
            assert layers.flags is not None
            off, moved_px = _moved(first, layers, placements[band]) if band else (Alignment(), 0.0)
            placement = placements[band].then(off) if moved_px > MOVED_PX else placements[band]
            shelf.put((self._tile, band), layers.aligned(lens.then(placement)))
            return BandFacts(moved_px, bright_shares(layers.flags))

        merged = in_threads(self._merged, range(self._shape[0]))
        first = (own := next(merged)).aligned(placements[0])
        return list(in_threads(lambda job: shelved(*job), enumerate(chain([own], merged))))

    def _merged(self, band: int) -> Layers:
        if self._stack is None:
            return self._correct(band, Place(self._tile), True)
        planes_um, slide, depth = self._stack
        order = np.argsort(planes_um).tolist()

        def read(rank: int, rows: slice) -> Layers:
            return self._correct(band, Place(self._tile, order[rank]), True).part(rows)

        return merge_planes(read, self._shape[1:], np.sort(planes_um), slide, depth, band)


def _moved(first: Layers, layers: Layers, expected: Alignment) -> tuple[Alignment, float]:
    """A band's shift from where it is expected, and how long that surely is.

    The object may have been bumped, or the stage have come back to another place for a retake.
    """
    found, shape = None, first.values.shape
    # The middle of a large picture will do, if it shows enough.
    for rims in dict.fromkeys([tuple(max(size - MIDDLE_PX, 0) // 2 for size in shape), (0, 0)]):
        middle = [slice(rim, size - rim) for rim, size in zip(rims, shape, strict=True)]
        one, other = first.part(*middle), layers.part(*middle)
        assert one.flags is not None and other.flags is not None
        valid = (one.flags | other.flags) & ~np.uint8(Flag.UNSHARP) == 0
        if (found := measure_near(one.values, other.values, valid, expected=expected)) and found.precise:
            break
    if found is None:
        return Alignment(), 0.0
    off = Alignment(expected.inverse().then(found.alignment).shift_px)
    return off, replace(found, alignment=off).least_displacement_px(shape)
