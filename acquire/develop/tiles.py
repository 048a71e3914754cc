"""One tile of a stack or a mosaic: its planes corrected and merged, and its bands brought onto the first."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.develop.shelf import Shelf
from bandrig.acquire.store.coverage import Coverage
from bandrig.acquire.store.parts import Place
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.correction import Flags, Image
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.registration import Alignment, align_layers, measure_near
from bandrig.analysis.relief.depth import BEYOND_WIDTHS, GLINT, StackDetail
from bandrig.analysis.relief.merging import merge_planes, unsharp_cells
from bandrig.analysis.relief.slide import SPOT_PX, slid_in_spot, stack_slide
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.threads import in_threads

HEIGHT = "height"
MOVED_PX = 0.1

Correct = Callable[[int, Place, bool], Layers]
"""Gives a band at a place, corrected. Unless the last argument asks for all, it may lack its noise and highlights."""


@dataclass(frozen=True, eq=False)
class TileFacts:
    """What developing a tile showed. Arrays have a value for each band.

    Attributes:
        plane_levels: (band, plane), the mean of each plane in the order of taking.
        moved_px: How far the band surely lay from where its main shot does. That was taken out.
        jolt_px: The most that the picture moved between two planes, beyond its slide.
        too_bright_share: Of the pixels, clipped or glare.
        unsharp_shares: (band, 3): of the pixels, sharp in no plane and below them all, between two, or above them all.
        measured_share: Of the height map, measured and not filled in.
    """

    plane_levels: NDArray[np.float64]
    moved_px: NDArray[np.float64]
    jolt_px: NDArray[np.float64]
    too_bright_share: NDArray[np.float64]
    unsharp_shares: NDArray[np.float64]
    measured_share: float


class TileDeveloper:
    """Develops one tile onto the shelf, under the keys (tile, band) and (tile, HEIGHT)."""

    def __init__(self, tile: int, shape: tuple[int, int, int], coverage: Coverage, correct: Correct) -> None:
        self._tile, self._shape, self._coverage, self._correct = tile, shape, coverage, correct
        self._opened = ExitStack()
        self._details: StackDetail | None = None
        self._jolts_px = np.zeros(shape[0])
        self._slides: dict[int, list[Alignment]] = {}
        self._levels: dict[tuple[int, int], float] = {}

    def study(self, band: int, planes_um: Sequence[float]) -> None:
        """Find what is sharp in a band's planes. This is the work that need not wait for the other bands."""
        if len(planes_um) == 1 or (band, 0) in self._levels:
            return
        self._details = self._details or self._opened.enter_context(StackDetail(self._shape))
        before, slid_px = None, np.full((len(planes_um) - 1, 2), np.nan)
        for rank, plane in enumerate(np.argsort(planes_um).tolist()):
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

    def develop(self, planes_um: Sequence[float], placements: Sequence[Alignment], shelf: Shelf) -> TileFacts:
        """`placements` are where the bands' main shots lie."""
        bands, unsharp = range(self._shape[0]), np.zeros((self._shape[0], 3))
        merged, measured_share = lambda band: self._correct(band, Place(self._tile), True), 0.0
        if len(planes_um) > 1:
            merged, measured_share = self._stacker(planes_um, unsharp, shelf)
        first: list[tuple[Image, Flags]] = []
        moved_px, too_bright = np.zeros(len(bands)), np.zeros(len(bands))
        for band, (values, noise, flags) in enumerate(in_threads(merged, bands)):
            assert flags is not None
            placement, too_bright[band] = placements[band], np.count_nonzero(flags & GLINT.value) / flags.size
            if first:
                # The object may have been bumped, or the stage have come back to another place for a retake.
                valid = (flags | first[0][1]) & ~np.uint8(Flag.UNSHARP) == 0
                if found := measure_near(first[0][0], values, valid, expected=placement):
                    off = Alignment(placement.inverse().then(found.alignment).shift_px)
                    moved_px[band] = replace(found, alignment=off).least_displacement_px(values.shape)
                    placement = placement.then(off) if moved_px[band] > MOVED_PX else placement
            values, flags, noise = align_layers(
                np.ascontiguousarray(values), np.ascontiguousarray(flags), noise, placement
            )
            shelf.put((self._tile, band), Layers(values, noise, flags))
            first = first or [(values, flags)]
        levels = [[self._levels.get((band, plane), 0.0) for plane in range(len(planes_um))] for band in bands]
        return TileFacts(np.array(levels), moved_px, self._jolts_px, too_bright, unsharp, measured_share)

    def _stacker(
        self, planes_um: Sequence[float], unsharp: NDArray[np.float64], shelf: Shelf
    ) -> tuple[Callable[[int], Layers], float]:
        """What merges a band, and the share of the depth map that was measured. It fills in `unsharp`."""
        places = [Place(self._tile, plane) for plane in np.argsort(planes_um).tolist()]
        positions, shape = np.sort(planes_um), self._shape[1:]
        with self._opened:
            for band in range(self._shape[0]):
                self.study(band, planes_um)
            assert self._details
            slide = self._slide(range(self._shape[0]), planes_um)
            depth = self._details.depth(positions, slide)
        if width_um := self._coverage.width_um or depth.width:
            # Here planes that are too far apart count too, since more can still be taken.
            depth = replace(depth, tolerance=BEYOND_WIDTHS * width_um)
        shelf.put((self._tile, HEIGHT), Layers(depth.in_pixels(shape)))

        def merged(band: int) -> Layers:
            def read(rank: int, rows: slice) -> Layers:
                return self._correct(band, places[rank], True).part(rows)

            wanted = depth.position + depth.offsets[band]
            lost = unsharp_cells(wanted, positions, depth.tolerance)
            side = np.searchsorted(positions[[0, -1]], wanted[lost])
            unsharp[band] = np.bincount(side, minlength=3) / lost.size
            return merge_planes(read, shape, positions, slide, depth, band)

        return merged, float(depth.measured.mean())
