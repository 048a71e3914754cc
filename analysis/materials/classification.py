"""Classes that are learnt from a few labelled regions, over one cube or many."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.materials.areas import Areas
from bandrig.analysis.materials.classifier import Classifier, load_classifier
from bandrig.analysis.materials.labelling import labelled
from bandrig.analysis.materials.training import train_classifier
from bandrig.analysis.multivariate.class_table import ClassMap, TileTally, class_map, tally_tile
from bandrig.analysis.multivariate.collection import Collection, Cubes, Many, Source, cubes_of
from bandrig.analysis.multivariate.lineage import warn_of_model
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.pretreatment import Treatments
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, Region, Tile
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress, silent

log = logging.getLogger(__name__)

NONE_OF_THESE = "none of these"


@dataclass(frozen=True, eq=False, repr=False)
class Classification(ClassMap):
    """The classes that a `model` gives one cube. In `labels`, 0 is none of these."""

    model: Classifier
    confidence_percent: NDArray[np.uint8]

    @property
    def confidence(self) -> NDArray[np.float32]:
        """(row, column): the odds, up to 1, that a pixel is of its class and not of another. 0 for none of these."""
        return np.asarray(self.confidence_percent / np.float32(100), np.float32)

    @property
    def table(self) -> Table:
        own = super().table
        flagged = "Flagged pixels are left out of the areas." * any(each.flagged for each in self.classes.values())
        return replace(own, caption=flagged, rows=[*own.rows, (NONE_OF_THESE, self.unclassified, None, None)])


@overload
def classify(cube: Many, labels: Areas | Many | None = None, **options: Any) -> Collection[Classification]: ...
@overload
def classify(cube: Source, labels: Areas | None = None, **options: Any) -> Classification: ...
def classify(  # type: ignore[misc]
    cube: Source | Many,
    labels: Areas | Many | None = None,
    *,
    model: Classifier | PathLike | None = None,
    names: Sequence[str] = (),
    pretreat: Treatments = None,
    neighbours: bool | None = None,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Classification | Collection[Classification]:
    """Learn classes from a few labelled regions, and give every pixel one of them, or none.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path. A list of them gets one model, and gives a `Collection`.
        labels: A (row, column) image with a number from 1 for each class and 0 elsewhere, `Spots`, or the file of
            either. They lie on the first cube. A list gives those of the first cubes in turn, with None for none.
        model: In place of labels, a classifier or its file.
        names: Those of an image's labels 1, 2 ...
        pretreat: What to do to each spectrum first. By default cross-validation chooses.
        neighbours: Whether a doubtful pixel follows those round it. By default it does if cross-validation shows doubt.
        bands: The bands to use, by name, wavelength or number from 1.
        region: The rectangle to learn from and to classify.
        mask: Likewise a (row, column) image, above 0 where pixels count.
        executor: Works on the cubes of a list side by side.
        progress: Told of each tile, or of each cube of a list.
    """
    model = model if model is None or isinstance(model, Classifier) else load_classifier(model)
    with cubes_of(cube, executor, progress, None if model is None else len(model.signature.names)) as cubes:
        part = ChosenPixels(region, mask)
        model = classifier_for(cubes, part, labels, model, neighbours, names=names, pretreat=pretreat, bands=bands)
        return cubes.collected(cubes.map(partial(classified, model, part), model.signature))


def classifier_for(
    cubes: Cubes, part: ChosenPixels, labels: Any, model: Classifier | None, neighbours: bool | None, **learning: Any
) -> Classifier:
    """The model that was given, or else the one that the labels teach. Its doubts are logged."""
    if (labels is None) == (model is None):
        raise InputError("Give either labels to learn from (--labels) or a classifier to apply (--model).")
    if model is None:
        model = train_classifier(cubes, labels, neighbours=neighbours, **vars(part), **learning)
    elif any(learning.values()):
        raise InputError("The classifier fixes names, bands and pretreatment. Leave those options out.")
    for doubt in model.doubts:
        log.warning("%s", doubt)
    return model if neighbours is None else replace(model, neighbours=neighbours)


def classified(model: Classifier, part: ChosenPixels, cube: Cube, progress: Progress) -> Classification:
    """The classes that a model gives one open cube."""
    warn_of_model(cube, model.provenance)
    selection = part.of(cube)
    found, rows, tallies = labelled(selection, model, progress), selection.box[0], []

    def work(tile: Tile) -> tuple[int, TileTally]:
        labels = found.labels[tile.box].ravel()
        masks = [labels == label for label in model.classes]
        return tile.box[0].stop, tally_tile(tile, masks, model.bands, cube.shape[2])

    for stop, tally in in_order(work, selection.tiles(), selection.size):
        tallies.append(tally)
        progress("Mean spectra", stop - rows.start, rows.stop - rows.start)
    fields = class_map(cube, selection.box, model.classes, tallies)
    result = Classification(**fields, model=model, confidence_percent=found.confidence_percent)
    if result.unclassified > sum(result.counts.values()):
        log.warning("Most of %s is like none of the classes. Label what else is there, or check the cube.", cube.source)
    return result
