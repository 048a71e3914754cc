"""The capture that a resume or a retake continues."""

from dataclasses import dataclass
from pathlib import Path

from bandrig.acquire.run.destination import Destination
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import Session
from bandrig.analysis.errors import InputError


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


def with_details(session: Session, details: dict[str, str]) -> Session:
    """The session with the details of a later sitting added to its own."""
    added = {key: text for key, text in details.items() if text not in getattr(session, key)}
    return session.model_copy(update={key: f"{getattr(session, key)}\n{text}".strip() for key, text in added.items()})
