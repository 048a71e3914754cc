"""The pictures of a stack or a mosaic, however they were saved: as files, in a folder, or within one TIFF."""

import glob
import logging
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, open_cube, stored_format
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.wording import cube_size

log = logging.getLogger(__name__)

Along = Literal["z", "position"]
_NOUNS = {"z": "plane", "position": "tile"}
_NUMBER = re.compile(r"((?:(?<![^\W_])-)?\d+(?:\.\d+)?)")


@dataclass(frozen=True)
class Member:
    """One picture of a series. Each call of `open` gives a cube that the caller closes."""

    name: str
    open: Callable[[], Cube]
    path: Path | None = None


def members(given: Iterable[CubeLike] | PathLike, along: Along, reading: Mapping[str, Any]) -> list[Member]:
    """The pictures in their order. `reading` has `open_cube`'s options for each."""
    items: list[Any] = [given] if isinstance(given, str | os.PathLike) else list(given)
    if all(isinstance(item, str | os.PathLike) for item in items):
        paths = [path for item in items for path in _matching(Path(item))]
        if len(paths) == 1 and paths[0].is_dir():
            paths = _in_folder(paths[0], _NOUNS[along])
        if len(paths) == 1:
            return _in_file(paths[0], along, reading)
        items = list(_counted_order(paths))
    return [_member(item, f"{_NOUNS[along]} {number}", reading) for number, item in enumerate(items, 1)]


def _member(item: CubeLike, name: str, reading: Mapping[str, Any]) -> Member:
    if isinstance(item, str | os.PathLike):
        return Member(os.fspath(item), partial(open_cube, item, **reading), Path(item))
    source = Path(item.source) if isinstance(item, Cube) and Path(item.source).exists() else None
    return Member(name, lambda: replace(open_cube(item, **reading), source=name), source)


def _matching(path: Path) -> list[Path]:
    """Windows leaves wildcards to the program."""
    found = [] if path.exists() else sorted(map(Path, glob.glob(str(path))))  # noqa: PTH207 (the pattern may be absolute)
    return found or [path]


def _numbered(path: Path) -> list[Any]:
    return [float(part) if index % 2 else part for index, part in enumerate(_NUMBER.split(str(path).casefold()))]


def _pattern(path: Path) -> str:
    return _NUMBER.sub("#", path.name.casefold())


def _counted_order(paths: list[Path]) -> list[Path]:
    """A shell lists z10 before z2. Any order but the alphabet's is the user's own."""
    names = [re.sub(r"[\W_]", "", str(path).casefold()) for path in paths]
    if paths != sorted(paths) and names != sorted(names):
        return paths
    if len({_pattern(path) for path in paths}) > 1 or (counted := sorted(paths, key=_numbered)) == paths:
        return paths
    log.info("The files are taken in the order of their numbers, from %s to %s.", counted[0].name, counted[-1].name)
    return counted


def _in_folder(folder: Path, noun: str) -> list[Path]:
    """The files or subfolders that are named alike but for their numbers, or all of them if none are."""
    found = [path for path in folder.iterdir() if not path.name.startswith(".") and stored_format(path)]
    found = [path for path in found if stored_format(path) != "ENVI" or path.suffix.lower() == ".hdr"]
    groups: dict[str, list[Path]] = {}
    for path in found:
        groups.setdefault(_pattern(path), []).append(path)
    if not found:
        raise InputError(f"{folder} holds no pictures. Name the {noun}s, or the folder that has them.")
    series, *others = sorted(groups.values(), key=len, reverse=True)
    if others and len(others[0]) > 1:
        raise InputError(
            f"{folder} holds more than one series, as in {series[0].name} and {others[0][0].name}. Name the {noun}s."
        )
    if others and len(series) > 1:
        left = ", ".join(sorted(group[0].name for group in others))
        log.warning("%s: left out %s, named unlike the %d %ss.", folder, left, len(series), noun)
    return sorted(series if len(series) > 1 else found, key=_numbered)


def _in_file(path: Path, along: Along, reading: Mapping[str, Any]) -> list[Member]:
    noun = _NOUNS[along]
    if (count := _tiff_count(path, along)) > 1:
        return [
            Member(f"{noun} {number}", partial(open_cube, path, **{**reading, along: number}), path)
            for number in range(1, count + 1)
        ]
    with open_cube(path, **reading) as cube:
        # Pages without wavelengths are a series of grey pictures, but the channels of a photograph are not.
        count = 1 if cube.wavelength_nm is not None or stored_format(path) == "image" else cube.shape[0]
    if count > 1:
        log.info("The %d pages of %s are taken as %ss of one band.", count, path, noun)
        return [Member(f"{noun} {page + 1}", partial(_page, path, page, reading), path) for page in range(count)]
    return [_member(path, noun, reading)]


def _tiff_count(path: Path, along: Along) -> int:
    if stored_format(path) != "TIFF" or not path.exists():
        return 1
    from bandrig.analysis.formats.images.tiff_pages import open_tiff

    with open_tiff(path) as file:
        sizes = dict(zip(file.series[0].axes, file.series[0].shape, strict=True))
        if along == "position":
            return int(sizes.get("R", len(file.series) if file.is_ome else 1))
        # ImageJ calls the pages of any plain stack slices, and they open as bands.
        return 1 if file.is_imagej and file.series[0].axes == "ZYX" else int(sizes.get("Z", 1))


def _page(path: Path, page: int, reading: Mapping[str, Any]) -> Cube:
    cube = open_cube(path, **reading)
    return replace(cube.take([page]), names=(), on_close=cube.on_close)


def require_several(series: Sequence[Member], along: Along, most: int) -> None:
    """Refuse too few pictures, too many, and one file twice."""
    noun = _NOUNS[along]
    if not 2 <= len(series) <= most:
        raise InputError(f"This needs from 2 to {most:,} {noun}s, and was given {len(series):,}.")
    names = [member.name for member in series]
    if twice := next((name for index, name in enumerate(names) if name in names[:index]), None):
        raise InputError(f"{twice} is given twice. Name each {noun} once.")


def require_alike(cube: Cube, first: Cube) -> None:
    """Refuse a picture whose values cannot stand beside the first's."""
    cube.require_usable()
    if cube.shape != first.shape:
        raise InputError(
            f"{cube.source} has {cube_size(cube.shape)}, but {first.source} has {cube_size(first.shape)}. "
            "All the pictures need one size."
        )
    counts = first.quantity in ("counts", "unknown")
    for key in ("quantity", "wavelength_nm", "pixel_size_um", *(("exposure_ms", "gain_db") if counts else ())):
        ours, theirs = getattr(cube, key), getattr(first, key)
        if ours is None or theirs is None:
            continue
        if ours != theirs if key == "quantity" else not np.allclose(ours, theirs, rtol=2e-3, equal_nan=True):
            raise InputError(
                f"{cube.source} has the {key} {ours}, but {first.source} has {theirs}. Only pictures that were taken "
                "alike can be joined."
            )
    if cube.data.dtype != first.data.dtype and {cube.data.dtype.kind, first.data.dtype.kind} != {"f"}:
        raise InputError(
            f"{cube.source} holds {cube.data.dtype} values, but {first.source} holds {first.data.dtype}. "
            "Save all the pictures with one depth."
        )
