"""Plots in one style. They are drawn here because importing matplotlib takes longer than a small analysis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.report.drawing import INK, Anchor, Box, Drawing, Raster, Stroke, Words, broken, rectangle, text_width_px
from bandrig.report.pictures import PALETTE, Palette
from bandrig.report.ticks import PlotAxis

Colour = str | Sequence[float] | NDArray[Any]
"""`#rrggbb`, a CSS name, or red, green and blue from 0 to 1."""
Marker = Literal["dot", "ring", "square", "box", "star"]
Dashes = Literal["solid", "dashed", "dotted"]
Span = tuple[float, float]

WIDE_PX, SQUARE_PX = (500, 340), (360, 340)
GREY = "#8b93a3"
MOST_KEYS = 16
"""A plot with more labels than this has no legend: its colours could not be told apart."""

_DASHES_PX = {"solid": (), "dashed": (6.0, 4.0), "dotted": (2.0, 3.0)}
_SMALL_PX, _KEY_ROW_PX = 11.0, 17.0


@dataclass(frozen=True, eq=False)
class _Series:
    """(point, 2) data with its look. It is a line where `dashes` is set, and a shape where `fill` is."""

    points: NDArray[np.float64]
    colour: str
    label: str = ""
    dashes: Dashes | None = None
    width_px: float = 1.5
    marker: Marker | None = None
    size_px: float = 5.0
    fill: float = 0.0
    sets_range: bool = True

    def strokes(self, at: NDArray[np.float64], clip: Box | None) -> list[Stroke]:
        strokes = []
        if self.fill:
            strokes.append(Stroke(at, None, fill=self.colour, opacity=self.fill, clip=clip))
        if self.dashes:
            strokes.append(Stroke(at, self.colour, self.width_px, _DASHES_PX[self.dashes], clip=clip))
        if self.marker:
            outlines = broken(at[:, None] + self.size_px / 2 * _outline(self.marker))
            solid = self.marker in ("dot", "square")
            strokes.append(Stroke(outlines, self.colour, 1.1, fill=self.colour if solid else None, clip=clip))
        return strokes


class Plot:
    """Data on two axes. What has a label goes into a legend on the right, which widens the plot.

    Attributes:
        x, y: The `PlotAxis` of each direction. Set `plot.y.low = 0`, `plot.x.log = True` or `plot.x.ticks = {...}`.
    """

    def __init__(self, x_label: str, y_label: str, size_px: tuple[int, int] = WIDE_PX) -> None:
        self.x, self.y, self.size_px = PlotAxis(x_label), PlotAxis(y_label), size_px
        self._series: list[_Series] = []
        self._images: list[tuple[NDArray[np.uint8], Span, Span]] = []
        self._texts: list[Words] = []
        self._colour_bar: tuple[Palette, Span] | None = None
        self._turn = 0

    def line(
        self,
        x: ArrayLike,
        y: ArrayLike,
        label: str = "",
        colour: Colour | None = None,
        *,
        dashes: Dashes = "solid",
        width_px: float = 1.5,
        marker: Marker | None = None,
    ) -> str:
        """Join points, with a gap at each NaN. Returns the colour, by default the next of the palette."""
        return self._add(_Series(_points(x, y), self._colour(colour), label, dashes, width_px, marker))

    def points(
        self,
        x: ArrayLike,
        y: ArrayLike,
        label: str = "",
        colour: Colour | None = None,
        *,
        marker: Marker = "dot",
        size_px: float = 5,
    ) -> str:
        """Mark points without joining them."""
        return self._add(_Series(_points(x, y), self._colour(colour), label, marker=marker, size_px=size_px))

    def between(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: Colour, label: str = "") -> None:
        """Shade the range between two curves, such as an uncertainty."""
        lower, upper = _points(x, low), _points(x, high)
        known = np.isfinite(lower + upper).all(axis=1)
        self._add(_Series(np.vstack([lower[known], upper[known][::-1]]), css(colour), label, fill=0.2))

    def bars(self, x: ArrayLike, heights: ArrayLike, label: str = "", colour: Colour | None = None) -> None:
        """A bar from zero at each x, for places that are one apart."""
        boxes = [rectangle((place - 0.4, 0, 0.8, height)) for place, height in _points(x, heights)]
        self._add(_Series(broken(boxes), self._colour(colour), label, fill=1))

    def rule(
        self,
        *,
        x: float | None = None,
        y: float | None = None,
        label: str = "",
        colour: Colour = GREY,
        dashes: Dashes = "dashed",
    ) -> None:
        """A line across the whole plot, at an x or at a y."""
        ends = np.array([-np.inf, np.inf])
        self._add(_Series(_points(ends if x is None else x, ends if y is None else y), css(colour), label, dashes, 1))

    def outline(self, points: ArrayLike, colour: Colour, width_px: float = 1.3) -> None:
        """Join (point, 2) x and y without widening the axes for them."""
        self._add(_Series(np.asarray(points, float), css(colour), "", "solid", width_px, sets_range=False))

    def text(self, x: float, y: float, text: str, colour: Colour = INK, anchor: Anchor = "start") -> None:
        """Write small words at a place of the data."""
        self._texts.append(Words(float(x), float(y), text, anchor, css(colour), _SMALL_PX))

    def image(self, picture: NDArray[np.uint8], x_limits: Span, y_limits: Span) -> None:
        """Lay RGB or RGBA under the data, with its first row at `y_limits[0]`. The axes take these limits."""
        self._images.append((picture, x_limits, y_limits))
        (self.x.low, self.x.high), (self.y.low, self.y.high) = x_limits, y_limits

    def swatch(self, label: str, colour: Colour) -> None:
        """Name a colour in the legend."""
        self._add(_Series(np.empty((0, 2)), css(colour), label, fill=1))

    def colour_bar(self, table: Palette, limits: Span) -> None:
        """Show what the colours of an image mean, in the legend's place."""
        self._colour_bar = table, limits

    def drawing(self) -> Drawing:
        """The plot laid out on its sheet."""
        width, height = self.size_px
        data = np.vstack([np.empty((0, 2)), *(each.points for each in self._series if each.sets_range)])
        x_span, y_span = self.x.span(data[:, 0]), self.y.span(data[:, 1])
        across, up = self.x.labels(x_span, max(width // 58, 3)), self.y.labels(y_span, max(height // 48, 3))
        left = 16 + 18 * bool(self.y.label) + max(map(text_width_px, up.values()), default=0)
        widest = max(map(text_width_px, across.values()), default=0)
        slanted = self.x.ticks is not None and (widest + 6) * len(across) > width - left
        bottom = 26 + 20 * bool(self.x.label) + slanted * widest / 2
        box = (left, 10.0, width - left - 20, height - bottom - 10)
        origin, scale = np.array([x_span[0], y_span[0]]), box[2:] / np.diff([x_span, y_span])[:, 0] * (1, -1)

        def at(points: ArrayLike, warp: bool = True) -> NDArray[np.float64]:
            x, y = np.reshape(points, (-1, 2)).T
            even = np.column_stack([self.x.warp(x), self.y.warp(y)] if warp else [x, y])
            # A rule's ends are infinite.
            even = np.where(np.isinf(np.column_stack([x, y])), np.column_stack([x, y]), even)
            return np.asarray(((even - origin) * scale + (left, height - bottom)).clip(-1e4, 1e4))

        sheet = Drawing(width, height)
        for picture, (x0, x1), (y0, y1) in self._images:
            (x0, y0), (x1, y1) = at([(x0, y0), (x1, y1)])
            sheet.marks.append(Raster(picture[:: 1 if y0 < y1 else -1], (x0, min(y0, y1), x1 - x0, abs(y1 - y0)), box))
        for each in self._series:
            sheet.marks += each.strokes(at(each.points), box)
        for words in self._texts:
            if np.isfinite(place := at([words.x, words.y])[0]).all():
                sheet.marks.append(replace(words, x=place[0], y=place[1]))
        columns = at([(place, 0) for place in across], warp=False)[:, 0]
        rows = at([(0, place) for place in up], warp=False)[:, 1]
        self._draw_axes(
            sheet, box, zip(columns, across.values(), strict=True), zip(rows, up.values(), strict=True), slanted
        )
        self._draw_key(sheet, box)
        return sheet

    def _draw_axes(self, sheet: Drawing, box: Box, across: Any, up: Any, slanted: bool) -> None:
        left, top, width, height = box
        base = top + height
        lines: list[ArrayLike] = [[(left, top), (left, base), (left + width, base)]]
        for x, text in across:
            lines.append([(x, base), (x, base + 4)])
            sheet.marks.append(Words(x, base + 14, text, "end" if slanted else "middle", turn_degrees=30 * slanted))
        for y, text in up:
            lines.append([(left - 4, y), (left, y)])
            sheet.marks.append(Words(left - 7, y, text, "end"))
        sheet.marks += [
            Stroke(broken(lines)),
            Words(left + width / 2, sheet.height_px - 11, self.x.label, "middle"),
            Words(11, top + height / 2, self.y.label, "middle", turn_degrees=90),
        ]

    def _draw_key(self, sheet: Drawing, box: Box) -> None:
        left, top, height = sheet.width_px - 8, box[1], box[3]
        if self._colour_bar is not None:
            table, span = self._colour_bar
            labels = PlotAxis().labels(span := PlotAxis("", *span).span(np.empty(0)), 6)
            sheet.marks.append(Raster(table[::-1, None], (left, top, 14, height)))
            for place, text in labels.items():
                sheet.marks.append(Words(left + 19, top + height * (span[1] - place) / (span[1] - span[0]), text))
            sheet.width_px += 18 + max(map(text_width_px, labels.values()), default=0)
        elif 0 < len(named := [each for each in self._series if each.label]) <= MOST_KEYS:
            for row, each in enumerate(named):
                y = top + 8 + row * min(_KEY_ROW_PX, height / len(named))
                sample = np.array([(left, y), (left + 18, y)] if each.dashes else [(left + 9, y)])
                sheet.marks += each.strokes(rectangle((left, y - 5, 18, 10)) if each.fill else sample, None)
                sheet.marks.append(Words(left + 25, y, shortened(each.label), size_px=_SMALL_PX))
            sheet.width_px += 24 + max(text_width_px(shortened(each.label), _SMALL_PX) for each in named)

    def _colour(self, colour: Colour | None) -> str:
        if colour is not None:
            return css(colour)
        self._turn += 1
        return PALETTE[(self._turn - 1) % len(PALETTE)]

    def _add(self, series: _Series) -> str:
        self._series.append(series)
        return series.colour


def css(colour: Colour) -> str:
    """A colour as SVG takes it."""
    return (
        colour if isinstance(colour, str) else "#" + np.rint(255 * np.clip(colour, 0, 1)).astype("u1").tobytes().hex()
    )


def shortened(name: str, letters: int = 28) -> str:
    """A name that fits in a plot."""
    return name if len(name) <= letters else f"{name[: letters // 2]}…{name[1 - letters // 2 :]}"


def _points(x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
    return np.column_stack(np.broadcast_arrays(np.ravel(x), np.ravel(y))).astype(np.float64)


def _outline(marker: Marker) -> NDArray[np.float64]:
    corners = {"square": 4, "box": 4, "star": 10}.get(marker, 12)
    angle = np.arange(corners + 1) * 2 * np.pi / corners + (np.pi / 4 if corners == 4 else 0)
    radius = np.where(np.arange(corners + 1) % 2, 0.4, 1) if marker == "star" else 1.2 if corners == 4 else 1
    return np.column_stack([radius * np.sin(angle), -radius * np.cos(angle)])
