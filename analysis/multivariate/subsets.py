"""Variable reduction (Geladi, Swerts and Lindgren 1994, section 5), from a model's moments alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.multivariate.components import Pca, fit_pca
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.series.threads import one_blas_thread

MAX_EXHAUSTIVE = 200_000
MAX_SIZE = 30

_DAMPING = 1e-12
_STARTS = 12


@dataclass(frozen=True, eq=False)
class Reduction:
    """A few bands' model beside the full one, over the same pixels.

    Attributes:
        model: The PCA of those bands.
        retained_percent: The share of all bands' sum of squares that a regression on those bands recovers.
        score_correlation: (full component, reduced component) correlations of the two models' scores.
        exhaustive: Whether every subset of this size was tried.
    """

    model: Pca
    retained_percent: float
    score_correlation: Floats
    exhaustive: bool = False


def reduce_to(full: Pca, names: Sequence[str]) -> Reduction:
    """The model of the bands with these names."""
    for name in names:
        if name not in full.names:
            raise InputError(f"The full model has no band {name!r}. {suggest(name, full.names)}")
    return _reduction(full, [full.names.index(name) for name in names], False)


@one_blas_thread()
def best_subset(full: Pca, size: int) -> Reduction:
    """The `size` bands that recover most of all the bands.

    Every subset is tried where there are up to 200,000. Otherwise bands are exchanged from several starts.
    """
    covariance = _covariance(full)
    varying = np.flatnonzero(covariance.diagonal() > 0)
    if not 1 <= size <= min(len(varying), MAX_SIZE):
        raise InputError(f"A subset of these bands has 1 to {min(len(varying), MAX_SIZE)} of them, not {size}.")
    if exhaustive := math.comb(len(varying), size) <= MAX_EXHAUSTIVE:
        subsets, squared, leaders = combinations(varying.tolist(), size), covariance @ covariance, []
        while batch := list(islice(subsets, 5000)):
            leaders.append(batch[_recovered(covariance, squared, np.array(batch)).argmax()])
    else:
        rng = np.random.default_rng(0)
        starts: list[list[int]] = [[], *(rng.choice(varying, size, replace=False).tolist() for _ in range(_STARTS - 1))]
        leaders = [tuple(_exchanged(covariance, start, size)) for start in starts]
    best = leaders[_recovered(covariance, covariance @ covariance, np.array(leaders)).argmax()]
    return _reduction(full, sorted(best), exhaustive)


def _covariance(full: Pca) -> Floats:
    """Of the bands as the model scales them, with a trace of 1."""
    if full.pretreatment:
        raise InputError("Subsets are of bands as they were measured, but this model's are pretreated. Leave one out.")
    scatter = full.moments.scatter / np.outer(full.scale, full.scale)
    return np.asarray(scatter / scatter.trace())


def _recovered(covariance: Floats, squared: Floats, subsets: NDArray[np.intp]) -> Floats:
    """trace(C_ss⁻¹ (C²)_ss) for each of the (subset, band) subsets."""
    square = subsets[:, :, None], subsets[:, None, :]
    damped = covariance[square] + _DAMPING * np.eye(subsets.shape[1])
    return np.asarray(np.linalg.solve(damped, squared[square]).trace(axis1=1, axis2=2))


def _exchanged(covariance: Floats, chosen: list[int], size: int) -> list[int]:
    """Fill the subset greedily, then replace its oldest band by the best one until a whole round changes nothing."""
    unchanged = 0
    for _ in range(20 * size):
        dropped = chosen.pop(0) if len(chosen) == size else None
        damped = covariance[np.ix_(chosen, chosen)] + _DAMPING * np.eye(len(chosen))
        rest = covariance - covariance[:, chosen] @ np.linalg.solve(damped, covariance[chosen])
        gain = np.einsum("ij,ij->i", rest, rest) / (np.abs(rest.diagonal()) + _DAMPING)
        gain[chosen] = -1
        chosen.append(int(gain.argmax()))
        unchanged = unchanged + 1 if chosen[-1] == dropped else 0
        if unchanged == size:
            break
    return chosen


def _reduction(full: Pca, places: list[int], exhaustive: bool) -> Reduction:
    covariance, moments = _covariance(full), full.moments.take(places)
    if not moments.std.any():
        raise InputError("Every band of the subset is constant, so there is nothing to model. Choose others.")
    bands = tuple(full.bands[place] for place in places)
    model = fit_pca(StoredModel(full.signature, bands, provenance=full.provenance), moments, full.pixels, full.scaled)
    retained = _recovered(covariance, covariance @ covariance, np.array([places]))[0]
    shared = full.loadings @ covariance[:, places] @ model.loadings.T * full.total_variance
    spread = np.sqrt(np.outer(full.variance, model.variance))
    correlation = np.divide(shared, spread, out=np.full(shared.shape, np.nan), where=spread > 0)
    return Reduction(model, 100 * float(retained), correlation, exhaustive)
