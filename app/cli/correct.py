"""`bandrig correct`."""

from dataclasses import replace
from pathlib import Path

from bandrig.acquire.capture.correct import correct
from bandrig.acquire.store.records import Registration
from bandrig.analysis.errors import InputError
from bandrig.analysis.imported.correction import correct_imported
from bandrig.cli.capturing import NoReport, progress_listener, show_capture
from bandrig.cli.common import BAD_CAPTURE, Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.report.beside import report_beside


def command(
    cube: Path,
    *,
    output: Output,
    references: str | None = None,
    registration: Registration | None = None,
    white: Path | None = None,
    dark: Path | None = None,
    white_dark: str | None = None,
    white_reflectance: float | Path | None = None,
    full_scale: float | None = None,
    reading: CubeOptions = AS_STORED,
    no_report: NoReport = False,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Redo a capture's correction from its raw data, or apply a dark and a white to a cube from other software.

    Args:
        cube: A capture or, with --white, a cube of counts in any format.
        output: The cube to write: an .h5 file or, with --white, any format of `bandrig convert`.
        references: For a capture, another file from `bandrig references`, or `none` for counts.
        registration: For a capture, how to align its bands.
        white: The white of a cube from other software. One with another number of rows is averaged as a line scan.
            `FILE#NAME` picks an array of a MAT file, and `FOLDER#PATTERN` some images of a folder.
        dark: Its dark, for each band or as one image. Leave it out only if it has been subtracted from both.
        white_dark: The white's own dark, if it had another exposure, or `none` if that has been subtracted from it.
        white_reflectance: What the white tile reflects: a fraction, or a file with its certified curve.
        full_scale: With --white, the count at which the camera saturates, where the files do not show it.
    """
    if white is None:
        if dark or white_dark or full_scale or reading != AS_STORED:
            raise InputError(
                "--dark, --full-scale and the reading options are for a cube from other software. Give its --white too."
            )
        report = None if no_report else report_beside(output, force)
        with progress_listener() as listener:
            result = correct(
                cube,
                output,
                references=references,
                registration=registration,
                white_reflectance=white_reflectance,
                force=force,
                listener=listener,
            )
        return show_capture(result, report, as_json)
    if references or registration:
        raise InputError("--references and --registration redo a capture from its raw data. Leave out --white.")
    with progress_bar() as progress:
        done = correct_imported(
            cube,
            output,
            white=white,
            dark=dark,
            white_dark=white_dark,
            white_reflectance=white_reflectance,
            full_scale=full_scale,
            force=force,
            progress=progress,
            **reading.keywords(),
        )
    # The findings have been logged.
    lines = [f"Wrote {done}, as reflectance.", *replace(done.provenance, findings=()).lines()]
    show(as_json, vars(done) | {"quantity": "reflectance", "verdict": done.verdict}, "\n".join(lines))
    return BAD_CAPTURE if done.verdict == "fail" else 0
