"""The VariSpec tunable filter: everything is echoed, only queries are answered, and errors are stored in silence."""

import re
import threading
from dataclasses import dataclass, field

from bandrig.simulation.emulators.base import Emulator

SYNTAX, NOT_INITIALISED, OUT_OF_RANGE, DRIVE_LEVEL = 1, 4, 12, 13


@dataclass(kw_only=True)
class VariSpecEmulator(Emulator):
    """The crystals go on settling after the filter has said that it is idle.

    Attributes:
        star_after_refusal: `W?` gives `*` after a refused wavelength, instead of the last good one.
        lower_case: The letter that starts a reply.
        reply_format: 0 is normal, 1 has no letter or padding, and 2 answers settings too.
    """

    FRAME = rb"[!@\x1b]|[^\r]*\r"
    ACTIONS = rb"[Ww] *\d"

    range_nm: tuple[float, float] = (400.0, 720.0)
    settle_s: float = 0.05
    initialised: bool = True
    star_after_refusal: bool = False
    lower_case: bool = False
    reply_format: int = 0
    error: int = 0
    wavelength_nm: float = field(default=0.0, init=False)
    _refused: bool = field(default=False, init=False)
    _pending: bool = field(default=False, init=False)
    _settling: threading.Timer | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.wavelength_nm = sum(self.range_nm) / 2
        super().__post_init__()

    def report(self) -> None:
        self.on_position(self.wavelength_nm)

    def _obey(self, command: bytes) -> None:
        self._send(command)
        if command == b"!":
            self._send(b"<" if self._pending else b">")
        elif command == b"@":
            self._send(bytes([0x42 | 0x20 * bool(self.error) | 0x08 * bool(self.reply_format) | self.initialised]))
        elif command == b"\x1b":
            self._pending = False
        elif parsed := re.fullmatch(r"([BEGIRVWY]) *(\?|\d+\.?\d*)", command.decode("latin-1").strip().upper()):
            letter, argument = parsed.groups()
            if argument != "?":
                self._set(letter, float(argument))
            if argument == "?" or self.reply_format == 2:
                self._answer(letter)
        elif command.strip():
            self.error = SYNTAX

    def _answer(self, letter: str) -> None:
        value = {
            "W": "      *" if self._refused and self.star_after_refusal else f"{self.wavelength_nm:7.2f}",
            "V": "   137  {:.2f}  {:.2f} 50782".format(*self.range_nm),
            "R": f"{self.error:6d}",
            "B": f"{self.reply_format:6d}",
            "Y": "  24.50",
        }.get(letter, "     0")
        letter = letter.lower() if self.lower_case or letter == "V" else letter
        self._send(f"{value.strip() if self.reply_format == 1 else letter + value}\r".encode())

    def _set(self, letter: str, value: float) -> None:
        if letter == "W":
            self._tune(value)
        elif letter == "R":
            self.error = 0
        elif letter == "B":
            self.reply_format = int(value)
        elif letter == "I":
            self._take(30.0)
            self.initialised = True

    def _tune(self, wavelength_nm: float) -> None:
        self._refused = not (self.initialised and self.range_nm[0] <= wavelength_nm <= self.range_nm[1])
        if self._refused:
            self.error = OUT_OF_RANGE if self.initialised else NOT_INITIALISED
            return
        if self._fault == "stuck":
            return
        if self._settling:
            self._settling.cancel()
        self.on_position(None)
        self._pending = self._fault == "jam"
        if self._pending:
            return
        self.wavelength_nm = round(wavelength_nm, 2)
        if self.time_scale:
            self._settling = threading.Timer(self.settle_s * self.time_scale, self.report)
            self._settling.start()
        else:
            self.report()

    def _refuse(self, command: bytes) -> None:
        self._send(command)
        self.error, self._refused = DRIVE_LEVEL, True
