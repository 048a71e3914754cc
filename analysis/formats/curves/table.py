"""Finding the spectra in a grid of cells: the wavelengths, the names, and what is only title or notes.

The code reads wavelengths down a column. A table with a sample in each row is turned first.
"""

import logging
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import COMMA, PERCENT, POINT, Cells, cells_of, number_in
from bandrig.analysis.formats.curves.headings import (
    NAME_HEADINGS,
    NO_WAVE,
    TOTAL,
    UNIT_CELL,
    WAVE,
    WAVE_CELL,
    WAVE_UNIT,
    Y_UNITS,
    labels_of,
)
from bandrig.analysis.formats.curves.listing import Listing
from bandrig.analysis.formats.curves.scale import SamplesIn
from bandrig.analysis.formats.tables import as_typed
from bandrig.analysis.formats.wavelengths import in_nm, slip_in

log = logging.getLogger(__name__)

AS_FRACTIONS = "(values as fractions)"
"""Added to the wavelength heading of a table of ours whose values or names could be taken for something else."""


class NoSpectra(InputError):
    """Nothing in the cells looks like wavelengths."""


@dataclass(frozen=True)
class _Axis:
    """A column that could hold the wavelengths, in these rows."""

    cells: Cells
    column: int
    rows: NDArray[np.intp]
    nm: NDArray[np.float64]
    evidence: tuple[bool, ...]


def listing_in(
    cells: Cells, source: str, samples_in: SamplesIn | None, wavelength_nm: NDArray[np.float64] | None = None
) -> Listing:
    """The spectra in a table that has a sample in each row or in each column. It may lack `wavelength_nm`."""
    ways = [grid for way, grid in (("columns", cells), ("rows", cells.turn())) if samples_in in (None, way)]
    axes = [axis for grid in ways if (axis := _best_axis(grid))]
    if wavelength_nm is not None and not any(any(axis.evidence[:2]) for axis in axes):
        axes = [axis for grid in ways if (axis := _given_axis(grid, wavelength_nm))]
        if not axes:
            raise NoSpectra(f"{source} has no row or column of {len(wavelength_nm)} values. Check --wavelengths.")
    if not axes:
        raise NoSpectra(
            f"{source} holds no spectra: no row or column lists wavelengths, in nm or µm, with values beside them. "
            "If it has only the values, `bandrig convert` with --wavelengths makes a table of them."
        )
    if len(axes) == 2 and axes[0].evidence == axes[1].evidence:
        raise InputError(
            f"{source} has numbers that could be wavelengths both across and down. "
            "Give --samples-in rows or --samples-in columns."
        )
    axis = max(axes, key=lambda axis: axis.evidence)
    if not axis.evidence[1] and not axis.evidence[0]:
        place = axis.cells.place(axis.rows[0], axis.column)
        log.warning("%s has no heading for its wavelengths. Those from %s on are taken for µm.", source, place)
    return _listing(axis, source)


def _given_axis(cells: Cells, nm: NDArray[np.float64]) -> _Axis | None:
    """The table with the wavelengths as a last column, if it has so many rows of numbers."""
    counts = np.isfinite(cells.numbers).sum(axis=1)
    rows = np.flatnonzero(2 * counts > counts.max(initial=0))
    if len(rows) != len(nm):
        return None
    column = np.full(len(counts), "", object)
    column[rows] = list(map(str, np.rint(nm).astype(int)))
    wider = cells_of(([*row, cell or "-"] for row, cell in zip(cells.text.tolist(), column, strict=True)), "")
    return _Axis(replace(wider, lines=cells.lines, turned=cells.turned), cells.text.shape[1], rows, nm, (True, True))


def _best_axis(cells: Cells) -> _Axis | None:
    filled = np.flatnonzero(np.isfinite(cells.numbers).sum(axis=0) > 1)
    if not filled.size:
        return None
    # Wavelengths stand at an edge of the numbers: first, after a counter or two, or last. As text, they stand outside.
    edges = {*range(min(filled[0], 60)), *filled[:12].tolist(), filled[-1], cells.text.shape[1] - 1}
    axes = [axis for column in sorted(edges) if (axis := _axis(cells, int(column), filled))]
    return max(axes, key=lambda axis: axis.evidence, default=None)


def _axis(cells: Cells, column: int, filled: NDArray[np.intp]) -> _Axis | None:
    text, numbers = cells.text[:, column], cells.numbers[:, column].copy()
    plain = np.isfinite(numbers)
    for row in np.flatnonzero(~plain):
        if found := WAVE_CELL.fullmatch(text[row]):
            numbers[row] = number_in(found[1])
    rows = np.flatnonzero(np.isfinite(numbers))
    # A number that stands alone above the table is part of the title.
    while rows.size and np.isfinite(cells.numbers[rows[0]]).sum() <= plain[rows[0]]:
        rows = rows[1:]
    # So is a list of lone numbers below it, under a heading of its own.
    beside = np.flatnonzero(np.isfinite(cells.numbers).sum(axis=1)[rows] > plain[rows])
    if beside.size and beside[-1] + 1 < rows.size and rows[beside[-1] + 1] > rows[beside[-1]] + 1:
        rows = rows[: beside[-1] + 1]
    if rows.size < 2:
        return None
    # In a turned table, the heading may stand over the names at the far end.
    headings = [cell for cell in (*text[: rows[0]][-3:], *text[rows[-1] + 1 :][: cells.turned]) if cell]
    headed = any(WAVE.match(cell) or WAVE_UNIT.fullmatch(cell) for cell in headings)
    if headings and not headed and not cells.turned and NO_WAVE.fullmatch(headings[-1]):
        return None
    nm = in_nm(numbers[rows], " ".join(headings))
    if nm is None and (slip := slip_in(numbers[rows])) and slip.gross and np.median(numbers[rows]) > 100:
        # These are the wavelengths, and the slip is named later.
        nm = numbers[rows]
    if nm is None:
        return None
    steps, nanometres = np.diff(nm), bool(np.median(numbers[rows]) >= 100)
    # Where one detector of a spectrometer takes over from another, the wavelengths step back.
    ordered = min((steps < 0).sum(), (steps > 0).sum()) <= (min(len(steps) // 5, 3) if nanometres else 0)
    named = any(pattern.fullmatch(cell) for pattern in NAME_HEADINGS for cell in headings)
    # Without a heading, a few rising values are too easily taken for wavelengths, above all in micrometres.
    enough = rows.size > 2 or (named and cells.turned) if nanometres else rows.size > 4 and column <= filled[0]
    if not headed and not (ordered and steps.any() and enough):
        return None
    # A heading of sample names over a column counts against it. Over a row, it heads the first column.
    return _Axis(cells, column, rows, nm, (headed, nanometres, cells.turned or not named, bool(plain[rows].all())))


def _listing(axis: _Axis, source: str) -> Listing:
    cells, rows = axis.cells, axis.rows
    columns = _sample_columns(axis, source)
    _check_rows(axis, columns, source)
    above = list(range(rows[0]))[::-1]
    heading = _names_row(axis, columns, [*above, *(range(rows[-1] + 1, len(cells.text)) if cells.turned else ())])
    names = [""] * len(columns) if heading is None else [as_typed(cell) for cell in cells.text[heading, columns]]
    _check_headings(axis, columns, heading, source)
    lone = Path(source).stem if len(names) == 1 else ""
    names = [name or lone or str(number) for number, name in enumerate(names, 1)]
    marks = cells.marks[rows[:, None], [axis.column, *columns]]
    if (marks & COMMA).any() and (marks & POINT).any():
        row, column = np.argwhere(marks & COMMA)[0]
        row, column = rows[row], [axis.column, *columns][column]
        raise InputError(
            f"{source}, {cells.place(row, column)}: {cells.text[row, column]!r} has a comma, but other numbers have a "
            "point. Use one decimal mark throughout, and no thousands mark."
        )
    values = cells.numbers[rows[:, None], columns]
    listing = Listing(axis.nm, values.T, tuple(names), gaps=_gaps(axis, columns, names, values))
    if _is_ours(axis):
        return replace(listing, white=1.0)
    # A title stands over one column at most. A row of units or of groups says something of each.
    others = [cells.text[row, columns].tolist() for row in above[:3] if row != heading]
    units = [row for row in others if all(row) or all(map(UNIT_CELL.fullmatch, row))]
    titles = (" ".join(cells.text[row, :8].tolist()) for row in above[:60])
    units += [[found[2]] * len(names) for title in titles if (found := Y_UNITS.fullmatch(title))]
    listing = replace(listing, labels=labels_of(names if heading is not None else [""] * len(names), units, values.T))
    if (signed := marks[:, 1:] & PERCENT > 0).any():
        if (signed | (values == 0)).all() or np.abs(values[~signed]).max() <= 1:
            return replace(listing, values=np.where(signed, values / 100, values).T, white=1.0)
        pairs = zip(listing.labels, np.atleast_1d(signed.any(axis=0)), strict=True)
        return replace(listing, labels=tuple(label or ("percent" if sign else None) for label, sign in pairs))
    return listing


def _is_ours(axis: _Axis) -> bool:
    return any(cell.endswith(AS_FRACTIONS) for cell in axis.cells.text[: axis.rows[0], axis.column][-3:].tolist())


def _gaps(axis: _Axis, columns: list[int], names: list[str], values: NDArray[np.float64]) -> dict[int, str]:
    missing = ~np.isfinite(values)
    gaps = {}
    for sample in np.flatnonzero(missing.any(axis=0)).tolist():
        point = int(missing[:, sample].argmax())
        place = axis.rows[point], columns[sample]
        found = f"{cell!r:.40}, which is no number," if (cell := axis.cells.text[place]) else "no value"
        gaps[sample] = f"{axis.cells.place(*place)}: {names[sample]!r} has {found} at {axis.nm[point]:g} nm."
    return gaps


def _sample_columns(axis: _Axis, source: str) -> list[int]:
    """The columns of values, without notes, counters and repeats of the wavelengths."""
    cells, rows = axis.cells, axis.rows
    block = cells.numbers[rows]
    counts = np.isfinite(block).sum(axis=0)
    columns: list[int] = []
    for column in range(block.shape[1]):
        values, heading = block[:, column], cells.text[rows[0] - 1, column] if rows[0] else ""
        before = column < axis.column
        if column == axis.column or np.array_equal(values, block[:, axis.column]):
            continue
        if before and (2 * counts[column] < len(rows) or (values[0] in (0, 1) and (np.diff(values) == 1).all())):
            continue
        if not counts[column]:
            if heading and not cells.turned:
                log.warning("%s: the column %r holds no numbers, and is left out.", source, heading)
        elif WAVE.match(heading) and in_nm(values[np.isfinite(values)]) is not None and np.nanmin(values) > 100:
            raise InputError(
                f"{source}, {cells.place(rows[0], column)}: a second, different list of wavelengths starts here. "
                "Put each grid in a file of its own."
            )
        elif (
            len(columns) > 1
            and not _is_ours(axis)
            and any(map(TOTAL.fullmatch, cells.text[max(rows[0] - 8, 0) : rows[0], column]))
        ):
            log.warning("%s: the total at %s is left out.", source, cells.place(rows[0], column))
        else:
            columns.append(column)
    if not columns:
        raise NoSpectra(f"{source} holds no spectra: it lists wavelengths, but no values.")
    return columns


def _check_rows(axis: _Axis, columns: list[int], source: str) -> None:
    """Refuse a row of values whose wavelength is unreadable, which would otherwise pass for a heading or a note."""
    cells, first, last = axis.cells, axis.rows[0], axis.rows[-1]
    for row in np.setdiff1d(np.arange(max(first - 1, 0), min(last + 2, len(cells.text))), axis.rows):
        cell, values = cells.text[row, axis.column], cells.numbers[row, columns]
        if first < row < last:
            spoilt = np.isfinite(values).any() and not cell.startswith("# ")
        else:
            measured = np.isfinite(values).all() and (values != values.round()).any()
            spoilt = measured and re.search(r"\d{3}|^(#.*|n/?a|nan|inf.*|)$", cell, re.I) is not None
        if spoilt:
            raise InputError(f"{source}, {cells.place(row, axis.column)}: {cell!r} is not a wavelength. Correct it.")


def _check_headings(axis: _Axis, columns: list[int], heading: int | None, source: str) -> None:
    """Refuse more columns than headings, which is what decimal commas make of a comma-separated table."""
    cells, row = axis.cells, axis.rows[0] - 1 if heading is None else heading
    if cells.turned or row < 0 or cells.text[row, columns[-1]]:
        return
    corner, values = cells.text[row, axis.column], cells.numbers[axis.rows[:, None], columns]
    split = (
        cells.text[row, columns[0]]
        and not corner.endswith(":")
        and not (np.nan_to_num(values, posinf=0, neginf=0) % 1).any()
    )
    if split or (heading is not None and WAVE.match(corner)):
        raise InputError(
            f"{source}, {cells.place(row, columns[-1])}: this column has values but no heading. Name it, or, if "
            "decimal commas have split the numbers, separate the columns with semicolons."
        )


def _names_row(axis: _Axis, columns: list[int], nearest_first: list[int]) -> int | None:
    """The row of sample names, among titles, group names and units."""
    text, numbers = axis.cells.text, axis.cells.numbers
    rows = [
        row
        for row in nearest_first[:60]
        # Beside our own heading stand names, even if they look like units.
        if text[row, axis.column].startswith("wavelength_nm") or not all(map(UNIT_CELL.fullmatch, text[row, columns]))
    ]
    for heads in (NAME_HEADINGS[0].fullmatch, WAVE.match, NAME_HEADINGS[1].fullmatch):
        for row in rows:
            if heads(text[row, axis.column]) and (axis.cells.turned or row in nearest_first[:2]):
                return row
    for row in rows if axis.cells.turned else [row for row in rows if row in nearest_first[:2]]:
        corner = text[row, axis.column]
        numbered = np.isfinite(numbers[row, columns]).all()
        if all(text[row, columns]) and not corner.endswith(":") and not (numbered and corner):
            return row
    return None
