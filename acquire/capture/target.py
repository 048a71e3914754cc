"""Where each band's filter puts it: measuring that on a registration target, and keeping it for later captures."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bandrig.acquire.capture.glow_plan import twin_of
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.develop.aligning import is_correcting, on_target
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.metering import meter
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.kept import KeptBand, keep, kept_bands, path_of
from bandrig.acquire.store.records import Conditions, LoggedShot
from bandrig.analysis.frames.correction import Image, to_reflectance
from bandrig.analysis.frames.sampling import contrast, sample
from bandrig.analysis.registration import Alignment, Known, Placed, Placer
from bandrig.analysis.registration.known import updated
from bandrig.analysis.registration.measure import LEAST_SIDE_PX
from bandrig.analysis.registration.placing import GOOD_PX

log = logging.getLogger(__name__)

FRAMES = 4
LEAST_CONTRAST = 0.25
"""A target has far more. On a white tile that was left in its place, only dust on the sensor would be matched."""


class _OnTarget:
    """Takes the bands' pictures of a target in order."""

    def __init__(self) -> None:
        self._placer, self._count, self._anchored = Placer(), 0, False

    def place(self, name: str, picture: Image) -> Known | None:
        self._count += 1
        if contrast(sample(picture)) < LEAST_CONTRAST or not (self._anchored or self._count == 1):
            return None
        placed = self._placer.place(name, picture)
        self._anchored |= placed.basis == "reference"
        if placed.basis == "reference":
            return Known(placed.alignment, 0, "target", fresh=True)
        if not (placed.seen and placed.aligned):
            return None
        return Known(placed.alignment, placed.uncertainty_px, "target", fresh=True)


def _can_use_target(engine: Engine) -> bool:
    state = engine.camera_state()
    return len(engine.file.spec.bands) > 1 and min(state.rows, state.columns) >= LEAST_SIDE_PX


def _showing_target(engine: Engine, recipes: list[BandRecipe]) -> list[BandRecipe]:
    """A target neither glows nor lets light through, and a band that has another's filters lies where that does."""
    return [each for each in recipes if not each.on_object and twin_of(engine.file, each.bands[0]) is None]


def place_on_target(engine: Engine, recipes: list[BandRecipe]) -> dict[int, dict[str, Any]]:
    """By band, the fields of its reference that say where a target puts it, if the rig file asks for one.

    This comes before the white, so that as little time as possible lies between the white and the object.
    """
    spec = engine.file.spec
    if spec.setup.registration != "target" or not _can_use_target(engine):
        return {}
    target, places = _OnTarget(), {}
    for recipe in _showing_target(engine, recipes):
        with engine.holding(shot := recipe.shot("target", frames=FRAMES)):
            taken = engine.take(replace(shot, exposure_ms=meter(engine, shot, reflectance=0.8)))
        for index, average in recipe.split(taken.average).items():
            if place := target.place(name := spec.bands[index].name, average.mean):
                placement, error_px = (*place.alignment.shift_px, place.alignment.scale), place.uncertainty_px
                places[index] = {"placement": placement, "placement_error_px": error_px, "alignment": place.alignment}
            else:
                log.warning("Band %s shows no usable registration target, so it will be aligned on each object.", name)
    return places


def take_missing_target(engine: Engine, file: CaptureFile, recipes: list[BandRecipe], developer: Developer) -> None:
    """Ask for the target and log what it shows, if a band's place is in doubt and a target could settle it."""
    lacking = [
        index for index, placed in enumerate(developer.places) if _lacks_target(placed) and not on_target(file, index)
    ]
    lacking = [index for index in lacking if any(index in each.bands for each in _showing_target(engine, recipes))]
    wanted = file.session.registration == "auto" and is_correcting(file) and engine.attended and _can_use_target(engine)
    # After a failure the object stays for its retake.
    if not (lacking and wanted) or any(band.verdict == "fail" for band in developer.results()):
        return
    assert file.references
    target, sitting = _OnTarget(), file.last_sitting
    for recipe in _showing_target(engine, recipes):
        taken = engine.take(shot := recipe.shot("target", frames=FRAMES))
        for index, average in recipe.split(taken.average).items():
            dark, white, flags = file.references.images(index)
            place = target.place(file.cube.names[index], to_reflectance(average.mean, dark, white, flags.copy())[0])
            file.shots.append(
                LoggedShot(role="target", band=index, take=take_record(shot, taken, sitting), place=place)
            )
            if index == 0 and place is None:
                return  # The operator has none.


def _lacks_target(placed: Placed) -> bool:
    # Optics that displace a band may also bend it where the scene is bare, so there a loose bound is not left at that.
    loose = placed.alignment != Alignment() and placed.edge_uncertainty_px > GOOD_PX and not placed.expected
    return (loose or not placed.aligned) and placed.residual_px == 0


def kept_places(engine: Engine, now: Conditions) -> tuple[Known | None, ...]:
    """Each band's place against the first, as the rig's file keeps it. It is empty where none is kept."""
    bands = kept_bands(engine.file.kept_path, now)
    places = tuple(each.place if each.against == bands[0].path else None for each in bands)
    return places if any(places) else ()


def keep_places(engine: Engine, now: Conditions, seen: Sequence[Known | None]) -> None:
    """Add what a target or a scene has shown of each band to the rig's file."""
    first = path_of(now.bands[0])

    def changed(index: int, kept: KeptBand) -> KeptBand:
        if index == 0 or (place := seen[index]) is None:
            return kept
        place = updated(kept.place if kept.against == first else None, place, now.size_px)
        return kept.model_copy(update={"against": first, "place": place})

    keep(engine.file.kept_path, now, changed)


def shown_by(file: CaptureFile, developer: Developer) -> list[Known | None]:
    """What a capture shows of each band's filter. The scene of a retake has nothing new."""
    places = developer.places
    sound = places[0].basis == "reference" and not file.last_sitting
    return [on_target(file, index) or (each.seen if sound else None) for index, each in enumerate(places)]
