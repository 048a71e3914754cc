"""Small widgets and layouts that the panels share."""

from collections.abc import Sequence

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QLayout, QToolButton, QVBoxLayout, QWidget

from bandrig.window.banner import plain_label
from bandrig.window.colours import MUTED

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
