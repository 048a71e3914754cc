"""Every setting of a GenICam camera that can bear on its picture, found in the camera's own description."""

import contextlib
import re
from collections.abc import Iterable
from functools import partial

from genicam import genapi

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.genicam.controls import Exposure
from bandrig.drivers.genicam.features import Features
from bandrig.drivers.genicam.known_state import LINK
from bandrig.drivers.genicam.producers import ERRORS
from bandrig.drivers.genicam.setup import CONVERTERS
from bandrig.drivers.probing import PACE, followers
from bandrig.drivers.processing import is_processing

THERMOMETERS = ("DeviceTemperature", "TemperatureAbs")
READINGS = frozenset({*THERMOMETERS, *LINK, "DeviceUserID"})
FIXED = ("DeviceFirmwareVersion", *CONVERTERS)

IDLE_GROUPS = (
    r"Event|Chunk|File|Action|Counter|Timer|Ptp|Transport|GigE|USB3|CoaXPress|Serial|Transfer|LogicBlock|Signal"
    r"|UserSet|UserDefined|TestControl|DataFlash|Auto(Function|Mode|Algorithm)|AutoControl|DSPSubregion|DataRoi"
)
"""Categories that change no picture, or only steer the automatic controls, which are off. Any other is recorded."""

IDLE = (
    r"^(Gev|Auto|UserSet|Sequence(?!r?(Mode|Enable)$)|Device(Link|Indicator|Stream)|TLParams|SyncFreeRun)"
    r"|Auto(Min|Max|Target|Rate)|Limit$|Timestamp|Fan|Count$|Compensation|Status|^(pgr)?Current|Datarate|Ack$"
    r"|CompressionRatio|(?<!UserOutput)Value(Raw)?$|ValueAll$|MultipleROI.*(Size|Offset)$"
    r"|^(?!Gamma|LightSource|Binning|TestImage).*Selector$"
)
"""Features of the link and of the automatic controls, states that the camera keeps itself, and entries of tables."""

WIRING = r"DigitalIO|Sync|Strobe|LightControl|ROIZone"
"""Lines, which may switch a lamp, and zones. They are recorded, but are too many to read again after each shot."""


class SettingsRecord:
    """The settings are listed once, after the camera is set up. `read` then asks the camera for each again."""

    def __init__(self, features: Features, exposure: Exposure, asked: Iterable[str]) -> None:
        self._features = features
        self._values: dict[str, str] = {}
        names = [name for name, group in features.groups.items() if self._is_setting(name, group)]
        names = [name for name in dict.fromkeys([*names, *FIXED, *sorted(READINGS), *asked]) if self._is_readable(name)]
        self._watched: dict[str | None, list[str]] = {}
        for name in names:
            self._watched.setdefault(features.selector(name), []).append(name)
        self._swept = {selector for selector in self._watched if selector and features.writable(selector)}
        self.read()
        self._leave_out({name for name in names if re.search(WIRING, f"{features.groups.get(name)} {name}")})
        moving = followers(self.read, exposure.ms(), exposure.range_ms(), exposure.set_ms) - READINGS
        moving = {key.partition("[")[0] for key in moving}
        self._leave_out(moving)
        self._values = {key: text for key, text in self._values.items() if key.partition("[")[0] not in moving}

    def read(self) -> dict[str, str]:
        """By name, with the entry of its selector, as in `BalanceRatio[Red]`. What is locked away keeps its value."""
        for selector, names in self._watched.items():
            # A running stream may lock a selector, and the value that shows then belongs to only one entry.
            if selector and selector in self._swept and not self._features.writable(selector):
                continue
            for entry, values in self._features.for_each_entry(selector, partial(self._texts, names)).items():
                self._values |= {f"{name}[{entry}]" if entry else name: text for name, text in values.items()}
        return dict(self._values)

    def _texts(self, names: list[str]) -> dict[str, str]:
        return {name: str(value) for name in names if (value := self._features.get(name)) is not None}

    def _leave_out(self, names: set[str]) -> None:
        kept = {selector: [name for name in each if name not in names] for selector, each in self._watched.items()}
        self._watched = {selector: each for selector, each in kept.items() if each}

    def _is_setting(self, name: str, group: str) -> bool:
        """Whether a program could write it, now or once it is unlocked."""
        if re.search(IDLE_GROUPS, group) or re.search(IDLE, name) or PACE.search(name):
            return False
        with contextlib.suppress(*ERRORS):
            found = self._features.node(name)
            if not isinstance(found, genapi.IInteger | genapi.IFloat | genapi.IBoolean | genapi.IEnumeration):
                return False
            node = found.node
            indexed = any(isinstance(each, genapi.IInteger) for each in node.selecting_features)
            if indexed or (isinstance(found, genapi.IInteger) and re.search("Index$", name)):
                return False
            return self._features.writable(name) or node.is_streamable() or is_processing(name)
        return False

    def _is_readable(self, name: str) -> bool:
        """Descriptions serve whole families, and a model may refuse what its description offers."""
        with contextlib.suppress(DeviceError, *ERRORS):
            features = self._features
            return features.get(name) is not None and bool(
                features.for_each_entry(features.selector(name), partial(features.get, name))
            )
        return False
