"""Families of regression models, each cross-validated on blocks from the blocks' moments alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Literal

import numpy as np

from bandrig.analysis.multivariate import solvers
from bandrig.analysis.multivariate.components import principal_axes
from bandrig.analysis.multivariate.moments import Floats, Moments
from bandrig.analysis.multivariate.tables import Table, Tabled

Method = Literal["pls", "pcr", "ridge", "mlr"]

TOLERANCE = 1.05
"""A model is as good as the best while its PRESS is within this factor."""

PATH_POINTS = 30

_ROUNDING_SHARE = 1e-12


@dataclass(frozen=True, eq=False, repr=False)
class Family(Tabled):
    """Models of one method, from the simplest parameter on for PLS and PCR.

    Attributes:
        method: Which.
        parameters: Each model's rank or ridge constant.
        fits: (set, model, y, band) coefficients. Set 0 is fitted to all blocks, and set f + 1 to all but block f.
        press: Each model's sum of squared errors on the blocks that were left out.
        rss: Its sum of squared residuals when fitted to all blocks.
        ssy: The sum of squares of y about its mean.
        values: The number of values in those sums.
        ssx_percent: The cumulative share of X that each rank takes, for PLS and PCR.
        weights, y_loadings: (component, band) and (component, y), for PLS and PCR.
    """

    method: Method
    parameters: Floats
    fits: Floats
    press: Floats
    rss: Floats
    ssy: float
    values: int
    ssx_percent: Floats | None = None
    weights: Floats | None = None
    y_loadings: Floats | None = None

    @property
    def table(self) -> Table:
        rows = list(zip(self.labels, self.ssy_percent.tolist(), self.rmsecv.tolist(), strict=True))
        return Table(f"Suggested: {self.labels[self.suggested_index]}.", ("Model", "%SSY", "RMSECV"), rows)

    @property
    def coefficients(self) -> Floats:
        """(model, band) in the units of the cube and y, or (model, class, band) for several classes."""
        return self.fits[0, :, 0] if self.fits.shape[2] == 1 else self.fits[0]

    @property
    def ssy_percent(self) -> Floats:
        """The share of y that each model explains."""
        return 100 * (1 - self.rss / self.ssy)

    @property
    def rmsecv(self) -> Floats:
        """The root mean square error of cross-validation, in the units of y."""
        return np.sqrt(self.press / self.values)

    @property
    def xval(self) -> Floats:
        """Each rank's PRESS over the residual sum of squares of the rank before. Well under 1 is useful."""
        before = np.concatenate([[self.ssy], self.rss[:-1]])
        ratio = np.ones(len(before))
        np.divide(self.press, before, out=ratio, where=before > _ROUNDING_SHARE * self.ssy)
        return ratio

    @property
    def suggested_index(self) -> int:
        """The most strongly shrunk model that is as good as the best."""
        good = np.flatnonzero(self.press <= TOLERANCE * self.press.min() + _ROUNDING_SHARE * self.ssy)
        return int(good[self.parameters[good].argmax()] if self.method == "ridge" else good[0])

    @property
    def suggested(self) -> float:
        """The suggested rank, as an int, or ridge constant."""
        parameter = float(self.parameters[self.suggested_index])
        return parameter if self.method == "ridge" else int(parameter)

    @property
    def labels(self) -> list[str]:
        """Each model's name."""
        if self.method == "mlr":
            return ["MLR"]
        name = "ridge" if self.method == "ridge" else self.method.upper()
        return [f"{name} {parameter:g}" for parameter in self.parameters]


def residual_products(about: Floats, fits: Floats) -> Floats:
    """(model, model) sums of products of residuals, for (set, model, y, band) fits and one `about` a set."""
    sets, models, targets, _ = fits.shape
    minus_y = np.broadcast_to(-np.eye(targets), (sets, models, targets, targets))
    errors = np.concatenate([fits, minus_y], axis=3)
    weighted = (errors.reshape(sets, models * targets, -1) @ about).reshape(sets, models, -1)
    return np.asarray((weighted @ errors.reshape(sets, models, -1).swapaxes(1, 2)).sum(axis=0))


def squared_errors(about: Floats, fits: Floats) -> Floats:
    """Each model's sum of squared residuals over the sets."""
    return np.maximum(residual_products(about, fits).diagonal(), 0)


def about_mean_of(pixels: Moments, training: Moments) -> Floats:
    """The cross-products of some pixels about the mean that a model was centred on."""
    step = pixels.mean - training.mean
    return pixels.scatter + pixels.count * step[:, None] * step


@dataclass(frozen=True, eq=False)
class Span:
    """The directions that hold all the data, where there are fewer pixels than bands. Models are solved within them.

    Attributes:
        basis: (direction, band), orthonormal among the scaled bands.
        scale: Of each band, over all the pixels.
    """

    basis: Floats
    scale: Floats

    @classmethod
    def of(cls, total: Moments, bands: int, scaled: bool) -> "Span":
        """The span of these moments' bands."""
        scale = np.where(total.std[:bands] > 0, total.std[:bands], 1) if scaled else np.ones(bands)
        mixed = np.random.default_rng(0).standard_normal((bands, total.count)) / scale[:, None]
        return cls(np.linalg.qr(total.scatter[:bands, :bands] @ mixed / scale[:, None])[0].T, scale)

    def reduced(self, moments: Moments) -> Moments:
        """Moments of [X, Y], with X in these directions."""
        matrix, bands = self.basis / self.scale, len(self.scale)

        def turned(values: Floats) -> Floats:
            return np.concatenate([matrix @ values[:bands], values[bands:]])

        return Moments(moments.count, turned(moments.mean), turned(turned(moments.scatter).T))


class Validation:
    """The moments of [X, Y] in each block, and every model that follows from them. Each is made on first use.

    Attributes:
        total: The moments of all blocks.
        blocks, held_out: Each block's moments, and its cross-products about the mean of the others. With a `span` they
            are in its directions, and coefficients must go through `within` to meet them.
    """

    def __init__(self, blocks: Sequence[Moments], bands: int, scaled: bool, ranks: int, span: Span | None = None):
        self.bands, self.scaled, self.ranks, self.total = bands, scaled, ranks, sum(blocks[1:], blocks[0])
        if span is None and self.total.count < bands:
            span = Span.of(self.total, bands, scaled)
            blocks = [span.reduced(block) for block in blocks]
        self.blocks, self.span = list(blocks), span
        size = bands if span is None else len(span.basis)
        # Adding the others, where subtracting one would do, keeps the zeros of a constant band exact.
        empty = Moments.empty(len(blocks[0].mean))
        before, after = (list(accumulate(order, initial=empty)) for order in (blocks, blocks[::-1]))
        trainings = [before[index] + after[len(blocks) - 1 - index] for index in range(len(blocks))]
        self.held_out = np.array([about_mean_of(*pair) for pair in zip(blocks, trainings, strict=True)])
        sets = [before[-1], *trainings]
        self._scatter = scatter = np.array([each.scatter for each in sets])
        self._scale = np.ones((len(sets), size))
        if scaled and span is None:
            self._scale = np.array([np.where(each.std[:size] > 0, each.std[:size], 1) for each in sets])
        self.scale = self._scale[0] if span is None else span.scale
        self._xx = scatter[:, :size, :size] / (self._scale[:, :, None] * self._scale[:, None])
        self._yx = scatter[:, size:, :size] / self._scale[:, None]
        self.ssy = float(scatter[0, size:, size:].trace())
        self.values = self.total.count * (len(empty.mean) - size)

    def without(self, block: int) -> "Validation":
        """The same, as if one block had never been seen."""
        others = self.blocks[:block] + self.blocks[block + 1 :]
        return Validation(others, self.bands, self.scaled, self.ranks, self.span)

    def within(self, fits: Floats) -> Floats:
        """Coefficients of the bands, as `held_out` needs them."""
        return fits if self.span is None else fits @ (self.span.basis * self.span.scale).T

    @cached_property
    def _axes(self) -> tuple[Floats, Floats]:
        return principal_axes(self._xx)

    @cached_property
    def pls(self) -> Family:
        """PLS of every rank. Several classes share their components (PLS2)."""
        return self._latent("pls", solvers.kernel_pls(self._xx, self._yx, self.ranks))

    @cached_property
    def pcr(self) -> Family:
        """PCR of every rank."""
        return self._latent("pcr", solvers.pcr(*self._axes, self._yx, self.ranks))

    @cached_property
    def mlr(self) -> Family:
        """Least squares."""
        return self._family("mlr", np.zeros(1), solvers.ridge(*self._axes, self._yx, np.zeros(1)))

    @cached_property
    def ridge_path(self) -> Family:
        """Ridge models from nearly MLR to nearly nothing."""
        values = self._axes[0][0]
        values = values[values > 0] if values.any() else np.ones(1)
        return self.ridge([float(f"{c:.2g}") for c in np.geomspace(values[-1] / 100, 3 * values[0], PATH_POINTS)])

    def ridge(self, constants: Sequence[float]) -> Family:
        """Ridge models with these constants, which are added to the diagonal of X'X as in the paper."""
        parameters = np.array(constants, np.float64)
        return self._family("ridge", parameters, solvers.ridge(*self._axes, self._yx, parameters))

    def _latent(self, method: Method, found: solvers.Latent) -> Family:
        ssx_percent = 100 * np.cumsum(found.ssx[0]) / (self._xx[0].trace() or 1)
        ranks = np.arange(1.0, self.ranks + 1)
        weights = found.weights[0] if self.span is None else found.weights[0] @ self.span.basis
        return self._family(method, ranks, found.coefficients, ssx_percent, weights, found.y_loadings[0])

    def _family(self, method: Method, parameters: Floats, scaled_fits: Floats, *latent: Floats) -> Family:
        fits = scaled_fits / self._scale[:, None, None]
        press, rss = squared_errors(self.held_out, fits[1:]), squared_errors(self._scatter[:1], fits[:1])
        if self.span is not None:
            fits = fits @ (self.span.basis / self.span.scale)
        return Family(method, parameters, fits, press, rss, self.ssy, self.values, *latent)
