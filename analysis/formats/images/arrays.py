"""Cubes that Python hands over: arrays, masked arrays, xarrays and the images of Spectral Python."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.choice import PLACES, Choice, evident_band_axis
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)


def file_behind(given: Any) -> Any:
    """The path of an ENVI file that Spectral Python has opened, so that all its header counts. Else what was given."""
    return given.filename if hasattr(given, "read_subregion") and "samples" in getattr(given, "metadata", ()) else given


def array_cube(array: Any, choice: Choice) -> Cube:
    """A cube over an array, which is not copied. A masked value is NaN."""
    if hasattr(array, "nbands"):
        return Cube(_turned(np.asarray(array[:, :, :]), 2), array.bands.centers)
    if not hasattr(array, "dtype"):
        raise InputError(f"A cube cannot be made of a {type(array).__name__}. Give a path, a Cube or an array.")
    if len(array.shape) == 2:
        return Cube(_turned(np.asanyarray(array)[None], 0))
    axis = _band_axis(tuple(array.shape), choice) if len(array.shape) == 3 else 0
    return Cube(_turned(array, axis))


def _band_axis(shape: tuple[int, ...], choice: Choice) -> int:
    """The rule for files, but where that leaves a doubt, an array is (band, row, column) as the manual says."""
    if choice.band_axis in PLACES:
        return PLACES.index(choice.band_axis)
    axis = 0 if shape[0] == choice.bands else evident_band_axis(shape, choice.bands)
    remedy = "`bandrig.open_cube(array, band_axis=...)` takes 'first', 'middle' or 'last'."
    if axis is None and shape[0] == shape[1] != shape[2]:
        raise InputError(f"The array has the shape {by(shape)}, and does not say which axis holds the bands. {remedy}")
    if axis or (axis is None and shape[0] > min(shape[1:])):
        log.warning("The bands of the %s array are taken to be its %s axis. %s", by(shape), PLACES[axis or 0], remedy)
    return axis or 0


def _turned(array: Any, axis: int, change: Callable[[Any], NDArray[Any]] = np.asarray) -> Sliceable:
    """The array with `axis` first."""
    dtype = array.dtype
    if np.ma.is_masked(array):
        dtype = np.result_type(dtype, np.float32)
        change = lambda block: block.astype(dtype).filled(np.nan)  # noqa: E731
    elif isinstance(array, np.ndarray):
        return np.moveaxis(np.asarray(array), axis, 0) if axis or type(array) is not np.memmap else array
    elif axis == 0:
        return array  # type: ignore[no-any-return]

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        key = [slice(start, stop), slice(None)]
        key.insert(axis, slice(int(bands[0]), int(bands[-1]) + 1))
        return np.moveaxis(change(array[tuple(key)]), axis, 0)[bands - bands[0]]

    return LazyArray((array.shape[axis], *array.shape[:axis], *array.shape[axis + 1 :]), dtype, read)
