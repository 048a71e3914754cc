"""The shifts at which two whole pictures match, roughly. A pattern that repeats has several."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.registration.alignment import Array
from bandrig.analysis.registration.pyramid import PyramidLevel

REACH = 0.55
"""The share of the frame that is searched each way."""
SAME_PICTURE = 0.55
"""With this likeness, a match accounts for most of what either picture shows."""
RIVAL_SHARES = 0.8, 0.65
"""A match this high against the best is its rival: in the same picture, and where much is left unexplained."""
MOST_RIVALS = 12
FINE_REPEAT_PX = 8
NEAR_RIVAL_SHARE = 0.55
"""And where it lies much nearer to what was expected. A chart's colours may by chance favour the next patch."""


@dataclass(frozen=True, eq=False)
class Match:
    """A shift in full-size pixels, and the correlation of the pictures' edges where they then overlap."""

    shift_px: Array
    likeness: float


def _edges(image: NDArray[np.float32], valid: NDArray[np.bool_] | None) -> NDArray[np.complex64]:
    """Each edge's strength, with twice its angle, so that dark-to-light and light-to-dark are the same edge."""
    if valid is not None:
        image = np.where(valid, image, np.float32(np.nan))
    smooth = image[1:] + image[:-1]
    smooth = smooth[:, 1:] + smooth[:, :-1]
    gradient = (smooth[1:-1, 2:] - smooth[1:-1, :-2]) + 1j * (smooth[2:, 1:-1] - smooth[:-2, 1:-1])
    gradient[~np.isfinite(gradient)] = 0
    strength = np.abs(gradient)
    # A few glints must not outweigh the scene, so strength levels off at a few times its mean.
    gradient /= np.sqrt(strength * (strength + 4 * strength.mean())) + np.float32(1e-20)
    field = gradient * gradient
    return np.asarray(field - field.mean(), np.complex64)


def find_matches(level: PyramidLevel, expected_px: Array) -> list[Match]:
    """The shift at which the edges coincide best, then its rivals. There is none where chance does as well."""
    first, second = (_edges(image, level.valid) for image in (level.reference, level.band))
    reach = [int(size * REACH) for size in first.shape]
    padded = [-(-(size + more) // 32) * 32 for size, more in zip(first.shape, reach, strict=True)]
    product = np.fft.fft2(second, padded) * np.fft.fft2(first, padded).conj()
    down, across = (np.arange(-more, more + 1) for more in reach)
    match = np.fft.ifft2(product).real[np.ix_(down, across)]
    # What unrelated images of these spectra would give by chance (Parseval).
    chance = np.linalg.norm(product) / product.size / math.sqrt(2)

    inner = match[1:-1, 1:-1]
    around = np.maximum(np.maximum(match[:-2], match[2:]), match[1:-1])
    rows, columns = np.nonzero(inner >= np.maximum(np.maximum(around[:, :-2], around[:, 2:]), around[:, 1:-1]))
    heights = inner[rows, columns]
    if not (rows.size and heights.max() > 2 * chance):
        return []

    def match_at(peak: int) -> Match:
        row, column = rows[peak] + 1, columns[peak] + 1
        whole = np.array([down[row], across[column]])
        part = _vertex(match[row - 1 : row + 2, column]), _vertex(match[row, column - 1 : column + 2])
        norms = np.linalg.norm(_overlap(first, whole)) * np.linalg.norm(_overlap(second, -whole))
        return Match(level.factor * (whole + part), float(heights[peak] / norms))

    best = int(heights.argmax())
    share = RIVAL_SHARES[match_at(best).likeness < SAME_PICTURE]
    off = np.hypot(*(np.array([down[rows + 1], across[columns + 1]]) - expected_px[:, None] / level.factor))
    rivals = np.flatnonzero(heights > heights[best] * np.where(off < off[best] / 2, NEAR_RIVAL_SHARE, share))
    highest, nearest = (rivals[np.argsort(key[rivals])[:MOST_RIVALS]] for key in (-heights, off))
    return [match_at(peak) for peak in dict.fromkeys([*highest, *nearest])]


def repeats_finely(matches: list[Match], level: PyramidLevel) -> bool:
    """Whether the matches crowd so closely that this level may have missed some between them."""
    apart = np.array([each.shift_px - matches[0].shift_px for each in matches]) / level.factor
    near = apart[np.linalg.norm(apart, axis=1) < FINE_REPEAT_PX]
    return matches[0].likeness > SAME_PICTURE and len(matches) >= MOST_RIVALS and len(near) > 1


def _overlap(image: NDArray[Any], shift: NDArray[np.intp]) -> NDArray[Any]:
    return image[tuple(slice(max(-by, 0), size - max(by, 0)) for by, size in zip(shift, image.shape, strict=True))]


def _vertex(three: NDArray[Any]) -> float:
    before, peak, after = map(float, three)
    return (after - before) / (2 * (2 * peak - before - after) or 1)
