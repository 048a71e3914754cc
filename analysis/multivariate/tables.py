"""The short form of a result: a sentence and a table, for a terminal, a notebook or a collection's one table."""

import html
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from bandrig.analysis.wording import number_text

SHOWN_ROWS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Rows under a header, with a caption. `pandas.DataFrame(table.records)` takes it."""

    caption: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()

    @property
    def records(self) -> list[dict[str, Any]]:
        """Each row by its column's heading."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def text(self, most: int | None = None) -> str:
        """Up to `most` rows in columns, words to the left and numbers to the right, and then the caption."""
        cells = self.cells(most)
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        words = [any(isinstance(cell, str) for cell in column) for column in zip(*self.rows[:most], strict=True)]
        layout = "  ".join(f"{{:{'<' if left else '>'}{width}}}" for width, left in zip(widths, words, strict=True))
        lines = [layout.format(*row) for row in cells]
        return "\n".join([*map(str.rstrip, lines), *filter(None, [self._rest(most), self.caption])])

    def __repr__(self) -> str:
        return self.text(SHOWN_ROWS)

    def _repr_html_(self) -> str:
        rows = (_tagged("td" if number else "th", row) for number, row in enumerate(self.cells(SHOWN_ROWS)))
        table = "".join(f"<tr>{row}</tr>" for row in rows)
        return f"<table>{table}</table>{_tagged('p', filter(None, [self._rest(SHOWN_ROWS), self.caption]))}"

    def cells(self, most: int | None = None) -> list[list[str]]:
        """The header and up to `most` rows as text. Nothing where there are no rows."""
        return [[_shown(cell) for cell in row] for row in [self.header, *self.rows[:most]]] if self.rows else []

    def _rest(self, most: int | None) -> str:
        return f"… and {len(self.rows) - most:,} more rows." if most and len(self.rows) > most else ""


class Tabled:
    """A result that shows itself as its `table`."""

    @property
    def table(self) -> Table:
        """Its main figures."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def _shown(cell: object) -> str:
    if cell is None or (isinstance(cell, Real) and math.isnan(cell)):
        return "-"
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, Integral):
        return f"{int(cell):,}"
    return number_text(float(cell)) if isinstance(cell, Real) else str(cell)


def _tagged(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)
