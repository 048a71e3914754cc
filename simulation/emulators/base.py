"""What all emulators share: framing, timing, injected faults, and the two reports of what the optics do."""

import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

FaultKind = Literal["silence", "mute", "junk", "split", "late", "error", "jam", "stuck", "unplug"]
FAULT_KINDS: tuple[FaultKind, ...] = get_args(FaultKind)

JUNK = b"\x00\xff\r\n7\r> ;\xf8\x00"
"""Line noise that holds every terminator and something like a value."""

MAX_COMMAND_BYTES = 256
SPLIT_GAP_S = 0.002


@dataclass
class Fault:
    """Something that goes wrong.

    Attributes:
        kind: `silence`: the command is lost. `mute`: it is carried out, but its reply is lost. `junk`: noise comes
            before the reply. `split`: the reply comes a byte at a time. `late`: the device stalls for `delay_s`.
            `error`: it refuses, in its own way. `jam`: a move starts and never ends. `stuck`: it acknowledges, but
            nothing moves or switches. `unplug`: the port vanishes, and is back once the fault has no times left.
        on: A pattern for the commands that it strikes. By default, those that move or switch something.
        after: How many such commands pass first.
        times: How many it strikes. None is all of them, and for `silence`, `mute` and `unplug` every later command.
        fired: How many it has struck.
    """

    kind: FaultKind
    on: bytes | None = None
    after: int = 0
    times: int | None = 1
    delay_s: float = 2.0
    fired: int = 0
    _seen: int = 0

    def strikes(self, command: bytes, actions: bytes) -> bool:
        """Whether this command is one that it strikes, which is then counted."""
        dead = self.fired > 0 and self.times is None and self.kind in ("silence", "mute", "unplug")
        if not dead and not re.match(actions if self.on is None else self.on, command, re.DOTALL):
            return False
        self._seen += 1
        if self._seen <= self.after or self.fired == self.times:
            return False
        self.fired += 1
        return True


@dataclass(kw_only=True)
class Emulator(ABC):
    """One controller.

    Attributes:
        on_position: Told the slot from 1, or the wavelength in nm, and None while it is between them.
        on_light: Told each lit channel's level in percent. A light with one output calls it None.
        time_scale: 1 takes as long as the device would, and 0 takes no time.
        commands: All that it has received.
    """

    FRAME: ClassVar[bytes]
    """The pattern of one whole command, at the start of the input."""
    ACTIONS: ClassVar[bytes]
    """The pattern of the commands that move or switch something."""

    on_position: Callable[[float | None], object] = lambda position: None
    on_light: Callable[[dict[str | None, float]], object] = lambda levels: None
    time_scale: float = 0.0
    faults: list[Fault] = field(default_factory=list)
    commands: list[bytes] = field(default_factory=list, init=False)
    stopping: threading.Event = field(default_factory=threading.Event, init=False)
    _input: bytes = field(default=b"", init=False)
    _fault: FaultKind | None = field(default=None, init=False)
    _write: Callable[[bytes], object] = field(default=len, init=False)

    def __post_init__(self) -> None:
        self.report()

    @abstractmethod
    def report(self) -> None:
        """Tell the callbacks the present state."""

    @abstractmethod
    def _obey(self, command: bytes) -> None:
        """Carry out one command, and `_send` its reply."""

    @abstractmethod
    def _refuse(self, command: bytes) -> None:
        """Answer as the device does when it will not carry out a command."""

    def connect(self, write: Callable[[bytes], object]) -> None:
        """A host has opened the port, and `write` reaches it."""
        self._write, self._input = write, b""

    def receive(self, data: bytes) -> None:
        """Take bytes from the host, and return once they are dealt with. `ConnectionError` is the cable pulled."""
        self._input += data
        while frame := re.match(self.FRAME, self._input, re.DOTALL):
            self._input = self._input[frame.end() :]
            self._deal_with(frame[0])
        self._input = self._input[-MAX_COMMAND_BYTES:]

    def _deal_with(self, command: bytes) -> None:
        self.commands.append(command)
        fault = next((each for each in self.faults if each.strikes(command, self.ACTIONS)), None)
        self._fault = fault.kind if fault else None
        if self._fault == "unplug":
            raise ConnectionError("unplugged")
        if fault and fault.kind == "late":
            self.stopping.wait(fault.delay_s)
        if self._fault == "junk":
            self._send(JUNK)
        if self._fault == "error":
            self._refuse(command)
        elif self._fault != "silence":
            self._obey(command)

    def _send(self, data: bytes) -> None:
        if self._fault == "split":
            for byte in data:
                self._write(bytes([byte]))
                self.stopping.wait(SPLIT_GAP_S)
        elif self._fault != "mute":
            self._write(data)

    def _take(self, duration_s: float) -> None:
        self.stopping.wait(duration_s * self.time_scale)

    @property
    def _seized(self) -> bool:
        """Whether the mechanism ignores the present command."""
        return self._fault in ("jam", "stuck")


def slots_between(first: int, second: int, count: int) -> int:
    """How far a wheel turns, by the shorter way round."""
    return min((first - second) % count, (second - first) % count)
