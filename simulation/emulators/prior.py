"""Prior's ProScan III: no echo, a return after every line, and whole units."""

import re
import threading
from dataclasses import dataclass

from bandrig.simulation.emulators.motors import MotionEmulator

INFORMATION = "PROSCAN INFORMATION\rDSP_1 IS 3-AXIS STEPPER VERSION 0.0\rSTAGE = H101/2\rFOCUS = NORMAL\rEND"


@dataclass(kw_only=True)
class ProScanEmulator(MotionEmulator):
    """
    Attributes:
        late_reply: `R` comes at the end of a move, as the manual says. Otherwise at once, as some drivers expect.
        states_unit: Otherwise `RES` gives 0, as it sometimes does.
    """

    FRAME = rb"[^\r]*\r"
    ACTIONS = rb"G[XYZR]?[, ]"

    late_reply: bool = True
    states_unit: bool = True
    stage_um: float = 1.0
    focus_um: float = 0.1
    _owed: threading.Timer | None = None

    def _unit_um(self, letter: str) -> float:
        return self.focus_um if letter == "Z" else self.stage_um

    def _units(self, letters: str) -> str:
        return ",".join(str(round(self.motors[each].position_um / self._unit_um(each))) for each in letters)

    def _obey(self, command: bytes) -> None:
        word, *arguments = re.split(r"[,;: \t]+", command.decode("latin-1").strip().upper())
        if word in ("G", "GR", "GX", "GY", "GZ"):
            self._move(word, arguments)
        else:
            self._send(f"{self._answer(word, arguments)}\r".encode())

    def _answer(self, word: str, arguments: list[str]) -> str:
        match word, arguments:
            case (("COMP" | "ERROR"), [_]) | (("H" | "J"), []):
                return "0"
            case "?", []:
                return INFORMATION
            case (("" | "P" | "PX" | "PY" | "PZ"), []):
                return self._units(word[1:] or "XYZ")
            case "$", []:
                return str(sum(1 << bit for bit, each in enumerate("XYZ") if self.motors[each].target_um is not None))
            case "RES", ["S" | "Z" as which]:
                return f"{self._unit_um(which) * self.states_unit:g}"
            case (("I" | "K"), []):
                if self._owed:
                    self._owed.cancel()
                self._halt()
                return "R"
            case "SIS", []:
                self._home("X", "Y")
                return "R"
        return "E,5"

    def _move(self, word: str, arguments: list[str]) -> None:
        letters = word[1:] if word[1:] in self.motors else "XYZ"
        if not 0 < len(arguments) <= len(letters) or not all(re.fullmatch(r"-?\d+", each) for each in arguments):
            self._send(b"E,4\r")
            return
        for letter, units in zip(letters, arguments, strict=False):
            self._go(letter, int(units) * self._unit_um(letter) + (word == "GR") * self.motors[letter].position_um)
        if not self.late_reply:
            self._send(b"R\r")
        elif self._fault != "jam":
            wait_s = max(motor.duration_s(self.time_scale) for motor in self.motors.values())
            if wait_s:
                self._owed = threading.Timer(wait_s, self._arrive)
                self._owed.daemon = True
                self._owed.start()
            else:
                self._arrive()

    def _arrive(self) -> None:
        with self._lock:
            while self.moving and not any(
                motor.jammed for motor in self.motors.values() if motor.target_um is not None
            ):
                self._advance()
            self._send(b"R\r")

    def _refuse(self, command: bytes) -> None:
        self._send(b"E,2\r")
