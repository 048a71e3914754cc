"""Plots and tables that the calibration and design reports share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.validation import Errors
from bandrig.analysis.spectral.colorimetry import Colorimeter, spans_visible
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.report.drawing import Drawing, Stroke, Words, rectangle
from bandrig.report.page import Page
from bandrig.report.pictures import PALETTE
from bandrig.report.plots import GREY, Plot, css, shortened

MAX_PANELS = 30
_COLUMNS = 6
_PANEL_PX = (168, 104)


def own_colours(spectra: Spectra) -> NDArray[np.float64]:
    """(sample, 3), each spectrum's sRGB from 0 to 1, or a grey where it is not visible."""
    if not spans_visible(spectra.wavelength_nm):
        return np.repeat(spectra.values.mean(axis=1, keepdims=True).clip(0, 1), 3, axis=1)
    return np.asarray(Colorimeter(spectra.wavelength_nm).srgb(spectra.values) / 255)


def error_table(page: Page, first: str, rows: Mapping[str, Errors]) -> None:
    """Add the mean, 90th percentile and worst of both measures, a row for each set of errors."""
    header = [f"{measure} {part}" for measure in ("RMS %,", "CIEDE2000,") for part in ("mean", "90th", "worst")]
    page.table([first, *header], ([name, *np.round(list(each.summary().values()), 2)] for name, each in rows.items()))


def errors_in_words(figures: Mapping[str, float], case: str = "") -> str:
    """The mean RMS and, if there is one, the mean CIEDE2000 among some figures, from the keys with this prefix."""
    rms, colour = figures[f"{case}rms_percent"], figures[f"{case}delta_e00"]
    return f"{rms:.2f}% RMS" + ("" if np.isnan(colour) else f" and {colour:.2f} CIEDE2000")


def drift_in_words(drift: Drift) -> str:
    """Its three limits."""
    return "up to {}, {} and {}".format(*drift.labels)


def counts_axis(plot: Plot, counts: Sequence[int]) -> None:
    """Make the x axis logarithmic, with a tick at each of these numbers of patches."""
    plot.x.log, plot.x.ticks = True, {count: str(count) for count in counts}


def spectra_plot(spectra: Spectra) -> Plot:
    """Curves in their own colours, with a legend where there are few."""
    plot = Plot("Wavelength, nm", "Reflectance")
    for values, name, colour in zip(spectra.values, spectra.names, 0.85 * own_colours(spectra), strict=True):
        plot.line(spectra.wavelength_nm, values, name * (len(spectra) <= 8), colour)
    plot.y.low = 0
    return plot


def responses_plot(optics: Optics) -> Plot:
    """Each band's response to a white, over all of the sensor's range that gets any signal."""
    plot, shape = Plot("Wavelength, nm", "Response, as a share of its peak", (440, 340)), optics.shape
    for values, name in zip(shape, optics.names, strict=True):
        plot.line(optics.wavelength_nm, values / values.max(), name * (len(shape) <= len(PALETTE)))
    seen = optics.wavelength_nm[(shape > 0.002 * shape.max(axis=1, keepdims=True)).any(axis=0)]
    plot.x.low, plot.x.high, plot.y.low, plot.y.high = seen[0] - 10, seen[-1] + 10, 0, 1.04
    return plot


def overlays(truth: Spectra, estimates: NDArray[Any], notes: Sequence[str]) -> Drawing:
    """A small panel for each sample, its true spectrum in black and its estimate in colour."""
    grid, (width, height) = truth.wavelength_nm, _PANEL_PX
    sheet = Drawing(_COLUMNS * (width + 14), -(-len(truth) // _COLUMNS) * (height + 42))
    across = width * (grid - grid[0]) / np.ptp(grid)
    for index, colour in enumerate(own_colours(truth)):
        x, y = index % _COLUMNS * (width + 14) + 2, index // _COLUMNS * (height + 42) + 34
        sheet.marks += [
            Stroke(rectangle((x, y, width, height)), None, fill="#f1f3f6"),
            Stroke(rectangle((x, y - 29, 18, 24)), GREY, fill=css(colour)),
            Words(x + 24, y - 24, shortened(truth.names[index], 22), size_px=11),
            Words(x + 24, y - 10, notes[index], size_px=11),
        ]
        for values, ink in [(truth.values[index], "black"), (estimates[index], PALETTE[1])]:
            sheet.marks.append(
                Stroke(np.column_stack([x + across, y + height * (1 - values.clip(-0.05, 1.05))]), ink, 1.4)
            )
    return sheet
