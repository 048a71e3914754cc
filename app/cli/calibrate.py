"""`bandrig calibrate`."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from bandrig.analysis.formats.output import new_file
from bandrig.analysis.formats.spectra_files import SPECTRA_SUFFIXES
from bandrig.analysis.reflectance.calibrating import Calibrated
from bandrig.analysis.reflectance.diagnosis import Geometry
from bandrig.analysis.reflectance.estimators import EstimatorName
from bandrig.analysis.spectral.builtin import REFLECTANCE_SETS
from bandrig.calibrating import calibrate
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_LISTED, AS_STORED, CubeOptions, SpectraOptions
from bandrig.cli.spectral_options import Range, Several, checked_report, library_of, numbers, sharing, wavelength_range


def command(
    *cubes: Path,
    reference: Annotated[list[str], Parameter(consume_multiple=False)],
    output: Output,
    grid: str | None = None,
    corners: Several = (),
    layout: Path | None = None,
    bands: str | None = None,
    geometry: Geometry = "auto",
    trap: Path | None = None,
    field_angle_deg: float | None = None,
    verify: Path | None = None,
    verify_reference: str | None = None,
    verify_corners: Several = (),
    rig: str | None = None,
    library: Several = (),
    estimator: EstimatorName = "auto",
    range_nm: Range = None,
    reading: CubeOptions = AS_STORED,
    spectra_reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Fit the step from bands to reflectance spectra, and report its cross-validated error.

    Args:
        cubes: One cube of a chart, or one for each patch, or none to use the model of --rig alone.
        reference: The patches' spectra: a file, colorchecker or pmc. Without cubes, a library. May be several.
        output: The calibration, an .h5 file. Its report is written beside it.
        grid: The chart's rows and columns, as 4x6. By default they are found.
        corners: The centres or outer corners of the four corner patches, each as x,y. By default they fill the frame.
        layout: A file that names the patch in each cell. By default that beside --reference, if there is one.
        bands: Those to use, as 460,540,630 or 1-3,6 or 450-700nm. By default those within the reference's range.
        geometry: How the reference was measured: `45/0` without gloss, `sphere` with it. By default the chart tells.
        trap: A cube with a black trap in it, to measure flare. It may be the chart's own.
        field_angle_deg: The angle at which light from the frame's corners meets filters in front of the camera.
        verify: The cube of a second chart, to judge the calibration on.
        verify_reference: Its spectra.
        verify_corners: Its corners, as for --corners.
        rig: A rig file or shipped rig, whose curves describe the bands.
        library: Spectra like the object's, used where they help. By default `general`; `none` for none.
        estimator: By default the mixture, unless another does far better under cross-validation.
    """
    from bandrig.report.calibration import calibration_page, findings, verdict

    # --reference takes one word, so that a cube may follow it. More spectra after it arrive among the cubes.
    more = [each for each in cubes if each.suffix.lower() in SPECTRA_SUFFIXES or _is_built_in(each)]
    reference, cubes = [*reference, *map(str, more)], tuple(each for each in cubes if each not in more)
    report = checked_report(output, force, [".h5"], [*cubes, trap, verify])
    rows, columns = map(int, numbers(grid, "--grid", "4x6", 2)) if grid else (0, 0)
    spectra_reading = sharing(spectra_reading, *reference, *library, verify_reference)
    with progress_bar() as progress:
        result = calibrate(
            cubes,
            [spectra_reading.read(source) for source in reference],
            rig=rig,
            grid=(rows, columns) if grid else None,
            corners=_corners(corners, "--corners"),
            layout=layout,
            bands=bands,
            geometry=geometry,
            trap=trap,
            field_angle_deg=field_angle_deg,
            verify=verify,
            verify_reference=spectra_reading.read(verify_reference) if verify_reference else None,
            verify_corners=_corners(verify_corners, "--verify-corners"),
            library=library_of(library, spectra_reading),
            estimator=estimator,
            range_nm=wavelength_range(range_nm),
            reading=reading.keywords(),
            progress=progress,
        )
    with new_file(output, force) as staged:
        result.calibration.save(staged)
        calibration_page(result).save(staged.with_name(report.name))
    figures = result.validation.errors.summary()
    lines = [
        "RMS %      mean {rms_percent:.2f}, 90th percentile {rms_percent_p90:.2f}, worst {rms_percent_worst:.2f}",
        "CIEDE2000  mean {delta_e00:.2f}, 90th percentile {delta_e00_p90:.2f}, worst {delta_e00_worst:.2f}",
    ]
    lines = [line.format(**figures) for line in lines[: 1 if math.isnan(figures["delta_e00"]) else 2]]
    title = f"{result.validation.method.label}; {len(result.samples)} patches, cross-validated, per pixel:"
    text = "\n".join([title, *lines, verdict(result), *findings(result), f"Wrote {output} and {report}."])
    show(as_json, figures | _details(result) | {"output": output, "report": report}, text)


def _corners(words: Sequence[str], option: str) -> list[float] | None:
    return numbers(" ".join(words), option, "60,58 350,58 336,222 74,217", 8) if words else None


def _is_built_in(word: Path) -> bool:
    return str(word) in REFLECTANCE_SETS and not word.exists()


def _details(result: Calibrated) -> dict[str, object]:
    method, calibration, second = result.validation.method, result.calibration, result.verification
    return {
        "of_patch_means": result.validation.mean_errors.summary(),
        "meets_fadgi": result.meets_fadgi,
        "estimator": method.estimator.name,
        "method": method.label,
        "patches": result.samples.spectra.names,
        "orientation": result.chart.orientation or "as given" if result.chart else None,
        "uneven_light": result.uneven_light is not None,
        "light_corrected": method.lighting is not None,
        "bands": np.array(calibration.signature.names)[calibration.used],
        "diagnosis": asdict(result.diagnosis),
        "notes": result.diagnosis.notes(),
        "drift": {label: errors.summary() for label, errors in result.drift_errors.items()},
        "verification": second.errors.summary() | {"within_interval": second.within_interval} if second else None,
        "provenance": calibration.provenance.to_dict(),
        "warnings": result.warnings,
    }
