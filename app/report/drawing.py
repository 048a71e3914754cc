"""Lines, words and images at places on a sheet. Plots and figures are made of these, and a page shows them as SVG."""

import base64
import html
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.report.pictures import image_png

INK, FAINT = "#1d2330", "#c9ced6"
TEXT_PX = 12.0

Box = tuple[float, float, float, float]
"""Left, top, width and height, in pixels from the sheet's top left corner."""
Anchor = Literal["start", "middle", "end"]

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True, eq=False)
class Stroke:
    """Lines through (point, 2) x and y, broken at each NaN. With `fill`, each run is a closed shape."""

    points: NDArray[np.float64]
    colour: str | None = INK
    width_px: float = 1.0
    dashes_px: tuple[float, ...] = ()
    fill: str | None = None
    opacity: float = 1.0
    clip: Box | None = None

    def runs(self) -> list[NDArray[np.float64]]:
        """The unbroken parts."""
        parts = np.split(self.points, np.flatnonzero(~np.isfinite(self.points).all(axis=1)))
        return [run for part in parts if len(run := part[np.isfinite(part).all(axis=1)]) > 1]


@dataclass(frozen=True)
class Words:
    """One line of plain text, centred in height on `y`, and turned anticlockwise about its anchor."""

    x: float
    y: float
    text: str
    anchor: Anchor = "start"
    colour: str = INK
    size_px: float = TEXT_PX
    turn_degrees: float = 0.0


@dataclass(frozen=True, eq=False)
class Raster:
    """An 8-bit grey, RGB or RGBA image, stretched over a box without smoothing."""

    image: NDArray[np.uint8]
    box: Box
    clip: Box | None = None


@dataclass
class Drawing:
    """A sheet, and what is drawn on it from the bottom up."""

    width_px: float
    height_px: float
    marks: list[Stroke | Words | Raster] = field(default_factory=list)

    def svg(self) -> str:
        """The sheet as an SVG document on a white ground."""
        clips = dict.fromkeys(mark.clip for mark in self.marks if not isinstance(mark, Words) and mark.clip)
        ids = {box: f"c{number}" for number, box in enumerate(clips)}
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width_px:g}" height="{self.height_px:g}" '
            f'viewBox="0 0 {self.width_px:g} {self.height_px:g}" font-family="DejaVu Sans, Verdana, sans-serif" '
            'stroke-linejoin="round" style="background: white">',
            *(f'<clipPath id="{name}"><rect {_place(box)}/></clipPath>' for box, name in ids.items()),
        ]
        for mark in self.marks:
            clip = "" if isinstance(mark, Words) or not mark.clip else f' clip-path="url(#{ids[mark.clip]})"'
            parts.append(_element(mark, clip))
        return "\n".join([*parts, "</svg>"])


def rectangle(box: Box) -> NDArray[np.float64]:
    """A box's corners, with the first again at the end."""
    left, top, width, height = box
    return np.asarray(np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]) * (width, height) + (left, top), float)


def broken(runs: Sequence[ArrayLike] | NDArray[np.float64]) -> NDArray[np.float64]:
    """Several (point, 2) runs as the points of one `Stroke`."""
    return np.vstack([np.empty((0, 2)), *(part for run in runs for part in (run, (np.nan, np.nan)))])


def text_width_px(text: str, size_px: float = TEXT_PX) -> float:
    """About the room that text needs, and seldom less."""
    return size_px * sum(0.33 if letter in " .,:;il1!|'" else 0.95 if letter in "MWmw%" else 0.65 for letter in text)


def _place(box: Box) -> str:
    return 'x="{:.2f}" y="{:.2f}" width="{:.2f}" height="{:.2f}"'.format(*box)


def _element(mark: Stroke | Words | Raster, clip: str) -> str:
    if isinstance(mark, Words):
        return (
            f'<text transform="translate({mark.x:.1f} {mark.y:.1f}) rotate({-mark.turn_degrees:g})" dy=".35em" '
            f'font-size="{mark.size_px:g}" text-anchor="{mark.anchor}" fill="{html.escape(mark.colour)}">'
            f"{html.escape(_NOT_IN_XML.sub(' ', mark.text))}</text>"
        )
    if isinstance(mark, Raster):
        return (
            f'<image {_place(mark.box)}{clip} preserveAspectRatio="none" style="image-rendering: pixelated" '
            f'href="data:image/png;base64,{base64.b64encode(image_png(mark.image)).decode()}"/>'
        )
    path = "".join("M" + " ".join(map("{:.1f}".format, run.ravel().tolist())) for run in mark.runs())
    dashes = f' stroke-dasharray="{" ".join(map(str, mark.dashes_px))}"' if mark.dashes_px else ""
    return (
        f'<path d="{path}" stroke="{html.escape(mark.colour or "none")}" stroke-width="{mark.width_px:g}"{dashes} '
        f'fill="{html.escape(mark.fill or "none")}" opacity="{mark.opacity:g}"{clip}/>'
    )
