"""The key under a picture."""

import html

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from bandrig.report.pictures import colour_table
from bandrig.window.colours import MUTED, TEXT
from bandrig.window.view.pictures import Legend


class Key(QWidget):
    """What a picture's colours mean: its label, and a colour bar or swatches."""

    def __init__(self) -> None:
        super().__init__()
        self.legend: Legend | None = None
        self.setFixedHeight(self.fontMetrics().height() + 10)

    def describe(self, legend: Legend | None) -> None:
        """Show this legend, or none."""
        self.legend = legend
        self.setToolTip(
            html.escape(" · ".join([legend.label, *(text for text, _ in legend.swatches)])) if legend else ""
        )
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        if (legend := self.legend) is None:
            return
        left, metrics = 8, self.fontMetrics()
        with QPainter(self) as painter:

            def write(text: str, colour: str = TEXT) -> None:
                nonlocal left
                painter.setPen(QColor(colour))
                painter.drawText(self.rect().adjusted(left, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
                left += metrics.horizontalAdvance(text) + 8

            def patch(width: int) -> QRect:
                nonlocal left
                left += width + 6
                return QRect(left - width - 6, self.height() // 2 - 5, width, 10)

            room = self.width() - (260 if legend.colour_map else 16)
            write(metrics.elidedText(legend.label, Qt.TextElideMode.ElideRight, room), MUTED)
            if legend.colour_map:
                table = np.ascontiguousarray(colour_table(legend.colour_map))
                low, high = (f"{end:,.0f}" if 100 <= abs(end) < 1e6 else f"{end:.3g}" for end in legend.limits[0])
                write(low)
                painter.drawImage(patch(110), QImage(table.data, 256, 1, QImage.Format.Format_RGB888))
                write(high)
            # Long names give way, so that every colour has its word.
            spare = (self.width() - left) // max(len(legend.swatches), 1) - 24
            crowded = sum(metrics.horizontalAdvance(text) + 24 for text, _ in legend.swatches) > self.width() - left
            for text, colour in legend.swatches:
                painter.fillRect(patch(10), QColor(colour))
                write(metrics.elidedText(text, Qt.TextElideMode.ElideRight, max(spare, 36)) if crowded else text)
