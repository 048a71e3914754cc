"""The threads on which a Micro-Manager core is called, since a call that hangs in an adapter cannot be cut short."""

import contextlib
import logging
from collections.abc import Callable
from typing import Any

from bandrig.drivers.errors import Unanswered
from bandrig.drivers.waiting import DeviceThread, Result, on_device_thread

log = logging.getLogger(__name__)

ERRORS = (RuntimeError, OSError, ValueError, IndexError)
"""What pymmcore turns the core's errors into."""

LOADING_S = 300.0
"""Loading a configuration may home a stage, and unloading it may wait for a cooled camera to warm up."""


class ThreadedCore:
    """Each device has a thread, so a wheel that hangs keeps no call from a shutter.

    A device's calls are made in order, even those that were given up. So an `off` always follows a late `on`.

    Attributes:
        bare: The core itself, whose calls have no deadline.
    """

    def __init__(self, bare: Any) -> None:
        self.bare = bare
        self._own = DeviceThread("Micro-Manager core")
        self._threads: dict[str, DeviceThread] = {}

    def load(self, config: str) -> None:
        """On the thread that will also unload it, as some makers' libraries require."""
        self._own.call(lambda: self.bare.loadSystemConfiguration(config), LOADING_S)

    def call(self, label: str, work: Callable[[], Result], timeout_s: float) -> Result:
        """The result of `work` on this device, or `Unanswered` once the time is up."""
        if on_device_thread():
            return work()
        if label not in self._threads:
            self._threads[label] = DeviceThread(f"Micro-Manager {label}")
        return self._threads[label].call(work, timeout_s)

    def unload(self, timeout_s: float) -> None:
        """Release the devices once their calls have ended. If that takes over `timeout_s`, it happens unawaited."""

        def await_calls() -> None:
            for thread in self._threads.values():
                thread.close(wait=True)
            # This waits for the adapters' own locks, and so for the calls of the camera's thread too.
            with contextlib.suppress(*ERRORS):
                self.bare.systemBusy()

        def release() -> None:
            with contextlib.suppress(*ERRORS):
                self.bare.unloadAllDevices()

        with contextlib.closing(self._own):
            with contextlib.suppress(Unanswered):
                self._own.call(await_calls, timeout_s)
            try:
                self._own.call(release, LOADING_S)
            except Unanswered:
                log.warning("A Micro-Manager adapter hangs, so its devices may stay in use until this program ends.")
