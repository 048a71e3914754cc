"""What all motorised axes share: a move that has a deadline, is read back, and stops on any failure."""

import contextlib
import math
import time
from abc import abstractmethod
from typing import NamedTuple

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Axis, Context, DriverSettings
from bandrig.drivers.interrupts import uninterrupted
from bandrig.drivers.waiting import wait_until

NO_LIMITS = (-math.inf, math.inf)
GRACE_S = 0.25
"""Some controllers say that they are at rest before they have started."""
STOP_TIMEOUT_S = 5.0


class MotorSettings(DriverSettings):
    """
    Attributes:
        reverse: Count the other way. A focus drive should count upwards, away from the object.
        tolerance_um: How far from its target it may come to rest, beyond half a step of its own.
        settle_ms: A wait for vibration, after it has arrived.
    """

    reverse: bool = False
    move_timeout_s: float = Field(default=30.0, gt=0, le=600)
    tolerance_um: float = Field(default=1.0, ge=0)
    settle_ms: float = Field(default=100.0, ge=0, le=60_000)


class MotorStatus(NamedTuple):
    """What a controller says of an axis, in its own direction."""

    position_um: float
    moving: bool


class MotorAxis(Axis):
    """A subclass gives `_start`, `_motion` and `_halt`, in micrometres and the controller's own direction."""

    def __init__(
        self,
        name: str,
        settings: MotorSettings,
        clock: Clock,
        step_um: float,
        range_um: tuple[float, float] = NO_LIMITS,
    ) -> None:
        self._name, self._motor, self._clock, self._step_um = name, settings, clock, step_um
        self._sign = -1 if settings.reverse else 1
        self._range_um = range_um

    @abstractmethod
    def _start(self, position_um: float) -> None:
        """Send it to a position. This may return before it arrives."""

    @abstractmethod
    def _motion(self) -> MotorStatus:
        """Read from the controller. Whether it moves is read first, so a position at rest is final."""

    @abstractmethod
    def _halt(self) -> None:
        """Tell it to stop, in the way that keeps its position known."""

    @property
    def limits(self) -> tuple[float, float]:
        low, high = sorted(self._sign * each for each in self._range_um)
        return low, high

    def position(self) -> float | None:
        position_um, moving = self._motion()
        return None if moving else self._sign * position_um + 0.0

    def move(self, position: float) -> None:
        self.check(position)
        try:
            self._start(self._sign * position)
            self._arrive(position)
        except BaseException:
            with uninterrupted(), contextlib.suppress(DeviceError):
                self.stop()
            raise
        self._clock.sleep(self._motor.settle_ms / 1000)

    def _arrive(self, target_um: float) -> None:
        moved_s = time.monotonic()

        def there() -> bool:
            nonlocal moved_s
            asked_s, found = time.monotonic(), self.position()
            if found is None:
                moved_s = time.monotonic()
                return False
            if abs(found - target_um) <= self._motor.tolerance_um + self._step_um / 2:
                return True
            if asked_s - moved_s > GRACE_S:
                remedy = "Check that it moves freely and is not at the end of its range, or raise `tolerance_um`."
                raise DeviceError(f"{self._name}: a move to {target_um:g} µm ended at {found:g} µm. {remedy}")
            return False

        if not wait_until(there, timeout_s := self._motor.move_timeout_s):
            remedy = "Check that it moves freely, or raise `move_timeout_s`."
            raise DeviceError(f"{self._name}: a move to {target_um:g} µm had not ended after {timeout_s:g} s. {remedy}")

    def stop(self) -> None:
        self._halt()
        if not wait_until(lambda: not self._motion().moving, STOP_TIMEOUT_S):
            raise DeviceError(f"{self._name} did not stop when it was told to. Switch its controller off.")


def letter_of(given: str | None, context: Context, driver: str) -> str:
    """The controller's name for an axis: the `axis` key, or else what its name in the rig file implies."""
    if letter := given or {"focus": "z", "x": "x", "y": "y"}.get(context.name):
        return letter.upper()
    raise SettingError(f"{driver}: say which of the controller's axes {context.name or 'this'} is, as in `axis: z`.")


def stated_unit(given_um: float | None, read_um: float | None, name: str) -> float:
    """The micrometres in one of the controller's units. A wrong one would move it too far, so none is assumed."""
    if unit_um := given_um or read_um:
        return abs(unit_um)
    raise SettingError(f"{name} does not say how far one of its units is. Measure that, and give it as `um_per_unit`.")
