"""Capturing a cube."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from bandrig.acquire.checks.grading import findings
from bandrig.acquire.checks.references import checks_by_band
from bandrig.acquire.engine.opening import Rig, open_rig
from bandrig.acquire.events import Listener, ignore
from bandrig.acquire.references import take_references
from bandrig.acquire.result import CaptureResult, result_of
from bandrig.acquire.rig.file import RigLike
from bandrig.acquire.run.closing_white import with_closing_white
from bandrig.acquire.run.conditions import require_fitting
from bandrig.acquire.run.destination import Destination
from bandrig.acquire.run.earlier import find_earlier, with_details
from bandrig.acquire.run.plan import make_plan, meter_on_white
from bandrig.acquire.run.resuming import require_same_settings, require_unmoved
from bandrig.acquire.run.starting import describe, laid_out, new_session
from bandrig.acquire.run.taking import Saver, Sitting, take_bands
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import ReferenceSet, Session
from bandrig.acquire.store.references import stored_references
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike, refuse_replacing

log = logging.getLogger(__name__)


def capture(
    rig: RigLike | Rig,
    output: PathLike | None = None,
    *,
    references: PathLike | None = None,
    object_id: str = "",
    operator: str = "",
    notes: str = "",
    resume: bool = False,
    retake: str | Sequence[str] = (),
    force: bool = False,
    object_placed: bool = False,
    lit_before_s: float = 0.0,
    listener: Listener = ignore,
) -> CaptureResult:
    """Capture a cube, correct it and judge it. The light is off on every exit, and finished bands are kept.

    Args:
        rig: A rig file, its path, a shipped rig's name, or a rig that is open.
        output: The .h5 file to write. Without one, only the result's `cube` is kept, in memory.
        references: A file from `capture_references`, or "none" for counts. By default they are taken now.
        object_id: Stored with the cube, as are the `operator`'s name and the `notes`.
        resume: Finish the capture in `output`, wherever it stopped.
        retake: The bands of `output` to take again. Their old takes are kept.
        force: Replace `output`, once the new cube is complete.
        object_placed: The object is on the stage already, so the operator is asked for it only after a white.
        lit_before_s: All the light that the object has had so far, as while focusing. It counts towards the budget
            and is stored. A resume or a retake takes the file's own figure if that is larger.
        listener: Told of each frame. Raising `Cancelled` from it stops the capture.
    """
    names = [retake] if isinstance(retake, str) else list(retake)
    details = {"object_id": object_id, "operator": operator, "notes": notes}
    source = None if references is None else "none" if references == "none" else str(Path(references).absolute())
    with ExitStack() as stack:
        if output is None and (resume or names):
            raise InputError("A resume or a retake needs the `output` of the earlier capture.")
        scratch = None if output else Path(stack.enter_context(tempfile.TemporaryDirectory())) / "cube.h5"
        destination = Destination(Path(output or scratch or ""))
        refuse_replacing(destination.path, [references])
        destination.check(may_exist=force or resume or bool(names))
        earlier = find_earlier(destination, resume, object_id, source) if resume or names else None
        if names and not (earlier and earlier.begun):
            raise InputError(f"{output} holds no band to retake. Check the path, or capture it without --retake.")
        opened = stack.enter_context(open_rig(rig))
        if earlier and earlier.begun:
            result = _continue(opened, destination, names, details, lit_before_s, listener)
        else:
            if earlier:
                details = {key: text or getattr(earlier.session, key) for key, text in details.items()}
                source = source or earlier.session.references
            session = new_session(opened, source or "own", **details)
            path = earlier.path if earlier else destination.for_new
            result = _begin(opened, path, session, lit_before_s, object_placed, listener)
        destination.deliver(result.path)
        result = replace(result, path=destination.path)
        if scratch:
            result.cube  # noqa: B018 (read while the file is there)
        return result


def _begin(rig: Rig, path: Path, session: Session, had_s: float, placed: bool, listener: Listener) -> CaptureResult:
    with ExitStack() as stack:
        stored, record = None, None
        if session.references not in ("own", "none"):
            stored, record = stack.enter_context(stored_references(session.references))
            require_fitting(record, session.references, session.conditions, rig.now_s(), rig.file.spec.references)
        with laid_out(path, describe(rig, session), session, rig.file.text):
            pass
        file = stack.enter_context(_writing(path, fresh=True))
        saver = stack.enter_context(Saver())
        if file.references is None:
            meter_on_white(rig, file, listener)
        elif stored:
            saver.submit(partial(file.references.copy_from, stored))
        else:
            record = take_references(rig, file.references, listener, object_follows=True)
        for line in findings(checks_by_band(record), "fail") if record else ():
            log.warning("The references will fail this capture: %s", line)
        # The white of the references, or the last object, may still be there.
        rig.shown_unsure |= rig.attended and not placed
        return _complete(rig, file, record, Sitting(rig.object_lit_s - had_s, had_s), saver, listener)


def _continue(
    rig: Rig, destination: Destination, retake: list[str], details: dict[str, str], had_s: float, listener: Listener
) -> CaptureResult:
    path = destination.latest
    assert path is not None
    with CaptureFile(path) as old:
        if old.cube.status == "complete" and not retake:
            log.info("%s is complete already.", path)
            return result_of(old)
        for name in retake:
            if name not in old.cube.names:
                raise InputError(f"{path} has no band {name!r}. {suggest(name, old.cube.names)}")
        retaken = {old.cube.names.index(name) for name in retake}
        require_same_settings(rig, old)
        record = old.references.record if old.references else None
        had_s = max(had_s, old.lit_s)
        sitting = Sitting(rig.object_lit_s - had_s, had_s)
        if make_plan(rig.file.spec, old, record, had_s, retaken):
            rig.place("object")
            sitting = Sitting(sitting.lit_from_s, had_s, *require_unmoved(rig, old, retaken, listener) or ())
        session = with_details(old.session, details)
        if retaken or session != old.session:
            path = destination.for_new
            with laid_out(path, old.cube, session, old.rig_text) as new:
                new.inherit(old, retaken)
                if new.references and old.references:
                    new.references.copy_from(old.references)
    with _writing(path) as file, Saver() as saver:
        return _complete(rig, file, record, sitting, saver, listener)


def _complete(
    rig: Rig, file: CaptureFile, record: ReferenceSet | None, sitting: Sitting, saver: Saver, listener: Listener
) -> CaptureResult:
    plan = make_plan(rig.file.spec, file, record, sitting.had_s)
    if plan:
        rig.place("object")
    try:
        developer = take_bands(rig, file, plan, sitting, saver, listener)
    finally:
        # The light of a band that was cut short counts too.
        with suppress(Exception):
            saver.wait()
        file.lit_s = rig.object_lit_s - sitting.lit_from_s
    with_closing_white(rig, file, developer, sitting.lamp_level, listener).finish()
    return result_of(file)


@contextmanager
def _writing(path: Path, fresh: bool = False) -> Iterator[CaptureFile]:
    """The open file. Whatever stops the capture also tells the user what is left of it."""
    taken, lit_s = 0, 0.0
    try:
        with CaptureFile(path, writing=True, fresh=fresh) as file:
            try:
                yield file
            finally:
                taken, lit_s = sum(file.take(index) is not None for index in file.bands), file.lit_s
    except BaseException as error:
        if taken or lit_s:
            error.add_note(f"{path} keeps {taken} of {len(file.bands)} bands. Give --resume to finish it.")
        elif fresh:
            path.unlink(missing_ok=True)
        raise
