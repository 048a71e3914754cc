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
)
from bandrig.acquire.rig.file import load_rig
from bandrig.analysis.formats.output import check_output, new_file, refuse_replacing
from bandrig.analysis.reflectance.estimators import EstimatorName
from bandrig.cli.common import Force, Json, Output, RigName, progress_bar, show
from bandrig.cli.design_catalogue import AS_CATALOGUED, CatalogueOptions
from bandrig.cli.inputs import AS_LISTED, SpectraOptions
from bandrig.cli.spectral_options import Range, Several, checked_report, library_of, wavelength_range
from bandrig.simulation.design.clusters import Linkage
from bandrig.simulation.design.evaluation import Row
from bandrig.simulation.design.objectives import Goal
from bandrig.simulation.design.patch_curve import TargetMethod
from bandrig.simulation.design.search import Search
from bandrig.simulation.design.target import check_target_output
from bandrig.with_rigs import design_filters, design_target, evaluate_design

DEFAULT_RIG = "wideband"
Seed = Annotated[int, Parameter(help="Of the noise and the random draws.", validator=validators.Number(gte=0))]

command = App(help="Choose a calibration target or a filter set, or evaluate a choice.", version_flags=[])


@command.command
def target(
    *spectra: str,
    rig: RigName = DEFAULT_RIG,
    patches: int = 24,
    method: TargetMethod = "optimal",
    linkage: Linkage = "average",
    include: Several = (),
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
        verify: Spectra to judge on. By default each quarter of the pool is held out in turn.
        output: The patches' spectra. Beside it go their layout, the error curve, a rig to rehearse on and the report.
    """
    from bandrig.report.design_target import target_page, target_summary

    report = checked_report(output, force, [".csv", ".cgats", ".txt"], [*spectra, *verify])
    check_target_output(output, force)
    base, chart_rig = load_rig(rig), check_output(output.with_suffix(CHART_RIG_SUFFIX), force)
    refuse_replacing(chart_rig, [rig])
    with progress_bar() as progress:
        result = design_target(
            [reading.read(source) for source in spectra],
            base,
            patches,
            method=method,
            linkage=linkage,
            include=include,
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
    keep: Several = (),
    exposure_ms: float | None = None,
    search: Search = "auto",
    centre_tolerance_nm: float = 2.0,
    width_tolerance_percent: float = 10.0,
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
        goal: The least spectral error, the least colour error, or the widest gap between the closest two materials.
        keep: The names of parts already owned, from the catalogue or the rig's bands.
        exposure_ms: The total over all bands and frames, under sensor noise. By default the rig's present total.
        search: By default exhaustive where that takes seconds, and by exchange beyond.
        centre_tolerance_nm: How far each centre may be off, either way.
        width_tolerance_percent: Likewise each width.
        output: The simulated rig file. The parts list, the curves and the report are written beside it.
    """
    from bandrig.report.design_filters import filters_page, filters_summary

    base = load_rig(rig)
    check_designed_rig(output, base, force)
    report = checked_report(output, force, [".yaml", ".yml"])
    with progress_bar() as progress:
        result = design_filters(
            parts.build(catalogue, reading),
            base,
            count,
            library=[reading.read(source) for source in library],
            goal=goal,
            keep=keep,
            exposure_ms=exposure_ms,
            search=search,
            centre_tolerance_nm=centre_tolerance_nm,
            width_tolerance_percent=width_tolerance_percent,
            range_nm=wavelength_range(range_nm),
            seed=seed,
            progress=progress,
        )
    save_designed_rig(result, base, output, force=force)
    filters_page(result, base).save(report)
    rows = parts_list(result, base)
    data = {key: getattr(result, key) for key in ("present", "proven", "subsets", "warnings")} | {
        "parts": [dict(zip(PARTS_HEADER, row, strict=True)) for row in rows],
        "finalists": [each._asdict() for each in result.finalists],
        "tolerance": asdict(result.tolerance),
    }
    text = "\n".join(
        [*(f"{row[0]:>2}  {row[1]}" for row in rows), *filters_summary(result), f"Wrote {output} and {report}."]
    )
    show(as_json, {"filters": result.optics.names} | result.figures | data | {"output": output, "report": report}, text)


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
        output: The report. By default evaluation.html, numbered where that exists.
    """
    from bandrig.report.design_evaluation import evaluation_page, evaluation_text

    unused = (Path(f"evaluation{f'-{number}' * (number > 1)}.html") for number in numbers_from(1))
    report = checked_report(output or next(path for path in unused if force or not path.exists()), force, [".html"])
    with progress_bar() as progress:
        result = evaluate_design(
            load_rig(rig),
            [reading.read(source) for source in calibration],
            [reading.read(source) for source in verify],
            estimator=estimator,
            library=library_of(library, reading),
            examples=examples,
            frames=frames,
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
