"""What a run tells its listener."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bandrig.drivers.interfaces import Frame

Phase = Literal[
    "metering", "settling", "white", "dark", "linearity", "target", "comparing", "object", "closing white", "correcting"
]

_TASKS: dict[Phase, str] = {
    "metering": "Metering",
    "settling": "Waiting for the lamp to settle",
    "white": "White",
    "dark": "Dark",
    "linearity": "Checking linearity",
    "target": "Registration target",
    "comparing": "Checking that the object has not moved",
    "object": "Object",
    "closing white": "Closing white",
    "correcting": "Correcting",
}


@dataclass(frozen=True)
class Event:
    """One step of a phase: `done` of `total` frames or seconds, with the frame if there is one."""

    phase: Phase
    band: str
    done: int
    total: int
    frame: Frame | None = None

    @property
    def task(self) -> str:
        """What is going on, for a progress bar."""
        return f"{_TASKS[self.phase]}, band {self.band}"


Listener = Callable[[Event], object]
"""Called on the thread of the run. Raising `Cancelled` from it stops the run, with the light off."""

Tick = Callable[[int, int, Frame | None], object]


def ignore(*anything: object) -> None:
    """The listener, or tick, that does nothing."""


def ticker(listener: Listener, phase: Phase, band: str) -> Tick:
    """A listener, bound to one phase and band."""
    return lambda done, total, frame: listener(Event(phase, band, done, total, frame))
