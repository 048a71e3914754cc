"""`bandrig acquire`."""

from typing import Annotated, Any

from cyclopts import Parameter

from bandrig.acquire.capture.destination import Destination
from bandrig.acquire.capture.run import capture
from bandrig.acquire.capture.series import capture_series, seconds
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import load_rig
from bandrig.acquire.rig.setups import with_setup
from bandrig.analysis.errors import InputError
from bandrig.cli.capturing import NoReport, SetupName, progress_listener, show_capture, show_series
from bandrig.cli.common import Fields, Force, Json, Output, Rehearse, RigName, lab_fields
from bandrig.report.beside import report_beside


def command(
    rig: RigName,
    *,
    output: Output,
    references: str | None = None,
    object_id: Annotated[str, Parameter(name="--object")] = "",
    operator: str = "",
    notes: str = "",
    fields: Fields = None,
    stack: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    area_mm: str | None = None,
    autofocus: bool = False,
    setup: SetupName = None,
    repeat: int | None = None,
    every: str | None = None,
    expose: str | None = None,
    resume: bool = False,
    retake: tuple[str, ...] = (),
    record: bool = False,
    rehearse: Rehearse = False,
    no_report: NoReport = False,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Capture a cube, judge it and write its report. The exit status is 3 if the verdict is fail.

    Args:
        output: The .h5 file to write.
        references: A file from `bandrig references`, or `none` for counts. By default they are taken now.
        object_id: The object's number or name.
        operator: Who takes the cube.
        notes: Anything else to store with the cube.
        stack: Merge planes of focus: `auto`, or FROM:TO:STEP in µm from where you left the focus.
        area_mm: Capture a mosaic of WIDTHxHEIGHT, such as 20x15, centred where you left the stage.
        autofocus: Find the focus first. A mosaic always does, for each tile.
        repeat: Capture the object this many times where it lies, as NAME-01.h5 and so on, for `bandrig compare`.
        every: The time from one of those captures to the next, as 30s, 10min or 1.5h.
        expose: A band whose light stays on between them, for a fading test.
        resume: Finish this output's capture, wherever it stopped.
        retake: Take this band of the output again, and keep the old take. It may be repeated.
        record: Keep every frame in NAME.frames.h5, with the rig file NAME.replay.yaml that replays them.
    """
    file = with_setup(load_rig(rig), setup)
    options: dict[str, Any] = {"references": references, "object_id": object_id, "operator": operator, "notes": notes}
    options |= {
        "fields": lab_fields(fields),
        "stack": stack,
        "area_mm": area_mm,
        "autofocus": autofocus,
        "force": force,
    }
    if repeat is not None:
        if resume or retake or record:
            raise InputError("A series cannot be resumed, retaken or recorded. Do that without --repeat.")
        with open_rig(file, rehearse=rehearse) as opened, progress_listener() as listener:
            results = capture_series(
                opened, output, repeat, seconds(every or "0"), expose=expose, listener=listener, **options
            )
        return show_series(results, not no_report, force, as_json)
    if every or expose:
        raise InputError("--every and --expose belong to a series. Give --repeat with the number of captures.")
    Destination(output).check(may_exist=force or resume or bool(retake))
    report = None if no_report else report_beside(output, force)
    with open_rig(file, rehearse=rehearse) as opened, progress_listener() as listener:
        result = capture(opened, output, resume=resume, retake=retake, record=record, listener=listener, **options)
    return show_capture(result, report, as_json)
