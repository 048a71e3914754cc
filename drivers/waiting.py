"""Waiting for a device, with a deadline in real time."""

import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from bandrig.drivers.errors import Cancelled, Unanswered

Result = TypeVar("Result")

WATCH_S = 0.05

_this_thread = threading.local()


def pause(duration_s: float) -> None:
    """Sleep. In a `DeviceThread` it raises `Cancelled` as soon as the caller has stopped waiting."""
    abandoned: threading.Event | None = getattr(_this_thread, "abandoned", None)
    if abandoned is None:
        time.sleep(duration_s)
    elif abandoned.wait(duration_s):
        raise Cancelled


def on_device_thread() -> bool:
    """Whether this is a `DeviceThread`, whose caller keeps the deadline."""
    return hasattr(_this_thread, "abandoned")


def wait_until(done: Callable[[], object], timeout_s: float, interval_s: float = 0.002) -> bool:
    """Ask `done` until it says so, and return whether it did in time. It is asked once more after the deadline."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        overdue = time.monotonic() > deadline_s
        if done():
            return True
        if overdue:
            return False
        pause(interval_s)


class DeviceThread:
    """Makes a device's calls one after another, so that a call that hangs cannot keep the caller from the light."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._calls: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._hung = False
        # A daemon, since a call that never returns must not keep the process from ending.
        self._thread = threading.Thread(target=self._serve, name=f"bandrig-{device}", daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        while call := self._calls.get():
            call()
            self._hung, call = False, None

    def call(self, work: Callable[[], Result], timeout_s: float, watch: Callable[[], object] = bool) -> Result:
        """The result of `work`. Until it comes, `watch` is called often, and may raise to end the wait."""
        reply: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
        abandoned = threading.Event()

        def attempt() -> None:
            _this_thread.abandoned = abandoned
            try:
                reply.put((work(), None))
            except BaseException as error:
                reply.put((None, error))

        deadline_s = time.monotonic() + (WATCH_S if self._hung else timeout_s)
        try:
            self._calls.put(attempt)
            while time.monotonic() < deadline_s or not reply.empty():
                try:
                    result, error = reply.get(timeout=WATCH_S)
                except Empty:
                    watch()
                    continue
                if error:
                    raise error
                return result  # type: ignore[no-any-return]
        finally:
            abandoned.set()
        self._hung = True
        raise Unanswered(
            f"The {self._device}'s driver did not answer within {timeout_s:.3g} s. "
            "Check its cable and power, switch it off and on, and open the rig again."
        )

    def close(self, wait: bool = False) -> None:
        """End the thread, once the calls that are waiting have been made. To `wait` for that has no deadline."""
        self._calls.put(None)
        if wait:
            self._thread.join()
