"""One regression model: saving it, and applying it to a cube."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import Field, model_validator

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.projection import Derived, labelled_as, linear
from bandrig.analysis.multivariate.stored import StoredBands, read_stored, write_stored
from bandrig.analysis.multivariate.targets import Kind
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.signature import Signature

MODEL_FILE = "model.yaml"
"""The chosen model's name in the folder that `bandrig regress` writes."""


@dataclass(frozen=True, eq=False)
class RegressionModel:
    """y = coefficients @ x + intercept.

    Attributes:
        signature: The kind of cube that it applies to.
        bands: The indices, from 0, of the cube's bands that it uses.
        label: Its method and parameter, such as "PLS 3".
        y_kind: Binary, classes or continuous.
        levels: The values of a binary y, or the labels of the classes.
        coefficients: (y, band), with one row unless there are classes.
        intercept: One for each row.
        rmsecv: Its cross-validated error, in the units of y.
    """

    signature: Signature
    bands: tuple[int, ...]
    label: str
    y_kind: Kind
    levels: tuple[float, ...]
    coefficients: Floats
    intercept: Floats
    rmsecv: float

    @property
    def outputs(self) -> tuple[str, ...]:
        """The name of each predicted image."""
        return tuple(f"class {level:g}" for level in self.levels) if self.y_kind == "classes" else ("y",)

    def layer(self, cube: Cube) -> Derived:
        """The (y, row, column) prediction, computed only where it is sliced."""
        self.signature.require_match(cube, "the model")
        return Derived(cube, self.bands, linear(self.coefficients, self.intercept), self.outputs)

    def classify(self, values: NDArray[Any]) -> NDArray[np.int8]:
        """For (y, ...) predictions, the index into `levels` of the nearest level or the strongest class; -1 for NaN."""
        chosen = values.argmax(axis=0) if self.y_kind == "classes" else values[0] > np.mean(self.levels)
        return np.where(np.isfinite(values[0]), chosen.astype(np.int8), np.int8(-1))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write it as YAML."""
        content = {"label": self.label, "rmsecv": self.rmsecv, "y_kind": self.y_kind, "levels": list(self.levels)}
        numbers = {"coefficients": self.coefficients.tolist(), "intercept": self.intercept.tolist()}
        write_stored(path, "regression model", content | StoredBands.dump(self.signature, self.bands) | numbers, force)


class _StoredModel(StoredBands):
    label: str
    rmsecv: Annotated[float, Field(ge=0)]
    y_kind: Kind
    levels: tuple[float, ...] = ()
    coefficients: tuple[tuple[float, ...], ...]
    intercept: tuple[float, ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.require_one_per_band(*self.coefficients)
        if self.y_kind != "continuous" and len(self.levels) < 2:
            raise ValueError(f"a y of the kind {self.y_kind} needs two levels or more. Save it again.")
        rows = len(self.levels) if self.y_kind == "classes" else 1
        if not len(self.coefficients) == len(self.intercept) == rows:
            raise ValueError(f"it needs {rows} of intercept, and as many rows of coefficients. Save it again.")
        return self


def load_model(path: PathLike) -> RegressionModel:
    """Read a model's file, or the chosen model in a folder that `bandrig regress` wrote."""
    path = Path(path)
    saved = read_stored(path / MODEL_FILE if path.is_dir() else path, "regression model", _StoredModel)
    coefficients, intercept = np.array(saved.coefficients), np.array(saved.intercept)
    return RegressionModel(
        saved.signature, saved.indices, saved.label, saved.y_kind, saved.levels, coefficients, intercept, saved.rmsecv
    )


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's (y, row, column) values for every pixel, flagged ones included. NaN stays NaN."""

    model: RegressionModel
    values: NDArray[Any]

    @property
    def image(self) -> NDArray[Any]:
        """(row, column): the predicted y or, for classes, the strongest one's label."""
        return self.labels if self.model.y_kind == "classes" else self.values[0]

    @property
    def labels(self) -> NDArray[Any]:
        """(row, column): the level of y that each pixel is given, or the prediction itself for a continuous y."""
        if self.model.y_kind == "continuous":
            return np.asarray(self.values[0])
        return np.array([*self.model.levels, np.nan])[self.model.classify(self.values)]


def predict(
    cube: CubeLike, model: RegressionModel | PathLike, *, dtype: DTypeLike = np.float32, progress: Progress = silent
) -> Prediction:
    """Apply a model, or its file, to a cube with the same bands and quantity.

    The result is in memory. For one that is not, slice or save `model.layer(cube)`.
    """
    model = model if isinstance(model, RegressionModel) else load_model(model)
    with usable_cube(cube) as opened:
        layer = model.layer(labelled_as(model.signature, cube, opened, "the model"))
        return Prediction(model, layer.compute(dtype, progress, "Predicting"))
