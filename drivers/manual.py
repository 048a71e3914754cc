"""A wheel and a lamp that the operator works by hand. Nothing can be read back, so their word is the state."""

from dataclasses import replace
from typing import Self

from pydantic import Field

from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Context, DriverSettings, FilterWheel, LightSource
from bandrig.drivers.operator import Operator, Step

DARKEN = Step("light_off", "Take the light off the object: close the lamp's shutter, or switch it off.", device="light")


class ManualWheelSettings(DriverSettings):
    """
    Attributes:
        slots: How many filters there are. Loose filters and sliders are numbered like the slots of a wheel.
    """

    slots: int = Field(default=99, ge=1, le=999)


class ManualWheel(FilterWheel):
    """Prompts for each change of slot."""

    Settings = ManualWheelSettings
    manual = True

    def __init__(self, operator: Operator, slots: int, name: str = "wheel") -> None:
        self._operator, self._slots, self._name = operator, slots, name
        self._slot: float | None = None

    @classmethod
    def open(cls, settings: ManualWheelSettings, context: Context) -> Self:
        return cls(context.operator, settings.slots, context.name or "wheel")

    def describe(self) -> dict[str, str]:
        return {"identity": "a wheel turned by hand"}

    @property
    def limits(self) -> tuple[float, float]:
        return 1, self._slots

    def move(self, position: float) -> None:
        self.check(position)
        if position != self._slot:
            self._slot = None
            text = f"Turn the {'filter' if self._name == 'wheel' else self._name} wheel to slot {position:g}."
            self._operator.request(Step("wheel", text, position=position, device=self._name))
            self._slot = position

    def position(self) -> float | None:
        return self._slot


class ManualLight(LightSource):
    """Prompts for each change. Until the operator has confirmed that it is dark, the lamp counts as lit."""

    manual = True

    def __init__(self, operator: Operator, name: str = "light") -> None:
        self._operator, self._name = operator, name
        self._lamp = "the lamp" if name == "light" else f"the {name} lamp"
        self._darken = replace(DARKEN, text=DARKEN.text.replace("the lamp", self._lamp), device=name)
        self._done: Step | None = None
        self._closed = False

    @classmethod
    def open(cls, settings: DriverSettings, context: Context) -> Self:
        return cls(context.operator, context.name or "light")

    def describe(self) -> dict[str, str]:
        return {"identity": "a lamp switched by hand"}

    def check(self, channel: str | None, level_percent: float | None) -> None:
        if level_percent is not None and not 0 < level_percent <= 100:
            raise SettingError(f"A lamp has levels up to 100%, and not {level_percent:g}%. Correct `level_percent`.")

    def on(self, channel: str | None = None, level_percent: float | None = None) -> None:
        self.check(channel, level_percent)
        lamp = self._lamp if channel is None else f"{self._lamp} {channel!r} alone"
        level = "" if level_percent is None else f", at {level_percent:g}%"
        text = f"Light the object with {lamp}{level}."
        self._ask(Step("light_on", text, channel=channel, level_percent=level_percent, device=self._name))

    def off(self) -> None:
        self._ask(self._darken)

    def is_on(self) -> bool:
        return self._done != self._darken

    def close(self) -> None:
        if self.is_on() and not self._closed:
            self._operator.tell(self._darken)
        self._closed = True

    def _ask(self, step: Step) -> None:
        if step != self._done:
            # A cancelled prompt may have been half carried out.
            self._done = None
            self._operator.request(step)
            self._done = step
