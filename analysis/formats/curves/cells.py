"""Delimited text and workbooks as grids of cells, with the number in each."""

import csv
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError

MAX_CELLS = 20_000_000
MAX_WORKBOOK_BYTES = 1 << 30


@dataclass(frozen=True)
class Cells:
    """A rectangle of cells, without blank rows.

    Attributes:
        text: (row, column) of str.
        numbers: (row, column), NaN where a cell is not a number.
        lines: The number in the file of each of its rows.
        turned: Whether rows and columns have been exchanged.
    """

    text: NDArray[np.object_]
    numbers: NDArray[np.float64]
    lines: list[int]
    turned: bool = False

    def turn(self) -> "Cells":
        """The same cells with rows and columns exchanged."""
        return Cells(self.text.T, self.numbers.T, self.lines, not self.turned)

    def place(self, row: int, column: int) -> str:
        """Where a cell stands in the file."""
        row, column = (column, row) if self.turned else (row, column)
        return f"line {self.lines[row]}, column {column + 1}"


def number_in(cell: str) -> float:
    """A cell's number, with a decimal point or comma and perhaps a percent sign, or NaN."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell)
    try:
        return math.nan if "_" in cell else float(cell.replace(",", ".").replace("−", "-").removesuffix("%"))
    except ValueError:
        return math.nan


def _cells(rows: Iterable[list[str]], source: str) -> Cells:
    kept: dict[int, list[str]] = {}
    width = 0
    for line, row in enumerate(rows, 1):
        row = [cell.strip() for cell in row]
        while row and not row[-1]:
            row.pop()
        if row:
            kept[line], width = row, max(width, len(row))
        if len(kept) * width > MAX_CELLS:
            raise InputError(f"{source} has more than the {MAX_CELLS:,} cells that a table may have. Split it.")
    text, numbers = np.full((len(kept), width), "", object), np.full((len(kept), width), np.nan)
    for index, row in enumerate(kept.values()):
        text[index, : len(row)] = row
        numbers[index, : len(row)] = list(map(number_in, row))
    return Cells(text, numbers, list(kept))


def _split(text: str, separator: str) -> Iterator[list[str]]:
    # A StringIO would copy the text, at four bytes a character.
    lines = (line[0] for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def delimited_cells(text: str, source: str) -> Cells:
    """Split text at whichever separator leaves the most of it as numbers."""
    lines = [line for line in text.split("\n") if line.strip()]
    sample = [line[:2000] for line in lines[:: len(lines) // 200 + 1]]
    del lines

    def digits(separator: str) -> float:
        rows = [row for line in sample for row in _split(line, separator) if len(row) > 1]
        found = sum(len(cell.strip()) for row in rows for cell in row if not math.isnan(number_in(cell)))
        # Names hold spaces and numbers too, so the space has to win clearly.
        return found / 1.5 if separator == " " else found

    return _cells(_split(text, max("\t;,| ", key=digits)), source)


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
                sheets[sheet.title] = _cells(rows, str(path))
    return sheets
