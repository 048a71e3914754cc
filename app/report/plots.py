"""Plots in one style, without pyplot's global state."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bandrig.report.pictures import PALETTE

_STYLE: Any = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9.5,
    "legend.frameon": False,
    # Users' names may hold dollar signs, which must not be read as mathematics.
    "text.parse_math": False,
}


@contextmanager
def plot_style() -> Iterator[None]:
    """The context in which every plot is drawn. It also serves as a decorator: `@plot_style()`."""
    with matplotlib.rc_context(_STYLE):
        yield


def new_axes(x_label: str, y_label: str, size_px: tuple[int, int] = (540, 360)) -> Axes:
    """Labelled axes alone on a new figure."""
    figure = Figure(figsize=(size_px[0] / 100, size_px[1] / 100), dpi=100, layout="constrained")
    return figure.add_subplot(xlabel=x_label, ylabel=y_label)


def plot_png(plot: Axes | Figure) -> bytes:
    """The whole figure as a PNG."""
    figure = plot.get_figure(root=True)
    assert figure is not None
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
    return buffer.getvalue()
