"""`bandrig design`."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import count as numbers_from
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from bandrig.acquire.designed_rig import (
    CHART_RIG_SUFFIX,
    PARTS_HEADER,
    check_designed_rig,
    parts_list,
    save_chart_rig,
    save_designed_rig,
    save_light_rig,
)
from bandrig.acquire.rig.file import load_rig
from bandrig.analysis.formats.output import check_output, new_file, refuse_replacing
from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.estimators import EstimatorName
from bandrig.cli.common import Force, Json, Output, RigName, progress_bar, show, text_table
from bandrig.cli.design_catalogue import AS_CATALOGUED, CatalogueOptions
from bandrig.cli.inputs import AS_LISTED, SpectraOptions
from bandrig.cli.spectral_options import Range, Several, checked_report, library_of, sharing, wavelength_range
from bandrig.designing import design_filters, design_light, design_target, evaluate_design
from bandrig.simulation.design.catalogue import IDEAL_PARTS
from bandrig.simulation.design.clusters import Linkage
from bandrig.simulation.design.evaluation import Row
from bandrig.simulation.design.objectives import Goal
from bandrig.simulation.design.patch_curve import TargetMethod
from bandrig.simulation.design.search import Search
from bandrig.simulation.design.target import check_target_output

DEFAULT_RIG = "wideband"
Seed = Annotated[int, Parameter(help="Of the noise and the random draws.", validator=validators.Number(gte=0))]

LampTolerance = Annotated[float, Parameter(help="How far the lamp may change after calibration, as a halogen lamp's.")]
FlareTolerance = Annotated[float, Parameter(help="How far stray light may change, in percent of a white.")]

command = App(help="Choose a target, a filter set or the least light, or evaluate a choice.", version_flags=[])


@command.command
def target(
    *spectra: str,
    rig: RigName = DEFAULT_RIG,
    patches: int = 24,
    method: TargetMethod = "optimal",
    linkage: Linkage = "average",
    include: Several = (),
    exclude: Several = (),
    verify: Several = (),
    output: Output = Path("target.csv"),
    range_nm: Range = None,
    seed: Seed = 0,
    reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Choose the patches of a calibration target.

    Args:
        spectra: The pool, as files or built-in names. By default `general`.
        patches: How many to choose.
        method: `optimal` has the least expected error on the pool, `cluster` is the paper's, `random` a baseline.
        linkage: For `cluster`.
        include: The names of patches that must be among them.
        exclude: Names, or words in names, of those that must not, such as `cadmium lead`.
        verify: Spectra to judge on. By default each quarter of the pool is held out in turn.
        output: The patches' spectra. Beside it go their layout, the error curve, a rig to rehearse on and the report.
    """
    from bandrig.report.design_target import target_page, target_summary

    report = checked_report(output, force, [".csv", ".cgats", ".txt"], [*spectra, *verify])
    check_target_output(output, force)
    base, chart_rig = load_rig(rig), check_output(output.with_suffix(CHART_RIG_SUFFIX), force)
    refuse_replacing(chart_rig, [rig])
    reading = reading.among(*spectra, *verify)
    with progress_bar() as progress:
        result = design_target(
            [reading.read(source) for source in spectra],
            base,
            patches,
            method=method,
            linkage=linkage,
            include=include,
            exclude=exclude,
            verify=[reading.read(source) for source in verify] or None,
            range_nm=wavelength_range(range_nm),
            seed=seed,
            progress=progress,
        )
    result.save(output, force=force)
    save_chart_rig(base, output, force=force)
    target_page(result).save(report)
    data = (asdict(result.expected) if result.expected else {}) | {
        "patches": result.spectra.names,
        "excluded": result.excluded,
        "grid": result.layout.shape,
        "curve": list(map(asdict, result.curve)),
        "cophenetic": result.cophenetic,
        "warnings": result.warnings,
    }
    text = f"{', '.join(result.spectra.names)}\n{target_summary(result)}\nWrote {output}, {chart_rig} and {report}."
    show(as_json, data | {"output": output, "rig": chart_rig, "report": report}, text)


@command.command
def filters(
    *catalogue: str,
    rig: RigName = DEFAULT_RIG,
    library: Several = (),
    count: int = 6,
    goal: Goal = "spectral",
    groups: str | None = None,
    ignore_brightness: bool = False,
    keep: Several = (),
    exposure_ms: float | None = None,
    search: Search = "auto",
    centre_tolerance_nm: float = 2.0,
    width_tolerance_percent: float = 10.0,
    tilt_tolerance_deg: float | None = None,
    lamp_tolerance_k: LampTolerance = Drift.lamp_k,
    flare_tolerance_percent: FlareTolerance = Drift.flare_percent,
    output: Output = Path("designed.yaml"),
    range_nm: Range = None,
    seed: Seed = 0,
    parts: CatalogueOptions = AS_CATALOGUED,
    reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Choose filters or LEDs for a rig's lamp and sensor.

    Args:
        catalogue: Files of measured curves, or `bandpasses` (the default) or `leds` for ideal ones.
        library: Spectra like the objects', or the materials to tell apart. By default `general`.
        count: How many to choose, with those kept.
        goal: The least spectral error, the least colour error, or the least confusion of materials.
        groups: For separation, which samples are one material: `name` (the default) for names that differ by a last
            number, `word` for the same first word, `file`, `none`, or a table of samples and their materials.
        ignore_brightness: For separation, tell materials apart by the shapes of their spectra alone.
        keep: The names of parts already owned, from the catalogue or the rig's bands.
        exposure_ms: The total over all bands and frames, under sensor noise. By default the rig's present total.
        search: By default exhaustive where that takes seconds, and by exchange beyond.
        centre_tolerance_nm: How far each centre may be off, either way.
        width_tolerance_percent: Likewise each width.
        tilt_tolerance_deg: How far light may come off the axis after calibration. By default 10, or 0 for glass.
        output: The simulated rig file. The parts list, the curves and the report are written beside it.
    """
    from bandrig.report.design_filters import filters_page, filters_summary

    base = load_rig(rig)
    check_designed_rig(output, base, force)
    report = checked_report(output, force, [".yaml", ".yml"])
    reading = reading.among(*(each for each in catalogue if each not in IDEAL_PARTS), *library)
    with progress_bar() as progress:
        result = design_filters(
            parts.build(catalogue, reading, base.spec.camera.colour),
            base,
            count,
            library=[reading.read(source) for source in library],
            goal=goal,
            groups=groups,
            ignore_brightness=ignore_brightness,
            keep=keep,
            exposure_ms=exposure_ms,
            search=search,
            centre_tolerance_nm=centre_tolerance_nm,
            width_tolerance_percent=width_tolerance_percent,
            tilt_tolerance_deg=tilt_tolerance_deg,
            lamp_tolerance_k=lamp_tolerance_k,
            flare_tolerance_percent=flare_tolerance_percent,
            range_nm=wavelength_range(range_nm),
            seed=seed,
            progress=progress,
        )
    save_designed_rig(result, base, output, force=force)
    filters_page(result, base).save(report)
    rows = parts_list(result, base)
    data = {
        key: getattr(result, key) for key in ("present", "better_than_present", "proven", "subsets", "warnings")
    } | {
        "parts": [dict(zip(PARTS_HEADER, row, strict=True)) for row in rows],
        "finalists": [each._asdict() for each in result.finalists],
        "tolerance": asdict(result.tolerance),
    }
    if parting := result.parting:
        data |= {
            "materials": parting.materials.names,
            "closest_pair": parting.closest_pair,
            "confusion": parting.confusion,
        }
    text = "\n".join(
        [*(f"{row[0]:>2}  {row[1]}" for row in rows), *filters_summary(result), f"Wrote {output} and {report}."]
    )
    show(as_json, {"filters": result.names} | result.figures | data | {"output": output, "report": report}, text)


@command.command
def evaluate(
    *,
    rig: RigName = DEFAULT_RIG,
    calibration: Several = (),
    verify: Several = (),
    estimator: EstimatorName = "auto",
    library: Several = (),
    examples: Several = (),
    frames: int | None = None,
    tilt_tolerance_deg: float = Drift.tilt_deg,
    lamp_tolerance_k: LampTolerance = Drift.lamp_k,
    flare_tolerance_percent: FlareTolerance = Drift.flare_percent,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    range_nm: Range = None,
    seed: Seed = 0,
    reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Predict the error of each calibration set on each verification set.

    Args:
        calibration: Files or built-in names. By default colorchecker and cie224.
        verify: Likewise. By default colorchecker and pmc.
        estimator: As for `calibrate`. `pinv` is the paper's.
        library: As for `calibrate`.
        examples: The names of verification spectra to show in detail. By default the two hardest.
        frames: Predict a capture of so many frames. By default the rig's own, or one under `paper` noise.
        tilt_tolerance_deg: How far light may come off the axis after calibration. Give 0 for filters of glass.
        output: The report. By default evaluation.html, numbered where that exists.
    """
    from bandrig.report.design_evaluation import evaluation_page, evaluation_text

    unused = (Path(f"evaluation{f'-{number}' * (number > 1)}.html") for number in numbers_from(1))
    report = checked_report(output or next(path for path in unused if force or not path.exists()), force, [".html"])
    reading = sharing(reading, *calibration, *verify, *library)
    with progress_bar() as progress:
        result = evaluate_design(
            load_rig(rig),
            [reading.read(source) for source in calibration],
            [reading.read(source) for source in verify],
            estimator=estimator,
            library=library_of(library, reading),
            examples=examples,
            frames=frames,
            tilt_tolerance_deg=tilt_tolerance_deg,
            lamp_tolerance_k=lamp_tolerance_k,
            flare_tolerance_percent=flare_tolerance_percent,
            range_nm=wavelength_range(range_nm),
            seed=seed,
            progress=progress,
        )
    with new_file(report, force) as staged:
        evaluation_page(result).save(staged)
    groups: dict[str, Sequence[Row | None]] = {
        "results": result.rows,
        "pooled": [result.pooled],
        "random": [result.random],
        "clusters": result.clusters,
    }
    data = {key: [cell for row in rows if row for cell in row.cells()] for key, rows in groups.items()}
    show(as_json, data | {"warnings": result.warnings, "report": report}, f"{evaluation_text(result)}\nWrote {report}.")


@command.command
def light(
    *,
    rig: RigName = "led",
    delta_e: float | None = None,
    rms_percent: float | None = None,
    library: Several = (),
    output: Output = Path("least-light.yaml"),
    range_nm: Range = None,
    seed: Seed = 0,
    reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Choose the bands, exposures and frames that reach an error with the least light on the object.

    Args:
        delta_e: The mean CIEDE2000 of single pixels that may be left.
        rms_percent: Likewise the mean RMS error of their spectra. Give either, or both.
        library: Spectra like the objects'. By default `general`.
        output: The rig file, with the same devices. Its report is written beside it.
    """
    from bandrig.report.design_light import BANDS_HEADER, band_rows, light_page, light_summary

    base = load_rig(rig)
    report = checked_report(output, force, [".yaml", ".yml"], [base.source])
    with progress_bar() as progress:
        result = design_light(
            base,
            delta_e00=delta_e,
            rms_percent=rms_percent,
            library=[reading.among(*library).read(source) for source in library],
            range_nm=wavelength_range(range_nm),
            seed=seed,
            progress=progress,
        )
    save_light_rig(result, base, output, force=force)
    light_page(result, base.name).save(report)
    rows = band_rows(result)
    data = {key: getattr(result, key) for key in ("light_share", "exposure_share", "warnings")} | {
        "present": result.present_figures,
        "bands": [dict(zip(BANDS_HEADER, row, strict=True)) for row in rows],
    }
    table = text_table(["Band", "Exposure, ms", "Frames", "Light, %", "Present, %"], rows)
    text = "\n".join([table, *light_summary(result), f"Wrote {output} and {report}."])
    show(as_json, result.figures | data | {"output": output, "report": report}, text)
