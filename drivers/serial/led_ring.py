"""A home-made ring of LEDs on a serial port, whose commands are typed in the rig file."""

import contextlib
import re
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.lights import SwitchedLight, check_no_channel
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings

DEVICE = "led-ring"
BLANK = re.compile(r"\{(?:channel|level(?::(0?[1-9]?[dxX]?|c))?)\}")
"""What is filled into a command. Any other brace is sent as it stands, so that a command may be JSON."""


class LEDRingSettings(SerialSettings):
    """
    Attributes:
        leds: What is sent as `{channel}`, by the name that bands use. In a list, each is its own name.
        on_command: Lights one channel, with `{level}` if it can dim.
        off_command: Darkens the whole ring. With `{channel}`, it is sent for each.
        reply: The line that acknowledges either. It is empty for a ring that never answers.
        status_command: Asks what is lit. The answer is `dark_status` if nothing is.
        level_max: What is sent as `{level}` for 100%.
        start_ms: The wait after the port is opened, since that restarts an Arduino.
    """

    leds: dict[str, str] = Field(default_factory=dict, max_length=256)
    on_command: str = Field(min_length=1, max_length=200)
    off_command: str = Field(min_length=1, max_length=200)
    reply: str | None = Field(max_length=200)
    status_command: str | None = Field(default=None, min_length=1, max_length=200)
    dark_status: str | None = Field(default=None, min_length=1, max_length=200)
    line_end: str = Field(default="\n", max_length=4)
    level_max: int = Field(default=255, ge=1, le=65535)
    level_percent: float = Field(default=100.0, gt=0, le=100)
    start_ms: float = Field(default=2000.0, ge=0, le=60_000)
    settle_ms: float = Field(default=20.0, ge=0, le=60_000)

    @field_validator("leds", mode="before")
    @classmethod
    def _named(cls, channels: Any) -> Any:
        return {each: each for each in map(str, channels)} if isinstance(channels, list | tuple) else channels

    @field_validator("on_command", "off_command", "reply", "status_command", "dark_status", "line_end", mode="before")
    @classmethod
    def _as_sent(cls, text: Any) -> Any:
        if isinstance(text, bool | dict):
            raise ValueError("put it in quotes, since YAML does not read it as text")
        if isinstance(text, str) and re.search(r"\\[nr]", text):
            raise ValueError("put it in double quotes, in which \\n and \\r stand for line ends")
        return text

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        texts = [self.on_command, self.off_command, self.reply, self.status_command, self.dark_status, self.line_end]
        for text in filter(None, [*texts, *self.leds.values()]):
            if blank := re.search(r"\{\w+(:[^{}]*)?\}", BLANK.sub("", text)):
                raise ValueError(f"{blank[0]} cannot be filled in. Use {{channel}}, {{level}} or {{level:03d}}")
            if max(map(ord, text)) > 255:
                raise ValueError(f"{text!r} has a character that is no single byte")
        if bool(self.leds) != ("{channel}" in self.on_command):
            raise ValueError("give both `leds` and a {channel} in `on_command`, or neither")
        if "{channel}" in self.off_command and not self.leds:
            raise ValueError("`off_command` has a {channel}, but there are no `leds`")
        if len(set(self.leds.values())) < len(self.leds):
            raise ValueError("two of `leds` are sent as the same text")
        if (self.status_command is None) != (self.dark_status is None):
            raise ValueError("give both `status_command` and `dark_status`, or neither")
        if "{level:c}" in self.on_command and self.level_max > 255:
            raise ValueError("{level:c} is one byte, so `level_max` can be at most 255")
        return self


class LEDRing(SwitchedLight):
    """Its state is read back through `status_command`. Without one, it is what the ring last acknowledged."""

    Settings = LEDRingSettings

    def __init__(self, link: Link, settings: LEDRingSettings, clock: Clock) -> None:
        self._link, self._settings, self._clock = link, settings, clock
        self._acknowledged_dark = False
        self._level(settings.level_percent)
        if "://" not in settings.port:
            clock.sleep(settings.start_ms / 1000)
        self.off()

    @classmethod
    def open(cls, settings: LEDRingSettings, context: Context) -> Self:
        return cls(open_link(settings, context, DEVICE), settings, context.clock)

    def describe(self) -> dict[str, str]:
        settings = self._settings
        return {
            "identity": "LED ring",
            "port": settings.port,
            "read_back": "status" if settings.status_command else "acknowledgement only" if settings.reply else "none",
            "on_command": settings.on_command,
            "level_max": str(settings.level_max),
            "level_percent": f"{settings.level_percent:g}",
        } | {f"channel {name}": sent for name, sent in settings.leds.items()}

    def check(self, channel: str | None, level_percent: float | None) -> None:
        channels = self._settings.leds
        if not channels:
            check_no_channel(DEVICE, channel)
        elif channel not in channels:
            problem = "needs a channel" if channel is None else f"has no channel {channel!r}"
            raise SettingError(f"{DEVICE} {problem}. Give the band a `channel` from: {', '.join(channels)}.")
        self._level(level_percent)

    def is_on(self) -> bool:
        settings = self._settings
        if not (settings.status_command and settings.dark_status):
            return not self._acknowledged_dark
        return self._status(settings.status_command) != settings.dark_status.strip().encode("latin-1")

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        settings = self._settings
        if not self._acknowledged_dark:
            # A home-made ring may light one more channel, and not this one alone.
            self._darken()
        self._acknowledged_dark = False
        sent = settings.leds.get(channel or "", "")
        self._confirm(self._send(settings.on_command, sent, self._level(level_percent)), lit=True)

    def _darken(self) -> None:
        settings = self._settings
        self._acknowledged_dark = False
        each: Sequence[str] = list(settings.leds.values()) if "{channel}" in settings.off_command else [""]
        # A channel that fails leaves no other lit. With no reply to tell of a lost command, each is sent twice.
        with contextlib.ExitStack() as stack:
            for sent in reversed([*each] * (1 if settings.reply else 2)):
                stack.callback(self._send, settings.off_command, sent, 0)
        self._acknowledged_dark = True
        self._confirm(self._link.last_command, lit=False)

    def _confirm(self, command: bytes, lit: bool) -> None:
        if self.is_on() != lit:
            self._acknowledged_dark = False
            remedy = "Check the ring, and that `dark_status` is its answer when it is dark."
            raise self._link.error(command, f"left the ring {'dark' if lit else 'lit'}", remedy)
        self._clock.sleep(self._settings.settle_ms / 1000)

    def _level(self, level_percent: float | None) -> int:
        """The nearest step. The white and the object get the same one, so rounding costs nothing."""
        settings = self._settings
        percent = settings.level_percent if level_percent is None else level_percent
        if percent != 100 and "{level" not in settings.on_command:
            raise SettingError(f"{DEVICE} cannot dim, since `on_command` has no {{level}}. Remove `level_percent`.")
        if not (0 < percent <= 100 and (level := round(percent / 100 * settings.level_max))):
            lowest = 100 / settings.level_max
            raise SettingError(f"{DEVICE} dims from {lowest:.3g} to 100%, not to {percent:g}. Correct `level_percent`.")
        return level

    def _send(self, template: str, channel: str, level: int) -> bytes:
        settings = self._settings
        command = _filled(template, channel, level) + settings.line_end.encode("latin-1")
        if not settings.reply:
            self._link.tell(command)
        else:
            # The whole line, so that NOT OK is not taken for OK.
            line = re.escape(_filled(settings.reply, channel, level).strip())
            remedy = f"Check its cable, and that `baud` ({settings.baud}), `line_end` and `reply` are its program's."
            self._link.ask(command, rb"(?<![ -~]) *" + line + rb" *(?![ -~])", remedy)
        return command

    def _status(self, command: str) -> bytes:
        sent = (command + self._settings.line_end).encode("latin-1")
        # The last whole line, unless it is the command's echo.
        pattern = rb"(?<![ -~])(?!" + re.escape(sent.strip()) + rb"[\r\n])([ -~]+)[\r\n]+\Z"
        return self._link.ask(sent, pattern)[1].strip()


def _filled(template: str, channel: str, level: int) -> bytes:
    text = BLANK.sub(lambda blank: channel if blank[0] == "{channel}" else format(level, blank[1] or ""), template)
    return text.encode("latin-1")
