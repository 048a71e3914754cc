"""What the window tests share. Where Qt cannot load, importing this skips the test file, with the reason.

So take Qt's own names from here, since an import of PySide6 would be sorted above this one.
"""

from contextlib import contextmanager
from pathlib import Path

import pytest

from bandrig.window.start import qt_problem

if problem := qt_problem():
    pytest.skip(problem, allow_module_level=True)

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QPushButton

LEFT, RIGHT = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton
PLAIN = Qt.KeyboardModifier.NoModifier
PATIENCE_MS = 60_000


def on_screen(box, x, y):
    """The viewport that shows a pyqtgraph ViewBox, and where in it a point of the view lies."""
    view = box.getViewWidget()
    return view.viewport(), view.mapFromScene(box.mapViewToScene(QPointF(x, y)))


def move(box, x, y):
    """Move the mouse to a point of the view."""
    _move(*on_screen(box, x, y), Qt.MouseButton.NoButton, PLAIN)


def _move(viewport, point, buttons, modifiers):
    places = QPointF(point), QPointF(viewport.mapToGlobal(point))
    QApplication.sendEvent(
        viewport, QMouseEvent(QEvent.Type.MouseMove, *places, Qt.MouseButton.NoButton, buttons, modifiers)
    )
    QApplication.processEvents()


def click(box, x, y):
    """Click a point of the view."""
    move(box, x, y)
    viewport, point = on_screen(box, x, y)
    QTest.mouseClick(viewport, LEFT, PLAIN, point)


def drag(box, points, modifiers=PLAIN, button=LEFT, before_release=None):
    """Press at the first (x, y) of the view, move through the rest and let go."""
    move(box, *points[0])
    viewport, path = box.getViewWidget().viewport(), [on_screen(box, *point)[1] for point in points]
    QTest.mousePress(viewport, button, modifiers, path[0])
    for point in path[1:]:
        _move(viewport, point, button, modifiers)
    if before_release:
        before_release()
    QTest.mouseRelease(viewport, button, modifiers, path[-1])
    QApplication.processEvents()


def scroll(box, x, y, notches):
    """Turn the wheel over a point of the view. Positive zooms in."""
    viewport, point = on_screen(box, x, y)
    places = QPointF(point), QPointF(viewport.mapToGlobal(point))
    turn = QPoint(), QPoint(0, 120 * notches), Qt.MouseButton.NoButton, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
    QApplication.sendEvent(viewport, QWheelEvent(*places, *turn))
    QApplication.processEvents()


def colour_at(box, x, y):
    """The (red, green, blue) that is painted at a point of the view."""
    viewport, point = on_screen(box, x, y)
    return viewport.grab().toImage().pixelColor(point).getRgb()[:3]


@contextmanager
def answering(*answers):
    """Answer the dialogs that the block opens, in turn: each with a button's text, or with a path to type."""
    left, unexpected, timer = list(answers), [], QTimer(interval=5)

    def answer():
        if (dialog := QApplication.activeModalWidget()) is None:
            return
        buttons = {button.text().replace("&", ""): button for button in dialog.findChildren(QPushButton)}
        given = left.pop(0) if left else None
        if isinstance(given, Path) and isinstance(dialog, QFileDialog):
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(given))
            dialog.accept()
        elif given in buttons:
            QTest.mouseClick(buttons[given], LEFT)
        else:
            unexpected.append((dialog.windowTitle(), list(buttons), given))
            dialog.reject()

    timer.timeout.connect(answer)
    timer.start()
    try:
        yield
    finally:
        timer.stop()
    assert not left and not unexpected
