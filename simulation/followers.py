"""Real devices that the simulated optics follow, for bench tests of a wheel or light without a camera."""

from bandrig.drivers.interfaces import Axis, Device, FilterWheel, LightSource
from bandrig.simulation.bench import Bench


def followed(device: Device, bench: Bench, name: str) -> Device:
    """A real device, wrapped so that the bench sees what it does."""
    if isinstance(device, FilterWheel):
        return FollowedWheel(device, bench, name)
    if isinstance(device, Axis):
        return FollowedAxis(device, bench, name)
    return FollowedLight(device, bench, name) if isinstance(device, LightSource) else device


class FollowedWheel(FilterWheel):
    """Passes every call to a real wheel, and puts in the simulated beam what that reports."""

    def __init__(self, wheel: FilterWheel, bench: Bench, name: str) -> None:
        self._wheel, self._bench, self._name = wheel, bench, name
        vars(self).update(tunable=wheel.tunable, manual=wheel.manual, readings=wheel.readings)

    def describe(self) -> dict[str, str]:
        return self._wheel.describe()

    @property
    def limits(self) -> tuple[float, float]:
        return self._wheel.limits

    def move(self, position: float) -> None:
        self.check(position)
        self._bench.set_wheel(None, self._name)
        self._wheel.move(position)
        self.position()

    def position(self) -> float | None:
        position = self._wheel.position()
        self._bench.set_wheel(position, self._name)
        return position


class FollowedAxis(Axis):
    """Passes every call to a real drive. The simulated object lies under where that stood when it was opened."""

    def __init__(self, axis: Axis, bench: Bench, name: str) -> None:
        self._axis, self._bench, self._name, self._start_um = axis, bench, name, axis.position() or 0.0
        vars(self).update(forgets=axis.forgets, readings=axis.readings)

    def describe(self) -> dict[str, str]:
        return self._axis.describe()

    @property
    def limits(self) -> tuple[float, float]:
        return self._axis.limits

    def move(self, position: float) -> None:
        self._axis.move(position)
        self.position()

    def position(self) -> float | None:
        if (position := self._axis.position()) is not None:
            self._bench.set_wheel(position - self._start_um, self._name)
        return position

    def stop(self) -> None:
        self._axis.stop()


class FollowedLight(LightSource):
    """Passes every call to a real light, and lights the simulated stage when that has confirmed it."""

    def __init__(self, light: LightSource, bench: Bench, name: str) -> None:
        self._light, self._bench, self._name = light, bench, name
        vars(self).update(manual=light.manual, readings=light.readings)

    def describe(self) -> dict[str, str]:
        return self._light.describe()

    def check(self, channel: str | None, level_percent: float | None) -> None:
        self._light.check(channel, level_percent)

    def on(self, channel: str | None = None, level_percent: float | None = None) -> None:
        self._light.on(channel, level_percent)
        self._bench.set_light({channel: level_percent or 100.0}, self._name)

    def off(self) -> None:
        self._light.off()
        self._bench.set_light({}, self._name)

    def is_on(self) -> bool:
        return self._light.is_on()
