"""One regression model: saving it, applying it to a cube, and saying where it does not apply."""

import logging
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Annotated, Any, Self, overload

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field, model_validator

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.settings import with_checksum
from bandrig.analysis.multivariate.collection import Collection, Many, Source, cubes_of
from bandrig.analysis.multivariate.domain import Domain, StoredDomain
from bandrig.analysis.multivariate.lineage import warn_of_model
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.projection import Derived, after, evaluate, linear, merged_flags
from bandrig.analysis.multivariate.stored import MODEL_FILE, StoredBands, StoredModel, read_stored, write_stored
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.multivariate.targets import Kind
from bandrig.analysis.progress import Progress, silent

log = logging.getLogger(__name__)

NOTABLE_SHARE = 0.02
"""A prediction warns once this share of its pixels is unlike the calibration. A few in a thousand always are."""

_GLANCE_PIXELS = 800


@dataclass(frozen=True, eq=False, repr=False)
class RegressionModel(StoredModel):
    """y = coefficients @ x + intercept, for the pretreated bands x.

    Attributes:
        label: Its method and parameter, such as "PLS 3".
        y_kind: Binary, classes or continuous.
        levels: The values of a binary y, or the labels of the classes.
        coefficients: (y, band), with one row unless there are classes.
        intercept: One for each row.
        rmsecv: Its cross-validated error, in the units of y.
        skill, least_skill: Q², the share of y's variance that it predicts on blocks left out, and what chance can give.
        domain: Where it applies.
        discriminant: For classes, the (class, y + 1) weights and offsets that turn predictions into each one's score.

    A file of version 1 has none of the last four.
    """

    label: str
    y_kind: Kind
    levels: tuple[float, ...]
    coefficients: Floats
    intercept: Floats
    rmsecv: float
    skill: float | None = None
    least_skill: float = 0.0
    domain: Domain | None = None
    discriminant: Floats | None = None

    @property
    def outputs(self) -> tuple[str, ...]:
        """The name of each predicted image."""
        return tuple(f"class {level:g}" for level in self.levels) if self.y_kind == "classes" else ("y",)

    @property
    def skilled(self) -> bool | None:
        """Whether it predicts better than chance, or None where its file does not say."""
        return None if self.skill is None else self.skill > self.least_skill

    @property
    def doubts(self) -> list[str]:
        """What anyone who applies it must be told."""
        doubts = []
        if self.skilled is False:
            doubts.append(
                f"{self.label} has no skill: on data that it never saw its Q² is {self.skill:.2f}, and chance can give "
                f"{self.least_skill:.2f}. Do not rely on its predictions."
            )
        if self.domain is None:
            doubts.append("This model's file does not say where it applies. Make it again to have that checked.")
        return doubts

    @property
    def table(self) -> Table:
        row = (self.label, len(self.bands), str(self.pretreatment), self.rmsecv, self.skill)
        return Table(" ".join(self.doubts), ("Model", "Bands", "Pretreatment", "RMSECV", "Q²"), [row])

    def layer(self, cube: Cube) -> Derived:
        """The (y, row, column) prediction, computed only where it is sliced."""
        self.signature.require_match(cube, "the model")
        formula = after(self.pretreatment, linear(self.coefficients, self.intercept))
        return Derived(cube, self.bands, formula, self.outputs)

    def distance_layer(self, cube: Cube) -> Derived:
        """One image, each pixel's distance from the calibration pixels. Above 1 the model does not apply."""
        self.signature.require_match(cube, "the model")
        domain = self.domain
        formula = after(
            self.pretreatment, lambda run: np.full(1, np.nan) if domain is None else domain.distance(run[:-1])
        )
        return Derived(cube, self.bands, formula, ("distance",))

    def classify(self, values: NDArray[Any]) -> NDArray[np.int8]:
        """For (y, ...) predictions, the index into `levels` of the nearest level or the likeliest class; -1 for NaN."""
        known = np.isfinite(values[0])
        if self.y_kind != "classes":
            return np.where(known, (values[0] > np.mean(self.levels)).astype(np.int8), np.int8(-1))
        scores = values.reshape(len(values), -1)
        if self.discriminant is not None:
            with np.errstate(invalid="ignore"):
                scores = self.discriminant[:, :-1] @ scores + self.discriminant[:, -1:]
        return np.where(known, scores.argmax(axis=0).astype(np.int8).reshape(known.shape), np.int8(-1))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write it as YAML."""
        content = {key: getattr(self, key) for key in ("label", "rmsecv", "skill", "least_skill", "y_kind")}
        content |= {"levels": list(self.levels), **self.stored_input()}
        content |= {"coefficients": self.coefficients.tolist(), "intercept": self.intercept.tolist()}
        content |= {} if self.discriminant is None else {"discriminant": self.discriminant.tolist()}
        content |= {} if self.domain is None else {"domain": self.domain.stored()}
        write_stored(path, "regression model", with_checksum(content), force)


class _StoredRegression(StoredBands):
    label: str
    rmsecv: Annotated[float, Field(ge=0)]
    skill: float | None = None
    least_skill: float = 0.0
    y_kind: Kind
    levels: tuple[float, ...] = ()
    coefficients: tuple[tuple[float, ...], ...]
    intercept: tuple[float, ...]
    discriminant: tuple[tuple[float, ...], ...] | None = None
    domain: StoredDomain | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_per_band(*self.coefficients)
        if self.domain:
            self.require_one_per_band(self.domain.mean, self.domain.scale, *self.domain.axes)
        if self.y_kind != "continuous" and len(self.levels) < 2:
            raise ValueError(f"a y of the kind {self.y_kind} needs two levels or more. Save it again.")
        rows = len(self.levels) if self.y_kind == "classes" else 1
        if not len(self.coefficients) == len(self.intercept) == rows:
            raise ValueError(f"it needs {rows} of intercept, and as many rows of coefficients. Save it again.")
        if self.discriminant is not None and list(map(len, self.discriminant)) != [rows + 1] * rows:
            raise ValueError(f"its discriminant is not one for {rows} classes. Save it again.")
        return self


def load_model(path: PathLike) -> RegressionModel:
    """Read a model's file, or the chosen model in a folder that `bandrig regress` wrote."""
    path = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    saved = read_stored(path, "regression model", _StoredRegression)
    return RegressionModel(
        **saved.input,
        **{key: getattr(saved, key) for key in ("label", "y_kind", "levels", "rmsecv", "skill", "least_skill")},
        coefficients=np.array(saved.coefficients),
        intercept=np.array(saved.intercept),
        domain=saved.domain.domain if saved.domain else None,
        discriminant=None if saved.discriminant is None else np.array(saved.discriminant),
    )


@dataclass(frozen=True, eq=False, repr=False)
class Prediction(Tabled):
    """A model's (y, row, column) `values` for every pixel, flagged ones included. NaN stays NaN."""

    model: RegressionModel
    values: NDArray[Any]
    flagged: NDArray[np.bool_] | None
    _distance: NDArray[np.float32] | Cube

    @property
    def image(self) -> NDArray[Any]:
        """(row, column): the predicted y or, for classes, the likeliest one's label."""
        return self.labels if self.model.y_kind == "classes" else self.values[0]

    @property
    def labels(self) -> NDArray[Any]:
        """(row, column): the level of y that each pixel is given, or the prediction itself for a continuous y."""
        if self.model.y_kind == "continuous":
            return np.asarray(self.values[0])
        return np.array([*self.model.levels, np.nan])[self.model.classify(self.values)]

    @cached_property
    def distance(self) -> NDArray[np.float32]:
        """(row, column): each pixel's distance from the calibration pixels, where 1 is the limit."""
        known = self._distance
        return np.asarray(self.model.distance_layer(known).compute()[0]) if isinstance(known, Cube) else known

    @property
    def outside(self) -> NDArray[np.bool_]:
        """(row, column), true where the model does not apply."""
        return self.distance > 1

    @property
    def table(self) -> Table:
        sound = np.isfinite(self.values[0]) & (True if self.flagged is None else ~self.flagged)
        flagged, outside = 0 if self.flagged is None else int(self.flagged.sum()), int(self.outside.sum())
        rows = [
            (name, *((float(each.mean()), float(each.std())) if each.size else (None, None)), flagged, outside)
            for name, each in zip(self.model.outputs, self.values[:, sound].astype(np.float64), strict=True)
        ]
        header = ("Image", "Mean", "Standard deviation", "Flagged pixels", "Pixels outside the model")
        return Table(" ".join([f"Applied {self.model.label}.", *self.model.doubts]), header, rows)


@overload
def predict(cube: Many, model: RegressionModel | PathLike, **options: Any) -> Collection[Prediction]: ...
@overload
def predict(cube: Source, model: RegressionModel | PathLike, **options: Any) -> Prediction: ...
def predict(  # type: ignore[misc]
    cube: Source | Many,
    model: RegressionModel | PathLike,
    *,
    dtype: DTypeLike = np.float32,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Prediction | Collection[Prediction]:
    """Apply a regression model, or its file, to a cube with the same bands and quantity, or to each of a list.

    The result is in memory. For one that is not, slice or save `model.layer(cube)`.
    """
    model = model if isinstance(model, RegressionModel) else load_model(model)
    for doubt in model.doubts:
        log.warning("%s", doubt)
    with cubes_of(cube, executor, progress, len(model.signature.names)) as cubes:
        return cubes.collected(cubes.map(partial(_predicted, model, dtype), model.signature))


def _predicted(model: RegressionModel, dtype: DTypeLike, cube: Cube, progress: Progress) -> Prediction:
    warn_of_model(cube, model.provenance)
    values, distances = model.layer(cube).compute(dtype, progress, "Predicting"), model.distance_layer(cube)
    flags = merged_flags(cube, model.bands, 1)
    flagged = None if flags is None else np.asarray(flags[0]) > 0
    if type(cube.data) is not np.ndarray:
        distance = distances.compute(None, progress, "Checking where the model applies")[0]
        warn_of_outside(cube, float(np.mean(distance > 1)))
        return Prediction(model, values, flagged, distance)
    # Distances cost more than the prediction. A cube in memory can give them later, so a glance does for the warning.
    rows, columns = np.random.default_rng(0).integers(cube.shape[1:], size=(_GLANCE_PIXELS, 2)).T
    evaluate(
        distances.formula, cube.data[np.array(model.bands)[:, None], rows, columns], seen := np.empty((1, len(rows)))
    )
    warn_of_outside(cube, float(np.mean(seen > 1)))
    return Prediction(model, values, flagged, replace(cube, flags=None, noise=None, height_um=None, on_close=None))


def outside_words(source: str, share: float) -> str:
    """The sentence that says how much of a cube a model does not apply to."""
    return f"The model does not apply to {share:.0%} of {source}: those pixels are unlike any that it was fitted to."


def warn_of_outside(cube: Cube, share: float) -> None:
    """Log it, where the share is notable."""
    if share > NOTABLE_SHARE:
        log.warning("%s", outside_words(cube.source, share))
