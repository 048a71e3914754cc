"""Putting a GenICam camera into a known, linear state, whatever another program left it in."""

import logging
import re
from pathlib import Path
from typing import Literal

from pydantic import Field

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.features import Features, Value
from bandrig.drivers.genicam.pixels import FORMATS, PixelFormat, choose_format
from bandrig.drivers.interfaces import DriverSettings

SWITCHED_OFF = (
    *("ExposureAuto", "GainAuto", "BlackLevelAuto", "BalanceWhiteAuto"),
    *("GammaEnable", "GammaEnabled", "LUTEnable", "TestPattern", "TestImageSelector"),
    *("SharpeningEnable", "SharpnessEnable", "SharpnessEnabled", "SharpnessEnhancement"),
    *("NoiseReduction", "NoiseReductionEnable", "NoiseReductionMode", "DenoiseEnable"),
)
BLACK_LEVELS = ("BlackLevel", "BlackLevelAbs", "BlackLevelRaw")
BLACK_LEVEL_SHARE = 0.05
"""Of its range. Makers give the black level in different units, and this is a few counts in all of them."""

log = logging.getLogger(__name__)


class GenICamSettings(DriverSettings):
    """
    Attributes:
        cti: The GenTL producer. By default, all that the standard environment variable names.
        serial: Needed where there are several cameras.
        width: Of the region, in binned pixels. By default, all that is right of `offset_x`.
        bit_depth: The sensor's. By default, what the camera says or its frames show.
        software_trigger: False lets the camera run freely, which is quicker on some.
        features: Any others by their GenICam names, set in this order.
        xml: A description file to use instead of the camera's own.
        timeout_s: How long a frame may take, beyond its exposure.
    """

    cti: Path | None = None
    serial: str | None = None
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
    for name, mode in (("AcquisitionMode", "Continuous"), ("ExposureMode", "Timed")):
        if mode in features.choices(name) and features.writable(name):
            features.write(name, mode)
    # A set frame rate caps the exposure, and chunks only lengthen the buffer.
    for name in ("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled", "ChunkModeActive"):
        if features.get(name) is True and features.writable(name):
            features.write(name, False)
    _force_linear(features)
    _set_region(features, settings)
    for name, value in settings.features.items():
        features.require(name, value, f"features.{name}")
    if spoilt := [name for name in _nonlinear(features) if name in settings.features]:
        raise SettingError(f"{features.device}: {spoilt[0]} would spoil the counts. Remove `features.{spoilt[0]}`.")
    depth = _set_format(features, settings)
    if settings.gain_db is not None:
        _set_gain(features, settings.gain_db)
    if not any(name in settings.features for name in BLACK_LEVELS):
        _lift_black_level(features)
    return depth


def _nonlinear(features: Features) -> dict[str, Value]:
    """The features that keep counts from being proportional to light, with the values that would mend them."""
    wanted: dict[str, Value] = {}
    for name in SWITCHED_OFF:
        value = features.get(name)
        if isinstance(value, str):
            if value != "Off" and "Off" in features.choices(name):
                wanted[name] = "Off"
        elif value:
            wanted[name] = False if value is True else 0
    gamma = features.get("Gamma")
    switch = features.first("GammaEnable", "GammaEnabled")
    if isinstance(gamma, float) and abs(gamma - 1) > 1e-3 and not switch:
        wanted["Gamma"] = 1.0
    return wanted


def _force_linear(features: Features) -> None:
    for name, value in _nonlinear(features).items():
        if features.writable(name):
            features.write(name, value if isinstance(value, bool | str) else features.nearest(name, value))
    if left := _nonlinear(features):
        found = ", ".join(f"{name} stays at {features.get(name)}" for name in left)
        raise DeviceError(
            f"{features.device}: {found}, so its counts would not be proportional to the light. Switch that off in the "
            "maker's viewer, or load the camera's default settings."
        )
    if type(features.get("Gamma")) is int:
        log.warning("%s gives Gamma in its maker's own units. Check that it is neutral.", features.device)


def _set_region(features: Features, settings: GenICamSettings) -> None:
    for name in ("OffsetX", "OffsetY"):
        if features.writable(name):
            features.write(name, features.nearest(name, 0))
    for name in ("BinningHorizontal", "BinningVertical"):
        if settings.binning != 1 or features.get(name) is not None:
            features.require(name, settings.binning, "binning")
    for size_name, size, offset_name, offset, key in (
        ("Width", settings.width, "OffsetX", settings.offset_x, "offset_x"),
        ("Height", settings.height, "OffsetY", settings.offset_y, "offset_y"),
    ):
        if size is None and features.writable(size_name):
            node = features.node(size_name)
            size = max(node.min, node.max - offset - (node.max - offset - node.min) % node.inc)
        if size is not None:
            features.require(size_name, size, size_name.lower())
        if offset:
            features.require(offset_name, offset, key)


def _set_format(features: Features, settings: GenICamSettings) -> tuple[PixelFormat, int | None]:
    names = features.choices("PixelFormat")
    offered = [each for each in FORMATS if each.name in names]
    if not offered:
        raise SettingError(
            f"{features.device} has no monochrome pixel format (it offers {', '.join(names) or 'none'}). A colour "
            "sensor's own filters would mix with the bands. Use a monochrome camera."
        )
    if any(name.startswith("Bayer") for name in names):
        log.warning("%s has a colour sensor, whose own filters are part of every band.", features.device)
    said = re.search(r"\d+", str(features.get(features.first("SensorBitDepth", "AdcBitDepth") or "AdcBitDepth")))
    sensor_bits = settings.bit_depth or (int(said[0]) if said else None)
    if settings.pixel_format:
        choices = ", ".join(each.name for each in offered)
        offered = [each for each in offered if each.name.casefold() == settings.pixel_format.casefold()]
        if not offered:
            raise SettingError(f"{features.device}: `pixel_format` cannot be {settings.pixel_format}. Use {choices}.")
    chosen = choose_format(offered, sensor_bits)
    if (settings.bit_depth or 0) > chosen.bits:
        raise SettingError(
            f"{features.device} gives {chosen.bits} bits in {chosen.name}, not {settings.bit_depth}. "
            "Correct `bit_depth`."
        )
    features.require("PixelFormat", chosen.name, "pixel_format")
    # Only a lower figure tells anything: some cameras give the format's own maximum, whatever their sensor.
    if not sensor_bits and 0 < (highest := int(features.get("PixelDynamicRangeMax", 0))).bit_count() < chosen.bits:
        sensor_bits = highest.bit_count()
    return chosen, sensor_bits and min(sensor_bits, chosen.bits)


def _set_gain(features: Features, gain_db: float) -> None:
    name = features.first("Gain", "GainAbs")
    if name is None and features.get("GainRaw") is not None:
        raise SettingError(
            f"{features.device} gives its gain in the maker's own units. Replace `gain_db` by "
            "`features: {GainRaw: N}`."
        )
    features.require(name or "Gain", gain_db, "gain_db")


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
