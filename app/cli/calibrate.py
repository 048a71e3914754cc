"""`bandrig calibrate`."""

import math
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bandrig.analysis.builtin import REFLECTANCE_SETS
from bandrig.analysis.formats.output import new_file
from bandrig.analysis.formats.spectra_files import SPECTRA_SUFFIXES
from bandrig.analysis.reflectance.calibrating import Calibrated
from bandrig.analysis.reflectance.estimators import EstimatorName
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_LISTED, AS_STORED, CubeOptions, SpectraOptions
from bandrig.cli.spectral_options import Range, Several, checked_report, library_of, numbers, wavelength_range
from bandrig.with_rigs import calibrate


def command(
    *cubes: Path,
    reference: Annotated[list[str], Parameter(consume_multiple=False)],
    output: Output,
    grid: str | None = None,
    corners: Several = (),
    layout: Path | None = None,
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
        rig: A rig file or shipped rig, whose curves describe the bands.
        library: Spectra like the object's, used where they help. By default `general`; `none` for none.
        estimator: By default the best by cross-validation.
    """
    from bandrig.report.calibration import calibration_page, verdict

    # --reference takes one word, so that a cube may follow it. More spectra after it arrive among the cubes.
    more = [each for each in cubes if each.suffix.lower() in SPECTRA_SUFFIXES or _is_built_in(each)]
    reference, cubes = [*reference, *map(str, more)], tuple(each for each in cubes if each not in more)
    report = checked_report(output, force, [".h5"], cubes)
    rows, columns = map(int, numbers(grid, "--grid", "4x6", 2)) if grid else (0, 0)
    with progress_bar() as progress:
        result = calibrate(
            cubes,
            [spectra_reading.read(source) for source in reference],
            rig=rig,
            grid=(rows, columns) if grid else None,
            corners=numbers(" ".join(corners), "--corners", "60,58 350,58 336,222 74,217", 8) if corners else None,
            layout=layout,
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
        f"{result.validation.method.label}; {len(result.samples)} patches, cross-validated, per pixel:",
        "RMS %      mean {rms_percent:.2f}, 90th percentile {rms_percent_p90:.2f}, worst {rms_percent_worst:.2f}",
        "CIEDE2000  mean {delta_e00:.2f}, 90th percentile {delta_e00_p90:.2f}, worst {delta_e00_worst:.2f}",
    ]
    text = (
        "\n".join(lines[: 2 if math.isnan(figures["delta_e00"]) else 3]).format(**figures)
        + f"\n{verdict(result)}\nWrote {output} and {report}."
    )
    show(as_json, figures | _details(result) | {"output": output, "report": report}, text)


def _is_built_in(word: Path) -> bool:
    return str(word) in REFLECTANCE_SETS and not word.exists()


def _details(result: Calibrated) -> dict[str, object]:
    method = result.validation.method
    return {
        "of_patch_means": result.validation.mean_errors.summary(),
        "meets_fadgi": result.meets_fadgi,
        "estimator": method.estimator.name,
        "method": method.label,
        "patches": result.samples.spectra.names,
        "orientation": result.chart.orientation or "as given" if result.chart else None,
        "uneven_light": result.uneven_light is not None,
        "light_corrected": method.lighting is not None,
        "warnings": result.warnings,
    }
