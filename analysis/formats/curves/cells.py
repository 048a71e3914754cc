"""Delimited text and workbooks as grids of cells, with the number in each."""

import csv
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError

MAX_CELLS = 20_000_000
MAX_LINES = 2_000_000
MAX_WORKBOOK_BYTES = 1 << 30
POINT, COMMA, PERCENT = 1, 2, 4
TEXT = np.dtypes.StringDType()
"""Sixteen bytes a cell, where a Python string takes sixty."""
BATCH_CELLS = 1 << 16


@dataclass(frozen=True)
class Cells:
    """A rectangle of cells, without blank rows.

    Attributes:
        text: (row, column) of str.
        numbers: (row, column), NaN where a cell is not a number.
        marks: (row, column), the bits POINT, COMMA and PERCENT for the signs that a cell has.
        lines: The number in the file of each of its rows.
        turned: Whether rows and columns have been exchanged.
    """

    text: NDArray[Any]
    numbers: NDArray[np.float64]
    marks: NDArray[np.uint8]
    lines: list[int]
    turned: bool = False

    def turn(self) -> "Cells":
        """The same cells with rows and columns exchanged."""
        return Cells(self.text.T, self.numbers.T, self.marks.T, self.lines, not self.turned)

    def place(self, row: int, column: int) -> str:
        """Where a cell stands in the file."""
        row, column = (column, row) if self.turned else (row, column)
        return f"line {self.lines[row]}, column {column + 1}"


def number_in(cell: str) -> float:
    """A cell's number, with a decimal point or comma and perhaps a percent sign, or NaN."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell)
    try:
        return (
            math.nan if "_" in cell else float(cell.rstrip("\0").replace(",", ".").replace("−", "-").removesuffix("%"))
        )
    except ValueError:
        return math.nan


def numbers_in(text: NDArray[Any]) -> NDArray[np.float64]:
    """`number_in` for each of some (row, column) cells."""
    numbers = np.empty(text.shape)
    # Along the longer side, a line at a time: one name or note spoils the quick way for its own line only.
    for cells, out in zip(*((text, numbers) if len(text) < text.shape[1] else (text.T, numbers.T)), strict=True):
        listed = cells.tolist()
        try:
            out[:] = list(map(number_in if "_" in "".join(listed) else float, listed))
        except ValueError:
            out[:] = list(map(number_in, listed))
    return numbers


def require_few_cells(rows: int, columns: int, source: str) -> None:
    """Refuse a table past the limits."""
    if rows * columns > MAX_CELLS or rows > MAX_LINES:
        raise InputError(
            f"{source} has more than the {MAX_CELLS:,} cells or {MAX_LINES:,} lines that a table may have. Split it."
        )


def cells_of(rows: Iterable[list[str]], source: str) -> Cells:
    """The rectangle that holds some rows."""
    batches: list[NDArray[Any]] = []
    batch: list[list[str]] = []
    lines, width = [], 0

    def pack() -> None:
        batches.append(np.array([row + [""] * (width - len(row)) for row in batch], TEXT).reshape(len(batch), width))
        batch.clear()

    for line, row in enumerate(rows, 1):
        row = list(map(str.strip, row))
        while row and not row[-1]:
            row.pop()
        if row:
            width = max(width, len(row))
            lines.append(line)
            batch.append(row)
            require_few_cells(len(lines), width, source)
        if len(batch) * width > BATCH_CELLS:
            pack()
    pack()
    shape, end = (len(lines), width), len(lines)
    cells = Cells(np.empty(shape, TEXT), np.empty(shape), np.zeros(shape, np.uint8), lines)
    while batches:
        text = batches.pop()
        place = np.s_[end - len(text) : end, : text.shape[1]]
        cells.numbers[place[0]] = np.nan
        cells.text[place], cells.numbers[place] = text, numbers_in(text)
        for bit, sign in ((POINT, "."), (COMMA, ","), (PERCENT, "%")):
            cells.marks[place] |= np.uint8(bit) * (np.strings.find(text, sign) >= 0)
        end -= len(text)
    return cells


def lines_of(text: str) -> Iterator[str]:
    """The lines with their ends. A list of them, or a StringIO, would take several times the text's memory."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def _split(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(lines_of(text), delimiter=separator, skipinitialspace=True)


def delimited_cells(text: str, source: str) -> Cells:
    """Split text at whichever separator leaves the most of it as numbers."""
    count = text.count("\n")
    require_few_cells(count, 1, source)
    sample = [line[:2000] for line in islice(filter(str.strip, lines_of(text)), 0, None, count // 200 + 1)]

    def digits(separator: str) -> float:
        rows = [row for line in sample for row in _split(line, separator) if len(row) > 1]
        found = sum(len(cell.strip()) for row in rows for cell in row if not math.isnan(number_in(cell)))
        # Names hold spaces and numbers too, so the space has to win clearly.
        return found / 1.5 if separator == " " else found

    separator = max("\t;,| ", key=digits)
    if text.count(separator) + count > MAX_CELLS:
        filled = sum(len(line.replace(separator, " ").split()) for line in lines_of(text))
        require_few_cells(1, filled, source)
    return cells_of(_split(text, separator), source)


def workbook_cells(path: Path) -> dict[str, Cells]:
    """The stored values of each visible sheet of an xlsx file."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_WORKBOOK_BYTES:
            raise InputError(f"{path} unpacks to more than the {MAX_WORKBOOK_BYTES >> 30} GB that a workbook may have.")
    sheets = {}
    with path.open("rb") as file, warnings.catch_warnings():
        # openpyxl warns of the styles and extensions that it drops.
        warnings.simplefilter("ignore")
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                # Some programs store a wrong extent, which would cut the table short.
                sheet.reset_dimensions()
                rows = (["" if cell is None else str(cell) for cell in row] for row in sheet.values)
                sheets[sheet.title] = cells_of(rows, str(path))
    return sheets
