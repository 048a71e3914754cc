"""Small widgets and layouts that the operator's panels share."""

from collections.abc import Callable

from PySide6.QtCore import QLocale, Qt
from PySide6.QtGui import QValidator
from PySide6.QtWidgets import (
    QDoubleSpinBox,
    QFrame,
    QHBoxLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from bandrig.analysis.wording import unticked
from bandrig.window.colours import ACCENT, BACKGROUND, MUTED, RAISED, TEXT, WARNING
from bandrig.window.theme import new_action

BUTTON_STYLE = f"""
Button[leading="true"]:enabled {{
    background: {ACCENT}; color: {BACKGROUND}; font-weight: bold; border: 0; border-radius: 3px; padding: 3px 10px;
}}
Button:checked {{
    background: {WARNING}; color: {BACKGROUND}; font-weight: bold; border: 0; border-radius: 3px; padding: 3px 10px;
}}
QProgressBar {{ border: 0; background: {RAISED}; }}
QProgressBar::chunk {{ background: {ACCENT}; }}
"""


class Button(QPushButton):
    """A button that a key also presses. It never takes the focus, so that no stray space bar lights the object."""

    def __init__(self, text: str, slot: Callable[[], object], key: str = "", tip: str = "") -> None:
        super().__init__(text)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.clicked.connect(lambda: slot())
        action = new_action(self, text, self.click, key, tip)
        action.setAutoRepeat(False)
        self.setToolTip(action.toolTip())
        self.setMinimumHeight(round(1.7 * self.fontMetrics().height()))

    def lead(self, leading: bool) -> None:
        """Make it stand out as the next step, or not."""
        if bool(self.property("leading")) != leading:
            self.setProperty("leading", leading)
            self.style().polish(self)
            self.updateGeometry()


class NumberBox(QDoubleSpinBox):
    """A number with its unit. It takes a comma for the decimal point, where Qt would drop it and read 3,5 as 35."""

    def __init__(self, unit: str) -> None:
        super().__init__(suffix=f" {unit}", decimals=3)
        self.setLocale(QLocale.c())

    def validate(self, text: str, position: int) -> tuple[QValidator.State, str, int]:
        return super().validate(text.replace(",", "."), position)


class Note(QLabel):
    """Plain text in a colour, which wraps and never widens its panel."""

    def __init__(self, text: str = "", colour: str = TEXT, size: float = 1.0, bold: bool = False) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        font = self.font()
        font.setPointSizeF(font.pointSizeF() * size)
        font.setBold(bold)
        self.setFont(font)
        policy = self.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        self.setSizePolicy(policy)
        self._colour = ""
        self.say(text, colour)

    def say(self, text: str, colour: str = TEXT) -> None:
        """Change the text."""
        self.setText(unticked(text))
        if colour != self._colour:
            self._colour = colour
            self.setStyleSheet(f"color: {colour}")


def heading(text: str) -> Note:
    """The title of a group of controls."""
    note = Note(text.upper(), MUTED, 0.9, bold=True)
    note.setContentsMargins(0, note.fontMetrics().height() // 2, 0, 0)
    return note


def beside(*widgets: QWidget, growing: QWidget | None = None) -> QHBoxLayout:
    """Widgets in a row. They share its width equally, unless one is `growing`."""
    layout = QHBoxLayout()
    for widget in widgets:
        layout.addWidget(widget, int(growing in (widget, None)))
    return layout


def fill_panel(
    panel: QWidget, letters: int, *parts: QWidget | QLayout, growing: tuple[QWidget, ...] = ()
) -> QVBoxLayout:
    """Fill a side panel from the top down. Its width follows the font."""
    panel.setFixedWidth(letters * panel.fontMetrics().horizontalAdvance("0"))
    layout = QVBoxLayout(panel)
    layout.setContentsMargins(10, 4, 10, 6)
    layout.setSpacing(panel.fontMetrics().height() // 4)
    for part in parts:
        if isinstance(part, QLayout):
            layout.addLayout(part)
        else:
            layout.addWidget(part, int(part in growing))
    for part in growing:
        # These give way before the panel has to scroll.
        part.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Ignored)
        part.setMinimumHeight(max(part.minimumSizeHint().height(), 5 * panel.fontMetrics().lineSpacing()))
    layout.addStretch()
    return layout


def scrolling(panel: QWidget) -> QScrollArea:
    """A side panel that scrolls where the screen is too low for it, as at a scale of 2."""
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setFixedWidth(panel.maximumWidth())
    panel.setMinimumWidth(0)
    panel.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(panel)
    return area
