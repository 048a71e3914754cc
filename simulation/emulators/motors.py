"""What the emulated motion controllers share: axes that go on moving while the controller talks."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from bandrig.simulation.emulators.base import Emulator

LOOKS_PER_MOVE = 2
"""Where moves take no time, they still last for this many questions, so that a driver which does not wait is caught."""


@dataclass
class Motor:
    """One axis, in micrometres. `switches_um` are its limit switches, at which every move ends."""

    position_um: float = 0.0
    switches_um: tuple[float, float] = (-50_000.0, 50_000.0)
    speed_um_per_s: float = 5000.0
    target_um: float | None = None
    jammed: bool = False
    _from_um: float = 0.0
    _started_s: float = 0.0
    _looks: int = 0

    def start(self, target_um: float, jammed: bool = False) -> None:
        """Set off."""
        self.target_um, self.jammed = min(max(target_um, self.switches_um[0]), self.switches_um[1]), jammed
        self._from_um, self._started_s, self._looks = self.position_um, time.monotonic(), 0

    def duration_s(self, time_scale: float) -> float:
        """Of the present move."""
        return 0.0 if self.target_um is None else time_scale * abs(self.target_um - self._from_um) / self.speed_um_per_s

    def advance(self, time_scale: float) -> None:
        """Go as far as it has got by now."""
        if self.target_um is None:
            return
        self._looks += 1
        duration_s = self.duration_s(time_scale)
        done = (time.monotonic() - self._started_s) / duration_s if duration_s else self._looks / LOOKS_PER_MOVE
        done = min(done, 0.5 if self.jammed else 1.0)
        self.position_um = self._from_um + done * (self.target_um - self._from_um)
        if done == 1:
            self.position_um, self.target_um = self.target_um, None


@dataclass(kw_only=True)
class MotionEmulator(Emulator):
    """A controller of axes.

    Attributes:
        motors: By the controller's own name for each.
        on_axis: Told an axis's name and its position in micrometres, which is None while it moves.
        homings: How often it has been sent home, which no driver may do.
    """

    motors: dict[str, Motor] = field(default_factory=lambda: {letter: Motor() for letter in "XYZ"})
    on_axis: Callable[[str, float | None], object] = lambda name, position_um: None
    homings: int = field(default=0, init=False)
    _lock: threading.RLock = field(default_factory=threading.RLock, init=False)

    @property
    def moving(self) -> bool:
        """Whether any axis does."""
        return any(motor.target_um is not None for motor in self.motors.values())

    def report(self) -> None:
        for name, motor in self.motors.items():
            self.on_axis(name, motor.position_um if motor.target_um is None else None)

    def _deal_with(self, command: bytes) -> None:
        with self._lock:
            self._advance()
            super()._deal_with(command)

    def _advance(self) -> None:
        if self.moving:
            for motor in self.motors.values():
                motor.advance(self.time_scale)
            self.report()

    def _go(self, name: str, target_um: float) -> None:
        if self._fault != "stuck":
            self.motors[name].start(target_um, jammed=self._fault == "jam")
            self.report()

    def _halt(self, *names: str) -> None:
        for name in names or self.motors:
            self.motors[name].target_um = None
        self.report()

    def _home(self, *names: str) -> None:
        self.homings += 1
        for name in names or self.motors:
            self._go(name, self.motors[name].switches_um[0])
