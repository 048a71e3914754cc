"""A focus knob or a stage that the operator works by hand. It counts from where it stood when the rig was opened."""

from typing import Self

from pydantic import Field

from bandrig.drivers.interfaces import Axis, Context, DriverSettings
from bandrig.drivers.motion.motor import NO_LIMITS
from bandrig.drivers.operator import Operator, Step

_WORDS = {
    "focus": ("Lower the focus", "Raise the focus"),
    "x": ("Move the object right", "Move the object left"),
    "y": ("Move the object down the picture", "Move the object up the picture"),
}
"""For a step back and a step on. The field goes right and down over the object, so the object goes the other way."""


class ManualAxisSettings(DriverSettings):
    """
    Attributes:
        um_per_turn: Of its knob, so that a move can be asked for in degrees too.
    """

    um_per_turn: float | None = Field(default=None, gt=0)


class ManualAxis(Axis):
    """Prompts for each move. Nothing can be read back, so the pictures have to show where it went."""

    Settings = ManualAxisSettings
    manual = True

    def __init__(self, operator: Operator, name: str, um_per_turn: float | None = None) -> None:
        self._operator, self._name, self._um_per_turn = operator, name, um_per_turn
        self._position_um = 0.0

    @classmethod
    def open(cls, settings: ManualAxisSettings, context: Context) -> Self:
        return cls(context.operator, context.name, settings.um_per_turn)

    def describe(self) -> dict[str, str]:
        return {"identity": "an axis moved by hand"}

    @property
    def limits(self) -> tuple[float, float]:
        return NO_LIMITS

    def move(self, position: float) -> None:
        self.check(position)
        if abs(step_um := position - self._position_um) < 0.5:
            return
        verb = _WORDS.get(self._name, (f"Move {self._name} back", f"Move {self._name} on"))[step_um > 0]
        turn = f" ({360 * abs(step_um) / self._um_per_turn:.0f}° of the knob)" if self._um_per_turn else ""
        text = f"{verb} by {_length(abs(step_um))}{turn}."
        self._operator.request(Step("move", text, position=position, device=self._name))
        self._position_um = position

    def position(self) -> float | None:
        return self._position_um

    def stop(self) -> None:
        """Nothing moves by itself."""


def _length(length_um: float) -> str:
    return f"{length_um / 1000:.2f} mm" if length_um >= 1000 else f"{length_um:.0f} µm"
