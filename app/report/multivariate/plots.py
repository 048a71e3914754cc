"""The plots that the multivariate reports share."""

import re
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.multivariate import Density, PcaModel
from bandrig.analysis.signature import Signature
from bandrig.report.drawing import FAINT
from bandrig.report.pictures import colour_table
from bandrig.report.plots import SQUARE_PX, Plot, shortened

MAX_NAMED = 12
KEYED_PX = (440, 340)
"""The size that leaves room for a legend, with two plots in a row."""


def counted_plot(x_label: str, y_label: str, size_px: tuple[int, int] = KEYED_PX) -> Plot:
    """A plot whose x is a rank or a component."""
    plot = Plot(x_label, y_label, size_px)
    plot.x.whole = True
    return plot


def band_label(name: str) -> str:
    """A band's name within a plot, where a wavelength needs neither decimals nor its unit."""
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) nm", name)
    return shortened(f"{float(found[1]):.0f}" if found else name, 9)


def spread(items: int, most: int) -> list[int]:
    """The indices of up to `most` of so many items, evenly from the first to the last."""
    return sorted(set(np.linspace(0, items - 1, most).round().astype(int).tolist()))


def band_positions(signature: Signature, bands: Sequence[int]) -> tuple[str, NDArray[np.float64]]:
    """The label and the values of an axis of bands: their wavelengths where these tell them apart."""
    if signature.wavelength_nm and len(set(signature.wavelength_nm)) == len(signature.names):
        return "Wavelength, nm", np.array(signature.wavelength_nm)[list(bands)]
    return "Band", np.array(bands) + 1.0


def band_curves(
    signature: Signature, bands: Sequence[int], y_label: str, curves: Mapping[str, Any], colours: Any = None
) -> Plot:
    """Named curves with a value for each band."""
    x_label, x = band_positions(signature, bands)
    plot, order = Plot(x_label, y_label, KEYED_PX), np.argsort(x)
    plot.x.whole = x_label == "Band"
    for index, (name, values) in enumerate(curves.items()):
        colour = None if colours is None else colours[index]
        plot.line(x[order], np.asarray(values)[order], name, colour, marker="dot" if len(x) <= 20 else None)
    return plot


def band_scatter(names: Sequence[str], x: Any, y: Any, x_label: str, y_label: str) -> Plot:
    """A loading or weight plot: the bands as points, joined in their order."""
    plot = Plot(x_label, y_label, SQUARE_PX)
    plot.x.margin = plot.y.margin = 0.16
    plot.rule(y=0, colour=FAINT, dashes="solid")
    plot.rule(x=0, colour=FAINT, dashes="solid")
    plot.line(x, y, width_px=0.8, marker="dot" if len(names) <= 40 else None)
    points, named = np.column_stack([x, y]), list[int]()
    gap = np.ptp([*points, (0, 0)], axis=0) * (0.16, 0.06)
    for index in spread(len(names), MAX_NAMED):
        if (np.abs(points[named] - points[index]) > gap).any(axis=1).all():
            named.append(index)
            plot.text(x[index] + gap[0] / 8, y[index] + gap[1] / 2, band_label(names[index]))
    return plot


def score_label(model: PcaModel, number: int) -> str:
    """A component's name with its share."""
    return f"T{number} ({model.explained_percent[number - 1]:.3g}%)"


def density_plot(density: Density, x_label: str, y_label: str, grey: bool = False, side_px: int = 360) -> Plot:
    """Pixels a bin on a logarithmic scale, with empty bins white. In `grey` it is a ground for `add_located`."""
    plot, counts = Plot(x_label, y_label, (side_px, side_px - 20)), _joined(density, density)
    level = (255 * np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 2))).astype(np.uint8)
    table = colour_table("grey")[215 - np.arange(256) // 2] if grey else colour_table("sequential")
    colours = np.vstack([table, np.full(3, 255, np.uint8)]).take(np.where(counts > 0, level, np.intp(256)), axis=0)
    plot.image(colours, density.x_limits, density.y_limits)
    return plot


def add_located(plot: Plot, whole: Density, parts: Sequence[Density], colours: NDArray[np.uint8]) -> None:
    """Draw some sets of the pixels, each in its colour and darker where dense, over the plot of them all."""
    rgba = np.zeros((*_joined(whole, whole).shape, 4), np.uint8)
    for part, colour in zip(parts, colours, strict=False):
        counts = _joined(part, whole)
        level = np.log(counts[counts > 0]) / np.log(max(counts.max(), 2))
        rgba[counts > 0] = np.column_stack([(1 - 0.55 * level[:, None]) * colour, np.full(len(level), 255)])
    plot.image(rgba, whole.x_limits, whole.y_limits)


def _joined(density: Density, whole: Density) -> NDArray[np.int64]:
    """The counts in wider bins. The fewer pixels the whole plot has, the wider they must be to show a density."""
    pixels = whole.counts.sum()
    side = 2 if pixels > 100_000 else 3 if pixels > 10_000 else 6
    rows = reduce(np.add, (density.counts[first::side] for first in range(side)))
    return reduce(np.add, (rows[:, first::side] for first in range(side)))
