"""A first segmentation with nothing drawn: k-means on the scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.components import PcaModel
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.recipe import PixelClass, Recipe
from bandrig.analysis.multivariate.tiles import one_blas_thread

MAX_AUTOMATIC = 10
MAX_ASKED = 40
MAX_COMPONENTS = 6
SAMPLE = 12_000

_SIGNAL_PERCENT = 99.9
_STARTS = 4
_SILHOUETTE_SLACK = 0.05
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
            found = _first_highest(weighted @ points - half_square[:, None])
        nearest[start : start + _RUN] = np.where(np.isfinite(points).all(axis=0), found, -1)
    return nearest.reshape(scores[0].shape)


def _first_highest(rows: Floats) -> NDArray[np.int16]:
    """`argmax` over at most 255 rows. NumPy's own goes column by column, which is several times slower."""
    countdown = np.arange(len(rows), 0, -1, dtype=np.uint8)[:, None]
    return np.asarray(len(rows) - ((rows == rows.max(axis=0)) * countdown).max(axis=0), np.int16)


def signal_components(model: PcaModel) -> int:
    """How many components to cluster on."""
    needed = int(np.searchsorted(np.cumsum(model.explained_percent), _SIGNAL_PERCENT)) + 1
    return min(max(needed, 2), MAX_COMPONENTS, int(np.count_nonzero(model.variance)))


@one_blas_thread()
def cluster(model: PcaModel, scores: Floats, classes: int | None = None) -> Recipe:
    """A recipe of centres, the largest class first, from (pixel, component) scores. The same input gives the same.

    Without `classes`, it takes the most classes whose silhouette is near the best: joining is easier than splitting.
    """
    if classes is not None and not 2 <= classes <= MAX_ASKED:
        raise InputError(f"An automatic segmentation has 2 to {MAX_ASKED} classes, not {classes}.")
    rng = np.random.default_rng(0)
    weights = _weights(model.variance[: scores.shape[1]])
    points = scores[rng.permutation(len(scores))[:SAMPLE]] * weights
    distinct = len(np.unique(points, axis=0))
    if distinct < (classes or 2):
        raise InputError(f"The pixels have only {distinct} different spectra, too few for {classes or 2} classes.")
    counts = [classes] if classes else range(2, min(MAX_AUTOMATIC, distinct) + 1)
    tried = [min((_k_means(points, count, rng) for _ in range(_STARTS)), key=lambda fit: fit[0]) for count in counts]
    silhouettes = np.array([_silhouette(points, centres) for _, centres in tried])
    _, centres = tried[np.flatnonzero(silhouettes >= silhouettes.max() - _SILHOUETTE_SLACK)[-1]]
    sizes = np.bincount(_squares(points, centres).argmin(axis=1), minlength=len(centres))
    ordered = (centres[np.argsort(-sizes, kind="stable")] / weights).tolist()
    return Recipe(model, tuple(PixelClass(name=f"class {n}", centre=centre) for n, centre in enumerate(ordered, 1)))


def _squares(points: Floats, centres: Floats) -> Floats:
    """(point, centre) squared distances."""
    squares: Floats = (points**2).sum(axis=1)[:, None] - 2 * points @ centres.T + (centres**2).sum(axis=1)
    return np.maximum(squares, 0)


def _k_means(points: Floats, count: int, rng: np.random.Generator) -> tuple[float, Floats]:
    """Lloyd's iteration from a k-means++ start: the sum of squares, and the centres."""
    centres = np.empty((count, points.shape[1]))
    squares = np.full(len(points), np.inf)
    for index in range(count):
        centres[index] = points[rng.choice(len(points), p=squares / squares.sum() if index else None)]
        squares = np.minimum(squares, ((points - centres[index]) ** 2).sum(axis=1))
    labels = np.full(len(points), -1, np.int16)
    for _ in range(40):
        before, labels = labels, _first_highest(centres @ points.T - (centres**2).sum(axis=1)[:, None] / 2)
        sizes = np.bincount(labels, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(labels, column, count) for column in points.T])
        np.divide(sums, sizes, out=centres, where=sizes > 0)
        if np.count_nonzero(labels != before) <= len(points) // 1000:
            break
    return float(((points - centres[labels]) ** 2).sum()), centres


def _silhouette(points: Floats, centres: Floats) -> float:
    """The simplified silhouette, which measures to centres."""
    own, other = np.sqrt(np.sort(_squares(points, centres), axis=1)[:, :2]).T
    return float(np.mean(1 - own / np.maximum(other, np.finfo(float).tiny)))
