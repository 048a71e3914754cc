"""Zaber's devices, in their ASCII protocol."""

from typing import Self

from pydantic import Field

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.motion.motor import MotorAxis, MotorSettings, MotorStatus
from bandrig.drivers.serial.link import Link, Reply, open_link
from bandrig.drivers.serial.ports import SerialSettings

UNHOMED = (b"WR", b"WH")
FAULTS = {b"FS": "stalled", b"FE": "hit a limit", b"FD": "has its driver disabled", b"FQ": "has an encoder error"}


class ZaberSettings(SerialSettings, MotorSettings):
    """
    Attributes:
        device: Its number in the chain.
        axis: Its number in that device.
        um_per_unit: The microstep size, from its data sheet. The device does not know it.
    """

    baud: int = Field(default=115200, gt=0)
    device: int = Field(default=1, ge=1, le=99)
    axis: int = Field(default=1, ge=1, le=9)
    um_per_unit: float = Field(gt=0)


class ZaberAxis(MotorAxis):
    """It is idle after a stall too, so every reply's warning is looked at."""

    Settings = ZaberSettings

    def __init__(self, link: Link, settings: ZaberSettings, context: Context) -> None:
        self._link, self._settings = link, settings
        name = f"zaber device {settings.device} axis {settings.axis} on {settings.port}"
        if self._ask("get pos")["warning"] in UNHOMED:
            raise SettingError(
                f"{name} has not been homed since it was switched on. Take the object away, and home it with its knob "
                "or Zaber's program."
            )
        low, high = (int(self._ask(f"get limit.{end}")["value"]) * settings.um_per_unit for end in ("min", "max"))
        self._resolution = self._ask("get resolution")["value"].decode()
        super().__init__(name, settings, context.clock, settings.um_per_unit, (low, high))

    @classmethod
    def open(cls, settings: ZaberSettings, context: Context) -> Self:
        return cls(open_link(settings, context, "zaber"), settings, context)

    def describe(self) -> dict[str, str]:
        settings = self._settings
        identity = f"Zaber device {settings.device}, axis {settings.axis}"
        return {"identity": identity, "port": settings.port, "resolution": self._resolution}

    def _ask(self, words: str) -> Reply:
        device, axis = self._settings.device, self._settings.axis
        state = r"(?P<state>BUSY|IDLE) (?P<warning>\S\S) (?P<value>-?\d+)"
        pattern = rf"@{device:02} {axis} (?:(?P<error>RJ [ -9;-~]+)|OK {state})(?::[0-9A-F]{{2}})?\r\n"
        return self._link.ask(f"/{device} {axis} {words}\n".encode(), pattern.encode())

    def _start(self, position_um: float) -> None:
        self._ask(f"move abs {round(position_um / self._step_um)}")

    def _motion(self) -> MotorStatus:
        reply = self._ask("get pos")
        if (warning := reply["warning"]).startswith(b"F") or warning in UNHOMED:
            what = "has lost its position" if warning in UNHOMED else FAULTS.get(warning, "has a fault")
            raise DeviceError(f"{self._name} {what} ({warning.decode()}). Free it, and clear that in Zaber's program.")
        return MotorStatus(int(reply["value"]) * self._step_um, reply["state"] == b"BUSY")

    def _halt(self) -> None:
        self._ask("stop")
