"""Veiling glare: the share of a picture's light that the lens spreads evenly over all of it."""

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import sample, thumbnail

Image = NDArray[np.float32]

MOST_VEILING = 0.12
"""Anything brighter is no light trap."""


def veil_counts(picture: Image, dark: Image, share: float | None) -> np.float32:
    """What the veil adds to each pixel of this picture."""
    return np.float32(share * np.nanmean(sample(picture) - sample(dark))) if share else np.float32(0)


def veiling_in_trap(trap: Image, white: Image) -> float | None:
    """The share, from pictures less their darks of a light trap on the white tile and of the tile alone.

    It is None unless they show a black hole in a field that is mostly white.
    """
    seen, tile = thumbnail(trap), thumbnail(white)
    lit = tile > 0.3 * tile.max()
    ratio = seen[lit] / tile[lit]
    hole = ratio <= ratio.min() + 0.005
    if hole.sum() < 4 or np.median(ratio) < 0.7:
        return None
    share = float(np.median(seen[lit][hole]) / seen.mean())
    return max(share, 0.0) if share <= MOST_VEILING else None
