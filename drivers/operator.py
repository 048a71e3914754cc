"""The person at the rig, as a device."""

import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from bandrig.drivers.errors import Cancelled, DeviceError

Action = Literal[
    "white", "object", "target", "trap", "clear", "change", "cap", "uncap", "wheel", "move", "light_on", "light_off"
]


@dataclass(frozen=True)
class Step:
    """Something that only a person can do.

    Attributes:
        action: Place the white, the object, the registration target or a light trap, or clear the stage; make the
            `change` that a band's prompt asks for; cap or uncap the lens; turn a manual wheel; move a manual axis;
            switch a manual lamp.
        text: The instruction, as a sentence.
        position: For `wheel`, the slot or wavelength. For `move`, micrometres. For `white`, which position of the
            tile, from 1. For `change`, the number of the prompt among the rig's, and 0 for undoing it.
        channel: For `light_on`, the channel, if the band names one.
        level_percent: For `light_on`, the level, if the band names one.
        device: For `wheel`, `move`, `light_on` and `light_off`, the device's name in the rig file.
    """

    action: Action
    text: str
    position: float | None = None
    channel: str | None = None
    level_percent: float | None = None
    device: str = ""


class Operator(ABC):
    """Whoever carries out the manual steps."""

    @abstractmethod
    def request(self, step: Step) -> None:
        """Return once the step is done, or raise `Cancelled`. There is no deadline."""

    @abstractmethod
    def tell(self, step: Step) -> None:
        """Give an instruction without waiting. Teardown uses this, so it never blocks and never raises."""


class TerminalOperator(Operator):
    """Prompts on stderr and waits for Enter."""

    def request(self, step: Step) -> None:
        if not (sys.stdin and sys.stdin.isatty()):
            raise DeviceError(f'There is no terminal to ask the operator: "{step.text}" Run this in a terminal.')
        print(f"{step.text} Then press Enter (or type q to stop): ", end="", file=sys.stderr, flush=True)
        answer = sys.stdin.readline()
        if not answer or answer.strip().lower() == "q":
            raise Cancelled(f'Stopped by the operator at: "{step.text}"')

    def tell(self, step: Step) -> None:
        print(step.text, file=sys.stderr, flush=True)
