"""What a capture is going to cost, in time, light and disk space."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

from bandrig.acquire.capture.highlights import bracketing_s
from bandrig.acquire.capture.on_object import OVERHEAD
from bandrig.acquire.capture.recipes import BandRecipe, needed_s, require_budget
from bandrig.acquire.develop.places import is_whole, lacks
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.lighting import Dose
from bandrig.acquire.store.capture_file import BYTES_PER_PIXEL, CaptureFile
from bandrig.acquire.store.parts import Parts, Place
from bandrig.acquire.store.records import Session
from bandrig.analysis.wording import counted

log = logging.getLogger(__name__)

PLANE_BYTES, CUBE_BYTES, HEIGHT_BYTES = 4, 9, 4
"""For each pixel, with one bracket to a plane. Developed tiles wait on the same disk, beside the cube."""
USUAL_WALK = 8
"""The planes that are reckoned with for a stack by hand, whose length is not known."""


def _planes(session: Session) -> list[int]:
    """Of each tile."""
    coverage = session.coverage
    return (
        [USUAL_WALK if coverage.walk_step_um else len(tile.planes_um) for tile in coverage.tiles] if coverage else [1]
    )


def disk_bytes(session: Session) -> int:
    """The most that the file and its development take, unless many highlights need several brackets."""
    bands, frame_px, planes = len(session.conditions.bands), math.prod(session.conditions.size_px), _planes(session)
    size = bands * frame_px * BYTES_PER_PIXEL
    if session.coverage and session.composed:
        developed_px = math.prod(session.coverage.size_px) + len(planes) * frame_px
        size += bands * (sum(planes) * frame_px * PLANE_BYTES + developed_px * CUBE_BYTES) + developed_px * HEIGHT_BYTES
    return size


def _places(session: Session) -> list[Place]:
    """The main shots' comes first."""
    return [Place(tile, plane) for tile, count in enumerate(_planes(session)) for plane in range(count)]


class Reserve:
    """The light that the other planes and tiles still need, which no bracket and no second attempt may use up."""

    def __init__(self, file: CaptureFile, recipes: Sequence[BandRecipe]) -> None:
        parts, places = Parts(file), _places(file.session)[1:]
        self._shots = {each.bands: sum(lacks(parts, each.bands, [place]) for place in places) for each in recipes}
        mains = [file.take(each.bands[0]) for each in recipes]
        self._recipes = [
            replace(each, exposure_ms=main.exposure_ms) if main else each
            for each, main in zip(recipes, mains, strict=True)
        ]

    def count_off(self, recipe: BandRecipe) -> None:
        """One of its shots has been taken."""
        self._shots[recipe.bands] = max(self._shots[recipe.bands] - 1, 0)

    def with_shots(self, recipes: Sequence[BandRecipe] = ()) -> dict[str, float]:
        """Of each light, together with what one shot of each of these needs."""
        later = [
            replace(each, frames=math.ceil(OVERHEAD * each.frames * self._shots[each.bands])) for each in self._recipes
        ]
        return needed_s([*later, *recipes])


def announce(engine: Engine, file: CaptureFile, recipes: Sequence[BandRecipe], dose: Dose) -> None:
    """State what the shots still to come will cost, and refuse them if the object may not have that much light.

    Moves are reckoned to take as long as they have so far. Brackets' time and the operator's are left out.
    """
    session, parts, planes, move_s = file.session, Parts(file), _planes(file.session), engine.motion.usual_move_s
    places = _places(session)
    shots = [sum(lacks(parts, recipe.bands, [place]) for place in places) for recipe in recipes]
    whole = [replace(each, frames=each.frames * count) for each, count in zip(recipes, shots, strict=True) if count]
    by_hand = bool(session.coverage and session.coverage.by_hand)
    if not whole or (by_hand and is_whole(file)):
        return
    require_budget(whole, dose)
    spec = engine.file.spec
    more = [each.frames for each in recipes if each.frames > (spec.bands[each.bands[0]].frames or spec.frames)]
    if more and not spec.metering.target_snr:
        log.info("The lamp or the black level is unsteady, so a band gets up to %d frames.", max(more))
    light_s, share = sum(needed_s(whole).values()), sum(shots) / len(recipes) / len(places)
    turns = (len(recipes) - 1) * (len(places) if by_hand else len(planes) + (planes[0] > 1))
    time_s = light_s + sum(shots) * move_s("focus") + share * (turns * move_s("wheel") + len(planes) * move_s("x"))
    what = [counted(len(planes), "tile")] * (len(planes) > 1)
    if session.asked.stack and session.coverage and not session.coverage.walk_step_um:
        what.append(f"{min(planes)} to " * (min(planes) < max(planes)) + counted(max(planes), "plane"))
    what.append(counted(sum(len(each.bands) for each in whole), "band"))
    if all(each.exposure_ms for each in whole):
        # What the object has had, as in the survey, is part of the figure that the capture ends with.
        least_s, brackets = sum(dose.by_light_s.values()) + light_s, spec.metering.brackets
        more_s = sum(count * bracketing_s(each, brackets) for each, count in zip(recipes, shots, strict=True))
        light = f"at least {least_s:.3g} s of light in all"
        light += f" ({least_s + more_s:.3g} s with highlights in every shot)" if more_s else ""
        cost = f"about {_duration(time_s)}, {light} and up to {disk_bytes(session) / 1e6:,.0f} MB"
        log.info(
            "%s%s: %s of disk.",
            " of ".join(what),
            f", {share:.0%} still to take" * (share < 1 and session.composed),
            cost,
        )


def _duration(time_s: float) -> str:
    return (
        f"{max(time_s, 1):.0f} s"
        if time_s < 100
        else f"{time_s / 60:.0f} min"
        if time_s < 6000
        else f"{time_s / 3600:.1f} h"
    )
