"""Start Qt or say why it cannot start, run one window, and close it in order whatever ends the program."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any

from bandrig.analysis.errors import InputError
from bandrig.drivers.interrupts import ENDINGS

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication, QWidget

SYSTEM_LIBRARIES = (
    "On Debian or Ubuntu: apt install libegl1 libgl1 libglib2.0-0 libdbus-1-3 libfontconfig1 libxkbcommon-x11-0 "
    "libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0"
)
DISPLAY_REMEDY = "Run this on a desktop, or connect with `ssh -X`. The other commands need no display."
_ENDINGS = [signal.SIGINT, *ENDINGS]
_SIGNAL_POLL_MS = 100
_SWITCH_INTERVAL_S = 0.0005

_ending = threading.Event()


def ending() -> bool:
    """Whether the program is ending regardless. A `closeEvent` must then clean up without asking or refusing."""
    return _ending.is_set()


def qt_problem() -> str | None:
    """Why Qt cannot be imported here, with the remedy, or None where it can."""
    try:
        # PySide6 comes first, so that pyqtgraph takes it and not another binding that happens to be installed.
        import_module("PySide6.QtWidgets")
        import_module("pyqtgraph")
    except ModuleNotFoundError as error:
        return f"The window needs the gui extra ({error.name} is missing). Install it: pip install 'bandrig[gui]'"
    except ImportError as error:
        return f"The window needs system libraries that Qt cannot find ({error}). {SYSTEM_LIBRARIES}"
    return None


def application() -> "QApplication":
    """The themed Qt application, started if need be."""
    if problem := qt_problem():
        raise InputError(problem)
    from PySide6.QtWidgets import QApplication

    from bandrig.window.theme import apply_theme

    running = QApplication.instance()
    started = running if isinstance(running, QApplication) else _connect_to_display()
    apply_theme(started)
    return started


def _connect_to_display() -> "QApplication":
    from PySide6.QtCore import QtMsgType, qInstallMessageHandler
    from PySide6.QtWidgets import QApplication

    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise InputError(f"There is no display to open the window on. {DISPLAY_REMEDY}")
    said: list[str] = []

    def listen(kind: QtMsgType, context: object, text: str) -> None:
        said.append(text.strip())
        if kind == QtMsgType.QtFatalMsg:
            # Qt aborts as soon as this returns, so no exception can carry the message out. Nothing is open yet.
            cause = said[0].splitlines()[0]
            remedy = DISPLAY_REMEDY if "connect to display" in cause else SYSTEM_LIBRARIES
            print(f"bandrig: The window cannot open ({cause}). {remedy}", file=sys.stderr, flush=True)
            os._exit(2)

    previous = qInstallMessageHandler(listen)
    try:
        return QApplication(["bandrig"])
    finally:
        qInstallMessageHandler(previous)


def run_window(make: Callable[[], "QWidget"]) -> None:
    """Show the window that `make` builds, until it is closed. Import Qt modules inside `make`.

    Ctrl-C, SIGTERM and a closed terminal close the window with `ending()` true, then raise KeyboardInterrupt.
    """
    started = application()
    from pyqtgraph.util.garbage_collector import GarbageCollector
    from PySide6.QtCore import QTimer

    def end(number: int, frame: Any) -> None:
        _ending.set()

    # Python runs signal handlers only between its own instructions, and an idle event loop runs none.
    poll = QTimer(interval=_SIGNAL_POLL_MS)
    poll.timeout.connect(lambda: started.exit() if ending() else None)
    poll.start()
    # A Qt object that the cycle collector frees on a worker thread crashes the program, so collect on this one.
    collector = GarbageCollector()
    previous = {each: signal.signal(each, end) for each in _ENDINGS if signal.getsignal(each) != signal.SIG_IGN}
    # One repaint hands the interpreter's lock back and forth dozens of times. At the default interval, a worker that is
    # busy in Python would keep it for 5 ms each time.
    interval_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    window = None
    try:
        window = make()
        window.show()
        started.exec()
    finally:
        interrupted = ending()
        _ending.set()
        if window is not None and window.isVisible():
            window.close()
        _ending.clear()
        poll.stop()
        collector.timer.stop()
        gc.enable()
        sys.setswitchinterval(interval_s)
        for each, handler in previous.items():
            signal.signal(each, handler)
    if interrupted:
        raise KeyboardInterrupt
