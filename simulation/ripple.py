"""A lamp that pulses, as seen by a shutter that exposes the rows one after another."""

import numpy as np
from numpy.typing import NDArray

from bandrig.simulation.flaws import Ripple


def row_levels(ripple: Ripple, start_s: float, exposure_ms: float, readout_ms: float, rows: int) -> NDArray[np.float32]:
    """(row, 1), the light that each row collects, as a share of what a steady lamp would give it."""
    opened = (start_s + np.linspace(0, readout_ms / 1000, rows)[:, None]) * ripple.hz
    cycles = exposure_ms / 1000 * ripple.hz
    return np.asarray((_light_until(ripple, opened + cycles) - _light_until(ripple, opened)) / cycles, np.float32)


def _light_until(ripple: Ripple, cycles: NDArray[np.float64]) -> NDArray[np.float64]:
    if ripple.duty is None:
        return np.asarray(cycles + ripple.depth * np.sin(2 * np.pi * cycles) / (2 * np.pi))
    whole, part = np.divmod(cycles, 1)
    return np.asarray((1 - ripple.depth) * cycles + ripple.depth * (whole + np.minimum(part / ripple.duty, 1)))
