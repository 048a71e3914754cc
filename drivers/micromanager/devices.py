"""Micro-Manager's state devices as wheels, and its shutters as lights."""

from typing import Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Context, FilterWheel
from bandrig.drivers.lights import SwitchedLight, check_level
from bandrig.drivers.micromanager.core import Handle, MicroManagerSettings, open_device, set_properties


class MicroManagerWheelSettings(MicroManagerSettings):
    settle_ms: float = Field(default=0.0, ge=0, le=60_000)


class MicroManagerWheel(FilterWheel):
    """Slots count from 1 here, so slot 1 is Micro-Manager's state 0."""

    Settings = MicroManagerWheelSettings

    def __init__(self, device: Handle, settings: MicroManagerWheelSettings, clock: Clock) -> None:
        self._device, self._settings, self._clock = device, settings, clock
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
            core.setState(device.label, int(position) - 1)
            device.wait(command)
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
    """

    channel_group: str | None = None
    level_property: str | None = None
    settle_ms: float = Field(default=20.0, ge=0, le=60_000)


class MicroManagerLight(SwitchedLight):
    """A shutter device, which is also how Micro-Manager presents most LED sources."""

    Settings = MicroManagerLightSettings

    def __init__(self, device: Handle, settings: MicroManagerLightSettings, clock: Clock) -> None:
        self._device, self._settings, self._clock = device, settings, clock
        group, level = settings.channel_group, settings.level_property
        with device.calling("setting it up") as core:
            # The core would otherwise open its shutter for every frame, darks included.
            core.setAutoShutter(False)
            self.off()
            set_properties(device)
            if group and not core.isGroupDefined(group):
                groups = ", ".join(core.getAvailableConfigGroups())
                raise SettingError(
                    f"{settings.config} has no group {group!r}. Set `channel_group` to one of: {groups}."
                )
            if level and not (core.hasProperty(device.label, level) and core.hasPropertyLimits(device.label, level)):
                raise SettingError(f"{device.name} has no property {level!r} with a range. Correct `level_property`.")
            self._channels = core.getAvailableConfigs(group) if group else ()

    @classmethod
    def open(cls, settings: MicroManagerLightSettings, context: Context) -> Self:
        return cls(open_device(settings, context, "Shutter"), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return self._device.describe() | ({"channels": ", ".join(self._channels)} if self._channels else {})

    def check(self, channel: str | None, level_percent: float | None) -> None:
        if channel not in (self._channels or (None,)):
            problem = "needs a channel" if channel is None else f"has no channel {channel!r}"
            remedy = f"Give the band a `channel` from: {', '.join(self._channels)}."
            remedy = remedy if self._channels else "Remove the band's `channel`, or give the light a `channel_group`."
            raise SettingError(f"{self._device.name} {problem}. {remedy}")
        check_level(self._device.name, level_percent, 0.1 if self._settings.level_property else 100)

    def is_on(self) -> bool:
        with self._device.calling("getShutterOpen") as core:
            return bool(core.getShutterOpen(self._device.label))

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        if channel is not None:
            self._choose(channel)
        if name := self._settings.level_property:
            self._dim(name, level_percent or 100.0)
        self._put(opened=True)

    def _darken(self) -> None:
        self._put(opened=False)

    def _choose(self, channel: str) -> None:
        device, group = self._device, self._settings.channel_group
        command = f"setConfig({group}, {channel})"
        with device.calling(command) as core:
            core.setConfig(group, channel)
            preset = core.getConfigData(group, channel)
            for index in range(preset.size()):
                device.wait(command, preset.getSetting(index).getDeviceLabel())
            if not core.getConfigState(group, channel).isConfigurationIncluded(preset):
                raise device.error(command, "did not take effect")

    def _dim(self, name: str, level_percent: float) -> None:
        import pymmcore

        device = self._device
        with device.calling(f"setting {name}") as core:
            low, high = core.getPropertyLowerLimit(device.label, name), core.getPropertyUpperLimit(device.label, name)
            value = low + (high - low) * level_percent / 100
            whole = core.getPropertyType(device.label, name) == pymmcore.Integer
        device.set(name, str(round(value) if whole else value), "level_percent")

    def _put(self, opened: bool) -> None:
        device, command = self._device, f"setShutterOpen({opened})"
        with device.calling(command) as core:
            core.setShutterOpen(device.label, opened)
            device.wait(command)
        if self.is_on() != opened:
            raise device.error(command, f"left the shutter {'closed' if opened else 'open'}")
        self._clock.sleep(self._settings.settle_ms / 1000)
