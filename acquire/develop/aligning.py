"""What a capture's file knows of where each band lies, before the object's own picture is asked."""

from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.analysis.registration import Alignment, Known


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
