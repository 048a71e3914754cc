"""The map of regression vectors (Geladi, Swerts and Lindgren 1994, section 8), and a search of it.

A place on the map stands for a weighted sum of the fitted vectors. The same weights on the vectors that were fitted
without a block give a model that never saw that block, so every place has a cross-validated error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.components import with_fixed_signs
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.validation import (
    TOLERANCE,
    Family,
    Validation,
    residual_products,
    squared_errors,
)
from bandrig.analysis.series.threads import one_blas_thread

UNDERFIT, GOOD, OVERFIT = -1, 0, 1

_MARGIN = 0.12
_ZOOMS = 4


@dataclass(frozen=True, eq=False)
class Shading:
    """A grid over the map: its axes, and (y, x) cross-validated errors and verdicts (UNDERFIT, GOOD or OVERFIT)."""

    x: Floats
    y: Floats
    rmsecv: Floats
    verdict: NDArray[np.int8]


class ModelMap:
    """The first two singular vectors of the matrix of PLS, PCR and ridge vectors.

    Attributes:
        labels, methods: Of each model. The ridge models come in order of their constants, and so form the path.
        points: (model, 2), each model's place.
        third: Each model's score on the third singular vector, which the map cannot show.
        explained_percent: The two axes' shares of the vectors' sum of squares.
        limits: ((left, right), (bottom, top)), which hold every model.
    """

    def __init__(self, validation: Validation, constants: Sequence[float] = ()) -> None:
        self._validation = validation
        path = validation.ridge(sorted({*validation.ridge_path.parameters.tolist(), *constants}))
        families = [validation.pls, validation.pcr, path]
        self.labels = [label for family in families for label in family.labels]
        self.methods = [family.method for family in families for _ in family.parameters]
        fits = np.concatenate([family.fits for family in families], axis=1)
        self._vectors = fits[0]
        self._flat = (fits[0] * validation.scale).reshape(len(self.labels), -1)
        _, singular, axes = np.linalg.svd(self._flat, full_matrices=False)
        scores = np.zeros((len(self.labels), 3))
        scores[:, : len(axes)] = self._flat @ with_fixed_signs(axes[:3]).T
        # The first axis is the vectors' size, so let it grow away from zero.
        scores[:, 0] *= -1 if scores[:, 0].sum() < 0 else 1
        self.points, self.third = scores[:, :2], scores[:, 2]
        self.explained_percent = 100 * (self.points**2).sum(axis=0) / ((singular**2).sum() or 1)
        self._lift = np.linalg.pinv(self.points, 1e-10)
        # What the weights leave of 1 goes to the model with no coefficients, which predicts the mean.
        with_mean = np.concatenate([fits[1:], np.zeros_like(fits[1:, :1])], axis=1)
        self._products = residual_products(validation.held_out, validation.within(with_mean))
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        margin = _MARGIN * np.maximum(high - low, (high - low).max() / 20 or 1)
        self.limits = tuple(zip((low - margin).tolist(), (high + margin).tolist(), strict=True))

    def _weights(self, places: Floats) -> Floats:
        """(place, model): the nearest models by inverse distance, moved along the map's plane to the very place."""
        across, up = (np.subtract.outer(places[:, axis], self.points[:, axis]) for axis in (0, 1))
        squares = across**2 + up**2 + np.finfo(float).tiny
        near = (squares.min(axis=1, keepdims=True) / squares) ** 2
        near /= near.sum(axis=1, keepdims=True)
        return np.asarray(near + (places - near @ self.points) @ self._lift)

    def vector_at(self, place: ArrayLike) -> Floats:
        """The (y, band) coefficients of an (x, y) place. A model's own place gives that model."""
        return np.tensordot(self._weights(_as_places(place))[0], self._vectors, 1)

    def rmsecv_at(self, places: ArrayLike) -> Floats:
        """The cross-validated error of each of the (place, 2) places."""
        weights = self._weights(_as_places(places))
        weights = np.column_stack([weights, 1 - weights.sum(axis=1)])
        press: Floats = (weights @ self._products * weights).sum(axis=1)
        return np.sqrt(np.maximum(press, 0) / self._validation.values)

    @cached_property
    def best(self) -> tuple[float, float]:
        """The place of least cross-validated error. That error flatters it: `judge_search` gives a fair one."""
        low, high = np.transpose(self.limits)
        places, half = np.vstack([self.points, _grid(low, high, 41)]), (high - low) / 40
        for _ in range(_ZOOMS):
            best = places[self.rmsecv_at(places).argmin()]
            places, half = np.vstack([best, _grid(best - half, best + half, 11)]), half / 5
        x, y = places[self.rmsecv_at(places).argmin()].tolist()
        return x, y

    def shading(self, side: int = 120) -> Shading:
        """Good is as good as the best fitted model. Of the rest, shorter vectors underfit and longer ones overfit."""
        low, high = np.transpose(self.limits)
        places = _grid(low, high, side)
        errors, own = self.rmsecv_at(places), self.rmsecv_at(self.points)
        gram, weights = self._flat @ self._flat.T, self._weights(places)
        longer = (weights @ gram * weights).sum(axis=1) > gram.diagonal()[own.argmin()]
        verdict = np.where(errors**2 <= TOLERANCE * own.min() ** 2, GOOD, np.where(longer, OVERFIT, UNDERFIT))
        x, y = places[:side, 0], places[::side, 1]
        return Shading(x, y, errors.reshape(side, side), verdict.reshape(side, side).astype(np.int8))


def _as_places(places: ArrayLike) -> Floats:
    values = np.atleast_2d(np.asarray(places, np.float64))
    if values.shape[1:] != (2,) or not np.isfinite(values).all():
        raise InputError("A place on the model map is two finite numbers, x and y.")
    return values


def _grid(low: Floats, high: Floats, side: int) -> Floats:
    x, y = np.meshgrid(*np.linspace(low, high, side).T)
    return np.column_stack([x.ravel(), y.ravel()])


@one_blas_thread()
def judge_search(validation: Validation, constants: Sequence[float] = ()) -> dict[str, float]:
    """The error of the map's best vector on blocks that neither the fits nor the search saw, beside its rivals'.

    Each block in turn is set aside. The map is made and searched on the others, where PLS, PCR and ridge also choose
    their parameter by least PRESS. The keys are "map", "pls", "pcr", "ridge" and "mlr".
    """
    if len(validation.blocks) < 3:
        raise InputError("Judging the search needs three blocks or more. Give more folds.")
    squares = np.zeros(5)
    for block, about in enumerate(validation.held_out):
        inner = validation.without(block)
        found = ModelMap(inner, constants)
        rivals: list[Family] = [inner.pls, inner.pcr, inner.ridge_path, inner.mlr]
        vectors = [found.vector_at(found.best), *(family.fits[0, family.press.argmin()] for family in rivals)]
        squares += squared_errors(about[None], validation.within(np.array([vectors])))
    return dict(zip(("map", "pls", "pcr", "ridge", "mlr"), np.sqrt(squares / validation.values).tolist(), strict=True))
