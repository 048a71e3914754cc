"""What the commands that capture or judge a cube share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from bandrig.acquire.develop.checks.grading import findings, unchecked_names
from bandrig.analysis.provenance import worst
from bandrig.cli.common import BAD_CAPTURE, progress_bar, show, text_table
from bandrig.report.beside import drop_report_beside, report_beside

if TYPE_CHECKING:
    from bandrig.acquire.capture.references import ReferenceResult
    from bandrig.acquire.capture.result import CaptureResult
    from bandrig.acquire.engine.shots import Listener
    from bandrig.acquire.store.records import Check

NoReport = Annotated[bool, Parameter(name="--no-report", help="Do not write the HTML report beside the cube.")]
SetupName = Annotated[str | None, Parameter(help="The one of the rig file's `setups` that the zoom stands at.")]


@contextmanager
def progress_listener() -> Iterator[Listener]:
    """A listener that shows a run's progress."""
    with progress_bar() as progress:
        yield lambda event: progress(event.task, event.done, event.total)


def unchecked_line(checks: Mapping[str, Sequence[Check]]) -> list[str]:
    """The line that names what was not checked, if anything."""
    names = unchecked_names(checks)
    return [f"Not checked: {', '.join(names)}. That is no warning."] if names else []


def capture_data(result: CaptureResult) -> dict[str, Any]:
    """A capture's result for --json."""
    session = result.session
    return {
        "verdict": result.verdict,
        "bands": [band.model_dump() for band in result.bands],
        "lit_s": result.lit_s,
        "simulated": session.conditions.simulated,
        **session.model_dump(include={"object_id", "operator", "notes", "started", "rig", "references", "remarks"}),
        **session.model_dump(include={"coverage"}),
    }


def verdict_lines(result: CaptureResult) -> list[str]:
    """Each cause with its remedy, and then the verdict."""
    checks = {band.name: band.checks for band in result.bands}
    lit = f"The object was lit for {result.lit_s:.3g} s."
    return [*result.findings, *unchecked_line(checks), f"Verdict: {result.verdict}. {lit}"]


def show_capture(result: CaptureResult, report: Path | None, as_json: bool) -> int:
    """Write the report and print the result. Returns the exit status."""
    assert result.path
    if report is None:
        drop_report_beside(result.path)
    else:
        from bandrig.report.capture import write_capture_report

        write_capture_report(result.path, report)
    rows = [(band.name, band.exposure_ms, band.frames, band.white_snr, band.verdict) for band in result.bands]
    lines = [text_table(("Band", "Exposure, ms", "Frames", "SNR of white", "Verdict"), rows), *verdict_lines(result)]
    if simulated := result.session.conditions.simulated:
        lines.append(f"Simulated: {', '.join(simulated)}.")
    lines.append(f"Wrote {result.path}{f' and {report}' if report else ''}.")
    show(as_json, {"output": result.path, "report": report, **capture_data(result)}, "\n".join(lines))
    return BAD_CAPTURE if result.verdict == "fail" else 0


def show_series(results: Sequence[CaptureResult], reports: bool, force: bool, as_json: bool) -> int:
    """Write the reports and print the result of a series. Returns the exit status."""
    from bandrig.report.capture import write_capture_report

    paths = [result.path for result in results if result.path]
    for path in paths:
        write_capture_report(path, report_beside(path, force)) if reports else drop_report_beside(path)
    rows = [
        (path.name, each.session.started, each.lit_s, each.verdict) for path, each in zip(paths, results, strict=True)
    ]
    lines = [text_table(("Cube", "Started", "Light so far, s", "Verdict"), rows), *results[-1].findings]
    lines.append("`bandrig compare` with these cubes plots their change.")
    data = [{"output": each.path, **capture_data(each)} for each in results]
    show(as_json, {"verdict": worst(each.verdict for each in results), "captures": data}, "\n".join(lines))
    return BAD_CAPTURE if results[-1].verdict == "fail" else 0


def show_references(result: ReferenceResult, last_line: str, as_json: bool) -> int:
    """Print what references hold. Returns the exit status."""
    bands: list[dict[str, Any]] = [
        {
            "name": name,
            "exposure_ms": band.exposure_ms,
            "frames": band.white_frames,
            "signal_counts": band.signal_counts,
            "verdict": worst(check.result for check in checks),
        }
        for (name, checks), band in zip(result.checks.items(), result.record.bands, strict=True)
    ]
    rows = (
        (band | {"signal_counts": round(each.signal_counts)}).values()
        for band, each in zip(bands, result.record.bands, strict=True)
    )
    table = text_table(("Band", "Exposure, ms", "Frames", "White over dark", "Verdict"), rows)
    lines = [table, *findings(result.checks), *unchecked_line(result.checks), f"Verdict: {result.verdict}.", last_line]
    for band in bands:
        band["checks"] = [check.model_dump() for check in result.checks[band["name"]]]
    data = {"output": result.path, "verdict": result.verdict, "time_s": result.record.time_s, "bands": bands}
    show(as_json, data, "\n".join(lines))
    return BAD_CAPTURE if result.verdict == "fail" else 0
