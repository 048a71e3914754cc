"""Which bands of two cubes can be compared, and on what common scale."""

import logging

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.rendering.scales import CORRECTED
from bandrig.analysis.signature import WAVELENGTH_TOLERANCE_NM

log = logging.getLogger(__name__)


def paired_bands(before: Cube, after: Cube) -> dict[int, int]:
    """The index in `after` of each band of `before` that it has too: of one kind, and of one wavelength or name."""
    if "unknown" not in (before.quantity, after.quantity) and before.quantity != after.quantity:
        raise InputError(
            f"{before.source} holds {before.quantity} and {after.source} {after.quantity}, so their difference would "
            "mean nothing. Correct or reconstruct both alike."
        )
    pairs: dict[int, int] = {}
    for band in range(before.shape[0]):
        costs = {other: _cost(before, band, after, other) for other in range(after.shape[0])}
        if free := {other: cost for other, cost in costs.items() if cost is not None and other not in pairs.values()}:
            pairs[band] = min(free, key=free.__getitem__)
    if not pairs:
        raise InputError(
            f"{before.source} and {after.source} have no band in common: one has {_some(before.names)}, and the other "
            f"{_some(after.names)}. If they are the same bands, give their --wavelengths."
        )
    for cube, used in ((before, pairs.keys()), (after, pairs.values())):
        if left := [name for band, name in enumerate(cube.names) if band not in used]:
            log.warning("Only %s has %s, so that is not compared.", cube.source, _some(left))
    return pairs


def _cost(before: Cube, band: int, after: Cube, other: int) -> float | None:
    if any(getattr(before, mark)[band] != getattr(after, mark)[other] for mark in ("kinds", "raking", "polarised")):
        return None
    renamed = before.names[band].casefold() != after.names[other].casefold()
    if before.wavelength_nm is not None and after.wavelength_nm is not None:
        apart_nm = abs(float(before.wavelength_nm[band] - after.wavelength_nm[other]))
        if np.isfinite(apart_nm):
            return apart_nm + renamed if apart_nm <= WAVELENGTH_TOLERANCE_NM else None
    return None if renamed else 0.0


def exposure_gains(before: Cube, after: Cube, pairs: dict[int, int]) -> NDArray[np.float64]:
    """For each pair, what the second's values must be multiplied by to have the first's exposure and gain."""
    gains = np.ones(len(pairs))
    if before.quantity in CORRECTED or "counts" not in (before.quantity, after.quantity):
        return gains
    if before.exposure_ms is not None and after.exposure_ms is not None:
        gains = np.nan_to_num(before.exposure_ms[list(pairs)] / after.exposure_ms[list(pairs.values())], nan=1)
    if before.gain_db is not None and after.gain_db is not None:
        gains *= 10 ** ((before.gain_db - after.gain_db) / 20)
    return gains


def _some(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(names) if len(names) <= 6 else f"{len(names)} bands from {names[0]} to {names[-1]}"
