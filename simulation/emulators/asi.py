"""ASI's MS-2000: `:A` on receipt, and errors as `:N-n`."""

import re
from dataclasses import dataclass

from bandrig.simulation.emulators.motors import MotionEmulator

LONG_FORMS = {"MOVE": "M", "MOVREL": "R", "WHERE": "W", "STATUS": "/", "RDSTAT": "RS", "SPEED": "S", "\\": "HALT"}


@dataclass(kw_only=True)
class MS2000Emulator(MotionEmulator):
    """
    Attributes:
        old_firmware: Adds byte 03 to each reply, and answers queries as `:X=1 A`.
        states_unit: Otherwise it does not know the query `UM X?`.
        short_um: Every move ends this far short, with no word of it, as users have seen.
    """

    FRAME = rb"\xff[A-Z]|[^\r\xff]*\r"
    ACTIONS = rb"(?i)(M|R|MOVE|MOVREL) "

    old_firmware: bool = False
    states_unit: bool = True
    units_per_mm: float = 10_000
    short_um: float = 0.0

    def _obey(self, command: bytes) -> None:
        if not command.startswith(b"\xff"):
            word, _, rest = command.decode("latin-1").strip().upper().partition(" ")
            self._line(self._answer(LONG_FORMS.get(word, word), re.findall(r"([A-Z])(\?|=-?[\d.]+)?", rest)))

    def _line(self, text: str) -> None:
        self._send(f"{text}\r\n".encode() + b"\x03" * self.old_firmware)

    def _answer(self, word: str, axes: list[tuple[str, str]]) -> str:
        if any(letter not in self.motors for letter, _ in axes):
            return ":N-2"
        unit_um = 1000 / self.units_per_mm
        match word:
            case "V":
                return ":A Version: USB-9.2k "
            case "/":
                return "B" if self.moving else "N"
            case "HALT":
                cut_short = self.moving
                self._halt()
                return ":N-21" if cut_short else ":A "
            case "HOME" | "!":
                self._home(*dict(axes))
                return ":A "
            case "M" | "R" | "W" | "RS" | "INFO" | "UM" | "SL" | "SU" | "S" if not axes:
                return ":N-3"
            case "M" | "R":
                for letter, value in axes:
                    start_um = self.motors[letter].position_um * (word == "R")
                    self._go(letter, start_um + float(value[1:] or 0) * unit_um - self.short_um)
                return ":A "
            case "W":
                asked = [motor for letter, motor in self.motors.items() if letter in dict(axes)]
                return ":A " + "".join(f"{round(motor.position_um / unit_um, 1):.10g} " for motor in asked)
            case "RS":
                return f":A {2 + (self.motors[axes[0][0]].target_um is not None)}"
            case "INFO":
                return f"{f'Axis Name ChX : {axes[0][0]}':<33}Limits Status : f\r:A "
            case "UM" | "SL" | "SU" | "S" if word != "UM" or self.states_unit:
                return self._setting(word, *axes[0])
        return ":N-1"

    def _setting(self, word: str, letter: str, argument: str) -> str:
        motor = self.motors[letter]
        if argument != "?":
            if word == "S":
                motor.speed_um_per_s = min(1000 * float(argument[1:] or 0), 7500) or motor.speed_um_per_s
            return ":A "
        in_um = {"SL": motor.switches_um[0], "SU": motor.switches_um[1], "S": motor.speed_um_per_s}
        value = f"{letter}={in_um[word] / 1000 if word in in_um else self.units_per_mm:.6f}"
        return f":{value} A" if self.old_firmware else f":A {value} "

    def _refuse(self, command: bytes) -> None:
        self._line(":N-5")
