"""Finding the count at which a camera really stops, which may be short of the full scale that it states."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.averaging import Average
from bandrig.analysis.frames.sampling import sample

LEAST_TOP_SHARE = 0.4
PILED_UP, LEAST_PILED = 5.0, 12
LEAST_STUCK = 3
REACH_SIGMAS = 2.5


def highest_step(counts: NDArray[Any], full_scale: int) -> int:
    """The full scale without the low bits that these counts never use: 4092 for 10 bits sent as 12."""
    used = int(np.bitwise_or.reduce(counts.astype(np.uint32), axis=None))
    step = used & -used
    return full_scale - full_scale % step if 0 < step <= (full_scale + 1) // 256 else full_scale


def piles_up(counts: NDArray[Any]) -> bool:
    """Whether far more of these noisy counts have the highest value than any of the next few. Noise alone tails off."""
    _, numbers = np.unique(counts[counts > 0.97 * counts.max()], return_counts=True)
    return len(numbers) > 5 and bool(numbers[-1] >= max(LEAST_PILED, PILED_UP * numbers[-6:-1].max()))


def with_flat_top(average: Average, white_variance: float, white_counts: float) -> Average:
    """Mark a picture that lies mostly at one bright count, although the white showed that the camera has noise.

    Such a picture cannot show by itself that it is clipped: an ideal camera gives the same of a plain object.
    """
    counts = sample(average.mean)
    if white_variance <= 1 or (top := counts.max()) < white_counts or np.mean(counts == top) <= 0.5:
        return average
    clipped = np.where(average.mean == top, average.frames, 0 if average.clipped is None else average.clipped)
    return replace(average, clipped=clipped.astype(np.uint16))


def with_early_clipping(average: Average, top: int, last: NDArray[Any], full_scale: int) -> Average:
    """Mark the pixels that reached `top`, the highest count of any frame, if the camera can go no higher.

    It shows that by pixels that have no noise there while others do, or by a pile in the `last` frame's histogram.
    """
    if average.variance is None or not LEAST_TOP_SHARE * full_scale < top < full_scale:
        return average
    counts, spread = sample(last), sample(average.variance)
    noisy = bool(np.mean(spread > 0.25) > 0.25 * np.mean(counts < top) > 0)
    stuck = average.frames > 2 and np.count_nonzero(average.mean == top) >= LEAST_STUCK
    if not (noisy and (stuck or (counts.max() == top and piles_up(counts)))):
        return average
    # The frames are gone, so those that reached it are told from the mean and the scatter.
    reach = min(REACH_SIGMAS, (average.frames - 1) / np.sqrt(average.frames))
    reached = average.mean + np.float32(reach) * np.sqrt(average.variance) >= top
    return replace(average, clipped=np.where(average.mean == top, average.frames, reached).astype(np.uint16))
