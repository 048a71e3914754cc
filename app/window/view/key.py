"""The key under a picture."""

import html
from collections.abc import Iterator

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QWidget

from bandrig.report.pictures import colour_table
from bandrig.window.colours import MUTED, TEXT
from bandrig.window.view.pictures import Legend


class Key(QWidget):
    """What a picture's colours mean: its label, and a colour bar or swatches."""

    def __init__(self) -> None:
        super().__init__()
        self.legend: Legend | None = None
        self._line_px = self.fontMetrics().height() + 10
        self._fit()

    def describe(self, legend: Legend | None) -> None:
        """Show this legend, or none."""
        self.legend = legend
        self.setToolTip(
            html.escape(" · ".join([legend.label, *(text for text, _ in legend.swatches)])) if legend else ""
        )
        self._fit()
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (legend := self.legend) is None:
            return
        left, metrics = 8, self.fontMetrics()
        with QPainter(self) as painter:

            def write(text: str, colour: str = TEXT) -> None:
                nonlocal left
                painter.setPen(QColor(colour))
                painter.drawText(QRect(left, 0, self.width(), self._line_px), Qt.AlignmentFlag.AlignVCenter, text)
                left += metrics.horizontalAdvance(text) + 8

            def patch(width: int) -> QRect:
                nonlocal left
                left += width + 6
                return QRect(left - width - 6, self._line_px // 2 - 5, width, 10)

            room = self.width() - (260 if legend.colour_map else 16)
            write(metrics.elidedText(legend.label, Qt.TextElideMode.ElideRight, room), MUTED)
            if legend.colour_map:
                table = np.ascontiguousarray(colour_table(legend.colour_map))
                low, high = (f"{end:,.0f}" if 100 <= abs(end) < 1e6 else f"{end:.3g}" for end in legend.limits[0])
                write(low)
                painter.drawImage(patch(110), QImage(table.data, 256, 1, QImage.Format.Format_RGB888))
                write(high)
            for (text, colour), (line, left) in zip(legend.swatches, self._places(), strict=True):
                painter.resetTransform()
                painter.translate(0, line * metrics.height())
                painter.fillRect(patch(10), QColor(colour))
                write(metrics.elidedText(text, Qt.TextElideMode.ElideRight, self.width() - left))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _fit(self) -> None:
        lines = max((line for line, _ in self._places()), default=0)
        self.setFixedHeight(self._line_px + lines * self.fontMetrics().height())

    def _places(self) -> Iterator[tuple[int, int]]:
        """The line and the left end of each swatch. They go on in further lines, so that each keeps its name."""
        if self.legend is None:
            return
        width = self.fontMetrics().horizontalAdvance
        line, left = 0, 16 + width(self.legend.label) if self.legend.label else 8
        for text, _ in self.legend.swatches:
            if left > 8 and left + width(text) + 16 > self.width():
                line, left = line + 1, 8
            yield line, left
            left += width(text) + 26
