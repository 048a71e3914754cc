"""A user of the analysis window, who drives it by mouse and key events."""

from view_support import around
from window_support import LEFT, PATIENCE_MS, PLAIN, QApplication, Qt, QTest, colour_at, drag

from bandrig.analysis.formats.cubes import save_cube
from bandrig.window.colours import rgba

SHIFT, CONTROL = Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.ControlModifier


class User:
    """Does what a user would, and waits for the window to catch up."""

    def __init__(self, qt, view, folder):
        self.qt, self.view, self.session, self.folder = qt, view, view.session, folder
        self.image = view.image.pane.box

    def wait(self):
        self.qt.waitUntil(lambda: not self.view.busy, timeout=PATIENCE_MS)
        QApplication.processEvents()

    def open(self, cube, name="cube.h5", **opening):
        save_cube(cube, self.folder / name)
        self.view.open(self.folder / name, **opening)
        self.wait()
        return self.folder / name

    def press(self, key, modifiers=PLAIN):
        self.view.activateWindow()
        self.qt.waitUntil(self.view.isActiveWindow)
        QTest.keyClick(QApplication.focusWidget() or self.view, key, modifiers)
        self.wait()

    def lasso(self, *materials, plot=0, held=PLAIN, before_release=None):
        plot = self.view.scores.views[plot]
        drag(plot.box, around(self.session.work.model, plot.axes, *materials), held, before_release=before_release)
        self.wait()

    def keep(self, name):
        self.press("k")
        QTest.keyClicks(QApplication.focusWidget(), name)
        self.press(Qt.Key.Key_Return)

    def click_row(self, place, held=PLAIN, x=60):
        table = self.view.classes.table
        point = table.visualItemRect(table.topLevelItem(place)).center()
        point.setX(x)
        QTest.mouseClick(table.viewport(), LEFT, held, point)
        self.wait()

    def rows(self):
        table = self.view.classes.table
        return [[table.topLevelItem(n).text(m) for m in range(3)] for n in range(table.topLevelItemCount())]

    def painted(self, colour):
        """The stripes that show in this colour."""
        self.view.image.opacity.setValue(100)
        return {n for n in range(4) if colour_at(self.image, 20 * n + 10, 30) == rgba(colour)[:3]}

    def spot(self, name, left, top=10):
        drag(self.image, [(left, top), (left + 8, top), (left + 8, top + 10), (left, top + 10)])
        self.wait()
        self.keep(name)
        self.wait()


def cells(view):
    return [[view.topLevelItem(n).text(m) for m in range(view.columnCount())] for n in range(view.topLevelItemCount())]
