"""The value of each band that is shown as white. It follows from what a cube measures, never from what it shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, thinning_step
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.selection import region_box

White = float | str | tuple[slice, slice] | None
"""The value to show as white, or the region of a white standard in the picture, as "0:20,0:40". None is the default."""

CORRECTED = ("reflectance", "spectral_reflectance")
_SAMPLE_SIDE_PX = 384
_ENOUGH_VALUES = 40_000
_ONE = {"luminescence": "a glow of 1% of the exciting light in 100 nm"}


@dataclass(frozen=True, eq=False)
class WhiteLevel:
    """The white of some bands, the same in words, and whether the values are proportional to light."""

    values: NDArray[np.float64]
    words: str
    linear: bool = True


def sampled(cube: Cube, bands: Sequence[int]) -> NDArray[np.float32]:
    """(band, pixel) values from all over a cube."""
    step = thinning_step(cube.shape, _SAMPLE_SIDE_PX)
    return np.array([np.asarray(cube.data[band, ::step])[:, ::step].ravel() for band in bands], np.float32)


def is_photograph(cube: Cube) -> bool:
    """Whether it is an ordinary picture, of 8 bits or of three unnamed colours. These already have a tone curve."""
    whole_numbers = cube.quantity == "unknown" and cube.data.dtype.kind == "u" and cube.full_scale is None
    return whole_numbers and (cube.data.dtype.itemsize == 1 or (cube.shape[0] == 3 and cube.wavelength_nm is None))


def has_fixed_scale(cube: Cube) -> bool:
    """Whether the cube says what white is. Scores, differences and bare numbers do not."""
    return cube.quantity in CORRECTED or cube.full_scale is not None or is_photograph(cube)


def white_level(cube: Cube, bands: Sequence[int], white: White = None) -> WhiteLevel:
    """The level that the user gave, or else the one that the cube implies."""
    linear, ones = not is_photograph(cube), np.ones(len(bands))
    if isinstance(white, str | tuple):
        rows, columns = region_box(cube, white)
        values = np.array([_median(np.asarray(cube.data[band, rows, columns])) for band in bands])
        if not (values > 0).all():
            dark = cube.names[bands[int(np.argmin(values > 0))]]
            raise InputError(f"The white's region is black or NaN in {dark}. Give rows, then columns, of the standard.")
        return WhiteLevel(
            values, f"white is the standard at {rows.start}:{rows.stop},{columns.start}:{columns.stop}", linear
        )
    if white is not None:
        if not 0 < white < math.inf:
            raise InputError(f"The value to show as white must be above 0, not {white:g}.")
        return WhiteLevel(white * ones, f"white is {white:g}", linear)
    if cube.quantity in CORRECTED:
        kinds = dict.fromkeys(cube.kinds[band] for band in bands)
        return WhiteLevel(ones, "white is " + " or ".join(_ONE.get(kind, f"a {kind} of 1") for kind in kinds))
    if has_fixed_scale(cube):
        top = cube.full_scale or np.iinfo(cube.data.dtype).max
        return WhiteLevel(top * ones, f"white is {top:g}, with no correction of the light", linear)
    # A power of two, so that the top of a 12-bit or 14-bit camera is found, and a crop seldom changes it.
    top = 2.0 ** math.ceil(math.log2(max(extremes(sampled(cube, bands))[1], 1e-30)))
    return WhiteLevel(top * ones, f"white is {top:g}, a guess from the brightest values")


def extremes(values: NDArray[Any]) -> tuple[float, float]:
    """The range of the values without the outermost 0.5% at each end, so that glare does not set it."""
    finite = values[np.isfinite(values)]
    # An odd step does not fall into line with the columns of a usual frame.
    finite = finite[:: finite.size // _ENOUGH_VALUES | 1]
    low, high = percentiles(finite, [0.5, 99.5]) if finite.size else (0.0, 1.0)
    return float(low), float(high if high > low else low + max(1, abs(low)))


def percentiles(values: NDArray[Any], percents: Sequence[float]) -> list[float]:
    """`np.percentile` of flat, finite values. NumPy sorts several times as quickly as it selects."""
    places = np.array(percents) / 100 * (len(values) - 1)
    below, above = np.sort(values)[np.array([np.floor(places), np.ceil(places)], np.intp)].astype(np.float64)
    return list((below + (above - below) * (places % 1)).tolist())


def _median(values: NDArray[Any]) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if finite.size else math.nan
