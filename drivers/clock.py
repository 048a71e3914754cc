"""Time, injected so that a simulated rig need not sleep."""

import time

from bandrig.drivers.waiting import pause


class Clock:
    """Real time."""

    def now_s(self) -> float:
        """Seconds since an arbitrary start. It never runs backwards."""
        return time.monotonic()

    def epoch_s(self) -> float:
        """When that start was, in seconds since 1970."""
        return time.time() - self.now_s()

    def sleep(self, duration_s: float) -> None:
        """Wait. A duration of zero or less returns at once."""
        if duration_s > 0:
            pause(duration_s)


class VirtualClock(Clock):
    """Time that passes only by sleeping, which takes none."""

    def __init__(self) -> None:
        self._now_s = 0.0

    def now_s(self) -> float:
        return self._now_s

    def sleep(self, duration_s: float) -> None:
        self._now_s += max(duration_s, 0.0)
