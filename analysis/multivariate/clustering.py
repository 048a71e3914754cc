"""A first segmentation with nothing drawn: k-means on the scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.components import PcaModel, fit_pca
from bandrig.analysis.multivariate.k_means import first_highest, k_means, settled, squares
from bandrig.analysis.multivariate.moments import Floats, moments_of
from bandrig.analysis.multivariate.pretreatment import Pretreatment, Treatment
from bandrig.analysis.multivariate.projection import evaluate
from bandrig.analysis.multivariate.recipe import PixelClass, Recipe
from bandrig.analysis.multivariate.selection import PixelCounts
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.series.threads import one_blas_thread

MAX_AUTOMATIC = 10
MAX_ASKED = 40
MAX_COMPONENTS = 6
SAMPLE = 12_000

_SIGNAL_PERCENT = 99.9
_STARTS = 3
_TRIAL_PIXELS, _TRIAL_ROUNDS = 3000, 8
_SLACK = 0.25
"""More classes are taken while their silhouette falls short of the best by under this share of what that lacks."""
_CLEARLY_BETTER = 0.1
_VALLEY, _SEVERAL = 0.85, 4
_RUN = 1 << 14


def _weights(variance: Floats) -> Floats:
    """Halfway between raw scores, where brightness decides everything, and whitened ones, where noise does."""
    return np.divide(1, variance**0.25, out=np.zeros(len(variance)), where=variance > 0)


def nearest_centre(scores: Sequence[NDArray[Any]], centres: Floats, variance: Floats) -> NDArray[np.int16]:
    """The index of each pixel's nearest centre, or -1 where it has no scores."""
    weighted = centres * _weights(variance[: len(scores)]) ** 2
    half_square = (weighted * centres).sum(axis=1) / 2
    flat = [image.reshape(-1) for image in scores]
    nearest = np.empty(len(flat[0]), np.int16)
    for start in range(0, len(nearest), _RUN):
        points = np.array([image[start : start + _RUN] for image in flat], np.float64)
        with np.errstate(invalid="ignore"):
            found = first_highest(weighted @ points - half_square[:, None])
        nearest[start : start + _RUN] = np.where(np.isfinite(points).all(axis=0), found, np.int16(-1))
    return nearest.reshape(scores[0].shape)


@dataclass(frozen=True, eq=False)
class _Clusters:
    """(point, component) weighted scores, shared out among centres."""

    points: Floats
    centres: Floats

    @property
    def silhouette(self) -> float:
        """The simplified silhouette, which measures to centres."""
        own, other = np.sqrt(np.sort(squares(self.points, self.centres), axis=1)[:, :2]).T
        return float(np.mean(1 - own / np.maximum(other, np.finfo(float).tiny)))

    @property
    def resolved(self) -> bool:
        """Whether the points thin out between every two centres, as they do not within one smear."""
        nearest = squares(self.points, self.centres).argmin(axis=1)
        members = [self.points[nearest == index] for index in range(len(self.centres))]
        for a, b in combinations(range(len(members)), 2):
            step = self.centres[b] - self.centres[a]
            along = (np.vstack([members[a], members[b]]) - self.centres[a]) @ step / (step @ step or 1)
            first, middle, last = (np.count_nonzero(np.abs(along - place) < 1 / 6) for place in (0, 0.5, 1))
            if middle >= _VALLEY * min(first, last):
                return False
        return True


def _points(model: PcaModel, sample: Floats) -> tuple[Floats, Floats]:
    """(pixel, component) weighted scores of a (band, pixel) sample, in the components that matter, and the weights."""
    needed = int(np.searchsorted(np.cumsum(model.explained_percent), _SIGNAL_PERCENT)) + 1
    count = min(max(needed, 2), MAX_COMPONENTS, int(np.count_nonzero(model.variance)))
    scores, weights = np.empty((count, sample.shape[1])), _weights(model.variance[:count])
    evaluate(model.score_formula(count), sample, scores)
    return scores.T * weights, weights


def _best_of(points: Floats, count: int, starts: int, rng: np.random.Generator, rounds: int = 40) -> _Clusters:
    return _Clusters(
        points, min((k_means(points, count, rng, rounds) for _ in range(starts)), key=lambda fit: fit[0])[1]
    )


def _trials(points: Floats) -> list[_Clusters]:
    """The clusters of some of the points, for each number of classes from two."""
    few, rng = points[:_TRIAL_PIXELS], np.random.default_rng(0)
    return [
        _best_of(few, count, _STARTS, rng, _TRIAL_ROUNDS) for count in range(2, min(MAX_AUTOMATIC, _distinct(few)) + 1)
    ]


def _distinct(points: Floats) -> int:
    return len(set(map(bytes, np.ascontiguousarray(points))))


@dataclass(frozen=True, eq=False)
class Suggestion:
    """How to cluster a sample: after which pretreatment, and with its first pixels in which classes."""

    pretreatment: Pretreatment
    members: NDArray[np.intp] | None = None


def _members(trials: Sequence[_Clusters]) -> NDArray[np.intp]:
    """The class of each trial pixel, for the most classes whose silhouette is near the best: joining is easier."""
    silhouettes = np.array([each.silhouette for each in trials])
    chosen = trials[np.flatnonzero(silhouettes >= silhouettes.max() - _SLACK * (1 - silhouettes.max()))[-1]]
    return np.asarray(squares(chosen.points, chosen.centres).argmin(axis=1))


@one_blas_thread()
def suggest_clusters(start: StoredModel, sample: Floats, scale: bool) -> Suggestion:
    """Whether brightness tells the materials in a (band, pixel) sample apart, or only smears each of them out.

    Spectra are brought to unit length where that resolves more clusters, or gives clearly tighter ones.
    """
    unit = Pretreatment.of([Treatment(name="unit-length")], start.signature, start.bands)
    found = []
    for pretreatment in [start.pretreatment, unit][: 1 + (len(start.bands) > 2)]:
        if (moments := moments_of([pretreatment(sample)])).count and moments.std.any():
            treated = replace(start, pretreatment=pretreatment)
            if trials := _trials(_points(fit_pca(treated, moments, PixelCounts(), scale), sample)[0]):
                resolved = next((len(each.centres) for each in trials[::-1] if each.resolved), 1)
                found.append((Suggestion(pretreatment, _members(trials)), resolved, max(t.silhouette for t in trials)))
    if len(found) < 2:
        return found[0][0] if found else Suggestion(start.pretreatment)
    (plain, plain_resolved, plain_silhouette), (level, resolved, silhouette) = found
    if silhouette > plain_silhouette + _CLEARLY_BETTER:
        return level
    # Where several clusters stand apart as they are, unit length would only merge a white, a grey and a black.
    smeared = plain_resolved < min(resolved, _SEVERAL) and silhouette > plain_silhouette - _CLEARLY_BETTER
    return level if smeared else plain


@one_blas_thread()
def cluster(
    model: PcaModel, sample: Floats, classes: int | None = None, members: NDArray[np.intp] | None = None
) -> Recipe:
    """A recipe of centres, the largest class first, from a (band, pixel) sample. The same input gives the same.

    Without a number of `classes`, they are those of a `Suggestion`'s members, or else are chosen here.
    """
    if classes is not None and not 2 <= classes <= MAX_ASKED:
        raise InputError(f"An automatic segmentation has 2 to {MAX_ASKED} classes, not {classes}.")
    points, weights = _points(model, sample)
    if (distinct := _distinct(points)) < (classes or 2):
        raise InputError(f"The pixels have only {distinct} different spectra, too few for {classes or 2} classes.")
    if classes is None and members is None and (trials := _trials(points)):
        members = _members(trials)
    if classes is None and members is not None:
        few = points[: len(members)]
        _, centres = settled(points, np.array([few[members == each].mean(axis=0) for each in set(members.tolist())]))
    else:
        centres = _best_of(points, classes or 2, _STARTS + 1, np.random.default_rng(0)).centres
    sizes = np.bincount(squares(points, centres).argmin(axis=1), minlength=len(centres))
    ordered = (centres[np.argsort(-sizes, kind="stable")] / weights).tolist()
    return Recipe(model, tuple(PixelClass(name=f"class {n}", centre=centre) for n, centre in enumerate(ordered, 1)))
