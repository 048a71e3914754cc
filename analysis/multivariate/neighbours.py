"""A cube's noise, measured from pixels that lie side by side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate.selection import Selection

_PAIRS = 20_000
_EDGE = 8.0
"""A difference whose square is this many times the usual one crosses an edge in the picture."""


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


def noise_covariance(differences: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (band, band) covariance of one pixel's noise, from (band, pair) differences between neighbours."""
    squares = differences**2
    usual = np.median(squares, axis=1, keepdims=True)
    size = (squares / np.where(usual > 0, usual, np.inf)).sum(axis=0)
    level = differences[:, size <= _EDGE * np.median(size)]
    return np.asarray(level @ level.T / (2 * level.shape[1]))
