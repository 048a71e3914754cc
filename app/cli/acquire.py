"""`bandrig acquire`."""

from typing import Annotated

from cyclopts import Parameter

from bandrig.acquire.capture.destination import Destination
from bandrig.acquire.capture.run import capture
from bandrig.acquire.engine.opening import open_rig
from bandrig.cli.capturing import NoReport, progress_listener, show_capture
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
    resume: bool = False,
    retake: tuple[str, ...] = (),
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
        resume: Finish this output's capture, wherever it stopped.
        retake: Take this band of the output again, and keep the old take. It may be repeated.
    """
    Destination(output).check(may_exist=force or resume or bool(retake))
    report = None if no_report else report_beside(output, force)
    with open_rig(rig, rehearse=rehearse) as opened, progress_listener() as listener:
        result = capture(
            opened,
            output,
            references=references,
            object_id=object_id,
            operator=operator,
            notes=notes,
            fields=lab_fields(fields),
            stack=stack,
            area_mm=area_mm,
            autofocus=autofocus,
            resume=resume,
            retake=retake,
            force=force,
            listener=listener,
        )
    return show_capture(result, report, as_json)
