"""A drawing as pixels or as a PDF, through matplotlib."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Curve
from matplotlib.text import Text
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import NDArray

from bandrig.report.drawing import Anchor, Drawing, Raster, Stroke, Words

_ALIGNMENTS: dict[Anchor, Literal["left", "center", "right"]] = {"start": "left", "middle": "center", "end": "right"}
_POINTS_PER_INCH = 72


def pixels(sheet: Drawing, zoom: float) -> NDArray[np.uint8]:
    """(row, column, 3) sRGB of the sheet, `zoom` times its size."""
    with _printed(sheet, _POINTS_PER_INCH * zoom) as figure:
        canvas = FigureCanvasAgg(figure)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3].copy()


def write_pdf(path: Path, sheet: Drawing, title: str, subject: str) -> None:
    """One page, with a point for each of the sheet's pixels. Text stays text, and images keep every pixel."""
    with _printed(sheet, _POINTS_PER_INCH) as figure:
        figure.savefig(path, format="pdf", metadata={"Title": title, "Subject": subject, "Creator": "bandrig"})


@contextmanager
def _printed(sheet: Drawing, dpi: float) -> Iterator[Figure]:
    # The user's own matplotlib settings must not change a figure. Journals refuse the default fonts, of Type 3.
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update({"pdf.fonttype": 42, "pdf.compression": 1, "image.composite_image": False})
        warnings.filterwarnings("ignore", "Glyph .* missing")
        # The canvas's size is cut to a whole number, which a rounding error would make one too few.
        figure = Figure((np.array([sheet.width_px, sheet.height_px]) + 1e-6) / _POINTS_PER_INCH, dpi)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, sheet.width_px), ylim=(sheet.height_px, 0), autoscale_on=False)
        axes.set_axis_off()
        for height, mark in enumerate(sheet.marks):
            if isinstance(mark, Raster):
                left, top, width, tall = mark.box
                extent = (left, left + width, top + tall, top)
                artist: Artist = axes.imshow(mark.image, interpolation="none", extent=extent, aspect="auto")
            else:
                artist = axes.add_artist(_artist(mark))
            artist.set_zorder(height)
            if not isinstance(mark, Words) and mark.clip:
                artist.set_clip_path(None)
                artist.set_clip_box(TransformedBbox(Bbox.from_bounds(*mark.clip), axes.transData))
        yield figure


def _artist(mark: Stroke | Words) -> Artist:
    if isinstance(mark, Words):
        return Text(
            mark.x,
            mark.y,
            mark.text,
            color=mark.colour,
            size=mark.size_px,
            rotation=mark.turn_degrees,
            rotation_mode="anchor",
            horizontalalignment=_ALIGNMENTS[mark.anchor],
            verticalalignment="center_baseline",
            parse_math=False,
        )
    return PathPatch(
        Curve.make_compound_path(*map(Curve, mark.runs())),
        edgecolor=mark.colour or "none",
        facecolor=mark.fill or "none",
        alpha=mark.opacity,
        linewidth=mark.width_px,
        linestyle=(0, [each / mark.width_px for each in mark.dashes_px]) if mark.dashes_px else "solid",
        joinstyle="round",
    )
