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


def _plugged_in(kind: Kind) -> dict[str, str]:
    """This reads every installed package's list, so a built-in driver is found without it."""
    return {entry.name.lower(): entry.value for entry in entry_points(group=f"bandrig.{kind}")}


def has_driver(kind: Kind, name: str) -> bool:
    """Whether this is one of `driver_names`."""
    return name in BUILT_IN[kind] or name in _plugged_in(kind)


def driver_names(kind: Kind) -> list[str]:
    """Every real driver of this kind, built in or plugged in."""
    return sorted(BUILT_IN[kind] | _plugged_in(kind))


def load_driver(kind: Kind, name: str) -> type[Device]:
    """The class behind one of `driver_names`."""
    target = BUILT_IN[kind].get(name) or _plugged_in(kind)[name]
    try:
        driver: type[Device] = EntryPoint(name, target, f"bandrig.{kind}").load()
    except (ImportError, AttributeError) as error:
        raise DeviceError(f"The {kind} driver {name!r} cannot be loaded ({error}). Reinstall its package.") from error
    return driver
