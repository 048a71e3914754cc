"""A class's regression on the bands: a slider through each family of models, and the map of them all."""

from dataclasses import dataclass

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtWidgets import QGridLayout, QSlider, QWidget

from bandrig.analysis.multivariate import GOOD, OVERFIT, UNDERFIT, Family, Regression, RegressionModel, Shading, regress
from bandrig.analysis.progress import Progress
from bandrig.window.banner import plain_label
from bandrig.window.choices import new_choice
from bandrig.window.colours import MUTED, SERIES, TEXT, rgba
from bandrig.window.drawing import DrawingBox
from bandrig.window.image_pane import Layer
from bandrig.window.theme import label_axes, new_action, new_plot
from bandrig.window.view.curves import LEGEND_ROOM, add_legend, curve_style, whole_ticks
from bandrig.window.view.document import ComponentOptions
from bandrig.window.view.key import Key
from bandrig.window.view.parts import column, muted_label, row
from bandrig.window.view.pictures import Legend, Predictor
from bandrig.window.view.session import ViewSession
from bandrig.window.view.work import Mask

METHODS = {"pls": ("PLS", SERIES[0], "o"), "pcr": ("PCR", SERIES[1], "s"), "ridge": ("Ridge", SERIES[3], "d")}
ZONES = {UNDERFIT: ("underfit", "#25405c"), GOOD: ("as good as the best", "#8a8a8a"), OVERFIT: ("overfit", "#4f3620")}
_SNAP_PX = 7


@dataclass(frozen=True, eq=False)
class Fitted:
    """The regression of the class `name`, whose mask was `y`, calibrated on the image or the region."""

    regression: Regression
    shading: Shading
    name: str
    y: Mask
    where: str


class RegressionPanel(QWidget):
    """Whichever model is chosen becomes the session's predictor.

    Signals:
        fitted_anew: A regression is ready to be looked at.
        chosen: The user has chosen a model.
    """

    fitted_anew = Signal()
    chosen = Signal()

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session = session
        self.fitted: Fitted | None = None
        self.run = new_action(self, "Regress", self._regress, "R", "Regress the current class on the bands")
        self.best = new_action(self, "Best on map", self._best, tip="The place of least cross-validated error")
        self.method = new_choice("The method", self._method_chosen, [name for name, _, _ in METHODS.values()])
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setPageStep(1)
        self.slider.setTickPosition(QSlider.TickPosition.TicksBelow)
        self.slider.setToolTip("The rank or the ridge constant: simpler models are to the left")
        self.verdict, self.caption, self.key = plain_label(), muted_label(), Key()
        self.verdict.setMinimumWidth(self.fontMetrics().horizontalAdvance("map -0.0001234, -0.0001234: RMSECV 0.0123"))
        self.key.setMinimumWidth(self.fontMetrics().horizontalAdvance("".join(name for name, _ in ZONES.values())) + 96)
        self.box = DrawingBox()
        self.box.setCursor(Qt.CursorShape.PointingHandCursor)
        self.map = new_plot("", "", self.box)
        self.errors, self.coefficients = new_plot("", "RMSECV"), new_plot("", "")
        self._zones = Layer(self.box, -10)
        self._rings = [
            pg.PlotDataItem(symbol="o", symbolSize=15, symbolPen=pg.mkPen(TEXT, width=2), symbolBrush=None)
            for _ in range(2)
        ]
        add_legend(self.map)
        grid = QGridLayout()
        grid.setSpacing(2)
        grid.addWidget(self.map, 0, 0, 2, 1)
        grid.addWidget(self.errors, 0, 1)
        grid.addWidget(self.coefficients, 1, 1)
        grid.setColumnStretch(0, 5)
        grid.setColumnStretch(1, 4)
        bar = row(self.method, self.slider, self.verdict, self.best, growing=self.slider)
        column(self, bar, grid, row(self.key, self.caption, growing=self.caption), growing=grid)
        self.key.describe(Legend("", swatches=tuple(ZONES.values())))

        self.slider.valueChanged.connect(self._slid)
        self.box.clicked.connect(self._clicked)
        self.box.double_clicked.connect(self._fit_map)
        session.opened.connect(self._forget)
        session.found.connect(self._describe)
        self._forget()

    def _forget(self) -> None:
        self.fitted = None
        self._describe()

    def _describe(self) -> None:
        findings = self.session.findings
        self.run.setEnabled(findings.of(findings.work.current) is not None)
        if (fitted := self.fitted) is not None:
            pixels = fitted.regression.pixels
            fresh = any(each and each.mask is fitted.y for each in [findings.selection, *findings.classes.values()])
            note = f"{pixels.used:,} pixels of the {fitted.where}" if fresh else "⚠ changed since: R fits again"
            self.caption.setText(f"y: {fitted.name} · {note}")
            self.caption.setToolTip(str(pixels))

    def _regress(self) -> None:
        session = self.session
        work, document, region = session.findings.work, session.document, session.region
        if document is None or work.model is None or (found := session.findings.of(work.current)) is None:
            return
        name = work.current or "the selection"
        how, where = ComponentOptions.of(work.model), "image" if region is None else "region"

        def fit(progress: Progress) -> Fitted:
            y = found.mask.view(np.uint8)
            regression = regress(
                document.preview.cube, y, mask=region, bands=how.bands, pretreat=how.pretreat, progress=progress
            )
            return Fitted(regression, regression.map.shading(200), name, found.mask, where)

        session.sums.submit(fit, self._show, key="regression")

    def _show(self, fitted: Fitted) -> None:
        self.fitted, chart, shading = fitted, fitted.regression.map, fitted.shading
        self._describe()
        self.map.clear()
        label_axes(
            self.map, *(f"Model map, axis {n} ({share:.3g}%)" for n, share in enumerate(chart.explained_percent, 1))
        )
        cell = float(shading.x[1] - shading.x[0]), float(shading.y[1] - shading.y[0])
        corner = float(shading.x[0]) - cell[0] / 2, float(shading.y[0]) - cell[1] / 2
        self._zones.show_labels(shading.verdict + 2, [rgba(colour) for _, colour in ZONES.values()], cell, corner)
        for method, (name, colour, symbol) in METHODS.items():
            points = chart.points[np.array(chart.methods) == method]
            self.map.plot(*points.T, name=name, **curve_style(colour, len(points), symbol) | {"symbolSize": 8})
        self.map.addItem(self._rings[0])
        for item in self.map.listDataItems():
            # A symbol keeps a click to itself, so the view would never hear of it.
            item.scatter.mouseClickEvent = self.box.mouseClickEvent
        self._fit_map()
        self._method_chosen()
        self.fitted_anew.emit()

    def _fit_map(self) -> None:
        if self.fitted is not None:
            across, (low, high) = self.fitted.regression.map.limits
            self.box.setRange(xRange=across, yRange=(low, high + LEGEND_ROOM * (high - low)), padding=0)

    def _family(self) -> tuple[Family, list[int]]:
        """The chosen family, and its models' indices from the simplest on."""
        assert self.fitted is not None
        method = list(METHODS)[self.method.currentIndex()]
        family: Family = getattr(self.fitted.regression, method)
        return family, list(range(len(family.parameters)))[:: -1 if method == "ridge" else 1]

    def _method_chosen(self, index: int | None = None) -> None:
        if self.fitted is None:
            return
        family, order = self._family()
        ridge = family.method == "ridge"
        _, colour, symbol = METHODS[family.method]
        self.errors.clear()
        self.errors.setLogMode(x=ridge)
        self.errors.getViewBox().invertX(ridge)
        whole_ticks(self.errors, None if ridge else len(order))
        label_axes(self.errors, "Ridge constant" if ridge else "Rank", "RMSECV (of y)")
        self.errors.plot(family.parameters, family.rmsecv, **curve_style(colour, len(order), symbol))
        self.errors.addItem(self._rings[1])
        self.errors.enableAutoRange()
        with QSignalBlocker(self.slider):
            self.slider.setRange(0, len(order) - 1)
            self.slider.setValue(order.index(family.suggested_index if index is None else index))
        self._slid()

    def _slid(self) -> None:
        if self.fitted is None:
            return
        (family, order), chart = self._family(), self.fitted.regression.map
        index = order[self.slider.value()]
        self._rings[1].show()
        self._rings[1].setData([family.parameters[index]], [family.rmsecv[index]])
        model = self.fitted.regression.model(family.method, family.parameters[index])
        note = " (suggested)" if index == family.suggested_index else ""
        self._choose(model, chart.points[chart.labels.index(family.labels[index])].tolist(), note)

    def _clicked(self, x: float, y: float) -> None:
        if self.fitted is None:
            return
        chart = self.fitted.regression.map
        distances = np.hypot(*((chart.points - (x, y)) / self.box.viewPixelSize()).T)
        nearest = int(distances.argmin())
        if distances[nearest] > _SNAP_PX or chart.methods[nearest] == "ridge":
            self._choose_place(x, y)
            return
        self.method.setCurrentIndex(list(METHODS).index(chart.methods[nearest]))
        self._method_chosen(self._family()[0].labels.index(chart.labels[nearest]))

    def _best(self) -> None:
        if self.fitted is not None:
            self._choose_place(*self.fitted.regression.map.best)
            self.session.said.emit("This place was chosen for its RMSECV, which therefore flatters it.")

    def _choose_place(self, x: float, y: float) -> None:
        assert self.fitted is not None
        self._rings[1].hide()
        self._choose(self.fitted.regression.model_at((x, y)), [x, y])

    def _choose(self, model: RegressionModel, place: list[float], note: str = "") -> None:
        assert self.fitted is not None and self.session.document is not None
        self.verdict.setText(f"{model.label}{note}: RMSECV {model.rmsecv:.3g}" + " ⚠ no skill" * (not model.skilled))
        self._rings[0].setData(place[:1], place[1:])
        x, label = self.session.document.band_axis()
        x = x[list(model.bands)]
        order = np.argsort(x)
        label_axes(self.coefficients, label, "Coefficient")
        self.coefficients.plot(x[order], model.coefficients[0, order], clear=True, **curve_style(TEXT, len(x)))
        self.coefficients.addLine(y=0, pen=pg.mkPen(MUTED, style=Qt.PenStyle.DashLine))
        self.session.set_predictor(Predictor(model, self.fitted.name, self.fitted.y))
        self.chosen.emit()
