"""How sharp a picture is, as a figure to focus by."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_SAMPLES = 1 << 17


def sharpness(image: NDArray[Any]) -> float:
    """The RMS change over two pixels, in percent of the mean level. Only figures of one scene can be compared.

    This is Brenner's focus measure, but each difference is multiplied by that of the neighbouring line
    instead of by itself. Noise and hot pixels differ between lines, so they average out and do not pass for detail.
    A large image is measured on evenly spread pairs of lines, at its full resolution along them.
    """
    if min(image.shape) < 3:
        return 0.0
    step = max(image.size // MOST_SAMPLES, 1)
    energy = level = 0.0
    for lines in (image, image.T):
        one, beside = lines[:-1:step].astype(np.float32), lines[1::step].astype(np.float32)
        energy += float(((one[:, 2:] - one[:, :-2]) * (beside[:, 2:] - beside[:, :-2])).mean()) / 2
        level += float(one.mean()) / 2
    return 100 * math.sqrt(energy) / level if energy > 0 and level > 0 else 0.0
