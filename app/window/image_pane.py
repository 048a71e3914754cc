"""A zoomable picture with overlays and a scale bar. Its coordinates are the full image's columns and rows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QGraphicsView

from bandrig.analysis.wording import unticked
from bandrig.report.scale_bar import scale_bar
from bandrig.window.colours import BACKGROUND, MUTED, TEXT, rgba
from bandrig.window.drawing import DrawingBox

Rgba = tuple[int, int, int, int]

_BAR_ROOM_PX, _MARGIN_PX = 140, 10
_CLOSEST_PX = 8


class Layer(pg.ImageItem):  # type: ignore[misc]
    """An array laid over a view, each element `step` units wide, from the (x, y) corner `origin`."""

    def __init__(self, box: pg.ViewBox, height: float) -> None:
        super().__init__(axisOrder="row-major")
        self.setZValue(height)
        box.addItem(self, ignoreBounds=True)

    def show_values(
        self,
        image: NDArray[Any] | None,
        levels: tuple[float, float] | None = None,
        table: NDArray[np.uint8] | None = None,
        step: float | tuple[float, float] = 1,
        origin: tuple[float, float] = (0, 0),
    ) -> None:
        """Show (row, column) values between `levels` through a colour table, or 8-bit (row, column, 3), or nothing."""
        if image is None:
            self.clear()
            return
        self.setImage(image, autoLevels=False, levels=levels, lut=table)
        self.setLookupTable(table)
        width, height = step if isinstance(step, tuple) else (step, step)
        self.setRect(QRectF(*origin, image.shape[1] * width, image.shape[0] * height))

    def show_labels(
        self,
        labels: NDArray[Any] | None,
        colours: Sequence[Rgba],
        step: float | tuple[float, float] = 1,
        origin: tuple[float, float] = (0, 0),
    ) -> None:
        """Show a bool or uint8 image. Zero is clear, and label n has `colours[n - 1]`."""
        table = np.zeros((256, 4), np.uint8)
        table[1 : len(colours) + 1] = np.reshape(colours, (-1, 4))
        self.show_values(None if labels is None else labels.view(np.uint8), None, table, step, origin)


class ImagePane(pg.GraphicsView):  # type: ignore[misc]
    """The wheel zooms, dragging pans and a double click fits. `box.set_tool` lets the left button draw instead.

    Attributes:
        box: The `DrawingBox`, with the signals of drawing and clicking.
        picture: The `Layer` of the image.
        overlay: The `Layer` above it.

    Signals:
        hovered: The (row, column) under the cursor, or None off the image.
    """

    hovered = Signal(object)

    def __init__(self) -> None:
        super().__init__(background=BACKGROUND)
        self.box = DrawingBox(lockAspect=True, invertY=True)
        self.setCentralItem(self.box)
        self.picture, self.overlay = Layer(self.box, 0), Layer(self.box, 10)
        self.image_shape: tuple[int, int] | None = None
        self._pixel_size_um: float | None = None
        self._notice = ""
        self._fitted = True
        self.setMinimumSize(240, 180)
        # The scale bar is painted over the scene, so a partial repaint would leave pieces of the old one.
        self.setViewportUpdateMode(self.ViewportUpdateMode.FullViewportUpdate)
        self.box.double_clicked.connect(self.fit)
        self.box.sigRangeChangedManually.connect(self._moved)
        self.scene().sigMouseMoved.connect(self._hover)

    def set_pixel_size(self, pixel_size_um: float | None) -> None:
        """The side of a full-size pixel on the object. With None, the scale bar counts pixels."""
        self._pixel_size_um = pixel_size_um
        self.viewport().update()

    def set_notice(self, text: str) -> None:
        """Words across the middle, such as why there is no picture."""
        self._notice = unticked(text)
        self.viewport().update()

    def fit(self) -> None:
        """Show the whole image, and keep it so while the pane is resized."""
        self._fitted = True
        if self.image_shape is not None:
            rows, columns = self.image_shape
            self.box.setLimits(minXRange=min(_CLOSEST_PX, columns), minYRange=min(_CLOSEST_PX, rows))
            self.box.setRange(QRectF(0, 0, columns, rows), padding=0.01)

    def zoom(self, factor: float) -> None:
        """Magnify about the centre."""
        self._fitted = False
        self.box.scaleBy((1 / factor, 1 / factor))

    def actual_size(self) -> None:
        """One screen pixel for each pixel of the image."""
        self.zoom(self.pixels_per_point())

    def pixels_per_point(self) -> float:
        """How many image pixels a point of the screen spans."""
        return float(self.box.viewRect().width() / max(self.box.width(), 1))

    def scale_bar(self) -> tuple[float, str]:
        """The bar's length on the screen, and its label."""
        length_px, label = scale_bar(_BAR_ROOM_PX * self.pixels_per_point(), self._pixel_size_um)
        return length_px / self.pixels_per_point(), label

    def pixel_at(self, x: float, y: float) -> tuple[int, int] | None:
        """The (row, column) at a point of the view, or None off the image."""
        rows, columns = self.image_shape or (0, 0)
        return (math.floor(y), math.floor(x)) if 0 <= y < rows and 0 <= x < columns else None

    def _moved(self) -> None:
        self._fitted = False

    def _hover(self, position: QPointF) -> None:
        point = self.box.mapSceneToView(position)
        self.hovered.emit(self.pixel_at(point.x(), point.y()))

    def close(self) -> bool:
        # pyqtgraph's own empties the scene under the Python objects that still use it, which can crash.
        return QGraphicsView.close(self)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self.hovered.emit(None)

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        # The base class resizes itself before this one's attributes exist.
        if getattr(self, "_fitted", False):
            self.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        with QPainter(self.viewport()) as painter:
            if self.image_shape is not None:
                self._paint_scale_bar(painter)
            painter.setPen(QColor(MUTED))
            painter.drawText(
                self.viewport().rect(), Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap, self._notice
            )

    def _paint_scale_bar(self, painter: QPainter) -> None:
        length, label = self.scale_bar()
        width = max(length, painter.fontMetrics().horizontalAdvance(label)) + 16
        height = painter.fontMetrics().height() + 14
        plate = QRectF(_MARGIN_PX, self.viewport().height() - _MARGIN_PX - height, width, height)
        painter.fillRect(plate, QColor(*rgba(BACKGROUND, 0.75)))
        painter.fillRect(QRectF(plate.center().x() - length / 2, plate.bottom() - 9, length, 4), QColor(TEXT))
        painter.setPen(QColor(TEXT))
        painter.drawText(plate.adjusted(0, 2, 0, 0), Qt.AlignmentFlag.AlignHCenter, label)
