"""Keeping a rig in step with the person who watches it."""

import time

from bandrig.drivers.clock import Clock


class Pace:
    """Makes a virtual clock pass as the wall's does. A real one is in step already, so it loses no time."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.restart()

    def restart(self) -> None:
        """Forget any difference so far."""
        self._wall_s, self._own_s = time.monotonic(), self._clock.now_s()

    def ahead_s(self, least_s: float = 0.0) -> float:
        """How long to wait until the wall has caught up, and until at least `least_s` have passed on it."""
        return max(self._clock.now_s() - self._own_s, least_s) - (time.monotonic() - self._wall_s)

    def catch_up(self) -> None:
        """Let the clock pass the time that it has missed."""
        self._clock.sleep(-self.ahead_s())
        self.restart()
