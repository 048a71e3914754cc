"""Prior's ProScan and OptiScan controllers."""

from typing import Literal, Self

from pydantic import Field

from bandrig.drivers.interfaces import Context
from bandrig.drivers.motion.motor import MotorAxis, MotorSettings, MotorStatus, letter_of, stated_unit
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings


def _reply(value: bytes) -> bytes:
    """A whole line. Nothing echoes, so only its form tells a reply from noise or from the late `R` of a move."""
    return rb"(?<![ -~\n])(?:(?P<error>E,\d+)|(?P<value>" + value + rb"))\r"


NUMBER, DONE = _reply(rb"-?\d+(?:\.\d*)?"), _reply(b"R")


class PriorSettings(SerialSettings, MotorSettings):
    """
    Attributes:
        um_per_unit: In place of the controller's own figure, which for a focus knob is only a setting.
    """

    axis: Literal["x", "y", "z", "X", "Y", "Z"] | None = None
    um_per_unit: float | None = Field(default=None, gt=0)


class PriorAxis(MotorAxis):
    """Positions are whole units. `P` with an argument would redefine them, and is never sent."""

    Settings = PriorSettings

    def __init__(self, link: Link, settings: PriorSettings, context: Context) -> None:
        self._link, self._settings = link, settings
        self._letter = letter_of(settings.axis, context, link.device)
        name = f"prior axis {self._letter} on {settings.port}"
        # A lone return ends whatever half a command it has collected.
        link.try_ask(b"\r", rb"\r", settings.timeout_s / 4)
        for command in (b"COMP,0\r", b"ERROR,0\r"):
            link.ask(command, _reply(b"0"))
        self._identity = link.ask(b"?\r", rb"(?P<value>[A-Z][ -~]*)\r.*END\r")["value"].decode().strip()
        read = link.try_ask(b"RES,z\r" if self._letter == "Z" else b"RES,s\r", NUMBER)
        unit_um = stated_unit(settings.um_per_unit, float(read["value"]) if read else None, name)
        super().__init__(name, settings, context.clock, unit_um)
        self._motion()

    @classmethod
    def open(cls, settings: PriorSettings, context: Context) -> Self:
        return cls(open_link(settings, context, "prior"), settings, context)

    def describe(self) -> dict[str, str]:
        port, unit = self._settings.port, f"{self._step_um:g}"
        return {"identity": self._identity, "port": port, "axis": self._letter, "um_per_unit": unit}

    def _start(self, position_um: float) -> None:
        # Some answer at once and some on arriving, and those must be sent nothing meanwhile.
        command = f"G{self._letter},{round(position_um / self._step_um)}\r".encode()
        remedy = "Check its cable and that it moves freely, or raise `move_timeout_s`."
        self._link.ask_once(command, DONE, self._settings.move_timeout_s, remedy)

    def _motion(self) -> MotorStatus:
        moving = int(self._link.ask(b"$\r", _reply(rb"\d+"))["value"]) >> "XYZ".index(self._letter) & 1
        units = float(self._link.ask(f"P{self._letter}\r".encode(), NUMBER)["value"])
        return MotorStatus(units * self._step_um, bool(moving))

    def _halt(self) -> None:
        # `K` would stop sooner, but a stepper then loses its place.
        self._link.ask(b"I\r", DONE)
