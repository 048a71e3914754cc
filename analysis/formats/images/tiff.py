"""TIFF stacks: plain, ImageJ, OME-TIFF, Micro-Manager and GDAL's. tifffile finds the axes; this chooses among them."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.choice import PLACES, Choice, chosen_band_axis, evident_band_axis
from bandrig.analysis.formats.images.description import COMPANIONS, described_cube
from bandrig.analysis.formats.images.lazy import LazyArray, Read, stacked, without_alpha
from bandrig.analysis.formats.images.ome import MAX_PLANES, ome_fields, our_values, parse_ome
from bandrig.analysis.formats.images.raw import Scratch
from bandrig.analysis.formats.images.tiff_notes import imagej_fields, micromanager_fields, with_gdal_tags
from bandrig.analysis.formats.images.tiff_pages import as_shown, open_tiff, page_array, plain_page
from bandrig.analysis.formats.reading import refuse_unused
from bandrig.analysis.formats.wavelengths import wavelengths_in
from bandrig.analysis.wording import counted

log = logging.getLogger(__name__)

_INDEXED = {"T": ("time", "time points"), "Z": ("z", "z slices"), "R": ("position", "positions")}
_UNNAMED = "IQ"


def read_tiff(path: Path, choice: Choice) -> Cube:
    """Open one time point, z slice and position of a TIFF file."""
    scratch = Scratch()
    with open_tiff(path) as file:
        ome = parse_ome(file.ome_metadata, path) if file.is_ome else None
        ours = {} if ome is None else our_values(ome)
        every = _images(file, choice, path)
        kept = [key for key in COMPANIONS if ours.get(f"has_{key}")]
        layers = {}
        if kept and len(every) == len(kept) + 1:
            layers = {key: _planes(every.pop(), Choice(), path, scratch)[0] for key in reversed(kept)}
        image, pages = 0, None
        if ome is None and len(every) > 1 and {(each.shape, each.axes) for each in every} == {(every[0].shape, "YX")}:
            refuse_unused(f"{path} is a plain stack.", time=choice.time, z=choice.z, position=choice.position)
            # It was written a page at a time.
            data, axis = stacked([as_shown(page_array(each.keyframe, scratch), each.keyframe) for each in every]), "I"
        else:
            if "R" not in every[0].axes:
                image = _index("R", len(every), choice, path)
            data, axis, pages = _planes(every[image], choice, path, scratch)
        series = every[image]
        fields = imagej_fields(file, pages) if file.is_imagej else {}
        if pages and (file.is_mmstack or file.is_ndtiff):
            fields |= micromanager_fields(file, [series[page] for page in pages], axis == "C")
        if ome is not None:
            fields |= ome_fields(ome, image, len(data) if axis in "C" else None, choice)
        data = _with_band_axis(data, axis, series, choice, path)
        if (depth := series.keyframe.bitspersample) in (10, 12, 14):
            fields["full_scale"] = 2.0**depth - 1
        if masks := [each.keyframe for each in file.series if each.keyframe.is_mask and not each.keyframe.is_reduced]:
            planes = [LazyArray((1, *data.shape[1:]), data.dtype, _band_of(data, band)) for band in range(len(data))]
            data = without_alpha(stacked([*planes, as_shown(page_array(masks[0], scratch), masks[0])]), path)
        data, more = with_gdal_tags(data, file.pages.first.tags)
    fields = {key: value for key, value in (fields | more).items() if np.ndim(value) == 0 or len(value) == len(data)}
    if "names" in fields and "wavelength_nm" not in fields and not ours:
        fields["wavelength_nm"] = wavelengths_in(fields["names"], None if choice.bands else path)
    return described_cube(data, ours, path, layers.get, **fields)


def _band_of(data: LazyArray, band: int) -> Read:
    return lambda bands, start, stop: data.read(bands + band, start, stop)


def _images(file: Any, choice: Choice, path: Path) -> list[Any]:
    """The series of a file that are neither previews nor masks."""
    values = (file.imagej_metadata or {}) if file.is_imagej else {}
    planes = max(values.get("images", 1), math.prod(values.get(key, 1) for key in ("channels", "slices", "frames")))
    if planes > MAX_PLANES:
        raise InputError(f"{path} has a wrong header: it claims {planes:,} planes. Export it again.")
    every = [each for each in file.series if not (each.keyframe.is_reduced or each.keyframe.is_mask)] or file.series
    # Where a description does not fit the pages, tifffile falls back on the bare pages.
    short = every[0].kind == "imagej" and every[0].size < planes * every[0].shape[-1] * every[0].keyframe.imagelength
    if (file.is_ome or file.is_imagej or file.is_shaped) and (short or every[0].kind in ("generic", "uniform")):
        raise InputError(f"{path} lacks planes that it lists: it may be cut short. Copy it again, with all its files.")
    if file.is_ome or choice.position is not None:
        return list(every)

    def worth(series: Any) -> tuple[int, int, bool]:
        key = series.keyframe
        return key.imagelength * key.imagewidth, series.dtype.itemsize > 1, key.samplesperpixel == 1 or len(series) > 1

    best = max(every, key=lambda each: (each.dtype.itemsize > 1, len(each) > 1, worth(each)))
    previews = [each for each in every if len(each) == 1 and worth(each) != worth(best)]
    # Of single images that are alike but for their size, any could be the one that is wanted.
    previews = [each for each in previews if len(best) > 1 or each.dtype.itemsize == 1]
    if previews:
        log.info("%s: %s left out as a preview. See --position.", path, counted(len(previews), "page"))
    return [each for each in every if each not in previews]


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
        if length == 1:
            refuse_unused(f"--{option} {number} is not in {path}, which has no {plural}.", **{option: number})
        raise InputError(f"--{option} {number} is not in {path}, whose {plural} count from 1 to {length}.")
    return int(number or 1) - 1


def _band_axis(axes: str, lengths: tuple[int, ...], series: Any, choice: Choice, path: Path) -> int | None:
    """Which of the axes that run over pages holds the bands. None where a page holds them all."""
    if choice.band_axis in ("c", "z", "t") and choice.band_axis.upper() in axes:
        return axes.index(choice.band_axis.upper())
    if choice.band_axis in ("z", "t"):
        refuse_unused(f"{path} has no {choice.band_axis} axis: its axes are {series.axes}.", band_axis=choice.band_axis)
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
    return as_shown(stacked(parts), key), "" if band_axis is None else axes[band_axis], numbers


def _with_band_axis(data: LazyArray, letter: str, series: Any, choice: Choice, path: Path) -> LazyArray:
    """tifffile saves a (row, column, band) array as one page a row. Elsewhere, --band-axis can only agree."""
    axis = PLACES.index(choice.band_axis) if choice.band_axis in PLACES else None
    pages_of_rows = letter in tuple(_UNNAMED) and len(series.shape) <= 3
    if not pages_of_rows:
        own = series.axes.index("S") if letter == "" and "S" in series.axes else 0
        if axis not in (None, own) and not (letter in tuple(_UNNAMED) and axis == 1):
            refuse_unused(f"{path} says which of its axes {series.axes} holds the bands.", band_axis=choice.band_axis)
        return data
    if axis is None and series.kind == "shaped" and evident_band_axis(data.shape, choice.bands):
        axis = chosen_band_axis(data.shape, replace(choice, band_axis=None), path)
    if not axis or len(data) == 1:
        return data

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        return np.take(np.moveaxis(np.asarray(data[start:stop]), axis, 0), bands, axis=0)

    return LazyArray((data.shape[axis], *data.shape[:axis], *data.shape[axis + 1 :]), data.dtype, read)
