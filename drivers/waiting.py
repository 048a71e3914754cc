"""Waiting for a device, with a deadline in real time."""

import time
from collections.abc import Callable


def wait_until(done: Callable[[], object], timeout_s: float, interval_s: float = 0.002) -> bool:
    """Ask `done` until it says so, and return whether it did in time. It is asked once more after the deadline."""
    deadline_s = time.monotonic() + timeout_s
    while True:
        overdue = time.monotonic() > deadline_s
        if done():
            return True
        if overdue:
            return False
        time.sleep(interval_s)
