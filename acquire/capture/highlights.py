"""Shorter exposures of a shot in which the object clips."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bandrig.acquire.capture.on_object import OVERHEAD
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.engine.averaged import Taken
from bandrig.acquire.engine.engine import LATE_FRAMES, Engine, trusted_frames
from bandrig.acquire.engine.lighting import Dose
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.parts import Place, Role, log_part
from bandrig.acquire.store.records import BandReference, ReferenceSet, Take

RATIO = 4.0
"""Each exposure is this much shorter than the last, which leaves the two a wide range of levels in common."""
FRAMES = 4
"""A highlight is bright, so these give it less noise, for its level, than the rest of the picture has."""
STRAY_PIXELS = 2
EARLIEST_TOP = 0.8
CLIPPED_WHITE_SHARE = 0.001

Extras = list[tuple[Role, Take, Taken]]


def take_brackets(
    engine: Engine,
    recipe: BandRecipe,
    taken: Taken,
    references: ReferenceSet | None,
    sitting: int,
    dose: Dose,
    keep_s: dict[str, float],
    with_dark: bool = True,
) -> Extras:
    """Shorten the exposure until nothing clips, as far as the camera and the light that is not kept allow.

    A band whose white is itself clipped gets none. Those of a cube of counts wait in its file for `correct`.
    """
    whites = [references.bands[index] for index in recipe.bands] if references else []
    if taken.state.exposure_range_ms is None or any(white.clipped_share > CLIPPED_WHITE_SHARE for white in whites):
        return []
    extras: Extras = []
    for _ in range(engine.file.spec.metering.brackets):
        # One frame tells, and the devices need not wait for the sums.
        if not any(_clips(each, whites) for each in taken.sites or (taken,)):
            break
        longer_ms, shortest_ms = taken.state.exposure_ms or 0.0, (taken.state.exposure_range_ms or [0.0])[0]
        light, needed_s = recipe.lamp[0], OVERHEAD * bracketing_s(replace(recipe, exposure_ms=longer_ms), 1)
        if shortest_ms > longer_ms / 1.5 or dose.overrun(keep_s | {light: keep_s.get(light, 0.0) + needed_s}):
            break
        short = replace(recipe, exposure_ms=max(longer_ms / RATIO, shortest_ms), frames=min(recipe.frames, FRAMES))
        taken = engine.take(shot := short.shot("object", "highlights"), keep_s)
        extras.append(("bracket", take_record(shot, taken, sitting), taken))
    if extras and with_dark and engine.lighting.automatic:
        dark = engine.take(shot := short.dark("object"))
        extras.append(("unlit", take_record(shot, dark, sitting), dark))
    return extras


def bracketing_s(recipe: BandRecipe, brackets: int) -> float:
    """The light that so many brackets add to a shot, with the frames that each change of exposure spoils."""
    shortened = sum(RATIO**-step for step in range(1, brackets + 1))
    # The way back to the band's own exposure spoils some frames of the next shot, which hides those that it can.
    spoilt = max(LATE_FRAMES - trusted_frames(recipe.shot("object")), 0) if brackets else 0
    return ((LATE_FRAMES + min(recipe.frames, FRAMES)) * shortened + spoilt) * (recipe.exposure_ms or 0.0) / 1000


def _clips(taken: Taken, whites: Sequence[BandReference]) -> bool:
    """Whether more is clipped than the camera's own pixels explain. Hot ones come alone, and a highlight's do not."""
    frame, full_scale = taken.last_frame, taken.state.full_scale
    if (top := frame.max()) < EARLIEST_TOP * full_scale:
        return False
    clipped = frame >= min(top, full_scale)
    # A camera may stop short of its stated full scale, and only the sums can tell that from a bright, even object.
    if top < full_scale and (np.count_nonzero(clipped) <= STRAY_PIXELS or not taken.average.clipped_share):
        return False
    usual = STRAY_PIXELS + frame.size * max((white.clipped_share for white in whites), default=0)
    if np.count_nonzero(clipped[:, 1:] & clipped[:, :-1]) > usual:
        return True
    return bool(whites and np.count_nonzero(clipped) > usual + max(white.hot_pixels for white in whites))


def log_extras(file: CaptureFile, recipe: BandRecipe, place: Place, extras: Extras) -> None:
    """Store them, before the shot that they serve. A dark serves all the planes of its tile."""
    for role, take, taken in extras:
        for band, average in recipe.split(taken.average).items():
            log_part(file, role, band, Place(place.tile) if role == "unlit" else place, take, average)
