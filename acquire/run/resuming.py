"""Making sure that new bands may join those of an earlier sitting."""

import logging

import numpy as np

from bandrig.acquire.averaged import take_average
from bandrig.acquire.checks.frames import BLACK_REFLECTANCE
from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Listener, ticker
from bandrig.acquire.exposure import set_exposure
from bandrig.acquire.run.conditions import differences, present_conditions, require_fitting
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.analysis.correction import Image, to_reflectance
from bandrig.analysis.errors import InputError
from bandrig.analysis.registration import measure_alignment
from bandrig.analysis.sampling import contrast, mismatch, thumbnail

log = logging.getLogger(__name__)

COMPARED_FRAMES = 4
COMPARED_BANDS = 3
MOVED_PX = 0.2
OTHER_PICTURE = 0.05
OTHER_LEVEL = 0.2
PLAIN = 0.02


def require_same_settings(rig: Rig, file: CaptureFile) -> None:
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


def require_unmoved(rig: Rig, file: CaptureFile, retaken: set[int], listener: Listener) -> tuple[float, float] | None:
    """Look again in a band that was taken, and refuse another picture.

    Returns the lamp's level over that in the earlier band and over that in the white, if they can be told.
    """
    results = file.results()
    takes = {index: take for index in file.bands if (take := file.take(index))}
    sound = [i for i, take in takes.items() if not (take.upset or (results and results[i].verdict == "fail"))]
    changes = []
    # The latest first, since a bump between earlier bands has been dealt with.
    for index in sorted(sound, key=lambda index: (index in retaken, -index))[:COMPARED_BANDS]:
        before, now = _look_again(rig, file, index, listener)
        gain, left = mismatch(thumbnail(before), thumbnail(now))
        found, name = measure_alignment(before, now), file.cube.names[index]
        if found and found.least_displacement_px(now.shape) > MOVED_PX:
            changes.append(f"has moved by {found.alignment.worst_px(now.shape):.1f} px since band {name}")
        elif not (left < OTHER_PICTURE and abs(gain - 1) < OTHER_LEVEL):
            # In a stopped capture no band has been judged, and the fault may be the band's.
            suspect = not results and (index in retaken or not np.nanmax(thumbnail(before)) > BLACK_REFLECTANCE)
            changes += [] if suspect else [f"looks different than in band {name}"]
        elif found or contrast(thumbnail(before)) > PLAIN:
            return gain, gain * (results[index].lamp_level if results else takes[index].lamp_level or 1.0)
    if changes:
        bad_band = "" if results else " If that band was itself bad, add --retake with its name."
        raise InputError(
            f"The object {changes[0]} of {file.path}, which is left as it was. "
            f"Put the object and the lamp back exactly, or capture a new cube.{bad_band}"
        )
    if takes:
        log.info("The earlier bands show too little detail to tell whether the object has moved.")
    return None


def _look_again(rig: Rig, file: CaptureFile, index: int, listener: Listener) -> tuple[Image, Image]:
    """A band as it was and as it is, both without the shading that would stay put if the object moved."""
    band, raw = rig.file.spec.bands[index], file.raw(index)
    rig.select(band)
    set_exposure(rig, raw.take.exposure_ms)
    with rig.lighting.lit(band):
        taken = take_average(rig, min(raw.take.frames, COMPARED_FRAMES), ticker(listener, "comparing", band.name))
    before, now = raw.average.mean, taken.average.mean
    if file.references is None:
        return before, now
    dark, white, flags = file.references.images(index)
    pair = [to_reflectance(each, dark, white, np.copy(flags), own_dark=raw.own_dark)[0] for each in (before, now)]
    return pair[0], pair[1]
