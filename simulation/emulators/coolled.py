"""CoolLED's pE-300 and pE-4000: lines without an echo, and a six-character record for each channel."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from bandrig.simulation.emulators.base import Emulator

PE4000_LEDS = {
    "A": ("365", "385", "405", "435"),
    "B": ("460", "470", "490", "500"),
    "C": ("525", "550", "580", "595"),
    "D": ("635", "660", "740", "770"),
}
PE300_LEDS = {"A": "1UV", "B": "2B", "C": "3GR"}
LOAD_S = 0.5


@dataclass(kw_only=True)
class CoolLEDEmulator(Emulator):
    """Light is reported by channel letter, and `loaded` says which LED each channel holds.

    Attributes:
        greets: It sends a greeting when the port is opened.
        answers_in_full: A setting is answered with every record, rather than with those that were sent.
        ttl_high: The TTL inputs are driven, which lights every selected channel.
    """

    FRAME = rb"[^\r\n]*[\r\n]"
    ACTIONS = rb"CSS[A-H]|CS[NF]|LOAD"

    model: str = "pE-300"
    greets: bool = True
    answers_in_full: bool = True
    ttl_high: bool = False
    records: dict[str, str] = field(default_factory=dict)
    loaded: dict[str, str] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        first_leds = {letter: leds[0] for letter, leds in PE4000_LEDS.items()}
        self.loaded = first_leds if self.model == "pE-4000" else dict(PE300_LEDS)
        self.records = dict.fromkeys(self.loaded, "SF050") | self.records
        super().__post_init__()

    def report(self) -> None:
        emitting = ("SN", "SF") if self.ttl_high else ("SN",)
        levels = {letter: float(record[2:]) for letter, record in self.records.items() if record[:2] in emitting}
        self.on_light({letter: level for letter, level in levels.items() if level})

    def connect(self, write: Callable[[bytes], object]) -> None:
        super().connect(write)
        if self.greets:
            write(f"CoolLED {self.model}\r\n".encode())

    def _obey(self, command: bytes) -> None:
        text = command.decode("latin-1").strip()
        if text == "CSS?":
            self._answer_state({})
        elif re.fullmatch(r"CSS(?:[A-H][SX][NF](?:0\d\d|100))+", text):
            self._change({text[start]: text[start + 1 : start + 6] for start in range(3, len(text), 6)})
        elif text in ("CSN", "CSF"):
            self._change({letter: record[0] + text[2] + record[2:] for letter, record in self.records.items()})
        elif text.startswith("LOAD:"):
            self._load(text[5:])
        elif text == "LAMS":
            self._lines(*(f"LAM:{letter}:{self.loaded.get(letter, '----')}" for letter in "ABCD"))
        elif text == "XMODEL":
            self._lines(f"XMODEL={self.model}")
        elif text == "XVER":
            self._lines("XFW_VER=2.0.9", "XHW_VER=1", "XDATA_VER=1.0", "XPOD_FW=2.0.1")
        elif text in ("PORT:P=ON", "PORT:P=OFF"):
            self._lines("OK")

    def _change(self, records: dict[str, str]) -> None:
        if not self._seized:
            self.records |= {key: value.replace("XN", "XF") for key, value in records.items() if key in self.records}
            self.report()
        self._answer_state({} if self.answers_in_full else records)

    def _load(self, led: str) -> None:
        for letter, leds in PE4000_LEDS.items():
            if self.model == "pE-4000" and led in leds and not self._seized:
                self._take(LOAD_S)
                self.loaded[letter] = led
                self.report()
        self._answer_state({})

    def _answer_state(self, records: dict[str, str]) -> None:
        self._lines("CSS" + "".join(letter + record for letter, record in (records or self.records).items()))

    def _lines(self, *lines: str) -> None:
        self._send("".join(f"{line}\r\n" for line in lines).encode())

    def _refuse(self, command: bytes) -> None:
        # How it reports an error is not documented, so this is just a line that no driver expects.
        self._lines("ERROR")
