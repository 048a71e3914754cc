"""Small widgets and layouts that the panels share."""

from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QAction, QColor, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QBoxLayout, QComboBox, QHBoxLayout, QLabel, QLayout, QToolButton, QVBoxLayout, QWidget

from bandrig.window.banner import plain_label
from bandrig.window.colours import MUTED, TEXT
from bandrig.window.theme import colour_table
from bandrig.window.view.pictures import Legend

Part = QWidget | QLayout | QAction | None


def muted_label() -> QLabel:
    """A caption, whose text never widens the window."""
    label = plain_label()
    label.setStyleSheet(f"color: {MUTED}")
    label.setMinimumWidth(1)
    return label


def button_for(action: QAction) -> QToolButton:
    """A button that follows an action."""
    button = QToolButton()
    button.setDefaultAction(action)
    return button


def _filled(layout: QBoxLayout, parts: Sequence[Part], growing: Part) -> None:
    for part in parts:
        stretch = int(part is growing)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QLayout):
            layout.addLayout(part, stretch)
        elif isinstance(part, QAction):
            layout.addWidget(button_for(part))
        else:
            layout.addWidget(part, stretch)


def row(*parts: Part, growing: Part = None) -> QHBoxLayout:
    """A bar of widgets. An action becomes a button, and None takes up the slack."""
    layout = QHBoxLayout()
    layout.setContentsMargins(6, 3, 6, 3)
    layout.setSpacing(4)
    _filled(layout, parts, growing)
    return layout


def column(owner: QWidget, *parts: Part, growing: Part = None) -> QVBoxLayout:
    """Fill `owner` from the top down, with no margins."""
    layout = QVBoxLayout(owner)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    _filled(layout, parts, growing)
    return layout


def new_choice(tip: str, chosen: Callable[[], object], items: Sequence[str] = (), letters: int = 0) -> QComboBox:
    """A drop-down list that calls `chosen` on the user's choices alone. It asks room for `letters` at least."""
    box = QComboBox()
    box.setToolTip(tip)
    box.addItems(list(items))
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
    box.setMinimumContentsLength(letters)
    # Long names give way, so that they never widen the window.
    box.setMinimumWidth(48)
    # With the focus it would take the letters that are shortcuts.
    box.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    box.activated.connect(lambda: chosen())
    return box


def refill(box: QComboBox, items: Sequence[str], index: int) -> None:
    """Give a drop-down list these items, and choose one."""
    if [box.itemText(each) for each in range(box.count())] != list(items):
        box.clear()
        box.addItems(list(items))
    box.setCurrentIndex(index)


class Key(QWidget):
    """What a picture's colours mean: its label, and a colour bar or swatches."""

    def __init__(self) -> None:
        super().__init__()
        self.legend: Legend | None = None
        self.setFixedHeight(self.fontMetrics().height() + 10)

    def describe(self, legend: Legend | None) -> None:
        """Show this legend, or none."""
        self.legend = legend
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
            for text, colour in legend.swatches:
                painter.fillRect(patch(10), QColor(colour))
                write(text)
