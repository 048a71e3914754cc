"""Signals, arranged so that every way of stopping the process unwinds, and so that the unwinding finishes."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK") if hasattr(signal, name)]


@contextmanager
def handled(signals: list[signal.Signals], handler: Any) -> Iterator[None]:
    """Handle these signals during the block. Only the main thread may do so, and only it is interrupted by them."""
    ours = signals if threading.current_thread() is threading.main_thread() else []
    previous = {each: signal.signal(each, handler) for each in ours}
    try:
        yield
    finally:
        for each, old in previous.items():
            signal.signal(each, signal.SIG_DFL if old is None else old)


@contextmanager
def endings_as_interrupts() -> Iterator[None]:
    """Turn SIGTERM, Ctrl-\\ and a closed terminal into KeyboardInterrupt, unless the program handles them itself."""
    endings = [each for each in ENDINGS if signal.getsignal(each) == signal.SIG_DFL]
    with handled(endings, signal.default_int_handler), _no_lost_interrupts():
        yield


@contextmanager
def _no_lost_interrupts() -> Iterator[None]:
    """Python drops an interrupt that lands in a finaliser, and h5py runs many. Raise it again a moment later."""
    previous = sys.unraisablehook

    def hook(lost: Any) -> None:
        if lost.exc_type is not KeyboardInterrupt:
            previous(lost)
            return
        number = signal.SIGINT if callable(signal.getsignal(signal.SIGINT)) else signal.SIGTERM
        threading.Timer(0.01, _thread.interrupt_main, [number]).start()

    if threading.current_thread() is threading.main_thread():
        sys.unraisablehook = hook
    try:
        yield
    finally:
        if sys.unraisablehook is hook:
            sys.unraisablehook = previous


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and the like until the block has ended. It must be short, or have deadlines of its own."""
    held: list[int] = []
    try:
        with handled([signal.SIGINT, *ENDINGS], lambda number, frame: held.append(number)):
            yield
    finally:
        if held:
            signal.raise_signal(held[0])
