"""ASI's MS-2000 controller."""

from typing import Self

from pydantic import Field

from bandrig.drivers.interfaces import Context
from bandrig.drivers.motion.motor import NO_LIMITS, MotorAxis, MotorSettings, MotorStatus, letter_of, stated_unit
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings

TEXT_PROTOCOL = b"\xffA"
NUMBER = rb"(?P<value>-?\d+(?:\.\d*)?)"


def _reply(accepted: bytes) -> bytes:
    return rb"(?:(?P<error>:N-\d+)|" + accepted + rb") *\r\n"


class ASISettings(SerialSettings, MotorSettings):
    """
    Attributes:
        axis: Its letter. A piezo beside a motorised focus is F.
        um_per_unit: In place of the controller's own figure.
    """

    axis: str | None = Field(default=None, pattern="^[A-Za-z]$")
    um_per_unit: float | None = Field(default=None, gt=0)


class ASIAxis(MotorAxis):
    """It acknowledges a move on receipt, also one that it will cut short."""

    Settings = ASISettings

    def __init__(self, link: Link, settings: ASISettings, context: Context) -> None:
        self._link, self._settings = link, settings
        self._letter = letter_of(settings.axis, context, link.device)
        name = f"asi axis {self._letter} on {settings.port}"
        link.try_ask(TEXT_PROTOCOL + b"\r", rb"\r\n", settings.timeout_s / 4)
        self._identity = "ASI " + link.ask(b"V\r", _reply(rb":A (?P<value>[ -~]+?)"))["value"].decode()
        self._units()
        per_mm, low_mm, high_mm = map(self._setting, ("UM", "SL", "SU"))
        unit_um = stated_unit(settings.um_per_unit, per_mm and 1000 / per_mm, name)
        range_um = NO_LIMITS
        if per_mm and low_mm is not None and high_mm is not None:
            range_um = low_mm * per_mm * unit_um, high_mm * per_mm * unit_um
        super().__init__(name, settings, context.clock, unit_um, range_um)

    @classmethod
    def open(cls, settings: ASISettings, context: Context) -> Self:
        return cls(open_link(settings, context, "asi"), settings, context)

    def describe(self) -> dict[str, str]:
        port, unit = self._settings.port, f"{self._step_um:g}"
        return {"identity": self._identity, "port": port, "axis": self._letter, "um_per_unit": unit}

    def _setting(self, name: str) -> float | None:
        """The reply is `:A X=1` or `:X=1 A`, by command and firmware."""
        pattern = _reply(b":(?:A )?" + self._letter.encode() + b"=" + NUMBER + b"(?: +A)?")
        found = self._link.try_ask(f"{name} {self._letter}?\r".encode(), pattern)
        return float(found["value"]) if found else None

    def _units(self) -> float:
        return float(self._link.ask(f"W {self._letter}\r".encode(), _reply(b":A +" + NUMBER))["value"])

    def _start(self, position_um: float) -> None:
        self._link.ask(f"M {self._letter}={position_um / self._step_um:.1f}\r".encode(), _reply(b":A"))

    def _motion(self) -> MotorStatus:
        moving = self._link.ask(b"/\r", _reply(rb"(?<![ -~])(?P<value>[BN])"))["value"] == b"B"
        return MotorStatus(self._units() * self._step_um, moving)

    def _halt(self) -> None:
        # Error 21 says that a move was cut short, as it was meant to be.
        self._link.ask(b"HALT\r", rb"(?::A|:N-21) *\r\n")
