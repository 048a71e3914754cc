"""One self-contained HTML page, built block by block. All text is escaped."""

import base64
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from string import Template
from typing import Literal

from markupsafe import Markup, escape

from bandrig.analysis.cube import Cube
from bandrig.analysis.wording import number_text
from bandrig.report.drawing import Drawing
from bandrig.report.plots import Plot
from bandrig.report.scale_bar import scale_bar

Level = Literal["note", "pass", "warn", "fail"]

_PNG_WIDTH = slice(16, 20)
_FIGURE = Markup('<figure style="width: {}px"><img alt="{}" src="{}">\n{}<figcaption>{}</figcaption></figure>\n')
_BAR = Markup('<div class="scale"><span style="width: {}%"></span>{}</div>')


@dataclass
class Page:
    """A report under construction."""

    title: str
    subtitle: str = ""
    kind: str = "report"
    blocks: list[Markup] = field(default_factory=list)

    def heading(self, text: str) -> None:
        """Start a section."""
        self._add("<h2>{}</h2>", text)

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._add("<p>{}</p>", _prose(text))

    def notice(self, text: str, level: Level = "note") -> None:
        """Add a paragraph that stands out."""
        self._add('<p class="notice {}">{}</p>', level, _prose(text))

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
        head = Markup("<thead>{}</thead>").format(_row("th", titles)) if titles else ""
        body = Markup("\n").join(_row("td", row) for row in cells)
        self._add('<div class="scroll"><table>{}\n{}</table></div>', head, body)

    def pictures(
        self, shown: Mapping[str, bytes | Plot | Drawing], width_px: int | None = None, field_um: float | None = None
    ) -> None:
        """Add a row of plots or PNG pictures by caption, each `width_px` wide or at its own size.

        `field_um` is the width of the object that each picture spans. With it they get a scale bar.
        """
        # In a picture that is 100 pixels wide, a length in pixels is a percentage.
        percent, length = scale_bar(30, field_um / 100) if field_um else (0, "")
        bar, figures = _BAR.format(round(percent, 3), length) if length else "", []
        for caption, each in shown.items():
            each = each.drawing() if isinstance(each, Plot) else each
            if isinstance(each, Drawing):
                kind, data, own_px = "svg+xml", each.svg().encode(), round(each.width_px)
            else:
                kind, data, own_px = "png", each, int.from_bytes(each[_PNG_WIDTH])
            source = Markup(f"data:image/{kind};base64,{base64.b64encode(data).decode()}")
            figures.append(_FIGURE.format(width_px or own_px, caption, source, bar, _prose(caption)))
        self._add('<div class="pictures">\n{}</div>', Markup().join(figures))

    def save(self, path: Path) -> None:
        """Write the page."""
        frame = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
        subtitle = self.subtitle and Markup('<p class="subtitle">{}</p>').format(self.subtitle)
        text = frame.substitute(
            kind=escape(self.kind), title=escape(self.title), body="\n".join([subtitle, *self.blocks])
        )
        path.write_text(text, encoding="utf-8", errors="replace")

    def _add(self, form: str, *values: object) -> None:
        self.blocks.append(Markup(form).format(*values))


def _row(tag: str, cells: Iterable[tuple[object, str]]) -> Markup:
    return Markup(
        "<tr>" + "".join(f'<{tag} class="{style}">{_prose(str(text))}</{tag}>' for text, style in cells) + "</tr>"
    )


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
