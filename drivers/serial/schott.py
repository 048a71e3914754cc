"""The Schott KL 2500 LED cold light source, protocol 2.0."""

import contextlib
from typing import Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.lights import SwitchedLight, check_level, check_no_channel
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings

STEP_PERCENT = 0.1
HEX = rb"[0-9A-Fa-f]{4}"


class KL2500Settings(SerialSettings):
    """
    Attributes:
        level_percent: For bands that give none. The knob's position is never used, since no file would record it.
    """

    level_percent: float = Field(default=100.0, gt=0, le=100)
    settle_ms: float = Field(default=100.0, ge=0, le=60_000)


class KL2500(SwitchedLight):
    """The front panel is locked while the light is lit, so that a touch cannot change a band's level."""

    Settings = KL2500Settings

    def __init__(self, link: Link, settings: KL2500Settings, clock: Clock) -> None:
        self._link, self._settings, self._clock = link, settings, clock
        self.check(None, settings.level_percent)
        self._identity = "Schott " + self._ask("ID", "?", rb"KL ?2500[ -:<-~]*").strip()
        self.off()

    @classmethod
    def open(cls, settings: KL2500Settings, context: Context) -> Self:
        return cls(open_link(settings, context, "schott-kl2500"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return {
            "identity": self._identity,
            "port": self._settings.port,
            "level_percent": f"{self._settings.level_percent:g}",
            "temperature_c": f"{self._get('TX') / 16 - 273.15:.1f}",
        }

    def check(self, channel: str | None, level_percent: float | None) -> None:
        check_no_channel(self._link.device, channel)
        check_level(self._link.device, level_percent, STEP_PERCENT)

    def is_on(self) -> bool:
        return self._get("SH") == 0 and self._get("BR") > 0

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        self._set("LK", 1)
        self._set("BR", round((level_percent or self._settings.level_percent) / STEP_PERCENT))
        self._set("SH", 0)
        self._clock.sleep(self._settings.settle_ms / 1000)

    def _darken(self) -> None:
        try:
            self._set("SH", 1)
        except DeviceError:
            # Zero brightness is as dark as a closed shutter.
            self._set("BR", 0)
        # The object is safe by now, so a panel that stays locked is no failure to darken it.
        with contextlib.suppress(DeviceError):
            self._set("LK", 0)
        self._clock.sleep(self._settings.settle_ms / 1000)

    def _ask(self, name: str, argument: str, value: bytes = HEX) -> str:
        reply = f"0{name}".encode() + rb"(?:(?P<error>![^;]*)|(?P<value>" + value + b"));"
        return self._link.ask(f"0{name}{argument};".encode(), reply)["value"].decode()

    def _get(self, name: str) -> int:
        return int(self._ask(name, "?"), 16)

    def _set(self, name: str, value: int) -> None:
        self._ask(name, f"{value:04X}")
        if (found := self._get(name)) != value:
            command = f"0{name}{value:04X};".encode()
            raise self._link.error(command, f"left it at {found:04X}", "Switch it off, let it cool, and switch it on.")
