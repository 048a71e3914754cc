"""A camera's GenApi features: present or not, in range, and always read back."""

import math
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

from genicam import genapi

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.producers import ERRORS, reason
from bandrig.drivers.processing import Value

Result = TypeVar("Result")

SELECTORS = (
    r"(Gain|BlackLevel|BalanceRatio|LUT|ColorTransformation|Correction|TestPatternGenerator|ROIZone|Line|UserOutput)"
    r"Selector"
)
"""Those that only choose what is addressed. Others, such as LightSourceSelector, change the camera when written."""


class Features:
    """
    Attributes:
        device: The camera's name, with which every message starts.
    """

    def __init__(self, node_map: Any, device: str) -> None:
        self._node_map = node_map
        self.device = device

    def release(self) -> None:
        """Refuse all further use: reading a node of a destroyed camera crashes the process."""
        self._node_map = None

    def node(self, name: str) -> Any:
        """The node, or None where it is absent or unavailable."""
        if self._node_map is None:
            raise DeviceError(f"{self.device}: {name} was asked for after the camera was closed. Open the rig again.")
        node = self._node_map.get_node(name) if self._node_map.has_node(name) else None
        return node if node is not None and genapi.is_available(node) else None

    @cached_property
    def groups(self) -> dict[str, str]:
        """Every feature that has a value, with the path of the categories in which the maker lists it."""
        groups: dict[str, str] = {}

        def walk(category: Any, path: str) -> None:
            for each in category.features:
                if isinstance(each, genapi.ICategory):
                    walk(each, f"{path}/{each.node.name}")
                elif hasattr(type(each), "value"):
                    groups.setdefault(each.node.name, path)

        if self._node_map.has_node("Root"):
            walk(self._node_map.get_node("Root"), "")
        # The categories are only for display, so a description may leave them out.
        return groups or {each.node.name: "" for each in self._node_map.nodes if hasattr(type(each), "value")}

    def selector(self, name: str) -> str | None:
        """The one of `SELECTORS` that chooses which of a feature's values is read and written."""
        selecting = (each.node.name for each in self._node_map.get_node(name).node.selecting_features)
        return next((each for each in selecting if re.fullmatch(SELECTORS, each)), None)

    def for_each_entry(self, selector: str | None, visit: Callable[[], Result]) -> dict[str, Result]:
        """What `visit` gives at each entry of a selector, which is then put back. With no choice, the entry is ""."""
        entries = self.choices(selector) if selector and self.writable(selector) else ()
        if not selector or len(entries) < 2:
            return {"": visit()}
        first, results = self.peek(selector), {}
        try:
            for entry in entries:
                self.node(selector).value = entry
                results[entry] = visit()
        finally:
            self.node(selector).value = first if first in entries else entries[0]
        return results

    def first(self, *names: str) -> str | None:
        """The first of these that can be read. Makers and generations name one feature differently."""
        return next((name for name in names if self.get(name) is not None), None)

    def get(self, name: str, default: Any = None) -> Any:
        """Its value from the camera and not from GenApi's cache, or `default` where it cannot be read."""
        node = self.node(name)
        return node.get_value(False, True) if hasattr(type(node), "value") and genapi.is_readable(node) else default

    def peek(self, name: str) -> Any:
        """Its value, or None if reading it fails. A model may refuse what the description of its family offers."""
        try:
            return self.get(name)
        except ERRORS:
            return None

    def writable(self, name: str) -> bool:
        """Whether it can be set now."""
        node = self.node(name)
        return node is not None and bool(genapi.is_writable(node))

    def choices(self, name: str) -> tuple[str, ...]:
        """The available entries of an enumeration, and none for anything else."""
        node = self.node(name)
        return tuple(node.symbolics) if isinstance(node, genapi.IEnumeration) else ()

    def limits(self, name: str) -> tuple[float, float] | None:
        """The least and the greatest value of a number, and None for anything else."""
        node = self.node(name)
        return (node.min, node.max) if isinstance(node, genapi.IInteger | genapi.IFloat) else None

    def number(self, name: str) -> float | None:
        """Its value, where some makers use a number and others an enumeration with entries such as X2 or Bit12."""
        value = self.get(name)
        return number_in(value) if isinstance(value, str) else value

    def nearest(self, name: str, value: float) -> float:
        """The nearest number that it takes, as the plain int or float that the binding insists on."""
        node = self.node(name)
        value = min(max(float(value), node.min), node.max)
        whole = isinstance(node, genapi.IInteger)
        if (whole or node.has_inc()) and node.inc:
            steps = min(round((value - node.min) / node.inc), math.floor((node.max - node.min) / node.inc))
            value = node.min + steps * node.inc
        return int(value) if whole else float(value)

    def write(self, name: str, value: Value) -> Any:
        """Set it, and return what is read back."""
        try:
            self.node(name).value = value
        except ERRORS as error:
            raise DeviceError(
                f"{self.device}: setting {name} to {value} failed ({reason(error)}). Check the cable, and close other "
                "programs that use the camera."
            ) from error
        return self.get(name, value)

    def offer(self, name: str, value: Value) -> None:
        """Write the nearest value, if the camera has the feature and lets it be changed."""
        value = self._as_entry(name, value)
        if not self.writable(name) or self.peek(name) == value:
            return
        if self.limits(name) and not isinstance(value, str):
            self.write(name, self.nearest(name, value))
        elif value in (self.choices(name) or (False, True)):
            self.write(name, value)

    def require(self, name: str, value: Value, key: str) -> None:
        """Give it this value, or raise `SettingError` that blames the rig file's `key`. Floats may be rounded."""
        present, choices = self.get(name), self.choices(name)
        if present is None:
            raise SettingError(f"{self.device} has no feature {name}. Remove `{key}`.")
        value = self._as_entry(name, value)
        if present == value:
            return
        if not self.writable(name):
            raise SettingError(f"{self.device}: {name} is fixed at {present}, and cannot be {value}. Remove `{key}`.")
        if choices and value not in choices:
            raise SettingError(f"{self.device}: {name} cannot be {value}. Set `{key}` to one of {', '.join(choices)}.")
        if isinstance(present, str) != isinstance(value, str) or (isinstance(present, bool) and value not in (0, 1)):
            raise SettingError(f"{self.device}: {name} takes values such as {present}, not {value!r}. Correct `{key}`.")
        if isinstance(present, bool):
            value = bool(value)
        elif not isinstance(value, str):
            value = self._checked_number(name, value, key)
        found = self.write(name, value)
        if found != value and not (isinstance(value, float) and math.isclose(found, value, rel_tol=0.02, abs_tol=0.1)):
            raise DeviceError(
                f"{self.device}: {name} was set to {value} but reads {found}. Load the camera's default settings in "
                "the maker's viewer, or switch it off and on again."
            )

    def _as_entry(self, name: str, value: Value) -> Value:
        """An enumeration's entry for a number, or for the true or false that YAML makes of a bare On or Off."""
        choices = self.choices(name)
        if choices and isinstance(value, bool):
            return "On" if value else "Off"
        return next((each for each in choices if number_in(each) == value), value)

    def _checked_number(self, name: str, value: float, key: str) -> float:
        node, nearest = self.node(name), self.nearest(name, value)
        if not node.min <= value <= node.max or (isinstance(nearest, int) and nearest != value):
            raise SettingError(
                f"{self.device}: {name} cannot be {value:g}. It goes from {node.min:g} to {node.max:g}, and the "
                f"nearest that it takes is {nearest:g}. Correct `{key}`."
            )
        return nearest


def number_in(entry: str) -> int | None:
    """The number in the name of an enumeration's entry."""
    digits = re.search(r"\d+", entry)
    return int(digits[0]) if digits else None
