"""Segmentation in feature space, projected to the image (Geladi, Swerts and Lindgren 1994, section 6)."""

import logging
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.class_table import ClassMap, TileTally, class_map, tally_tile
from bandrig.analysis.multivariate.clustering import SAMPLE, cluster, suggest_clusters
from bandrig.analysis.multivariate.collection import Collection, Cubes, Many, Source, cubes_of
from bandrig.analysis.multivariate.components import Pca, PcaModel, pca_of
from bandrig.analysis.multivariate.feature_space import FeatureSpace
from bandrig.analysis.multivariate.gathering import PixelSample, sample_of
from bandrig.analysis.multivariate.lineage import warn_of_model
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.pretreatment import Treatments
from bandrig.analysis.multivariate.recipe import Recipe, load_recipe
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, PixelCounts, Region, Tile
from bandrig.analysis.multivariate.start import start_model
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress, silent

log = logging.getLogger(__name__)

_AXIS_SIGMAS = 5


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation(ClassMap):
    """The classes of an image, and the recipe, with its model, that gives them again.

    `fitted` counts the pixels behind a model that was fitted for this. It is None where the recipe had one.
    """

    recipe: Recipe
    model: PcaModel
    fitted: PixelCounts | None = None


@overload
def segment(cube: Many, recipe: Recipe | PathLike | None = None, **options: Any) -> Collection[Segmentation]: ...
@overload
def segment(cube: Source, recipe: Recipe | PathLike | None = None, **options: Any) -> Segmentation: ...
def segment(  # type: ignore[misc]
    cube: Source | Many,
    recipe: Recipe | PathLike | None = None,
    *,
    classes: int | None = None,
    scale: bool = False,
    pretreat: Treatments = None,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Segmentation | Collection[Segmentation]:
    """Replay a recipe on a cube or, where nothing is drawn yet, find classes by k-means.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path. A list of them gets one recipe, and gives a `Collection`.
        recipe: A `Recipe` or its file.
        classes: How many classes to find automatically. By default the data decide.
        scale: Z-scale the bands, where a model must be fitted.
        pretreat: Its pretreatments. For automatic classes the default is unit length where that helps.
        bands: Its bands.
        region: The rectangle to segment. Pixels outside it are in no class, and in no fit.
        mask: Likewise a (row, column) image, above 0 where pixels count.
        executor: Works on the cubes of a list side by side.
        progress: Told of each tile, or of each cube of a list.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe() if recipe is None else load_recipe(recipe)
    with cubes_of(cube, executor, progress, len(recipe.model.signature.names) if recipe.model else None) as cubes:
        part = ChosenPixels(region, mask)
        whole, fitted = complete_recipe(cubes, recipe, part, classes, scale, pretreat, bands)
        assert whole.model is not None
        return cubes.collected(cubes.map(partial(replay, whole, part, fitted), whole.model.signature, "the recipe"))


def complete_recipe(
    cubes: Cubes,
    recipe: Recipe,
    part: ChosenPixels,
    classes: int | None,
    scale: bool,
    pretreat: Treatments,
    bands: Bands,
) -> tuple[Recipe, PixelCounts | None]:
    """The recipe with a model and with classes, and the pixels behind its model if that had to be fitted."""
    if recipe.model and (scale or bands is not None or pretreat is not None):
        raise InputError(
            "The recipe has its own model, which fixes bands, scaling and pretreatment. Leave those options out."
        )
    if recipe.pretreat is not None and pretreat is not None:
        raise InputError("The recipe names its own pretreatment. Leave out that option.")
    if recipe.classes and classes is not None:
        raise InputError("The recipe has its own classes. Leave out the number of classes, or the recipe.")
    scale, pretreat = scale or recipe.scale, recipe.pretreat if pretreat is None else pretreat
    start = recipe.model or start_model(cubes, "segment", bands, part, pretreat)
    sample, members = None if recipe.classes else _sample(cubes, start, part), None
    if sample is not None and not recipe.model and pretreat is None:
        suggested = suggest_clusters(start, sample, scale)
        start, members = replace(start, pretreatment=suggested.pretreatment), suggested.members
        if start.pretreatment:
            log.info("Brightness varies within the materials, so spectra are compared at unit length.")
    model = recipe.model or pca_of(cubes, start, part, scale)
    fitted = model.pixels if isinstance(model, Pca) and model is not recipe.model else None
    return Recipe(model, recipe.classes) if sample is None else cluster(model, sample, classes, members), fitted


def _sample(cubes: Cubes, model: StoredModel, part: ChosenPixels) -> Floats:
    samples = cubes.map(partial(_sample_of, model.bands, part), model.signature, "the recipe")
    return PixelSample.merged(list(samples.values())).values


def _sample_of(bands: tuple[int, ...], part: ChosenPixels, cube: Cube, progress: Progress) -> PixelSample:
    sample = sample_of(part.of(cube, bands), SAMPLE, progress)
    if not sample.values.size:
        raise InputError(
            f"Every pixel of {cube.source} is masked, flagged or NaN, so none can be clustered. A mask is empty unless "
            "it is above 0 somewhere."
        )
    return sample


def replay(
    recipe: Recipe, part: ChosenPixels, fitted: PixelCounts | None, cube: Cube, progress: Progress
) -> Segmentation:
    """The classes that a recipe with a model gives one open cube."""
    model, selection = recipe.model, part.of(cube)
    assert model is not None
    warn_of_model(cube, model.provenance)
    (bands, _, width), (rows, columns) = cube.shape, selection.box
    reach = _AXIS_SIGMAS * np.sqrt(np.where(model.variance > 0, model.variance, 1))
    limits = {number: (-float(reach[number - 1]), float(reach[number - 1])) for number in recipe.components}

    def work(tile: Tile) -> tuple[int, TileTally]:
        data = tile.values.reshape(bands, -1, columns.stop - columns.start)
        piece = replace(cube, data=data, flags=None, noise=None, height_um=None)
        masks = [mask.reshape(-1) for mask in FeatureSpace(model, piece, limits).masks(recipe).values()]
        return tile.box[0].stop, tally_tile(tile, masks, model.bands, width)

    tallies = []
    for stop, tally in in_order(work, selection.tiles(), selection.size):
        tallies.append(tally)
        progress("Segmenting", stop - rows.start, rows.stop - rows.start)
    names = {label: each.name for label, each in enumerate(recipe.classes, 1)}
    result = Segmentation(**class_map(cube, selection.box, names, tallies), recipe=recipe, model=model, fitted=fitted)
    if empty := [name for name, pixels in result.counts.items() if not pixels]:
        log.warning("No pixel of %s is in: %s.", cube.source, ", ".join(empty))
    return result
