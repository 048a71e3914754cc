"""The white again, after the object, to see how each band's lamp has changed."""

import logging
import math
from dataclasses import replace
from functools import partial

from bandrig.acquire.capture.bands import Sitting
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.capture.result import Judged
from bandrig.acquire.develop.checks.grading import findings
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.develop.lamp import CLIPPED_SHARE
from bandrig.acquire.engine.averaged import Taken
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.shots import Listener, Shot
from bandrig.acquire.store.records import BandResult, LoggedShot, ReferenceSet, Session
from bandrig.analysis.provenance import worst
from bandrig.analysis.quality.ripple import LEAST_BURSTS

log = logging.getLogger(__name__)

LEAST_FRAMES = 4
LEVEL_ERROR = 0.001


def will_show_white(engine: Engine, session: Session) -> bool:
    """Whether a closing white is called for. By default it is, unless a patch serves or nobody is there to show it."""
    wanted = engine.file.spec.drift.white_after
    # No light from below passes a patch.
    patched = session.white_patch and all(band.kind != "transmittance" for band in session.conditions.bands)
    by_default = engine.attended and not patched
    return session.references != "none" and (by_default if wanted is None else wanted)


def level_frames(recipe: BandRecipe, references: ReferenceSet) -> int:
    """How many frames show a lamp's level: a few, unless it flickers."""
    white = references.bands[recipe.bands[0]]
    wanted = math.ceil((white.frame_flicker / LEVEL_ERROR) ** 2)
    return min(max(wanted, LEAST_BURSTS if white.stagger_ms else LEAST_FRAMES), white.dark_frames)


def take_closing_whites(sitting: Sitting, recipes: list[BandRecipe], developer: Developer, listener: Listener) -> None:
    """Log a white for each band whose lamp has no evidence yet. It is skipped if a band has failed."""
    engine, lamps = sitting.engine, developer.lamps()
    # Backwards, since the wheel stands at the last band.
    lacking = [each for each in reversed(recipes) if any(lamps[index].source == "none" for index in each.bands)]
    lacking = [each for each in lacking if each.kind != "luminescence"]
    if not (lacking and will_show_white(engine, sitting.file.session)):
        return
    # The white takes the object's place, so whatever can be said must be said now.
    so_far = tuple(map(_before_white, developer.results()))
    checks = {band.name: band.checks for band in so_far}
    if findings(checks, "fail"):
        return
    listener(Judged("judging", "", 1, 1, bands=so_far))
    for line in findings(checks) if engine.attended and not engine.simulated else ():
        log.warning("Before you move the object: %s", line)
    _log_whites(sitting, lacking)
    _watch_lamps(sitting, lacking, developer)


def _watch_lamps(sitting: Sitting, recipes: list[BandRecipe], developer: Developer) -> None:
    """A lamp that has changed may be changing still. One band shows that for each lamp, and then the others follow."""
    before = developer.lamps()
    watches_s = [max(before[index].watch_s for index in recipe.bands) for recipe in recipes]
    watched = list(
        {recipe.lamp: recipe for recipe, watch_s in zip(recipes, watches_s, strict=True) if watch_s}.values()
    )
    if not watched:
        return
    engine, shot, seconds = sitting.engine, watched[0].shot("white", "settling"), math.ceil(max(watches_s))
    for second in range(seconds):
        engine.tell(shot, second, seconds)
        engine.clock.sleep(1)
    engine.tell(shot, seconds, seconds)
    _log_whites(sitting, watched)
    now = developer.lamps()
    learnt = [replace(then, watch_s=0.0) != lamp for then, lamp in zip(before, now, strict=True)]
    unsteady = {recipe.lamp for recipe in watched if any(learnt[index] for index in recipe.bands)}
    _log_whites(sitting, [each for each in recipes if each.lamp in unsteady and each not in watched])


def _before_white(band: BandResult) -> BandResult:
    """Without the checks that await it: it shows the drift, and may mend the marks of the first."""
    checks = tuple(c for c in band.checks if c.name != "drift" and (c.name != "white" or c.error is None))
    return band.model_copy(update={"checks": checks, "verdict": worst(check.result for check in checks)})


def _log_whites(sitting: Sitting, recipes: list[BandRecipe]) -> None:
    assert sitting.references
    engine, file = sitting.engine, sitting.file
    room_lit = {
        index for index in file.bands if (take := file.take(index)) and take.own_dark and take.dark_change_share
    }

    def save(recipe: BandRecipe, shot: Shot, taken: Taken, dark: Taken | None) -> None:
        take, darks = take_record(shot, taken, sitting.number), recipe.split(dark.average) if dark else {}
        for index, white in recipe.split(taken.average).items():
            logged = LoggedShot(role="closing white", band=index, take=take, clipped_share=white.clipped_share)
            file.shots.append(logged, mean=white.mean, **({"dark": darks[index].mean} if dark else {}))

    for recipe in recipes:
        frames = level_frames(recipe, sitting.references)
        recipe = replace(recipe, exposure_ms=sitting.references.bands[recipe.bands[0]].exposure_ms)
        taken = engine.take(shot := recipe.shot("white", "closing white", frames))
        if recipe.exposure_ms and taken.average.clipped_share > CLIPPED_SHARE:
            # The lamp has grown brighter than the headroom allows.
            recipe = replace(recipe, exposure_ms=recipe.exposure_ms / 3)
            taken = engine.take(shot := recipe.shot("white", "closing white", frames))
        dark = engine.take(recipe.dark("white", frames)) if room_lit & {*recipe.bands} else None
        sitting.saver.submit(partial(save, recipe, shot, taken, dark))
    sitting.saver.wait()
