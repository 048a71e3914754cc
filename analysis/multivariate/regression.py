"""Regression of an image on a cube (Geladi, Swerts and Lindgren 1994, section 7), in one pass over the pixels."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.multivariate.blocks import boxes_around, by_pixels, by_variation, is_lopsided
from bandrig.analysis.multivariate.components import warn_of_constant_bands
from bandrig.analysis.multivariate.model_map import ModelMap, judge_search
from bandrig.analysis.multivariate.moments import Floats, Moments, gather, require_fit
from bandrig.analysis.multivariate.planes import ImageLike, read_image
from bandrig.analysis.multivariate.prediction import RegressionModel
from bandrig.analysis.multivariate.selection import Bands, Box, PixelCounts, Region, Selection
from bandrig.analysis.multivariate.targets import Kind, Target
from bandrig.analysis.multivariate.validation import Family, Method, Validation, about_mean_of, squared_errors
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.signature import Signature

log = logging.getLogger(__name__)

DEFAULT_RANKS = 20
MAX_FOLDS = 50


@dataclass(frozen=True, eq=False)
class Regression:
    """Every model of one y. Nothing here reads the cube again, and each family is solved when first asked for.

    Attributes:
        signature, bands: The kind of cube, and the indices from 0 of the bands used.
        target: The y image, and its kind.
        box, mask: The calibration region, and the mask if there was one.
        pixels: Its pixels, used and left out.
        constants: The ridge constants that were asked for.
        validation: The blocks' moments.
        test: The moments of the pixels outside the region, where y covers any.
    """

    signature: Signature
    bands: tuple[int, ...]
    target: Target
    box: Box
    mask: Sliceable | None
    pixels: PixelCounts
    constants: tuple[float, ...]
    validation: Validation
    test: Moments | None

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the bands used."""
        return tuple(self.signature.names[band] for band in self.bands)

    @property
    def y_kind(self) -> Kind:
        """Binary, classes or continuous."""
        return self.target.kind

    @property
    def levels(self) -> tuple[float, ...]:
        """The values of y, unless it is continuous."""
        return self.target.levels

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
        return self._model(family.labels[index], family.fits[0, index], family.rmsecv[index])

    def model_at(self, place: ArrayLike) -> RegressionModel:
        """The model at an (x, y) place on the map, such as `map.best`."""
        vector, (x, y) = self.map.vector_at(place), np.ravel(place)
        return self._model(f"map {x:.4g}, {y:.4g}", vector, self.map.rmsecv_at(place)[0])

    def _model(self, label: str, coefficients: Floats, rmsecv: float) -> RegressionModel:
        x_mean, y_mean = np.split(self.validation.total.mean, [len(self.bands)])
        intercept = y_mean - coefficients @ x_mean
        return RegressionModel(
            self.signature, self.bands, label, self.y_kind, self.levels, coefficients, intercept, float(rmsecv)
        )

    def rmsep(self, models: Family | RegressionModel) -> Floats:
        """Each model's root mean square error outside the calibration region. NaN where y has no pixels there."""
        fits = models.fits[:1] if isinstance(models, Family) else models.coefficients[None, None]
        if self.test is None:
            return np.full(fits.shape[1], np.nan)
        about = about_mean_of(self.test, self.validation.total)
        return np.sqrt(squared_errors(about[None], fits) / int(self.test.count * fits.shape[2]))


def regress(
    cube: CubeLike,
    y: ImageLike,
    *,
    region: Region = None,
    mask: ImageLike | None = None,
    bands: Bands = None,
    kind: Kind | None = None,
    scale: bool = False,
    ranks: int | None = None,
    ridge: Sequence[float] = (),
    folds: int = 7,
    progress: Progress = silent,
) -> Regression:
    """Fit MLR, PCR, PLS and ridge models, cross-validated on contiguous blocks.

    Pixels that are flagged, masked or NaN, in the cube or in y, stay out of every fit.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path.
        y: A (row, column) image of the cube's size or the region's, or its file.
        region: The calibration rectangle. Where y covers more, the rest is a test set.
        mask: A (row, column) image, above 0 where a pixel may be used.
        bands: The bands to use, by name, wavelength or number from 1.
        kind: "binary", "classes" or "continuous". By default it follows from the values of y.
        scale: Give each band a variance of 1. The paper only centres. Coefficients are always for the unscaled bands.
        ranks: The highest rank of PLS and PCR. By default the number of bands, up to 20.
        ridge: Constants to add to the diagonal of X'X. A path of them is fitted in any case.
        folds: The number of blocks.
        progress: Told of each tile.
    """
    constants = _checked_constants(ridge)
    if not 2 <= folds <= MAX_FOLDS:
        raise InputError(f"Cross-validation takes 2 to {MAX_FOLDS} folds, not {folds}.")
    with usable_cube(cube) as opened:
        selection = Selection.of(opened, bands, region, mask)
        count = len(selection.bands)
        if ranks is not None and not 1 <= ranks <= count:
            raise InputError(f"{count} bands give 1 to {count} components, not {ranks}. Choose a rank among those.")
        target = Target.of(read_image(y), selection, kind)
        blocks, pixels = _calibration_blocks(selection, target, folds, progress)
        validation = Validation(blocks, count, scale, ranks or min(count, DEFAULT_RANKS))
        _require_variation(validation, target, pixels)
        warn_of_constant_bands(selection, validation.total)
        test = None
        if around := boxes_around(selection.box, target.box):
            first, *others = gather(selection, around, target.read, progress, "Testing")[0]
            test = sum(others, first)
        return Regression(
            Signature.of(opened),
            selection.bands,
            target,
            selection.box,
            selection.mask,
            pixels,
            constants,
            validation,
            test if test and test.count else None,
        )


def _calibration_blocks(
    selection: Selection, target: Target, folds: int, progress: Progress
) -> tuple[list[Moments], PixelCounts]:
    blocks, pixels = gather(selection, by_pixels(selection, folds), target.read, progress, "Calibrating")
    total = sum(blocks[1:], blocks[0])
    require_fit(selection, total, pixels)
    if is_lopsided(blocks, total, len(selection.bands)):
        boxes = by_variation(selection, folds, target, total)
        again = gather(selection, boxes, target.read, progress, "Calibrating on balanced blocks")[0]
        if sum(block.count > 0 for block in again) > 1:
            blocks = again
    return [block for block in blocks if block.count], pixels


def _checked_constants(constants: Sequence[float]) -> tuple[float, ...]:
    if wrong := [constant for constant in constants if not 0 <= constant < math.inf]:
        raise InputError(f"A ridge constant is a finite number of 0 or more, not {wrong[0]:g}.")
    return tuple(map(float, constants))


def _require_variation(validation: Validation, target: Target, pixels: PixelCounts) -> None:
    if validation.ssy == 0:
        raise InputError(
            f"y has one value throughout the calibration pixels ({pixels}), so there is nothing to predict. If it is a "
            "mask, it is empty or full there: choose a region with pixels both in and out of the class."
        )
    if len(validation.blocks) < 2:
        raise InputError(f"The usable pixels all lie in one block ({pixels}). Choose a region that fits them closely.")
    means = validation.total.mean[validation.bands :]
    if target.kind == "classes" and (absent := np.array(target.levels)[means == 0]).size:
        listed = ", ".join(f"{level:g}" for level in absent)
        log.warning("No calibration pixel has the label %s, so the models cannot recognise it.", listed)
