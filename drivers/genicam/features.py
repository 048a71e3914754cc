"""A camera's GenApi features: present or not, in range, and always read back."""

import math
from typing import Any

from genicam import genapi

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.genicam.producers import ERRORS, reason

Value = bool | int | float | str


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

    def first(self, *names: str) -> str | None:
        """The first of these that can be read. Makers and generations name one feature differently."""
        return next((name for name in names if self.get(name) is not None), None)

    def get(self, name: str, default: Any = None) -> Any:
        """Its value, or `default` where it cannot be read."""
        node = self.node(name)
        return node.value if hasattr(type(node), "value") and genapi.is_readable(node) else default

    def writable(self, name: str) -> bool:
        """Whether it can be set now."""
        node = self.node(name)
        return node is not None and bool(genapi.is_writable(node))

    def choices(self, name: str) -> tuple[str, ...]:
        """The available entries of an enumeration, and none for anything else."""
        node = self.node(name)
        return tuple(node.symbolics) if isinstance(node, genapi.IEnumeration) else ()

    def nearest(self, name: str, value: float) -> float:
        """The nearest number that it takes, as the plain int or float that the binding insists on."""
        node = self.node(name)
        value = min(max(float(value), node.min), node.max)
        whole = isinstance(node, genapi.IInteger)
        if whole or node.has_inc():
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

    def require(self, name: str, value: Value, key: str) -> None:
        """Give it this value, or raise `SettingError` that blames the rig file's `key`. Floats may be rounded."""
        present, choices = self.get(name), self.choices(name)
        if present is None:
            raise SettingError(f"{self.device} has no feature {name}. Remove `{key}`.")
        if choices and isinstance(value, bool):
            # YAML reads a bare On or Off as true or false.
            value = "On" if value else "Off"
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

    def _checked_number(self, name: str, value: float, key: str) -> float:
        node, nearest = self.node(name), self.nearest(name, value)
        if not node.min <= value <= node.max or (isinstance(nearest, int) and nearest != value):
            raise SettingError(
                f"{self.device}: {name} cannot be {value:g}. It goes from {node.min:g} to {node.max:g}, and the "
                f"nearest that it takes is {nearest:g}. Correct `{key}`."
            )
        return nearest
