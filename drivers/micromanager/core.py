"""One Micro-Manager core for each configuration, shared by the devices that name it."""

import contextlib
import logging
import math
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import Field

from bandrig.drivers.errors import DeviceError, SettingError, Unanswered
from bandrig.drivers.interfaces import Context, DriverSettings
from bandrig.drivers.micromanager.threads import ERRORS, ThreadedCore
from bandrig.drivers.waiting import Result, wait_until

LABELS = ("Name", "Description", "HubID", "Port")
"""Properties that say nothing of what a device does."""


class MicroManagerSettings(DriverSettings):
    """
    Attributes:
        config: The hardware configuration, beside the rig file or in Micro-Manager's folder.
        adapters: Micro-Manager's folder. By default, the one that pymmcore-plus finds.
        device: Its label in the configuration.
        properties: Set in this order, and read back.
        timeout_s: How long a call or a move may take, or a frame beyond its exposure.
    """

    config: Path
    adapters: Path | None = None
    device: str | None = None
    properties: dict[str, str | bool] = Field(default_factory=dict)
    timeout_s: float = Field(default=10.0, gt=0, le=600)

    @property
    def call_timeout_s(self) -> float:
        """How long one call of its adapter may take."""
        return self.timeout_s


def installed_adapters(given: Path | None = None) -> Path:
    """The folder of Micro-Manager's device adapters: the given one, or the one that pymmcore-plus finds."""
    level = logging.root.level
    try:
        from pymmcore_plus import find_micromanager
    except ImportError as error:
        raise DeviceError('micromanager: its library is missing. Run: pip install "bandrig[micromanager]"') from error
    finally:
        # Importing it sets the whole program's logging to DEBUG.
        logging.root.setLevel(level)
    adapters = given or find_micromanager()
    if not adapters or not Path(adapters).is_dir():
        raise DeviceError(
            f"micromanager: no device adapters were found{f' in {adapters}' if adapters else ''}. Run `mmcore "
            "install`, or give Micro-Manager's folder as `adapters`."
        )
    return Path(adapters)


@contextlib.contextmanager
def _core(config: Path, settings: MicroManagerSettings, folder: Path) -> Iterator[ThreadedCore]:
    adapters = installed_adapters(settings.adapters and folder / settings.adapters.expanduser())
    import pymmcore

    path = next((each for each in (config, adapters / settings.config) if each.is_file()), None)
    if path is None:
        raise SettingError(
            f"micromanager: {config} does not exist. Save one from Micro-Manager's Hardware Configuration Wizard, and "
            "give it as `config`."
        )
    # On Windows, the adapters find the makers' libraries beside them through PATH.
    if str(adapters) not in os.environ.get("PATH", "").split(os.pathsep):
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), str(adapters)])
    core = pymmcore.CMMCore()
    core.enableStderrLog(False)
    core.setDeviceAdapterSearchPaths([str(adapters)])
    threaded = ThreadedCore(core)
    try:
        try:
            threaded.load(str(path))
        except ERRORS as error:
            raise DeviceError(
                f"micromanager: {path} cannot be loaded ({_reason(error)}). Close Micro-Manager, check that its "
                f"devices are on, and that the adapters suit this pymmcore ({core.getAPIVersionInfo()})."
            ) from error
        # The core would otherwise open its shutter for every frame, darks included, and filter or mirror each frame.
        core.setAutoShutter(False)
        core.setImageProcessorDevice("")
        yield threaded
    finally:
        threaded.unload(settings.timeout_s)


def _reason(error: BaseException) -> str:
    return " ".join(str(error).split())[:300]


@dataclass(frozen=True)
class Handle:
    """One device of a core."""

    threaded: ThreadedCore = field(compare=False)
    label: str
    settings: MicroManagerSettings = field(compare=False)

    @property
    def name(self) -> str:
        """With which every message starts."""
        return f"micromanager device {self.label!r}"

    @property
    def core(self) -> Any:
        """The core, each of whose methods is called `in_time`."""
        return _CallsInTime(self)

    def in_time(self, command: str, work: Callable[[], Result]) -> Result:
        """The result of `work`, which is done on this device's thread and given up if it hangs."""
        timeout_s = self.settings.call_timeout_s
        try:
            return self.threaded.call(self.label, work, timeout_s)
        except Unanswered as error:
            remedy = "Switch it off and on, and start again. If it is only slow, raise `timeout_s`."
            raise self.error(command, f"got no answer within {timeout_s:g} s", remedy) from error

    @contextlib.contextmanager
    def calling(self, command: str) -> Iterator[Any]:
        """The core, whose errors become ones that name the device, the command and the remedy."""
        try:
            yield self.core
        except DeviceError:
            raise
        except ERRORS as error:
            raise self.error(command, f"failed ({_reason(error)})") from error

    def error(self, command: str, problem: str, remedy: str = "") -> DeviceError:
        """The error that names the device, the command and the remedy."""
        remedy = remedy or "Check its power and cable, and try it in Micro-Manager."
        return DeviceError(f"{self.name}: {command} {problem}. {remedy}")

    def beside(self, label: str) -> "Handle":
        """Another device of the same core."""
        return replace(self, label=label)

    def is_a(self, kind: str) -> bool:
        """Whether it is a device of a kind such as `Shutter` or `State`."""
        import pymmcore

        return bool(self.core.getDeviceType(self.label) == getattr(pymmcore, f"{kind}Device"))

    def wait(self, command: str) -> bool:
        """Wait until it is no longer busy, and return whether it was."""
        if not self.core.deviceBusy(self.label):
            return False
        timeout_s = self.settings.timeout_s
        if not wait_until(lambda: not self.core.deviceBusy(self.label), timeout_s):
            remedy = "Check that it moves freely, or raise `timeout_s`."
            raise self.error(command, f"was not finished within {timeout_s:g} s", remedy)
        return True

    def set(self, name: str, value: str | bool, key: str) -> None:
        """Set a property and read it back. What it cannot be is blamed on the rig file's `key`."""
        with self.calling(f"setting {name}") as core:
            names = core.getDevicePropertyNames(self.label)
            if name not in names or core.isPropertyReadOnly(self.label, name):
                choices = ", ".join(each for each in names if not core.isPropertyReadOnly(self.label, each))
                raise SettingError(f"{self.name} has no property {name!r} to set. Correct `{key}`. It has: {choices}.")
            allowed = core.getAllowedPropertyValues(self.label, name)
            if isinstance(value, bool):
                # YAML reads a bare On, Off, Yes or No as true or false.
                words = ("on", "yes", "true", "1") if value else ("off", "no", "false", "0")
                value = next((each for each in allowed if each.lower() in words), words[-1])
            if allowed and value not in allowed:
                raise SettingError(f"{self.name}: {name} cannot be {value}. Set `{key}` to {' or '.join(allowed)}.")
            core.setProperty(self.label, name, value)
            self.wait(f"setting {name}")
            found = core.getProperty(self.label, name)
        # A cooler's property is set to the target and reads the sensor.
        if not same(found, value) and "temperature" not in name.lower():
            raise self.error(f"setting {name} to {value}", f"left it at {found}", f"Correct `{key}`.")

    def readable(self) -> list[str]:
        """The names of its properties, less those that its adapter offers but this model cannot give."""
        names = []
        with self.calling("listing its properties") as core:
            for name in core.getDevicePropertyNames(self.label):
                try:
                    core.getProperty(self.label, name)
                    names.append(name)
                except DeviceError:
                    raise
                except ERRORS:
                    continue
        return names

    def settable(self, but: Collection[str] = ()) -> list[str]:
        """The names of its settings. Thermometers and cooler powers are not settings, whatever their adapter says."""
        with self.calling("listing its properties") as core:
            return [
                name
                for name in self.readable()
                if not (name in LABELS or name in but or core.isPropertyReadOnly(self.label, name))
                and not re.search("temperature|cooler power", name, re.IGNORECASE)
            ]

    def describe(self, *names: str) -> dict[str, str]:
        """Its adapter, and those of these properties and of the rig file's that it has, as read from the device."""
        with self.calling("reading its properties") as core:
            label = self.label
            identity = f"{label} ({core.getDeviceLibrary(label)} {core.getDeviceName(label)}) through Micro-Manager"
            # A cooler's property is set to the target and reads the sensor.
            asked = [name for name in self.settings.properties if "temperature" not in name.lower()]
            found = [name for name in dict.fromkeys([*names, *asked]) if core.hasProperty(label, name)]
            return {"identity": identity} | {name: core.getProperty(label, name) for name in found}


@dataclass(frozen=True)
class _CallsInTime:
    _device: Handle

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._device.threaded.bare, name)
        return lambda *arguments: self._device.in_time(name, lambda: method(*arguments))


def same(found: str, wanted: str) -> bool:
    """Whether two values of a property agree. The core rounds numbers to four decimals."""
    try:
        return math.isclose(float(found), float(wanted), rel_tol=1e-3, abs_tol=1e-4)
    except ValueError:
        return found == wanted


def open_device(settings: MicroManagerSettings, context: Context, kind: str) -> Handle:
    """The device of this kind, such as `Camera`, that the settings name, or the configuration's obvious one."""
    config = (context.folder / settings.config.expanduser()).resolve()
    threaded = context.shared(("micromanager", config), lambda: _core(config, settings, context.folder))
    import pymmcore

    core = threaded.bare
    labels = core.getLoadedDevicesOfType(getattr(pymmcore, f"{kind}Device"))
    role = {"Stage": "Focus", "State": None}.get(kind, kind)
    default = role and getattr(core, f"get{role}Device")()
    label = settings.device or default or (labels[0] if len(labels) == 1 else None)
    if label not in labels:
        what = f"{kind.lower()} device"
        problem = f"has no {what} {label!r}" if label else f"does not say which {what} to use"
        remedy = f"Set `device` to one of: {', '.join(labels)}." if labels else "Add one to it in Micro-Manager."
        raise SettingError(f"micromanager: {settings.config} {problem}. {remedy}")
    return Handle(threaded, str(label), settings)


def set_properties(device: Handle) -> None:
    """Those that the rig file gives."""
    for name, value in device.settings.properties.items():
        device.set(name, value, f"properties.{name}")
