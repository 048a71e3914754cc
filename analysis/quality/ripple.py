"""A lamp's ripple, from pictures of a white that were begun at different moments."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

LOWEST_HZ, HIGHEST_HZ = 40.0, 12_000.0
LEAST_BURSTS = 8
"""So many, spread over a period, cancel the ripple and its first six overtones."""


def ripple_counts(pictures: NDArray[np.float32]) -> float:
    """By how much a row's level differs between these (picture, row, column) repeats, as a standard deviation.

    Odd and even columns share the ripple and not the noise. A steady rise of the lamp is left out.
    """
    halves = np.stack([pictures[..., start::2].mean(axis=2, dtype=np.float64) for start in (0, 1)])
    order = np.arange(len(pictures))
    halves -= np.polyval(np.polyfit(order, halves.mean(axis=(0, 2)), 1), order)[:, None]
    halves -= halves.mean(axis=1, keepdims=True)
    return float(np.sqrt(max(np.mean(halves[0] * halves[1]) * len(order) / (len(order) - 1.5), 0)))


def likely_periods_ms(exposures_ms: Array, ripples: Array, count: int = 3) -> list[float]:
    """The periods that best explain the ripple at these exposures. It goes as |sin(π exposure / period)|."""
    if not ripples.max() > 0:
        return []
    periods_ms = 1000 / np.geomspace(LOWEST_HZ, HIGHEST_HZ, 12_000)
    model = np.abs(np.sin(np.pi * exposures_ms / periods_ms[:, None]))
    seen = ripples / ripples.max()
    misfit = np.log(np.hypot(model, 0.15 * model.max(axis=1, keepdims=True)) / np.hypot(seen, 0.15)).var(axis=1)
    dips = 1 + np.flatnonzero((misfit[1:-1] < misfit[:-2]) & (misfit[1:-1] <= misfit[2:]))
    # A dimmer's frequency is usually a round figure.
    return [1000 / float(f"{1000 / each:.2g}") for each in periods_ms[dips[np.argsort(misfit[dips])[:count]]]]
