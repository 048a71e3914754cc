"""Capturing a cube."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from bandrig.acquire.capture.bands import Sitting, take_bands
from bandrig.acquire.capture.closing_white import take_closing_whites
from bandrig.acquire.capture.conditions import require_fitting
from bandrig.acquire.capture.destination import Destination
from bandrig.acquire.capture.drive_notes import noting_drives
from bandrig.acquire.capture.estimate import announce
from bandrig.acquire.capture.extent import Area, Stack, extent_of, require_possible
from bandrig.acquire.capture.last_look import take_last_look
from bandrig.acquire.capture.recipes import band_recipes, object_recipes, require_budget, still_to_take
from bandrig.acquire.capture.recording import recording
from bandrig.acquire.capture.result import CaptureResult, developed, finished, result_of
from bandrig.acquire.capture.resuming import find_earlier, look_again, require_same_settings
from bandrig.acquire.capture.saver import Saver
from bandrig.acquire.capture.session import Details, describe, new_session, with_details
from bandrig.acquire.capture.survey import lay_out_anew, needs_survey, surveyed
from bandrig.acquire.capture.target import keep_places, shown_by, take_missing_target
from bandrig.acquire.capture.tiles import at_main, composing_meanwhile, take_tiles
from bandrig.acquire.capture.whites import take_references
from bandrig.acquire.develop.checks.grading import findings
from bandrig.acquire.develop.checks.whites import checks_by_band
from bandrig.acquire.develop.composer import Composer
from bandrig.acquire.develop.places import is_whole
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.metering import meter
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.engine.shots import Listener, ignore
from bandrig.acquire.rig.file import RigLike
from bandrig.acquire.store.capture_file import CaptureFile, laid_out
from bandrig.acquire.store.coverage import Extent
from bandrig.acquire.store.records import Session
from bandrig.acquire.store.reference_store import stored_references
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike, refuse_replacing
from bandrig.analysis.series.threads import one_blas_thread

log = logging.getLogger(__name__)


@one_blas_thread()
def capture(
    rig: RigLike | Engine,
    output: PathLike | None = None,
    *,
    references: PathLike | None = None,
    object_id: str = "",
    operator: str = "",
    notes: str = "",
    fields: Mapping[str, str] | None = None,
    stack: Stack = None,
    area_mm: Area = None,
    autofocus: bool = False,
    resume: bool = False,
    retake: str | Sequence[str] = (),
    record: bool = False,
    force: bool = False,
    object_placed: bool = False,
    lit_before_s: float | Mapping[str, float] = 0.0,
    listener: Listener = ignore,
) -> CaptureResult:
    """Capture a cube, correct it and judge it. The light is off on every exit, and finished bands are kept.

    Args:
        rig: A rig file, its path, a shipped rig's name, or a rig that is open.
        output: The .h5 file to write. Without one, only the result's `cube` is kept, in memory.
        references: A file from `capture_references`, or "none" for counts. By default they are taken now.
        object_id: Stored with the cube, as are the `operator`'s name, the `notes` and the lab's own `fields`.
        stack: Merge planes of focus: "auto", or (from, to, step) in micrometres from where the focus was left.
        area_mm: The (width, height) of a mosaic, centred where the stage was left.
        autofocus: Find the focus first. A mosaic always does, for each tile.
        resume: Finish the capture in `output`, wherever it stopped.
        retake: The bands of `output` to take again. Their old takes are kept.
        record: Keep every frame beside `output`, with a rig file that replays them.
        force: Replace `output`, once the new cube is complete.
        object_placed: The object is on the stage already, so the operator is asked for it only after a white.
        lit_before_s: All the light that the object has had so far, as while focusing, or that of each light by name.
            It counts towards the budget and is stored. A resume or a retake takes the file's figure if that is larger.
        listener: Told of each frame. Raising `Cancelled` from it stops the capture.
    """
    names = [retake] if isinstance(retake, str) else list(retake)
    details = Details(object_id, operator, notes, fields or {})
    asked = extent_of(stack, area_mm, autofocus)
    source = None if references is None else "none" if references == "none" else str(Path(references).absolute())
    if output is None and (resume or names):
        raise InputError("A resume or a retake needs the `output` of the earlier capture.")
    if record and (output is None or resume or names):
        raise InputError("Only a whole, new capture can be recorded, and it needs an `output` to lie beside.")
    with ExitStack() as exits:
        destination = Destination(Path(output or Path(exits.enter_context(tempfile.TemporaryDirectory()), "cube.h5")))
        refuse_replacing(destination.path, [references])
        deliver = exits.enter_context(destination.claimed(may_exist=force or resume or bool(names)))
        earlier = find_earlier(destination, resume, object_id, source) if resume or names else None
        if names and not (earlier and earlier.begun):
            raise InputError(f"{output} holds no band to retake. Check the path, or capture it without --retake.")
        engine = exits.enter_context(open_rig(rig))
        refuse_replacing(destination.path, engine.file.inputs)
        if record:
            exits.enter_context(recording(engine, destination.path, source or "own", force))
        had_s = lit_before_s if isinstance(lit_before_s, Mapping) else {engine.file.spec.bands[0].light: lit_before_s}
        if earlier and earlier.begun and asked not in (Extent(), earlier.session.asked):
            raise InputError(
                f"{output} keeps the --stack, --area-mm and --autofocus that it began with. Leave them out."
            )
        exits.enter_context(noting_drives(engine.motion, destination.path, resuming=earlier is not None))
        if earlier and earlier.begun:
            result = _continue(engine, destination, names, details, had_s, listener)
        else:
            session = new_session(engine, source or (earlier.session.references if earlier else "own"))
            session = with_details(with_details(session, Details.of(earlier.session)) if earlier else session, details)
            session = session.model_copy(
                update={"asked": earlier.session.asked if earlier and asked == Extent() else asked}
            )
            require_possible(engine, session)
            path = earlier.path if earlier else destination.for_new
            result = _begin(engine, path, session, had_s, object_placed, listener)
        assert result.path
        deliver(result.path)
        return replace(result, path=destination.path) if output else result.in_memory()


def _begin(
    engine: Engine, path: Path, session: Session, had_s: Mapping[str, float], placed: bool, listener: Listener
) -> CaptureResult:
    with ExitStack() as stack:
        stored, record = None, None
        if session.references not in ("own", "none"):
            stored, record = stack.enter_context(stored_references(session.references))
            require_fitting(record, session.references, session.conditions, engine.now_s(), engine.file.spec.references)
        with laid_out(path, describe(engine.file, session), session, engine.file.text, record):
            pass
        writing = stack.enter_context(ExitStack())
        file = writing.enter_context(_writing(path, fresh=True))
        saver = stack.enter_context(Saver())
        # A window may light the object while it asks for the white.
        with engine.running(listener, had_s) as so_far:
            if file.references is None:
                _meter_on_white(engine, file)
            elif stored is None:
                record = take_references(engine, file.references, object_follows=True)
        if record and (failures := findings(checks_by_band(record), "fail")):
            raise InputError("\n".join(["The references have failed, so the object is not lit.", *failures]))
        # The white of the references, or the last object, may still be there.
        engine.shown_unsure |= engine.attended and not placed
        with engine.running(listener, so_far.by_light_s) as dose:
            if needs_survey(engine, session.asked):
                session, pixel_size_um = surveyed(engine, file, record, stored or file.references)
                writing.close()
                lay_out_anew(path, session, pixel_size_um, dose, record)
                file = writing.enter_context(_writing(path))
            if stored and file.references:
                saver.submit(partial(file.references.copy_from, stored))
            return _complete(Sitting(0, engine, dose, file, record, saver), listener)


def _meter_on_white(engine: Engine, file: CaptureFile) -> None:
    """For a cube of counts, meter the bands that have no exposure. Someone must be there to place the white."""
    if engine.attended and engine.camera_state().exposure_range_ms:
        for recipe in (
            each for each in band_recipes(engine.file.spec) if each.exposure_ms is None and not each.on_object
        ):
            exposure_ms = meter(engine, recipe.shot("white"), engine.file.white_reflectances[recipe.bands[0]])
            for index in recipe.bands:
                file.write_exposure(index, exposure_ms)


def _continue(
    engine: Engine,
    destination: Destination,
    retake: list[str],
    details: Details,
    had_s: Mapping[str, float],
    listener: Listener,
) -> CaptureResult:
    path = destination.latest
    assert path is not None
    with ExitStack() as stack, CaptureFile(path) as old:
        if old.cube.status == "complete" and not retake:
            log.info("%s is complete already.", path)
            return result_of(old)
        for name in retake:
            if name not in old.cube.names:
                raise InputError(f"{path} has no band {name!r}. {suggest(name, old.cube.names)}")
        require_same_settings(engine, old)
        had_s = {name: max(had_s.get(name, 0.0), lit_s) for name, lit_s in old.lit_by_light_s.items()}
        dose = stack.enter_context(engine.running(listener, had_s))
        record = old.references.record if old.references else None
        recipes = object_recipes(engine.file.spec, old, record)
        plan = still_to_take(recipes, old, {old.cube.names.index(name) for name in retake})
        by_hand, more = old.session.coverage and old.session.coverage.by_hand, bool(plan) or not is_whole(old)
        if by_hand and plan:
            log.info("Moves by hand cannot be repeated exactly, so all the bands are taken again.")
            plan = recipes
        require_budget(plan, dose)
        retaken = {index for recipe in plan for index in recipe.bands if old.take(index)}
        # With nothing but its closing white to come, the last sitting goes on.
        number, session = old.last_sitting + more, with_details(old.session, details)
        looks = (
            look_again(engine, old, at_main(recipes, session.coverage), retaken, number) if more and not by_hand else []
        )
        if retaken or session != old.session or not old.shots.can_grow:
            path = destination.for_new
            with laid_out(path, old.cube, session, old.rig_text, record) as new:
                new.inherit(old, retaken)
                if new.references and old.references:
                    new.references.copy_from(old.references)
        old.close()
        with _writing(path) as file, Saver() as saver:
            for look, picture in looks:
                file.shots.append(look, sample=picture)
            return _complete(Sitting(number, engine, dose, file, record, saver), listener)


def _complete(sitting: Sitting, listener: Listener) -> CaptureResult:
    """Take what the file lacks, and finish it."""
    engine, file = sitting.engine, sitting.file
    recipes = object_recipes(engine.file.spec, file, sitting.references)
    plan = at_main(still_to_take(recipes, file), file.session.coverage)
    announce(engine, file, recipes, sitting.dose)
    for recipe in plan:
        engine.motion.check(recipe.pose.axes)
    try:
        developer = take_bands(sitting, plan)
        if isinstance(developer, Composer):
            take_tiles(sitting, recipes, developer)
        elif plan:
            take_last_look(sitting, at_main(recipes, file.session.coverage)[0], developer)
    finally:
        # The light of a band that was cut short counts too.
        with suppress(Exception):
            sitting.saver.wait()
        file.lit_by_light_s = sitting.dose.by_light_s
    with composing_meanwhile(developer):
        take_closing_whites(sitting, recipes, developer, listener)
    # A white that has been mended may change what the scene shows of a band's place.
    developer = developed(file, listener, developer)
    take_missing_target(engine, file, recipes, developer)
    file.lit_by_light_s = sitting.dose.by_light_s
    result = finished(file, listener, developer)
    if result.verdict != "fail":
        keep_places(engine, file.session.conditions, shown_by(file, developer))
    return result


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
            kept = "what has been taken" if file.session.composed else f"{taken} of {len(file.bands)} bands"
            error.add_note(f"{path} keeps {kept}. Give --resume to finish it.")
        elif fresh:
            path.unlink(missing_ok=True)
        raise
