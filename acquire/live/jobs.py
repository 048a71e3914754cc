"""The references and the captures of a live session. They run on its device thread."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from bandrig.acquire.capture.conditions import present_conditions, require_fitting
from bandrig.acquire.capture.destination import Destination
from bandrig.acquire.capture.references import ReferenceResult, capture_references, read_references
from bandrig.acquire.capture.result import Judged, result_of
from bandrig.acquire.capture.run import capture
from bandrig.acquire.engine.shots import Event, Listener
from bandrig.acquire.live.naming import free_path
from bandrig.acquire.live.state import LiveFrame, ObjectCapture
from bandrig.acquire.live.station import Station
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.analysis.errors import InputError
from bandrig.drivers.errors import Cancelled


def take_references(station: Station, folder: Path) -> None:
    """Store new references in the folder, and hold them."""
    path = free_path(folder, f"references-{datetime.now():%Y%m%d-%H%M}")
    taken = capture_references(station.rig, path, listener=listener_for(station))
    station.board.update(references=taken, misfit="", correction="stored")


def load_references(station: Station, path: Path) -> None:
    """Hold stored references. If the file is unreadable, those held before stay."""
    hold_references(station, read_references(path.absolute()))


def hold_references(station: Station, references: ReferenceResult) -> None:
    """Put references on the board, with the reason if they do not fit the rig as it is now."""
    rig, misfit = station.opened, "The rig is not connected."
    try:
        if rig:
            now = present_conditions(rig)
            require_fitting(references.record, references.path.name, now, rig.now_s(), rig.file.spec.references)
            misfit = ""
    except InputError as error:
        misfit = str(error)
    station.board.update(references=references, misfit=misfit)


def find_references(station: Station, folder: Path) -> ReferenceResult | None:
    """The newest references that the window has stored in the folder for the present set-up."""
    for path in sorted(folder.glob("references-*.h5"), key=lambda each: each.stat().st_mtime, reverse=True):
        with suppress(InputError):
            if (found := read_references(path)).record.conditions.setup == station.board.state.rig.spec.setup.name:
                return found
    return None


def capture_anew(station: Station, folder: Path, object_id: str, operator: str, notes: str) -> None:
    """Capture the present object into a file of its own."""
    state = station.board.state
    if state.obstacle:
        raise InputError(state.obstacle)
    stored = state.references.path if state.references else None
    references = {"stored": stored, "own": None, "none": "none"}[state.correction]
    path = free_path(folder, object_id)
    station.board.update(judged=())
    try:
        capture(
            station.rig,
            path,
            references=references,
            object_id=object_id,
            operator=operator,
            notes=notes,
            stack=state.stack,
            area_mm=state.area_mm,
            object_placed=True,
            lit_before_s=station.lit_by_light_s,
            listener=listener_for(station),
        )
    finally:
        _look_at(station, path)


def capture_more(station: Station, retake: Sequence[str]) -> None:
    """Finish the present object's capture, taking these bands again."""
    earlier = station.board.state.capture
    if earlier is None:
        raise InputError("This object has no capture to continue.")
    if Destination(earlier.path).latest is None:
        station.board.update(capture=None)
        raise InputError(f"{earlier.path} has been moved or deleted. Capture the object again.")
    try:
        station.board.update(judged=())
        listener = listener_for(station)
        capture(
            station.rig,
            earlier.path,
            resume=True,
            retake=retake,
            lit_before_s=station.lit_by_light_s,
            listener=listener,
        )
    finally:
        _look_at(station, earlier.path)


def _look_at(station: Station, path: Path) -> None:
    """Say what is on the disk, which alone tells how far a capture has come."""
    if latest := Destination(path).latest:
        with CaptureFile(latest) as file:
            taken = tuple(file.cube.names[index] for index in file.bands if file.take(index))
            result = result_of(file) if latest == path and file.cube.status == "complete" else None
        station.board.update(capture=ObjectCapture(path, taken, result), **({"judged": ()} if result else {}))


def listener_for(station: Station) -> Listener:
    """One that shows a job's progress and frames, and stops it when asked."""
    board, full_scale = station.board, station.rig.camera_state().full_scale

    def listen(event: Event) -> None:
        if board.stopped:
            raise Cancelled("Stopped.")
        # A simulated rig captures on its own time, however long the arithmetic takes.
        station.pace.restart()
        board.update(progress=(event.task, event.done, event.total))
        if isinstance(event, Judged):
            board.update(judged=event.bands)
        if event.frame is not None and event.phase not in ("dark", "linearity"):
            board.update(picture=LiveFrame(event.frame, event.band, full_scale))
        station.publish()

    return listen
