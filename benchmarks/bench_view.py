"""The analysis window, driven by mouse events at 1920 × 1080. It runs offscreen unless QT_QPA_PLATFORM is set."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import CUBE_SHAPES, Row, synthetic_cube

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.native import create_hdf5, write_description
from bandrig.window.start import run_window

LASSO_LIMIT_S = 0.05
STALL_LIMIT_S = 0.1
"""The longest pause that still feels immediate."""
MOVES = 120


def _write_cube(path, repeats):
    """The medium cube, repeated down and across."""
    tile = synthetic_cube(CUBE_SHAPES["medium"])
    bands, rows, columns = tile.shape
    with create_hdf5(path, "cube") as file:
        data = file.create_dataset("cube", (bands, rows * repeats, columns * repeats), tile.dtype)
        for band in range(bands):
            data[band] = np.tile(tile[band], (repeats, repeats))
        write_description(file, Cube(data, np.linspace(400, 700, bands), quantity="counts"))
    return path


def _longest_stall_s(view, path):
    """Open a cube, and return the longest gap between the ticks of a 2 ms timer until all is shown."""
    from PySide6.QtCore import QEventLoop, Qt, QTimer

    ticks, loop, timer = [time.perf_counter()], QEventLoop(), QTimer(interval=2, timerType=Qt.TimerType.PreciseTimer)

    def tick():
        ticks.append(time.perf_counter())
        if view.busy:
            idle.clear()
        idle.append(None)
        # A few more ticks take in the last repaint.
        if len(idle) > 10:
            loop.quit()

    idle = []
    timer.timeout.connect(tick)
    timer.start()
    view.open(path)
    loop.exec()
    timer.stop()
    assert view.session.findings.clouds and not view.banner.text, view.banner.text
    return float(np.diff(ticks).max())


def _stroke_times_s(view, box, centre, radii):
    """Draw an ellipse, and time each move from the mouse event until the whole window is painted."""
    from PySide6.QtCore import QEvent, QPointF, Qt
    from PySide6.QtGui import QMouseEvent
    from PySide6.QtWidgets import QApplication

    pane, left, none = box.getViewWidget(), Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    updates, times = [], []
    view.session.brushed.connect(lambda mask: updates.append(None))

    def send(kind, angle, button, buttons):
        place = np.add(centre, np.multiply(radii, (np.cos(angle), np.sin(angle))))
        point = QPointF(pane.mapFromScene(box.mapViewToScene(QPointF(*place))))
        event = QMouseEvent(kind, point, pane.mapToGlobal(point), button, buttons, Qt.KeyboardModifier.NoModifier)
        QApplication.sendEvent(pane.viewport(), event)
        # A scene passes its changes to its view in one turn of the loop, and the view paints in the next.
        for _ in range(3):
            QApplication.processEvents()

    send(QEvent.Type.MouseMove, 0, none, none)
    send(QEvent.Type.MouseButtonPress, 0, left, left)
    for angle in np.linspace(0, 2 * np.pi, MOVES)[1:]:
        time.sleep(0.012)
        before, start = len(updates), time.perf_counter()
        send(QEvent.Type.MouseMove, angle, none, left)
        if len(updates) > before:
            times.append(time.perf_counter() - start)
    send(QEvent.Type.MouseButtonRelease, 0, left, none)
    while view.busy:
        time.sleep(0.005)
        QApplication.processEvents()
    assert len(times) > 0.9 * MOVES
    return times


def _measure(view, folder):
    stall_s = _longest_stall_s(view, _write_cube(folder / "large.h5", 4))
    yield Row("Window: longest stall while opening 16 × 8192²", "The limit", stall_s, STALL_LIMIT_S, 1)
    _longest_stall_s(view, _write_cube(folder / "medium.h5", 1))
    plot = view.scores.views[0]
    spreads = 1.5 * np.sqrt(view.session.work.model.variance[:2])
    for job, stroke in {
        "a lasso in a score plot": (plot.box, (0, 0), spreads),
        "a lasso in the image": (view.image.pane.box, (1024, 1024), (800, 800)),
    }.items():
        slow_s = float(np.percentile(_stroke_times_s(view, *stroke), 95))
        yield Row(f"Window: {job}, 4.2 Mpx, 95th percentile of updates", "The limit", slow_s, LASSO_LIMIT_S, 1)


def rows():
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    found = []

    def make():
        from PySide6.QtCore import QTimer

        from bandrig.window.view.widget import CubeView

        def measure():
            try:
                with tempfile.TemporaryDirectory() as folder:
                    found.extend(_measure(view, Path(folder)))
            finally:
                view.close()

        view = CubeView()
        view.resize(1920, 1080)
        QTimer.singleShot(100, measure)
        return view

    run_window(make)
    assert len(found) == 3
    yield from found
