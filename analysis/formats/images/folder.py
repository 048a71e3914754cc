"""Folders with one image a band."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.choice import Choice
from bandrig.analysis.formats.images.description import companions, describe, described_cube, storable
from bandrig.analysis.formats.images.lazy import LazyArray, stacked
from bandrig.analysis.formats.images.ome import CLASSIC_TIFF_BYTES, TIFF_TYPES, reserve_pages
from bandrig.analysis.formats.images.picture import picture_array
from bandrig.analysis.formats.images.raw import Scratch, write_planes
from bandrig.analysis.formats.images.suffixes import PICTURE_SUFFIXES, TIFF_SUFFIXES
from bandrig.analysis.formats.images.tiff import read_tiff
from bandrig.analysis.formats.images.tiff_notes import with_gdal_tags
from bandrig.analysis.formats.images.tiff_pages import as_shown, open_tiff, page_array
from bandrig.analysis.formats.reading import refuse_unused
from bandrig.analysis.formats.sidecar import read_json, write_json
from bandrig.analysis.formats.wavelengths import EXPOSURE, exposures_in, wavelengths_in
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import by, listed

log = logging.getLogger(__name__)

DESCRIPTION = "bandrig.json"
_HEIGHT = "height_um.tif"
_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_PICK = "Pick the bands with --band-files, such as --band-files 'object_*.tif'."


def read_folder(path: Path, choice: Choice) -> Cube:
    """Open the images of a folder as bands, in natural order."""
    scratch, ours = Scratch(), {} if choice.band_files else read_json(path / DESCRIPTION)
    files = [path / Path(name).name for name in ours["files"]] if ours else _images(path, choice.band_files)
    if not ours and files[0].suffix.lower() in TIFF_SUFFIXES and (len(files) == 1 or _is_one_dataset(files)):
        return read_tiff(files[0], choice)
    unused = {key: getattr(choice, key) for key in ("band_axis", "time", "z", "position")}
    refuse_unused(f"Each image of {path} is one band.", **unused)

    def companion(key: str) -> LazyArray | None:
        names = [file.name for file in files] if key == "flags" else [_HEIGHT]
        return _bands([path / key / name for name in names], scratch) if (path / key).is_dir() else None

    if ours:
        return described_cube(_bands(files, scratch), ours, path, companion)
    if choice.band_files is None:
        files = _one_series(path, files)
    stems = [file.stem for file in files]
    wavelength_nm, exposure_ms = wavelengths_in(stems, None if choice.bands else path), exposures_in(stems)
    if len(set(bare := [EXPOSURE.sub("", stem) for stem in stems])) == len(stems):
        stems = bare
    names = [] if wavelength_nm is not None else _differing_parts(stems, path)
    return Cube(_bands(files, scratch), wavelength_nm, names=tuple(names), exposure_ms=exposure_ms, source=str(path))


def _images(path: Path, pattern: str | None) -> list[Path]:
    files = [
        file
        for file in path.iterdir()
        if file.suffix.lower() in TIFF_SUFFIXES + PICTURE_SUFFIXES
        and not file.name.startswith(".")
        and fnmatch(file.name.lower(), (pattern or "*").lower())
    ]
    if not files:
        which = f"images that match {pattern!r}" if pattern else "band images (TIFF, PNG, JPEG, BMP or PGM)"
        raise InputError(f"{path} holds no {which}. Name a cube file, or the folder that has the images.")
    return sorted(files, key=lambda file: (_natural(file.stem), file.name))


def _natural(name: str) -> list[Any]:
    return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(name.casefold()))]


def _is_one_dataset(files: list[Path]) -> bool:
    """Micro-Manager and Bio-Formats spread one dataset over several files, each of which leads to the rest."""
    with open_tiff(files[0]) as file:
        return bool(file.is_mmstack or file.is_ndtiff or (file.is_ome and files[-1].name in file.ome_metadata))


def _grouped(files: list[Path], key: Callable[[Path], str]) -> list[list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return sorted(groups.values(), key=len, reverse=True)


def _one_series(path: Path, files: list[Path]) -> list[Path]:
    """The bands, without a preview, a mask or a dark that lies among them. Two series are refused."""
    kept, *other_kinds = _grouped(files, lambda file: file.suffix.lower().replace("tiff", "tif"))
    if other_kinds and 2 * len(other_kinds[0]) > len(kept):
        raise InputError(f"{path} mixes images such as {kept[0].name} and {other_kinds[0][0].name}. {_PICK}")
    if wavelengths_in([file.stem for file in kept]) is None:
        series, *rest = _grouped(kept, lambda file: _NUMBER.sub("#", file.stem.casefold()))
        numbers = [_natural(file.stem)[1::2] for file in series]
        # Series that share their numbers are several cubes. Names such as 365_uv, 450_vis and 850_ir are one.
        twin = next((f for group in rest if len(group) > 1 for f in group if _natural(f.stem)[1::2] in numbers), None)
        counts = [len(set(column)) for column in zip(*numbers, strict=True)]
        if twin or (len(series) > 1 and max(counts, default=0) < len(series)):
            raise InputError(
                f"{path} holds more than one series, as in {series[0].name} and {(twin or series[-1]).name}. {_PICK}"
            )
        numbered = any(_NUMBER.search(file.stem) for group in rest for file in group)
        evident = not numbered and len(series) > 1 and max(counts, default=0) > 1
        if (evident or len(series) > 2 * (len(kept) - len(series))) and all(len(group) == 1 for group in rest):
            kept = series
    if left := [file.name for file in files if file not in set(kept)]:
        log.warning("%s: left out %s, named unlike the %d bands.", path, listed(left), len(kept))
    return kept


def _differing_parts(stems: list[str], path: Path) -> list[str]:
    """Band names that stay the same from one object's folder to the next. None where the files are only numbered."""
    words = [re.findall(r"\d+|[^\W\d_]+|.", stem) for stem in stems]
    places = (zip(*(each[::step] for each in words), strict=False) for step in (1, -1))
    start, end = (len(list(takewhile(lambda place: len(set(place)) == 1, each))) for each in places)
    parts = ["".join(each[start : len(each) - end]) for each in words]
    if not all(part.isdecimal() for part in parts):
        return parts if all(parts) else stems
    numbers = np.array(parts, float)
    if (np.diff(numbers) == 1).sum() > len(parts) / 2 and (gaps := np.flatnonzero(np.diff(numbers) > 1)).size:
        log.warning("%s: the numbering skips from %s to %s. Is a band missing?", path, *parts[gaps[0] : gaps[0] + 2])
    return []


def _bands(files: Sequence[Path], scratch: Scratch) -> LazyArray:
    planes = [_band(file, scratch) for file in files]
    for file, plane in zip(files, planes, strict=True):
        if (plane.shape, plane.dtype) != (planes[0].shape, planes[0].dtype):
            raise InputError(
                f"{file} is {by(plane.shape[1:])} {plane.dtype}, but {files[0].name} is {by(planes[0].shape[1:])} "
                f"{planes[0].dtype}. All bands need one size and depth. {_PICK}"
            )
    return stacked(planes)


def _band(path: Path, scratch: Scratch) -> LazyArray:
    if path.suffix.lower() in TIFF_SUFFIXES:
        with open_tiff(path) as file:
            if (count := sum(not page.is_reduced for page in file.pages)) > 1:
                raise InputError(f"{path} is a stack of {count} pages, not one band. Name that file, not its folder.")
            page = file.pages.first
            image, _ = with_gdal_tags(as_shown(page_array(page, scratch), page), page.tags)
    else:
        image = picture_array(path, scratch)
    if len(image) == 1:
        return image

    def grey(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        block = image.read(np.arange(3 if len(image) > 2 else 1), start, stop)
        if (block != block[0]).any():
            raise InputError(f"{path} is a colour image, but a band is grey. Save the channel that holds the band.")
        return block[:1]

    # Grey is often saved as three equal channels.
    return LazyArray((1, *image.shape[1:]), image.dtype, grey)


def written_files(path: Path) -> set[Path]:
    """The images of an earlier export to this folder."""
    try:
        names = [Path(name).name for name in read_json(path / DESCRIPTION).get("files", ())]
    except (ValueError, TypeError):
        return set()
    return {folder / name for name in names for folder in (path, path / "flags") if name.endswith(".tif")} | {
        path / "height" / _HEIGHT
    }


def write_folder(path: Path, cube: Cube, progress: Progress) -> None:
    """Write one TIFF a band, named so that they sort in order, with the description and subfolders of companions."""
    digits = max(2, len(str(cube.shape[0])))
    safe = [re.sub(r"[^\w.-]+", "_", name.replace(" nm", "nm"), flags=re.ASCII)[:40].strip("._") for name in cube.names]
    names = [f"{number:0{digits}}_{name}.tif" for number, name in enumerate(safe, 1)]
    values = describe(cube)
    _write_images(path, names, cube.data, values, progress)
    for key, layer in companions(cube).items():
        _write_images(
            path / key, names if key == "flags" else [_HEIGHT], layer, values if key == "flags" else {}, progress
        )
    write_json(path / DESCRIPTION, values | {"files": names})


def _write_images(path: Path, names: list[str], layer: Sliceable, values: dict[str, Any], progress: Progress) -> None:
    path.mkdir(exist_ok=True)
    dtype, shape, places = storable(layer.dtype, f"{TIFF_TYPES} i8 u8"), (1, *layer.shape[1:]), []
    big = shape[1] * shape[2] * dtype.itemsize > CLASSIC_TIFF_BYTES
    shared = {key: values[key] for key in ("quantity", "verdict", "simulated", "provenance") if key in values}
    for band, name in enumerate(names):
        # A file that is passed on alone still says what it is.
        own = {key: values[key][band] for key in ("names", "wavelength_nm", "fwhm_nm") if key in values}
        with tifffile.TiffWriter(path / name, bigtiff=big, byteorder="<", ome=False) as file:
            text = json.dumps(own | shared).encode()
            places.append((path / name, reserve_pages(file, shape, dtype, values.get("pixel_size_um"), text)))
    write_planes(places, layer, dtype, progress)
