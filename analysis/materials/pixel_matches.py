"""The best of a library's spectra for every pixel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.materials.ranking import GAIN, Matcher
from bandrig.analysis.multivariate.selection import Selection, Tile
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.progress import Progress

_PRODUCTS, _RUN = 1 << 17, 8192


@dataclass(frozen=True, eq=False)
class PixelMatches:
    """Each pixel's best candidate.

    Attributes:
        labels: (row, column), its number in the library from 1, or 0 for none of these.
        misfit: (row, column), that of the nearest candidate. NaN where the pixel was not looked at.
        pixels, flagged: (label,), how many pixels have each label, and how many of those are flagged.
        gain: (label,), the mean factor between those pixels and the library's spectrum.
    """

    labels: NDArray[Any]
    misfit: NDArray[np.float32]
    pixels: NDArray[np.int64]
    flagged: NDArray[np.int64]
    gain: NDArray[np.float64]


def match_pixels(matcher: Matcher, selection: Selection, progress: Progress) -> PixelMatches:
    """Compare every pixel of a selection with every spectrum."""
    cube, rows, count = selection.cube, selection.box[0], len(matcher.library.names)
    labels = np.zeros(cube.shape[1:], np.uint8 if count < 256 else np.uint16)
    misfit = np.full(cube.shape[1:], np.nan, np.float32)

    def work(tile: Tile) -> tuple[int, NDArray[Any]]:
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            best, (left, square, gains) = _nearest(matcher, tile.values)
            found, apart = (best + 1) * matcher.within(left, square, 1), matcher.misfit(left, square)
        looked, shape = np.ones(len(best), bool) if tile.wanted is None else tile.wanted, labels[tile.box].shape
        labels[tile.box] = (found * looked).reshape(shape)
        misfit[tile.box] = np.where(looked, apart, np.nan).reshape(shape)
        flagged = looked & (False if tile.flagged is None else tile.flagged)
        counts = [np.bincount(found[which], minlength=count + 1) for which in (looked, flagged)]
        return tile.box[0].stop, np.array([*counts, np.bincount(found[looked], gains[looked], count + 1)])

    totals = np.zeros((3, count + 1))
    for stop, counts in in_order(work, selection.tiles(), selection.size):
        totals += counts
        progress("Matching", stop - rows.start, rows.stop - rows.start)
    pixels, flagged = totals[:2].astype(np.int64)
    return PixelMatches(labels, misfit, pixels, flagged, totals[2] / np.maximum(pixels, 1))


def _nearest(matcher: Matcher, values: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Each pixel's nearest spectrum, and (3, pixel): the sum of squares that it leaves, the pixel's own, the gain."""
    weights, pixels = matcher.weights(1), values.shape[1]
    known = (matcher.library.values * weights).astype(np.float32)
    lengths = np.maximum(np.linalg.norm(known, axis=1), 1e-15)
    directions, step = np.ascontiguousarray((known / lengths[:, None]).T), max(_PRODUCTS // len(known), 64)
    best, found = np.empty(pixels, np.intp), np.empty((3, pixels), np.float32)
    for run in (slice(start, start + _RUN) for start in range(0, pixels, _RUN)):
        own = np.multiply(values[:, run], weights[:, None], dtype=np.float32).T
        for start in range(0, len(own), step):
            along = own[start : start + step] @ directions
            if matcher.metric == "level":
                # What a candidate explains at the nearest length that its gain allows.
                held = np.minimum(np.maximum(along, lengths / GAIN), lengths * GAIN)
                along += along
                along -= held
                along *= held
            along.argmax(axis=1, out=best[run][start : start + step])
        # From the difference itself, since in float32 a small angle does not survive its cosine.
        own, nearest = own.T, known.T.take(best[run], axis=1)
        found[2, run] = matcher.gains(np.einsum("bp,bp->p", own, nearest), lengths[best[run]] ** 2)
        found[1, run] = np.einsum("bp,bp->p", own, own)
        own -= found[2, run] * nearest
        found[0, run] = np.einsum("bp,bp->p", own, own)
    return best, found
