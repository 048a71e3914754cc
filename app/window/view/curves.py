"""Curves over the bands: spectra with their uncertainty, and the loadings."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QWidget

from bandrig.analysis.browsing.excerpt import Excerpt
from bandrig.analysis.browsing.probing import Probe, probe_pixel
from bandrig.analysis.multivariate import Pca
from bandrig.window.colours import ACCENT, MUTED, SERIES, TEXT, rgba
from bandrig.window.theme import label_axes, new_plot
from bandrig.window.view.document import ComponentOptions
from bandrig.window.view.findings import Found, painted
from bandrig.window.view.parts import column, muted_label, row
from bandrig.window.view.pictures import flag_names
from bandrig.window.view.session import ViewSession
from bandrig.window.view.work import REGION_COLOUR

MARKED_POINTS = 24
"""With no more bands than this each is marked, so that the lines between them are not taken for measurements."""
SHADED_CLASSES = 4
"""With more, the bands of uncertainty would hide each other, so only the current class keeps its own."""
LEGEND_ROOM = 0.14
"""The share of a plot's height that is left free above its curves."""
_SYMBOLS = "ostd"


def curve_style(colour: str, points: int, symbol: str = "o") -> dict[str, Any]:
    """How to draw a curve of so many points."""
    marks = {"symbol": symbol if points <= MARKED_POINTS else None, "symbolSize": 6, "symbolPen": None}
    return {"pen": pg.mkPen(colour, width=1.5), "symbolBrush": colour, "connect": "finite", "antialias": True, **marks}


def add_legend(plot: pg.PlotWidget) -> None:
    """Name the curves in one line along the top."""
    plot.addLegend(labelTextColor=TEXT, offset=(2, 1), colCount=8).layout.setContentsMargins(4, 0, 0, 0)


class Trace:
    """A spectrum with a shaded band of one standard deviation to either side."""

    def __init__(self, plot: pg.PlotWidget, height: int = 0) -> None:
        self.line, self._ends = pg.PlotDataItem(), (pg.PlotCurveItem(), pg.PlotCurveItem())
        self._band = pg.FillBetweenItem(*self._ends)
        for item in (self._band, self.line):
            plot.addItem(item, ignoreBounds=True)
        self.line.setZValue(height)
        self.span: tuple[float, float] | None = None

    def show(self, x: NDArray[Any], probe: Probe | None, colour: str, shaded: bool = True) -> None:
        """Draw a spectrum, or with None nothing."""
        self.span = None
        probe = probe if probe is not None and np.isfinite(probe.mean).any() else None
        self.line.setVisible(probe is not None)
        self._band.setVisible(probe is not None and shaded)
        if probe is None:
            return
        order = np.argsort(x)
        x, mean, spread = x[order], probe.mean[order], np.nan_to_num(probe.uncertainty[order], posinf=0)
        finite = np.isfinite(mean)
        self.line.setData(x, np.where(finite, mean, np.nan), **curve_style(colour, len(x)))
        if colour == REGION_COLOUR:
            # Dashed like its outline, since the cursor's spectrum is white too.
            self.line.setPen(colour, width=1.5, dash=[4, 3])
        low, high = (mean - spread)[finite], (mean + spread)[finite]
        self._ends[0].setData(x[finite], low)
        self._ends[1].setData(x[finite], high)
        self._band.setBrush(rgba(colour, 0.2))
        self.span = float(low.min()), float(high.max())


class SpectrumPanel(QWidget):
    """The spectrum under the cursor, and the means of the classes, the selection and the region."""

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session, self.plot = session, new_plot("", "")
        self.plot.setMouseEnabled(False, False)
        self.plot.showGrid(y=True, alpha=0.12)
        self.plot.setMinimumHeight(90)
        self.cursor_trace, self.traces = Trace(self.plot, 10), list[Trace]()
        self.caption = muted_label()
        column(self, row(self.caption), self.plot, growing=self.plot)
        self._pointed: tuple[Excerpt | None, tuple[int, int]] = None, (0, 0)
        session.opened.connect(lambda: self._point(None, (0, 0)))
        session.changed.connect(self._label)
        self._label()
        session.found.connect(self._show_findings)
        session.pointed.connect(self._point)

    def _label(self) -> None:
        self.plot.getPlotItem().setVisible(self.session.document is not None)
        if (document := self.session.document) is not None:
            x, *labels = document.spectrum_axes()
            label_axes(self.plot, *labels)
            self.plot.setXRange(x.min(), x.max(), padding=0.04)

    def _show_findings(self) -> None:
        findings, document = self.session.findings, self.session.document
        work, x = findings.work, document.spectrum_axes()[0] if document else np.empty(0)
        shown: list[tuple[Found | None, str]] = [(found, colour) for _, found, colour in findings.shown()]
        few = len(painted(work)) + len(findings.spots) <= SHADED_CLASSES
        self.traces += [Trace(self.plot) for _ in range(len(shown) - len(self.traces))]
        shown += [(None, TEXT)] * (len(self.traces) - len(shown))
        for trace, (found, colour) in zip(self.traces, shown, strict=True):
            shaded = few or found is findings.of(work.current) or found is findings.region
            trace.show(x, found.spectrum if found else None, colour, shaded)
        self._point(*self._pointed)

    def _point(self, excerpt: Excerpt | None, pixel: tuple[int, int]) -> None:
        self._pointed = excerpt, pixel
        if (document := self.session.document) is None:
            self.cursor_trace.show(np.empty(0), None, TEXT)
            self.caption.clear()
            return
        probe, calibrated = None, document.calibration is not None
        text = "Reconstructed mean ± 1 σ of spread and estimation" if calibrated else "Mean ± 1 σ among the pixels"
        if not any(trace.span for trace in self.traces):
            text = "Point at the image to see a pixel's spectrum"
        if excerpt is not None:
            probe = probe_pixel(excerpt, *pixel, document.calibration)
            x, y = excerpt.positions(*pixel)
            flags = excerpt.cube.flags
            notes = [] if flags is None else flag_names(int(np.bitwise_or.reduce(flags[:, *pixel])))
            notes += ["unlike the calibration"] * bool(probe.unfamiliar_share)
            known = "± 1 σ" if calibrated else "± 1 σ of noise" if np.isfinite(probe.std).any() else "noise unknown"
            text = f"x {x}, y {y} · " + (f"⚠ {', '.join(notes)}" if notes else known)
        self.caption.setText(text)
        self.cursor_trace.show(document.spectrum_axes()[0], probe, TEXT)
        # The axis holds still over the cube's usual range, so that pixels can be compared as the cursor moves.
        spans = [document.usual_range, *(trace.span for trace in [self.cursor_trace, *self.traces] if trace.span)]
        self.plot.setYRange(min(low for low, _ in spans), max(high for _, high in spans), padding=0.03)


class LoadingsPanel(QWidget):
    """The loadings of the plotted components, and the scree plot."""

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session = session
        self.loadings, self.scree = new_plot("", ""), new_plot("Component", "Standard deviation of the scores")
        add_legend(self.loadings)
        self.loadings.showGrid(y=True, alpha=0.12)
        self.caption, layout = muted_label(), QHBoxLayout()
        layout.addWidget(self.loadings, 3)
        layout.addWidget(self.scree, 2)
        column(self, row(self.caption), layout, growing=layout)
        self._shown: object = None
        session.found.connect(self._show)

    def _show(self) -> None:
        model, document = self.session.findings.work.model, self.session.document
        numbers = sorted({number for axes in self.session.findings.clouds for number in axes})
        if self._shown == (model, numbers):
            return
        self._shown = model, numbers
        self.loadings.clear()
        self.scree.clear()
        self.caption.clear()
        if model is None or document is None:
            return
        source = str(model.pixels) if isinstance(model, Pca) else "from the recipe"
        scaling = "Z-scaled" if ComponentOptions.of(model).scale else "Centred"
        self.caption.setText(f"{scaling} · pretreatment: {model.pretreatment} · {source}")
        x, label = document.band_axis()
        x = x[list(model.bands)]
        order = np.argsort(x)
        label_axes(self.loadings, label, "Loading (unit length)")
        self.loadings.addLine(y=0, pen=pg.mkPen(MUTED, style=Qt.PenStyle.DashLine))
        for place, number in enumerate(numbers):
            style = curve_style(SERIES[place], len(x), _SYMBOLS[place % len(_SYMBOLS)])
            self.loadings.plot(x[order], model.loadings[number - 1, order], name=f"P{number}", **style)
        reach = np.abs(model.loadings[[number - 1 for number in numbers] or [0]]).max()
        self.loadings.setYRange(-reach, reach * (1 + 2 * LEGEND_ROOM))
        spread = np.sqrt(model.variance[:MARKED_POINTS])
        self.scree.plot(np.arange(1, len(spread) + 1), spread, **curve_style(ACCENT, len(spread)))
        whole_ticks(self.scree, len(spread))


def whole_ticks(plot: pg.PlotWidget, count: int | None) -> None:
    """Mark the x axis at whole numbers up to `count`, or with None wherever suits it."""
    ticks = count and [[(number, str(number)) for number in range(1, count + 1, 1 + count // 9)]]
    plot.getAxis("bottom").setTicks(ticks)
