"""Named parts of a picture, as a user gives them: boxes, or an image of labels."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import delimited_cells, number_in
from bandrig.analysis.formats.reading import read_text
from bandrig.analysis.formats.tables import as_typed
from bandrig.analysis.multivariate.planes import ImageLike, read_image
from bandrig.analysis.multivariate.selection import Region, region_box
from bandrig.analysis.wording import by

MOST_AREAS = 254

Spots = str | Sequence[str] | Mapping[str, Region]
"""Boxes as "0:20,30:50" or "leaf=0:20,30:50", or regions by name."""


@dataclass(frozen=True, eq=False)
class Areas:
    """(row, column) `numbers` from 1, with 0 for none, and each number's name. `colours` are those of its image."""

    numbers: NDArray[np.uint8]
    names: tuple[str, ...]
    colours: tuple[str, ...] = ()


def given_areas(cube: Cube, labels: ImageLike | None, spots: Spots = ()) -> Areas | None:
    """The areas of a label image or of some boxes, or None where neither is given."""
    if labels is not None and spots:
        raise InputError("Give either --labels or --spot, not both.")
    if labels is not None:
        return _labelled(cube, labels)
    return _boxed(cube, [spots] if isinstance(spots, str) else spots) if spots else None


def _boxed(cube: Cube, spots: Sequence[str] | Mapping[str, Region]) -> Areas:
    named = spots.items() if isinstance(spots, Mapping) else [each.rpartition("=")[::2] for each in spots]
    if len(named) > MOST_AREAS:
        raise InputError(f"{len(named)} spots are too many to tell apart. Give at most {MOST_AREAS}.")
    numbers, names = np.zeros(cube.shape[1:], np.uint8), list[str]()
    for number, (name, region) in enumerate(named, 1):
        box = region_box(cube, region)
        names.append(name.strip() or str(region))
        if earlier := numbers[box].max():
            raise InputError(f"The spots {names[earlier - 1]!r} and {names[-1]!r} overlap. Move one of them.")
        numbers[box] = number
    return Areas(numbers, tuple(names))


def _labelled(cube: Cube, labels: ImageLike) -> Areas:
    path = Path(labels) if isinstance(labels, str | os.PathLike) else None
    if path and path.is_dir() and not (path := path / "labels.png").exists():
        raise InputError(
            f"{path.parent} has no labels.png. Give the folder of `segment`, `classify`, or `match` without --spots."
        )
    image = np.asarray(read_image(path or labels)[:, :])
    if image.shape != cube.shape[1:]:
        raise InputError(
            f"The labels are {by(image.shape)}, but {cube.source} is {by(cube.shape[1:])} (rows × columns)."
        )
    values = np.unique(image[image > 0])
    if not 0 < len(values) <= MOST_AREAS:
        raise InputError(
            f"The labels have {len(values)} values above 0. Give one value to each of 1 to {MOST_AREAS} classes."
        )
    numbers = np.where(image > 0, np.searchsorted(values, image) + 1, 0).astype(np.uint8)
    names = class_names(path.with_name("classes.csv")) if path and path.name == "labels.png" else {}
    return Areas(
        numbers, tuple(names.get(value, f"class {value:g}") for value in values.tolist()), _palette(path, values)
    )


def class_names(table: Path) -> dict[int, str]:
    """By label, the names that `segment` or `classify` wrote beside their labels, and a user may have changed since."""
    if not table.is_file():
        return {}
    rows = iter(delimited_cells(read_text(table), str(table)).text.tolist())
    for row in rows:
        if {"label", "class"} <= set(headings := [cell.strip().casefold() for cell in row]):
            label, name = headings.index("label"), headings.index("class")
            named = ((number_in(each[label]), as_typed(each[name].strip())) for each in rows)
            return {int(number): text for number, text in named if text and number.is_integer()}
    return {}


def _palette(path: Path | None, values: NDArray[np.uint8]) -> tuple[str, ...]:
    if path is None or path.suffix.lower() != ".png":
        return ()
    from PIL import Image

    with Image.open(path) as image:
        table = np.array(image.getpalette() or [], np.uint8).reshape(-1, 3)
    coloured = table.size and np.ptp(table, axis=1).any() and values.max() < len(table)
    return tuple(f"#{table[value].tobytes().hex()}" for value in values) if coloured else ()
