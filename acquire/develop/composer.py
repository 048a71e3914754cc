"""A cube that is composed of many shots a band: the planes of a stack, the tiles of a mosaic, or both."""

import threading
from collections.abc import Callable, Iterator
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
from bandrig.acquire.develop.shelf import Shelf
from bandrig.acquire.develop.tiles import HEIGHT, TileDeveloper, TileFacts
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.parts import Place
from bandrig.acquire.store.records import BandResult, Take
from bandrig.analysis.frames.correction import Flags, Image
from bandrig.analysis.mosaic.blending import blend
from bandrig.analysis.mosaic.placing import Layout, Seam, facing, measure_seam, neighbours, reach_px, solve
from bandrig.analysis.progress import silent
from bandrig.analysis.provenance import worst
from bandrig.analysis.registration import Alignment
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.threads import in_threads

REACH_BY_HAND = 0.2
UNEVEN_LEVEL = 0.002
"""A lamp that changed by more than this within one band of one tile calls for merging its planes anew."""
_STRIP_PIXELS = 1 << 21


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
        self._facts: list[TileFacts] = []
        self._seams: list[Seam] = []
        self._used: dict[tuple[int, int], dict[int, tuple[Take, float]]] = {}
        self._lamp_lock = threading.Lock()
        self._images = lru_cache(4)(file.references.images) if file.references else lambda band: None

    def _store(self, band: int, values: Image, flags: Flags, noise: Image | None) -> None:
        """A main shot is only evidence here."""

    def _level(self, band: int, take: Take) -> float:
        with self._lamp_lock:
            readings = self._readings.get(band)
            return readings.level_of(take, self._file.shots) if readings else 1.0

    def _corrected(self, band: int, place: Place, fully: bool) -> Layers:
        file, images = self._file, self._images(band)
        raw, record = self._parts.raw(band, place, fully), file.references.record if file.references else None
        patch, level = file.session.white_patch, self._level(band, raw.take)
        if fully:
            self._used.setdefault((place.tile, band), {})[place.plane] = raw.take, level
            if images:
                raw = with_highlights(self._parts, band, place, raw, images[0], file.session.conditions.full_scale)
        else:
            raw = replace(raw, average=replace(raw.average, variance=None))
        if patch and images and file.cube.kinds[band] == "reflectance":
            level = level_in_patch(patch, raw, *images[:2], record.bands[band].veiling if record else None).level
        values, flags, noise, _ = self._of_its_kind(
            band, place, raw, record.bands[band] if record else None, images, level
        )
        return Layers(values, noise, flags)

    def _tile(self, tile: int) -> TileDeveloper:
        shape = (len(self._file.bands), *self._frame_px)
        return self._begun.setdefault(tile, TileDeveloper(tile, shape, self._coverage, self._corrected))

    def study(self, tile: int, band: int) -> None:
        """Start on a band whose planes have been taken."""
        self._tile(tile).study(band, self._coverage.tiles[tile].planes_um)

    def develop_tiles(self, last: int, progress: Callable[[str, int, int], object] = silent) -> None:
        """Develop the tiles up to this one, and match each with those before it."""
        for tile in range(len(self._facts), last + 1):
            planes_um = list(planes_of(self._file, self._parts, tile))
            placements = [each.alignment if is_correcting(self._file) else Alignment() for each in self.places]
            facts = self._tile(tile).develop(planes_um, placements, self._shelf)
            del self._begun[tile]
            self._seams += in_threads(self._seam, [pair for pair in self._pairs if pair[1] == tile])
            self._facts.append(facts)
            progress("composing", tile + 1, len(self._given_px))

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
        """For each plane that was used, the factor that whites taken since call for."""
        return np.array([used / self._level(band, take) for take, used in self._used[tile, band].values()])

    def _gains(self) -> NDArray[np.float32]:
        """(tile, band)."""
        places = np.ndindex(shape := (len(self._facts), len(self._file.bands)))
        return np.array([self._corrections(*each).mean() for each in places], np.float32).reshape(shape)

    @property
    def outdated(self) -> bool:
        """A change of the lamp between tiles or bands is one factor for each, which is applied as they are blended."""
        return self._target_came_since or any(np.ptp(self._corrections(*each)) > UNEVEN_LEVEL for each in self._used)

    def _layout(self) -> Layout:
        gains = self._gains()
        seams = [replace(seam, levels=seam.levels * gains[[seam.first, seam.second]].T) for seam in self._seams]
        layout = solve(seams, self._given_px)
        # The first tile keeps its place, and so its own pixels.
        return replace(layout, corners_px=layout.corners_px - layout.corners_px[0] + self._given_px[0])

    def results(self) -> tuple[BandResult, ...]:
        """Until every tile has been developed, those of the main shots."""
        if len(self._facts) < len(self._given_px):
            return super().results()
        shares = np.mean([facts.too_bright_share for facts in self._facts], axis=0)
        self._evidence = [
            replace(each, too_bright_share=float(share)) for each, share in zip(self._evidence, shares, strict=True)
        ]
        results, layout = [], self._layout()
        for band, result in enumerate(super().results()):
            takes = {
                place: take
                for tile, facts in enumerate(self._facts)
                for place in map(partial(Place, tile), range(facts.plane_levels.shape[1]))
                if (take := self._parts.take(band, place))
            }
            checks = coverage_checks(result.checks, band, self._file.session, self._facts, layout, takes)
            results.append(result.model_copy(update={"checks": checks, "verdict": worst(c.result for c in checks)}))
        return tuple(results)

    def compose(self, progress: Callable[[str, int, int], object]) -> None:
        """Write the cube."""
        self.develop_tiles(len(self._given_px) - 1, progress)
        file, corners_px, gains = self._file, self._layout().corners_px, self._gains()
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
            progress("blending", band + 1, len(file.bands))
