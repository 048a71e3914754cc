"""The first band once more, to see whether the object has moved where the other bands cannot show that."""

import math
from dataclasses import replace

import numpy as np

from bandrig.acquire.capture.bands import Sitting
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.capture.resuming import unshaded
from bandrig.acquire.develop.aligning import has_other_lamp, is_correcting, slide_in, sway_px
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.engine.engine import LATE_FRAMES
from bandrig.acquire.engine.shake import slight_shift_px
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import LoggedShot
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.registration import Alignment, Known, Placed
from bandrig.analysis.registration.measure import measure_near

FRAMES, FRAMES_IF_SHAKY, SHAKY_PX = 2, 4, 0.02
MOST_DOUBT_PX = 0.5


def take_last_look(sitting: Sitting, first: BandRecipe, developer: Developer) -> None:
    """Log how far the object has moved, if a band's place rests on its having stood still and the budget allows."""
    engine, file, then = sitting.engine, sitting.file, sitting.file.take(0)
    assert then
    shot = first.shot("object", "comparing", min(first.frames, FRAMES_IF_SHAKY if then.shake_px > SHAKY_PX else FRAMES))
    needed_s = {first.lamp[0]: (LATE_FRAMES + shot.frames) * (shot.exposure_ms or 0) / 1000}
    # Frames that disagreed give no picture to compare with, and have been reported.
    if then.upset or not _is_needed(file, developer.places, sitting.number) or sitting.dose.overrun(needed_s):
        return
    if engine.lighting.automatic:
        # The frames that a new exposure spoils then cost the object no light.
        engine.take(replace(first.dark("object", 1), phase=""))
    taken = engine.take(shot)
    found = _movement(*unshaded(file, 0, first.split(taken.average)[0].mean))
    take, place = take_record(shot, taken, sitting.number), None
    if found:
        # Refocusing between sittings has been measured already, and is no movement.
        slid = slide_in(file, then.sitting).alignment.inverse().then(slide_in(file, sitting.number).alignment)
        place = Known(slid.inverse().then(found.alignment), found.uncertainty_px + sway_px(then, take), "captures")
    file.shots.append(LoggedShot(role="last look", band=0, take=take, place=place))


def _movement(before: Image, now: Image) -> Known | None:
    found = measure_near(before, now)
    if found and found.shift_uncertainty_px < MOST_DOUBT_PX:
        rigid = Alignment(found.alignment.shift_px, rotation_deg=found.alignment.rotation_deg)
        return Known(rigid, found.shift_uncertainty_px, "captures")
    # Too little detail to align by may still show that the two differ.
    shift_px = slight_shift_px(np.nan_to_num(before), np.nan_to_num(now))
    return Known(Alignment(shift_px), math.hypot(*shift_px) / 2, "captures") if any(shift_px) else None


def _is_needed(file: CaptureFile, places: list[Placed], sitting: int) -> bool:
    def unsure(band: int) -> bool:
        placed = places[band]
        if has_other_lamp(file, band) and (placed.shadowed or placed.departure_px):
            return True
        return not placed.witnessed and (placed.expected or file.session.registration == "auto")

    taken = (band for band in file.bands[1:] if (take := file.take(band)) and take.sitting == sitting)
    return is_correcting(file) and places[0].basis == "reference" and any(map(unsure, taken))
