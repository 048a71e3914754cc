"""`bandrig segment`."""

from pathlib import Path

from bandrig.analysis.formats.output import check_output
from bandrig.analysis.multivariate import segment
from bandrig.cli.common import Force, Json, Output, progress_bar, show, text_table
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
        recipe: A recipe's file, typed or from `bandrig view`, or a folder that `bandrig segment` wrote. Without one,
            classes are found automatically.
        classes: How many classes to find automatically. By default the data decide.
    """
    check_output(output, force, folder=True)
    with reading.open(cube) as opened, progress_bar() as progress:
        result = segment(opened, recipe, classes=classes, **choosing.keywords(), progress=progress)
        from bandrig.report.multivariate.segment import mask_files, write_segmentation

        report = write_segmentation(output, opened, result, inputs=[choosing.mask], force=force, progress=progress)
    data = {
        "classes": result.counts,
        "area_mm2": {name: found.area_mm2 for name, found in result.classes.items()},
        "masks": {name: output / file for name, file in mask_files(result).items()},
        "unclassified": result.unclassified,
        "overlapping": result.overlapping,
        "report": report,
    }
    rows = [(name, found.pixels, found.area_mm2) for name, found in result.classes.items()]
    table = text_table(("Class", "Pixels", "Area, mm²"), rows)
    show(as_json, data, f"{table}\nIn no class: {result.unclassified:,} pixels.\nWrote {report}.")
