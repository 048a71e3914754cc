"""Thorlabs' FW102C and FW212C wheels and SC10 shutter controller, which share one way of talking."""

import re
from typing import Literal, Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Context, FilterWheel
from bandrig.drivers.lights import SwitchedLight, check_level, check_no_channel
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings
from bandrig.drivers.waiting import wait_until

BLANK = rb"[\s\0]*"
TOGGLE = b"ens\r"


def _reply(command: bytes, value: bytes = b"") -> bytes:
    """The echo, a value or an error, and the prompt."""
    return re.escape(command) + BLANK + rb"(?:(?P<error>[ -=?-~]*CMD_\w+)|(?P<value>" + value + b"))" + BLANK + b">"


def _number(link: Link, name: str) -> int:
    command = f"{name}?\r".encode()
    return int(link.ask(command, _reply(command, rb"\d+"))["value"])


def _set(link: Link, name: str, value: int) -> None:
    command = f"{name}={value}\r".encode()
    link.ask(command, _reply(command))
    if (found := _number(link, name)) != value:
        raise link.error(command, f"left it at {found}", "Switch it off and on again.")


def _identify(link: Link, command: bytes, model: str) -> str:
    # A lone return ends whatever half a command the device has collected since it was switched on.
    link.try_ask(b"\r", b">", link.settings.timeout_s / 4)
    identity = link.ask(command, _reply(command, rb"[!-=?-~][ -=?-~]*"))["value"].decode().strip()
    if model not in identity.upper():
        raise link.error(command, f"gave {identity!r}, which is no {model}", "Correct `port` or `driver`.")
    return identity


class FW102CSettings(SerialSettings):
    """
    Attributes:
        slots: How many the fitted wheel has. The controller's own count is a setting, which is checked against this.
        move_timeout_s: The default allows for half a turn of a slow 12-slot wheel.
    """

    baud: int = Field(default=115200, gt=0)
    slots: Literal[6, 12] | None = None
    speed: Literal["fast", "slow"] = "fast"
    move_timeout_s: float = Field(default=15.0, gt=0, le=600)
    settle_ms: float = Field(default=0.0, ge=0, le=60_000)


class FW102C(FilterWheel):
    """The slot is never cached, because the buttons on the housing also turn the wheel."""

    Settings = FW102CSettings

    def __init__(self, link: Link, settings: FW102CSettings, clock: Clock) -> None:
        self._link, self._settings, self._clock = link, settings, clock
        self._identity = _identify(link, b"*idn?\r", "FW102C")
        self._slots = _number(link, "pcount")
        if settings.slots not in (None, self._slots):
            raise SettingError(
                f"{link.device}: the controller is set to {self._slots} slots, but `slots` is {settings.slots}. "
                "Correct `slots`, or set the controller to the fitted wheel with Thorlabs' program."
            )
        # Left lit, the position sensors shine into the optical path.
        _set(link, "sensors", 0)
        _set(link, "speed", int(settings.speed == "fast"))

    @classmethod
    def open(cls, settings: FW102CSettings, context: Context) -> Self:
        return cls(open_link(settings, context, "thorlabs-fw102c"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        settings = self._settings
        return {"identity": self._identity, "port": settings.port, "slots": str(self._slots), "speed": settings.speed}

    @property
    def limits(self) -> tuple[float, float]:
        return 1, self._slots

    def move(self, position: float) -> None:
        self.check(position)
        command = f"pos={int(position)}\r".encode()
        remedy = "Check its cable and that the wheel turns freely, or raise `move_timeout_s`."
        self._link.ask_once(command, _reply(command), self._settings.move_timeout_s, remedy)
        if (found := _number(self._link, "pos")) != position:
            raise self._link.error(command, f"left the wheel at slot {found}", "Check that the wheel turns freely.")
        self._clock.sleep(self._settings.settle_ms / 1000)

    def position(self) -> float | None:
        slot = _number(self._link, "pos")
        return slot if 1 <= slot <= self._slots else None


class SC10Settings(SerialSettings):
    """
    Attributes:
        settle_ms: A wait for the blade, after the controller has reported it open or closed.
    """

    settle_ms: float = Field(default=20.0, ge=0, le=60_000)


class SC10(SwitchedLight):
    """A shutter in front of a lamp that stays lit, such as an arc lamp."""

    Settings = SC10Settings

    def __init__(self, link: Link, settings: SC10Settings, clock: Clock) -> None:
        self._link, self._settings, self._clock = link, settings, clock
        self._identity = _identify(link, b"id?\r", "SC10")
        _set(link, "mode", 1)
        self.off()

    @classmethod
    def open(cls, settings: SC10Settings, context: Context) -> Self:
        return cls(open_link(settings, context, "thorlabs-sc10"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return {"identity": self._identity, "port": self._settings.port}

    def check(self, channel: str | None, level_percent: float | None) -> None:
        check_no_channel(self._link.device, channel)
        check_level(self._link.device, level_percent, 100)

    def is_on(self) -> bool:
        return not _number(self._link, "closed")

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        self._enable(True)
        self._confirm(opened=True)

    def _darken(self) -> None:
        self._enable(False)
        if not self._arrives(opened=False):
            # The blade has stuck open, so working it once more can only help.
            self._enable(True)
            self._enable(False)
        self._confirm(opened=False)

    def _enable(self, enabled: bool) -> None:
        # The one command toggles, so it is sent again only after the controller has said that it had no effect.
        for _ in range(2):
            if _number(self._link, "ens") == enabled:
                return
            self._link.try_ask(TOGGLE, _reply(TOGGLE))

    def _arrives(self, opened: bool) -> bool:
        return wait_until(lambda: self.is_on() == opened, self._settings.timeout_s)

    def _confirm(self, opened: bool) -> None:
        if not self._arrives(opened):
            tripped = _number(self._link, "interlock")
            remedy = "Close its interlock." if tripped else "Check the key switch, the shutter's cable and its blade."
            raise self._link.error(TOGGLE, f"left the shutter {'closed' if opened else 'open'}", remedy)
        self._clock.sleep(self._settings.settle_ms / 1000)
