"""Moving wheels and drives, and reading back where they stand."""

import math
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import NamedTuple

from bandrig.acquire.rig.devices import Rig, guarded
from bandrig.drivers.errors import DeviceError, SettingError

NUDGE_UM = 5.0
"""A drive that goes further than this during a shot has been moved by something else. A servo hunts by less."""


class Standing(NamedTuple):
    """A drive's own position where the operator left it, and how far from there it was last sent."""

    origin_um: float
    offset_um: float


class Motion:
    """A drive's positions count from where the operator left it, and stay within its `travel_um`.

    Attributes:
        on_move: Told how the drives stand, whenever that is about to change.
    """

    def __init__(self, rig: Rig) -> None:
        self._wheels, self._drives, self._sections = rig.wheels, rig.drives, rig.file.spec.axes
        self._clock = rig.clock
        self._standing: dict[str, Standing] = {}
        self._arrived_um: dict[str, float | None] = {}
        self._moves_s: dict[str, deque[float]] = {}
        self.on_move: Callable[[Mapping[str, Standing]], object] = lambda standing: None

    def travel_um(self, name: str, from_one_side: bool = False) -> tuple[float, float]:
        """How far a drive may go each way, or how far it may be sent and still arrive `from_one_side`."""
        section, drive = self._sections[name], self._drives[name]
        low, high = section.travel_um or (-math.inf, math.inf)
        origin_um = self._origin_um(name)
        low, high = max(low, drive.limits[0] - origin_um), min(high, drive.limits[1] - origin_um)
        return min(low + section.backlash_um * (from_one_side and not drive.manual), 0.0), max(high, 0.0)

    def _origin_um(self, name: str) -> float:
        if name in self._standing:
            return self._standing[name].origin_um
        if (found := self._drives[name].position()) is None and not self._drives[name].manual:
            raise DeviceError(f"The {name} drive is moving, or cannot say where it is. Wait until it is at rest.")
        return found or 0.0

    def check(self, axes: Mapping[str, float]) -> None:
        """Refuse positions beyond a drive's travel. Nothing moves."""
        for name in axes.keys() & self._drives.keys():
            low, high = self._sections[name].travel_um or (-math.inf, math.inf)
            if not low - 1e-3 <= axes[name] <= high + 1e-3:
                raise SettingError(
                    f"The {name} drive would have to go {axes[name]:+g} µm from where it was left, but "
                    f"`axes.{name}.travel_um` is [{low:g}, {high:g}]. Widen that if there is room."
                )

    def move(self, axes: Mapping[str, float]) -> None:
        """Put these axes at these positions, one after another."""
        self.check(axes)
        for name, position in axes.items():
            started_s = self._clock.now_s()
            if wheel := self._wheels.get(name):
                wheel.move(position)
            else:
                self._drive_to(name, position)
            if (taken_s := self._clock.now_s() - started_s) > 0.02:
                self._moves_s.setdefault(name, deque(maxlen=64)).append(taken_s)

    def usual_move_s(self, name: str) -> float:
        """How long an axis's short moves have taken of late, or 0 if it has made none."""
        times_s = sorted(self._moves_s.get(name, [0.0]))
        return times_s[len(times_s) // 4]

    def _drive_to(self, name: str, offset_um: float) -> None:
        """It arrives going up, so that the play of its gears is always taken up on the same side."""
        drive, known = self._drives[name], name in self._arrived_um
        now_um = self._standing[name].offset_um if name in self._standing else 0.0
        if offset_um == now_um and (known or name not in self._standing):
            return
        self._standing[name] = Standing(origin_um := self._origin_um(name), now_um)
        low_um, high_um = self.travel_um(name)
        stops_um = [min(max(offset_um, low_um), high_um)]
        drive.check(origin_um + offset_um if abs(offset_um - stops_um[0]) > 1e-3 else origin_um + stops_um[0])
        below_um = max(offset_um - self._sections[name].backlash_um, low_um)
        if not drive.manual and below_um < stops_um[0] and not (known and offset_um > now_um):
            stops_um.insert(0, below_um)
        # Until the move has ended, it is nowhere that a later one could rely on.
        self._arrived_um.pop(name, None)
        for stop_um in stops_um:
            if not drive.manual:
                # A motor finishes its move even if this program is killed. An operator may never begin it.
                self._note(name, stop_um)
            drive.move(origin_um + stop_um)
        self._note(name, offset_um)
        self._arrived_um[name] = drive.position()

    def _note(self, name: str, offset_um: float) -> None:
        if offset_um != self._standing[name].offset_um:
            self._standing[name] = self._standing[name]._replace(offset_um=offset_um)
            self.tell()

    def tell(self) -> None:
        """Call `on_move`."""
        self.on_move(self._standing)

    def count_from(self, noted: Mapping[str, Standing]) -> None:
        """Count from where an earlier run began, for the drives that it `noted`, and for the others from here."""
        self._standing, self._arrived_um = {}, {}
        for name in noted.keys() & self._drives.keys():
            drive, (origin_um, offset_um), now_um = self._drives[name], noted[name], self._origin_um(name)
            if drive.manual or (drive.forgets and now_um == 0):
                origin_um = now_um - offset_um
            low, high = self._sections[name].travel_um or (-math.inf, math.inf)
            # Further off, it has been moved or zeroed since, and its old origin could be anywhere.
            if low - NUDGE_UM <= now_um - origin_um <= high + NUDGE_UM:
                self._standing[name] = Standing(origin_um, now_um - origin_um)

    def read_back(self, axes: Mapping[str, float], band: str) -> None:
        """Refuse a shot during which a wheel has left its slot, or a drive its place."""
        for name, slot in axes.items():
            wheel, arrived_um = self._wheels.get(name), self._arrived_um.get(name)
            if wheel and not wheel.tunable and (found := wheel.position()) not in (None, slot):
                which = "wheel" if name == "wheel" else f"{name} wheel"
                raise DeviceError(
                    f"The {which} left slot {slot:g} for {found:g} in band {band}. Close what else controls it."
                )
            if arrived_um is not None and not abs(_or_nan(self._drives[name].position()) - arrived_um) <= NUDGE_UM:
                del self._arrived_um[name]
                raise DeviceError(f"The {name} drive moved during band {band}. Leave its knob and its joystick alone.")

    def hand_back(self) -> None:
        """Return each drive to where the operator left it, and let the operator move it from there."""
        self.move(dict.fromkeys(self._standing, 0.0))
        self.count_from({})
        self.tell()

    def stop(self) -> None:
        """Halt the drives that have been sent anywhere."""
        for name, standing in self._standing.items():
            guarded(self._drives[name].stop, f"THE {name.upper()} DRIVE MAY STILL BE MOVING. Switch it off now.")
            with suppress(DeviceError, OSError):
                if (found := self._drives[name].position()) is not None and name not in self._arrived_um:
                    self._note(name, found - standing.origin_um)


def _or_nan(position_um: float | None) -> float:
    return math.nan if position_um is None else position_um
