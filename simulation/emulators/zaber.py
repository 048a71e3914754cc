"""A chain of Zaber devices with one axis each, in the ASCII protocol."""

import re
from dataclasses import dataclass, field

from bandrig.simulation.emulators.motors import MotionEmulator, Motor

COMMAND = re.compile(r"/(?:(\d+)(?: (\d)(?: (\d+))?)?)? ?(.*?)(?::[0-9A-F]{2})?")


@dataclass(kw_only=True)
class ZaberEmulator(MotionEmulator):
    """The motors' names are the devices' numbers. A `jam` is a stall: it stops, is idle, and warns `FS`.

    Attributes:
        warnings: By device. `WR` is one that has not been homed.
        chatty: Sends checksums, and an alert before each reply.
    """

    FRAME = rb"[^\r\n]*[\r\n]+"
    ACTIONS = rb"/[\d ]*move "

    motors: dict[str, Motor] = field(default_factory=lambda: {name: Motor(25_000, (0, 50_000)) for name in "123"})
    microstep_um: float = 0.047625
    warnings: dict[str, str] = field(default_factory=dict)
    chatty: bool = False

    def _obey(self, command: bytes, refusing: bool = False) -> None:
        if not (parts := COMMAND.fullmatch(command.decode("latin-1").strip())):
            return
        device, axis, message, words = int(parts[1] or 0), int(parts[2] or 0), parts[3], parts[4].split()
        for name, motor in self.motors.items():
            if device in (0, int(name)):
                if motor.jammed and motor.target_um is not None:
                    self.warnings[name] = "FS"
                    self._halt(name)
                data = "AGAIN" if refusing else "BADAXIS" if axis > 1 else self._answer(name, words)
                verdict, state = "RJ" if data.isalpha() else "OK", "IDLE" if motor.target_um is None else "BUSY"
                fields = [f"{int(name):02}", str(axis), message, verdict, state, self.warnings.get(name, "--"), data]
                if self.chatty:
                    self._line("!", f"{int(name):02} 1 IDLE --")
                self._line("@", " ".join(filter(None, fields)))

    def _line(self, kind: str, text: str) -> None:
        checksum = f":{-sum(text.encode()) & 0xFF:02X}" * self.chatty
        self._send(f"{kind}{text}{checksum}\r\n".encode())

    def _answer(self, name: str, words: list[str]) -> str:
        motor = self.motors[name]
        match words:
            case []:
                return "0"
            case ["get", "pos" | "limit.min" | "limit.max" as key]:
                length_um = motor.position_um if key == "pos" else motor.switches_um[key == "limit.max"]
                return str(round(length_um / self.microstep_um))
            case ["get", "resolution" | "system.axiscount" as key]:
                return "64" if key == "resolution" else "1"
            case ["move", "abs" | "rel" as how, steps] if re.fullmatch(r"-?\d+", steps):
                target_um = int(steps) * self.microstep_um + (how == "rel") * motor.position_um
                low, high = motor.switches_um
                if self.warnings.get(name) == "WR" or not low <= target_um <= high + self.microstep_um:
                    return "BADDATA"
                self._go(name, target_um)
            case ["stop" | "estop"]:
                self._halt(name)
            case ["home"]:
                self.warnings.pop(name, None)
                self._home(name)
            case _:
                return "BADCOMMAND"
        return "0"

    def _refuse(self, command: bytes) -> None:
        self._obey(command, refusing=True)
