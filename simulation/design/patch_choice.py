"""The patches whose calibration has the least expected error on a pool.

The pool's own least-squares matrix is the best that any linear calibration can do. In readings that are whitened over
the pool, a target's excess error is the squared distance of its matrix from that one, so no simulation is needed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.readings import Samples

REFERENCE_ERROR = 0.005
"""How well a patch's spectrum is taken to be known. It favours targets that stay sound when that is a little off."""
MAX_PASSES = 6
STARTS = 5
ANCHORED_FROM_PATCHES_PER_BAND = 3
_FEW_BANDS = 16
_SHORTLIST = 12


class PatchChooser:
    """Greedy choice followed by exchange, among some of a pool's samples."""

    def __init__(self, pool: Samples, allowed: NDArray[np.intp]) -> None:
        readings, spectra, variance = pool.readings, pool.spectra.values, pool.noise.variance(pool.readings)
        moments = (readings.T @ readings + np.diag(variance.sum(axis=0) + 1e-12)) / len(pool)
        best = np.linalg.solve(moments, readings.T @ spectra / len(pool))
        self._whitening = np.linalg.inv(np.linalg.cholesky(moments))
        self._best, self._allowed = best.T, allowed
        self._readings = readings[allowed] @ self._whitening.T
        self._residuals = spectra[allowed] - readings[allowed] @ best
        self._squares = np.square(self._residuals).sum(axis=1)
        self._variance = variance[allowed] + 1e-12
        self._usual_variance = self._variance.mean(axis=0)
        self._anchors = [int(readings[allowed].min(axis=1).argmax()), int(readings[allowed].max(axis=1).argmin())]
        self._fragility = spectra.shape[1] * REFERENCE_ERROR**2

    def choose(self, count: int, forced: Sequence[int] = (), progress: Progress = silent) -> NDArray[np.intp]:
        """The pool's indices of `count` patches, the forced ones first."""
        fixed = np.searchsorted(self._allowed, forced).tolist()
        if count - len(fixed) >= ANCHORED_FROM_PATCHES_PER_BAND * len(self._whitening):
            # The error has levelled off by now, and a calibration needs a white and a black for its gain and its range.
            fixed = list(dict.fromkeys(fixed + self._anchors))
        rng, free = np.random.default_rng(0), np.setdiff1d(np.arange(len(self._allowed)), fixed)
        # With few patches to a band, each matters so much that exchange can stall short of the best.
        starts = STARTS if count <= 2 * len(self._whitening) <= 2 * _FEW_BANDS else 1
        results = []
        for start in range(starts):
            drawn = rng.choice(free, count - len(fixed), replace=False).tolist() if start else []
            results.append(self._improved(fixed + drawn, len(fixed), count, progress))
        return self._allowed[min(results)[1]]

    def _improved(self, chosen: list[int], fixed: int, count: int, progress: Progress) -> tuple[float, list[int]]:
        """Fill up greedily, then exchange all but the first `fixed`. Returns the excess error too."""
        cost = 0.0
        while len(chosen) < count:
            chosen.append(self._best_addition(chosen)[1])
            progress("Choosing patches", len(chosen), count)
        for number in range(MAX_PASSES):
            before = list(chosen)
            for place in range(fixed, count):
                cost, chosen[place] = self._best_addition(chosen[:place] + chosen[place + 1 :], chosen[place])
            progress("Exchanging patches", MAX_PASSES if chosen == before else number + 1, MAX_PASSES)
            if chosen == before:
                break
        return cost, chosen

    def _noise_terms(self, variance: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
        """What (..., band) variances add to the normal equations: to the readings' moments, and to the residuals'."""
        scaled = variance[..., :, None] * self._whitening.T
        return self._whitening @ scaled, -self._best @ scaled

    def _best_addition(self, chosen: list[int], holder: int | None = None) -> tuple[float, int]:
        x, residuals = self._readings, self._residuals
        moments, products = x[chosen].T @ x[chosen], residuals[chosen].T @ x[chosen]
        variance = self._variance[chosen].sum(axis=0)

        # With the usual noise in place of each candidate's own, all of them are updates of rank one.
        noise_moments, noise_products = self._noise_terms(variance + self._usual_variance)
        inverse = np.linalg.inv(moments + noise_moments)
        offset = (products + noise_products) @ inverse
        pull, along, bent = x @ inverse, residuals @ offset, x @ (offset.T @ offset)
        leverage, reach = 1 + _dots(x, pull), _dots(pull, pull)
        miss = self._squares + _dots(bent - 2 * along, x)
        change = (2 * _dots(along - bent, pull) + reach * (miss / leverage - self._fragility)) / leverage
        change[chosen] = np.inf
        size = min(_SHORTLIST, len(x) - len(chosen))
        short = np.argpartition(change, size - 1)[:size]
        short = short if holder is None else np.append(holder, short)

        noise_moments, noise_products = self._noise_terms(variance + self._variance[short])
        inverses = np.linalg.inv(moments + noise_moments + x[short, :, None] * x[short, None])
        offsets = (products + noise_products + residuals[short, :, None] * x[short, None]) @ inverses
        costs = np.square(offsets).sum(axis=(1, 2)) + self._fragility * inverses.trace(0, 1, 2)
        return float(costs.min()), int(short[costs.argmin()])


def _dots(left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(np.einsum("ij,ij->i", left, right))
