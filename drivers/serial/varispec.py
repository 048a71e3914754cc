"""CRi VariSpec liquid-crystal tunable filters."""

import re
from typing import Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.interfaces import Context, FilterWheel
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings
from bandrig.drivers.waiting import wait_until

STEP_NM = 0.01
INITIALISED = 0x01
NUMBER = rb"\d+(?:\.\d*)?"
ERRORS = {
    1: "syntax",
    2: "read-only setting",
    4: "not initialised",
    8: "internal drive level",
    12: "wavelength out of range",
    13: "internal drive level",
    14: "jump too large",
}
RESTART = "Switch it off and on again, and allow it a minute to initialise."


class VariSpecSettings(SerialSettings):
    """
    Attributes:
        settle_ms: The crystals' settling time, which the filter cannot report. The default covers older and
            near-infrared filters; a recent visible one needs 50.
    """

    move_timeout_s: float = Field(default=5.0, gt=0, le=600)
    settle_ms: float = Field(default=300.0, ge=0, le=60_000)


class VariSpec(FilterWheel):
    """A refused command is echoed just like a good one, so each is followed by a look at the stored error.

    The filter is never initialised from here: that would change it between a white and the object divided by it.
    """

    Settings = VariSpecSettings
    tunable = True

    def __init__(self, link: Link, settings: VariSpecSettings, clock: Clock) -> None:
        self._link, self._settings, self._clock = link, settings, clock
        # A lone return ends half a command. Then: the normal reply format, the TTL input ignored, no stored error.
        link.try_ask(b"\r", b"\r", settings.timeout_s / 4)
        for command in (b"B 0\r", b"G 0\r", b"R 1\r"):
            self._send(command)
        version = link.ask(b"V?\r", rb"V\?\r[Vv] *(\w+) +(" + NUMBER + b") +(" + NUMBER + rb") +(\w+) *\r")
        self._identity = f"CRi VariSpec {version[4].decode()}, firmware {version[1].decode()}"
        self._limits = float(version[2]), float(version[3])
        if not link.ask(b"@", rb"@([@-\x7f])")[1][0] & INITIALISED:
            raise link.error(b"@", "says that the filter is not initialised", RESTART)

    @classmethod
    def open(cls, settings: VariSpecSettings, context: Context) -> Self:
        return cls(open_link(settings, context, "varispec"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return {
            "identity": self._identity,
            "port": self._settings.port,
            "range_nm": "{:g} to {:g}".format(*self._limits),
            "temperature_c": self._query("Y", b"-?" + NUMBER),
        }

    @property
    def limits(self) -> tuple[float, float]:
        return self._limits

    def move(self, position: float) -> None:
        self.check(position)
        link, timeout_s = self._link, self._settings.move_timeout_s
        command = f"W {position:.2f}\r".encode()
        self._send(command)
        if not wait_until(lambda: link.ask(b"!", rb"!([<>])")[1] == b">", timeout_s):
            raise link.error(command, f"was still pending after {timeout_s:g} s", RESTART)
        if code := int(self._query("R", rb"\d+")):
            self._send(b"R 1\r")
            raise link.error(command, f"gave error {code} ({ERRORS.get(code, 'see its manual')})", RESTART)
        found = self.position()
        if found is None or abs(found - position) > STEP_NM:
            raise link.error(command, f"left it at {f'{found:g} nm' if found else 'no wavelength'}", RESTART)
        self._clock.sleep(self._settings.settle_ms / 1000)

    def position(self) -> float | None:
        value = self._query("W", NUMBER + rb"|\*")
        return None if value == "*" else float(value)

    def _send(self, command: bytes) -> None:
        self._link.ask(command, re.escape(command))

    def _query(self, letter: str, value: bytes) -> str:
        command = f"{letter}?\r".encode()
        reply = re.escape(command) + f"(?i:{letter}) *(".encode() + value + rb") *\r"
        return self._link.ask(command, reply)[1].decode()
