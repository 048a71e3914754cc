"""Darks and whites from other software, applied to a cube of counts."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.correction import GLARE_REFLECTANCE, STARVED_SHARE
from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.sampling import sample
from bandrig.analysis.signature import EXPOSURE_TOLERANCE, WAVELENGTH_TOLERANCE_NM
from bandrig.analysis.wording import counted, cube_size

log = logging.getLogger(__name__)

_CORRECTED = ("reflectance", "spectral_reflectance")


def corrected_cube(
    cube: Cube,
    dark: Cube | None,
    white: Cube,
    white_reflectance: float | NDArray[np.float64] = 1.0,
    full_scale: float | None = None,
) -> Cube:
    """`white_reflectance` × (cube - dark) / (white - dark), worked out as it is read.

    A reference with fewer or more rows than the cube is a line scan, and its rows are averaged. Pixels are flagged as
    clipped only if `full_scale` is given or stored.
    """
    if cube.quantity in _CORRECTED:
        raise InputError(f"{cube.source} holds {cube.quantity} already. If that is wrong, give --quantity counts.")
    if full_scale is not None and not full_scale > 0:
        raise InputError(f"The full scale cannot be {full_scale:g}. Give the highest count, such as 4095 for 12 bits.")
    full_scale = full_scale or cube.full_scale
    darks = np.broadcast_to(np.float32(0), cube.shape) if dark is None else _fitted(dark, cube, "dark")
    whites = _fitted(white, cube, "white")
    step = max(cube.shape[1] // 64, 1)
    spans = [sample(np.asarray(whites[i, ::step], np.float32) - darks[i, ::step]) for i in range(cube.shape[0])]
    brightest = np.array([np.percentile(np.nan_to_num(span), 99) for span in spans], np.float32)
    if np.median([np.median(np.nan_to_num(span)) for span in spans]) <= 0:
        raise InputError(f"{white.source} is no brighter than the dark. Check that the two are not swapped.")
    least = STARVED_SHARE * np.float32(full_scale or brightest.max())
    factors = np.broadcast_to(np.asarray(white_reflectance, np.float32).reshape(-1, 1, 1), cube.shape)
    correction = _Correction(cube, darks, whites, factors, float(least), full_scale)
    _check_sample(correction, white, step)
    if dark is None:
        log.warning("There is no dark, so it is taken to have been subtracted from the cube and the white.")
    values, flags = (_Layer(correction, index, np.dtype(dtype)) for index, dtype in enumerate((np.float32, np.uint8)))
    return replace(cube, data=values, flags=flags, noise=None, quantity="reflectance", full_scale=None, on_close=None)


def _check_sample(correction: "_Correction", white: Cube, step: int) -> None:
    """Refuse a result that is mostly brighter than any object, and warn of one that is mostly clipped."""
    cube = correction.cube
    bands = range(0, cube.shape[0], max(cube.shape[0] // 8, 1))
    flags = np.array([correction.at((band, slice(None, None, step)))[1] for band in bands])
    lit = np.count_nonzero(flags & Flag.STARVED == 0)
    if np.count_nonzero(flags & Flag.GLARE) > lit / 2:
        raise InputError(
            f"Most of {cube.source} is far brighter than the white, {white.source}. Check that the two are not "
            "swapped and have the same exposure. For a grey tile, give --white-reflectance."
        )
    if (clipped := np.count_nonzero(flags & Flag.CLIPPED) / flags.size) > 0.5:
        log.warning("%.0f%% of the values are clipped, in the cube or the white. Check the full scale.", 100 * clipped)


def _fitted(reference: Cube, cube: Cube, role: str) -> Sliceable:
    """A reference in the shape of the cube."""
    (bands, rows, columns), what = reference.shape, f"The {role}, {reference.source},"
    reference.require_usable()
    if reference.quantity in _CORRECTED:
        raise InputError(f"{what} holds {reference.quantity}, but counts are needed. Use the uncorrected file.")
    if columns != cube.shape[2] or bands not in (cube.shape[0], 1 if role == "dark" else None):
        raise InputError(
            f"{what} has another shape than {cube.source}: {cube_size(reference.shape)}, and not "
            f"{cube_size(cube.shape)}. Use the cube's own {role}, or give --band-axis if its axes were mistaken."
        )
    for name, key, tolerances in (
        ("wavelengths", "wavelength_nm", {"atol": WAVELENGTH_TOLERANCE_NM}),
        ("exposures", "exposure_ms", {"rtol": EXPOSURE_TOLERANCE}),
        ("gain", "gain_db", {}),
    ):
        ours, theirs = getattr(cube, key), getattr(reference, key)
        if ours is None or theirs is None or (bands == 1 and key == "wavelength_nm"):
            continue
        ours, theirs = np.broadcast_arrays(np.atleast_1d(ours), theirs)
        if (differ := ~np.isclose(ours, theirs, **tolerances)).any():  # type: ignore[call-overload]
            raise InputError(
                f"{what} has other {name} than {cube.source}, such as {theirs[differ][0]:g} for {ours[differ][0]:g}. "
                f"Use the cube's own {role}."
            )
    if rows != cube.shape[1]:
        log.info("%s has %s and not %d, so it is averaged as a line scan.", what, counted(rows, "row"), cube.shape[1])
        total = sum(np.sum(reference.data[:, tile], axis=1, dtype=np.float64) for tile in reference.row_tiles())
        return np.broadcast_to(np.asarray(total / rows, np.float32)[:, None], cube.shape)
    return reference.data if bands == cube.shape[0] else np.broadcast_to(np.asarray(reference.data[:]), cube.shape)


@dataclass(frozen=True)
class _Correction:
    cube: Cube
    darks: Sliceable
    whites: Sliceable
    factors: Sliceable
    least: float
    full_scale: float | None

    def at(self, key: Any) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        counts, dark, white = (np.asarray(each[key], np.float32) for each in (self.cube.data, self.darks, self.whites))
        span = white - dark
        starved = ~(span >= self.least)
        values = (counts - dark) * self.factors[key] / np.where(starved, np.float32(np.nan), span)
        flags = starved * np.uint8(Flag.STARVED) | (values > GLARE_REFLECTANCE) * np.uint8(Flag.GLARE)
        if self.full_scale:
            flags |= (np.fmax(counts, white) >= self.full_scale) * np.uint8(Flag.CLIPPED)
        if self.cube.flags is not None:
            flags |= np.asarray(self.cube.flags[key], np.uint8)
        return values, flags


@dataclass(frozen=True)
class _Layer:
    correction: _Correction
    index: int
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.correction.cube.shape

    def __getitem__(self, key: Any) -> Any:
        return self.correction.at(key)[self.index]
