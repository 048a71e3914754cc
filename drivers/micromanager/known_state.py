"""Making a Micro-Manager camera linear, raw and as deep as it can be. Its other settings are its configuration's."""

import contextlib
import re

from bandrig.drivers.bayer import pattern_in
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.micromanager.core import Handle
from bandrig.drivers.processing import (
    Value,
    is_processing,
    is_switched_off,
    neutral,
    plain,
    spoils,
    warn_of_unknown_gamma,
)

RAW_FORMAT = r"(?:mono|raw|bayer[rgb]{2})? ?(8|1[0246])(?: ?bits?)?"
"""As adapters name the unpacked formats that hold one number for each pixel."""


def neutralise(device: Handle) -> None:
    """Switch off all the processing that can be. Switches come first, since an automatic control locks its level."""
    names = [name for name in device.settable() if is_processing(name)]
    for name in sorted(names, key=lambda name: not device.core.getAllowedPropertyValues(device.label, name)):
        if (value := _remedy(device, name)) is not None:
            # What a camera refuses here is recorded like any setting, and `require_linear` judges it.
            with contextlib.suppress(DeviceError):
                device.set(name, str(value), name)


def require_linear(device: Handle) -> None:
    """Refuse a camera whose counts are still not proportional to the light."""
    values = {name: _value(device, name) for name in device.readable() if spoils(name)}
    for name, value in values.items():
        if _remedy(device, name) is not None and not is_switched_off(name, values):
            if name in device.settings.properties:
                raise SettingError(f"{device.name}: {name} would spoil the counts. Remove `properties.{name}`.")
            raise DeviceError(
                f"{device.name}: {name} stays at {value}, so its counts would not be proportional to the light. "
                "Switch that off in Micro-Manager or in the maker's viewer."
            )
    warn_of_unknown_gamma(device.name, values)


def choose_raw_format(device: Handle, bit_depth: int | None) -> None:
    """Take a colour sensor's mosaic, and the deepest format unless the rig file gives a depth or a format."""
    core, label = device.core, device.label
    names = [name for name in device.settable() if plain(name) in ("pixelformat", "pixeltype")]
    if not names or any(name in device.settings.properties for name in names):
        return
    name = min(names, key=plain)
    bits = {
        each: int(match[1])
        for each in core.getAllowedPropertyValues(label, name)
        if (match := re.fullmatch(RAW_FORMAT, each, re.IGNORECASE))
    }
    before = core.getProperty(label, name)
    # A colour camera's Mono formats are computed from its colours. But some adapters interpolate the mosaic.
    for each in sorted(bits, key=lambda each: (not pattern_in(each), *_rank(bits[each], bit_depth))):
        with contextlib.suppress(DeviceError):
            if each != core.getProperty(label, name):
                device.set(name, each, f"properties.{name}")
            if core.getNumberOfComponents() == 1:
                return
    core.setProperty(label, name, before)


def _rank(bits: int, bit_depth: int | None) -> tuple[bool, int]:
    """Lowest for the narrowest format that holds a given depth, and otherwise for the deepest."""
    holds = bit_depth is not None and bits >= bit_depth
    return not holds, bits if holds else -bits


def _value(device: Handle, name: str) -> Value:
    import pymmcore

    core, label = device.core, device.label
    text: str = core.getProperty(label, name)
    kind = None if core.getAllowedPropertyValues(label, name) else core.getPropertyType(label, name)
    return float(text) if kind == pymmcore.Float else int(text) if kind == pymmcore.Integer else text


def _remedy(device: Handle, name: str) -> Value | None:
    core, label = device.core, device.label
    value = _value(device, name)
    limits = (0.0, float("inf"))
    if core.hasPropertyLimits(label, name):
        limits = core.getPropertyLowerLimit(label, name), core.getPropertyUpperLimit(label, name)
    remedy = neutral(name, value, core.getAllowedPropertyValues(label, name), limits)
    return round(remedy) if isinstance(value, int) and isinstance(remedy, float) else remedy
