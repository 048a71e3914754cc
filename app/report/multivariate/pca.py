"""The folder of `bandrig pca`."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate import FeatureSpace, Pca, PcaModel, Recipe, Reduction, densities, load_recipe
from bandrig.analysis.multivariate.recipe import RECIPE_FILE
from bandrig.analysis.multivariate.selection import Bands, Region, Selection
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.multivariate.univariate import histograms_of
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.bands import add_bands
from bandrig.report.multivariate.folder import Folder, Results, Written, results
from bandrig.report.multivariate.images import (
    MARKED,
    class_palette,
    composite_bands,
    in_box,
    overlay,
    stretched,
    stretched_planes,
)
from bandrig.report.multivariate.plots import (
    add_located,
    band_curves,
    band_scatter,
    counted_plot,
    density_plot,
    score_label,
)
from bandrig.report.pictures import stretch_limits, to_bytes

log = logging.getLogger(__name__)

SPARE_RECIPE = "recipe-pca.yaml"
DEFAULT_COMPONENTS = 4
MAX_SHOWN = 12
_AT_ONCE = 6
PLOTS = [(1, 2), (1, 3), (2, 3), (1, 4), (3, 4)]


def write_pca(
    path: PathLike,
    cube: Cube,
    model: Pca,
    *,
    components: int | None = None,
    region: Region = None,
    mask: Sliceable | None = None,
    composite: Bands = None,
    locate: str | None = None,
    reductions: Sequence[Reduction] = (),
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write the report, score images, tables and a recipe to draw in.

    Args:
        path: The folder.
        cube: The open cube that `model` was fitted to, with `region` and `mask`.
        model: From `pca`.
        components: How many score images to write. Q and T² are for a model of this many.
        composite: Three bands to show as red, green and blue.
        locate: A region, or the file of a mask, to find in the score plots.
        reductions: Models of band subsets to show beside it.
        inputs: Files that must not be replaced, besides the cube.
    """
    count = len(model.indices(default_components(model) if components is None else components))
    rgb = composite_bands(cube, composite)
    part = None if locate is None else Selection.of_part(cube, locate)
    with results(path, "pca", "Principal components", cube, force, progress, inputs, model.provenance) as folder:
        space = FeatureSpace(model, folder.preview)
        folder.page.text(f"{describe_model(model)} Every pixel is scored.")
        with folder.save_images("scores.h5", model.image_layer(cube, count).as_cube("pca", model.provenance)) as images:
            _add_images(folder, model, count, images)
            _add_score_plots(folder, space, count, images, part)
        add_components(folder, model, count)
        for number, reduction in enumerate(reductions, 1):
            _add_reduction(folder, space, reduction, f"subset-{number}.csv")
        found = histograms_of(replace(Selection.of(cube, None, region, mask), bands=model.bands), progress)
        add_bands(folder, model, found, rgb)
        save_recipe(folder, model, Path(path))
        means = _mean_scores(space, count)
    return Written(Table("", [f"Mean T{number + 1}" for number in range(count)], [means]), {"mean_scores": means})


def describe_model(model: Pca) -> str:
    """Its bands, their treatment and its pixels, in words."""
    treatment = "centred and scaled to a variance of 1" if model.scaled else "centred, and not scaled"
    return f"{len(model.bands)} bands, {treatment}. Pretreatment: {model.pretreatment}. {model.pixels}."


def model_data(model: Pca, reductions: Sequence[Reduction]) -> dict[str, Any]:
    """The model for --json."""
    return {
        "explained_percent": model.explained_percent,
        "loadings": model.loadings,
        "bands": model.names,
        "pretreatment": model.pretreatment.names,
        "pixels": asdict(model.pixels),
        "subsets": [{"bands": each.model.names, "retained_percent": each.retained_percent} for each in reductions],
    }


def save_recipe(folder: Folder, model: Pca, finished: Path) -> None:
    """Write a recipe to draw in. One that already lies in the `finished` folder stays if it holds anyone's classes."""
    earlier = finished / RECIPE_FILE
    try:
        drawn = earlier.is_file() and bool(load_recipe(earlier).classes)
    except InputError:
        drawn = True
    if drawn:
        folder.file(RECIPE_FILE).write_bytes(earlier.read_bytes())
        log.warning("%s holds classes, so it is kept. The new model is in %s.", earlier, SPARE_RECIPE)
    Recipe(model).save(folder.file(SPARE_RECIPE if drawn else RECIPE_FILE))


def _mean_scores(space: FeatureSpace, count: int) -> list[float]:
    """Of the preview's unflagged pixels, which place a cube among the others of a collection."""
    scores, flags = np.array(space.scores(range(1, count + 1))), space.cube.flags
    usable = np.isfinite(scores[0]) & (True if flags is None else ~flags[list(space.model.bands)].any(axis=0))
    return list((scores.sum(axis=(1, 2), where=usable, dtype=np.float64) / (usable.sum() or np.nan)).tolist())


def default_components(model: PcaModel) -> int:
    """The paper's four, where the bands give that many."""
    return min(DEFAULT_COMPONENTS, len(model.loadings))


def _add_images(folder: Results, model: Pca, count: int, images: Cube) -> None:
    small = model.image_layer(folder.preview, count).compute()
    limits = [stretch_limits(image) for image in small]
    names = [*(f"T{number}" for number in range(1, count + 1)), "residual-Q", "hotelling-T2"]
    # What all the components leave is rounding error, which a stretch would pass off as structure.
    whole = not model.variance[count:].any()
    drawn = [index for index in range(count + 2) if not (whole and index == count)]
    for start in range(0, len(drawn), _AT_ONCE):
        some = drawn[start : start + _AT_ONCE]
        planes = stretched_planes(images.data, some, [limits[index] for index in some])
        for index, plane in zip(some, planes, strict=True):
            folder.picture(f"{names[index]}.png", plane, noisy=True)
        if start == 0 and count >= 3:
            folder.picture("score-composite.png", np.dstack(list(planes[:3])), noisy=True)
        folder.progress("Pictures", start + len(some), len(drawn))
    titles = [*(score_label(model, n + 1) for n in range(count)), "Residual Q", "Hotelling's T²"]
    shown = {
        f"{titles[index]}: {limits[index][0]:.3g} to {limits[index][1]:.3g}": to_bytes(small[index], limits[index])
        for index in drawn
        if not MAX_SHOWN <= index < count
    }
    if count >= 3:
        shown = {"T1 as red, T2 as green, T3 as blue": stretched(small, [0, 1, 2], limits[:3])} | shown
    folder.page.heading("Score images")
    left = "They leave no residual." if whole else "Q is the sum of squares that they leave."
    folder.page.text(
        f"Each runs from black to white between the values given. T² is a pixel's distance from the mean within the "
        f"first {count} components. {left}"
    )
    folder.show(shown)


def _add_score_plots(folder: Results, space: FeatureSpace, count: int, images: Cube, locate: Selection | None) -> None:
    page, model = folder.page, space.model
    if not (plots := [plot for plot in [*PLOTS, (5, 6)] if max(plot) <= count]):
        return
    limits = {number: space.limits(number) for plot in plots for number in plot}
    labels = [(score_label(model, x), score_label(model, y)) for x, y in plots]
    # The score composite is the largest picture, and the tiles of these plots take the most memory.
    folder.finish_picture()
    found = densities(images.data, plots, limits, progress=folder.progress)
    page.heading("Score plots")
    page.text(
        "Colour gives the number of pixels in a bin, on a logarithmic scale from one (violet) to the most (yellow). "
        "To make a class of a cluster, draw round it in `bandrig view`, or type its corners into recipe.yaml."
    )
    drawn = {}
    for (x, y), density, names in zip(plots, found, labels, strict=True):
        beyond = images.shape[1] * images.shape[2] - int(density.counts.sum())
        note = f"; {beyond:,} pixels are NaN or beyond the axes" if beyond else ""
        drawn[f"Plot [{x}, {y}]{note}"] = density_plot(density, *names)
    page.pictures(drawn)
    if locate is None:
        return
    page.heading("A part of the image in the score plots")
    inside = in_box(locate.box, folder.preview.shape[1:], folder.step)
    if locate.mask is not None:
        inside &= np.asarray(locate.mask[:: folder.step, :: folder.step]) > 0
    palette = class_palette([MARKED])
    marked = overlay(to_bytes(space.scores([1])[0]), inside.view(np.uint8), palette)
    folder.show({"The part, over T1": marked})
    parts, drawn = densities(images.data, plots, limits, locate.box, locate.mask, folder.progress), {}
    for (x, y), density, part, names in zip(plots, found, parts, labels, strict=True):
        plot = density_plot(density, *names, grey=True)
        add_located(plot, density, [part], palette[1:])
        drawn[f"Plot [{x}, {y}]: {part.counts.sum():,} pixels of the part"] = plot
    page.pictures(drawn)


def add_components(folder: Folder, model: Pca, count: int) -> None:
    """Add the scree plot and the loadings, and write their tables."""
    page, shares, numbers = folder.page, model.explained_percent, np.arange(1, len(model.variance) + 1)
    page.heading("Components and loadings")
    scree = counted_plot("Component", "Square root of the eigenvalue")
    scree.line(numbers[:20], np.sqrt(model.variance[:20]), marker="dot")
    scree.y.low = 0
    curves = {f"p{index + 1}": model.loadings[index] for index in range(min(count, 6))}
    loadings = band_curves(model.signature, model.bands, "Loading", curves)
    page.pictures({"Scree plot": scree, "Loadings": loadings})
    page.pictures(
        {
            f"Loading plot, p{y} against p{x}": (
                band_scatter(model.names, model.loadings[x - 1], model.loadings[y - 1], f"p{x}", f"p{y}")
            )
            for x, y in [(1, 2), (2, 3)]
            if y <= count
        }
    )
    header = ["Component", "Eigenvalue", "%SS", "%SS cumulative"]
    rows = list(zip(numbers, model.variance, shares, np.cumsum(shares), strict=True))
    folder.table("explained.csv", header, rows, show=False)
    page.table(header, rows[:MAX_SHOWN])
    _write_loadings(folder, "loadings.csv", model, show=len(numbers) <= MAX_SHOWN)


def _write_loadings(folder: Folder, name: str, model: Pca, show: bool) -> None:
    header = ["Band", "Mean", "Scale", *(f"p{index + 1}" for index in range(len(model.loadings)))]
    columns = np.vstack([model.mean, model.scale, model.loadings]).T.tolist()
    folder.table(name, header, ([band, *row] for band, row in zip(model.names, columns, strict=True)), show)


def _add_reduction(folder: Results, full: FeatureSpace, reduction: Reduction, name: str) -> None:
    page, model = folder.page, reduction.model
    page.heading(f"The model of {', '.join(model.names)}")
    best = " No other subset of this size recovers more." if reduction.exhaustive else ""
    page.text(f"These bands recover {reduction.retained_percent:.5g}% of the sum of squares of all the bands.{best}")
    shown = range(min(len(model.bands), 6))
    shares = full.model.explained_percent
    page.table(
        ["Component", "%SS, all bands", "%SS, subset", "Correlation of their scores"],
        ([n + 1, shares[n], model.explained_percent[n], reduction.score_correlation[n, n]] for n in shown),
    )
    _write_loadings(folder, name, model, show=len(model.bands) <= MAX_SHOWN)
    spaces = {"All bands": full, "Subset": FeatureSpace(model, folder.preview)}
    for x, y in [plot for plot in PLOTS[:2] if max(plot) <= len(model.bands)]:
        page.pictures(
            {
                title: (
                    density_plot(space.plot(x, y).density, score_label(space.model, x), score_label(space.model, y))
                )
                for title, space in spaces.items()
            }
        )
