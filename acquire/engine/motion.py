"""Moving wheels and drives, and reading back where they stand."""

import math
from collections.abc import Mapping

from bandrig.acquire.rig.devices import Rig, guarded
from bandrig.drivers.errors import DeviceError, SettingError


class Motion:
    """A drive's positions count from where the operator left it, and stay within its `travel_um`."""

    def __init__(self, rig: Rig) -> None:
        self._wheels, self._drives, self._sections = rig.wheels, rig.drives, rig.file.spec.axes
        self._origins_um: dict[str, float] = {}
        self._offsets_um: dict[str, float] = {}

    def check(self, axes: Mapping[str, float]) -> None:
        """Refuse positions beyond a drive's travel. Nothing moves."""
        for name in axes.keys() & self._drives.keys():
            low, high = self._sections[name].travel_um or (-math.inf, math.inf)
            if not low <= axes[name] <= high:
                raise SettingError(
                    f"The {name} drive would have to go {axes[name]:+g} µm from where it was left, but "
                    f"`axes.{name}.travel_um` is [{low:g}, {high:g}]. Widen that if there is room."
                )

    def move(self, axes: Mapping[str, float]) -> None:
        """Put these axes at these positions, one after another."""
        self.check(axes)
        for name, position in axes.items():
            if wheel := self._wheels.get(name):
                wheel.move(position)
            elif position != self._offsets_um.get(name, 0.0):
                drive = self._drives[name]
                if name not in self._origins_um:
                    self._origins_um[name] = drive.position() or 0.0
                # Until the move has ended, it is nowhere that a later one could rely on.
                self._offsets_um[name] = math.nan
                drive.move(self._origins_um[name] + position)
                self._offsets_um[name] = position

    def read_back(self, axes: Mapping[str, float], band: str) -> None:
        """Refuse a shot during which a wheel has left its slot."""
        for name, slot in axes.items():
            wheel = self._wheels.get(name)
            if wheel and not wheel.tunable and (found := wheel.position()) not in (None, slot):
                which = "wheel" if name == "wheel" else f"{name} wheel"
                raise DeviceError(
                    f"The {which} left slot {slot:g} for {found:g} in band {band}. Close what else controls it."
                )

    def hand_back(self) -> None:
        """Return each drive to where the operator left it, and let the operator move it from there."""
        self.move(dict.fromkeys(self._offsets_um, 0.0))
        self._origins_um.clear()
        self._offsets_um.clear()

    def stop(self) -> None:
        """Halt the drives that have been sent anywhere."""
        for name in self._origins_um:
            guarded(self._drives[name].stop, f"THE {name.upper()} DRIVE MAY STILL BE MOVING. Switch it off now.")
