"""`bandrig pca`."""

from dataclasses import asdict
from pathlib import Path

from bandrig.analysis.formats.output import check_output
from bandrig.analysis.multivariate import best_subset, pca, reduce_to
from bandrig.analysis.multivariate.selection import Selection
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYTHING, Choosing


def command(
    cube: Path,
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
) -> None:
    """Principal components, with score images, score plots and the statistics of each band.

    Args:
        cube: Any cube that bandrig reads.
        output: The folder for the report, images and tables.
        components: How many score images to write. By default four.
        subset: Bands whose model is shown beside the full one, as 460,540,630.
        best: Find the best subset of this many bands, and show its model too.
        locate: A region, as 100:140,200:260, or a mask image, to find in the score plots.
        composite: The bands to show as red, green and blue.
    """
    check_output(output, force, folder=True)
    chosen = choosing.keywords()
    with reading.open(cube) as opened, progress_bar() as progress:
        names = None if subset is None else Selection.of(opened, subset).names
        part = None if locate is None else Selection.of_part(opened, locate)
        model = pca(opened, **chosen, progress=progress)
        reductions = [reduce_to(model, names)] if names else []
        reductions += [] if best is None else [best_subset(model, best)]
        from bandrig.report.multivariate.pca import write_pca

        report = write_pca(
            output,
            opened,
            model,
            components=components,
            region=chosen["region"],
            mask=chosen["mask"],
            composite=composite,
            locate=part,
            reductions=reductions,
            inputs=[choosing.mask, locate],
            force=force,
            progress=progress,
        )
    subsets = [{"bands": each.model.names, "retained_percent": each.retained_percent} for each in reductions]
    data = {
        "explained_percent": model.explained_percent,
        "loadings": model.loadings,
        "bands": model.names,
        "pixels": asdict(model.pixels),
        "subsets": subsets,
        "report": report,
    }
    shares = ", ".join(f"T{number} {share:.3g}%" for number, share in enumerate(model.explained_percent[:6], 1))
    kept = [f"{', '.join(each.model.names)} recover {each.retained_percent:.5g}%." for each in reductions]
    show(as_json, data, "\n".join([f"{model.pixels}.", f"Explained: {shares}.", *kept, f"Wrote {report}."]))
