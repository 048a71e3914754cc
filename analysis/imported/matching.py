"""Fitting a dark or a white to its cube, by what the files state: bands, exposure, gain and shape."""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.provenance import SETTING
from bandrig.analysis.signature import EXPOSURE_TOLERANCE, WAVELENGTH_TOLERANCE_NM
from bandrig.analysis.wording import counted, cube_size

log = logging.getLogger(__name__)

CORRECTED = ("reflectance", "spectral_reflectance")


@dataclass(frozen=True)
class Reference:
    """A dark or a white with the cube's bands, in the cube's order.

    Attributes:
        counts: In the cube's shape.
        peaks: The same, but the highest of each column where the rows of a line scan were averaged.
        row_levels: For a line scan, (band, row), the mean of each of its own rows.
        named: Whether its bands were matched by name or wavelength, and not just by their places.
    """

    cube: Cube
    counts: Sliceable
    peaks: Sliceable
    row_levels: NDArray[np.float64] | None
    named: bool


def fitted(reference: Cube, cube: Cube, role: str) -> Reference:
    """A reference for `cube`, or a refusal that names the difference. Exposures are left to `exposure_ratio`."""
    what = f"The {role}, {reference.source},"
    reference.require_usable()
    if reference.quantity in CORRECTED:
        raise InputError(
            f"{what} holds {reference.quantity}, but counts are needed. Use the uncorrected file or, if it does hold "
            "counts, give --quantity counts."
        )
    shared = reference.shape[0] == 1 < cube.shape[0] and role != "white"
    order = None if shared else _band_order(reference, cube, what)
    if order is not None:
        if order != list(range(reference.shape[0])):
            log.info("%s has its bands in another order, or has more. They are matched to the cube's.", what)
        reference = reference.take(order)
    bands, rows, columns = reference.shape
    if columns != cube.shape[2] or not (shared or bands == cube.shape[0]):
        raise InputError(
            f"{what} has another shape than {cube.source}: {cube_size(reference.shape)}, and not "
            f"{cube_size(cube.shape)}. Use the cube's own {role}."
        )
    _require_same_settings(reference, cube, what, role)
    named = shared or order is not None
    if rows == cube.shape[1]:
        counts = np.broadcast_to(np.asarray(reference.data[:]), cube.shape) if shared else reference.data
        return Reference(reference, counts, counts, None, named)
    log.info("%s has %s and not %d, so it is averaged as a line scan.", what, counted(rows, "row"), cube.shape[1])
    total, peaks, levels = np.zeros((bands, columns)), np.full((bands, columns), -np.inf), np.empty((bands, rows))
    for tile in reference.row_tiles():
        block = np.asarray(reference.data[:, tile])
        total += block.sum(axis=1, dtype=np.float64)
        peaks = np.fmax(peaks, block.max(axis=1))
        levels[:, tile] = np.nan_to_num(block).mean(axis=2, dtype=np.float64)
    means, highest = (np.broadcast_to(each.astype(np.float32)[:, None], cube.shape) for each in (total / rows, peaks))
    return Reference(reference, means, highest, levels, named)


def _band_order(reference: Cube, cube: Cube, what: str) -> list[int] | None:
    """For each of the cube's bands, that of the reference. None where the files do not say."""
    ours, theirs = ([name.casefold() for name in each.names] for each in (cube, reference))
    nm, their_nm = cube.wavelength_nm, reference.wavelength_nm
    numbered = any(names[0] == "band 1" for names in (ours, theirs))
    by_name = not numbered and len(set(ours)) == len(ours) and all(theirs.count(name) == 1 for name in ours)
    if nm is None or their_nm is None:
        if not by_name and not numbered and any(n in theirs and theirs[i : i + 1] != [n] for i, n in enumerate(ours)):
            lacking = next((name for name in cube.names if name.casefold() not in theirs), cube.names[0])
            raise InputError(f"{what} has no one band named {lacking!r}, as {cube.source} has. Use the cube's own.")
        return [theirs.index(name) for name in ours] if by_name else None
    apart = np.nan_to_num(np.abs(nm[:, None] - their_nm), nan=0)
    order = apart.argmin(axis=1).tolist()
    if by_name and all(apart[i, theirs.index(name)] <= WAVELENGTH_TOLERANCE_NM for i, name in enumerate(ours)):
        return [theirs.index(name) for name in ours]
    if len(nm) == len(their_nm) and (apart.diagonal() <= np.maximum(apart.min(axis=1), 1e-3)).all():
        order = list(range(len(nm)))
    worst = int(apart.min(axis=1).argmax())
    if apart[worst].min() > WAVELENGTH_TOLERANCE_NM or len(set(order)) < len(order):
        raise InputError(
            f"{what} has other wavelengths than {cube.source}, such as {their_nm[order[worst]]:g} for {nm[worst]:g}. "
            "Use the cube's own."
        )
    return list(order)


def _require_same_settings(reference: Cube, cube: Cube, what: str, role: str) -> None:
    ours, theirs = (
        {key.removeprefix(SETTING): value for key, value in each.provenance.fields.items() if key.startswith(SETTING)}
        | ({} if each.gain_db is None else {"gain": f"{each.gain_db:g} dB"})
        for each in (cube, reference)
    )
    for key in ours.keys() & theirs.keys():
        if ours[key] != theirs[key]:
            raise InputError(
                f"{what} has another {key} than {cube.source}: {theirs[key]} and not {ours[key]}. Use the cube's own "
                f"{role}."
            )


def exposure_ratio(cube: Cube, other: Cube) -> tuple[NDArray[np.float64], str]:
    """Each band's exposure over that in `other`, which is 1 unless both state it, and the first difference in words."""
    ratio = np.ones(cube.shape[0])
    if cube.exposure_ms is None or other.exposure_ms is None:
        return ratio, ""
    ours, theirs = np.broadcast_arrays(cube.exposure_ms, other.exposure_ms)
    differ = np.abs(ours - theirs) > EXPOSURE_TOLERANCE * ours
    if not differ.any():
        return ratio, ""
    ratio[differ] = ours[differ] / theirs[differ]
    return (
        ratio,
        f"{other.source} was exposed for {theirs[differ][0]:g} ms, and {cube.source} for {ours[differ][0]:g} ms",
    )
