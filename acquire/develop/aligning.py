"""What a capture's file knows of where each band lies, before the object's own picture is asked."""

import math

from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import Take
from bandrig.analysis.registration import Alignment, Known

SWAY = 4.5
"""Standard errors of a band's mean place. A table sways slowly, so its frames are not quite independent."""
STILL_PX = 0.15


def is_correcting(file: CaptureFile) -> bool:
    """Whether its bands are resampled. Counts stay as the camera gave them."""
    return file.references is not None and file.session.registration != "none"


def on_target(file: CaptureFile, band: int) -> Known | None:
    """A band's place by the target that was taken after the object, or else with the references."""
    logged = [shot.place for shot in file.shots.find("target", band).values() if shot.place]
    record = file.references.record if file.references else None
    return logged[-1] if logged else record.bands[band].on_target if record else None


def known_place(file: CaptureFile, band: int) -> Known | None:
    """Where a band's filter puts it, by the best evidence that the choice of registration allows."""
    session = file.session
    if band == 0 or not is_correcting(file):
        return None
    target = None if session.registration == "scene" else on_target(file, band)
    return target or (session.kept_places[band] if session.kept_places else None)


def sway_px(*takes: Take | None) -> float:
    """A bound on how far shake has left the mean places of these shots apart."""
    return SWAY * math.hypot(*(take.shake_px / math.sqrt(take.frames) for take in takes if take))


def has_other_lamp(file: CaptureFile, band: int) -> bool:
    """Whether a band that is aligned, and that a target can show, has another light or channel than the first."""
    first, own = (file.session.conditions.bands[index] for index in (0, band))
    lamps_differ = (first.light, first.channel) != (own.light, own.channel)
    return is_correcting(file) and lamps_differ and first.kind == own.kind == "reflectance"


def last_look(file: CaptureFile, band: int) -> Known | None:
    """How far the object had moved by the end of a band's sitting, if a last look has measured that."""
    take, looks = file.take(band), file.shots.find("last look", 0).values()
    places = [shot.place for shot in looks if take and shot.take.sitting == take.sitting]
    return places[-1] if places else None


def stood_still(look: Known) -> bool:
    """Whether a last look found the object where it had been."""
    return math.hypot(*look.alignment.shift_px) <= STILL_PX + look.uncertainty_px


def slide_of(file: CaptureFile, band: int) -> Known | None:
    """How far refocusing had slid the picture against the first band's, for a retake or by the focus drive."""
    sittings = [take.sitting if (take := file.take(index)) else 0 for index in (0, band)]
    first, own = (slide_in(file, sitting) for sitting in sittings)
    by_drive = Alignment(file.session.coverage.slid_px(band)) if file.session.coverage else Alignment()
    if first == own:
        return None if by_drive == Alignment() else Known(by_drive, 0, "captures")
    alignment = first.alignment.inverse().then(own.alignment).then(by_drive)
    return Known(alignment, first.uncertainty_px + own.uncertainty_px, "captures")


def slide_in(file: CaptureFile, sitting: int) -> Known:
    """How the picture had slid between the capture's first sitting and this one."""
    looks = (shot for shot in file.shots.records if shot.role == "second look" and shot.take.sitting == sitting)
    return next((shot.place for shot in looks if shot.place), Known(Alignment(), 0, "captures"))
