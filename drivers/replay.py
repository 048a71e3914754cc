"""Devices that play back a recorded capture. docs/cube-file.md describes the recording."""

import json
import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from bandrig.drivers.clock import VirtualClock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import (
    Axis,
    Camera,
    CameraState,
    Context,
    Device,
    DriverSettings,
    FilterWheel,
    Frame,
    LightSource,
)
from bandrig.drivers.operator import Operator, Step

REPLAY = "replay"
FORMAT_VERSION = 1


@dataclass
class _Burst:
    """The frames of one call of the camera, and the state of the rig in which they were taken."""

    group: Any
    subject: str
    axes: dict[str, float]
    beam: list[Any] | None
    exposure_ms: float | None
    temperature_c: float | None
    times_s: list[float]
    played: bool = False

    @property
    def frames(self) -> Any:
        """Opened for each use, since a dataset keeps a cache of the frames that were read for as long as it is open."""
        return self.group["frames"]


class Playback(Operator, VirtualClock):
    """An open recording. It is also the rig's operator and its clock, which keeps the recorded time."""

    def __init__(self, path: Path) -> None:
        import h5py

        super().__init__()
        self.path = path
        try:
            self._file = h5py.File(path)
            if self._file.attrs["kind"] != "recording" or self._file.attrs["format_version"] > FORMAT_VERSION:
                raise KeyError("it is another kind of file, or a newer bandrig's")
            self.rig = json.loads(self._file["rig"][()])
            stored = [self._file[f"bursts/{number + 1}"] for number in range(len(self._file["bursts"]))]
            self.bursts = [_Burst(each, **json.loads(each["record"][()])) for each in stored]
            if any(burst.frames.ndim != 3 for burst in self.bursts):
                raise ValueError("a burst holds no frames")
        except (OSError, KeyError, ValueError, TypeError) as error:
            raise SettingError(f"{path} cannot be replayed ({error}). Name a file from `acquire --record`.") from error
        self.shown, self.capped = self.rig["shown"], False
        self.positions: dict[str, float] = {}
        self.beams: dict[str, list[Any]] = {}
        self.sleep(self.rig.get("clock_s", 0))

    def epoch_s(self) -> float:
        return float(self.rig["started_s"])

    def request(self, step: Step) -> None:
        self.shown = step.action if step.action in ("white", "object", "target", "clear") else self.shown
        self.capped = step.action == "cap" or (self.capped and step.action != "uncap")
        self.wait_in_the_dark()

    def tell(self, step: Step) -> None:
        self.request(step)

    def wait_in_the_dark(self) -> None:
        """Let the time that a prompt or a move took pass now. Once a light is on, it would count as light."""
        if not self.beams and (coming := next((each for each in self.bursts if not each.played), None)):
            self.sleep(coming.times_s[0] - self.now_s())

    def next_burst(self, exposure_ms: float | None, count: int) -> _Burst:
        """The first that fits the rig's present state and has not been played, or else the last that fits."""
        subject, beam = "cap" if self.capped else self.shown, next(iter(self.beams.values()), None)
        fitting = [
            each
            for each in self.bursts
            if (each.subject, each.exposure_ms) == (subject, exposure_ms)
            and (each.beam == beam or not self.rig["lights"])
            and all(math.isclose(self.positions.get(name, 0), at, abs_tol=1e-3) for name, at in each.axes.items())
        ]
        fresh = [each for each in fitting if not each.played]
        # A run may stop a burst early, and so have been given fewer frames than it asked for.
        if not (found := fresh[:1] or [each for each in fitting if len(each.frames) >= count][-1:]):
            raise DeviceError(
                f"{self.path} holds no {count} frames of the {subject} at {exposure_ms} ms, with the axes at "
                f"{self.positions} and {'the light on' if beam else 'no light'}. Replay it with the settings and the "
                f"options that it was recorded with (references: {self.rig['references']})."
            )
        found[0].played = True
        return found[0]

    def close(self) -> None:
        """Release the file."""
        self._file.close()


class _Replayed(Device):
    """Says of itself what the recorded device did."""

    def __init__(self, playback: Playback, name: str) -> None:
        self._playback, self._name, self._recorded = playback, name, playback.rig["devices"][name]
        vars(self).update({key: self._recorded[key] for key in ("simulated", "manual")})
        self.readings = frozenset(self._recorded["readings"])

    @classmethod
    def open(cls, settings: Any, context: Context) -> Self:
        if not isinstance(context.operator, Playback) or context.name not in context.operator.rig["devices"]:
            raise SettingError(f"The {context.name} can be replayed only with a camera whose recording has it.")
        return cls(context.operator, context.name)

    def describe(self) -> dict[str, str]:
        return dict(self._recorded["described"])


class ReplaySettings(DriverSettings):
    """`file` is the recording."""

    file: Path


class ReplayCamera(_Replayed, Camera):
    """Gives the frames that were taken in the same state of the rig."""

    Settings = ReplaySettings

    def __init__(self, playback: Playback, name: str) -> None:
        super().__init__(playback, name)
        self._state = TypeAdapter(CameraState).validate_python(playback.rig["camera"])

    def state(self) -> CameraState:
        return self._state

    def set_exposure_ms(self, exposure_ms: float) -> float:
        _, given_ms = min(self._playback.rig["exposures_ms"], key=lambda pair: abs(pair[0] - exposure_ms))
        self._state = replace(self._state, exposure_ms=given_ms)
        return float(given_ms)

    def set_gain_db(self, gain_db: float) -> None:
        self._state = replace(self._state, gain_db=gain_db)

    def frames(self, count: int) -> Generator[Frame, None, None]:
        clock, burst = self._playback, self._playback.next_burst(self._state.exposure_ms, count)
        self._state = replace(self._state, temperature_c=burst.temperature_c)
        clock.sleep(burst.times_s[0] - clock.now_s())

        def played() -> Generator[Frame, None, None]:
            frames = burst.frames
            for number, time_s in enumerate(burst.times_s[1 : count + 1]):
                clock.sleep(time_s - clock.now_s())
                try:
                    yield frames[number]
                except OSError as error:
                    raise DeviceError(f"{clock.path} is damaged: a frame fails its checksum. Copy it again.") from error

        return played()


class _ReplayedAxis(_Replayed):
    limits = (-math.inf, math.inf)

    def move(self, position: float) -> None:
        self._playback.positions[self._name] = position
        self._playback.wait_in_the_dark()

    def position(self) -> float | None:
        return self._playback.positions.get(self._name)


class ReplayWheel(_ReplayedAxis, FilterWheel):
    """Has every slot."""


class ReplayTunableFilter(ReplayWheel):
    """Has every wavelength."""

    tunable = True


class ReplayAxis(_ReplayedAxis, Axis):
    """Starts at zero, as the recorded positions count from where the operator left the drive."""

    def position(self) -> float | None:
        return super().position() or 0.0

    def stop(self) -> None:
        """It is always at rest."""


class ReplayLight(_Replayed, LightSource):
    """Has every channel and level."""

    def check(self, channel: str | None, level_percent: float | None) -> None:
        """The camera refuses a beam that was not recorded."""

    def on(self, channel: str | None = None, level_percent: float | None = None) -> None:
        self._playback.beams[self._name] = [self._name, channel, level_percent]

    def off(self) -> None:
        self._playback.beams.pop(self._name, None)

    def is_on(self) -> bool:
        return self._name in self._playback.beams


REPLAYED: dict[str, type[Device]] = {
    "camera": ReplayCamera,
    "wheel": ReplayWheel,
    "tunable": ReplayTunableFilter,
    "axis": ReplayAxis,
    "light": ReplayLight,
}
