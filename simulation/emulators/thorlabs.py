"""The FW102C wheel and the SC10 shutter controller: an echo, a value for a query, and then a prompt."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from bandrig.simulation.emulators.base import Emulator, slots_between

UNDEFINED = "Command error CMD_NOT_DEFINED\n\r"
INVALID = "Command error CMD_ARG_INVALID\n\r"


@dataclass(kw_only=True)
class _Prompting(Emulator):
    """
    Attributes:
        first_command_fails: As it can after power-up, with NUL bytes before the reply.
        values: The numbers that `name?` reads and `name=n` writes.
    """

    FRAME = rb"[^\r]*\r"
    ALLOWED: ClassVar[dict[str, range]]

    first_command_fails: bool = False
    values: dict[str, int] = field(default_factory=dict)

    @abstractmethod
    def _special(self, text: str) -> str | None:
        """The answer to a command that is more than a stored number, or None."""

    def _obey(self, command: bytes) -> None:
        if self.first_command_fails:
            self.first_command_fails = False
            self._send(b"\0\0" + command + UNDEFINED.encode() + b"> ")
            return
        self._send(command)
        text = command.decode("latin-1").strip()
        answer = self._special(text)
        answer = self._stored(text) if answer is None else answer
        if not (self._fault == "jam" and text.startswith("pos=")):
            self._send(f"{answer}> ".encode())

    def _stored(self, text: str) -> str:
        name, equals, argument = text.partition("=")
        if text.endswith("?") and text[:-1] in self.values:
            return f"{self.values[text[:-1]]}\r"
        if not equals or name not in self.ALLOWED:
            return UNDEFINED
        if not argument.isdecimal() or int(argument) not in self.ALLOWED[name]:
            return INVALID
        if not self._seized:
            self.values[name] = int(argument)
        return ""

    def _refuse(self, command: bytes) -> None:
        self._send(command + INVALID.encode() + b"> ")


@dataclass(kw_only=True)
class FW102CEmulator(_Prompting):
    """The prompt after a move is held back until the wheel has stopped."""

    ACTIONS = rb"pos="
    ALLOWED: ClassVar[dict[str, range]] = {
        "pcount": range(6, 13, 6),
        **dict.fromkeys(("speed", "sensors", "trig", "baud"), range(2)),
    }

    slots: int = 6

    def __post_init__(self) -> None:
        self.values = {"pos": 1, "pcount": self.slots, "speed": 1, "sensors": 1, "trig": 0, "baud": 1} | self.values
        super().__post_init__()

    def report(self) -> None:
        self.on_position(self.values["pos"])

    def _special(self, text: str) -> str | None:
        if not text.startswith("pos="):
            return {"*idn?": "THORLABS FW102C/FW212C Filter Wheel version 1.07\r", "save": ""}.get(text)
        count = self.values["pcount"]
        if not text[4:].isdecimal() or not 1 <= (slot := int(text[4:])) <= count:
            return INVALID
        if self._fault != "stuck":
            self.on_position(None)
        if not self._seized:
            self._take(slots_between(self.values["pos"], slot, count) * (1.0 if self.values["speed"] else 2.0))
            self.values["pos"] = slot
            self.report()
        return ""


@dataclass(kw_only=True)
class SC10Emulator(_Prompting):
    """`ens` toggles. The shutter follows it only in manual mode, and only while the interlock is closed."""

    ACTIONS = rb"ens\r"
    ALLOWED: ClassVar[dict[str, range]] = {
        "mode": range(1, 6),
        "open": range(1_000_000),
        "shut": range(1_000_000),
        "baud": range(2),
    }
    BLADE_S = 0.01

    def __post_init__(self) -> None:
        defaults = {"mode": 1, "ens": 0, "closed": 1, "interlock": 0, "open": 100, "shut": 100, "baud": 0}
        self.values = defaults | self.values
        super().__post_init__()

    def report(self) -> None:
        self.on_light({} if self.values["closed"] else {None: 100.0})

    def _special(self, text: str) -> str | None:
        if text in ("id?", "*idn?"):
            return "THORLABS SC10 VERSION 1.07\r"
        if text != "ens":
            return "1\r" if text == "save" else None
        values = self.values
        values["ens"] ^= 1
        if not self._seized:
            self._take(self.BLADE_S)
            values["closed"] = int(not (values["ens"] and values["mode"] == 1 and not values["interlock"]))
            self.report()
        return ""
