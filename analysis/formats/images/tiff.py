"""TIFF stacks: plain, ImageJ, OME-TIFF, Micro-Manager and GDAL's. tifffile finds the axes; this chooses among them."""

import logging
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml.ElementTree import fromstring
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.choice import PLACES, Choice, evident_band_axis
from bandrig.analysis.formats.images.description import restored
from bandrig.analysis.formats.images.lazy import LazyArray, rescaled, stacked
from bandrig.analysis.formats.images.ome import MAX_PLANES, ome_fields, our_values, parse_ome
from bandrig.analysis.formats.images.raw import Scratch
from bandrig.analysis.formats.images.tiff_pages import open_tiff, page_array, plain_page
from bandrig.analysis.formats.wavelengths import in_nm, nm_per, wavelengths_in

log = logging.getLogger(__name__)

_INDEXED = {"T": ("time", "time points"), "Z": ("z", "z slices"), "R": ("position", "positions")}
_UNNAMED = "IQ"


def read_tiff(path: Path, choice: Choice) -> Cube:
    """Open one time point, z slice and position of a TIFF file."""
    scratch = Scratch()
    with open_tiff(path) as file:
        ome = parse_ome(file.ome_metadata, path) if file.is_ome else None
        ours = {} if ome is None else our_values(ome)
        _check_imagej_sizes(file, path)
        every = [each for each in file.series if not (each.keyframe.is_reduced or each.keyframe.is_mask)] or file.series
        if any(each.keyframe.is_mask for each in file.series):
            log.warning("%s has a transparency mask, which is not applied.", path)
        if ome is not None and every[0].kind in ("generic", "uniform"):
            raise InputError(f"{path} lacks the planes that its OME-XML lists. Copy it again, with all of its files.")
        flags, image, pages = None, 0, None
        if ours.get("has_flags") and len(every) == 2:
            flags, *_ = _planes(every.pop(), Choice(), path, scratch)
        if ome is None and len(every) > 1 and {(each.shape, each.axes) for each in every} == {(every[0].shape, "YX")}:
            # A stack that was written a page at a time.
            data, axis = stacked([page_array(each.keyframe, scratch) for each in every]), "I"
        else:
            if "R" not in every[0].axes:
                image = _index("R", len(every), choice, path)
            data, axis, pages = _planes(every[image], choice, path, scratch)
        fields = _imagej_fields(file, pages) if file.is_imagej else {}
        if ome is not None:
            fields |= ome_fields(ome, image, len(data) if axis in "C" else None)
        if every[image].kind == "shaped" and axis in _UNNAMED and pages is not None:
            data = _as_saved_from_numpy(data, choice)
        if file.pages.first.tags.get("GDAL_METADATA") or file.pages.first.tags.get("GDAL_NODATA"):
            data, more = _with_gdal_tags(data, file.pages.first.tags)
            fields |= more
    fields = {key: value for key, value in fields.items() if key != "names" or len(value) == len(data)}
    if "names" in fields and "wavelength_nm" not in fields and not ours:
        fields["wavelength_nm"] = wavelengths_in(fields["names"])
    return Cube(data, **fields | restored(ours, data.shape, path), flags=flags, source=str(path))


def _check_imagej_sizes(file: Any, path: Path) -> None:
    values = (file.imagej_metadata or {}) if file.is_imagej else {}
    planes = max(values.get("images", 1), math.prod(values.get(key, 1) for key in ("channels", "slices", "frames")))
    if planes > MAX_PLANES:
        raise InputError(f"{path} has a wrong header: it claims {planes:,} planes. Export it again.")


def _require_chosen(lengths: dict[str, int], choice: Choice, path: Path) -> None:
    """Ask at once for all the axes that the user has left open."""
    left = [key for key in _INDEXED if lengths.get(key, 1) > 1 and getattr(choice, _INDEXED[key][0]) is None]
    if left:
        held = " and ".join(f"{lengths[key]} {_INDEXED[key][1]}" for key in left)
        options = " and ".join(f"--{_INDEXED[key][0]}" for key in left)
        axes = " or ".join(key.lower() for key in left if key != "R")
        otherwise = f", or give --band-axis {axes} if they are the bands" if axes else ""
        raise InputError(f"{path} holds {held}. Choose with {options}, counting from 1{otherwise}.")


def _index(letter: str, length: int, choice: Choice, path: Path) -> int:
    """The user's place along an axis, from 0."""
    option, plural = _INDEXED[letter]
    number = getattr(choice, option)
    _require_chosen({letter: length}, choice, path)
    if number is not None and not 1 <= number <= length:
        raise InputError(f"--{option} {number} is not in {path}, whose {plural} count from 1 to {length}.")
    return int(number or 1) - 1


def _band_axis(axes: str, lengths: tuple[int, ...], series: Any, choice: Choice, path: Path) -> int | None:
    """Which of the axes that run over pages holds the bands. None where a page holds them all."""
    if choice.band_axis in ("c", "z", "t") and choice.band_axis.upper() in axes:
        return axes.index(choice.band_axis.upper())
    if choice.band_axis in ("z", "t"):
        raise InputError(f"{path} has no {choice.band_axis} axis: its axes are {series.axes}. Leave out --band-axis.")
    if spectral := [axis for axis, letter in enumerate(axes) if letter in "CE"]:
        return spectral[0]
    if series.keyframe.samplesperpixel > 1:
        return None
    free = [
        axis for axis, letter in enumerate(axes) if letter not in _INDEXED or not getattr(choice, _INDEXED[letter][0])
    ]
    if len(free) == 1:
        # ImageJ calls the pages of any plain stack slices.
        plain = axes[free[0]] in _UNNAMED or (series.kind == "imagej" and axes == "Z")
        return free[0] if plain or lengths[free[0]] == choice.bands else None
    if len(axes) == 2 and all(letter in _UNNAMED for letter in axes):
        if choice.band_axis not in ("first", "middle"):
            raise InputError(
                f"{path} has two unnamed axes, of {lengths[0]} and {lengths[1]} pages. Say which holds the bands with "
                "--band-axis first or middle, and choose along the other with --time."
            )
        return PLACES.index(choice.band_axis)
    return None


def _planes(series: Any, choice: Choice, path: Path, scratch: Scratch) -> tuple[LazyArray, str, list[int]]:
    """The chosen bands of a series, the letter of their axis, and the numbers of their pages."""
    key = series.keyframe
    shape, letters = series.shape, series.axes
    inner = len(shape)
    while inner and math.prod(shape[inner:]) < key.size:
        inner -= 1
    if math.prod(shape[inner:]) != key.size:
        raise InputError(f"{path} has a wrong header: its pages are not of the size that it states. Export it again.")
    axes = "".join(letter for letter, length in zip(letters[:inner], shape, strict=False) if length > 1)
    lengths = tuple(length for length in shape[:inner] if length > 1)
    band_axis = _band_axis(axes, lengths, series, choice, path)
    _require_chosen(
        {each: n for axis, (each, n) in enumerate(zip(axes, lengths, strict=True)) if axis != band_axis}, choice, path
    )
    for letter in {"T", "Z"} - {letter if letter in _INDEXED else "T" for letter in axes}:
        _index(letter, 1, choice, path)
    place = [
        np.arange(length) if axis == band_axis else _index(letter if letter in _INDEXED else "T", length, choice, path)
        for axis, (letter, length) in enumerate(zip(axes, lengths, strict=True))
    ]
    if len(axes) > 1 and sum(letter not in "ZR" for axis, letter in enumerate(axes) if axis != band_axis) > 1:
        raise InputError(f"{path} has the axes {series.axes}, too many to choose among. Export one cube from it.")
    numbers: list[int] = np.ravel(np.ravel_multi_index(place, lengths)).tolist() if axes else [0]
    if series.is_truncated:
        # ImageJ lists only the first page of a stack over 4 GB.
        parts = [plain_page(path, key, key.dataoffsets[0] + number * key.nbytes) for number in numbers]
    else:
        pages = [series[number] if number < len(series) else None for number in numbers]
        if missing := sum(page is None for page in pages):
            raise InputError(
                f"{path} lacks {missing} of its {len(pages)} planes. Copy it again, with all of its files."
            )
        parts = [page_array(page, scratch) for page in pages]
    return stacked(parts), "" if band_axis is None else axes[band_axis], numbers


def _as_saved_from_numpy(data: LazyArray, choice: Choice) -> LazyArray:
    """tifffile saves a (row, column, band) array as one page a row."""
    axis = PLACES.index(choice.band_axis) if choice.band_axis in PLACES else evident_band_axis(data.shape, choice.bands)
    if not axis or len(data) == 1:
        return data

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        return np.take(np.moveaxis(np.asarray(data[start:stop]), axis, 0), bands, axis=0)

    return LazyArray((data.shape[axis], *data.shape[:axis], *data.shape[axis + 1 :]), data.dtype, read)


def _imagej_fields(file: Any, pages: list[int] | None) -> dict[str, Any]:
    values, fields = file.imagej_metadata or {}, dict[str, Any]()
    unit_nm, (across, down) = nm_per(str(values.get("unit", ""))), file.pages.first.resolution
    if unit_nm and across == down > 0:
        fields["pixel_size_um"] = round(unit_nm / across / 1e3, 6)
    labels = values.get("Labels", [])
    if isinstance(labels, list) and pages and max(pages) < len(labels):
        names = tuple(labels[page].partition("\n")[0].strip() for page in pages)
        # Bio-Formats labels each page with its place, such as "c:1/6 t:1/12", which names nothing.
        if all(names) and len(set(names)) == len(names) and not re.match(r"[czt]:\d+/", names[0]):
            fields["names"] = names
    return fields


def _with_gdal_tags(data: LazyArray, tags: Any) -> tuple[LazyArray, dict[str, Any]]:
    """Apply GDAL's no-data value, scales and offsets, and find its names and wavelengths."""
    items = fromstring(tags.valueof("GDAL_METADATA", "<none/>"))

    def listed(name: str, default: str = "") -> list[str]:
        found = {item.get("sample"): item.text for item in items if item.get("name", "").lower() == name}
        return [found.get(str(band)) or default for band in range(len(data))]

    fields: dict[str, Any] = {"names": tuple(listed("description"))} if all(listed("description")) else {}
    if all(listed("wavelength")):
        fields["wavelength_nm"] = in_nm(np.array(listed("wavelength"), float), listed("wavelength_units")[0])
    ignored = float(tags.valueof("GDAL_NODATA", "nan"))
    return rescaled(
        data, ignored, np.array(listed("scale", "1"), float), np.array(listed("offset", "0"), float)
    ), fields
