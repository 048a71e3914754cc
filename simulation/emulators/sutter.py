"""Sutter's Lambda controllers: single bytes, each echoed at once, and 0D when the action has finished."""

from dataclasses import dataclass, field

from bandrig.simulation.emulators.base import Emulator, slots_between

MOVE_MS = (
    (31, 51, 74, 95, 115),
    (40, 65, 95, 120, 148),
    (44, 75, 105, 136, 168),
    (50, 88, 127, 165, 205),
    (60, 108, 156, 205, 250),
    (68, 123, 178, 235, 290),
    (124, 235, 350, 460, 580),
    (230, 440, 650, 860, 1100),
)
"""By speed, and by the number of slots travelled."""

BLADE_S = 0.01
DONE = b"\r"


@dataclass(kw_only=True)
class LambdaEmulator(Emulator):
    """
    Attributes:
        model: `10-3`, `10-B`, `LBXL` or `10-2`.
        two_shutters: A 10-B or an XL that has a second shutter in place of its wheel.
        wheel: The one in the optical path, whose position is reported.
        shutter: Likewise.
        fitted: The wheels that are connected.
        ignores_repeats: No answer to a command that equals the last, nor to going on line when it already is.
        short_echo: A move is echoed as its slot alone, as by some 10-2s.
        modes: The SmartShutter mode bytes of each shutter.
    """

    FRAME = rb"\xde..|[\xfc\xdc\xdd].|[^\xfc\xdc-\xde]"
    ACTIONS = rb"\xfc|[\xaa-\xac\xba-\xbc]|[" + b"".join(rb"\x%x0-\x%x9" % (high, high) for high in range(16)) + b"]"

    model: str = "10-3"
    two_shutters: bool = False
    wheel: str = "A"
    shutter: str = "A"
    fitted: str = "ABC"
    ignores_repeats: bool = False
    short_echo: bool = False
    modes: tuple[bytes, bytes] = (b"\xdb", b"\xdb")
    moves: dict[str, int] = field(default_factory=lambda: {"A": 0x10, "B": 0x90, "C": 0x10})
    shutters: dict[str, int] = field(default_factory=lambda: {"A": 0xAC, "B": 0xBC})
    on_line: bool = False
    _previous: bytes = field(default=b"", init=False)
    _jammed: bool = field(default=False, init=False)

    def report(self) -> None:
        self.on_position(None if self._jammed else self.moves[self.wheel] % 16 + 1)
        self.on_light({} if self.shutters[self.shutter] % 16 == 0xC else {None: 100.0})

    def _obey(self, command: bytes) -> None:
        repeated = command == self._previous or (command == b"\xee" and self.on_line)
        self._previous = command
        if (repeated and self.ignores_repeats) or (self.model == "10-2" and command in (b"\xfd", b"\xcc")):
            return
        code = command[-1]
        if command[0] not in (0xDC, 0xDD, 0xDE) and code % 16 < 10:
            self._send(bytes([code % 16]) if self.short_echo else command)
            self._turn("C" if command[0] == 0xFC else "AB"[code // 128], code)
            return
        self._send(command)
        if command in (b"\xee", b"\xef"):
            self.on_line = command == b"\xee"
        elif command == b"\xfd":
            self._send(self._identity())
        elif command == b"\xcc":
            self._send(self._status())
        elif code // 16 in (0xA, 0xB) and code % 16 <= 0xC and not self._seized:
            self._take(BLADE_S)
            self.shutters["A" if code < 0xB0 else "B"] = code
            self.report()
        self._send(DONE)

    def _turn(self, wheel: str, code: int) -> None:
        distance = slots_between(self.moves[wheel] % 16, code % 16, 10)
        if wheel == self.wheel and self._fault != "stuck":
            self._jammed = self._fault == "jam"
            self.on_position(None)
        if self._fault == "jam":
            return
        if not self._seized:
            self._take(MOVE_MS[code // 16 % 8][distance - 1] / 1000 if distance else 0)
            self.moves[wheel] = code
            self.report()
        self._send(DONE)

    def _identity(self) -> bytes:
        if self.model != "10-3":
            wheel = "W-25" if "A" in self.fitted else "W-NC"
            return (self.model + ("SA-IQSB-IQ" if self.two_shutters else f"{wheel}S-VS")).encode()
        wheels = "".join(f"W{wheel}-{'25' if wheel in self.fitted else 'NC'}" for wheel in "ABC")
        return f"10-3{wheels}SA-VSSB-VS".encode()

    def _status(self) -> bytes:
        moves, shutters = self.moves, self.shutters
        if self.two_shutters:
            # Each mode is followed by its shutter's number, and only then by any level.
            modes = [mode[:1] + bytes([number]) + mode[1:] for number, mode in enumerate(self.modes, 1)]
            return bytes([shutters["A"], shutters["B"]]) + b"".join(modes)
        if self.model != "10-3":
            return bytes([moves["A"], shutters["A"]]) + self.modes[0]
        return bytes([moves["A"], moves["B"], 0xFC, moves["C"], shutters["A"], shutters["B"]]) + b"".join(self.modes)

    def _refuse(self, command: bytes) -> None:
        # There are no error codes: a wheel whose move has failed goes back to its first slot.
        if len(command) == 1 and command[0] % 16 > 9:
            self._send(command)
            return
        self.moves[self.wheel] &= 0xF0
        self.report()
        self._send(command + DONE)
