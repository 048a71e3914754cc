"""`bandrig info`."""

import sys
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from bandrig.acquire.tools.inspection import CubeInfo, cube_info, references_in
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import stored_format
from bandrig.analysis.formats.native import open_hdf5, read_provenance, stored_kind
from bandrig.analysis.formats.output import check_output, refuse_replacing
from bandrig.analysis.formats.reading import refuse_unused, refusing_damage
from bandrig.analysis.formats.salvage import damaged_parts, salvaged
from bandrig.analysis.multivariate.univariate import band_statistics
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.signature import Signature
from bandrig.analysis.wording import cube_size
from bandrig.cli.common import FAILED, Force, Json, progress_bar, show, text_table
from bandrig.cli.inputs import AS_STORED, CubeOptions

_FIELDS = (
    "shape names wavelength_nm fwhm_nm quantity status verdict pixel_size_um exposure_ms gain_db full_scale simulated"
    " kinds raking polarised provenance"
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
        cube: Any cube that bandrig reads, stored references, or a calibration.
        verify: Check all of an .h5 file against its checksums. The exit status is 1 if any part is damaged.
        report: Write a capture's HTML report again, to this file.
    """
    ours = cube.is_file() and stored_format(cube) == "HDF5"
    with progress_bar() as progress:
        damage = damaged_parts(cube, progress) if verify and ours else None
    damaged = None if damage is None else tuple(each.part for each in damage)
    if ours and (kind := stored_kind(cube)) != "cube":
        refuse_unused(f"{cube} is a {kind} file.", report=report, **reading.keywords())
        return _show_other(cube, kind, damaged, verify, as_json)
    if report:
        refuse_replacing(check_output(report, force), [cube])
    with (
        refusing_damage(cube, "a cube"),
        salvaged(cube) if damaged else reading.open(cube) as opened,
        progress_bar() as progress,
    ):
        captured = ours and "session" in opened.data.file  # type: ignore[attr-defined]
        if verify and damaged is None and not captured:
            raise InputError(f"{cube} has no checksums: only .h5 files that bandrig has finished have them.")
        if damaged:
            info = CubeInfo(opened, band_statistics(opened, progress=progress), damaged=damaged)
        else:
            # A capture has further checksums, of its raw data.
            info = cube_info(opened, verify=verify and captured, progress=progress)
            info = replace(info, damaged=info.damaged or damaged) if damaged is not None else info
    if report:
        from bandrig.report.capture import write_capture_report

        if info.capture is None:
            raise InputError(f"{cube} is no complete capture, so it has no report. `bandrig pca` describes any cube.")
        write_capture_report(cube, report)
    data, verdict = _judgement(info)
    data |= {key: getattr(info.cube, key) for key in _FIELDS.split()}
    data |= {key: getattr(info.statistics, key) for key in _STATISTICS}
    lines = [*_lines(info), *verdict, *_verification(info.damaged)]
    show(as_json, data | {"missing": info.missing, "damaged": info.damaged}, "\n".join(lines))
    return FAILED if info.damaged else 0


def _show_other(path: Path, kind: str, damaged: tuple[str, ...] | None, verify: bool, as_json: bool) -> int:
    """Describe references, a calibration or a model."""
    if damaged:
        show(as_json, {"kind": kind, "damaged": damaged}, _verification(damaged)[0])
        return FAILED
    if verify and damaged is None:
        raise InputError(f"{path} has no checksums: it is from before such files had them. Leave out --verify.")
    with refusing_damage(path, f"a {kind} file"):
        if references := references_in(path):
            from bandrig.cli.capturing import show_references

            taken = datetime.fromtimestamp(references.record.time_s)
            setup = references.record.conditions.setup or "unnamed"
            line = f"References taken {taken:%Y-%m-%d %H:%M}, with the set-up {setup}."
            show_references(references, " ".join([line, *_verification(damaged)]), as_json)
            return 0
        with open_hdf5(path, kind, newest=sys.maxsize) as file:
            past = read_provenance(file)
    lines = [f"{path}: a {kind} file.", *past.lines(), *_verification(damaged)]
    show(as_json, {"kind": kind, "provenance": past, "damaged": damaged}, "\n".join(lines))
    return 0


def _verification(damaged: tuple[str, ...] | None) -> list[str]:
    if damaged:
        return [f"DAMAGED: the checksums of {', '.join(damaged)} do not match. Use a backup."]
    return [] if damaged is None else ["All checksums match."]


def _lines(info: CubeInfo) -> list[str]:
    cube = info.cube
    size = f", {cube.pixel_size_um:g} µm a pixel" if cube.pixel_size_um else ""
    kind = "unknown quantity" if cube.quantity == "unknown" else cube.quantity.replace("_", " ")
    lines = [f"{cube.source}: {cube_size(cube.shape)}{size}, {kind}, {cube.status}."]
    if info.capture:
        lines += [f"Taken on the rig {info.capture.session.rig}.", *info.capture.session.remarks]
    lines += replace(cube.provenance, verdict=None, findings=(), unchecked=()).lines()
    titles = ("Mean", "Std", "Minimum", "Maximum", "Flagged", "NaN or infinite")
    nm = None if cube.wavelength_nm is None else tuple(f"{each:g} nm" for each in cube.wavelength_nm)
    table: dict[str, Any] = {
        "Band": cube.names,
        "Wavelength": None if nm == cube.names else nm,
        "Exposure, ms": cube.exposure_ms,
    }
    table["Kind"] = Signature.of(cube).kinds
    table |= {title: getattr(info.statistics, key) for title, key in zip(titles, _STATISTICS, strict=True)}
    shown: dict[str, Any] = {title: column for title, column in table.items() if column is not None}
    lines.append(text_table(list(shown), zip(*shown.values(), strict=True)))
    if cube.status != "complete":
        missing = f"Not yet taken: {', '.join(info.missing)}. " if info.missing else ""
        lines.append(f"{missing}Finish it with `bandrig acquire --resume`.")
    return lines


def _judgement(info: CubeInfo) -> tuple[dict[str, Any], list[str]]:
    """A capture's own data for --json, and any cube's verdict in words."""
    if info.capture is None:
        past = info.cube.provenance
        return {}, Provenance(verdict=past.verdict, findings=past.findings, unchecked=past.unchecked).lines()
    from bandrig.cli.capturing import capture_data, verdict_lines

    return capture_data(info.capture), verdict_lines(info.capture)
