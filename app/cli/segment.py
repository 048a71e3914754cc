"""`bandrig segment`."""

from pathlib import Path

from bandrig.analysis.formats.output import check_output
from bandrig.analysis.multivariate import segment
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYTHING, Choosing


def command(
    cube: Path,
    *,
    output: Output,
    recipe: Path | None = None,
    classes: int | None = None,
    choosing: Choosing = EVERYTHING,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Classes from polygons in score plots, with their masks, areas and mean spectra.

    Args:
        cube: Any cube that bandrig reads.
        output: The folder for the report, masks, tables and recipe.
        recipe: The classes to replay, from `bandrig view` or typed. Without one, classes are found automatically.
        classes: How many classes to find automatically. By default the data decide.
    """
    check_output(output, force, folder=True)
    with reading.open(cube) as opened, progress_bar() as progress:
        result = segment(opened, recipe, classes=classes, **choosing.keywords(), progress=progress)
        from bandrig.report.multivariate.segment import mask_files, write_segmentation

        report = write_segmentation(output, opened, result, force=force, progress=progress)
    data = {
        "classes": result.counts,
        "area_mm2": {name: found.area_mm2 for name, found in result.classes.items()},
        "masks": {name: output / file for name, file in mask_files(result).items()},
        "unclassified": result.unclassified,
        "overlapping": result.overlapping,
        "report": report,
    }
    lines = [
        f"{name}: {found.pixels:,} pixels" + ("" if found.area_mm2 is None else f", {found.area_mm2:.4g} mm²")
        for name, found in result.classes.items()
    ]
    show(as_json, data, "\n".join([*lines, f"In no class: {result.unclassified:,} pixels.", f"Wrote {report}."]))
