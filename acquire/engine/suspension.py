"""Darkening the lights when the process is stopped without unwinding: by Ctrl-Z, or by closing a Windows console."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from bandrig.acquire.engine.lighting import Lighting
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interrupts import handled

_CONSOLE_CLOSED, _LOGOFF, _SHUTDOWN = 2, 5, 6

_open: list[Lighting] = []


@contextmanager
def dark_when_suspended(*lightings: Lighting) -> Iterator[None]:
    """Watch for the length of the block. If a rig is opened on another thread, the main one must enter this too."""
    with ExitStack() as stack:
        for lighting in lightings:
            _open.append(lighting)
            stack.callback(_open.remove, lighting)
        if sys.platform == "win32":
            stack.enter_context(_console_handler())
        elif signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:
            stack.enter_context(handled([signal.SIGTSTP], _on_ctrl_z))
        yield


def _in_the_dark(then: Callable[[], object]) -> None:
    """Darken every open rig, and let nothing light it again until `then` has returned."""
    with ExitStack() as stack:
        for lighting in tuple(_open):
            stack.enter_context(lighting.lock)
            lighting.cut |= lighting.is_lit
            # A failure has been said loudly already.
            with suppress(DeviceError):
                lighting.make_safe()
        then()


def _on_ctrl_z(*signalled: object) -> None:
    # On a thread of its own, since this handler may have interrupted a command to the very same light.
    threading.Thread(target=_in_the_dark, args=[lambda: os.kill(os.getpid(), signal.SIGSTOP)]).start()


def on_console_event(event: int) -> bool:
    """Windows calls this on a thread of its own, and ends the process when it returns, or after 5 s."""
    if event in (_CONSOLE_CLOSED, _LOGOFF, _SHUTDOWN):
        _in_the_dark(lambda: os._exit(130))
    return False


if sys.platform == "win32":

    @contextmanager
    def _console_handler() -> Iterator[None]:
        import ctypes

        handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(on_console_event)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
