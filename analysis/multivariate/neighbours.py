"""A cube's noise, measured from pixels that lie side by side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.selection import Selection, read_tile

_PAIRS = 20_000
_MEDIAN_TO_STD = 1.4826 / 2**0.5
_ROUNDS = 4


def neighbour_pairs(selection: Selection) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Two (band, pair) arrays of usable pixels and their right-hand neighbours, from rows spread over the selection."""
    rows, columns = selection.box
    lines = np.arange(rows.start, rows.stop)
    if selection.mask is not None:
        lines = lines[[(np.asarray(selection.mask[line, columns]) > 0).any() for line in lines.tolist()]]
    wanted = min(len(lines), max(16, _PAIRS // (columns.stop - columns.start)))
    pairs: list[NDArray[Any]] = [np.empty((2, len(selection.bands), 0))]
    for line in lines[np.linspace(0, len(lines) - 1, wanted).astype(int)].tolist():
        (tile,) = selection.tiles((slice(line, line + 1), columns))
        usable = tile.usable
        left = np.flatnonzero(usable[:-1] & usable[1:])
        pairs.append(np.stack([tile.values[:, left], tile.values[:, left + 1]]))
    first, second = np.concatenate(pairs, axis=2)
    return first, second


def band_noise(selection: Selection) -> NDArray[np.float64]:
    """(band,), one pixel's usual standard deviation: as the cube records it, or else from neighbours. 0 if unknown."""
    cube, (rows, columns) = selection.cube, selection.box
    if cube.noise is not None:
        lines = np.unique(np.linspace(rows.start, rows.stop - 1, 8).astype(int)).tolist()
        recorded = np.hstack([read_tile(cube.noise, selection.bands, (slice(n, n + 1), columns)) for n in lines])
        if (known := np.isfinite(recorded).all(axis=0)).any():
            return np.asarray(np.median(recorded[:, known], axis=1), np.float64)
    first, second = neighbour_pairs(selection)
    return _MEDIAN_TO_STD * np.median(np.abs(first - second), axis=1) if first.size else np.zeros(len(first))


def noise_covariance(differences: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (band, band) covariance of one pixel's noise, from (band, pair) differences between neighbours.

    Pairs that straddle an edge in the picture are shed round by round, as in Rousseeuw's concentration steps.
    """
    kept = differences
    for turn in range(_ROUNDS):
        variance, axes = np.linalg.eigh(kept @ kept.T / kept.shape[1])
        real = variance > 1e-10 * variance[-1]
        size = ((axes[:, real].T @ differences) ** 2 / variance[real, None]).sum(axis=0)
        # Noise alone gives a χ² of so many degrees. The last round takes back all that is within its spread.
        spread = 1 + 6 * np.sqrt(2 / max(real.sum(), 1))
        limit = np.percentile(size, 75) if turn < _ROUNDS - 1 else spread * np.median(size)
        kept = differences[:, size <= limit] if limit > 0 else kept
    return np.asarray(kept @ kept.T / (2 * kept.shape[1]))
