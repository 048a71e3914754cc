"""A cube that is composed of many shots a band: the planes of a stack, the tiles of a mosaic, or both."""

from collections import deque
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.develop.aligning import is_correcting
from bandrig.acquire.develop.checks.coverage import coverage_checks
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.develop.highlights import with_highlights
from bandrig.acquire.develop.lamp import level_in_patch
from bandrig.acquire.develop.places import planes_of
from bandrig.acquire.develop.tiles import BandFacts, TileDeveloper, TileFacts
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.parts import Place
from bandrig.acquire.store.records import BandResult, Take
from bandrig.analysis.frames.correction import Flags, Image
from bandrig.analysis.mosaic.blending import blend
from bandrig.analysis.mosaic.lens import MOST_ROUNDS, distortion
from bandrig.analysis.mosaic.placing import Layout, Seam, facing, measure_seam, neighbours, reach_px, solve
from bandrig.analysis.provenance import worst
from bandrig.analysis.registration import Alignment
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.shelf import HEIGHT, Shelf
from bandrig.analysis.series.threads import in_threads

REACH_BY_HAND = 0.2
UNEVEN_LEVEL = 0.002
"""A lamp that changed by more than this within one band of one tile calls for merging its planes anew."""
LENS_SEAMS, LEAST_BEND_PX = 2, 0.15
"""A distortion is taken out once so many overlaps show that it bends them by this much."""
_STRIP_PIXELS = 1 << 20

Step = tuple[str, int, int]
"""What is being done, and how many of how many are."""


def developer_for(file: CaptureFile) -> Developer:
    """A `Composer` for a stack or a mosaic."""
    return Composer(file) if file.session.composed else Developer(file)


class Composer(Developer):
    """The main shots are judged as any capture's are, and say where the bands lie. The cube is made tile by tile."""

    def __init__(self, file: CaptureFile) -> None:
        super().__init__(file)
        assert file.session.coverage
        self._coverage, self._frame_px = file.session.coverage, file.session.conditions.size_px
        self._given_px = np.array([tile.corner_px for tile in self._coverage.tiles])
        self._pairs = neighbours(self._given_px, self._frame_px)
        self._shelf = Shelf(file.path.parent, self._frame_px)
        self._begun: dict[int, TileDeveloper] = {}
        self._facts: dict[int, TileFacts] = {}
        self._merged: list[list[BandFacts]] = []
        self._seams: list[Seam] = []
        self._lenses = [Alignment()]
        self._used: dict[tuple[int, int], dict[int, tuple[Take, float]]] = {}
        self._references = lru_cache(4)(self._references_of)
        self._work: tuple[NDArray[np.float32], Iterator[Step]] | None = None
        self._written = False

    def _store(self, band: int, values: Image, flags: Flags, noise: Image | None) -> None:
        """A main shot is only evidence here."""

    def _level(self, band: int, take: Take) -> float:
        readings = self._readings.get(band)
        return readings.level_of(take, self._file.shots) if readings else 1.0

    def _references_of(self, band: int) -> tuple[tuple[Image, Image, Flags] | None, Image | None]:
        """A band's dark, white and flags, and a mended white of what excites its glow, as its main shot had them."""
        store, glow = self._file.references, self._file.session.conditions.bands[band].glow
        images = store.images(band) if store else None
        if not (store and images and self._evidence[band].mended):
            return images, None
        dark, white, flags = images if glow is None or glow.excitation is None else store.images(glow.excitation)
        mended = self._readings[band].mended_white(self._file.shots, dark, white)
        assert mended is not None
        return (images, mended) if glow else ((dark, mended, flags), None)

    def _corrected(self, band: int, place: Place, fully: bool) -> Layers:
        file, (images, exciting) = self._file, self._references(band)
        raw, record = self._parts.raw(band, place, fully), file.references.record if file.references else None
        # A shot keeps the level that it first had, since whites may be coming in while its stack is merged.
        if place.plane not in (used := self._used.setdefault((place.tile, band), {})):
            used[place.plane] = raw.take, self._level(band, raw.take)
        patch, level = file.session.white_patch, used[place.plane][1]
        if not fully:
            raw = replace(raw, average=replace(raw.average, variance=None))
        elif images:
            raw = with_highlights(self._parts, band, place, raw, images[0], file.session.conditions.full_scale)
        if patch and images and file.cube.kinds[band] == "reflectance":
            level = level_in_patch(patch, raw, *images[:2], record.bands[band].veiling if record else None).level
        values, flags, noise, _ = self._of_its_kind(
            band, place, raw, record.bands[band] if record else None, images, level, exciting
        )
        return Layers(values, noise, flags)

    def _tile(self, tile: int) -> TileDeveloper:
        shape = (len(self._file.bands), *self._frame_px)
        return self._begun.setdefault(tile, TileDeveloper(tile, shape, self._coverage, self._corrected))

    def study(self, tile: int, band: int, taken: Container[int] | None = None) -> None:
        """Start on a band's planes: those that have been `taken`, or else all."""
        self._tile(tile).study(band, self._coverage.tiles[tile].planes_um, taken)

    def take_in(self, last: int) -> None:
        """Do what the verdict needs of the tiles up to this one. A lone stack need not be merged for that."""
        if not self._pairs:
            self._sound(last)
        if self._pairs or self._facts[last].plane_levels.shape[1] == 1:
            deque(self._developing(last), 0)

    def _sound(self, tile: int) -> None:
        self._facts[tile] = self._tile(tile).sound(list(planes_of(self._file, self._parts, tile)))

    def _developing(self, last: int) -> Iterator[Step]:
        """Develop each tile and match it with those before it. If that shows a distortion, start again without it."""
        placements = [each.alignment if is_correcting(self._file) else Alignment() for each in self.places]
        while (tile := len(self._merged)) <= last:
            if tile not in self._facts or tile not in self._begun:
                self._sound(tile)
            self._merged.append(self._begun.pop(tile).develop(placements, self._lenses[-1], self._shelf))
            self._seams += in_threads(self._seam, [pair for pair in self._pairs if pair[1] == tile])
            due = len(self._lenses) <= MOST_ROUNDS and len(self._seams) >= min(LENS_SEAMS, len(self._pairs))
            if due and (more := distortion(self._seams, self._frame_px, LEAST_BEND_PX)):
                self._lenses.append(more.then(self._lenses[-1]))
                self._merged, self._seams = [], []
            yield "composing", len(self._merged), len(self._given_px)

    def _seam(self, pair: tuple[int, int]) -> Seam:
        shape, expected_px = self._frame_px, self._given_px[pair[1]] - self._given_px[pair[0]]
        reach = reach_px(shape, REACH_BY_HAND) if self._coverage.by_hand else reach_px(shape)
        parts = [
            [self._shelf.get((tile, band), rows, noise=False).part(slice(None), columns) for band in self._file.bands]
            for tile, sign in zip(pair, (1, -1), strict=True)
            for rows, columns in [facing(sign * expected_px, shape, reach)]
        ]
        return measure_seam(pair, parts, expected_px, shape, reach)

    def _corrections(self, tile: int, band: int) -> NDArray[np.float64]:
        """For each plane, the factor that whites taken since call for."""
        return np.array([used / self._level(band, take) for take, used in self._used[tile, band].values()])

    def _gains(self) -> NDArray[np.float32]:
        """(tile, band). A tile that is still to be corrected will need none."""
        gains = np.ones((len(self._given_px), len(self._file.bands)), np.float32)
        for each in self._used:
            gains[each] = self._corrections(*each).mean()
        return gains

    def _lamp_has_changed(self) -> bool:
        """A change between tiles or bands is one factor for each, which is applied as they are blended."""
        return any(np.ptp(self._corrections(*each)) > UNEVEN_LEVEL for each in self._used)

    def _layout(self, gains: NDArray[np.float32]) -> Layout:
        seams = [replace(seam, levels=seam.levels * gains[[seam.first, seam.second]].T) for seam in self._seams]
        layout = solve(seams, self._given_px)
        # The first tile keeps its place, and so its own pixels.
        return replace(layout, corners_px=layout.corners_px - layout.corners_px[0] + self._given_px[0])

    def results(self) -> tuple[BandResult, ...]:
        """Until every tile has been taken in, those of the main shots."""
        if len(self._facts) < len(self._given_px):
            return super().results()
        merged = self._merged if self._pairs or self._written else []
        for band, facts in enumerate(zip(*merged, strict=True)):
            clipped, either = np.mean([each.bright_shares for each in facts], axis=0).tolist()
            self._evidence[band] = replace(self._evidence[band], too_bright_share=either, clipped_share=clipped)
        results, layout, tiles = [], self._layout(self._gains()), list(self._facts.values())
        for band, result in enumerate(super().results()):
            takes = {
                place: take
                for tile, facts in enumerate(tiles)
                for place in map(partial(Place, tile), range(facts.plane_levels.shape[1]))
                if (take := self._parts.take(band, place))
            }
            moved_px = [each[band].moved_px for each in merged]
            checks = coverage_checks(
                result.checks, band, self._file.session, tiles, moved_px, layout, self._lenses[-1], takes
            )
            results.append(result.model_copy(update={"checks": checks, "verdict": worst(c.result for c in checks)}))
        return tuple(results)

    def work(self) -> Iterator[Step]:
        """The steps that are left in writing the cube. One thread may begin them, and another go on.

        They start afresh if a white has shown since that the lamp changed.
        """
        gains = self._gains()
        if self._work is None or not np.array_equal(gains, self._work[0]):
            self._work = gains, self._writing(gains)
        return self._work[1]

    def compose(self, progress: Callable[[str, int, int], object]) -> None:
        """Write what is left of the cube."""
        for step in self.work():
            progress(*step)
        self._written = True

    def _writing(self, gains: NDArray[np.float32]) -> Iterator[Step]:
        yield from self._developing(len(self._given_px) - 1)
        file, corners_px = self._file, self._layout(gains).corners_px
        rows, columns = self._coverage.size_px
        step = max(_STRIP_PIXELS // columns // 32, 1) * 32
        strips = [slice(top, min(top + step, rows)) for top in range(0, rows, step)]

        def blended(key: int | str) -> Iterator[Layers]:
            def read(tile: int, part: slice) -> Layers:
                values, noise, flags = self._shelf.get((tile, key), part)
                if isinstance(key, int) and (gain := gains[tile, key]) != 1:
                    return Layers(values * gain, None if noise is None else noise * gain, flags)
                return Layers(values, noise, flags)

            if self._coverage.stage_px_per_um is None:
                return iter([read(0, slice(None))])
            return in_threads(lambda part: blend(read, corners_px, self._frame_px, part, columns), strips)

        if file.session.asked.stack:
            file.write_height(each.values for each in blended(HEIGHT))
        for band in file.bands:
            file.write_strips(band, blended(band))
            yield "blending", band + 1, len(file.bands)
