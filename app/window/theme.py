"""One look for every window: the palette, labelled plots and a size that fits the screen."""

import html
from collections.abc import Callable

import pyqtgraph as pg
from PySide6.QtGui import QAction, QColor, QKeySequence, QPalette
from PySide6.QtWidgets import QApplication, QWidget

from bandrig.report.pictures import colour_table as colour_table
from bandrig.window.colours import ACCENT, BACKGROUND, LINE, MUTED, PANEL, RAISED, TEXT

ROOMY_PX = 1360

_STYLE_SHEET = f"""
QToolBar {{ border: 0; spacing: 4px; padding: 2px; background: {PANEL}; }}
QToolButton {{ padding: 3px 7px; border: 1px solid transparent; border-radius: 3px; }}
QToolButton:hover {{ background: {RAISED}; }}
QToolButton:checked {{ background: {RAISED}; border-color: {ACCENT}; }}
QToolTip {{ color: {TEXT}; background: {RAISED}; border: 1px solid {LINE}; }}
QSplitter::handle {{ background: {PANEL}; }}
QStatusBar::item {{ border: 0; }}
"""


def apply_theme(application: QApplication) -> None:
    """Give the application and pyqtgraph the dark, neutral theme."""
    if application.styleSheet() == _STYLE_SHEET:
        return
    role = QPalette.ColorRole
    palette = QPalette(QColor(RAISED), QColor(PANEL))
    for colour, roles in {
        TEXT: (role.WindowText, role.Text, role.ButtonText),
        BACKGROUND: (role.Base, role.HighlightedText),
        PANEL: (role.AlternateBase,),
        ACCENT: (role.Highlight, role.Link, role.Accent),
        MUTED: (role.PlaceholderText,),
    }.items():
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor("#777777"))
    # At a scale of 2, a full HD screen is 960 points wide. Smaller letters are then still large, and leave room.
    font, room = application.font(), application.primaryScreen().availableGeometry().width() / ROOMY_PX
    if application.primaryScreen().devicePixelRatio() > 1 > room:
        font.setPointSizeF(font.pointSizeF() * max(room, 0.7))
        application.setFont(font)
    application.setStyle("Fusion")
    application.setPalette(palette)
    application.setStyleSheet(_STYLE_SHEET)
    pg.setConfigOptions(background=BACKGROUND, foreground=MUTED, imageAxisOrder="row-major")


def new_plot(x_label: str, y_label: str, box: pg.ViewBox | None = None) -> pg.PlotWidget:
    """A plot with labelled axes, which never rescales their units and has no menu of pyqtgraph's own."""
    plot = pg.PlotWidget(viewBox=box, enableMenu=False)
    plot.hideButtons()
    plot.getPlotItem().setContentsMargins(2, 6, 8, 2)
    for side in ("bottom", "left"):
        plot.getAxis(side).enableAutoSIPrefix(False)
    label_axes(plot, x_label, y_label)
    return plot


def label_axes(plot: pg.PlotWidget, x_label: str, y_label: str) -> None:
    """Label both axes with plain text."""
    plot.setLabel("bottom", html.escape(x_label))
    plot.setLabel("left", html.escape(y_label))


def new_action(owner: QWidget, text: str, slot: Callable[[], object], shortcut: str = "", tip: str = "") -> QAction:
    """An action whose shortcut works while `owner` is shown, and whose tooltip names the shortcut."""
    action = QAction(text, owner)
    action.setShortcut(QKeySequence(shortcut))
    keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
    action.setToolTip((tip or text.replace("&", "")) + (f" ({keys})" if keys else ""))
    action.triggered.connect(lambda: slot())
    owner.addAction(action)
    return action


def fit_to_screen(window: QWidget) -> None:
    """Size a window to most of its screen, leaving room for the frame."""
    room = window.screen().availableGeometry()
    window.resize(min(room.width() - 16, 1840), min(room.height() - 48, 1040))
    window.move(room.topLeft())
