"""A channel's preset, taken apart into what it moves, what it lights and what it would change in the camera.

The core would apply all of these at once, lighting the object while wheels turn and overruling the band's exposure.
"""

from dataclasses import dataclass, field
from functools import partial

from bandrig.drivers.errors import SettingError
from bandrig.drivers.micromanager.arrival import Arrivals
from bandrig.drivers.micromanager.core import Handle, same

OFF_FOR = {"1": "0", "on": "off", "open": "closed", "enabled": "disabled", "true": "false", "yes": "no"}
SHUTTER_STATES = ("State", "OnOff")

Values = list[tuple[Handle, str, str]]


@dataclass(frozen=True)
class Switch:
    """Something that lets light through: a shutter, or with `name` a property that has two values."""

    device: Handle
    name: str | None = None
    on: str = ""
    off: str = ""

    def is_on(self) -> bool:
        """As read from the device."""
        label = self.device.label
        with self.device.calling(f"reading {self.name}" if self.name else "getShutterOpen") as core:
            return bool(core.getProperty(label, self.name) == self.on if self.name else core.getShutterOpen(label))

    def put(self, on: bool) -> None:
        """Switch it, and read that back."""
        device = self.device
        value = self.on if on else self.off
        command = f"setting {self.name} to {value}" if self.name else f"setShutterOpen({on})"
        with device.calling(command) as core:
            # Nothing is read first, so that this waits in line even behind a call that hangs.
            core.setProperty(device.label, self.name, value) if self.name else core.setShutterOpen(device.label, on)
            device.wait(command)
        if self.is_on() != on:
            left = f"it {'off' if on else 'on'}" if self.name else f"the shutter {'closed' if on else 'open'}"
            raise device.error(command, f"left {left}")


@dataclass
class Preset:
    """
    Attributes:
        shutter: The one that the preset makes the core's, or else the light's own.
        others: What it switches on besides.
        values: What it sets in the dark.
        of_camera: What it asks of the camera, other than an exposure.
    """

    name: str
    shutter: Handle
    others: list[Switch] = field(default_factory=list)
    values: Values = field(default_factory=list)
    of_camera: Values = field(default_factory=list)

    def __str__(self) -> str:
        values = [f"{device.label} {name} {value}" for device, name, value in self.values]
        return ", ".join([*values, *(f"{each.device.label} {each.name or 'open'}" for each in self.switches)])

    @property
    def switches(self) -> list[Switch]:
        """All that is on while the channel is lit, with the shutter last."""
        return [*(each for each in self.others if each != Switch(self.shutter)), Switch(self.shutter)]

    def holds(self, name: str) -> bool:
        """Whether it gives its shutter's property a value."""
        return any((device, each) == (self.shutter, name) for device, each, _ in self.values)

    def apply(self, arrivals: Arrivals) -> None:
        """Set its values, wait for its wheels, and read it back. Nothing is lit."""
        command = f"setting the preset {self.name}"
        with self.shutter.calling(command) as core:
            changes = [(each, partial(core.setProperty, each.label, name, value)) for each, name, value in self.values]
            arrivals.move(command, changes)
        self.require_held()

    def require_held(self, but: str | None = None) -> None:
        """Raise `DeviceError` if a value is not the preset's."""
        for device, name, value, found in _departures(self.values):
            if name != but:
                remedy = "Check the device, and close what else controls it."
                raise device.error(f"the preset {self.name}", f"needs {name} at {value}, but it is at {found}", remedy)

    def require_same_camera(self) -> None:
        """Refuse a preset that would change the camera, since its darks would then be taken with other settings."""
        for device, name, value, found in _departures(self.of_camera):
            raise SettingError(
                f"{device.name}: the preset {self.name} would change {name} from {found} to {value}, and the darks "
                "would not match. Take it out of the preset, or set it for all bands in the camera's section."
            )


def _departures(values: Values) -> list[tuple[Handle, str, str, str]]:
    found = []
    for device, name, value in values:
        with device.calling(f"reading {name}") as core:
            found.append((device, name, value, core.getProperty(device.label, name)))
    return [each for each in found if not same(each[3], each[2])]


def read_presets(shutter: Handle, group: str | None) -> dict[str | None, Preset]:
    """By channel. A light with no group has one preset, under None, which only opens its shutter."""
    if group is None:
        return {None: Preset("", shutter)}
    with shutter.calling(f"reading the group {group}") as core:
        names = core.getAvailableConfigs(group) if core.isGroupDefined(group) else ()
        if not names:
            groups = ", ".join(core.getAvailableConfigGroups())
            raise SettingError(
                f"{shutter.settings.config} has no group {group!r}. Set `channel_group` to one of: {groups}."
            )
        return {name: _read(shutter, group, name) for name in names}


def _read(shutter: Handle, group: str, channel: str) -> Preset:
    preset, data = Preset(channel, shutter), shutter.core.getConfigData(group, channel)
    for setting in map(data.getSetting, range(data.size())):
        device = shutter.beside(setting.getDeviceLabel())
        name, value = setting.getPropertyName(), setting.getPropertyValue()
        if device.is_a("Core"):
            if name == "Shutter" and value:
                preset.shutter = shutter.beside(value)
            elif name == "Camera":
                preset.of_camera.append((device, name, value))
        elif device.is_a("Camera"):
            # Each band has its own exposure.
            if name != "Exposure":
                preset.of_camera.append((device, name, value))
        elif switch := _switch(device, name, value):
            preset.others.append(switch)
        elif not (device.is_a("Shutter") and name in SHUTTER_STATES):
            preset.values.append((device, name, value))
    return preset


def _switch(device: Handle, name: str, value: str) -> Switch | None:
    """What a preset switches on by this value, if anything. A state device's two positions are not on and off."""
    if device.is_a("State") or "invert" in name.lower() or value.lower() not in OFF_FOR:
        return None
    if device.is_a("Shutter") and name in SHUTTER_STATES:
        return Switch(device)
    allowed = device.core.getAllowedPropertyValues(device.label, name)
    off = next((each for each in allowed if each.lower() == OFF_FOR[value.lower()]), None)
    return Switch(device, name, value, off) if off and len(allowed) == 2 else None
