"""Making sure that new bands may join those of an earlier sitting."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandrig.acquire.capture.closing_white import level_frames, will_show_white
from bandrig.acquire.capture.conditions import differences, present_conditions, require_fitting
from bandrig.acquire.capture.destination import Destination
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.develop.aligning import is_correcting, slide_in
from bandrig.acquire.develop.checks.frames import BLACK_REFLECTANCE
from bandrig.acquire.develop.lamp import OTHER_PICTURE
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import LoggedShot, Session
from bandrig.analysis.errors import InputError
from bandrig.analysis.frames.correction import Image, to_reflectance
from bandrig.analysis.frames.sampling import contrast, mismatch, sample, thumbnail
from bandrig.analysis.registration import Alignment, Known, Measurement, align, measure_alignment
from bandrig.analysis.registration.placing import LIMIT_PX

log = logging.getLogger(__name__)

COMPARED_FRAMES = 4
COMPARED_BANDS = 3
MOVED_PX = 0.2
SLIDE_PX = 8.0
"""Refocusing for a retake slides the picture, as on a stereoscope's slanted path. So much is taken out again."""
OTHER_LEVEL = 0.2
PLAIN = 0.02


@dataclass(frozen=True)
class Earlier:
    """`begun` says whether it got as far as the object. If not, there is nothing in it to keep."""

    path: Path
    session: Session
    begun: bool


def find_earlier(destination: Destination, resume: bool, object_id: str, references: str | None) -> Earlier | None:
    """The latest capture of this name, refusing one that is not what the user means."""
    path = destination.latest
    if path is None:
        return None
    with CaptureFile(path) as file:
        session, referenced = file.session, file.references is None or file.references.record is not None
        begun = referenced and (file.lit_s > 0 or any(file.take(index) for index in file.bands))
    if path != destination.path and not resume:
        raise InputError(f"{path} is still unfinished. Add --resume to finish it too, or delete it to abandon it.")
    if object_id and session.object_id not in ("", object_id):
        raise InputError(f"{path} is of the object {session.object_id!r}, not {object_id!r}.")
    if begun and references not in (None, session.references):
        raise InputError(
            f"{path} keeps the references that it began with ({session.references}). Leave out --references; "
            "`bandrig correct` applies others."
        )
    return Earlier(path, session, begun)


def require_same_settings(rig: Engine, file: CaptureFile) -> None:
    """Refuse a rig that is not set as it was, and references that have grown too old."""
    spec, session, now = rig.file.spec, file.session, present_conditions(rig)
    found = list(differences(session.conditions, now, file.exposures_ms, spec.references))
    frames = tuple(band.frames or spec.frames for band in spec.bands)
    if len(frames) == len(session.frames) and frames != session.frames:
        found.append(f"the frames of each band were {list(session.frames)} and are now {list(frames)}")
    if found:
        raise InputError(
            f"{file.path} was begun with other settings: {'; '.join(found)}. Restore them, or capture a new cube."
        )
    if file.references and (record := file.references.record):
        require_fitting(record, file.path, now, rig.now_s(), spec.references)


def look_again(
    engine: Engine, file: CaptureFile, recipes: list[BandRecipe], retaken: set[int], sitting: int
) -> list[tuple[LoggedShot, Image]]:
    """Look at the object in bands that were taken, and refuse another picture. Returns the shots, to be logged.

    A band that never got its closing white is always looked at, which ties its lamp to this sitting's white.
    """
    results, record = file.results(), file.references.record if file.references else None
    takes = {
        index: take for index in file.bands if (take := file.take(index)) and file.cube.kinds[index] != "luminescence"
    }
    looks: dict[int, tuple[LoggedShot, Image]] = {}

    def look(index: int) -> Image:
        recipe = next(each for each in recipes if index in each.bands)
        frames = level_frames(recipe, record) if record else min(recipe.frames, COMPARED_FRAMES)
        taken = engine.take(shot := recipe.shot("object", "comparing", frames))
        parts, take = recipe.split(taken.average), take_record(shot, taken, sitting)
        for band, part in parts.items():
            looks[band] = LoggedShot(role="second look", band=band, take=take), sample(part.mean)
        return parts[index].mean

    sound = [i for i, take in takes.items() if not (take.upset or (results and results[i].verdict == "fail"))]
    changes = []
    # The latest first, since a bump between earlier bands has been dealt with.
    for index in sorted(sound, key=lambda index: (index in retaken, -index))[:COMPARED_BANDS]:
        before, now = unshaded(file, index, look(index))
        found, name = measure_alignment(before, now), file.cube.names[index]
        moved = found if found and found.least_displacement_px(now.shape) > MOVED_PX else None
        slid = moved if moved and retaken and is_correcting(file) and _is_slide(moved, now.shape) else None
        gain, left = mismatch(thumbnail(before), thumbnail(_slid_back(now, slid) if slid else now))
        if moved and not slid:
            changes.append(f"has moved by {moved.alignment.worst_px(now.shape):.1f} px since band {name}")
        elif not (left < OTHER_PICTURE and abs(gain - 1) < OTHER_LEVEL):
            # In a stopped capture no band has been judged, and the fault may be the band's.
            suspect = not results and (index in retaken or not np.nanmax(thumbnail(before)) > BLACK_REFLECTANCE)
            changes += [] if suspect else [f"looks different than in band {name}"]
        elif found or contrast(thumbnail(before)) > PLAIN:
            slide = slide_in(file, takes[index].sitting)
            if slid:
                slide = Known(
                    slide.alignment.then(slid.alignment), slide.uncertainty_px + slid.uncertainty_px, "captures"
                )
            if slide.alignment != Alignment():
                looks[index] = looks[index][0].model_copy(update={"place": slide}), looks[index][1]
            break
    else:
        if changes:
            bad_band = "" if results else " If that band was itself bad, add --retake with its name."
            raise InputError(
                f"The object {changes[0]} of {file.path}, which is left as it was. "
                f"Put the object and the lamp back exactly, or capture a new cube.{bad_band}"
            )
        if takes:
            log.info("The earlier bands show too little detail to tell whether the object has moved.")
    for index, take in takes.items() if will_show_white(engine, file.session) else ():
        closed = any(each.take.sitting >= take.sitting for each in file.shots.find("closing white", index).values())
        if not (closed or index in retaken or index in looks):
            look(index)
    return list(looks.values())


def _is_slide(moved: Measurement, shape: tuple[int, ...]) -> bool:
    return moved.edge_uncertainty_px <= LIMIT_PX and moved.alignment.worst_px(shape) <= SLIDE_PX


def _slid_back(picture: Image, slid: Measurement) -> Image:
    back, outside = align(picture, slid.alignment)
    return np.where(outside, np.float32(np.nan), back)


def unshaded(file: CaptureFile, index: int, now: Image) -> tuple[Image, Image]:
    """A band as it was and as it is, both without the shading that would stay put if the object moved."""
    raw = file.raw(index)
    before = raw.average.mean
    if file.references is None:
        return before, now
    dark, white, flags = file.references.images(index)
    pair = [to_reflectance(each, dark, white, np.copy(flags), own_dark=raw.own_dark)[0] for each in (before, now)]
    return pair[0], pair[1]
