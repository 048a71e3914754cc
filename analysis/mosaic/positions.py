"""Files of tile positions: Fiji's TileConfiguration, or a table of x and y."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import delimited_cells, number_in, workbook_cells
from bandrig.analysis.formats.reading import read_text

_FIJI_LINE = re.compile(r"^\s*([^#;\n][^;\n]*);[^;\n]*;\s*\(([^,()]+),([^,()]+)(?:,[^()]*)?\)", re.MULTILINE)
_HEADING = re.compile(
    r"(?:stage|pos|position)?[\W_]*([xy])[\W_]*(?:pos|position)?[\W_]*(px|pixels?|[uµμ]m|microns?|mm)?\W*"
)
_UM_PER_UNIT = {"um": 1.0, "µm": 1.0, "μm": 1.0, "micron": 1.0, "microns": 1.0, "mm": 1000.0}


def read_positions(path: Path, names: Sequence[str], pixel_size_um: float | None) -> NDArray[np.float64]:
    """The (row, column) of each named tile. It is in pixels if the file's unit is, or can be turned into them."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    text = "" if path.suffix.lower() == ".xlsx" else read_text(path)
    if lines := _FIJI_LINE.findall(text):
        listed, um_per_unit = [[name] for name, _, _ in lines], None
        points = np.array([(number_in(y.strip()), number_in(x.strip())) for _, x, y in lines])
    else:
        listed, points, um_per_unit = _table(path, text)
    points = points[_rows_of(names, listed, path)]
    if not np.isfinite(points).all():
        name = names[int(np.argmin(np.isfinite(points).all(axis=1)))]
        raise InputError(f"{path} gives {name} a position that is not two numbers. Correct it.")
    return np.asarray(points * (um_per_unit / pixel_size_um if um_per_unit and pixel_size_um else 1.0))


def _table(path: Path, text: str) -> tuple[list[list[str]], NDArray[np.float64], float | None]:
    """Each row's words, its (y, x), and the micrometres in their unit."""
    cells = (
        next(iter(workbook_cells(path).values()))
        if path.suffix.lower() == ".xlsx"
        else delimited_cells(text, str(path))
    )
    for row, headings in enumerate(cells.text):
        found = {
            m[1]: (column, m[2]) for column, each in enumerate(headings) if (m := _HEADING.fullmatch(each.lower()))
        }
        if len(found) == 2:
            columns, unit, start = [found["y"][0], found["x"][0]], _UM_PER_UNIT.get(found["x"][1]), row + 1
            break
    else:
        numeric = np.isfinite(cells.numbers)
        columns, unit, start = np.flatnonzero(numeric.sum(axis=0) >= 2).tolist()[::-1], None, 0
        if len(columns) != 2 or not numeric[0, columns].all():
            raise InputError(
                f"{path} does not say which columns are x and y. Head them `x` and `y` (or `x_um` and `y_um`), with "
                "the tiles' file names in another."
            )
    rows = start + np.flatnonzero(
        np.isfinite(cells.numbers[start:, columns]).any(axis=1) | (cells.text[start:, columns] != "").all(axis=1)
    )
    words = [list(cells.text[row][np.isnan(cells.numbers[row])]) for row in rows]
    return words, cells.numbers[rows][:, columns], unit


def _rows_of(names: Sequence[str], listed: Sequence[Sequence[str]], path: Path) -> list[int]:
    """The row of each tile: by its name, with or without the extension, or in order where the file names none."""

    def stem(name: str) -> str:
        return re.sub(r"(\.ome)?\.[a-z]\w{1,3}$", "", PureWindowsPath(name.strip()).name.casefold())

    rows: dict[str, list[int]] = {}
    for row, words in enumerate(listed):
        for word in {stem(word) for word in words if word}:
            rows.setdefault(word, []).append(row)
    found = [rows.get(stem(name), []) for name in names]
    if not any(found) and len(listed) == len(names) and (not rows or names[0] == "tile 1"):
        return list(range(len(names)))
    for name, each in zip(names, found, strict=True):
        if len(each) != 1:
            problem = f"has {len(each)} positions" if each else "has no position"
            raise InputError(f"{path} {problem} for {Path(name).name}. Give each tile one row, with its file's name.")
    return [each[0] for each in found]
