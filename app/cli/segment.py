"""`bandrig segment`."""

from pathlib import Path
from typing import Any

from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate import Recipe, load_recipe
from bandrig.analysis.multivariate.recipe import RECIPE_FILE
from bandrig.analysis.multivariate.segmentation import complete_recipe, replay
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYTHING, Choosing, analysis_of, finish
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.folder import Written
from bandrig.report.multivariate.segment import write_segmentation


def command(
    cube: list[Path],
    *,
    output: Output,
    recipe: Path | None = None,
    classes: int | None = None,
    choosing: Choosing = EVERYTHING,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Classes from polygons in score plots, with their masks, areas and mean spectra.

    Args:
        cube: Any cube that bandrig reads. Several get one recipe, and one table.
        output: The folder for the report, masks, tables and recipe.
        recipe: A recipe's file, typed or from `bandrig view`, or a folder that `bandrig segment` wrote. Without one,
            classes are found automatically.
        classes: How many classes to find automatically. By default the data decide.
    """
    with analysis_of(cube, reading, output, force) as cubes:
        given, part = Recipe() if recipe is None else load_recipe(recipe), choosing.part()
        whole, fitted = complete_recipe(cubes, given, part, classes, choosing.scale, choosing.pretreat, choosing.bands)

        def write(path: Path, opened: Cube, **options: Any) -> Written:
            return write_segmentation(path, opened, replay(whole, part, fitted, opened, options["progress"]), **options)

        to = OutputFolder(output, force, [choosing.mask])
        written = write_each(
            to,
            "segment",
            "Segmentation",
            cubes,
            write,
            whole.model,
            lambda folder: whole.save(folder.file(RECIPE_FILE)),
        )
    return finish(as_json, written)
