"""The kinds of device. Every call is synchronous, has a deadline, and reads back what it set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeVar

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import SettingError
from bandrig.drivers.operator import Operator

Frame = NDArray[Any]
"""(row, column) counts, as uint8 or uint16."""

Bayer = Literal["RGGB", "GRBG", "GBRG", "BGGR"]
"""The colours of a mosaic's first two pixels in its first row, and then in its second."""

Resource = TypeVar("Resource")


class DriverSettings(BaseModel):
    """The keys of a device's section in the rig file, other than `driver` and those that describe its optics."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


@dataclass
class Context:
    """What a rig lends to its drivers.

    Attributes:
        folder: The rig file's folder, to which its paths are relative.
        transcript: Where drivers log the bytes that they exchange, a line each.
        name: The name in the rig file of the device that is being opened, such as `wheel` or `focus`.
    """

    operator: Operator
    clock: Clock = field(default_factory=Clock)
    folder: Path = field(default_factory=Path)
    transcript: Callable[[str], object] | None = None
    name: str = ""
    _shared: dict[Hashable, Any] = field(default_factory=dict)
    _stack: ExitStack = field(default_factory=ExitStack)

    def shared(self, key: Hashable, opener: Callable[[], AbstractContextManager[Resource]]) -> Resource:
        """A resource, such as a port, that is opened once for all devices that ask and closed after them."""
        if key not in self._shared:
            self._shared[key] = self._stack.enter_context(opener())
        resource: Resource = self._shared[key]
        return resource

    def close(self) -> None:
        """Close the shared resources."""
        self._shared.clear()
        self._stack.close()


class Device(ABC):
    """What all drivers have. A failure is a `DeviceError` that names the device, the command and the remedy."""

    Settings: ClassVar[type[DriverSettings]] = DriverSettings
    simulated: ClassVar[bool] = False
    manual: ClassVar[bool] = False
    """True where each change costs the operator a prompt, so that the run makes as few as it can."""
    readings: frozenset[str] = frozenset({"port", "temperature_c"})
    """The keys of `describe` that may change without changing the picture, such as a thermometer or a port's name."""

    @classmethod
    def open(cls, settings: Any, context: Context) -> Self:
        """Connect, given an instance of `Settings`. A light is dark once open. A failure leaves nothing open."""
        raise NotImplementedError(f"{cls.__name__} cannot be opened from a rig file: it defines no `open`.")

    @abstractmethod
    def describe(self) -> dict[str, str]:
        """The `identity`, the settings and the `readings`, as read back. All but the readings must stay the same."""

    def close(self) -> None:  # noqa: B027 (a device may hold nothing)
        """Release the device. Calling it again does nothing."""


@dataclass(frozen=True)
class CameraState:
    """A camera's settings as read back. None means that the camera has no such setting or sensor.

    Attributes:
        bit_depth: How many bits carry signal.
        full_scale: The saturated count as frames hold it: 4095 for 12 bits, or 65520 where they are left-aligned.
        origin: (row, column) of the region's corner on the sensor.
        bayer: A colour sensor's pattern at the frame's own top left. Its frames are raw mosaics.
    """

    rows: int
    columns: int
    bit_depth: int
    full_scale: int
    exposure_ms: float | None = None
    exposure_range_ms: tuple[float, float] | None = None
    gain_db: float | None = None
    origin: tuple[int, int] = (0, 0)
    binning: int = 1
    temperature_c: float | None = None
    bayer: Bayer | None = None


class Camera(Device):
    """A linear camera. One with a colour sensor sends its raw frames, and states their pattern."""

    @abstractmethod
    def state(self) -> CameraState:
        """The present settings, read from the camera."""

    @abstractmethod
    def set_exposure_ms(self, exposure_ms: float) -> float:
        """Set the nearest exposure that the camera has, and return it as read back.

        A camera whose `exposure_range_ms` is None raises `SettingError`.
        """

    def set_gain_db(self, gain_db: float) -> None:
        """Set the gain, which `state` then reads back. Only a band with its own `gain_db` needs this."""
        raise SettingError("This camera's driver cannot set a gain in dB. Remove `gain_db` from the bands.")

    @abstractmethod
    def frames(self, count: int) -> Generator[Frame, None, None]:
        """Exactly `count` whole frames, all exposed after the first was asked for. The caller owns each array.

        Each frame has a deadline. Closing the generator early stops the camera and leaves it ready for another call.
        """


class FilterWheel(Device):
    """A wheel, whose positions are slots from 1, or a tunable filter, whose positions are wavelengths in nm."""

    tunable: ClassVar[bool] = False

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The first and the last position."""

    @abstractmethod
    def move(self, position: float) -> None:
        """`check` the position, go there, and return once it is at rest there and has been read back."""

    @abstractmethod
    def position(self) -> float | None:
        """Where it is now, read from the device. None if it is between positions or cannot say."""

    def check(self, position: float) -> None:
        """Raise `SettingError` for a position that it does not have. Nothing moves."""
        low, high = self.limits
        if self.tunable and not low <= position <= high:
            raise SettingError(f"The filter tunes from {low:g} to {high:g} nm, not to {position:g}. Correct `tune_nm`.")
        if not self.tunable and not (low <= position <= high and position == int(position)):
            raise SettingError(f"The wheel has slots {low:g} to {high:g}, and no slot {position:g}. Correct `slot`.")


class Axis(Device):
    """A focus drive or one direction of a stage. Positions are in micrometres, and it never homes by itself."""

    forgets: ClassVar[bool] = False
    """True where opening it makes its position zero, wherever it stands."""

    @property
    @abstractmethod
    def limits(self) -> tuple[float, float]:
        """The least and the greatest position. Either is infinite where the device does not know it."""

    @abstractmethod
    def move(self, position: float) -> None:
        """`check` the position, go there, and return once it is at rest there and has been read back."""

    @abstractmethod
    def position(self) -> float | None:
        """Where it is now, read from the device. None if it cannot say."""

    @abstractmethod
    def stop(self) -> None:
        """Halt where it is. It must work after an interrupted or failed command, and when nothing moves."""

    def check(self, position: float) -> None:
        """Raise `SettingError` for a position beyond its limits. Nothing moves."""
        low, high = self.limits
        if not low <= position <= high:
            raise SettingError(f"The axis reaches from {low:g} to {high:g} µm, and not to {position:g} µm.")


class LightSource(Device):
    """A lamp or its shutter. "Off" means that no light reaches the object: an arc lamp is never cycled."""

    @abstractmethod
    def check(self, channel: str | None, level_percent: float | None) -> None:
        """Raise `SettingError` for a channel or level that it does not have. Nothing is lit."""

    @abstractmethod
    def on(self, channel: str | None = None, level_percent: float | None = None) -> None:
        """Light this channel alone, and read that back. None stands for the driver's configured default."""

    @abstractmethod
    def off(self) -> None:
        """Darken every channel, and read that back. It must work after an interrupted or failed command."""

    @abstractmethod
    def is_on(self) -> bool:
        """Whether light reaches the object, read from the device."""
