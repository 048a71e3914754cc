"""Drivers by the name that a rig file gives them. They are imported only when used."""

from importlib.metadata import EntryPoint, entry_points
from typing import Literal

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import Device

Kind = Literal["camera", "wheel", "light"]

BUILT_IN: dict[Kind, dict[str, str]] = {"camera": {}, "wheel": {}, "light": {}}
"""Name to "module:Class". Other packages add theirs to the entry point groups `bandrig.camera`, `.wheel`, `.light`."""


def _entries(kind: Kind) -> dict[str, EntryPoint]:
    group = f"bandrig.{kind}"
    plugged_in = {entry.name: entry for entry in entry_points(group=group)}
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
