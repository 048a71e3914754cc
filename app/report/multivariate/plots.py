"""The plots that the multivariate reports share. Call them within `plot_style`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from bandrig.analysis.multivariate import Density, PcaModel
from bandrig.analysis.multivariate.score_plot import BINS
from bandrig.analysis.signature import Signature
from bandrig.report.plots import new_axes

WIDE_PX, SQUARE_PX = (540, 340), (360, 340)
MAX_NAMED = 12


def axes_of(x_label: str, y_label: str, size_px: tuple[int, int] = WIDE_PX, right_px: int = 14) -> Axes:
    """Axes with fixed margins and short tick labels. Fitting the margins would draw every plot twice."""
    axes, (width, height) = new_axes(x_label, y_label, size_px), size_px
    figure = axes.get_figure(root=True)
    assert figure is not None
    figure.set_layout_engine(None)
    axes.set_position((70 / width, 48 / height, 1 - (70 + right_px) / width, 1 - 68 / height))
    axes.locator_params(nbins=6 if width > 400 else 5)
    axes.ticklabel_format(scilimits=(-3, 5))
    return axes


def counted_axes(x_label: str, y_label: str, size_px: tuple[int, int] = WIDE_PX) -> Axes:
    """Axes whose x is a rank or a component."""
    axes = axes_of(x_label, y_label, size_px)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    return axes


def label_of(name: str, letters: int = 16) -> str:
    """A user's name, short enough for a legend. The space keeps matplotlib from hiding one that starts with _."""
    return f" {name if len(name) <= letters else name[: letters - 1] + '…'}"


def band_label(name: str) -> str:
    """A band's name within a plot, where a wavelength needs neither decimals nor its unit."""
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) nm", name)
    return label_of(f"{float(found[1]):.0f}" if found else name, 8)


def spread(items: int, most: int) -> list[int]:
    """The indices of up to `most` of so many items, evenly from the first to the last."""
    return sorted(set(np.linspace(0, items - 1, most).round().astype(int).tolist()))


def side_legend(axes: Axes) -> None:
    """A legend in the right margin."""
    axes.legend(fontsize="small", loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2, handletextpad=0.3)


def band_positions(signature: Signature, bands: Sequence[int]) -> tuple[str, NDArray[np.float64]]:
    """The label and the values of an axis of bands: their wavelengths where these tell them apart."""
    if signature.wavelength_nm and len(set(signature.wavelength_nm)) == len(signature.names):
        return "Wavelength, nm", np.array(signature.wavelength_nm)[list(bands)]
    return "Band", np.array(bands) + 1.0


def band_curves(
    signature: Signature, bands: Sequence[int], y_label: str, curves: Mapping[str, Any], colours: Any = None
) -> Axes:
    """Named curves with a value for each band."""
    x_label, x = band_positions(signature, bands)
    axes, order = axes_of(x_label, y_label, right_px=125), np.argsort(x)
    if x_label == "Band":
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    if colours is not None:
        axes.set_prop_cycle(color=colours)
    for name, values in curves.items():
        axes.plot(x[order], np.asarray(values)[order], marker="o" if len(x) <= 20 else "", ms=3.5, label=label_of(name))
    if len(curves) <= MAX_NAMED:
        side_legend(axes)
    return axes


def band_scatter(names: Sequence[str], x: Any, y: Any, x_label: str, y_label: str) -> Axes:
    """A loading or weight plot: the bands as points, joined in their order."""
    axes = axes_of(x_label, y_label, SQUARE_PX)
    axes.axhline(0, color="#cccccc", linewidth=0.8)
    axes.axvline(0, color="#cccccc", linewidth=0.8)
    axes.plot(x, y, "o-", linewidth=0.7, ms=4 if len(names) <= 40 else 1.5)
    points, named = np.column_stack([x, y]), list[int]()
    gap = np.ptp([*points, (0, 0)], axis=0) * (0.16, 0.06)
    for index in spread(len(names), MAX_NAMED):
        if (np.abs(points[named] - points[index]) > gap).any(axis=1).all():
            named.append(index)
            name = band_label(names[index])
            axes.annotate(name, (x[index], y[index]), (1, 3), textcoords="offset points", fontsize="small")
    axes.margins(0.16)
    return axes


def score_label(model: PcaModel, number: int) -> str:
    """A component's name with its share."""
    return f"T{number} ({model.explained_percent[number - 1]:.3g}%)"


def density_plot(density: Density, x_label: str, y_label: str, colours: str = "viridis", side_px: int = 360) -> Axes:
    """Pixels a bin on a logarithmic scale, with empty bins white. "Greys" is a ground for `add_located`."""
    axes = axes_of(x_label, y_label, (side_px, side_px - 20))
    axes.grid(color="#000000", alpha=0.08)
    counts = _joined(density, density)
    level = np.log(np.maximum(counts, 1)) / np.log(max(counts.max(), 2))
    rgba = colormaps[colours](0.25 + 0.5 * level if colours == "Greys" else level, bytes=True)
    rgba[counts == 0] = 0
    _draw(axes, rgba, density)
    return axes


def add_located(axes: Axes, whole: Density, parts: Sequence[Density], colours: NDArray[np.uint8]) -> None:
    """Draw some sets of the pixels, each in its colour and darker where dense, over the plot of them all."""
    rgba = np.zeros((*_joined(whole, whole).shape, 4), np.uint8)
    for part, colour in zip(parts, colours, strict=False):
        counts = _joined(part, whole)
        level = np.log(counts[counts > 0]) / np.log(max(counts.max(), 2))
        rgba[counts > 0] = np.column_stack([(1 - 0.55 * level[:, None]) * colour, np.full(len(level), 255)])
    _draw(axes, rgba, whole)


def _draw(axes: Axes, rgba: NDArray[np.uint8], density: Density) -> None:
    extent = (*density.x_limits, *density.y_limits)
    axes.imshow(rgba, aspect="auto", interpolation="nearest", origin="lower", extent=extent)


def _joined(density: Density, whole: Density) -> NDArray[np.int64]:
    """The counts in wider bins. The fewer pixels the whole plot has, the wider they must be to show a density."""
    pixels = whole.counts.sum()
    side = 2 if pixels > 100_000 else 3 if pixels > 10_000 else 6
    return np.asarray(density.counts.reshape(BINS // side, side, -1, side).sum(axis=(1, 3)))
