"""Where a regression model applies: near the pixels that it was fitted to."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from bandrig.analysis.formats.settings import Strict
from bandrig.analysis.multivariate.k_means import first_highest, k_means, squares
from bandrig.analysis.multivariate.moments import Floats

SAMPLE = 2048

_AXES, _CENTRES = 8, 24
_MARGIN = 1.2
"""The limit is this many times the distance within which 99% of the model's own pixels lie."""


@dataclass(frozen=True, eq=False)
class Domain:
    """Balls that cover the calibration pixels, in their first principal components and the length of what is left.

    One ellipse round them all, as Hotelling's T² draws it, would also hold the empty space between materials, and
    calls open water a kind of land.

    Attributes:
        mean, scale: Each band is taken as (x - mean) / scale.
        axes: (component, band), orthonormal.
        weights: Of each component, and last of the residual.
        centres, radii: (ball, component + 1) and (ball,).
    """

    mean: Floats
    scale: Floats
    axes: Floats
    weights: Floats
    centres: Floats
    radii: Floats

    @classmethod
    def fit(cls, sample: Floats, scaled: bool) -> Self:
        """From a fair (band, pixel) sample of the calibration pixels."""
        mean, std = sample.mean(axis=1), sample.std(axis=1)
        scale = np.where(std > 0, std, 1) if scaled else np.ones(len(std))
        centred = (sample - mean[:, None]) / scale[:, None]
        axes = _first_axes(centred)
        plain = cls(mean, scale, axes, np.ones(len(axes) + 1), np.empty(0), np.empty(0))._places(sample)
        power = (plain**2).mean(axis=1)
        # Halfway between raw scores, where brightness decides everything, and whitened ones, where noise does.
        weights = np.maximum(power, 1e-6 * power.max() or 1) ** -0.25
        points = (plain * weights[:, None]).T
        # The balls are placed on one half and sized on both, so that the limit holds for pixels that placed none.
        _, centres = k_means(points[::2], min(_CENTRES, max(len(points) // 16, 1)), np.random.default_rng(0), 2)
        apart = squares(centres, points)
        own = apart.min(axis=0)
        nearest = first_highest(apart, own).astype(np.intp)
        pixels = np.bincount(nearest, minlength=len(centres))
        spread = (np.bincount(nearest, own, len(centres)) + 4 * own.mean()) / (pixels + 4)
        spread += 1e-3 * points.var(axis=0).sum() or 1e-12
        limit = _MARGIN**2 * max(float(np.sort((apart / spread[:, None]).min(axis=0))[len(own) * 99 // 100]), 1)
        return cls(mean, scale, axes, weights, centres, np.sqrt(limit * spread))

    def distance(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """For (band, pixel) values, the distance to the nearest ball in its radii. Above 1 the model does not apply."""
        places = self._places(values).astype(np.float32)
        terms = np.vstack([places, np.einsum("cp,cp->p", places, places), np.ones(places.shape[1], np.float32)])
        factors = np.column_stack([-2 * self.centres, np.ones(len(self.radii)), (self.centres**2).sum(axis=1)])
        nearest = ((factors / self.radii[:, None] ** 2).astype(np.float32) @ terms).min(axis=0)
        return np.asarray(np.sqrt(np.maximum(nearest, 0)))

    def _places(self, values: NDArray[Any]) -> Floats:
        centred = (values - self.mean[:, None]) * (1 / self.scale[:, None])
        places = np.empty((len(self.weights), values.shape[1]))
        scores = np.matmul(self.axes, centred, out=places[:-1])
        left = np.einsum("bp,bp->p", centred, centred) - np.einsum("cp,cp->p", scores, scores)
        places[-1] = np.sqrt(np.maximum(left, 0))
        places *= self.weights[:, None]
        return places

    def stored(self) -> dict[str, Any]:
        """As plain data."""
        return {key: values.tolist() for key, values in vars(self).items()}


def _first_axes(centred: Floats) -> Floats:
    """The leading principal axes. Of many bands they are found in a random subspace, which is exact enough here."""
    if len(centred) <= 4 * _AXES:
        return np.asarray(np.linalg.eigh(centred @ centred.T)[1].T[::-1][:_AXES])
    mixed = centred.T @ np.random.default_rng(0).standard_normal((len(centred), 4 * _AXES))
    basis = np.linalg.qr(centred @ mixed)[0].T
    return np.asarray(_first_axes(basis @ centred) @ basis)


class StoredDomain(Strict):
    """A `Domain` in a model's file."""

    mean: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]
    axes: Annotated[tuple[tuple[float, ...], ...], Field(min_length=1)]
    weights: tuple[float, ...]
    centres: Annotated[tuple[tuple[float, ...], ...], Field(min_length=1)]
    radii: tuple[PositiveFloat, ...]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        places = {len(self.axes) + 1, len(self.weights), *map(len, self.centres)}
        if len(places) > 1 or len(self.centres) != len(self.radii):
            raise ValueError("its lists do not fit each other. Save it again.")
        return self

    @property
    def domain(self) -> Domain:
        """As arrays."""
        return Domain(**{key: np.array(values) for key, values in self})
