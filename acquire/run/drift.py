"""The lamp's level during a band, relative to its level in the white."""

import numpy as np

from bandrig.acquire.rig.spec import Region
from bandrig.acquire.store.capture_file import RawBand
from bandrig.acquire.store.records import BandReference, Take
from bandrig.analysis.correction import Image

CREDIBLE = 0.2
"""A larger change is no drift: something else lies where the white should. It is reported, and not corrected."""
NEGLIGIBLE = 0.001


def patch_level(patch: Region, raw: RawBand, dark: Image, white: Image) -> float:
    """The level that the white patch shows. NaN if it is clipped."""
    # Its middle alone, since the bands are not yet aligned.
    rows, columns = (slice((3 * s.start + s.stop) // 4, (s.start + 3 * s.stop) // 4) for s in patch.slices)
    clipped, own_dark = raw.average.clipped, dark if raw.own_dark is None else raw.own_dark
    if clipped is not None and np.mean(clipped[rows, columns] > 0) > 0.25:
        return np.nan
    signal = raw.average.mean[rows, columns] - own_dark[rows, columns]
    return float(np.median(signal / np.maximum(white[rows, columns] - dark[rows, columns], 1e-3)))


def lamp_level(take: Take, reference: BandReference, in_patch: float | None) -> float:
    """The best estimate: from the patch, from a comparison of sittings, or from whites before and after."""
    level = take.lamp_level or 1.0
    if in_patch is not None:
        level = in_patch
    elif take.lamp_level is None and take.closing_white and abs(take.closing_white[0] - 1) <= CREDIBLE:
        after, after_s = take.closing_white
        level = float(np.interp(take.time_s, [reference.time_s, max(after_s, reference.time_s + 1e-3)], [1, after]))
    return level if NEGLIGIBLE < abs(level - 1) <= CREDIBLE else 1.0
