"""CoolLED pE-300 and pE-4000 illuminators."""

import re
from typing import Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.lights import SwitchedLight, check_level
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings
from bandrig.drivers.waiting import wait_until

RECORD = rb"[A-H][SX][NF]\d{3}"
PE4000_LEDS_NM = (365, 385, 405, 435, 460, 470, 490, 500, 525, 550, 580, 595, 635, 660, 740, 770)
RESTART = "Switch it off and on again, and leave its control pod alone during a run."


class CoolLEDSettings(SerialSettings):
    """
    Attributes:
        channel: For bands that give none.
        level_percent: For bands that give none.
        move_timeout_s: How long a pE-4000 may take to bring another LED into a channel.
    """

    baud: int = Field(default=57600, gt=0)
    channel: str | None = None
    level_percent: float = Field(default=100.0, gt=0, le=100)
    move_timeout_s: float = Field(default=10.0, gt=0, le=600)
    settle_ms: float = Field(default=20.0, ge=0, le=60_000)


class CoolLED(SwitchedLight):
    """A channel is a letter, several letters that are lit together, or on a pE-4000 an LED's wavelength in nm.

    Dark channels are deselected as well as off, because a selected one still answers its TTL input.
    """

    Settings = CoolLEDSettings

    def __init__(self, link: Link, settings: CoolLEDSettings, clock: Clock) -> None:
        self._link, self._settings, self._clock = link, settings, clock
        self._letters = self._state()[::6]
        self.off()
        model = link.try_ask(b"XMODEL\r", rb"(pE-[ -~]+)\r\n")
        self._model = model[1].decode().strip() if model else "pE"
        self._wavelengths = [str(each) for each in PE4000_LEDS_NM if "pE-4000" in self._model]
        self.check(settings.channel or self._letters, settings.level_percent)

    @classmethod
    def open(cls, settings: CoolLEDSettings, context: Context) -> Self:
        return cls(open_link(settings, context, "coolled-pe"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return {
            "identity": f"CoolLED {self._model}",
            "port": self._settings.port,
            "channels": ", ".join([*self._letters, *self._wavelengths]),
            "channel": self._settings.channel or "each band's own",
            "level_percent": f"{self._settings.level_percent:g}",
        }

    def check(self, channel: str | None, level_percent: float | None) -> None:
        device, name = self._link.device, channel or self._settings.channel
        if name is None or not (name in self._wavelengths or set(name.upper()) <= set(self._letters)):
            problem = "needs a channel" if name is None else f"has no channel {name!r}"
            choices = ", ".join([*self._letters, *self._wavelengths])
            raise SettingError(f"{device} {problem}. Give the band, or the light, a `channel` from: {choices}.")
        check_level(device, level_percent, 1)

    def is_on(self) -> bool:
        return bool(re.search(r"SN(?!000)", self._state()))

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        name = (channel or self._settings.channel or "").upper()
        letters = self._load(name) if name in self._wavelengths else name
        self._put(letters, round(level_percent or self._settings.level_percent))

    def _darken(self) -> None:
        self._put("", 0)

    def _state(self) -> str:
        return self._link.ask(b"CSS?\r", b"CSS(?=A)((?:" + RECORD + rb"){2,})\r\n")[1].decode()

    def _put(self, letters: str, level_percent: int) -> None:
        wanted = "".join(
            f"{letter}SN{level_percent:03d}" if letter in letters else f"{letter}XF000" for letter in self._letters
        )
        command = f"CSS{wanted}\r".encode()
        self._link.ask(command, rb"CSS[ -~]*\r\n")
        # Replies carry no echo, so the first may be a late one to an earlier command.
        if self._state() != wanted and (found := self._state()) != wanted:
            raise self._link.error(command, f"left it at {found}", RESTART)
        self._clock.sleep(self._settings.settle_ms / 1000)

    def _load(self, wavelength: str) -> str:
        """Bring an LED into its channel, in the dark, and return the channel's letter."""
        if not self._channel_of(wavelength):
            self._darken()
            command, timeout_s = f"LOAD:{wavelength}\r".encode(), self._settings.move_timeout_s
            self._link.ask_once(command, rb"\r\n", timeout_s)
            if not wait_until(lambda: self._channel_of(wavelength), timeout_s, 0.05):
                raise self._link.error(command, f"did not load that LED within {timeout_s:g} s", RESTART)
        return self._channel_of(wavelength)

    def _channel_of(self, wavelength: str) -> str:
        lines = self._link.ask(b"LAMS\r", rb"(?:LAM:[A-D]:[ -~]*\r\n){4}")[0].decode()
        found = re.search(rf"LAM:([A-D]): *{wavelength}\b", lines)
        return found[1] if found else ""
