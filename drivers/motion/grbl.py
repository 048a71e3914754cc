"""GRBL 1.1, which runs most home-made stages and focus rails."""

import logging
import re
from typing import Literal, Self

from pydantic import Field

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.motion.motor import MotorAxis, MotorSettings, MotorStatus, letter_of
from bandrig.drivers.serial.link import Link, Reply, open_link
from bandrig.drivers.serial.ports import SerialSettings
from bandrig.drivers.waiting import wait_until

log = logging.getLogger(__name__)

START_S = 3.0
"""Opening the port resets most boards, and they are deaf until they have started."""
CANCEL_JOG = b"\x85"
OK = rb"(?:(?P<error>error:\d+)|ok)\r\n"
STATUS = rb"<(?P<state>\w+)[^|>]*\|(?P<frame>[MW])Pos:(?P<places>[-\d.,]+)[^>]*>"


class GRBLSettings(SerialSettings, MotorSettings):
    """
    Attributes:
        speed_mm_per_s: The controller holds it to its own maximum.
    """

    baud: int = Field(default=115200, gt=0)
    axis: Literal["x", "y", "z", "X", "Y", "Z"] | None = None
    speed_mm_per_s: float = Field(default=2.0, gt=0, le=500)


class GRBLAxis(MotorAxis):
    """Moves are jogs, the one kind that can be cancelled without losing the position. An alarm is never unlocked."""

    Settings = GRBLSettings
    forgets = True

    def __init__(self, link: Link, settings: GRBLSettings, context: Context) -> None:
        self._link, self._settings = link, settings
        self._letter = letter_of(settings.axis, context, link.device)
        self._index = "XYZ".index(self._letter)
        name = f"grbl axis {self._letter} on {settings.port}"
        wait_until(lambda: link.try_ask(b"?", STATUS, settings.timeout_s / 4), START_S * settings.timeout_s)
        link.try_ask(b"\n", OK, settings.timeout_s / 4)
        self._identity = "GRBL " + link.ask(b"$I\n", rb"\[VER:(?P<value>[\w.]+).*ok\r\n")["value"].decode()
        stored = dict(re.findall(rb"\$(\d+)=([\d.]+)", link.ask(b"$$\n", rb"\$0=.*\$132=.*ok\r\n")[0]))
        self._um_per_reported = 25_400 if stored[b"13"] == b"1" else 1000
        if self._letter == "Z" and stored[b"1"] != b"255":
            log.warning("%s: its motors lose power after each move, so a loaded focus can sink. Set $1=255.", name)
        # Reports have three decimals of a millimetre, or four of an inch.
        rounding_um = 1.0 if self._um_per_reported == 1000 else 2.54
        super().__init__(name, settings, context.clock, 1000 / float(stored[b"10%d" % self._index]) + rounding_um)
        self._left_um: float | None = None
        self._motion()

    @classmethod
    def open(cls, settings: GRBLSettings, context: Context) -> Self:
        return cls(open_link(settings, context, "grbl"), settings, context)

    def describe(self) -> dict[str, str]:
        return {"identity": self._identity, "port": self._settings.port, "axis": self._letter}

    def _status(self) -> Reply:
        status = self._link.ask(b"?", STATUS)
        if status["state"] not in (b"Idle", b"Jog", b"Run"):
            raise DeviceError(
                f"{self._name} is in the state {status['state'].decode()}. Take the object away, and home, unlock or "
                "resume it in your GRBL program."
            )
        return status

    def move(self, position: float) -> None:
        # A reset zeroes the count wherever the axis stands, and a move would then go far from where it is meant to.
        if self._left_um is not None and abs((self.position() or 0.0) - self._left_um) > self._step_um:
            raise DeviceError(f"{self._name} has been reset, and has lost its position. Check its cable and power.")
        self._left_um = None
        super().move(position)
        self._left_um = self.position()

    def _start(self, position_um: float) -> None:
        # The move is in whichever coordinates the reports are.
        frame = "G53" if self._status()["frame"] == b"M" else "G90"
        command = f"$J=G21{frame}{self._letter}{position_um / 1000:.4f}F{60 * self._settings.speed_mm_per_s:.1f}\n"
        self._link.ask_once(command.encode(), OK, self._settings.timeout_s)

    def _motion(self) -> MotorStatus:
        status = self._status()
        position_um = float(status["places"].split(b",")[self._index]) * self._um_per_reported
        return MotorStatus(position_um, status["state"] != b"Idle")

    def _halt(self) -> None:
        self._link.ask(CANCEL_JOG + b"?", STATUS)
