"""GRBL 1.1: `ok` when a line is queued, and single bytes that act at once."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass

from bandrig.simulation.emulators.motors import MotionEmulator

GREETING = b"\r\nGrbl 1.1h ['$' for help]\r\n"


@dataclass(kw_only=True)
class GRBLEmulator(MotionEmulator):
    """
    Attributes:
        deaf_s: How long it takes to start, after opening the port has reset it.
        work_offset_um: Where this is not None, reports are in work coordinates that lie so far from the machine's.
        idle_at_first: The first report after a move was queued still says `Idle`.
    """

    FRAME = rb"[?!~\x18\x85]|[^\r\n?!~\x18\x85]*[\r\n]"
    ACTIONS = rb"\$J=|G0"

    deaf_s: float = 0.0
    inches: bool = False
    work_offset_um: float | None = None
    idle_at_first: bool = True
    alarm: bool = False
    steps_per_mm: float = 800.0
    _zero_um: tuple[float, ...] = (0.0, 0.0, 0.0)
    _awake_s: float = 0.0
    _just_queued: bool = False

    def connect(self, write: Callable[[bytes], object]) -> None:
        super().connect(write)
        self._awake_s = time.monotonic() + self.deaf_s
        self.reset()

    def reset(self) -> None:
        """As on losing power: it stops, and counts from where it stands."""
        self._halt()
        self._zero_um = tuple(motor.position_um for motor in self.motors.values())
        self._write(GREETING)

    def _obey(self, command: bytes) -> None:
        if time.monotonic() < self._awake_s or command in (b"!", b"~"):
            return
        if command == b"?":
            self._send(self._status().encode())
        elif command == b"\x85":
            self._halt()
        elif command == b"\x18":
            self.alarm |= self.moving
            self.reset()
        else:
            self._send(f"{self._answer(command.decode('latin-1').strip().upper().replace(' ', ''))}\r\n".encode())

    def _status(self) -> str:
        early, self._just_queued = self._just_queued and self.idle_at_first, False
        state = "Alarm" if self.alarm else "Jog" if self.moving and not early else "Idle"
        places = (
            m.position_um - zero - (self.work_offset_um or 0)
            for m, zero in zip(self.motors.values(), self._zero_um, strict=True)
        )
        numbers = ",".join(f"{each / 25_400:.4f}" if self.inches else f"{each / 1000:.3f}" for each in places)
        return f"<{state}|{'M' if self.work_offset_um is None else 'W'}Pos:{numbers}|FS:0,0>\r\n"

    def _answer(self, line: str) -> str:
        if line == "$I":
            return "[VER:1.1h.20190825:]\r\n[OPT:V,15,128]\r\nok"
        if line == "$$":
            stored = {0: 10, 1: 255, 10: int(self.work_offset_um is None), 13: int(self.inches), 20: 0, 21: 0, 22: 0}
            each_axis = {100: f"{self.steps_per_mm:.3f}", 110: "500.000", 120: "10.000", 130: "200.000"}
            numbers = stored | {first + axis: value for first, value in each_axis.items() for axis in range(3)}
            return "".join(f"${key}={value}\r\n" for key, value in numbers.items()) + "ok"
        if line in ("$H", "$X"):
            self.alarm = False
            if line == "$H":
                self._home()
            return "ok"
        return self._move(line) if line else "ok"

    def _move(self, line: str) -> str:
        if not re.fullmatch(r"(\$J=)?([GXYZFP]-?[\d.]+)+", line):
            return "error:20"
        if self.alarm:
            return "error:9"
        words = re.findall(r"([A-Z])(-?[\d.]+)", line)
        codes, values = {float(value) for letter, value in words if letter == "G"}, dict(words)
        if line.startswith("$J=") and "F" not in values:
            return "error:22"
        for (letter, motor), zero_um in zip(self.motors.items(), self._zero_um, strict=True):
            if letter in values:
                origin_um = (
                    motor.position_um if 91 in codes else zero_um + (53 not in codes) * (self.work_offset_um or 0)
                )
                target_um = origin_um + float(values[letter]) * (25_400 if 20 in codes else 1000)
                motor.speed_um_per_s = min(float(values.get("F", 500)), 500) * 1000 / 60
                self._go(letter, round(target_um * self.steps_per_mm / 1000) * 1000 / self.steps_per_mm)
                self._just_queued = True
        return "ok"

    def _refuse(self, command: bytes) -> None:
        self._send(b"error:15\r\n")
