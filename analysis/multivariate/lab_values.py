"""A laboratory's table with one value for each cube of a collection."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.curves.cells import Cells, delimited_cells, workbook_cells
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.reading import read_text, refusing_damage
from bandrig.analysis.formats.tables import as_typed
from bandrig.analysis.multivariate.collection import Source, path_of

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass(frozen=True)
class LabValue:
    """What was measured, and on which sample. Several cubes of one sample are held out together."""

    value: float
    sample: str


def is_table(y: object) -> bool:
    """Whether a y is lab values, and no image."""
    return isinstance(y, Mapping) or (isinstance(y, str | os.PathLike) and Path(y).suffix.lower() in TABLE_SUFFIXES)


def lab_values(
    table: PathLike | Mapping[str, float], sources: Mapping[str, Source], column: str | None = None
) -> dict[str, LabValue | str]:
    """The value of each cube that a mapping or a table's file names, or why its cell cannot be used.

    A table has a column of the cubes' names, with or without folder and extension, and one of numbers. `column` is
    the heading of that one, where there are several. A further column headed `sample` marks repeated cubes.
    """
    spellings = _spellings(sources)
    if isinstance(table, Mapping):
        if column is not None:
            raise InputError("A column can only be chosen from a table's file. Leave it out.")
        named = ((spellings.get(_folded(str(key))), float(value)) for key, value in table.items())
        return {name: LabValue(value, name) for name, value in named if name and math.isfinite(value)}
    path = Path(table)
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    with refusing_damage(path, "a table"):
        sheets = (
            workbook_cells(path)
            if path.suffix.lower() == ".xlsx"
            else {"": delimited_cells(read_text(path), str(path))}
        )
    owners = [
        (cells, place, [spellings.get(_folded(cell)) for cell in texts])
        for cells in sheets.values()
        for place, texts in enumerate(cells.text.T.tolist())
    ]
    cells, place, names = max(owners, key=lambda each: len(set(each[2]) - {None}), default=(None, 0, []))
    if cells is None or not any(names):
        example = next(iter(sources))
        raise InputError(f"No column of {path} names the cubes. Give each a row with its name, such as {example}.")
    rows = {row: name for row, name in enumerate(names) if name}
    chosen, grouping = _columns(cells, place, list(rows), column, path)
    found: dict[str, LabValue | str] = {}
    with_points = any("." in cell for cell in cells.text[list(rows), chosen])
    for row, name in rows.items():
        text, value, where = cells.text[row, chosen], float(cells.numbers[row, chosen]), cells.place(row, chosen)
        if not math.isfinite(value) or (with_points and "," in text):
            found.setdefault(
                name, f"{path}, {where}, has {text!r} for it. Write a plain number, without thousands marks."
            )
        elif isinstance(earlier := found.get(name), LabValue) and earlier.value != value:
            raise InputError(f"{path} gives {name} a second value at {where}. Keep one.")
        else:
            found[name] = LabValue(value, (grouping is not None and cells.text[row, grouping]) or name)
    return found


def _folded(name: str) -> str:
    return PureWindowsPath(as_typed(name.strip())).as_posix().casefold()


def _spellings(sources: Mapping[str, Source]) -> dict[str, str | None]:
    """Each way to write a cube's name, and the cube that it means, or None where it could mean two."""
    meant: dict[str, set[str]] = {}
    for name, source in sources.items():
        path = path_of(source)
        ways = [] if path is None else [path, path.name, path.absolute(), Path(*path.absolute().parts[-2:])]
        for way in (name, *map(str, ways)):
            meant.setdefault(_folded(way), set()).add(name)
    return {way: names.pop() if len(names) == 1 else None for way, names in meant.items()}


def _columns(cells: Cells, names: int, rows: list[int], column: str | None, path: Path) -> tuple[int, int | None]:
    """The column of the values, and that of the samples if there is one."""
    numeric = [at for at in np.flatnonzero(np.isfinite(cells.numbers[rows]).any(axis=0)).tolist() if at != names]
    # Title rows and the rows of other cubes may stand above. The headings are the last words over the numbers.
    worded = (cells.text[: rows[0], numeric] != "") & np.isnan(cells.numbers[: rows[0], numeric])
    above = np.flatnonzero(worded.all(axis=1))
    headings = cells.text[above[-1]].tolist() if above.size else [f"column {n + 1}" for n in range(cells.text.shape[1])]
    folded = [heading.casefold() for heading in headings]
    grouping = next((at for at, heading in enumerate(folded) if heading == "sample" and at != names), None)
    numeric = [at for at in numeric if at != grouping]
    offered = [headings[at] for at in numeric]
    if not numeric:
        raise InputError(f"{path} has no number beside the cubes' names. Write the values without their unit.")
    if column is None and len(numeric) > 1:
        raise InputError(f"{path} has the columns {', '.join(offered)}. Choose one with --column.")
    if not (wanted := [at for at in numeric if column is None or folded[at] == column.strip().casefold()]):
        raise InputError(f"{path} has no column of numbers called {column!r}. {suggest(column or '', offered)}")
    return wanted[0], grouping
