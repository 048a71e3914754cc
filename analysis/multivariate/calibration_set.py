"""What a regression learns from, as blocks that can test each other: parts of an image, whole cubes, or samples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.blocks import (
    boxes_around,
    by_classes,
    by_pixels,
    by_samples,
    by_variation,
    is_lopsided,
)
from bandrig.analysis.multivariate.collection import Cubes
from bandrig.analysis.multivariate.domain import SAMPLE
from bandrig.analysis.multivariate.gathering import Gathered, PixelSample, gather, require_fit
from bandrig.analysis.multivariate.lab_values import LabValue
from bandrig.analysis.multivariate.moments import Floats, Moments, moments_of
from bandrig.analysis.multivariate.planes import ImageLike, read_image
from bandrig.analysis.multivariate.selection import Box, ChosenPixels, PixelCounts, Selection
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.multivariate.targets import Kind, Target, kind_of
from bandrig.analysis.progress import Progress

LEAST_SAMPLES = 5


@dataclass(frozen=True, eq=False)
class KnownImage:
    """One cube's y, with the rectangle and the mask that calibrate."""

    target: Target
    box: Box
    mask: Sliceable | None


@dataclass(frozen=True, eq=False)
class KnownSample:
    """One cube's lab value, its mean pretreated spectrum, and the block that holds it."""

    lab: LabValue
    mean: Floats
    block: int


@dataclass(frozen=True, eq=False)
class CalibrationSet:
    """The moments of [X, Y] in blocks.

    Attributes:
        held_out: In words, what a block holds.
        samples: How many samples there are, where each has one value of y.
        sample: Some of the pixels, with the rows of y below their pretreated bands where y is an image.
        test: The moments of the pixels outside the region, where y covers any.
        image: y, where it is one image.
        cubes: Each cube's part, where y is a table.
    """

    blocks: list[Moments]
    held_out: str
    kind: Kind
    levels: tuple[float, ...]
    pixels: PixelCounts
    sample: PixelSample
    samples: int | None = None
    test: Moments | None = None
    image: KnownImage | None = None
    cubes: Mapping[str, KnownSample] = field(default_factory=dict)


def from_images(
    cubes: Cubes, start: StoredModel, part: ChosenPixels, images: Mapping[str, ImageLike], kind: Kind | None, folds: int
) -> CalibrationSet:
    """The set of cubes that each have an image of y. Three cubes or more test each other, unless y is classes."""
    opened = {}
    for name in [name for name in images if name in cubes.sources]:
        with cubes.dropping(name):
            opened[name] = read_image(images[name])
    kind, levels = kind_of(list(opened.values()), kind)
    given = images if cubes.many else opened
    jobs = {name: partial(_of_image, start, part, given[name], kind, levels, folds, not cubes.many) for name in opened}
    sets = list(cubes.run(jobs, start.signature).values())
    if not cubes.many:
        return sets[0]
    whole = len(sets) >= 3 and kind != "classes"
    blocks = [Moments.empty(len(sets[0].blocks[0].mean))] * folds
    for number, each in enumerate(sets):
        for place, block in enumerate(each.blocks):
            blocks[number % folds if whole else place] += block
    tests = [each.test for each in sets if each.test]
    return CalibrationSet(
        [block for block in blocks if block.count],
        "whole cubes" if whole else sets[0].held_out,
        kind,
        levels,
        sum((each.pixels for each in sets), PixelCounts()),
        PixelSample.merged([each.sample for each in sets]),
        # A y that is level within each cube is one value a sample, however it was given.
        len(sets) if whole and all(each.samples == 1 for each in sets) else None,
        sum(tests[1:], tests[0]) if tests else None,
    )


def _of_image(
    start: StoredModel,
    part: ChosenPixels,
    image: ImageLike,
    kind: Kind,
    levels: tuple[float, ...],
    folds: int,
    alone: bool,
    cube: Cube,
    progress: Progress,
) -> CalibrationSet:
    selection = part.of(cube, start.bands)
    target = Target.over(read_image(image), selection, kind, levels)

    def gathered(task: str, boxes: Sequence[Box] | None, **options: Any) -> Gathered:
        return gather(selection, boxes, target.read, progress, task, pretreatment=start.pretreatment, **options)

    held_out, samples, block_of = "contiguous parts of the image", None, None
    if kind == "classes":
        held_out, block_of = "a contiguous part of every class", by_classes(selection, folds, target)
    elif kind == "continuous" and (found_samples := by_samples(selection, folds, target)):
        held_out, (samples, block_of) = "whole samples, which are the areas of one value of y", found_samples
    found = gathered("Calibrating", None if block_of else by_pixels(selection, folds), block_of=block_of, sample=SAMPLE)
    require_fit(selection, found)
    blocks = found.blocks
    if block_of is None and is_lopsided(blocks, found.total, len(start.bands)):
        again = gathered("Calibrating on balanced blocks", by_variation(selection, folds, target, found.total)).blocks
        blocks = again if sum(block.count > 0 for block in again) > 1 else blocks
    if not found.total.std[len(start.bands) :].any():
        samples = 1
    test = gathered("Testing", around).total if (around := boxes_around(selection.box, target.box)) else None
    return CalibrationSet(
        [block for block in blocks if block.count],
        held_out,
        kind,
        levels,
        found.pixels,
        found.sample,
        samples,
        test if test and test.count else None,
        KnownImage(target, selection.box, selection.mask) if alone else None,
    )


def from_table(
    cubes: Cubes, start: StoredModel, part: ChosenPixels, table: Mapping[str, LabValue | str], folds: int
) -> CalibrationSet:
    """The set of cubes that each have one lab value. Each is one row, its mean spectrum, however large it is."""
    values = {name: each for name, each in table.items() if isinstance(each, LabValue)}
    for name in [name for name in cubes.sources if name not in values]:
        cubes.drop(name, str(table.get(name, "The table has no value for it.")))
    found = cubes.map(partial(_of_sample, start, part), start.signature)
    ordered = list(dict.fromkeys(values[name].sample for name in sorted(found, key=lambda name: values[name].value)))
    if len(ordered) < LEAST_SAMPLES:
        raise InputError(f"Lab values of {LEAST_SAMPLES} samples or more are needed, but there are {len(ordered)}.")
    block = {sample: place % folds for place, sample in enumerate(ordered)}
    known = {name: KnownSample(values[name], mean, block[values[name].sample]) for name, (mean, *_) in found.items()}
    rows = np.array([[*each.mean, each.lab.value] for each in known.values()]).T
    numbers = np.array([each.block for each in known.values()])
    return CalibrationSet(
        [moments_of([rows[:, numbers == number]]) for number in range(numbers.max() + 1)],
        "whole samples",
        "continuous",
        (),
        sum((pixels for _, pixels, _ in found.values()), PixelCounts()),
        PixelSample.merged([sample for *_, sample in found.values()]),
        len(ordered),
        cubes=known,
    )


def _of_sample(
    start: StoredModel, part: ChosenPixels, cube: Cube, progress: Progress
) -> tuple[Floats, PixelCounts, PixelSample]:
    selection: Selection = part.of(cube, start.bands)
    found = gather(selection, progress=progress, pretreatment=start.pretreatment, sample=SAMPLE)
    require_fit(selection, found)
    # Every sample has the same say in where the model applies, as it has in the model.
    return found.total.mean, found.pixels, PixelSample(found.sample.values, SAMPLE, SAMPLE)
