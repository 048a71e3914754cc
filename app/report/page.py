"""One self-contained HTML page, built block by block. All text is escaped."""

import base64
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal

from jinja2 import Environment
from markupsafe import Markup, escape

from bandrig.analysis.cube import Cube
from bandrig.analysis.wording import number_text
from bandrig.report.drawing import Drawing
from bandrig.report.plots import Plot
from bandrig.report.scale_bar import scale_bar

Level = Literal["note", "pass", "warn", "fail"]

_PNG_WIDTH = slice(16, 20)


@dataclass
class Page:
    """A report under construction."""

    title: str
    subtitle: str = ""
    kind: str = "report"
    blocks: list[tuple[str, Any]] = field(default_factory=list)

    def heading(self, text: str) -> None:
        """Start a section."""
        self.blocks.append(("heading", text))

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self.blocks.append(("text", text))

    def notice(self, text: str, level: Level = "note") -> None:
        """Add a paragraph that stands out."""
        self.blocks.append(("notice", {"text": text, "level": level}))

    def provenance(self, cube: Cube) -> None:
        """Say what a reader of any result must know about its cube."""
        past = cube.provenance
        named = {"Object": past.object_id, **past.fields, "Operator": past.operator, "Imaged": past.date}
        if known := [f"{key}: {value}" for key, value in named.items() if value]:
            self.text(". ".join(known) + ".")
        if cube.verdict == "fail":
            self.notice(f"{cube.source} failed its capture checks, so these results may be wrong.", "fail")
        for finding in past.findings or ["Its verdict is warn."] * (cube.verdict == "warn"):
            self.notice(finding, "warn")
        if cube.simulated:
            self.notice(f"{cube.source} comes from a simulated {', '.join(cube.simulated)}.")

    def table(self, header: Sequence[object], rows: Iterable[Iterable[object]]) -> None:
        """Add a table, with or without a header. Numbers are shown to four significant digits."""
        cells = [[_cell(value) for value in row] for row in rows]
        numeric = [any(style == "number" for _, style in column) for column in zip(*cells, strict=True)]
        titles = [
            (title, "number" if column < len(numeric) and numeric[column] else "")
            for column, title in enumerate(header)
        ]
        self.blocks.append(("table", {"header": titles, "rows": cells}))

    def pictures(
        self, shown: Mapping[str, bytes | Plot | Drawing], width_px: int | None = None, field_um: float | None = None
    ) -> None:
        """Add a row of plots or PNG pictures by caption, each `width_px` wide or at its own size.

        `field_um` is the width of the object that each picture spans. With it they get a scale bar.
        """
        row = []
        for caption, each in shown.items():
            each = each.drawing() if isinstance(each, Plot) else each
            if isinstance(each, Drawing):
                kind, data, own_px = "svg+xml", each.svg().encode(), round(each.width_px)
            else:
                kind, data, own_px = "png", each, int.from_bytes(each[_PNG_WIDTH])
            row.append((caption, f"data:image/{kind};base64,{base64.b64encode(data).decode()}", width_px or own_px))
        # In a picture that is 100 pixels wide, a length in pixels is a percentage.
        self.blocks.append(("pictures", {"row": row, "bar": field_um and scale_bar(30, field_um / 100)}))

    def save(self, path: Path) -> None:
        """Write the page."""
        environment = Environment(autoescape=True, trim_blocks=True)
        environment.filters["prose"] = _prose
        template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        path.write_text(environment.from_string(template).render(page=self), encoding="utf-8", errors="replace")


def _prose(text: str) -> Markup:
    """Escaped text, with what stands between backticks set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _cell(value: object) -> tuple[str, str]:
    """A table cell's text and style."""
    if value is None or (isinstance(value, Real) and math.isnan(value)):
        return "–", ""
    if isinstance(value, bool):
        return "yes" if value else "no", ""
    if isinstance(value, Integral):
        return f"{int(value):,}", "number"
    if isinstance(value, Real):
        return number_text(float(value)), "number"
    return str(value), str(value) if value in ("pass", "warn", "fail") else ""
