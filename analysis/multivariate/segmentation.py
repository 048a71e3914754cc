"""Segmentation in feature space, projected to the image (Geladi, Swerts and Lindgren 1994, section 6)."""

import logging
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.clustering import SAMPLE, cluster, signal_components
from bandrig.analysis.multivariate.components import Pca, PcaModel, pca
from bandrig.analysis.multivariate.feature_space import FeatureSpace, Mask
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.projection import evaluate, labelled_as
from bandrig.analysis.multivariate.recipe import Recipe, load_recipe
from bandrig.analysis.multivariate.selection import Bands, Box, PixelCounts, Region, Selection, Tile, area
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.multivariate.univariate import BandStatistics, describe_tile, merged_statistics
from bandrig.analysis.progress import Progress, silent

log = logging.getLogger(__name__)

_AXIS_SIGMAS = 5
_LABEL_ROWS = 128


@dataclass(frozen=True, eq=False)
class FoundClass:
    """One class in one cube.

    Attributes:
        name: As in the recipe.
        pixels: How many it holds.
        flagged: How many of them are flagged in a band of the model. They count in `spectrum` too.
        area_mm2: None where the cube has no pixel size.
        spectrum: The mean, deviation and range of its pixels in every band of the cube.
        strips: Its mask, strip by strip, as compressed bits. Many classes of a large image then take little memory.
    """

    name: str
    pixels: int
    flagged: int
    area_mm2: float | None
    spectrum: BandStatistics
    strips: tuple[bytes, ...]


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The classes of a (rows, columns) image, and the recipe, with its model, that gives them again.

    `fitted` counts the pixels behind a model that was fitted to this cube. It is None where the recipe had one.
    """

    recipe: Recipe
    model: PcaModel
    shape: tuple[int, int]
    classes: dict[str, FoundClass]
    unclassified: int
    overlapping: int
    fitted: PixelCounts | None = None

    @property
    def counts(self) -> dict[str, int]:
        """The pixels in each class."""
        return {name: found.pixels for name, found in self.classes.items()}

    def mask(self, name: str, rows: slice = slice(None)) -> Mask:
        """(row, column), true in the class."""
        if name not in self.classes:
            raise InputError(f"There is no class {name!r}. {suggest(name, self.classes)}")
        return np.unpackbits(self._bits(name)[rows], axis=1, count=self.shape[1]).view(bool)

    def _bits(self, name: str) -> NDArray[np.uint8]:
        packed = b"".join(map(zlib.decompress, self.classes[name].strips))
        return np.frombuffer(packed, np.uint8).reshape(self.shape[0], -1)

    def labels(self, rows: slice = slice(None)) -> NDArray[np.uint8]:
        """(row, column): the number, from 1, of the last class that holds each pixel, or 0."""
        labels = np.zeros((len(range(self.shape[0])[rows]), self.shape[1]), np.uint8)
        for number, name in enumerate(self.classes, 1):
            bits = self._bits(name)[rows]
            for top in range(0, len(labels), _LABEL_ROWS):
                part = slice(top, top + _LABEL_ROWS)
                inside = np.unpackbits(bits[part], axis=1, count=self.shape[1])
                np.maximum(labels[part], inside * np.uint8(number), out=labels[part])
        return labels


def segment(
    cube: CubeLike,
    recipe: Recipe | PathLike | None = None,
    *,
    classes: int | None = None,
    scale: bool = False,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    progress: Progress = silent,
) -> Segmentation:
    """Replay a recipe on a cube or, where nothing is drawn yet, find classes by k-means.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path.
        recipe: A `Recipe` or its file.
        classes: How many classes to find automatically. By default the data decide.
        scale: Z-scale the bands, where a model must be fitted.
        bands: The bands to use, where a model must be fitted.
        region: The rectangle to segment. Pixels outside it are in no class, and in no fit.
        mask: Likewise a (row, column) image, above 0 where pixels count.
        progress: Told of each tile.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe() if recipe is None else load_recipe(recipe)
    if recipe.model and (scale or bands is not None):
        raise InputError("The recipe has its own model, which fixes bands and scaling. Leave those options out.")
    if recipe.classes and classes is not None:
        raise InputError("The recipe has its own classes. Leave out the number of classes, or the recipe.")
    with usable_cube(cube) as opened:
        model = recipe.model or pca(
            opened, scale or recipe.scale, bands=bands, region=region, mask=mask, progress=progress
        )
        selection = Selection.of(labelled_as(model.signature, cube, opened, "the recipe"), None, region, mask)
        fitted = model.pixels if isinstance(model, Pca) and model is not recipe.model else None
        if recipe.classes:
            recipe = Recipe(model, recipe.classes)
        else:
            recipe = cluster(model, _sampled_scores(selection, model, progress), classes)
        result = replace(_replay(selection, recipe, model, progress), fitted=fitted)
    if empty := [name for name, pixels in result.counts.items() if not pixels]:
        log.warning("No pixel of %s is in: %s.", opened.source, ", ".join(empty))
    return result


def _sampled_scores(selection: Selection, model: PcaModel, progress: Progress) -> Floats:
    """(pixel, component) scores of a fair sample of the pixels that may enter a fit."""
    rng, bands, components = np.random.default_rng(0), np.array(model.bands), signal_components(model)
    rows = selection.box[0]
    keys, values = np.empty(0, np.float32), np.empty((len(bands), 0))
    for tile in selection.tiles():
        # Each pixel draws a key, and the lowest keys so far are kept.
        drawn = rng.random(area(tile.box), np.float32)
        wanted = drawn < (keys.max() if len(keys) == SAMPLE else 1)
        chosen = np.flatnonzero(wanted if tile.wanted is None else wanted & tile.wanted)
        picked = tile.values[np.ix_(bands, chosen)]
        sound = np.isfinite(picked).all(axis=0)
        if tile.flags is not None:
            sound &= ~tile.flags[np.ix_(bands, chosen)].any(axis=0)
        keys, values = np.concatenate([keys, drawn[chosen][sound]]), np.hstack([values, picked[:, sound]])
        lowest = np.argsort(keys)[:SAMPLE]
        keys, values = keys[lowest], values[:, lowest]
        progress("Sampling", tile.box[0].stop - rows.start, rows.stop - rows.start)
    if not len(keys):
        raise InputError(f"Every pixel of {selection.cube.source} is masked, flagged or NaN, so none can be clustered.")
    scores = np.empty((components, len(keys)))
    evaluate(model.score_formula(components), values, scores)
    return scores.T


def _replay(selection: Selection, recipe: Recipe, model: PcaModel, progress: Progress) -> Segmentation:
    cube, (rows, columns) = selection.cube, selection.box
    bands, height, width = cube.shape
    reach = _AXIS_SIGMAS * np.sqrt(np.where(model.variance > 0, model.variance, 1))
    limits = {number: (-float(reach[number - 1]), float(reach[number - 1])) for number in recipe.components}

    def work(tile: Tile) -> tuple[Box, list[tuple[Floats, bytes]], list[int]]:
        shape = (tile.box[0].stop - tile.box[0].start, columns.stop - columns.start)
        part = replace(cube, data=tile.values.reshape(bands, *shape), flags=None, noise=None)
        masks = FeatureSpace(model, part, limits).masks(recipe)
        wanted = np.ones(area(tile.box), bool) if tile.wanted is None else tile.wanted
        flagged = np.False_ if tile.flags is None else tile.flags[list(model.bands)].any(axis=0)
        memberships, line = np.zeros(len(wanted), np.uint8), np.zeros((shape[0], width), bool)
        sums = []
        tallies: list[NDArray[Any]] = []
        for found in masks.values():
            found = found.reshape(-1) & wanted
            memberships += found
            line[:, columns] = found.reshape(shape)
            strip = zlib.compress(np.packbits(line, axis=1).data, 1)
            sums.append((describe_tile(replace(tile, wanted=found)), strip))
            tallies += [found, found & flagged]
        tallies += [wanted, memberships, memberships > 1]
        return tile.box, sums, [int(np.count_nonzero(tally)) for tally in tallies]

    by_tile, totals = [], np.zeros(2 * len(recipe.classes) + 3, np.int64)
    for box, sums, tallies in in_order(work, selection.tiles(), selection.size):
        by_tile.append(sums)
        totals += tallies
        progress("Segmenting", box[0].stop - rows.start, rows.stop - rows.start)
    *by_class, wanted, classified, overlapping = totals.tolist()
    if not wanted:
        raise InputError(f"The mask is empty: it keeps no pixel of {cube.source}. Use one that is above 0 somewhere.")
    above, below = (zlib.compress(bytes(n * -(-width // 8)), 1) for n in (rows.start, height - rows.stop))
    found = {}
    for index, each in enumerate(recipe.classes):
        pixels, flagged = by_class[2 * index : 2 * index + 2]
        area_mm2 = cube.pixel_size_um and pixels * (cube.pixel_size_um / 1000) ** 2
        described, strips = zip(*(sums[index] for sums in by_tile), strict=True)
        spectrum = merged_statistics(cube.names, described)
        found[each.name] = FoundClass(each.name, pixels, flagged, area_mm2, spectrum, (above, *strips, below))
    return Segmentation(recipe, model, (height, width), found, wanted - classified, overlapping)
