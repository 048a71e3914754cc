"""Learning a classifier from a few regions: choosing its pretreatment and model, and how far its classes reach."""

import logging
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.materials.areas import Areas, areas_of, read_area
from bandrig.analysis.materials.classifier import BLEND, MAX_TRAINED, Classifier
from bandrig.analysis.materials.discriminants import Indices, Trial, fit_discriminants
from bandrig.analysis.multivariate.collection import Cubes, Many, Source, cubes_of
from bandrig.analysis.multivariate.gathering import PixelSample, sample_of
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.objects import object_numbers
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.pretreatment import Pretreatment, StepName, Treatment, Treatments
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, Region
from bandrig.analysis.multivariate.start import start_model
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.series.threads import one_blas_thread

log = logging.getLogger(__name__)

CLASS_PIXELS = 2000
"""A class is learnt from about this many of its labelled pixels at most."""
FOLDS = 5

# A few regions easily favour the wrong choice, so each has a handicap on its loss. Unit length starts ahead, because
# the rest of an object varies more in shading than its regions show. A loss under `_NO_LOSS` ends the search.
_PRETREATMENTS: dict[StepName | None, float] = {None: 1.0, "unit-length": 0.6, "absorbance": 1.5, "snv": 1.5}
_SHRINKAGES = {0.2: 1.0, 0.6: 1.0, 0.02: 2.0, 0.001: 4.0}
_LOOKS = {1: 1.0, 4: 2.0}
_NO_LOSS, _FAILING = 0.004, 0.05

_SURVEYED = 8000
_SURE = 0.995
_LEAST_REACH = 0.1
_GROWTH, _STEP, _CROWD = 2.5, 1.15, 2.5
_BRIGHTNESS = 3.0


@dataclass(frozen=True, eq=False)
class _Examples:
    """One class in one cube: (band, pixel) values, and the number of the connected region of each."""

    label: int
    name: str
    values: Floats
    regions: Indices


@dataclass(frozen=True, eq=False)
class _Choice:
    pretreatment: Pretreatment
    looks: int
    shrinkage: float
    trial: Trial
    handicap: float

    @cached_property
    def cost(self) -> float:
        return (self.trial.loss + _NO_LOSS) * self.handicap

    @property
    def method(self) -> str:
        kind = f"linear discriminants shrunk by {self.shrinkage:g}"
        return kind + f", up to {self.looks} centres a class" * (self.looks > 1)


def train_classifier(
    cube: Source | Many | Cubes,
    labels: Areas | Many,
    *,
    names: Sequence[str] = (),
    pretreat: Treatments = None,
    neighbours: bool | None = None,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Classifier:
    """The model that `classify` learns, without applying it. The arguments are the same."""
    with cubes_of(cube, executor, progress) as cubes:
        part, progress = ChosenPixels(region, mask), cubes.progress
        start = start_model(cubes, "classify", bands, part, pretreat)
        given = cubes.paired(labels, "sets of labels")
        jobs = {name: partial(_examples, start, part, each, names) for name, each in given.items()}
        found = cubes.run(jobs, start.signature).values()
        if lost := [name for name in given if name in cubes.failed]:
            log.warning("The classes are learnt without the labels of %s.", ", ".join(lost))
    classes, values, truth, regions = _pooled([each for examples, _ in found for each in examples])
    folds, split = _folds(truth, regions)
    image = PixelSample.merged([sample for _, sample in found]).values
    with one_blas_thread():
        best = _best_choice(start, pretreat is None, values, truth, folds, progress)
        model = _fitted(replace(start, pretreatment=best.pretreatment), best, classes, values, truth)
        model = _with_reach(model, best.trial, image)
    if neighbours is None:
        neighbours = best.trial.mean(np.exp(-np.logaddexp(0, -best.trial.sharpness * best.trial.lead))) < _SURE
    return replace(model, neighbours=neighbours, split=tuple(list(classes.values())[index] for index in split))


def _examples(
    start: StoredModel, part: ChosenPixels, labels: Areas, names: Sequence[str], cube: Cube, progress: Progress
) -> tuple[list[_Examples], PixelSample]:
    selection, found = part.of(cube, start.bands), list[_Examples]()
    for area in areas_of(labels, cube, names):
        if len(found) == MAX_TRAINED:
            raise InputError(
                f"There are more than the {MAX_TRAINED} classes that a classifier takes. Save labels without smoothing."
            )
        read = read_area(selection, area, CLASS_PIXELS)
        regions = object_numbers(area.mask).ravel()[read.places]
        found.append(_Examples(area.label, area.name, read.values, regions))
    return found, sample_of(selection, _SURVEYED, progress)


def _pooled(examples: Sequence[_Examples]) -> tuple[dict[int, str], Floats, Indices, Indices]:
    """The classes by label, and the (band, pixel) values, the class's index and the region of all labelled pixels."""
    labels: dict[str, int] = {}
    for each in examples:
        # Spots are numbered within their own file, so the next cube's may bring a new name under a taken number.
        labels.setdefault(each.name, each.label if each.label not in labels.values() else max(labels.values()) + 1)
    classes = {label: name for name, label in sorted(labels.items(), key=lambda item: item[1])}
    if not 2 <= len(classes) <= MAX_TRAINED:
        raise InputError(
            f"A classifier needs 2 to {MAX_TRAINED} classes, but the labels have {len(classes)}. 0 is unlabelled, so "
            "give the background a label of its own."
        )
    rng, values, truth, regions = np.random.default_rng(0), [], [], []
    for index, name in enumerate(classes.values()):
        own = [each for each in examples if each.name == name]
        if (pixels := sum(len(each.regions) for each in own)) < 2:
            raise InputError(
                f"The class {name!r} has {pixels} labelled pixels that are neither flagged, masked nor NaN, and needs "
                "at least two. Label more of it."
            )
        kept = np.sort(rng.permutation(pixels)[:CLASS_PIXELS])
        values.append(np.hstack([each.values for each in own])[:, kept])
        regions.append(np.concatenate([each.regions + (cube << 32) for cube, each in enumerate(own)])[kept])
        truth.append(np.full(len(kept), index))
    return classes, np.hstack(values), np.concatenate(truth), np.concatenate(regions)


def _folds(truth: Indices, regions: Indices) -> tuple[Indices, list[int]]:
    """Each pixel's fold, which holds whole regions, and the classes that had to be cut for want of a second region."""
    folds, split = np.zeros(len(truth), np.intp), []
    for index in range(truth.max() + 1):
        own = np.flatnonzero(truth == index)
        _, which, sizes = np.unique(regions[own], return_inverse=True, return_counts=True)
        # Specks beside one large region are no second sight of the class.
        if sizes.max() > 0.95 * len(own):
            folds[own] = np.arange(len(own)) * min(3, len(own)) // len(own)
            split.append(index)
        else:
            folds[own] = np.argsort(np.argsort(-sizes, kind="stable"))[which] % FOLDS
    return folds, split


def _best_choice(
    start: StoredModel, free: bool, values: Floats, truth: Indices, folds: Indices, progress: Progress
) -> _Choice:
    """Of every pretreatment and model, each tried on every fold without having seen it."""
    pretreatments: Mapping[Pretreatment, float] = {start.pretreatment: 1.0}
    if free and len(start.bands) >= 3:
        pretreatments = {
            Pretreatment.of([Treatment(name=name)] if name else [], start.signature, start.bands): handicap
            for name, handicap in _PRETREATMENTS.items()
        }
    choices: list[_Choice] = []
    for looks, more in _LOOKS.items():
        for done, (pretreatment, handicap) in enumerate(pretreatments.items()):
            progress("Choosing a model", done, len(pretreatments))
            if any(_enough(choice, looks) for choice in choices):
                continue
            points = np.ascontiguousarray(pretreatment(values).T)
            fit = partial(fit_discriminants, looks=looks, shrinkages=list(_SHRINKAGES))
            trials = [
                [Trial.of(model, points[held], truth[held]) for model in fit(points[~held], truth[~held])]
                for held in (folds == fold for fold in np.unique(folds))
            ]
            for (shrinkage, further), *each in zip(_SHRINKAGES.items(), *trials, strict=True):
                choices.append(_Choice(pretreatment, looks, shrinkage, Trial.joined(each), handicap * more * further))
    progress("Choosing a model", len(pretreatments), len(pretreatments))
    return min(choices, key=lambda choice: choice.cost)


def _enough(choice: _Choice, looks: int) -> bool:
    """Whether a choice makes it needless to try further pretreatments with so many centres a class."""
    # Several centres follow the regions' own peculiarities, so they are tried only where one plainly fails.
    return choice.trial.loss < _NO_LOSS or (choice.looks < looks and choice.trial.error < _FAILING)


def _fitted(start: StoredModel, choice: _Choice, classes: dict[int, str], values: Floats, truth: Indices) -> Classifier:
    (found,) = fit_discriminants(start.pretreatment(values).T, truth, choice.looks, [choice.shrinkage])
    trial, count, length = choice.trial, len(classes), np.linalg.norm(values, axis=0)
    brightness = float(length.min()) / _BRIGHTNESS, float(length.max()) * _BRIGHTNESS
    return Classifier(
        **start.input,
        classes=classes,
        method=choice.method,
        owners=found.owners,
        centres=found.centres,
        weights=found.weights * trial.sharpness,
        offsets=found.offsets * trial.sharpness,
        reach=np.ones(len(found.centres)),
        brightness=brightness if start.pretreatment.ignores_brightness else None,
        neighbours=False,
        confusion=np.bincount(trial.truth * count + trial.found, minlength=count**2).reshape(count, count),
    )


def _with_reach(model: Classifier, trial: Trial, image: Floats) -> Classifier:
    """The model with each class's reach, from its left-out pixels and from a (band, pixel) sample of the whole image.

    A few regions do not show all of a class. So its reach grows for as long as the image's pixels go on from it without
    thinning out, and stops at the gap before another material.
    """
    own, off = model.off_blends(model.squares(image))
    reach = np.empty(len(model.classes))
    for index in range(len(reach)):
        nearest = float(model.nearest_other[model.owners == index].min())
        limit = max(1.5 * float(np.percentile(trial.apart[trial.truth == index], 95)), _LEAST_REACH * nearest, 1e-9)
        # What lies as far from a class as a third of the way to the next is no longer like it.
        reach[index] = max(limit, min(_grown(limit, np.sort(off[model.owners[own] == index])), nearest / 3))
    # A class whose regions happen to be very even still meets the same dirt and wear as the others.
    return replace(model, reach=np.maximum(reach, np.median(reach))[model.owners])


def _grown(limit: float, distances: Floats) -> float:
    """A limit widened over the rising `distances` that go on from it, but not into a second crowd of them."""
    grown = limit
    while (inside := int(np.searchsorted(distances, grown))) and _GROWTH * distances[inside * 9 // 10] > 1.01 * grown:
        grown = _GROWTH * float(distances[inside * 9 // 10])
    edges = limit * _STEP ** np.arange(-2, np.log(1.5 * grown / limit) / np.log(_STEP) + 1)
    counts = np.diff(np.searchsorted(distances, edges))
    # Each step is wider than the last, so an even spread rises by itself. The 5 stands for the noise of small counts.
    density, least = counts / np.diff(edges), (counts + 5) / np.diff(edges)
    crowds = np.flatnonzero(density > _CROWD * np.minimum.accumulate(least))
    if not crowds.size:
        return grown
    # The other material has blends of its own, so the limit stays well short of the lowest place before it.
    return float(np.clip(edges[least[: crowds[0]].argmin()] * (1 - 2 * BLEND), limit, grown))
