"""How far to trust the spectrum of a linear or kernel estimator, judged by the samples that are most like it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.estimators import Estimator
from bandrig.analysis.reflectance.readings import Samples
from bandrig.analysis.reflectance.space import Space, spread_out, squared_distances
from bandrig.analysis.reflectance.validation import noisy_trials

MAX_LANDMARKS = 160
NEIGHBOURS = 8
REACH_MARGIN = 1.5
RANGE_MARGIN = 0.25


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Readings spread over the calibration, each with the uncertainty that holds near it.

    Attributes:
        space: Where distances are measured.
        points: (band, landmark), in `space`.
        reach: A reading farther than this from every landmark is unfamiliar.
        limits: (2, band). A reading below the first or above the second is unfamiliar too.
        estimation: (landmark, wavelength), the RMS of the cross-validated errors of the samples around each.
        sensitivity: (landmark, band, wavelength), the square of the spectrum's slope in each reading.
    """

    space: Space
    points: NDArray[np.float64]
    reach: float
    limits: NDArray[np.float64]
    estimation: NDArray[np.float64]
    sensitivity: NDArray[np.float64]

    @classmethod
    def of(cls, estimator: Estimator, samples: Samples, estimates: NDArray[np.float64]) -> Self:
        """From the calibration's samples, and their (sample, wavelength) estimates from when they were left out."""
        bands = samples.readings.shape[1]
        noisy = noisy_trials(samples, 0).reshape(-1, bands)
        space = Space.of(noisy)
        everywhere = space.coordinates(samples.readings.T)
        chosen = spread_out(everywhere, MAX_LANDMARKS)
        points, readings = everywhere[:, chosen], samples.readings[chosen]

        covered = np.percentile(squared_distances(space.coordinates(noisy.T), points).min(axis=1), 99.5)
        between = squared_distances(points, points) + np.diag(np.full(len(chosen), np.inf))
        reach = REACH_MARGIN * np.sqrt(max(covered, np.percentile(between.min(axis=1), 90)))
        low, high = noisy.min(axis=0), noisy.max(axis=0)
        limits = np.array([low - RANGE_MARGIN * (high - low), high + RANGE_MARGIN * (high - low)])

        count = min(len(samples), max(NEIGHBOURS, len(samples) // MAX_LANDMARKS))
        around = np.argpartition(squared_distances(points, everywhere), count - 1, axis=1)[:, :count]
        estimation = np.sqrt(np.square(estimates - samples.spectra.values)[around].mean(axis=1))

        steps = np.maximum(np.sqrt(samples.noise.variance(readings)), 1e-4 * space.scale)[:, :, None]
        nudges = steps * np.eye(bands)
        slopes = (estimator(readings[:, None] + nudges) - estimator(readings[:, None] - nudges)) / (2 * steps)
        return cls(space, points, float(reach), limits, estimation, np.square(slopes))

    def judge(
        self, planes: NDArray[Any], variance: NDArray[Any], by_wavelength: bool
    ) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.bool_]]:
        """The rest of an `Estimate` of (band, pixel) readings: as an RMS, or `by_wavelength`."""
        nearest, factor, unfamiliar = self.locate(planes)
        if by_wavelength:
            noise = sum(self.sensitivity[nearest, band].T * each for band, each in enumerate(variance))
            return np.sqrt(noise), self.estimation[nearest].T * factor, unfamiliar
        sensitivity, estimation = self._over_wavelength
        noise = np.einsum("bp,bp->p", sensitivity.take(nearest, axis=1), variance)
        return np.sqrt(noise), estimation[nearest] * factor, unfamiliar

    @cached_property
    def _over_wavelength(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        estimation = np.sqrt(np.square(self.estimation).mean(axis=1, dtype=np.float32))
        return self.sensitivity.mean(axis=2).T.astype(np.float32), estimation

    def locate(self, planes: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[Any], NDArray[np.bool_]]:
        """For (band, pixel) readings: the nearest landmark, the factor on its error, and whether each is unfamiliar."""
        distances = squared_distances(self.space.coordinates(planes), self.points.astype(planes.dtype))
        nearest = distances.argmin(axis=1)
        factor = np.sqrt(np.maximum(distances[np.arange(len(nearest)), nearest] / self.reach**2, 1))
        low, high = self.limits[:, :, None].astype(planes.dtype)
        # Written as the opposite of familiar, so that NaN is unfamiliar.
        return nearest, factor, ~((factor <= 1) & ((planes >= low) & (planes <= high)).all(axis=0))
