"""Micro-Manager's focus stages, and each direction of its XY stages."""

from typing import Literal, Self

from bandrig.drivers.interfaces import Context
from bandrig.drivers.micromanager.core import MicroManagerSettings, open_device, set_properties
from bandrig.drivers.motion.motor import MotorAxis, MotorSettings, MotorStatus, letter_of


class MicroManagerAxisSettings(MicroManagerSettings, MotorSettings):
    axis: Literal["x", "y", "z", "X", "Y", "Z"] | None = None

    @property
    def call_timeout_s(self) -> float:
        """Some adapters return only when the move has ended."""
        return max(self.timeout_s, self.move_timeout_s)


class MicroManagerAxis(MotorAxis):
    """The core knows no limits, so only the rig file's `travel_um` holds it."""

    Settings = MicroManagerAxisSettings

    def __init__(self, settings: MicroManagerAxisSettings, context: Context) -> None:
        self._letter = letter_of(settings.axis, context, "micromanager")
        self._device = open_device(settings, context, "Stage" if self._letter == "Z" else "XYStage")
        set_properties(self._device)
        super().__init__(f"{self._device.name} axis {self._letter}", settings, context.clock, 0.0)

    @classmethod
    def open(cls, settings: MicroManagerAxisSettings, context: Context) -> Self:
        return cls(settings, context)

    def describe(self) -> dict[str, str]:
        return self._device.describe() | {"axis": self._letter}

    def _start(self, position_um: float) -> None:
        label = self._device.label
        with self._device.calling(f"a move to {position_um:g} µm") as core:
            if self._letter == "Z":
                core.setPosition(label, position_um)
            else:
                x, y = core.getXYPosition(label)
                core.setXYPosition(label, *((position_um, y) if self._letter == "X" else (x, position_um)))

    def _motion(self) -> MotorStatus:
        label = self._device.label
        with self._device.calling("reading its position") as core:
            moving = bool(core.deviceBusy(label))
            place = core.getPosition(label) if self._letter == "Z" else core.getXYPosition(label)[self._letter == "Y"]
        return MotorStatus(float(place), moving)

    def _halt(self) -> None:
        with self._device.calling("stop") as core:
            # Many focus stages cannot be told to stop, which is no failure while they rest.
            if core.deviceBusy(self._device.label):
                core.stop(self._device.label)
