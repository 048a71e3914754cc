"""The density score plots, in which classes are drawn."""

from functools import partial

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QGridLayout, QWidget

from bandrig.analysis.browsing.excerpt import Excerpt
from bandrig.analysis.multivariate import PcaModel, Shape
from bandrig.analysis.multivariate.projection import evaluate
from bandrig.report.pictures import colour_table
from bandrig.window.banner import plain_label
from bandrig.window.choices import new_choice, refill
from bandrig.window.colours import BACKGROUND, TEXT
from bandrig.window.drawing import DrawingBox, Tool
from bandrig.window.image_pane import Layer
from bandrig.window.theme import label_axes, new_action, new_plot
from bandrig.window.view.findings import Bytes, Cloud, light_table, painted
from bandrig.window.view.parts import column, row
from bandrig.window.view.session import ViewSession
from bandrig.window.view.work import SELECTION_COLOUR, Axes, Mask

MAX_PLOTS = 4
_DEFAULT_AXES = [(1, 2), (2, 3), (1, 3), (3, 4)]


def _density_table(lit: bool) -> Bytes:
    """Viridis, or a dim slate while some points are lit in colour. An empty bin is clear."""
    table = np.full((256, 4), 255, np.uint8)
    table[:, :3] = np.linspace((46, 50, 74), (88, 96, 134), 256) if lit else colour_table("sequential")
    table[0] = 0
    return table


class ScoreView(QWidget):
    """One plot, with the choice of its axes."""

    def __init__(self, panel: "ScorePanel", axes: Axes) -> None:
        super().__init__()
        self.session, self.axes, self._panel = panel.session, axes, panel
        self.cloud: Cloud | None = None
        self._painted: tuple[Cloud, bool] | None = None
        self.box = DrawingBox()
        self.plot = new_plot("", "", self.box)
        self.plot.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self.plot.setMinimumSize(160, 80)
        self._density, self._lights = Layer(self.box, 0), Layer(self.box, 1)
        self._outlines: list[pg.PlotCurveItem] = []
        self.marker = pg.ScatterPlotItem(symbol="+", size=15, brush=TEXT, pen=BACKGROUND)
        self.marker.setZValue(50)
        self.box.addItem(self.marker, ignoreBounds=True)
        self.across = new_choice("The component across", self._chosen)
        self.up = new_choice("The component up", self._chosen)
        self.remove = new_action(self, "✕", partial(panel.remove, self), tip="Close this plot")
        column(self, row(self.up, plain_label("against"), self.across, None, self.remove), self.plot, growing=self.plot)
        self.box.drawing.connect(lambda outline, held: self.session.stroke_in_plot(self.axes, outline, held, False))
        self.box.drawn.connect(lambda outline, held: self.session.stroke_in_plot(self.axes, outline, held, True))
        self.box.double_clicked.connect(self.fit)

    def offer(self, model: PcaModel) -> None:
        """List a model's components, and keep the axes among them."""
        names = [f"T{number}" for number in range(1, len(model.loadings) + 1)]
        if max(self.axes) > len(names):
            self.axes = (2, 1) if len(names) == 2 else (1, 3)
        for box, number in zip((self.across, self.up), self.axes, strict=True):
            refill(box, names, number - 1)
        across, up = (f"Score T{n} ({model.explained_percent[n - 1]:.3g}% of variance)" for n in self.axes)
        # Two rows of plots leave a small screen no height for the whole label.
        label_axes(self.plot, across, up.replace(" of variance", "") if len(self._panel.views) > 2 else up)

    def fit(self) -> None:
        """Show the whole cloud."""
        if self.cloud is not None:
            # Pure materials lie at the cloud's corners, and a lasso needs room to pass round them.
            self.box.setRange(self._extent(self.cloud), padding=0.04)

    def show_findings(self) -> None:
        """Paint the cloud, with the classes' places and outlines."""
        findings = self.session.findings
        earlier, self.cloud = self.cloud, findings.clouds.get(self.axes)
        if self.cloud is not earlier:
            self.fit()
        self._paint(findings.lights.get(self.axes), None)
        for outline in self._outlines:
            self.box.removeItem(outline)
        self._outlines.clear()
        work, shown = findings.work, painted(findings.work)
        shapes: list[tuple[Shape, str]] = [
            (each, work.colour_of(each.name)) for each in work.classes if each.name in shown
        ]
        for shape, colour in shapes + ([(work.selection, SELECTION_COLOUR)] if work.selection else []):
            for part in shape.parts():
                if isinstance(part, Shape) and part.polygon and part.plot in (self.axes, self.axes[::-1]):
                    corners = np.array([*part.polygon, part.polygon[0]]).T[:: 1 if part.plot == self.axes else -1]
                    self._outlines.append(pg.PlotCurveItem(*corners, pen=colour, antialias=True))
                    self._outlines[-1].setZValue(10)
                    self.box.addItem(self._outlines[-1], ignoreBounds=True)

    def show_stroke(self, mask: Mask, colour: str) -> None:
        """Light the place of a stroke's pixels, and nothing else."""
        if self.cloud is not None:
            self._paint(self.cloud.glimpse(mask), light_table(colour))

    def _paint(self, lights: Bytes | None, table: Bytes | None) -> None:
        if self.cloud is None:
            self._painted = None
            self._density.clear()
            self._lights.clear()
            return
        extent, (rows, columns) = self._extent(self.cloud), self.cloud.picture.shape
        place = (extent.width() / columns, extent.height() / rows), (extent.left(), extent.top())
        if self._painted != (self.cloud, lights is not None):
            self._density.show_values(self.cloud.picture, None, _density_table(lights is not None), *place)
        self._painted = self.cloud, lights is not None
        self._lights.show_values(lights, None, table, *place)

    @staticmethod
    def _extent(cloud: Cloud) -> QRectF:
        (left, right), (bottom, top) = cloud.plot.x_limits, cloud.plot.y_limits
        return QRectF(left, bottom, right - left, top - bottom)

    def _chosen(self) -> None:
        x, y = self.across.currentIndex() + 1, self.up.currentIndex() + 1
        # A component against itself shows nothing, so choosing the other axis's component swaps the two.
        self.axes = (x, y) if x != y else (self.axes[1], self.axes[0])
        self._panel.arrange()


class ScorePanel(QWidget):
    """Two to four `views`."""

    def __init__(self, session: ViewSession) -> None:
        super().__init__()
        self.session, self.views = session, list[ScoreView]()
        self._model: PcaModel | None = None
        self._tool: Tool = "lasso"
        self._grid = QGridLayout()
        self._grid.setSpacing(4)
        self.notice = plain_label(wrap=True)
        self.notice.setAlignment(Qt.AlignmentFlag.AlignCenter)
        column(self, self.notice, self._grid)
        self.add_plot = new_action(self, "Add plot", self._add, tip="Show another pair of components")
        self._add()
        self._add()
        session.opened.connect(self.arrange)
        session.changed.connect(self._follow_model)
        session.found.connect(self._show_findings)
        session.brushed.connect(self._show_stroke)
        session.pointed.connect(self._point)

    def set_tool(self, tool: Tool) -> None:
        """Choose what the left button does in every plot."""
        self._tool = tool
        for view in self.views:
            view.box.set_tool(tool)

    def remove(self, view: ScoreView) -> None:
        """Close one plot."""
        self.views.remove(view)
        view.hide()
        view.deleteLater()
        self.arrange()

    def arrange(self) -> None:
        """Lay the plots out, and ask for their clouds."""
        model = self._model if self._model is not None and len(self._model.loadings) > 1 else None
        single = self.session.document is not None and self.session.document.cube.shape[0] == 1
        self.notice.setText("Score plots need two bands or more." if single else "No components yet.")
        self.notice.setVisible(model is None)
        self.add_plot.setEnabled(model is not None and len(self.views) < MAX_PLOTS)
        for place, view in enumerate(self.views):
            self._grid.addWidget(view, *divmod(place, 2))
            view.setVisible(model is not None)
            view.remove.setEnabled(len(self.views) > 2)
            if model is not None:
                view.offer(model)
        self.session.set_plots([view.axes for view in self.views] if model else [])

    def _add(self) -> None:
        axes = next(axes for axes in _DEFAULT_AXES if axes not in [view.axes for view in self.views])
        self.views.append(ScoreView(self, axes))
        self.set_tool(self._tool)
        self.arrange()

    def _follow_model(self) -> None:
        work = self.session.work
        if work.model is not self._model:
            self._model = work.model
            # A recipe opens on the plots that it was drawn in.
            if drawn := work.recipe.plots:
                wanted = dict.fromkeys([*drawn, *(view.axes for view in self.views)])
                for view, axes in zip(self.views, wanted, strict=False):
                    view.axes = axes
            self.arrange()

    def _show_findings(self) -> None:
        for view in self.views:
            view.show_findings()

    def _show_stroke(self, mask: Mask, colour: str) -> None:
        for view in self.views if self.isVisible() else []:
            view.show_stroke(mask, colour)

    def _point(self, excerpt: Excerpt | None, pixel: tuple[int, int]) -> None:
        model = self._model
        for view in self.views:
            scores = np.full((2, 1), np.nan)
            if excerpt is not None and model is not None and view.cloud is not None:
                values = excerpt.cube.data[list(model.bands), *pixel]
                evaluate(model.score_formula(view.axes), values[:, None], scores)
            view.marker.setVisible(bool(np.isfinite(scores).all()))
            if view.marker.isVisible():
                view.marker.setData(*scores)
