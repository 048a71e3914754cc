"""Regression of an image on a cube (Geladi, Swerts and Lindgren 1994, section 7), in one pass over the pixels."""

import logging
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.multivariate.calibration_set import CalibrationSet, KnownImage, from_images, from_table
from bandrig.analysis.multivariate.collection import Cubes, Many, Source, cubes_of, left_out
from bandrig.analysis.multivariate.components import warn_of_constant_bands
from bandrig.analysis.multivariate.domain import Domain
from bandrig.analysis.multivariate.gathering import require_variation
from bandrig.analysis.multivariate.lab_values import is_table, lab_values
from bandrig.analysis.multivariate.model_map import ModelMap, judge_search
from bandrig.analysis.multivariate.moments import Floats, Moments
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.prediction import RegressionModel
from bandrig.analysis.multivariate.pretreatment import Treatments
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, PixelCounts, Region
from bandrig.analysis.multivariate.solvers import discriminant
from bandrig.analysis.multivariate.start import start_model
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.multivariate.targets import Kind
from bandrig.analysis.multivariate.validation import Family, Method, Validation, about_mean_of, squared_errors
from bandrig.analysis.progress import Progress, silent

log = logging.getLogger(__name__)

DEFAULT_RANKS = 20
MAX_FOLDS = 50

LEAST_SKILL = 0.1
"""A model that predicts less of y's variance is of no use, however many pixels vouch for it."""
CHANCE = 12.0
"""The suggested PLS of n samples of pure noise has a Q² over 1 - exp(-CHANCE / n) in 1 or 2 tries of 100."""


@dataclass(frozen=True, eq=False, repr=False)
class Regression(StoredModel):
    """Every model of one y. Nothing here reads the cube again, and each family is solved when first asked for.

    Attributes:
        known: What was learnt from.
        constants: The ridge constants that were asked for.
        validation: The blocks' moments.
        failed: Why some cubes of a list were left out.
    """

    known: CalibrationSet
    constants: tuple[float, ...]
    validation: Validation
    failed: Mapping[str, str]

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the bands used."""
        return self.band_names

    @property
    def y_kind(self) -> Kind:
        """Binary, classes or continuous."""
        return self.known.kind

    @property
    def levels(self) -> tuple[float, ...]:
        """The values of y, unless it is continuous."""
        return self.known.levels

    @property
    def pixels(self) -> PixelCounts:
        """The calibration pixels, used and left out."""
        return self.known.pixels

    @property
    def test(self) -> Moments | None:
        """The moments of the pixels outside the region, where y covers any."""
        return self.known.test

    @property
    def image(self) -> KnownImage | None:
        """y and the part that calibrates, where there is one cube."""
        return self.known.image

    @property
    def least_skill(self) -> float:
        """The Q² that a model must pass to have skill. A few samples can be predicted well by luck."""
        # A linear model of so many bands can predict no more than as many contrasts among classes.
        reach = min(len(self.bands) / (len(self.levels) - 1), 1) if self.y_kind == "classes" else 1
        return max(LEAST_SKILL * reach, -math.expm1(-CHANCE / (self.known.samples or math.inf)))

    @cached_property
    def domain(self) -> Domain:
        """Where its models apply."""
        return Domain.fit(self.known.sample.values[: len(self.bands)], self.validation.scaled)

    @property
    def table(self) -> Table:
        models = [self.model(method) for method in get_args(Method)]
        rows = [(each.label, each.rmsecv, each.skill, self.rmsep(each)[0]) for each in models]
        caption = [f"{self.pixels}. A block holds {self.known.held_out}.", *models[0].doubts, *left_out(self.failed)]
        return Table(" ".join(caption), ("Suggested model", "RMSECV", "Q²", "RMSEP"), rows)

    @property
    def pls(self) -> Family:
        """PLS of rank 1, 2 ..."""
        return self.validation.pls

    @property
    def pcr(self) -> Family:
        """PCR of rank 1, 2 ..."""
        return self.validation.pcr

    @property
    def mlr(self) -> Family:
        """Least squares, as a family of one."""
        return self.validation.mlr

    @property
    def ridge_path(self) -> Family:
        """Ridge models from nearly MLR to nearly nothing, from which a constant is suggested."""
        return self.validation.ridge_path

    @cached_property
    def ridge(self) -> Family:
        """One ridge model for each constant that was asked for, or else the path."""
        return self.validation.ridge(self.constants) if self.constants else self.ridge_path

    @cached_property
    def map(self) -> ModelMap:
        """The map on which all these models are compared."""
        return ModelMap(self.validation, self.constants)

    @cached_property
    def search_errors(self) -> dict[str, float]:
        """The fair error of `map.best` and of its rivals: see `judge_search`."""
        return judge_search(self.validation, self.constants)

    def model(self, method: Method = "pls", parameter: float | None = None) -> RegressionModel:
        """The model of any rank or ridge constant, by default the suggested one."""
        family, index = self._chosen(method, parameter)
        return self._model(family.labels[index], family.fits[0, index], family.rmsecv[index])

    def _chosen(self, method: Method, parameter: float | None) -> tuple[Family, int]:
        if method not in get_args(Method):
            raise InputError(f"There is no method {method!r}. {suggest(method, get_args(Method))}")
        family: Family = self.ridge_path if method == "ridge" else getattr(self, method)
        index = family.suggested_index
        if parameter is not None and method == "ridge":
            family, index = self.validation.ridge(_checked_constants([parameter])), 0
        elif parameter is not None and method != "mlr":
            if parameter not in family.parameters:
                raise InputError(
                    f"There is no rank {parameter:g}: {len(self.bands)} bands were fitted with ranks 1 to "
                    f"{len(family.parameters)}. Choose among those."
                )
            index = int(parameter) - 1
        return family, index

    def model_at(self, place: ArrayLike) -> RegressionModel:
        """The model at an (x, y) place on the map, such as `map.best`."""
        vector, (x, y) = self.map.vector_at(place), np.ravel(place)
        return self._model(f"map {x:.4g}, {y:.4g}", vector, self.map.rmsecv_at(place)[0])

    def _model(self, label: str, coefficients: Floats, rmsecv: float) -> RegressionModel:
        x_mean, y_mean = np.split(self.validation.total.mean, [len(self.bands)])
        intercept, validation = y_mean - coefficients @ x_mean, self.validation
        return RegressionModel(
            **self.input,
            label=label,
            y_kind=self.y_kind,
            levels=self.levels,
            coefficients=coefficients,
            intercept=intercept,
            rmsecv=float(rmsecv),
            skill=float(1 - rmsecv**2 * validation.values / validation.ssy),
            least_skill=self.least_skill,
            domain=self.domain,
            discriminant=discriminant(validation.total, coefficients) if self.y_kind == "classes" else None,
        )

    def held_out_values(self, method: Method = "pls", parameter: float | None = None) -> dict[str, float]:
        """With lab values: what that model, fitted without a cube's block, predicts for the cube."""
        family, index = self._chosen(method, parameter)
        cubes = self.known.cubes
        x, y = np.array([each.mean for each in cubes.values()]), np.array([each.lab.value for each in cubes.values()])
        blocks, values = np.array([each.block for each in cubes.values()]), np.empty(len(cubes))
        for block in set(blocks.tolist()):
            own = blocks == block
            values[own] = y[~own].mean() + (x[own] - x[~own].mean(axis=0)) @ family.fits[block + 1, index, 0]
        return dict(zip(cubes, values.tolist(), strict=True))

    def rmsep(self, models: Family | RegressionModel) -> Floats:
        """Each model's root mean square error outside the calibration region. NaN where y has no pixels there."""
        fits = models.fits[:1] if isinstance(models, Family) else models.coefficients[None, None]
        if self.test is None:
            return np.full(fits.shape[1], np.nan)
        about = about_mean_of(self.test, self.validation.total)
        return np.sqrt(squared_errors(about[None], fits) / int(self.test.count * fits.shape[2]))


def regress(
    cube: Source | Many | Cubes,
    y: ImageLike | Many | Mapping[str, float],
    *,
    column: str | None = None,
    region: Region = None,
    mask: ImageLike | None = None,
    bands: Bands = None,
    kind: Kind | None = None,
    scale: bool = False,
    pretreat: Treatments = None,
    ranks: int | None = None,
    ridge: Sequence[float] = (),
    folds: int = 7,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Regression:
    """Fit MLR, PCR, PLS and ridge models, cross-validated on contiguous blocks or on whole samples.

    Pixels that are flagged, masked or NaN, in the cube or in y, stay out of every fit.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path, or a list of them.
        y: A (row, column) image of the cube's size or the region's, or its file. For a list of cubes, a list of such
            images, or one lab value a cube: a table's file, or a mapping from the cubes' names.
        column: The heading of the values in a table that has several columns of numbers.
        region: The calibration rectangle. Where y covers more, the rest is a test set.
        mask: A (row, column) image, above 0 where a pixel may be used.
        bands: The bands to use, by name, wavelength or number from 1.
        kind: "binary", "classes" or "continuous". By default it follows from the values of y.
        scale: Give each band a variance of 1. The paper only centres. Coefficients are always for the unscaled bands.
        pretreat: What to do to each spectrum first, such as "snv" or "absorbance,derivative".
        ranks: The highest rank of PLS and PCR. By default the number of bands, up to 20.
        ridge: Constants to add to the diagonal of X'X. A path of them is fitted in any case.
        folds: The number of blocks.
        executor: Works on the cubes of a list side by side.
        progress: Told of each tile, or of each cube of a list.
    """
    constants = _checked_constants(ridge)
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"Cross-validation takes 2 to {MAX_FOLDS} folds, not {folds}.")
    with cubes_of(cube, executor, progress) as cubes:
        part = ChosenPixels(region, mask)
        start = start_model(cubes, "regress", bands, part, pretreat)
        count = len(start.bands)
        if ranks is not None and not 1 <= ranks <= count:
            raise InputError(f"{count} bands give 1 to {count} components, not {ranks}. Choose a rank among those.")
        known = _calibration_set(cubes, start, part, y, column, kind, folds)
        source = "the cubes" if cubes.many else cubes.first(lambda cube, _: cube.source)
    most = min(ranks or DEFAULT_RANKS, count, max(sum(block.count for block in known.blocks) - 1, 1))
    validation = Validation(known.blocks, count, scale, most)
    require_variation(validation.total, count, source)
    _require_y(validation, known)
    warn_of_constant_bands(start, validation.total)
    result = Regression(
        **start.input, known=known, constants=constants, validation=validation, failed=dict(cubes.failed)
    )
    _tell_of_label_zero(result)
    for doubt in [*result.model().doubts, *_lost_classes(result)]:
        log.warning("%s", doubt)
    return result


def _calibration_set(
    cubes: Cubes, start: StoredModel, part: ChosenPixels, y: Any, column: str | None, kind: Kind | None, folds: int
) -> CalibrationSet:
    if not is_table(y):
        if column is not None:
            raise InputError("A column is chosen from a table of lab values, but y is an image. Leave it out.")
        images = cubes.paired(y, "images of y")
        if missing := [name for name in cubes.sources if name not in images]:
            raise InputError(f"{missing[0]} has no y. Give an image for each cube, or a table with a value for each.")
        return from_images(cubes, start, part, images, kind, folds)
    if not cubes.many:
        raise InputError("A table of lab values needs a cube for each sample. Name them all, or give an image as y.")
    if kind not in (None, "continuous"):
        raise InputError(f"Lab values are taken as continuous, not as {kind}. Leave the kind out.")
    return from_table(cubes, start, part, lab_values(y, cubes.sources, column), folds)


def _checked_constants(constants: Sequence[float]) -> tuple[float, ...]:
    if wrong := [constant for constant in constants if not 0 <= constant < math.inf]:
        raise InputError(f"A ridge constant is a finite number of 0 or more, not {wrong[0]:g}.")
    return tuple(map(float, constants))


def _require_y(validation: Validation, known: CalibrationSet) -> None:
    pixels = known.pixels
    if validation.ssy == 0 and known.cubes:
        raise InputError("Every sample has the same lab value, so there is nothing to predict.")
    if validation.ssy == 0:
        raise InputError(
            f"y has one value throughout the calibration pixels ({pixels}), so there is nothing to predict. If it is a "
            "mask, it is empty or full there: choose a region with pixels both in and out of the class."
        )
    if len(validation.blocks) < 2:
        raise InputError(f"The usable pixels all lie in one block ({pixels}). Choose a region that fits them closely.")


def _tell_of_label_zero(result: Regression) -> None:
    """To `classify`, and in the labels that it and `segment` write, 0 means no class."""
    if result.y_kind == "classes" and 0 in result.levels:
        share = result.validation.total.mean[len(result.bands) + result.levels.index(0)]
        if share:
            log.info(
                "The label 0 is a class too, with %.0f%% of the pixels. If those are unlabelled, give y as the mask "
                "as well.",
                100 * share,
            )


def _lost_classes(result: Regression) -> list[str]:
    """Sentences on the classes that the suggested model cannot give."""
    if result.y_kind != "classes":
        return []
    model, levels, bands = result.model(), np.array(result.levels), len(result.bands)
    x, members = np.split(result.known.sample.values, [bands])
    truth, found = members.argmax(axis=0), model.classify(model.coefficients @ x + model.intercept[:, None])
    pixels, right = (np.bincount(each, minlength=len(levels)) for each in (truth, truth[found == truth]))
    lost = {
        "No calibration pixel has the label {}, so the models cannot recognise it.": result.validation.total.mean[
            bands:
        ]
        == 0,
        f"{model.label} takes most pixels of the label {{}} for others. Try `bandrig classify`.": 2 * right < pixels,
    }
    return [
        text.format(", ".join(f"{level:g}" for level in levels[which])) for text, which in lost.items() if which.any()
    ]
