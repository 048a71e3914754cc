"""`bandrig pca`."""

from functools import partial
from pathlib import Path

from bandrig.analysis.multivariate import best_subset, pca, reduce_to
from bandrig.analysis.multivariate.selection import Selection
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYTHING, Choosing, analysis_of, finish
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.folder import Folder
from bandrig.report.multivariate.images import composite_bands
from bandrig.report.multivariate.pca import (
    add_components,
    default_components,
    describe_model,
    model_data,
    save_recipe,
    write_pca,
)


def command(
    cube: list[Path],
    *,
    output: Output,
    components: int | None = None,
    subset: str | None = None,
    best: int | None = None,
    locate: str | None = None,
    composite: str | None = None,
    choosing: Choosing = EVERYTHING,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Principal components, with score images, score plots and the statistics of each band.

    Args:
        cube: Any cube that bandrig reads. Several give one model of all their pixels.
        output: The folder for the report, images and tables.
        components: How many score images to write. By default four.
        subset: Bands whose model is shown beside the full one, as 460,540,630.
        best: Find the best subset of this many bands, and show its model too.
        locate: A region, as 100:140,200:260, or a mask image, to find in the score plots.
        composite: The bands to show as red, green and blue.
    """
    with analysis_of(cube, reading, output, force) as cubes:
        part = choosing.part()
        model = pca(cubes, **choosing.keywords(part))
        names = None if subset is None else cubes.first(lambda opened, _: Selection.of(opened, subset).names)
        cubes.first(lambda opened, _: composite_bands(opened, composite))
        count = len(model.indices(default_components(model) if components is None else components))
        reductions = [reduce_to(model, names)] if names else []
        reductions += [] if best is None else [best_subset(model, best)]

        def shared(folder: Folder) -> None:
            folder.page.text(describe_model(model))
            add_components(folder, model, count)
            save_recipe(folder, model, output)

        write = partial(
            write_pca,
            model=model,
            components=count,
            composite=composite,
            locate=locate,
            reductions=reductions,
            **vars(part),
        )
        to = OutputFolder(output, force, [choosing.mask, locate])
        written = write_each(to, "pca", "Principal components", cubes, write, model, shared)
    shares = ", ".join(f"T{number} {share:.3g}%" for number, share in enumerate(model.explained_percent[:6], 1))
    kept = [f"{', '.join(each.model.names)} recover {each.retained_percent:.5g}%." for each in reductions]
    lines = [written.table.text() * cubes.many, f"{model.pixels}.", f"Explained: {shares}.", *kept]
    return finish(as_json, written, lines, model_data(model, reductions))
