"""The first band once more, to tell an object that has moved from one that each lamp shades differently."""

from bandrig.acquire.capture.bands import Sitting
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.capture.resuming import unshaded
from bandrig.acquire.develop.aligning import has_other_lamp, sway_px
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.store.records import LoggedShot
from bandrig.analysis.registration import Known
from bandrig.analysis.registration.measure import measure_near

FRAMES = 4
MOST_DOUBT_PX = 0.5


def take_last_look(sitting: Sitting, first: BandRecipe, developer: Developer) -> None:
    """Log how far the object has moved, if a band of another lamp seems shifted and the light's budget allows."""
    file, shot = sitting.file, first.shot("object", "comparing", min(first.frames, FRAMES))
    suspect = (
        each.shadowed or each.departure_px for at, each in enumerate(developer.places) if has_other_lamp(file, at)
    )
    needed_s = {first.lamp[0]: 2 * shot.frames * (shot.exposure_ms or 0) / 1000}
    if not any(suspect) or sitting.dose.overrun(needed_s):
        return
    taken = sitting.engine.take(shot)
    then, now = unshaded(file, 0, first.split(taken.average)[0].mean)
    found = measure_near(then, now)
    take, place = take_record(shot, taken, sitting.number), None
    if found and found.shift_uncertainty_px < MOST_DOUBT_PX:
        place = Known(found.alignment, found.shift_uncertainty_px + sway_px(file.take(0), take), "captures")
    file.shots.append(LoggedShot(role="last look", band=0, take=take, place=place))
