"""Cubes that Python hands over: arrays, masked arrays, xarrays and the images of Spectral Python."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.choice import PLACES, Choice, evident_band_axis
from bandrig.analysis.formats.images.description import describe, described_cube
from bandrig.analysis.formats.images.lazy import LazyArray, rescaled
from bandrig.analysis.formats.reading import refuse_unused
from bandrig.analysis.formats.wavelengths import band_wavelengths, wavelengths_in
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)

_BAND_DIMENSION = re.compile(r"(band|wave|wl|wvl|lambda|channel|spectr|filter).*|c|b|nm", re.I)
_ROW_DIMENSION = re.compile(r"y|(row|line|lat|north|height).*", re.I)
_COLUMN_DIMENSION = re.compile(r"x|(col|sample|lon|east|width).*", re.I)
_PER_BAND = ("wavelength_nm", "fwhm_nm", "exposure_ms", "names", "kinds", "raking", "polarised")
_REMEDY = "`bandrig.open_cube(array, band_axis=...)` takes 'first', 'middle' or 'last'."


def file_behind(given: Any) -> Any:
    """The path of an ENVI file that Spectral Python has opened, so that all its header counts. Else what was given."""
    on_disk = hasattr(given, "read_subregion") and not isinstance(given, np.ndarray)
    return given.filename if on_disk and "samples" in given.metadata else given


def array_cube(array: Any, choice: Choice) -> Cube:
    """A cube over an array, which is not copied. A masked value is NaN."""
    choice.refuse_unused("NumPy", "An array")
    if hasattr(array, "data_vars"):
        images = [name for name, each in array.data_vars.items() if each.ndim > 2]
        if len(images) != 1:
            raise InputError(f"The dataset has {len(images)} cubes. Give one of its arrays, as in dataset[name].")
        array = array[images[0]]
    if hasattr(array, "dims"):
        return _labelled(array, choice)
    if hasattr(array, "nbands"):
        refuse_unused("An image of Spectral Python has its bands last.", band_axis=choice.band_axis)
        centres, unit = array.bands.centers, array.bands.band_unit or ""
        nm = band_wavelengths(centres, unit, "The image", choice.bands) if centres else None
        return Cube(_turned(np.asarray(array[:, :, :]), 2), nm)
    if not hasattr(array, "dtype"):
        raise InputError(f"A cube cannot be made of a {type(array).__name__}. Give a path, a Cube or an array.")
    if len(array.shape) == 2:
        return Cube(_turned(np.asanyarray(array)[None], 0))
    return Cube(_turned(array, _band_axis(tuple(array.shape), choice)) if len(array.shape) == 3 else array)


def _band_axis(shape: tuple[int, ...], choice: Choice) -> int:
    """The rule for files, but where that leaves a doubt, an array is (band, row, column) as the manual says."""
    if (place := choice.place("An array")) is not None:
        return place
    axis = 0 if shape[0] == choice.bands else evident_band_axis(shape, choice.bands)
    if axis is None and shape[0] == shape[1] != shape[2]:
        raise InputError(f"The array has the shape {by(shape)}, and does not say which axis holds the bands. {_REMEDY}")
    if axis or (axis is None and shape[0] > min(shape[1:])):
        log.warning("The bands of the %s array are taken to be its %s axis. %s", by(shape), PLACES[axis or 0], _REMEDY)
    return axis or 0


def _turned(array: Any, axis: int) -> Sliceable:
    """The array with `axis` first."""
    masked = np.ma.is_masked(array)
    if isinstance(array, np.ndarray) and not masked:
        return np.moveaxis(np.asarray(array), axis, 0)
    return _lazy(array, axis, np.result_type(array.dtype, np.float32) if masked else array.dtype)


def _lazy(array: Any, axis: int, dtype: np.dtype[Any]) -> LazyArray:
    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        key = [slice(start, stop), slice(None)]
        key.insert(axis, slice(int(bands[0]), int(bands[-1]) + 1))
        block = array[tuple(key)]
        block = block.astype(dtype).filled(np.nan) if np.ma.is_masked(block) else np.asarray(block)
        return np.asarray(np.moveaxis(block, axis, 0)[bands - bands[0]])

    return LazyArray((array.shape[axis], *array.shape[:axis], *array.shape[axis + 1 :]), dtype, read)


def _labelled(array: Any, choice: Choice) -> Cube:
    """An xarray, by the names of its dimensions and what its coordinates and attributes state."""
    single = [name for name in array.dims if array.sizes[name] == 1 and not _BAND_DIMENSION.fullmatch(str(name))]
    array = array.squeeze(single[: max(array.ndim - 3, 0)])
    if array.ndim != 3:
        raise InputError(f"The array has the dimensions {', '.join(map(str, array.dims))}, but a cube needs three.")
    bands, rows, columns = (
        [name for name in array.dims if pattern.fullmatch(str(name))]
        for pattern in (_BAND_DIMENSION, _ROW_DIMENSION, _COLUMN_DIMENSION)
    )
    bands = bands or [name for name in array.dims if name not in rows + columns]
    band = bands[0] if len(bands) == 1 and not choice.band_axis else array.dims[_band_axis(array.shape, choice)]
    others = sorted((name for name in array.dims if name != band), key=lambda name: (name in columns) - (name in rows))
    array = array.transpose(band, *others)
    along = {str(name): each for name, each in array.coords.items() if each.dims == (band,)}
    data: Sliceable = _lazy(array.variable, 0, array.dtype)
    if "bandrig" in array.attrs:
        return _ours(array, data, along)
    marks = [array.attrs[key] for key in ("_FillValue", "missing_value", "nodata") if array.attrs.get(key) is not None]
    if marks or "scale_factor" in array.attrs:
        scale, offset = array.attrs.get("scale_factor", 1.0), array.attrs.get("add_offset", 0.0)
        data = rescaled(_lazy(data, 0, array.dtype), float(marks[0]) if marks else None, scale, offset)
    names = next((tuple(map(str, each.values)) for each in along.values() if each.dtype.kind in "OUT"), ())
    nm = wavelengths_in(names) if names else None
    for name, each in along.items():
        unit = str(each.attrs.get("units", ""))
        if each.dtype.kind in "uif" and _BAND_DIMENSION.fullmatch(name) and not re.search("width|fwhm", name, re.I):
            # Bands are often numbered from 1, or by their channel on the sensor.
            counted = name.lower().startswith(("band", "c")) and not unit and (np.diff(each.values) == 1).all()
            stated = None if counted else band_wavelengths(each.values, unit, "The array", choice.bands)
            nm = nm if stated is None else stated
    if nm is None and np.shape(listed := array.attrs.get("wavelength")) == data.shape[:1]:
        nm = band_wavelengths(listed, str(array.attrs.get("wavelength_units", "")), "The array", choice.bands)
    if not (choice.band_axis or _BAND_DIMENSION.fullmatch(str(band))):
        log.warning("The array's dimension %r is taken for its bands. %s", band, _REMEDY)
    return Cube(data, nm, names=names)


def _ours(array: Any, data: Sliceable, along: dict[str, Any]) -> Cube:
    """What `to_xarray` gave, of which the user may have chosen some bands or a part, or changed the values."""
    values = json.loads(array.attrs["bandrig"])
    values |= {key: along[key].values.tolist() for key in _PER_BAND if key in along}
    values["names"] = along["band"].values.tolist() if "band" in along else ()
    if values["names"] != values.get("optics", {}).get("names"):
        values.pop("optics", None)
    # The flags are cut and turned with the values. Whether those were changed can be told only of the whole.
    if values.pop("shape") != list(data.shape) or values["names"] != values.pop("all_names"):
        del values["sample_crc32"]
    layers = {
        key: array.coords[name].values
        for key, name in (("flags", "flags"), ("height", "height_um"))
        if name in array.coords
    }
    return described_cube(
        data, values, Path("the array"), lambda key: layers[key].reshape(-1, *data.shape[1:]) if key in layers else None
    )


def to_xarray(cube: Cube) -> Any:
    """See `Cube.to_xarray`."""
    try:
        import xarray
    except ImportError as error:
        raise InputError("This needs xarray. Install it with `pip install xarray`.") from error
    dimensions, values = ("band", "y", "x"), describe(cube)
    coordinates: dict[str, Any] = {"band": list(cube.names)}
    coordinates |= {
        key: ("band", np.array(getattr(cube, key))) for key in _PER_BAND if key in values and key != "names"
    }
    if cube.pixel_size_um:
        for name, length in zip("yx", cube.shape[1:], strict=True):
            coordinates[name] = (name, (np.arange(length) + 0.5) * cube.pixel_size_um, {"units": "µm"})
    for key in ("flags", "height_um"):
        if (layer := getattr(cube, key)) is not None:
            coordinates[key] = (dimensions[-len(layer.shape) :], np.asarray(layer[:]))
    shown = {key: value for key, value in values["provenance"].items() if isinstance(value, str)}
    rest = {key: values[key] for key in values if key not in _PER_BAND} | {"all_names": cube.names}
    attributes = shown | {"bandrig": json.dumps(rest)}
    return xarray.DataArray(np.asarray(cube.data[:]), coordinates, dimensions, cube.quantity, attributes)
