"""A view that zooms and pans, in which the left button can draw an outline."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QPainterPath
from PySide6.QtWidgets import QGraphicsPathItem

from bandrig.window.colours import BACKGROUND, TEXT

Tool = Literal["pan", "lasso", "box"]

_LEAST_STEP_PX = 3


class Outline(QGraphicsPathItem):
    """Closed lines in a view: light dashes on a dark line, which show on any picture."""

    def __init__(self, box: pg.ViewBox) -> None:
        super().__init__()
        self._dashes = QGraphicsPathItem(self)
        self.setPen(pg.mkPen(BACKGROUND))
        self._dashes.setPen(pg.mkPen(TEXT, dash=[4, 3]))
        self.setZValue(100)
        box.addItem(self, ignoreBounds=True)

    def trace(self, polygons: Sequence[NDArray[np.float64]]) -> None:
        """Show these (vertex, 2) polygons."""
        path = QPainterPath()
        for polygon in polygons:
            path.addPath(pg.arrayToQPath(*np.vstack([polygon, polygon[:1]]).T))
        self.setPath(path)
        self._dashes.setPath(path)


class DrawingBox(pg.ViewBox):  # type: ignore[misc]
    """The wheel zooms, the right or middle button pans, and the left button uses `tool`.

    Signals:
        drawing: The (vertex, 2) outline so far and the keyboard modifiers at its start, after each move.
        drawn: The same, once the button is let go. A stroke that encloses nothing has fewer than three vertices.
        clicked: x and y of a left click.
        double_clicked: A double click, which by custom shows everything again.
    """

    drawing = Signal(object, object)
    drawn = Signal(object, object)
    clicked = Signal(float, float)
    double_clicked = Signal()

    def __init__(self, **options: Any) -> None:
        super().__init__(enableMenu=False, **options)
        self.tool: Tool = "pan"
        self._stroke: list[QPointF] = []
        self._modifiers = Qt.KeyboardModifier.NoModifier
        self._outline = Outline(self)

    def set_tool(self, tool: Tool) -> None:
        """Choose what dragging with the left button does."""
        self.tool = tool
        self.setCursor(Qt.CursorShape.OpenHandCursor if tool == "pan" else Qt.CursorShape.CrossCursor)

    @property
    def in_stroke(self) -> bool:
        """Whether an outline is being drawn."""
        return bool(self._stroke)

    def mouseClickEvent(self, event: Any) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            return
        event.accept()
        if event.double():
            self.double_clicked.emit()
        else:
            point = self.mapSceneToView(event.scenePos())
            self.clicked.emit(point.x(), point.y())

    def mouseDragEvent(self, event: Any, axis: int | None = None) -> None:
        event.accept()
        if self.tool == "pan" or event.button() != Qt.MouseButton.LeftButton:
            shift = self.mapSceneToView(event.lastScenePos()) - self.mapSceneToView(event.scenePos())
            self.translateBy(x=None if axis == 1 else shift.x(), y=None if axis == 0 else shift.y())
            return
        if event.isStart():
            self._stroke, self._modifiers = [self.mapSceneToView(event.buttonDownScenePos())], event.modifiers()
        moved = (self.mapViewToScene(self._stroke[-1]) - event.scenePos()).manhattanLength() >= _LEAST_STEP_PX
        if moved:
            self._stroke.append(self.mapSceneToView(event.scenePos()))
        points = self._stroke
        if self.tool == "box":
            first, last = points[0], points[-1]
            points = [first, QPointF(last.x(), first.y()), last, QPointF(first.x(), last.y())]
        outline = np.array([(point.x(), point.y()) for point in points])
        self._outline.trace([] if event.isFinish() else [outline])
        if event.isFinish():
            self._stroke = []
            self.drawn.emit(outline, self._modifiers)
        elif moved and len(points) >= 3:
            self.drawing.emit(outline, self._modifiers)
