"""A last step before Qt ends the process, as it does without unwinding when the display or `ssh -X` goes away."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from PySide6.QtCore import QtMsgType, qInstallMessageHandler


@contextmanager
def on_display_loss(last_step: Callable[[], object]) -> Iterator[None]:
    """Qt's only sign of it is a message, for X11 and Wayland alike. A fatal message of any other cause counts too."""

    def listen(kind: QtMsgType, context: object, text: str) -> None:
        if kind == QtMsgType.QtFatalMsg or "connection broke" in text:
            last_step()
        print(text, file=sys.stderr, flush=True)

    previous = qInstallMessageHandler(listen)
    try:
        yield
    finally:
        qInstallMessageHandler(previous)
