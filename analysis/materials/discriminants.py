"""Linear discriminants with a shrunk covariance (Friedman 1989), and their trial on pixels that were left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.k_means import k_means, squares
from bandrig.analysis.multivariate.moments import Floats

Indices = NDArray[np.intp]

_PIXELS_A_CENTRE = 12


@dataclass(frozen=True, eq=False)
class Discriminants:
    """The index of a class, a (centre, band) centre and weights, and an offset, for each centre."""

    owners: Indices
    centres: Floats
    weights: Floats
    offsets: Floats


def fit_discriminants(points: Floats, truth: Indices, looks: int, shrinkages: Sequence[float]) -> list[Discriminants]:
    """One model of (pixel, band) points for each shrinkage, with up to `looks` centres a class. Classes count alike.

    A few regions show only a part of how a class varies. Shrinking their covariance to a sphere allows for the rest.
    """
    owners, centres, residuals = [], [], []
    for index in range(truth.max() + 1):
        own = points[truth == index]
        count = min(looks, max(len(own) // _PIXELS_A_CENTRE, 1))
        found = own.mean(axis=0, keepdims=True) if count == 1 else k_means(own, count, np.random.default_rng(0), 8)[1]
        owners += [index] * count
        centres.append(found)
        residuals.append((own - found[squares(own, found).argmin(axis=1)]) / np.sqrt(len(own) * (truth.max() + 1)))
    means, left = np.vstack(centres), np.vstack(residuals)
    if len(left) < left.shape[1]:
        _, singular, axes = np.linalg.svd(left, full_matrices=False)
        variance = singular**2
    else:
        variance, turned = np.linalg.eigh(left.T @ left)
        variance, axes = np.maximum(variance, 0), turned.T
    middle = means.mean(axis=0)
    steps = means - middle
    # The second term serves regions without any noise.
    sphere = (variance.sum() + 1e-8 * (steps**2).sum(axis=1).mean()) / left.shape[1] or 1.0
    models = []
    for shrinkage in shrinkages:
        kept, floor = (1 - shrinkage) * variance, shrinkage * sphere
        weights = (steps - (steps @ axes.T * (kept / (kept + floor))) @ axes) / floor
        offsets = -(weights * steps).sum(axis=1) / 2 - weights @ middle
        models.append(Discriminants(np.array(owners), means, weights, offsets))
    return models


@dataclass(frozen=True, eq=False)
class Trial:
    """How a model did on labelled pixels that it never saw.

    Attributes:
        truth, found: The index of each pixel's class, and of the class that it was given.
        lead: Its own class's score less the best other's.
        expected: The lead that the centre of its own class has over that other.
        apart: Its distance from that centre.
    """

    truth: Indices
    found: Indices
    lead: Floats
    expected: Floats
    apart: Floats

    @classmethod
    def of(cls, model: Discriminants, points: Floats, truth: Indices) -> "Trial":
        """Judge (pixel, band) points."""
        scores, own = points @ model.weights.T + model.offsets, model.owners == truth[:, None]
        best, rival = (np.where(among, scores, -np.inf).argmax(axis=1) for among in (own, ~own))
        at_centres, pixels = model.centres @ model.weights.T + model.offsets, np.arange(len(truth))
        expected = np.maximum(at_centres[best, best] - at_centres[best, rival], 1e-12)
        lead, apart = scores[pixels, best] - scores[pixels, rival], np.linalg.norm(points - model.centres[best], axis=1)
        return cls(truth, np.where(lead > 0, truth, model.owners[rival]), lead, expected, apart)

    @classmethod
    def joined(cls, trials: Sequence["Trial"]) -> "Trial":
        """The trial of all their pixels."""
        return cls(*(np.concatenate(parts) for parts in zip(*(vars(each).values() for each in trials), strict=True)))

    def mean(self, values: NDArray[Any]) -> float:
        """Of one value a pixel, with each class counting alike."""
        return float((np.bincount(self.truth, values.astype(float)) / np.bincount(self.truth)).mean())

    @property
    def error(self) -> float:
        """The share of pixels that were given another class."""
        return self.mean(self.found != self.truth)

    @property
    def loss(self) -> float:
        """The error, and how far the pixels strayed towards a boundary.

        On a few clean regions many models make no error at all. The one that comes least near to erring does best on
        the rest of the image.
        """
        return self.error + self.mean(np.clip(1 - self.lead / self.expected, 0, 2) ** 2)

    @property
    def sharpness(self) -> float:
        """The factor that turns scores into honest odds."""
        # Odds are honest for normal classes where a lead's variance is twice its mean. Errors can only lower that.
        normal = 1 / max(self.mean(np.minimum(self.lead - self.expected, 0) ** 2 / self.expected), 1e-3)
        factors = normal / 2 ** np.arange(0, 8, 0.5)
        return float(factors[np.argmin([self.mean(np.logaddexp(0, -factor * self.lead)) for factor in factors])])
