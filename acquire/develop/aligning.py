"""Deciding where each band lies, from the target or from the scene."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.correction import Flags, Image
from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment, Measurement, align, align_flags, measure_alignment
from bandrig.analysis.sampling import contrast, thumbnail

NEGLIGIBLE_PX = 0.05
"""Resampling smooths a band a little, which is not worth it for less."""
GOOD_PX = 0.1
MOVED_PX = 0.15
OWN_FRINGES_PX = 2.0
"""A photograph has the colour fringes of the lens that took it, which are part of it as an object."""
STRUCTURED = 0.1
UNRELATED = 0.3


@dataclass(frozen=True)
class Placed:
    """Where a band lay.

    Attributes:
        applied: What is taken out of it.
        found: What the scene shows, or None where it shows nothing.
        off_px: How far the band surely lies from where it was expected: at the target's place, or on the first band.
        blur_px2: The signed variance of its blur, relative to the first band that shows any detail.
        unrelated: Whether it has detail that matches nothing in the earlier bands.
    """

    applied: Alignment
    found: Measurement | None = None
    off_px: float = 0.0
    blur_px2: float | None = None
    unrelated: bool = False


@dataclass(frozen=True)
class _Earlier:
    image: Image
    valid: NDArray[np.bool_] | None
    placed: Placed


class Aligner:
    """Takes the bands in order, and brings each onto the first."""

    def __init__(self, correcting: bool) -> None:
        """Without `correcting`, it only measures."""
        self._correcting = correcting
        self._earlier: list[_Earlier] = []

    def aligned(
        self, image: Image, flags: Flags, noise: Image | None, on_target: Alignment | None
    ) -> tuple[Image, Flags, Image | None, Placed]:
        """The next band's values, flags and noise on the first band's grid."""
        placed = self._place(image, _valid(flags), on_target)
        if placed.applied != Alignment():
            image, outside = align(image, placed.applied)
            flags = align_flags(flags, placed.applied)
            flags[outside] |= np.uint8(Flag.EDGE)
            noise = None if noise is None else align(noise, placed.applied)[0]
        # The first band keeps errors from adding up. The one before is the likeliest to look the same.
        self._earlier[1:] = [_Earlier(image, _valid(flags), placed)]
        return image, flags, noise, placed

    def _place(self, image: Image, valid: NDArray[np.bool_] | None, on_target: Alignment | None) -> Placed:
        shape, expected = image.shape, on_target or Alignment()
        applied = expected if self._correcting and expected.worst_px(shape) > NEGLIGIBLE_PX else Alignment()
        best: tuple[Measurement, _Earlier] | None = None
        for earlier in self._earlier:
            both = valid if earlier.valid is None else earlier.valid if valid is None else valid & earlier.valid
            found = measure_alignment(earlier.image, image, both)
            if found and (best is None or found.uncertainty_px < best[0].uncertainty_px):
                best = found, earlier
            if best and best[0].uncertainty_px <= GOOD_PX:
                break
        if best is None:
            unrelated = bool(self._earlier) and all(_unrelated(image, each.image) for each in self._earlier)
            return Placed(applied, unrelated=unrelated)
        found, earlier = best
        off = expected.inverse().then(found.alignment)
        if on_target and off.worst_px(shape) < OWN_FRINGES_PX:
            # The target has measured the optics. An object can only move as a whole, which changes no scale.
            off = Alignment(off.shift_px)
        off_px = replace(found, alignment=off).least_displacement_px(shape)
        if self._correcting and off_px > (MOVED_PX if on_target else NEGLIGIBLE_PX):
            applied = found.alignment
        blur_px = found.blur_px if found.blur_px and found.least_blur_px else 0.0
        blur_px2 = (earlier.placed.blur_px2 or 0.0) + blur_px * abs(blur_px)
        return Placed(applied, found, off_px, None if found.blur_px is None else blur_px2)


def _valid(flags: Flags) -> NDArray[np.bool_] | None:
    return flags == 0 if flags.any() else None


def _unrelated(image: Image, other: Image) -> bool:
    ours, theirs = thumbnail(image), thumbnail(other)
    known = np.isfinite(ours + theirs)
    if known.sum() < 64 or min(contrast(ours), contrast(theirs)) < STRUCTURED:
        return False
    return bool(abs(np.corrcoef(ours[known], theirs[known])[0, 1]) < UNRELATED)
