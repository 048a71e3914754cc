"""A GenICam camera's keys in the rig file, and putting them into effect."""

import logging
import re
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import Field

from bandrig.drivers.bayer import pattern_in, require_whole_cells
from bandrig.drivers.errors import SettingError
from bandrig.drivers.genicam.controls import GAINS, select_whole_sensor, set_gain
from bandrig.drivers.genicam.features import Features, number_in
from bandrig.drivers.genicam.known_state import FACTORY, load_user_set, neutralise, require_linear
from bandrig.drivers.genicam.pixels import FORMATS, PixelFormat, choose_format
from bandrig.drivers.interfaces import DriverSettings
from bandrig.drivers.processing import Value

CONVERTERS = ("SensorBitDepth", "BslSensorBitDepth", "AdcBitDepth", "ADCBitDepth", "SensorBits")
BINNINGS = ("BinningVertical", "BinningHorizontal")
REGION = {"width": "Width", "height": "Height", "offset_x": "OffsetX", "offset_y": "OffsetY"}
BLACK_LEVELS = ("BlackLevel", "BlackLevelAbs", "BlackLevelRaw")
BLACK_LEVEL_SHARE = 0.05
"""Of its range. Makers give the black level in different units, and this is a few counts in all of them."""

log = logging.getLogger(__name__)


class GenICamSettings(DriverSettings):
    """
    Attributes:
        cti: The GenTL producer. By default, all that the standard environment variable names.
        serial: Needed where there are several cameras.
        user_set: The camera's stored settings that are loaded first. `none` loads nothing.
        width: Of the region, in binned pixels. By default, all that is right of `offset_x`.
        bit_depth: The sensor's. By default, what the camera says or its frames show.
        gain_db: By default 0, or what a user set of the lab's own holds.
        software_trigger: False lets the camera run freely, which is quicker on some.
        features: Any others by their GenICam names, set in this order.
        xml: A description file to use instead of the camera's own.
        timeout_s: How long a frame may take, beyond its exposure.
    """

    cti: Path | None = None
    serial: str | None = None
    user_set: str | None = FACTORY
    width: int | None = Field(default=None, gt=0)
    height: int | None = Field(default=None, gt=0)
    offset_x: int = Field(default=0, ge=0)
    offset_y: int = Field(default=0, ge=0)
    binning: int = Field(default=1, ge=1)
    bit_depth: Literal[8, 10, 12, 14, 16] | None = None
    pixel_format: str | None = None
    gain_db: float | None = None
    software_trigger: bool = True
    features: dict[str, Value] = Field(default_factory=dict)
    xml: Path | None = None
    timeout_s: float = Field(default=3.0, gt=0, le=600)


def configure(features: Features, settings: GenICamSettings) -> tuple[PixelFormat, int | None]:
    """Apply the settings, and return the pixel format and the sensor's depth where that is known."""
    load_user_set(features, settings.user_set, settings.timeout_s)
    # An automatic gain that is switched off stays wherever it stood.
    keeps_gain = settings.user_set != FACTORY and features.get("GainAuto") in (None, "Off", False)
    features.offer("AcquisitionMode", "Continuous")
    features.offer("ExposureMode", "Timed")
    neutralise(features)
    _set_converter(features, settings.bit_depth)
    form, _ = _set_format(features, settings)
    # The format decides which converters and processing are available, and the steps of the region.
    _set_converter(features, settings.bit_depth)
    neutralise(features)
    _set_region(features, settings, colour=bool(form.bayer))
    if not keeps_gain:
        set_gain(features, 0.0, strict=False)
    select_whole_sensor(features, "BlackLevelSelector")
    for name, value in settings.features.items():
        features.require(name, value, f"features.{name}")
    if settings.gain_db is not None:
        if both := [name for name in GAINS if name in settings.features]:
            raise SettingError(f"{features.device}: `gain_db` and `features.{both[0]}` both set the gain. Remove one.")
        set_gain(features, settings.gain_db)
    # Again, since a flip renames a mosaic's format.
    form, sensor_bits = _set_format(features, settings)
    require_linear(features, settings.features)
    if not any(name in settings.features for name in BLACK_LEVELS):
        _lift_black_level(features)
    if form.bayer:
        region = {key: features.get(name, 0) for key, name in REGION.items()}
        require_whole_cells(features.device, max(int(features.number(name) or 1) for name in BINNINGS), **region)
    elif any(pattern_in(name) for name in (*features.choices("PixelFormat"), features.get("PixelColorFilter", ""))):
        log.warning("%s has a colour sensor, whose own filters are part of every band.", features.device)
    return form, sensor_bits


def _set_converter(features: Features, bit_depth: int | None) -> None:
    """The converter of the rig file's depth if there is one, and otherwise the deepest."""
    features.offer("BslSensorBitDepthMode", "Manual")
    for name in CONVERTERS:
        by_bits = {bits: entry for entry in features.choices(name) if (bits := number_in(entry))}
        if by_bits:
            features.offer(name, by_bits.get(bit_depth or 0, by_bits[max(by_bits)]))


def _set_region(features: Features, settings: GenICamSettings, colour: bool) -> None:
    if colour:
        require_whole_cells(
            features.device, settings.binning, **settings.model_dump(include=set(REGION), exclude_none=True)
        )
    for name in ("OffsetX", "OffsetY"):
        features.offer(name, 0)
    for kind in ("Decimation", "Binning"):
        features.for_each_entry(f"{kind}Selector", partial(_use_every_pixel, features, kind))
    # On some cameras one direction can only be read, and follows the other.
    for name in sorted(BINNINGS, key=features.writable, reverse=True):
        if settings.binning != 1 or features.get(name) is not None:
            features.require(name, settings.binning, "binning")
    for size_name, size, offset_name, offset, key in (
        ("Width", settings.width, "OffsetX", settings.offset_x, "offset_x"),
        ("Height", settings.height, "OffsetY", settings.offset_y, "offset_y"),
    ):
        if size is None and features.writable(size_name):
            node = features.node(size_name)
            size = max(node.min, node.max - offset - (node.max - offset - node.min) % node.inc)
            size -= node.inc * (colour and size % 2)
        if size is not None:
            features.require(size_name, size, size_name.lower())
        if offset:
            features.require(offset_name, offset, key)


def _use_every_pixel(features: Features, kind: str) -> None:
    for name in (f"{kind}Vertical", f"{kind}Horizontal"):
        features.offer(name, 1)


def _set_format(features: Features, settings: GenICamSettings) -> tuple[PixelFormat, int | None]:
    offered = _offered_formats(features, settings.pixel_format)
    converter_bits = next(filter(None, map(features.number, CONVERTERS)), None)
    sensor_bits = settings.bit_depth or (int(converter_bits) if converter_bits else None)
    chosen = choose_format(offered, sensor_bits)
    if (settings.bit_depth or 0) > min(chosen.bits, converter_bits or chosen.bits):
        raise SettingError(
            f"{features.device} gives {min(chosen.bits, converter_bits or chosen.bits)} bits in {chosen.name}, not "
            f"{settings.bit_depth}. Correct `bit_depth`."
        )
    features.require("PixelFormat", chosen.name, "pixel_format")
    # Only a lower figure tells anything: some cameras give the format's own maximum, whatever their sensor.
    if not sensor_bits and 0 < (highest := int(features.get("PixelDynamicRangeMax", 0))).bit_count() < chosen.bits:
        sensor_bits = highest.bit_count()
    return chosen, sensor_bits and min(sensor_bits, chosen.bits)


def _offered_formats(features: Features, wanted: str | None) -> list[PixelFormat]:
    names = features.choices("PixelFormat")
    if names and not features.writable("PixelFormat"):
        names = (features.get("PixelFormat"),)
    offered = [each for each in FORMATS if each.name in names]
    if not offered:
        raise SettingError(
            f"{features.device} has no raw pixel format (it offers {', '.join(names) or 'none'}). Use a camera that "
            "sends Mono or Bayer data."
        )
    if wanted is None:
        # A colour camera's Mono formats are computed from its colours.
        return [each for each in offered if each.bayer] or offered
    # The pattern in a mosaic's name is the camera's to choose.
    fitting = [each for each in offered if _unpatterned(each.name) == _unpatterned(wanted)]
    if not fitting:
        choices = ", ".join(each.name for each in offered)
        raise SettingError(f"{features.device}: `pixel_format` cannot be {wanted}. Use {choices}.")
    return fitting


def _unpatterned(format_name: str) -> str:
    return re.sub("^bayer[rgb]{2}", "bayer", format_name.lower())


def _lift_black_level(features: Features) -> None:
    """At zero, half of the noise in the dark is cut off, and the darks come out too high."""
    name = features.first(*BLACK_LEVELS)
    if name and features.get(name) <= 0 and features.writable(name):
        features.write(name, features.nearest(name, BLACK_LEVEL_SHARE * features.node(name).max))


def set_trigger(features: Features, software: bool) -> bool:
    """Switch every trigger off, then the software trigger on if it is wanted. Return whether it is on."""
    selectors = features.choices("TriggerSelector") if features.writable("TriggerSelector") else ()
    # The selector is left on the trigger that starts one frame. Older cameras call that AcquisitionStart.
    rank = {"AcquisitionStart": 1, "ExposureStart": 2, "FrameStart": 3}
    for selector in sorted(selectors, key=lambda name: rank.get(name, 0)) or [""]:
        if selector:
            features.write("TriggerSelector", selector)
        if features.get("TriggerMode") == "On":
            features.require("TriggerMode", "Off", "software_trigger")
    if not (software and features.writable("TriggerMode") and "Software" in features.choices("TriggerSource")):
        return False
    features.require("TriggerSource", "Software", "software_trigger")
    features.require("TriggerMode", "On", "software_trigger")
    return features.writable("TriggerSoftware") or set_trigger(features, software=False)
