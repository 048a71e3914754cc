"""The histogram and the focus meter."""

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QVBoxLayout, QWidget

from bandrig.analysis.frames.monitor import BINS, Levels
from bandrig.window.colours import ACCENT, BACKGROUND, BAD, GOOD, MUTED, TEXT, rgba
from bandrig.window.live.parts import Note
from bandrig.window.theme import new_plot

LEAST_POWER = -3
AT_PEAK = 0.98


class Histogram(QWidget):
    """The frame's levels on a logarithmic scale, so that a small highlight shows, and how much of it clips."""

    def __init__(self) -> None:
        super().__init__()
        self.plot, self.clipped = new_plot("Level, counts", "Pixels, %"), Note()
        self.plot.setMinimumHeight(6 * self.fontMetrics().lineSpacing())
        self.plot.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        self.plot.setMouseEnabled(False, False)
        self.plot.setYRange(LEAST_POWER, 2, padding=0.04)
        self.plot.getAxis("left").setTicks([[(power, f"{10.0**power:g}") for power in (-2, 0, 2)]])
        self._curve = self.plot.plot(stepMode="center", fillLevel=LEAST_POWER, pen=ACCENT, brush=rgba(ACCENT, 0.4))
        self._full_scale = 0
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.plot, 1)
        layout.addWidget(self.clipped)
        self.clear()

    def set_full_scale(self, full_scale: int) -> None:
        """Span the camera's range."""
        if full_scale != self._full_scale:
            self._full_scale = full_scale
            self.plot.setXRange(0, full_scale * 1.08, padding=0.02)
            self.plot.getAxis("bottom").setTicks([[(at, str(at)) for at in (0, (full_scale + 1) // 2, full_scale)]])

    def show_levels(self, levels: Levels) -> None:
        """Show a frame's levels."""
        powers = np.log10(np.maximum(100 * levels.shares, 10.0**LEAST_POWER))
        self._curve.setData(np.linspace(0, self._full_scale, BINS + 1), powers)
        self._curve.show()
        percent = np.format_float_positional(100 * levels.clipped_share, 2, fractional=False, trim="-")
        self.clipped.say(
            *((f"⚠ {percent}% of pixels clip", BAD) if levels.clipped_share else ("No pixel clips", MUTED))
        )

    def clear(self) -> None:
        """Show no frame."""
        self._curve.hide()
        self.clipped.say(" ")


class FocusMeter(QWidget):
    """A bar for the sharpness now, and a mark for the best so far."""

    def __init__(self) -> None:
        super().__init__()
        self.value = self.peak = 0.0
        self.setFixedHeight(self.fontMetrics().height() + 30)
        self.setToolTip("The sharpness of the part in sight. Focus through the peak, then back to the mark.")

    def measure(self, value: float) -> None:
        """Show the next frame's sharpness."""
        self.value, self.peak = value, max(self.peak, value)
        self.update()

    def reset(self) -> None:
        """Forget the peak."""
        self.value = self.peak = 0.0
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        share, peak_x = self.value / (self.peak or 1), 0.92 * self.width()
        with QPainter(self) as painter:
            painter.fillRect(QRectF(0, 3, self.width(), 18), QColor(BACKGROUND))
            painter.fillRect(QRectF(0, 3, share * peak_x, 18), QColor(GOOD if share >= AT_PEAK else ACCENT))
            if self.peak:
                painter.fillRect(QRectF(peak_x - 1, 0, 3, 24), QColor(TEXT))
                text = f"{self.value:.2f}, or {share:.0%} of the peak {self.peak:.2f}"
                painter.drawText(self.rect().adjusted(0, 28, 0, 0), text)
