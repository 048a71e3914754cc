"""`bandrig info`."""

from datetime import datetime
from pathlib import Path
from typing import Any

from bandrig.acquire.inspection import CubeInfo, cube_info, references_in
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import check_output, refuse_replacing
from bandrig.analysis.wording import cube_size
from bandrig.cli.capturing import capture_data, show_references, verdict_lines
from bandrig.cli.common import FAILED, Force, Json, progress_bar, show, text_table
from bandrig.cli.inputs import AS_STORED, CubeOptions

_FIELDS = (
    "shape names wavelength_nm fwhm_nm quantity status verdict pixel_size_um exposure_ms gain_db full_scale simulated"
)
_STATISTICS = ("mean", "std", "minimum", "maximum", "flagged", "not_finite")


def command(
    cube: Path,
    *,
    verify: bool = False,
    report: Path | None = None,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Describe a cube and each of its bands.

    Args:
        cube: Any cube that bandrig reads, or stored references.
        verify: Check a capture's bands against their checksums. The exit status is 1 if any is damaged.
        report: Write a capture's HTML report again, to this file.
    """
    if references := references_in(cube):
        taken = datetime.fromtimestamp(references.record.time_s)
        setup = references.record.conditions.setup or "unnamed"
        show_references(references, f"References taken {taken:%Y-%m-%d %H:%M}, with the set-up {setup}.", as_json)
        return 0
    if report:
        refuse_replacing(check_output(report, force), [cube])
    with reading.open(cube) as opened, progress_bar() as progress:
        info = cube_info(opened, verify=verify, progress=progress)
    if report:
        from bandrig.report.capture import write_capture_report

        if info.capture is None:
            raise InputError(f"{cube} is no complete capture, so it has no report. `bandrig pca` describes any cube.")
        write_capture_report(cube, report)
    data: dict[str, Any] = capture_data(info.capture) if info.capture else {}
    data |= {key: getattr(info.cube, key) for key in _FIELDS.split()}
    data |= {key: getattr(info.statistics, key) for key in _STATISTICS}
    show(as_json, data | {"missing": info.missing, "damaged": info.damaged}, "\n".join(_lines(info)))
    return FAILED if info.damaged else 0


def _lines(info: CubeInfo) -> list[str]:
    cube = info.cube
    size = f", {cube.pixel_size_um:g} µm a pixel" if cube.pixel_size_um else ""
    kind = "unknown quantity" if cube.quantity == "unknown" else cube.quantity.replace("_", " ")
    lines = [f"{cube.source}: {cube_size(cube.shape)}{size}, {kind}, {cube.status}."]
    if info.capture:
        session = info.capture.session
        details = {"Object": session.object_id, "Operator": session.operator, "Notes": session.notes}
        lines += [f"Taken {session.started} on the rig {session.rig}.", *session.remarks]
        lines += [f"{title}: {text}" for title, text in details.items() if text]
    if cube.simulated:
        lines.append(f"Simulated: {', '.join(cube.simulated)}.")
    titles = ("Mean", "Std", "Minimum", "Maximum", "Flagged", "NaN or infinite")
    nm = None if cube.wavelength_nm is None else tuple(f"{each:g} nm" for each in cube.wavelength_nm)
    table = {"Band": cube.names, "Wavelength": None if nm == cube.names else nm, "Exposure, ms": cube.exposure_ms}
    table |= {title: getattr(info.statistics, key) for title, key in zip(titles, _STATISTICS, strict=True)}
    shown: dict[str, Any] = {title: column for title, column in table.items() if column is not None}
    lines.append(text_table(list(shown), zip(*shown.values(), strict=True)))
    if cube.status != "complete":
        missing = f"Not yet taken: {', '.join(info.missing)}. " if info.missing else ""
        lines.append(f"{missing}Finish it with `bandrig acquire --resume`.")
    lines += verdict_lines(info.capture) if info.capture else [f"Verdict: {cube.verdict}."] if cube.verdict else []
    if info.damaged:
        lines.append(f"DAMAGED: the checksums of {', '.join(info.damaged)} do not match. Use a backup.")
    elif info.damaged is not None:
        lines.append("All checksums match.")
    return lines
