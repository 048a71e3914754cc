"""Which patch lies in which cell of a chart."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
import yaml
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.settings import Strict, read_yaml, validate
from bandrig.analysis.spectral.builtin import CHART_GRIDS
from bandrig.analysis.spectral.spectra import Spectra

Layout = NDArray[np.intp]
"""(row, column), the index of each cell's spectrum, or -1 for an empty cell."""

LAYOUT_SUFFIX = ".layout.yaml"
MAX_PATCHES = 2500
_MAX_ASPECT = 4


class LayoutFile(Strict):
    """The names of the patches, a list a row. `null` is an empty cell."""

    format_version: Literal[1] = 1
    patches: list[list[str | None]]


def in_reading_order(count: int, rows: int, columns: int) -> Layout:
    """`count` patches, row by row, with any spare cells last."""
    cells = np.arange(rows * columns)
    return np.where(cells < count, cells, -1).reshape(rows, columns)


def write_layout(path: Path, layout: Layout, names: tuple[str, ...]) -> None:
    """Write a layout file."""
    rows = [[names[index] if index >= 0 else None for index in row] for row in layout]
    text = yaml.safe_dump(
        LayoutFile(patches=rows).model_dump(), default_flow_style=None, allow_unicode=True, width=10**6
    )
    path.write_text(f"# The chart as the camera sees it, a line a row, for `bandrig calibrate`.\n{text}", "utf-8")


def read_layout(path: PathLike, reference: Spectra) -> Layout:
    """The layout in a file, whose names are those of `reference`."""
    data = read_yaml(Path(path))
    if isinstance(version := data.get("format_version"), int) and version > 1:
        raise InputError(f"{path} has format_version {version}, but this bandrig reads up to 1. Upgrade bandrig.")
    rows = validate(LayoutFile, data, path).patches
    if not 0 < len(rows) * max(map(len, rows), default=0) <= 4 * MAX_PATCHES:
        raise InputError(f"{path} must list between 1 and {MAX_PATCHES:,} patches, a list a row.")
    layout = np.full((len(rows), max(map(len, rows))), -1)
    for row, names in zip(layout, rows, strict=True):
        row[: len(names)] = [-1 if name is None else reference.index(name) for name in names]
    return layout


def possible_layouts(reference: Spectra, grid: tuple[int, int] | None, file: PathLike | None) -> list[Layout]:
    """The ways in which the chart may be laid out, the likeliest first. The picture decides between them."""
    count = len(reference)
    beside = Path(reference.source.rpartition(".")[0] + LAYOUT_SUFFIX)
    if file is not None or (grid is None and beside.is_file()):
        return [read_layout(file or beside, reference)]
    if count > MAX_PATCHES:
        raise InputError(f"{reference.source} has {count:,} spectra, but a chart may have {MAX_PATCHES:,} patches.")
    named = _from_names(reference.names)
    if grid := grid or CHART_GRIDS.get(reference.source):
        rows, columns = grid
        if min(grid) < 1 or rows * columns > 4 * MAX_PATCHES:
            raise InputError(f"A grid of {rows}x{columns} cannot be a chart. Give its rows and columns, such as 4x6.")
        if rows * columns < count:
            raise InputError(
                f"A {rows}x{columns} grid has {rows * columns} cells, but {reference.source} has {count} spectra: "
                f"{reference.names[rows * columns]!r} falls outside it. Correct --grid, or use the chart's own spectra."
            )
        shapes = [(rows, columns), (columns, rows)]
    else:
        shapes = [(-(-count // columns), columns) for columns in range(1, count + 1)]
        shapes = [shape for shape in shapes if max(shape) <= _MAX_ASPECT * min(shape) or count < 2 * _MAX_ASPECT]
    listed = [in_reading_order(count, *shape) for shape in shapes]
    if grid:
        listed[1] = listed[1].T
    return [named, *listed] if named is not None and (not grid or named.shape in shapes) else listed


def _from_names(names: tuple[str, ...]) -> Layout | None:
    """Names such as A1 or B:4 give a column and a row."""
    found = [re.fullmatch(r"([A-Z]):?(\d{1,2})", name) for name in names]
    cells = {(int(each[2]) - 1, ord(each[1]) - ord("A")): index for index, each in enumerate(found) if each}
    if len(cells) < len(names) or min(cells)[0] < 0:
        return None
    layout = np.full(np.max(list(cells), axis=0) + 1, -1)
    layout[tuple(np.transpose(list(cells)))] = list(cells.values())
    return layout


def orientations(layout: Layout) -> Iterator[tuple[str, Layout]]:
    """The eight ways in which a chart can lie, each with its description, as given first."""
    turns = ("", "turned a quarter anticlockwise", "upside down", "turned a quarter clockwise")
    for mirror, seen in (("", layout), ("mirrored", layout[:, ::-1])):
        for quarters, turn in enumerate(turns):
            listed = ", or its spectra are listed column by column" if mirror and quarters == 1 else ""
            yield " and ".join(filter(None, [mirror, turn])) + listed, np.rot90(seen, quarters)
