"""Keeping a rig in step with the person who watches it."""

import time
from collections.abc import Callable, Generator
from contextlib import closing

from bandrig.drivers.clock import Clock
from bandrig.drivers.interfaces import Camera, CameraState, Frame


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


class WatchedCamera(Camera):
    """Calls `watch` after every frame, even those that a run drops, so that a stop waits for one at most."""

    def __init__(self, camera: Camera, watch: Callable[[], object]) -> None:
        self._camera, self._watch = camera, watch

    def describe(self) -> dict[str, str]:
        return self._camera.describe()

    def state(self) -> CameraState:
        return self._camera.state()

    def set_exposure_ms(self, exposure_ms: float) -> float:
        return self._camera.set_exposure_ms(exposure_ms)

    def frames(self, count: int) -> Generator[Frame, None, None]:
        with closing(self._camera.frames(count)) as frames:
            for frame in frames:
                self._watch()
                yield frame
