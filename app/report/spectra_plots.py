"""Plots and tables that the calibration and design reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from bandrig.analysis.colorimetry import Colorimeter, spans_visible
from bandrig.analysis.optics import Optics
from bandrig.analysis.reflectance.validation import Errors
from bandrig.analysis.spectra import Spectra
from bandrig.report.page import Page
from bandrig.report.pictures import PALETTE
from bandrig.report.plots import new_axes, plot_png, plot_style

MAX_PANELS = 30
_COLUMNS = 6


def shortened(name: str, letters: int = 28) -> str:
    """A name that fits in a plot."""
    return name if len(name) <= letters else f"{name[: letters // 2]}…{name[1 - letters // 2 :]}"


def own_colours(spectra: Spectra) -> NDArray[np.float64]:
    """(sample, 3), each spectrum's sRGB from 0 to 1, or a grey where it is not visible."""
    if not spans_visible(spectra.wavelength_nm):
        return np.repeat(spectra.values.mean(axis=1, keepdims=True).clip(0, 1), 3, axis=1)
    return np.asarray(Colorimeter(spectra.wavelength_nm).srgb(spectra.values) / 255)


def error_table(page: Page, first: str, rows: Mapping[str, Errors]) -> None:
    """Add the mean, 90th percentile and worst of both measures, a row for each set of errors."""
    header = [f"{measure} {part}" for measure in ("RMS %,", "CIEDE2000,") for part in ("mean", "90th", "worst")]
    page.table([first, *header], ([name, *np.round(list(each.summary().values()), 2)] for name, each in rows.items()))


def counts_axis(axes: Axes, counts: Sequence[int]) -> None:
    """Make the x axis logarithmic, with a tick at each of these numbers of patches."""
    axes.set_xscale("log")
    axes.set_xticks(sorted(set(counts)), [str(count) for count in sorted(set(counts))])
    axes.minorticks_off()


@plot_style()
def spectra_png(spectra: Spectra) -> bytes:
    """Curves in their own colours, with a legend where there are few."""
    axes = new_axes("Wavelength, nm", "Reflectance")
    for values, name, colour in zip(spectra.values, spectra.names, 0.85 * own_colours(spectra), strict=True):
        axes.plot(spectra.wavelength_nm, values, color=colour, label=f" {shortened(name)}")
    if len(spectra) <= 8:
        axes.legend(fontsize="small")
    axes.set_ylim(bottom=0)
    return plot_png(axes)


@plot_style()
def responses_png(optics: Optics) -> bytes:
    """Each band's response to a white, over all of the sensor's range that gets any signal."""
    axes, shape = new_axes("Wavelength, nm", "Response, as a share of its peak"), optics.shape
    for values, name in zip(shape, optics.names, strict=True):
        axes.plot(optics.wavelength_nm, values / values.max(), label=f" {shortened(name)}")
    seen = optics.wavelength_nm[(shape > 0.002 * shape.max(axis=1, keepdims=True)).any(axis=0)]
    axes.set(xlim=(seen[0] - 10, seen[-1] + 10), ylim=(0, 1.04))
    if len(shape) <= len(PALETTE):
        axes.legend(
            fontsize="small",
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3 if max(map(len, optics.names)) < 16 else 2,
        )
    return plot_png(axes)


@plot_style()
def overlays_png(truth: Spectra, estimates: NDArray[Any], notes: Sequence[str]) -> bytes:
    """A small panel for each sample, its true spectrum in black and its estimate in colour.

    The panels are drawn on one pair of axes, because each further pair costs as much as the whole calibration.
    """
    rows, grid = -(-len(truth) // _COLUMNS), truth.wavelength_nm
    figure = Figure(figsize=(11, 1.45 * rows), dpi=100)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.03, _COLUMNS), ylim=(1.35 - 1.4 * rows, 1.38))
    axes.set_axis_off()
    across = 0.92 * (grid - grid[0]) / np.ptp(grid)
    for index, colour in enumerate(own_colours(truth)):
        x, y = index % _COLUMNS, -1.4 * (index // _COLUMNS)
        axes.fill([x, x + 0.92, x + 0.92, x], [y, y, y + 1, y + 1], color="#f1f3f6", linewidth=0)
        axes.fill([x, x + 0.1, x + 0.1, x], [y + 1.05, y + 1.05, y + 1.28, y + 1.28], color=colour, ec="#999999")
        axes.plot(x + across, y + truth.values[index].clip(-0.05, 1.05), color="black", linewidth=1.1)
        axes.plot(x + across, y + estimates[index].clip(-0.05, 1.05), color=PALETTE[1], linewidth=1.1)
        axes.text(x + 0.13, y + 1.04, f"{shortened(truth.names[index], 24)}\n{notes[index]}", fontsize=8, va="bottom")
    return plot_png(figure)
