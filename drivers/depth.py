"""Where a sensor's bits lie in a wider pixel, and so at which count it saturates."""

import numpy as np

from bandrig.drivers.interfaces import Frame

SENSOR_DEPTHS = (10, 12, 14, 16)
PILED_UP_PIXELS = 16


def find_depth(frame: Frame, pixel_bits: int, sensor_bits: int | None) -> tuple[int, int]:
    """The bit depth and the full scale, judged from a frame's unused bits. Noise sets the others, even in the dark.

    12 bits at the top of 16 saturate at 65520, and at the bottom at 4095. Where the frame leaves a doubt the lower full
    scale is taken, since that can only flag too much.
    """
    used = int(np.bitwise_or.reduce(frame, axis=None))
    idle_low_bits = (used & -used).bit_length() - 1 if used else pixel_bits
    bits = sensor_bits or next(each for each in SENSOR_DEPTHS if each >= pixel_bits - idle_low_bits)
    shift = pixel_bits - bits
    at_bottom = sensor_bits and used < 1 << bits and (idle_low_bits < shift or not used)
    return bits, (1 << bits) - 1 << (0 if at_bottom else shift)


def piled_up_bits(counts: Frame) -> int | None:
    """The depth at whose full scale many pixels sit with none above, as they do only when they are clipped there."""
    top = counts.max()
    bits = next((each for each in SENSOR_DEPTHS if top == (1 << each) - 1), None)
    return bits if bits and np.count_nonzero(counts == top) >= PILED_UP_PIXELS else None
