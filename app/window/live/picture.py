"""The picture. Only what is in sight is converted, and about as finely as the screen shows it."""

import math

import numpy as np
from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent

from bandrig.acquire.live.state import LiveFrame
from bandrig.analysis.frames.monitor import CLIPPED, Levels, display_bytes
from bandrig.drivers.interfaces import Frame
from bandrig.window.colours import BACKGROUND, BAD, TEXT, rgba
from bandrig.window.image_pane import ImagePane
from bandrig.window.live.stills import Still
from bandrig.window.theme import colour_table

_MARKING = np.vstack([colour_table("grey")[:CLIPPED], rgba(BAD)[:3]]).astype(np.uint8)


class LivePicture(ImagePane):
    """Shows a frame or a `Still`, under a caption that says which.

    Attributes:
        frames_painted: How many different frames have reached the screen.

    Signals:
        moved: The part in sight has changed.
    """

    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.caption, self.frames_painted = "", 0
        self._frame: tuple[LiveFrame, Levels] | None = None
        self._still: Still | None = None
        self._marks, self._captioned, self._unpainted = True, True, False
        self.box.sigRangeChanged.connect(self._range_changed)

    def show_frame(self, picture: LiveFrame, levels: Levels) -> None:
        """Show a frame. The zoom is kept unless its size changes."""
        self._frame, self._still, self._unpainted = (picture, levels), None, True
        self._show(picture.frame.shape)

    def show_still(self, still: Still | None) -> None:
        """Show a picture of a cube, or nothing."""
        self._frame, self._still = None, still
        self._show(still.shape if still else None)

    def set_caption(self, text: str) -> None:
        """The words in the top left corner."""
        if text != self.caption:
            self.caption = text
            self.viewport().update()

    def show_caption(self, shown: bool) -> None:
        """Choose whether those words cover the picture."""
        self._captioned = shown
        self.viewport().update()

    def mark_clipping(self, marks: bool) -> None:
        """Choose whether clipped pixels are coloured."""
        self._marks = marks
        self._draw()

    def in_sight(self, frame: Frame) -> Frame:
        """The part of a frame that the view shows."""
        return frame[self._sight(1)]

    def _show(self, shape: tuple[int, int] | None) -> None:
        if shape != self.image_shape:
            self.image_shape = shape
            self.fit()
        self._draw()

    def _sight(self, step: int) -> tuple[slice, slice]:
        """The rows and columns in sight. They start on multiples of `step`, so that panning does not shimmer."""
        (left, right), (top, bottom) = self.box.viewRange()
        rows, columns = (
            slice(max(math.floor(low / step) * step, 0), max(math.ceil(high), 0))
            for low, high in ((top, bottom), (left, right))
        )
        return rows, columns

    def _range_changed(self) -> None:
        if self._frame:
            self._draw()
        self.moved.emit()

    def _draw(self) -> None:
        table = _MARKING if self._marks else colour_table("grey")
        if self._frame is None:
            image, step = (self._still.image, self._still.step) if self._still else (None, 1)
            self.picture.show_values(image, None, table if image is not None and image.ndim == 2 else None, step)
            return
        picture, levels = self._frame
        step = max(round(self.pixels_per_point() / self.devicePixelRatioF()), 1)
        rows, columns = sight = self._sight(step)
        clipped = levels.clipped[sight] if self._marks and levels.clipped is not None else None
        shown = display_bytes(picture.frame[sight], picture.full_scale, step, clipped)
        self.picture.show_values(shown if shown.size else None, None, table, step, (columns.start, rows.start))

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        self.frames_painted += self._unpainted
        self._unpainted = False
        if self.caption and self._captioned:
            with QPainter(self.viewport()) as painter:
                metrics = painter.fontMetrics()
                text = metrics.elidedText(self.caption, Qt.TextElideMode.ElideMiddle, self.width() - 36)
                plate = QRectF(10, 10, metrics.horizontalAdvance(text) + 16, metrics.height() + 8)
                painter.fillRect(plate, QColor(*rgba(BACKGROUND, 0.75)))
                painter.setPen(QColor(TEXT))
                painter.drawText(plate, Qt.AlignmentFlag.AlignCenter, text)
