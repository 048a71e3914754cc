"""The survey: a few quick looks at the object, which settle the focus offsets, the tiles and the planes."""

import logging
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.capture.estimate import disk_bytes
from bandrig.acquire.capture.extent import MOST_PLANES, stated_planes
from bandrig.acquire.capture.looks import Looker
from bandrig.acquire.capture.recipes import BandRecipe, object_recipes
from bandrig.acquire.capture.stage import Matrix, measure_stage, size_of, tiles_over
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.lighting import Dose
from bandrig.acquire.store.capture_file import CaptureFile, laid_out
from bandrig.acquire.store.coverage import Coverage, Extent, Pair, StagePlace
from bandrig.acquire.store.kept import KeptBand, keep, kept_bands
from bandrig.acquire.store.layout import require_space
from bandrig.acquire.store.records import ReferenceSet, Session
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.analysis.errors import InputError
from bandrig.analysis.mosaic.matching import match
from bandrig.analysis.mosaic.placing import reach_px
from bandrig.analysis.relief.autofocus import Relief, band_offset, survey
from bandrig.analysis.relief.detail import CELL_PX, patch_cells
from bandrig.analysis.relief.slide import measure_slide
from bandrig.analysis.series.layers import Layers
from bandrig.drivers.errors import SettingError

log = logging.getLogger(__name__)

DEPTH_PX = 6.0
"""A stereoscope's depth of field is about this many pixels, which is where a search starts. It adapts from there."""
UNKNOWN_DEPTH_UM = 50.0
NEAR_WIDTHS = 7.0
NOTABLE_SHARE = 0.1
SCALES_AGREE = 0.03
SLIDES_AGREE_PX = 0.25


def needs_survey(engine: Engine, extent: Extent) -> bool:
    """Whether there is anything to settle. Offsets that the rig file states for every band are not measured."""
    unstated = any(band.focus_offset_um is None for band in engine.file.spec.bands[1:])
    return extent != Extent() or (unstated and _has_motor(engine))


def _has_motor(engine: Engine) -> bool:
    return "focus" in engine.drives and not engine.drives["focus"].manual


def surveyed(
    engine: Engine, file: CaptureFile, record: ReferenceSet | None, store: ReferenceStore | None
) -> tuple[Session, float | None]:
    """The session with its coverage, and the pixel size. What the drives or the disk have no room for is refused."""
    recipes = object_recipes(engine.file.spec, file, record)
    coverage, pixel_size_um = _Surveyor(engine, recipes, store, file.session).coverage()
    session = file.session.model_copy(update={"coverage": coverage})
    planes_um = [plane_um for tile in coverage.tiles for plane_um in tile.planes_um]
    try:
        for plane_um, band in product((min(planes_um), max(planes_um)), file.bands):
            engine.motion.check(coverage.axes(0, plane_um, band))
    except SettingError as error:
        raise SettingError(f"With band {file.cube.names[band]}'s focus offset: {error}") from error
    require_space(file.path, disk_bytes(session))
    return session, pixel_size_um


def lay_out_anew(
    path: Path, session: Session, pixel_size_um: float | None, dose: Dose, record: ReferenceSet | None
) -> None:
    """Replace a file that holds at most references by one with room for what the survey settled."""
    assert session.coverage
    with CaptureFile(path) as old:
        blank = np.broadcast_to(np.float32(np.nan), (len(old.bands), *session.coverage.size_px))
        description = replace(old.cube, data=blank, flags=None, noise=None, pixel_size_um=pixel_size_um)
        with laid_out(path, description, session, old.rig_text, record) as new:
            new.inherit(old)
            if new.references and old.references and old.references.record:
                new.references.copy_from(old.references)
            new.lit_by_light_s = dose.by_light_s
            old.close()


def _slide(looks: Sequence[Callable[[], Layers]], apart_um: float, relief: Relief) -> Pair | None:
    """How far the picture moves down and right as the focus rises by a micrometre."""
    lower, upper = (corrected() for corrected in looks)
    (rows, columns), near = lower.values.shape, np.abs(relief.position - relief.best) < relief.width / 2
    side = CELL_PX * patch_cells((rows, columns))
    found = measure_slide(lower, upper, (near | (relief.weight == 0)).repeat(side, 0).repeat(side, 1)[:rows, :columns])
    if found is None:
        return None
    shift_px, doubt_px = np.array(found.alignment.shift_px), found.uncertainty_px
    if doubt_px > 2 * SLIDES_AGREE_PX:
        # That bound is for the worst corner, and a slope's unequal blur widens it. Another method must agree.
        again, doubt_px = match(upper, lower, shift_px, reach_px(lower.values.shape)), SLIDES_AGREE_PX
        if again is None or np.linalg.norm(again.offset_px - shift_px) > doubt_px:
            return None
    down, right = (shift_px * (np.abs(shift_px) > doubt_px / 2) / apart_um).tolist()
    return down, right


class _Surveyor:
    """Surveys one object."""

    def __init__(
        self, engine: Engine, recipes: Sequence[BandRecipe], references: ReferenceStore | None, session: Session
    ) -> None:
        self._engine, self._references, self._extent = engine, references, session.asked
        self._frame_px, self._pixel_um = session.conditions.size_px, session.conditions.pixel_size_um
        # What excites a glow is the light that harms most, and a glow is too faint for quick looks.
        exciting = {each.lamp for each in recipes if each.kind == "luminescence"}
        self._mild = [each for each in recipes if each.lamp not in exciting] or recipes[:1]
        self._guide = self._mild[0]
        self._looker = Looker(engine, self._guide, references)
        self._conditions, stated_um = session.conditions, [band.focus_offset_um for band in engine.file.spec.bands]
        kept_um = np.array(
            [each.focus_offset_um for each in kept_bands(engine.file.kept_path, self._conditions)], float
        )
        self._kept_um = kept_um - kept_um[0] + (stated_um[0] or 0.0)
        self._offsets_um = np.where([each is None for each in stated_um], self._kept_um, np.array(stated_um, float))
        self._offsets_um = np.nan_to_num(self._offsets_um)
        self._slide: Pair | None = None
        self._width_um = DEPTH_PX * self._pixel_um if self._pixel_um else UNKNOWN_DEPTH_UM
        self._offsets_measured = False

    def coverage(self) -> tuple[Coverage, float | None]:
        """What to take, and the pixel size: the rig file's, or else that which the stage shows."""
        engine, extent, motor = self._engine, self._extent, _has_motor(self._engine)
        middle = self._first_relief() if motor else None
        size_px, stage, tiles = self._frame_px, None, [StagePlace()]
        stage_by_hand = bool(extent.area_mm) and (engine.drives["x"].manual or engine.drives["y"].manual)
        if extent.area_mm:
            stage = self._stage(stage_by_hand, middle)
            assert self._pixel_um
            size_px = size_of(extent.area_mm, self._pixel_um)
            tiles = tiles_over(size_px, self._frame_px, stage, stage_by_hand)
            for tile in tiles:
                engine.motion.check(dict(zip("xy", tile.stage_um, strict=True)))
        # By hand, each place is visited once, so the middle's relief has to do for all.
        reliefs = self._reliefs(tiles, middle) if motor and not stage_by_hand else [middle] * len(tiles)
        if middle is None and motor and not any(reliefs) and (extent.stack == "auto" or extent.autofocus):
            raise InputError(
                "No focus within `axes.focus.travel_um` shows any detail. Check that the object is lit and near its "
                "focus, or give the planes as --stack FROM:TO:STEP."
            )
        knob = bool(extent.stack) and not motor
        walks = extent.stack == "auto" and (knob or stage_by_hand)
        # A knob cannot be set for each band, so there the offsets are found from the stack itself.
        offsets_um = np.zeros_like(self._offsets_um) if knob else self._offsets_um
        coverage = Coverage(
            size_px=size_px,
            tiles=tuple(
                tile.model_copy(update={"planes_um": self._planes(relief, walks)})
                for tile, relief in zip(tiles, reliefs, strict=True)
            ),
            focus_offsets_um=tuple(offsets_um) if motor or knob else None,
            stated_offsets_um=tuple(band.focus_offset_um or 0.0 for band in engine.file.spec.bands),
            slide_px_per_um=self._slide,
            stage_px_per_um=None if stage is None else (tuple(stage[:, 0]), tuple(stage[:, 1])),
            width_um=self._width_um if any(reliefs) else None,
            by_hand=knob or stage_by_hand,
            walk_step_um=(middle.step if middle else self._width_um / 2) if walks else None,
            walk_limits_um=tuple(np.clip(self._limits(offsets_um), -1e6, 1e6)) if walks else (0.0, 0.0),
        )
        return coverage, self._pixel_um

    def _limits(self, offsets_um: NDArray[np.float64]) -> Pair:
        """Where a plane may lie, if every band is to reach it."""
        low, high = self._engine.motion.travel_um("focus", from_one_side=True)
        return float(low - offsets_um.min()), float(high - offsets_um.max())

    def _relief(self, stage_um: Pair | None, start_um: float, where: str = "") -> Relief | None:
        """In the first band's terms."""
        stage = dict(zip("xy", stage_um, strict=True)) if stage_um else {}
        limits, own_um = self._engine.motion.travel_um("focus", from_one_side=True), self._own_um
        if self._extent == Extent():
            # Nobody has asked for a search, so it keeps near the operator's focus.
            limits = (
                max(limits[0], own_um - NEAR_WIDTHS * self._width_um),
                min(limits[1], own_um + NEAR_WIDTHS * self._width_um),
            )
        whole = self._extent.stack == "auto"
        found = survey(self._looker.focusing(stage, where), start_um + own_um, self._width_um, limits, whole)
        if found is None:
            return None
        self._width_um = found.width
        if not self._offsets_measured:
            with ThreadPoolExecutor(1) as beside:
                slide = beside.submit(self._look_at_slide(stage, found))
                self._measure_offsets(stage, found)
                self._slide = slide.result()
        return replace(found, position=found.position - np.float32(self._own_um))

    @property
    def _own_um(self) -> float:
        return float(self._offsets_um[self._guide.bands[0]])

    def _first_relief(self) -> Relief | None:
        """Some bands show nothing of some objects, so another gets its turn."""
        for index in sorted({0, len(self._mild) // 2}):
            self._guide = self._mild[index]
            self._looker = Looker(self._engine, self._guide, self._references)
            if relief := self._relief(None, 0.0):
                return relief
        return None

    def _measure_offsets(self, stage: dict[str, float], relief: Relief) -> None:
        engine, bands = self._engine, self._engine.file.spec.bands
        limits, last_um = engine.motion.travel_um("focus", from_one_side=True), 0.0
        self._offsets_measured = True
        from_guide_um, found_um = self._offsets_um - self._own_um, dict.fromkeys(self._guide.bands, 0.0)
        for recipe in self._mild:
            if recipe is not self._guide and bands[recipe.bands[0]].focus_offset_um is None:
                # A band that shows nothing is likeliest to focus as it did before, or else as its neighbour does.
                last_um = last_um if np.isnan(self._kept_um[recipe.bands[0]]) else from_guide_um[recipe.bands[0]]
                look = Looker(engine, recipe, self._references).focusing(stage)
                if (found := band_offset(look, relief, last_um, limits)) is not None:
                    found_um |= dict.fromkeys(recipe.bands, last_um := found)
                # Less than this is within the search's own error, and blurs by a tenth of a pixel.
                from_guide_um[list(recipe.bands)] = last_um if abs(last_um) > relief.width / 16 else 0.0
        self._keep(found_um)
        seen = [index for recipe in self._mild for index in recipe.bands]
        if (nm := engine.file.wavelength_nm) is not None:
            # The others focus as those of their wavelength do.
            seen.sort(key=lambda index: nm[index])
            unseen = np.delete(np.arange(len(bands)), seen)
            from_guide_um[unseen] = np.interp(nm[unseen], nm[seen], from_guide_um[seen])
        stated = [index for index, band in enumerate(bands) if band.focus_offset_um is not None and index]
        stated_um = self._offsets_um[stated]
        self._offsets_um = from_guide_um - from_guide_um[0] + self._offsets_um[0]
        self._offsets_um[stated] = stated_um
        if len(bands) > 1:
            named = ", ".join(f"{band.name}: {um:+.0f}" for band, um in zip(bands, self._offsets_um, strict=True))
            log.info("Focus offsets in µm: %s.", named)

    def _keep(self, found_um: Mapping[int, float]) -> None:
        """Have the rig remember these bands' offsets, for an object that does not show them."""

        def changed(index: int, kept: KeptBand) -> KeptBand:
            now_um = found_um[index] - found_um[0] if index in found_um else self._kept_um[index] - self._kept_um[0]
            return kept.model_copy(update={"focus_offset_um": None if np.isnan(now_um) else round(float(now_um), 1)})

        if 0 in found_um and len(found_um) > 1:
            keep(self._engine.file.kept_path, self._conditions, changed)

    def _look_at_slide(self, stage: dict[str, float], relief: Relief) -> Callable[[], Pair | None]:
        """Take two pictures that are equally far out of focus, on either side of it. Returns what compares them."""
        limits = self._engine.motion.travel_um("focus", from_one_side=True)
        low, high = np.clip(relief.best + relief.width * np.array([-1, 1]), *limits).tolist()
        return partial(
            _slide, [self._looker.at({**stage, "focus": each}, 1.0) for each in (low, high)], high - low, relief
        )

    def _stage(self, by_hand: bool, middle: Relief | None) -> Matrix:
        engine, stated_um = self._engine, self._pixel_um
        if by_hand:
            assert stated_um
            return np.array([[0, 1 / stated_um], [1 / stated_um, 0]])
        travel_um = engine.motion.travel_um("x", from_one_side=True), engine.motion.travel_um("y", from_one_side=True)
        focus = {"focus": middle.best + self._own_um} if middle else {}
        assert self._extent.area_mm
        # Where the middle is bare, places round it are tried.
        for way in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)):
            x, y = (
                float(np.clip(300 * min(self._extent.area_mm) * each, *room))
                for each, room in zip(way, travel_um, strict=True)
            )
            stage = measure_stage(
                lambda at: self._looker.at({"x": at[0], "y": at[1], **focus})(), (x, y), travel_um, stated_um
            )
            if stage is not None:
                break
        else:
            raise InputError(
                "The object shows too little detail near the middle to measure the stage by. Focus it, or lay "
                "something small with a pattern beside it."
            )
        measured_um = float(abs(np.linalg.det(stage)) ** -0.5)
        degrees = (np.degrees(np.arctan2(*stage[:, 0])) + 45) % 90 - 45
        log.info("By the stage a pixel is %.4g µm, and the camera is turned by %.2f°.", measured_um, degrees)
        if stated_um and abs(measured_um / stated_um - 1) > SCALES_AGREE:
            log.warning(
                "`setup.pixel_size_um` is %g, but the stage makes it %.4g. The area follows the rig file. Check the "
                "zoom, and the stage's `um_per_unit`.", stated_um, measured_um,
            )  # fmt: skip
        self._pixel_um = stated_um or measured_um
        return stage

    def _reliefs(self, tiles: Sequence[StagePlace], middle: Relief | None) -> list[Relief | None]:
        """Each tile's. A bare one gets that of the nearest that has any."""
        if not self._extent.area_mm or isinstance(self._extent.stack, tuple):
            return [middle] * len(tiles)
        known = {(0.0, 0.0): middle} if middle else {}

        def nearest(tile: StagePlace) -> Relief | None:
            return known[min(known, key=lambda at: np.hypot(*np.subtract(at, tile.stage_um)))] if known else None

        for number, tile in enumerate(tiles, 1):
            start_um, where = near.best if (near := nearest(tile)) else 0.0, f", tile {number} of {len(tiles)}"
            if tile.stage_um not in known and (found := self._relief(tile.stage_um, start_um, where)):
                known[tile.stage_um] = found
        return [nearest(tile) for tile in tiles]

    def _planes(self, relief: Relief | None, walks: bool) -> tuple[float, ...]:
        extent = self._extent
        if isinstance(extent.stack, tuple):
            planes = stated_planes(extent.stack)
            if relief is None:
                return tuple(planes)
        elif relief is None:
            return (0.0,)
        elif extent.stack and not walks:
            planes = relief.planes(relief.step, self._limits(self._offsets_um)).tolist()
            if len(planes) > MOST_PLANES:
                raise InputError(
                    f"The relief needs {len(planes)} planes, and {MOST_PLANES} is the limit. Close the iris."
                )
        else:
            return (float(np.clip(self._one_plane(relief), *self._limits(self._offsets_um))),)
        best = min(planes, key=lambda plane: abs(plane - relief.best))
        return best, *(plane for plane in planes if plane != best)

    def _one_plane(self, relief: Relief) -> float:
        extent = self._extent
        blurred = float(np.mean(np.abs(relief.position - relief.best)[relief.weight > 0] > relief.width))
        if blurred > NOTABLE_SHARE and not (extent.stack or extent.area_mm):
            log.info(
                "%.0f%% of the object's detail is beyond the depth of field. `--stack auto` gets it sharp.",
                100 * blurred,
            )
        if extent != Extent():
            return relief.best
        # The operator's focus stands. It was set in some band, and the others are brought to what that one shows.
        low_um, high_um = -self._offsets_um.max(), -self._offsets_um.min()
        if low_um - relief.step <= relief.best <= high_um + relief.step:
            return float(np.clip(relief.best, low_um, high_um))
        return -float(np.median(self._offsets_um))
