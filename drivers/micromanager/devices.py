"""Micro-Manager's state devices as wheels, and its shutters as lights."""

import contextlib
from typing import Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context, FilterWheel
from bandrig.drivers.lights import SwitchedLight, check_level
from bandrig.drivers.micromanager.arrival import Arrivals
from bandrig.drivers.micromanager.core import Handle, MicroManagerSettings, open_device, set_properties
from bandrig.drivers.micromanager.presets import Preset, Switch, read_presets


class MicroManagerWheelSettings(MicroManagerSettings):
    """
    Attributes:
        move_ms: How long a move takes, for an adapter that cannot say. By default, a second for each slot passed.
    """

    move_ms: float | None = Field(default=None, ge=0, le=60_000)
    settle_ms: float = Field(default=0.0, ge=0, le=60_000)


class MicroManagerWheel(FilterWheel):
    """Slots count from 1 here, so slot 1 is Micro-Manager's state 0."""

    Settings = MicroManagerWheelSettings

    def __init__(self, device: Handle, settings: MicroManagerWheelSettings, clock: Clock) -> None:
        self._device, self._settings, self._clock = device, settings, clock
        self._arrivals = Arrivals(clock, settings.move_ms)
        set_properties(device)
        with device.calling("getStateLabels") as core:
            self._labels = core.getStateLabels(device.label)

    @classmethod
    def open(cls, settings: MicroManagerWheelSettings, context: Context) -> Self:
        return cls(open_device(settings, context, "State"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        slots = ", ".join(f"{slot} {label}" for slot, label in enumerate(self._labels, 1))
        return self._device.describe() | {"slots": slots}

    @property
    def limits(self) -> tuple[float, float]:
        return 1, len(self._labels)

    def move(self, position: float) -> None:
        self.check(position)
        device, command = self._device, f"setState({int(position) - 1})"
        with device.calling(command) as core:
            self._arrivals.move(command, [(device, lambda: core.setState(device.label, int(position) - 1))])
        if (found := self.position()) != position:
            raise device.error(command, f"left the wheel at slot {found}", "Check that the wheel turns freely.")
        self._clock.sleep(self._settings.settle_ms / 1000)

    def position(self) -> float | None:
        with self._device.calling("getState") as core:
            return None if core.deviceBusy(self._device.label) else int(core.getState(self._device.label)) + 1


class MicroManagerLightSettings(MicroManagerSettings):
    """
    Attributes:
        channel_group: The configuration group whose presets are the bands' channels.
        level_property: The property of this device whose range is 0 to 100%.
        move_ms: How long the wheels of a preset take, where their adapters cannot say.
    """

    channel_group: str | None = None
    level_property: str | None = None
    move_ms: float | None = Field(default=None, ge=0, le=60_000)
    settle_ms: float = Field(default=20.0, ge=0, le=60_000)


class MicroManagerLight(SwitchedLight):
    """A shutter device, which is also how Micro-Manager presents most LED sources, and all that its presets switch."""

    Settings = MicroManagerLightSettings

    def __init__(self, device: Handle, settings: MicroManagerLightSettings, clock: Clock) -> None:
        self._device, self._settings, self._clock = device, settings, clock
        self._arrivals = Arrivals(clock, settings.move_ms)
        self._lit: Preset | None = None
        self._slip: DeviceError | None = None
        self._switches = [Switch(device)]
        try:
            self._presets = read_presets(device, settings.channel_group)
            self._switches = list(
                dict.fromkeys(
                    [*self._switches, *(each for preset in self._presets.values() for each in preset.switches)]
                )
            )
        finally:
            self.off()
        set_properties(device)
        shutters = list({preset.shutter.label: preset.shutter for preset in self._presets.values()}.values())
        if (level := settings.level_property) and not any(_has_range(shutter, level) for shutter in shutters):
            raise SettingError(f"{shutters[0].name} has no property {level!r} with a range. Correct `level_property`.")
        moving = {"State", "OnOff", level, *(name for each in self._presets.values() for _, name, _ in each.values)}
        self._watched = device.settable(but=[name for name in moving if name])

    @classmethod
    def open(cls, settings: MicroManagerLightSettings, context: Context) -> Self:
        return cls(open_device(settings, context, "Shutter"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        # `off` notices this, but an error from there would say that the light may still be on.
        slip, self._slip = self._slip, None
        if slip:
            raise slip
        presets = {f"channel {name}": str(preset) for name, preset in self._presets.items() if name}
        return self._device.describe(*self._watched) | presets

    def check(self, channel: str | None, level_percent: float | None) -> None:
        if channel not in self._presets:
            problem = "needs a channel" if channel is None else f"has no channel {channel!r}"
            remedy = "Remove the band's `channel`, or give the light a `channel_group`."
            if self._settings.channel_group:
                remedy = f"Give the band a `channel` from: {', '.join(map(str, self._presets))}."
            raise SettingError(f"{self._device.name} {problem}. {remedy}")
        preset = self._presets[channel]
        preset.require_same_camera()
        check_level(preset.shutter.name, level_percent, 0.1 if self._dims(preset) else 100)

    def is_on(self) -> bool:
        return any(switch.is_on() for switch in self._switches)

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        preset = self._presets[channel]
        if channel is not None:
            # Wheels turn in the dark, and no other channel's lamp stays lit.
            self._switch_off([switch for switch in self._switches if switch.is_on()])
            preset.apply(self._arrivals)
        level = self._settings.level_property
        if level and self._dims(preset) and (level_percent or not preset.holds(level)):
            _dim(preset.shutter, level, level_percent or 100.0)
        self._lit = preset
        for switch in preset.switches:
            switch.put(on=True)
        self._clock.sleep(self._settings.settle_ms / 1000)

    def _darken(self) -> None:
        lit, self._lit = self._lit, None
        self._switch_off(self._switches)
        if lit:
            try:
                lit.require_held(but=self._settings.level_property)
            except DeviceError as error:
                self._slip = error
        self._clock.sleep(self._settings.settle_ms / 1000)

    def _switch_off(self, switches: list[Switch]) -> None:
        # Each has its own guard, so that one that fails leaves no other lit.
        with contextlib.ExitStack() as stack:
            for switch in reversed(switches):
                stack.callback(switch.put, on=False)

    def _dims(self, preset: Preset) -> bool:
        return bool(self._settings.level_property and _has_range(preset.shutter, self._settings.level_property))


def _has_range(device: Handle, name: str) -> bool:
    with device.calling(f"looking for {name}") as core:
        return bool(core.hasProperty(device.label, name) and core.hasPropertyLimits(device.label, name))


def _dim(device: Handle, name: str, level_percent: float) -> None:
    import pymmcore

    with device.calling(f"setting {name}") as core:
        low, high = core.getPropertyLowerLimit(device.label, name), core.getPropertyUpperLimit(device.label, name)
        value = low + (high - low) * level_percent / 100
        whole = core.getPropertyType(device.label, name) == pymmcore.Integer
    device.set(name, str(round(value) if whole else value), "level_percent")
