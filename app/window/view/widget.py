"""The analysis window, which also serves as a tab of another."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QSplitter, QTabWidget, QWidget

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate.stored import stored_kind
from bandrig.window.banner import Banner
from bandrig.window.drawing import Tool
from bandrig.window.theme import fit_to_screen
from bandrig.window.view.class_panel import ClassPanel
from bandrig.window.view.curves import LoadingsPanel, SpectrumPanel
from bandrig.window.view.document import ComponentOptions
from bandrig.window.view.files import Files
from bandrig.window.view.image_panel import ImagePanel
from bandrig.window.view.materials_panel import MaterialsPanel
from bandrig.window.view.parts import button_for, column
from bandrig.window.view.pictures import DISTANCE, PREDICTION, PREDICTION_ERROR
from bandrig.window.view.regression_panel import RegressionPanel
from bandrig.window.view.score_panel import ScorePanel
from bandrig.window.view.session import ViewSession
from bandrig.window.view.status import Status
from bandrig.window.view.toolbar import Toolbar


def _split(orientation: Qt.Orientation, shares: Mapping[QWidget, int]) -> QSplitter:
    splitter = QSplitter(orientation, childrenCollapsible=False)
    for widget in shares:
        splitter.addWidget(widget)
    # Sizes far above the real ones are taken as proportions.
    splitter.setSizes([1000 * share for share in shares.values()])
    return splitter


class CubeView(QWidget):
    """Linked image, score plots, classes, spots, spectra, materials and regression.

    `show()` it as a window, or add it to a tab widget. A host calls `close()` from its own `closeEvent`: that asks
    about unsaved classes, returns False if the user stays, and otherwise stops the threads.
    """

    def __init__(self, path: PathLike | None = None, **opening: Any) -> None:
        super().__init__()
        session = self.session = ViewSession(self)
        self.banner, self.status = Banner(), Status(session)
        self.image, self.scores, self.loadings = ImagePanel(session), ScorePanel(session), LoadingsPanel(session)
        self.classes, self.spectra, self.regression = (
            ClassPanel(session),
            SpectrumPanel(session),
            RegressionPanel(session),
        )
        self.materials = MaterialsPanel(session)
        self.files = Files(self, session, self._figures)
        # A panel's shortcut would rest while its tab is hidden.
        self.addActions([self.regression.run, self.materials.classify, self.materials.match, self.materials.unmix])
        self.toolbar = Toolbar(self, session, self.files, self.set_tool, [self.regression.run])

        self.tabs = QTabWidget(documentMode=True)
        for panel, title in {
            self.scores: "Score plots",
            self.loadings: "Loadings",
            self.materials: "Materials",
            self.regression: "Regression",
        }.items():
            self.tabs.addTab(panel, title)
        self.tabs.setCornerWidget(add_plot := button_for(self.scores.add_plot))
        self.tabs.currentChanged.connect(lambda index: add_plot.setVisible(index == 0))
        below = _split(Qt.Orientation.Horizontal, {self.classes: 45, self.spectra: 55})
        beside = _split(Qt.Orientation.Vertical, {self.tabs: 62, below: 38})
        body = _split(Qt.Orientation.Horizontal, {self.image: 43, beside: 57})
        column(self, self.toolbar, self.banner, body, self.status, growing=body)

        session.failed.connect(self.banner.error)
        session.warned.connect(self.banner.add_warning)
        session.opened.connect(self._start)
        session.changed.connect(self._title)
        self.regression.fitted_anew.connect(self._show_regression)
        self.regression.chosen.connect(self._show_prediction)
        self.materials.ready.connect(self._show_materials)
        self.setAcceptDrops(True)
        self.set_tool("lasso")
        self._start()
        self._title()
        fit_to_screen(self)
        if path is not None:
            self.open(path, **opening)

    @property
    def busy(self) -> bool:
        """Whether anything is still being read or worked out."""
        return self.session.busy or self.image.settling.isActive()

    def open(
        self,
        path: PathLike,
        *,
        reading: Mapping[str, Any] | None = None,
        recipe: Path | None = None,
        calibration: Path | None = None,
        how: ComponentOptions | None = None,
        spots: Path | None = None,
    ) -> bool:
        """Start to open a cube, with `open_cube`'s keywords as `reading`. Returns False if the user stays instead."""
        if agreed := self.files.may_lose_all():
            self.session.open(Path(path), reading, recipe, calibration, how, spots)
        return agreed

    def release(self) -> bool:
        """Close the cube, so that its file can be written, and wait for that. Returns False if the user stays."""
        if agreed := self.files.may_close():
            self.session.release()
        return agreed

    def set_tool(self, tool: Tool) -> None:
        """Choose what the left button does in the image and the score plots."""
        self.image.pane.box.set_tool(tool)
        self.scores.set_tool(tool)

    def _figures(self, folder: Path) -> Callable[[], object]:
        from bandrig.window.view.figures import export_figures

        session, image, fitted = self.session, self.image, self.regression.fitted
        assert session.document is not None
        opacity = image.opacity.value() / 100 * image.overlay.isChecked()
        shown = session.findings, image.picture, opacity, fitted.regression if fitted else None
        return partial(export_figures, folder, session.document, *shown)

    def _start(self) -> None:
        self.banner.clear()
        self.image.overlay.setChecked(True)
        self.tabs.setCurrentWidget(self.scores)
        self.tabs.setTabEnabled(self.tabs.indexOf(self.regression), False)

    def _title(self) -> None:
        document, history = self.session.document, self.session.history
        unsaved = " (unsaved classes)" if history.unsaved else " (unsaved spots)" * history.unsaved_spots
        name = f"{document.path.name}{unsaved} – " if document else ""
        self.setWindowTitle(f"{name}bandrig view")

    def _show_regression(self) -> None:
        self.tabs.setTabEnabled(self.tabs.indexOf(self.regression), True)
        self.tabs.setCurrentWidget(self.regression)
        # The class would cover the very pixels whose prediction matters most.
        self.image.overlay.setChecked(False)

    def _show_materials(self, kind: str) -> None:
        self.tabs.setCurrentWidget(self.materials)
        self.image.overlay.setChecked(False)
        self.image.choose(kind)

    def _show_prediction(self) -> None:
        if self.image.kind.currentText() not in (PREDICTION_ERROR, DISTANCE):
            self.image.choose(PREDICTION)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        path = next(Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile())
        if path.suffix.lower() not in (".yaml", ".yml"):
            self.open(path)
            return
        try:
            (self.files.load_spots if stored_kind(path) == "spots" else self.files.load_recipe)(path)
        except InputError as error:
            self.banner.error(str(error))

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.files.may_close())
        if event.isAccepted():
            self.session.close()
