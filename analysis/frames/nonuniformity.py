"""What stays the same from frame to frame: shading, and the gain and offset of each pixel."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from numpy.typing import NDArray

from bandrig.analysis.frames.photon_transfer import SIGNIFICANT_SIGMAS, measure_level
from bandrig.analysis.frames.sampling import thumbnail

UNEVEN_DEPARTURE = 0.12
LEAST_VIGNETTING = 0.005


@dataclass(frozen=True)
class Nonuniformity:
    """Each is 0 where none is evident.

    Attributes:
        vignetting: The share of the centre's light that a round parabola through the flat loses at the corners.
        mean_share: The mean of that parabola, as a share of its centre.
        gain_pattern: The standard deviation of the flat from pixel to pixel, as a share. It includes the tile's grain.
        offset_pattern_counts: The standard deviation of the dark from pixel to pixel.
    """

    vignetting: float
    mean_share: float
    gain_pattern: float
    offset_pattern_counts: float


def squared_radius(rows: int, columns: int) -> NDArray[np.float32]:
    """(row, column), from 0 at the frame's centre to 1 at its corner pixels."""
    down, across = (np.square(np.arange(size, dtype=np.float32) - (size - 1) / 2) for size in (rows, columns))
    return np.asarray((down[:, None] + across) / max(down[0] + across[0], 1))


def _fixed_part(variance: float, temporal: float, pixels: int) -> float:
    """The standard deviation that is left of a spatial variance without the temporal noise in it."""
    excess = variance - temporal
    return math.sqrt(excess) if excess > SIGNIFICANT_SIGMAS * temporal * math.sqrt(5 / pixels) else 0.0


def measure_nonuniformity(
    flat: NDArray[Any], dark: NDArray[Any], sound: NDArray[np.bool_], radius2: NDArray[np.float32]
) -> Nonuniformity:
    """From (frame, row, column) stacks of one exposure. `radius2` is `squared_radius` at the same pixels."""
    flat_noise, dark_noise = (measure_level(stack, 0, sound).variance / len(stack) for stack in (flat, dark))
    dark_image = dark.mean(axis=0, dtype=np.float64)
    signal, pixels = flat.mean(axis=0, dtype=np.float64) - dark_image, int(sound.sum())
    slope, centre = np.polyfit(radius2[sound].astype(np.float64), signal[sound], 1)
    vignetting = float(min(-slope / centre, 0.95)) if -slope / centre > LEAST_VIGNETTING else 0.0
    # Second differences hold six times the variance of single pixels, and nothing of smooth shading.
    bends = np.diff(np.where(sound, signal, np.nan), 2, axis=1)
    grain = _fixed_part(float(np.nanmean(np.square(bends))) / 6, flat_noise + dark_noise, pixels)
    return Nonuniformity(
        vignetting,
        1 - vignetting * float(radius2[sound].mean()),
        grain / math.sqrt(np.mean(np.square(signal[sound]))),
        _fixed_part(float(dark_image[sound].var()), dark_noise, pixels),
    )


def unevenness(white: NDArray[np.float32]) -> float:
    """The share of a dark-subtracted white that departs from smooth shading, as an object left on the stage would."""
    small = thumbnail(white)
    # A round field stop leaves the corners black, which is no fault of the white.
    lit = small > 0.1 * np.percentile(small, 90)
    if min(small.shape) < 8 or lit.sum() < 32 or small[lit].min() <= 0:
        return 0.0
    rows, columns = np.nonzero(lit)
    terms = polyvander2d(rows / len(small) - 0.5, columns / small.shape[1] - 0.5, [2, 2])
    level = np.log(small[lit])
    kept = np.ones(level.size, bool)
    for _ in range(2):
        departure = np.abs(level - terms @ np.linalg.lstsq(terms[kept], level[kept], rcond=None)[0])
        kept = departure <= np.percentile(departure, 85)
    return float(np.mean(departure > UNEVEN_DEPARTURE))
