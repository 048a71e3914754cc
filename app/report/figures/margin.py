"""What stands under a figure: its scale bar, the key to its colours and its caption."""

import re
from collections.abc import Iterator, Mapping

from bandrig.analysis.provenance import Provenance
from bandrig.analysis.rendering import Ramp
from bandrig.report.drawing import INK, Drawing, Raster, Stroke, Words, rectangle, text_width_px
from bandrig.report.plots import GREY, shortened
from bandrig.report.scale_bar import scale_bar
from bandrig.report.ticks import PlotAxis

ColourKey = Ramp | Mapping[str, str] | None
"""A scale of colours, or the `#rrggbb` of each class by name."""

_EDGE_PX, _LINE_PX = 8.0, 16.0
_SMALL_PX = 10.0
_MUTED = "#566074"


def credit(past: Provenance) -> str:
    """What a reader must know of a figure's past. The file's metadata has all of it."""
    parts = [past.object_id, *past.fields.values(), past.operator, past.date[:10]]
    parts += [f"simulated {', '.join(past.simulated)}"] if past.simulated else []
    parts += [f"verdict: {past.verdict}"] if past.verdict in ("warn", "fail") else []
    return "; ".join(filter(None, parts))


def add_scale(sheet: Drawing, picture_px: float, columns: int, pixel_size_um: float | None, key: ColourKey) -> None:
    """Lengthen the sheet by a scale bar and a key, for a picture of so many columns that is `picture_px` wide."""
    top, zoom = sheet.height_px + _EDGE_PX, picture_px / columns
    length_px, label = scale_bar(0.3 * columns, pixel_size_um)
    sheet.marks += [
        Stroke(rectangle((_EDGE_PX, top + 3, length_px * zoom, 5)), None, fill=INK),
        Words(_EDGE_PX + length_px * zoom + 6, top + 5, label),
    ]
    sheet.height_px = top + 10
    if isinstance(key, Ramp):
        width = 0.3 * sheet.width_px
        left, (low, high) = sheet.width_px - width - 3 * _EDGE_PX, key.limits
        box = (left, top, width, 10.0)
        sheet.marks += [Raster(key.colours[None], box), Stroke(rectangle(box), GREY, 0.6)]
        sheet.marks.append(Words(left - 6, top + 5, key.label, "end", size_px=_SMALL_PX))
        for value, text in PlotAxis().labels(key.limits, 5).items():
            sheet.marks.append(
                Words(left + width * (value - low) / (high - low), top + 18, text, "middle", INK, _SMALL_PX)
            )
        sheet.height_px += 12
    elif key:
        x = sheet.width_px
        for name, colour in key.items():
            if x + (room := 30 + text_width_px(text := shortened(name))) > sheet.width_px:
                x, sheet.height_px = _EDGE_PX, sheet.height_px + _LINE_PX + 2
            sheet.marks.append(Stroke(rectangle((x, sheet.height_px - 11, 12, 12)), GREY, 0.6, fill=colour))
            sheet.marks.append(Words(x + 16, sheet.height_px - 5, text))
            x += room


def add_caption(sheet: Drawing, caption: str, small_print: str) -> None:
    """Lengthen the sheet by the caption, wrapped to its width."""
    sheet.height_px += 4
    for text, colour, size_px in [(caption, INK, 12.0), (small_print, _MUTED, _SMALL_PX)]:
        for line in _wrapped(text, sheet.width_px - 2 * _EDGE_PX, size_px):
            sheet.marks.append(Words(_EDGE_PX, sheet.height_px + _LINE_PX / 2, line, "start", colour, size_px))
            sheet.height_px += _LINE_PX
    sheet.height_px += _EDGE_PX / 2


def _wrapped(text: str, width_px: float, size_px: float) -> Iterator[str]:
    line = ""
    for word in re.findall(r"\S{1,30}\s*", " ".join(text.split())):
        if line and text_width_px((line + word).rstrip(), size_px) > width_px:
            yield line
            line = ""
        line += word
    if line:
        yield line
