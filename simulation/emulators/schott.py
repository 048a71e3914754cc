"""The Schott KL 2500 LED: frames of an address, two letters and four hexadecimal digits, each answered in kind."""

import re
from dataclasses import dataclass, field

from bandrig.simulation.emulators.base import Emulator

HIGHEST = {"BR": 1000, "SH": 1, "LK": 1}


@dataclass(kw_only=True)
class KL2500Emulator(Emulator):
    """It starts lit, as it does when switched on at its front panel.

    Attributes:
        lower_case: The hexadecimal digits of its replies.
    """

    FRAME = rb"[^;]*;"
    ACTIONS = rb"\s*0(?:SH|BR)\w{4};"

    lower_case: bool = False
    values: dict[str, int] = field(default_factory=lambda: {"BR": 500, "SH": 0, "LK": 0, "PV": 0x200, "TX": 0x129C})

    def report(self) -> None:
        lit = self.values["BR"] and not self.values["SH"]
        self.on_light({None: self.values["BR"] / 10} if lit else {})

    def _obey(self, command: bytes) -> None:
        parsed = re.fullmatch(r"0([A-Z]{2})(\?|[0-9A-Fa-f]{4});", command.decode("latin-1").strip())
        name, argument = parsed.groups() if parsed else ("", "")
        if (name, argument) == ("ID", "?"):
            self._send(b"0IDKL 2500 LED V2.0;")
        elif argument == "?" and name in self.values:
            self._answer(name, self.values[name])
        elif name in HIGHEST:
            value = HIGHEST["BR"] if (name, argument.upper()) == ("BR", "FFFF") else int(argument, 16)
            if value > HIGHEST[name]:
                self._refuse(command)
                return
            if not self._seized:
                self.values[name] = value
                self.report()
            self._answer(name, value)
        else:
            self._refuse(command)

    def _answer(self, name: str, value: int) -> None:
        self._send(f"0{name}{value:04{'x' if self.lower_case else 'X'}};".encode())

    def _refuse(self, command: bytes) -> None:
        # Only the mark is documented; the code after it is made up.
        self._send(command.strip()[:3].ljust(3, b"0") + b"!006;")
