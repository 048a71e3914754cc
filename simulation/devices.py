"""The simulated wheels, drives, lights and operator."""

import math
from collections.abc import Callable

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Axis, Device, DriverSettings, FilterWheel, LightSource
from bandrig.drivers.operator import Operator, Step
from bandrig.simulation.bench import Bench
from bandrig.simulation.instrument import BY_HAND


class WheelSettings(DriverSettings):
    """Without `slots`, the wheel has six, or as many as its bands need."""

    slots: PositiveInt | None = None
    move_s: NonNegativeFloat = 0.5
    timeout_s: PositiveFloat = 5.0


class SimulatedWheel(FilterWheel):
    """A wheel that is between slots for as long as it moves."""

    Settings = WheelSettings
    simulated = True

    def __init__(self, bench: Bench, settings: WheelSettings | None = None, name: str = "wheel") -> None:
        self._bench, self._settings, self._name = bench, settings or WheelSettings(), name

    def describe(self) -> dict[str, str]:
        return {"identity": "simulated tunable filter" if self.tunable else "simulated wheel"}

    @property
    def limits(self) -> tuple[float, float]:
        return 1, self._settings.slots or max(
            6, *(each.get(self._name, 0) for each in self._bench.instrument.positions)
        )

    def move(self, position: float) -> None:
        self.check(position)
        bench, settings = self._bench, self._settings
        if self.position() == position:
            return
        bench.set_wheel(None, self._name)
        bench.clock.sleep(min(settings.move_s, settings.timeout_s))
        if settings.move_s > settings.timeout_s:
            bench.fired["slow_move"] += 1
            raise DeviceError(
                f"The simulated wheel did not reach {position:g} within {settings.timeout_s:g} s. "
                "Check that it turns freely, or raise `wheel.timeout_s`."
            )
        bench.set_wheel(position, self._name)

    def position(self) -> float | None:
        return self._bench.positions.get(self._name)


class SimulatedTunableFilter(SimulatedWheel):
    """A filter that tunes over the sensor's whole range."""

    tunable = True

    @property
    def limits(self) -> tuple[float, float]:
        grid_nm = self._bench.instrument.optics.wavelength_nm
        return float(grid_nm[0]), float(grid_nm[-1])


class AxisSettings(DriverSettings):
    speed_um_per_s: PositiveFloat = 5000.0
    settle_ms: NonNegativeFloat = 50.0


class SimulatedAxis(Axis):
    """A drive that starts at zero. It reports where it was sent, whatever its gears' play and errors make of that."""

    Settings = AxisSettings
    simulated = True
    limits = (-math.inf, math.inf)

    def __init__(self, bench: Bench, settings: AxisSettings | None = None, name: str = "focus") -> None:
        self._bench, self._settings, self._name = bench, settings or AxisSettings(), name
        self._sent_um = self._driven_um = 0.0

    def describe(self) -> dict[str, str]:
        return {"identity": "simulated drive"}

    def move(self, position: float) -> None:
        bench, flaws = self._bench, self._bench.flaws
        bench.clock.sleep(
            abs(position - self._sent_um) / self._settings.speed_um_per_s + self._settings.settle_ms / 1000
        )
        self._sent_um, self._driven_um = position, min(max(self._driven_um, position), position + flaws.backlash_um)
        # A screw errs by the same each time that it passes a place.
        error_um = flaws.stage_error_um * math.sqrt(2) * math.sin(position / 37) * (self._name != "focus")
        bench.set_wheel(self._driven_um + error_um, self._name)

    def position(self) -> float | None:
        return self._sent_um

    def stop(self) -> None:
        """Its moves end before they return, so it is always at rest."""


class SimulatedLight(LightSource):
    """A light with the channels that its rig describes."""

    simulated = True

    def __init__(self, bench: Bench, settings: DriverSettings | None = None, name: str = "light") -> None:
        self._bench, self._name = bench, name
        self.off()

    def describe(self) -> dict[str, str]:
        return {"identity": "simulated light"}

    def check(self, channel: str | None, level_percent: float | None) -> None:
        instrument = self._bench.instrument
        if (self._name, channel) not in (*instrument.lamps, *instrument.beams):
            raise SettingError(f"The simulated light has no channel {channel!r}. Add it to `light.channels`.")
        if level_percent is not None and not 0 < level_percent <= 100:
            raise SettingError(f"The simulated light has no level of {level_percent:g}%. Give one up to 100.")

    def on(self, channel: str | None = None, level_percent: float | None = None) -> None:
        self.check(channel, level_percent)
        self._bench.set_light({channel: level_percent or 100.0}, self._name)

    def off(self) -> None:
        self._bench.set_light({}, self._name)

    def is_on(self) -> bool:
        return any(name == self._name for name, _ in self._bench.emission)


def simulated_device(driver: Callable[..., Device], bench: Bench, settings: DriverSettings, name: str) -> Device:
    """One of this package's devices on the bench, under its name in the rig file."""
    return driver(bench, settings) if name == "camera" else driver(bench, settings, name)


class SimulatedOperator(Operator):
    """Carries out each step on the bench.

    Attributes:
        steps: Every step asked for or told, in order.
    """

    def __init__(self, bench: Bench, person: Operator | None = None, asked_for: tuple[str, ...] = ()) -> None:
        """The actions in `asked_for` are put to `person` first."""
        self._bench, self._person, self._asked_for = bench, person, asked_for
        self.steps: list[Step] = []

    def request(self, step: Step) -> None:
        if self._person and step.action in self._asked_for:
            self._person.request(step)
        self._perform(step)

    def tell(self, step: Step) -> None:
        if self._person and step.action in self._asked_for:
            self._person.tell(step)
        self._perform(step)

    def _perform(self, step: Step) -> None:
        self.steps.append(step)
        match step.action:
            case "white" | "object" | "target" | "trap" | "clear":
                self._bench.show(step.action, int(step.position or 1))
            case "cap" | "uncap":
                self._bench.cap(step.action == "cap")
            case "wheel" | "move":
                self._bench.set_wheel(step.position, step.device)
            case "change":
                self._bench.set_wheel(step.position, BY_HAND)
            case "light_on":
                self._bench.set_light({step.channel: step.level_percent or 100.0}, step.device)
            case "light_off":
                self._bench.set_light({}, step.device)
