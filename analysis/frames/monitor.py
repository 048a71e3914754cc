"""What a live view shows of a frame, worked out quickly enough for every frame."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import sample

CLIPPED = 255
"""The one byte of a display picture that is no grey."""
BINS = 128
GAMMA = 2.2


@dataclass(frozen=True)
class Levels:
    """A frame's levels.

    Attributes:
        shares: The share of the pixels in each of `BINS` equal steps up to full scale, from a sample.
        clipped: Which pixels are at full scale, or None if none is.
        clipped_share: Their share of all pixels.
    """

    shares: NDArray[np.float64]
    clipped: NDArray[np.bool_] | None
    clipped_share: float


def levels(frame: NDArray[Any], full_scale: int) -> Levels:
    """The histogram, and every pixel that clips."""
    bins = np.minimum(sample(frame) * (BINS / (full_scale + 1)), BINS - 1).astype(np.intp)
    clipped = frame >= full_scale
    count = int(np.count_nonzero(clipped))
    return Levels(np.bincount(bins.ravel(), minlength=BINS) / bins.size, clipped if count else None, count / frame.size)


def display_bytes(
    frame: NDArray[Any], full_scale: int, step: int = 1, clipped: NDArray[np.bool_] | None = None
) -> NDArray[np.uint8]:
    """Every `step`th pixel as a grey below `CLIPPED`, with a screen's gamma.

    A pixel is `CLIPPED` if any that it stands for is in `clipped`, so that thinning hides no small highlight.
    """
    shown = _greys(full_scale).take(frame[::step, ::step], mode="clip")
    if clipped is not None:
        shown[_any_in_steps(_any_in_steps(clipped, step).T, step).T] = CLIPPED
    return shown


@lru_cache(4)
def _greys(full_scale: int) -> NDArray[np.uint8]:
    return np.asarray(np.rint((CLIPPED - 1) * np.linspace(0, 1, full_scale + 1) ** (1 / GAMMA)), np.uint8)


def _any_in_steps(mask: NDArray[np.bool_], step: int) -> NDArray[np.bool_]:
    found = mask[::step].copy("K")
    for offset in range(1, step):
        rows = mask[offset::step]
        found[: len(rows)] |= rows
    return found
