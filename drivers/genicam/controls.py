"""Exposure and gain, under each maker's names and in each maker's units."""

import math
from typing import Literal

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.features import Features

GAINS = ("Gain", "GainAbs", "GainRaw")
UNIT_MS = {"s": 1000.0, "sec": 1000.0, "ms": 1.0, "ns": 1e-6}
"""Any other unit, or none, is the standard's microsecond."""


class Exposure:
    """A camera's exposure in milliseconds. Both readings are None where it has no such feature."""

    def __init__(self, features: Features) -> None:
        self._features = features
        self.name = features.first("ExposureTime", "ExposureTimeAbs", "ExposureTimeRaw")

    def ms(self) -> float | None:
        """As read from the camera."""
        return self._features.get(self.name) * self._unit_ms(self.name) if self.name else None

    def range_ms(self) -> tuple[float, float] | None:
        """The shortest and the longest that can be set."""
        limits = self.name and self._features.writable(self.name) and self._features.limits(self.name)
        if not (self.name and limits):
            return None
        unit_ms = self._unit_ms(self.name)
        return limits[0] * unit_ms, limits[1] * unit_ms

    def set_ms(self, exposure_ms: float) -> float:
        """Set the nearest, and return it as read back."""
        features, name = self._features, self.name
        if name is None or not features.writable(name):
            raise SettingError(f"{features.device} has no exposure control. Remove `exposure_ms` from the bands.")
        unit_ms = self._unit_ms(name)
        before, wanted = features.get(name), features.nearest(name, exposure_ms / unit_ms)
        found = features.write(name, wanted)
        # Cameras round to their line time, but by no more than this.
        if found == before and not math.isclose(found * unit_ms, wanted * unit_ms, rel_tol=0.05, abs_tol=0.2):
            raise DeviceError(
                f"{features.device}: {name} was set to {wanted:g} but stays at {found:g}. Load the camera's default "
                "settings in the maker's viewer, or switch it off and on again."
            )
        return float(found * unit_ms)

    def _unit_ms(self, name: str) -> float:
        if name == "ExposureTimeRaw":
            return float(self._features.get("ExposureTimeBaseAbs", 1.0)) / 1000
        return UNIT_MS.get(self._features.node(name).unit.strip().lower(), 0.001)


def gain_db(features: Features) -> float | None:
    """The gain, or None where it is in the maker's own units."""
    if (name := features.first(*GAINS)) is None or (scale := _gain_scale(features, name)) == "own":
        return None
    value = float(features.get(name))
    return value if scale == "dB" else round(20 * math.log10(value), 6)


def set_gain(features: Features, wanted_db: float, strict: bool = True) -> None:
    """Set the whole sensor's gain. If not `strict`, every stage and colour gets the nearest that it has."""
    name = features.first(*GAINS)
    if not strict:
        if name:
            features.for_each_entry(features.selector(name), lambda: _offer_gain(features, name, wanted_db))
        select_whole_sensor(features, "GainSelector")
        return
    select_whole_sensor(features, "GainSelector")
    if name is None and wanted_db == 0:
        return
    if name and _gain_scale(features, name) == "own" and wanted_db != 0:
        raise SettingError(
            f"{features.device} gives its gain in the maker's own units. Replace `gain_db` by "
            f"`features: {{{name}: N}}`."
        )
    features.require(name or "Gain", _gain_value(features, name, wanted_db) if name else wanted_db, "gain_db")


def select_whole_sensor(features: Features, selector: str) -> None:
    """Point a selector at all pixels, and not at one colour or tap."""
    entry = next((each for each in ("All", "AnalogAll", "DigitalAll") if each in features.choices(selector)), None)
    if entry:
        features.offer(selector, entry)


def _offer_gain(features: Features, name: str, wanted_db: float) -> None:
    if features.writable(name):
        features.offer(name, _gain_value(features, name, wanted_db))


def _gain_value(features: Features, name: str, wanted_db: float) -> float | str:
    scale = _gain_scale(features, name)
    if scale == "own":
        # Only no gain at all can be told in a maker's own units: it is the lowest.
        limits = features.limits(name)
        return limits[0] if limits else features.choices(name)[0]
    return wanted_db if scale == "dB" else 10 ** (wanted_db / 20)


def _gain_scale(features: Features, name: str) -> Literal["dB", "factor", "own"]:
    """With no unit stated, a range that starts at 0 or below is in decibels, and one that starts at 1 is a factor."""
    limits = features.limits(name)
    if limits is None or name == "GainRaw":
        return "own"
    unit = features.node(name).unit.strip().lower()
    if unit == "db":
        return "dB"
    if isinstance(limits[0], int) or limits[0] > 1:
        return "own"
    return "factor" if limits[0] > 0 else "own" if unit else "dB"
