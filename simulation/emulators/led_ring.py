"""A home-made LED ring, whose program obeys the commands that a rig file says it does."""

import re
from dataclasses import dataclass, field
from typing import ClassVar

from bandrig.simulation.emulators.base import Emulator

LEVELS = {"c": ".", "x": "[0-9a-f]+", "X": "[0-9A-F]+"}


@dataclass(kw_only=True)
class LEDRingEmulator(Emulator):
    """Like most such programs, it leaves the other channels as they are when it lights one.

    Attributes:
        lit: The level of each channel that is lit, by the text that addresses it.
        echoes: It repeats each command before it answers.
    """

    KEYS: ClassVar = (
        *("leds", "on_command", "off_command", "reply"),
        *("status_command", "dark_status", "line_end", "level_max"),
    )
    """Those that it takes from the rig file."""

    on_command: str
    off_command: str
    reply: str | None
    leds: dict[str, str] = field(default_factory=dict)
    status_command: str | None = None
    dark_status: str | None = None
    line_end: str = "\n"
    level_max: int = 255
    echoes: bool = False
    lit: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._on, self._off = self._pattern(self.on_command), self._pattern(self.off_command)
        actions = re.sub(r"\(\?P<\w+>", "(?:", f"{self._off}|{self._on}")
        status = f"|{self._pattern(self.status_command)}" if self.status_command else ""
        other = f"|.*?{re.escape(self.line_end)}" if self.line_end else ""
        vars(self).update(ACTIONS=actions.encode("latin-1"), FRAME=f"{actions}{status}{other}".encode("latin-1"))
        super().__post_init__()

    def report(self) -> None:
        names = {sent: name for name, sent in self.leds.items()}
        self.on_light({names.get(sent): 100 * level / self.level_max for sent, level in self.lit.items() if level})

    def _pattern(self, template: str) -> str:
        parts = re.split(r"(\{(?:channel|level[^{}]*)\})", template + self.line_end)
        addresses = "|".join(map(re.escape, sorted(self.leds.values(), key=len, reverse=True)))
        for index, part in enumerate(parts):
            if index % 2 == 0:
                parts[index] = re.escape(part)
            elif part == "{channel}":
                parts[index] = f"(?P<channel{index}>{addresses})"
            else:
                parts[index] = f"(?P<level{index}{part[-2]}> *{LEVELS.get(part[-2], '[0-9]+')})"
        return "".join(parts)

    def _obey(self, command: bytes) -> None:
        text = command.decode("latin-1")
        if self.echoes:
            self._send(command)
        if self.status_command and text == self.status_command + self.line_end:
            self._answer(f"LIT {len(self.lit)}" if self.lit else self.dark_status)
            return
        off = re.fullmatch(self._off, text, re.DOTALL)
        if not (match := off or re.fullmatch(self._on, text, re.DOTALL)):
            self._refuse(command)
            return
        channel, level = "", self.level_max
        for name, found in match.groupdict().items():
            if name.startswith("channel"):
                channel = found
            else:
                level = ord(found[-1]) if name[-1] == "c" else int(found, 16 if name[-1] in "xX" else 10)
        level *= not off
        if not self._seized:
            kept = {} if off and not channel else {each: lit for each, lit in self.lit.items() if each != channel}
            self.lit = kept | ({channel: level} if level else {})
            self.report()
        if self.reply:
            reply = re.sub(r"\{level:?([^{}]*)\}", lambda blank: format(level, blank[1]), self.reply)
            self._answer(reply.replace("{channel}", channel))

    def _answer(self, line: str | None) -> None:
        self._send(f"{line}\r\n".encode("latin-1"))

    def _refuse(self, command: bytes) -> None:
        if self.reply:
            self._answer(f"NOT {self.reply}")
