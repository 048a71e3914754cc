"""The bar of menus, drawing tools and ways to combine strokes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import get_args

from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QInputDialog, QMenu, QMessageBox, QToolBar, QToolButton, QWidget

from bandrig.analysis.multivariate.clustering import MAX_ASKED
from bandrig.analysis.multivariate.pretreatment import StepName
from bandrig.window.drawing import Tool
from bandrig.window.theme import new_action
from bandrig.window.view.document import ComponentOptions
from bandrig.window.view.files import Files
from bandrig.window.view.session import ViewSession
from bandrig.window.view.work import Operation

_TOOLS: dict[Tool, tuple[str, str, str]] = {
    "lasso": ("Lasso", "L", "Draw freehand, in a score plot or in the image"),
    "box": ("Box", "B", "Draw a rectangle"),
    "pan": ("Pan", "P", "Drag to move. The right button always does"),
}
_OPERATIONS: dict[Operation | None, tuple[str, str, str]] = {
    None: ("New", "N", "Each stroke is a new selection"),
    "union": ("Add", "A", "Strokes add to the current class or selection. Or hold Shift"),
    "intersection": ("Intersect", "I", "Strokes keep only what they enclose. Or hold Ctrl"),
    "difference": ("Subtract", "S", "Strokes take away what they enclose. Or hold Ctrl and Shift"),
}
_HELP = """<table cellspacing=5>
<tr><td><b>Drag in a score plot</b><td>Light those pixels in the image
<tr><td><b>Drag in the image</b><td>Light that region in the plots
<tr><td><b>with Shift, Ctrl, or both</b><td>Add, intersect, subtract
<tr><td><b>Wheel, right drag, double click</b><td>Zoom, pan, show all
<tr><td><b>K, F2, Del</b><td>Keep the selection as a class or the region as a spot, rename, delete
<tr><td><b>Esc</b><td>Drop the selection and the region
<tr><td><b>R</b><td>Regress the current class, calibrated on the region
<tr><td><b>C, M, U</b><td>Classify from the spots, match with a library, unmix
<tr><td><b>1 to 9, 0</b><td>Choose the picture
<tr><td><b>[ and ]</b><td>Previous and next band or component
<tr><td><b>O, F, + and −</b><td>Overlay on or off, fit, zoom
<tr><td><b>L, B, P</b><td>Lasso, box, pan
<tr><td><b>N, A, I, S</b><td>New, add, intersect, subtract
<tr><td><b>Ctrl+Z, Ctrl+Shift+Z</b><td>Undo, redo
<tr><td><b>Ctrl+O, L, S, E</b><td>Open a cube, load and save a recipe, export masks
</table>"""


class Toolbar(QToolBar):
    """Its shortcuts belong to `owner`, so they rest while that is a hidden tab."""

    def __init__(
        self,
        owner: QWidget,
        session: ViewSession,
        files: Files,
        set_tool: Callable[[Tool], None],
        last: Sequence[QAction],
    ) -> None:
        super().__init__()
        self._session, self._files = session, files
        # Every button must show on a screen of 1920 pixels at a scale of two.
        self.setStyleSheet("QToolBar { spacing: 0; } QToolButton { padding: 3px 1px; }")
        self.scaled = new_action(owner, "Z-scale the bands", self._scale)
        self.scaled.setCheckable(True)
        self.bands = new_action(owner, "Choose bands…", self._choose_bands)
        self.pretreat = new_action(owner, "Pretreatment…", self._choose_pretreatment)
        self.to_region = new_action(owner, "Fit to the image region", lambda: self._fit(session.how, True))
        self.to_whole = new_action(owner, "Fit to the whole image", lambda: self._fit(session.how))
        self.automatic = new_action(owner, "Find classes…", self._find, tip="A first segmentation by k-means")
        self.undo = new_action(owner, "Undo", session.undo, "Ctrl+Z")
        self.redo = new_action(owner, "Redo", session.redo, "Ctrl+Shift+Z")
        self.redo.setShortcuts([self.redo.shortcut(), QKeySequence("Ctrl+Y")])
        self.deselect = new_action(owner, "Deselect", session.deselect, "Esc", "Drop the selection and the region")

        recipes, calibrations = [files.load, files.save, files.save_as], [files.calibrate, files.uncalibrate]
        self._menu(
            "File", [files.open_cube, files.open_folder], recipes, [files.spots_in, files.spots_out], calibrations
        )
        self._menu("Export", [files.masks, files.materials, files.spectra, files.pictures, files.model])
        self._menu(
            "Components", [self.scaled, self.bands, self.pretreat], [self.to_region, self.to_whole], [self.automatic]
        )
        self._group([self.undo, self.redo])
        self._exclusive(
            [new_action(owner, text, partial(set_tool, tool), *rest) for tool, (text, *rest) in _TOOLS.items()]
        )
        self._exclusive(
            [
                new_action(owner, text, partial(self._operate, each), *rest)
                for each, (text, *rest) in _OPERATIONS.items()
            ]
        )
        self._group([self.deselect, *last])
        self._group([new_action(owner, "Help", lambda: QMessageBox.about(owner, "Mouse and keys", _HELP), "F1")])
        session.changed.connect(self._enable)
        self._enable()

    def _menu(self, title: str, *sections: Sequence[QAction]) -> None:
        menu, button = QMenu(self), QToolButton()
        for section in sections:
            menu.addActions(section)
            menu.addSeparator()
        button.setText(f"{title} ▾")
        button.setStyleSheet("QToolButton::menu-indicator { image: none; }")
        button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        button.setMenu(menu)
        self.addWidget(button)

    def _group(self, actions: Sequence[QAction]) -> None:
        self.addSeparator()
        self.addActions(actions)

    def _exclusive(self, actions: Sequence[QAction]) -> None:
        group = QActionGroup(self)
        for action in actions:
            action.setCheckable(True)
            group.addAction(action)
        actions[0].setChecked(True)
        self._group(actions)

    def _operate(self, operation: Operation | None) -> None:
        self._session.operation = operation

    def _enable(self) -> None:
        session = self._session
        self.undo.setEnabled(session.history.can_undo)
        self.redo.setEnabled(session.history.can_redo)
        self.deselect.setEnabled(session.work.selection is not None or session.region is not None)
        self.automatic.setEnabled(session.work.model is not None)
        self.to_region.setEnabled(session.region is not None)
        for action in (self.scaled, self.bands, self.pretreat, self.to_whole):
            action.setEnabled(session.document is not None)
        self.scaled.setChecked(session.how.scale)

    def _fit(self, how: ComponentOptions, to_region: bool = False) -> None:
        if self._files.may_lose_classes():
            self._session.fit(how, to_region)
        self._enable()

    def _scale(self) -> None:
        self._fit(replace(self._session.how, scale=self.scaled.isChecked()))

    def _choose_bands(self) -> None:
        how, question = self._session.how, "Names, wavelengths or numbers, as 1-3,6 or 450-700nm. Empty for all."
        text, agreed = QInputDialog.getText(
            self, "Bands of the components", question, text=", ".join(map(str, how.bands or ()))
        )
        if agreed:
            self._fit(replace(how, bands=text.strip() or None))

    def _choose_pretreatment(self) -> None:
        how, question = self._session.how, "Choose a step, or type several with commas, as absorbance,derivative."
        choices = list(dict.fromkeys([",".join(how.pretreat or ["none"]), "none", *get_args(StepName)]))
        text, agreed = QInputDialog.getItem(self, "Pretreatment of the spectra", question, choices)
        if agreed:
            self._fit(replace(how, pretreat=text))

    def _find(self) -> None:
        counts = ["As many as the data suggest", *map(str, range(2, MAX_ASKED + 1))]
        count, agreed = QInputDialog.getItem(self, "Find classes", "How many classes?", counts, editable=False)
        if agreed and self._files.may_lose_classes():
            self._session.find_classes(int(count) if count.isdigit() else None)
