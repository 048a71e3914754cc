"""Drivers by the name that a rig file gives them. They are imported only when used."""

from importlib.metadata import EntryPoint, entry_points
from typing import Literal

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Device

Kind = Literal["camera", "wheel", "light", "axis"]

BUILT_IN: dict[Kind, dict[str, str]] = {
    "camera": {
        "genicam": "bandrig.drivers.genicam.camera:GenICamCamera",
        "micromanager": "bandrig.drivers.micromanager.camera:MicroManagerCamera",
    },
    "wheel": {
        "manual": "bandrig.drivers.manual:ManualWheel",
        "micromanager": "bandrig.drivers.micromanager.devices:MicroManagerWheel",
        "sutter-lambda": "bandrig.drivers.serial.sutter:LambdaWheel",
        "thorlabs-fw102c": "bandrig.drivers.serial.thorlabs:FW102C",
        "varispec": "bandrig.drivers.serial.varispec:VariSpec",
    },
    "light": {
        "coolled-pe": "bandrig.drivers.serial.coolled:CoolLED",
        "led-ring": "bandrig.drivers.serial.led_ring:LEDRing",
        "manual": "bandrig.drivers.manual:ManualLight",
        "micromanager": "bandrig.drivers.micromanager.devices:MicroManagerLight",
        "schott-kl2500": "bandrig.drivers.serial.schott:KL2500",
        "sutter-lambda": "bandrig.drivers.serial.sutter:LambdaShutter",
        "thorlabs-sc10": "bandrig.drivers.serial.thorlabs:SC10",
    },
    "axis": {
        "asi": "bandrig.drivers.motion.asi:ASIAxis",
        "grbl": "bandrig.drivers.motion.grbl:GRBLAxis",
        "manual": "bandrig.drivers.motion.manual:ManualAxis",
        "micromanager": "bandrig.drivers.motion.micromanager:MicroManagerAxis",
        "prior": "bandrig.drivers.motion.prior:PriorAxis",
        "zaber": "bandrig.drivers.motion.zaber:ZaberAxis",
    },
}
"""Name to "module:Class". Other packages add theirs to the entry point group `bandrig.KIND`."""


def _entries(kind: Kind) -> dict[str, EntryPoint]:
    group = f"bandrig.{kind}"
    plugged_in = {entry.name.lower(): entry for entry in entry_points(group=group)}
    return plugged_in | {name: EntryPoint(name, target, group) for name, target in BUILT_IN[kind].items()}


def driver_names(kind: Kind) -> list[str]:
    """Every real driver of this kind, built in or plugged in."""
    return sorted(_entries(kind))


def load_driver(kind: Kind, name: str) -> type[Device]:
    """The class behind one of `driver_names`."""
    try:
        driver: type[Device] = _entries(kind)[name].load()
    except (ImportError, AttributeError) as error:
        raise DeviceError(f"The {kind} driver {name!r} cannot be loaded ({error}). Reinstall its package.") from error
    return driver
