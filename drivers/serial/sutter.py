"""Sutter Lambda 10-3, 10-B, XL and 10-2 controllers: a wheel, and a shutter that serves as a light on the same port."""

import contextlib
import re
import time
from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field

from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context, FilterWheel
from bandrig.drivers.lights import SwitchedLight, check_level, check_no_channel
from bandrig.drivers.serial.link import Link, open_link
from bandrig.drivers.serial.ports import SerialSettings

DEVICE = "sutter-lambda"
ON_LINE, LOCAL, IDENTIFY, STATUS, WHEEL_C = b"\xee", b"\xef", b"\xfd", b"\xcc", b"\xfc"
OPEN = {"A": b"\xaa", "B": b"\xba"}
CLOSE = {"A": b"\xac", "B": b"\xbc"}
GAP_S = 0.002
OPTIONAL_REPLY_S = 0.05

# A neutral-density level can be 0D, the byte that ends a reply, so the fields are taken by position.
_MODE = rb"(?:[\xdb-\xdd]|\xde.)[\x01\x02]?"
_NUMBERED_MODE = rb"(?:[\xdb-\xdd][\x01\x02]|\xde[\x01\x02].)"
TWO_SHUTTERS = "10-B with two shutters"
STATUS_REPLIES = {
    "10-3": rb"\xcc(?P<WA>.)(?P<WB>.)\xfc(?P<WC>.)(?P<SA>[\xaa-\xac])(?P<SB>[\xba-\xbc])" + _MODE * 2 + rb"\r",
    "10-B": rb"\xcc(?P<WA>.)(?P<SA>[\xaa-\xac])" + _MODE + rb"\r",
    TWO_SHUTTERS: rb"\xcc(?P<SA>[\xaa-\xac])(?P<SB>[\xba-\xbc])" + _NUMBERED_MODE * 2 + rb"\r",
}
PARTS = {
    "10-3": ("WA", "WB", "WC", "SA", "SB"),
    "10-B": ("WA", "SA"),
    TWO_SHUTTERS: ("SA", "SB"),
    "10-2": ("WA", "WB", "SA", "SB"),
}


class LambdaSettings(SerialSettings):
    """
    Attributes:
        model: Needed only for a 10-2, which cannot say what it is. Silence is never taken to mean one.
    """

    model: Literal["10-3", "10-B", "10-2"] | None = None


class LambdaWheelSettings(LambdaSettings):
    """
    Attributes:
        speed: From 0, which suits only an empty wheel, to 7, the slowest.
    """

    wheel: Literal["A", "B", "C"] = "A"
    speed: int = Field(default=3, ge=0, le=7)
    move_timeout_s: float = Field(default=5.0, gt=0, le=600)
    settle_ms: float = Field(default=0.0, ge=0, le=60_000)


class LambdaShutterSettings(LambdaSettings):
    shutter: Literal["A", "B"] = "A"
    settle_ms: float = Field(default=20.0, ge=0, le=60_000)


@dataclass
class Controller:
    """What the wheel and the shutter share."""

    link: Link
    model: str = "10-2"
    identity: str = "Sutter Lambda 10-2"

    @classmethod
    def connect(cls, link: Link, model: str | None) -> Self:
        """Go on line, which a controller that already is may not answer, and identify."""
        controller = cls(link)
        link.try_ask(ON_LINE, ON_LINE + b"\r", OPTIONAL_REPLY_S)
        if model != "10-2":
            remedy = (
                "Check its power, cable and `baud` (9600 on RS-232, 128000 on USB), and that a 10-3 on RS-232 shows S "
                "on its display. For a Lambda 10-2, set `model: 10-2`."
            )
            text = controller.ask(IDENTIFY, IDENTIFY + rb"((?:10-[3B]|LBXL)[ -~]*)\r", remedy)[1].decode()
            # A Lambda XL answers as a 10-B does, under either name.
            controller.model = "10-3" if text.startswith("10-3") else TWO_SHUTTERS if "SB-" in text else "10-B"
            controller.identity = f"Sutter Lambda {text}"
        return controller

    def require(self, part: str, model: str | None) -> None:
        """Refuse another model than the rig file's, and a wheel (`WA`...) or shutter (`SA`...) that it lacks."""
        if model and not self.model.startswith(model):
            raise SettingError(f"{DEVICE}: the controller is a {self.model}, not a {model}. Correct `model`.")
        if part not in PARTS[self.model] or re.search(f"{part}?-NC", self.identity):
            key = "wheel" if part[0] == "W" else "shutter"
            raise SettingError(f"{DEVICE}: this {self.model} has no {key} {part[1]}. Connect it, or correct `{key}`.")

    def ask(self, command: bytes, reply: bytes, remedy: str | None = None) -> re.Match[bytes]:
        """Send a command that is safe to repeat. It is tried twice."""
        self._prepare(command)
        match = self.link.try_ask(command, reply)
        return match or self.ask_once(command, reply, self.link.settings.timeout_s, remedy)

    def ask_once(self, command: bytes, reply: bytes, timeout_s: float, remedy: str | None) -> re.Match[bytes]:
        """Send a command once."""
        self._prepare(command)
        return self.link.ask_once(command, reply, timeout_s, remedy)

    def status(self, part: str) -> int | None:
        """The byte that describes a wheel or shutter. A 10-2 cannot say."""
        if self.model not in STATUS_REPLIES:
            return None
        remedy = "Check its cable and power. A Lambda VF also calls itself a 10-B, but this driver cannot read it."
        return self.ask(STATUS, STATUS_REPLIES[self.model], remedy if self.model == "10-B" else None)[part][0]

    def describe(self) -> dict[str, str]:
        """What the wheel and the shutter both report."""
        read_back = "status" if self.model in STATUS_REPLIES else "acknowledgement only"
        return {"identity": self.identity, "port": self.link.settings.port, "read_back": read_back}

    def close(self) -> None:
        """Hand the controller back to its keypad."""
        with contextlib.suppress(DeviceError):
            self._prepare(LOCAL)
            self.link.try_ask(LOCAL, LOCAL + b"\r", OPTIONAL_REPLY_S)

    def _prepare(self, command: bytes) -> None:
        # Some controllers ignore a command that equals the last one, so a harmless one goes between them.
        if command == self.link.last_command:
            self.link.try_ask(ON_LINE, ON_LINE + b"\r", OPTIONAL_REPLY_S)
        time.sleep(GAP_S)


def _open_controller(settings: LambdaSettings, context: Context) -> Controller:
    link = open_link(settings, context, DEVICE)
    return context.shared((DEVICE, settings.port), lambda: contextlib.closing(Controller.connect(link, settings.model)))


class LambdaWheel(FilterWheel):
    """Slots count from 1 here, so slot 1 is the position that Sutter marks 0."""

    Settings = LambdaWheelSettings
    readings = frozenset({"port", "speed"})

    def __init__(self, controller: Controller, settings: LambdaWheelSettings, clock: Clock) -> None:
        controller.require(f"W{settings.wheel}", settings.model)
        self._controller, self._settings, self._clock = controller, settings, clock
        self._acknowledged: int | None = None

    @classmethod
    def open(cls, settings: LambdaWheelSettings, context: Context) -> Self:
        return cls(_open_controller(settings, context), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return self._controller.describe() | {"wheel": self._settings.wheel, "speed": str(self._settings.speed)}

    @property
    def limits(self) -> tuple[float, float]:
        return 1, 10

    def move(self, position: float) -> None:
        self.check(position)
        settings, index = self._settings, int(position) - 1
        move = bytes([128 * (settings.wheel == "B") + 16 * settings.speed + index])
        command = WHEEL_C + move if settings.wheel == "C" else move
        # A 10-2 may echo only the slot.
        echo = re.escape(move) + (b"|" + re.escape(bytes([index]))) * (self._controller.model == "10-2")
        remedy = "Check its cable and that the wheel turns freely, or choose a slower `speed` (up to 7)."
        self._acknowledged = None
        self._controller.ask_once(command, b"(?:" + echo + rb")\r", settings.move_timeout_s, remedy)
        self._acknowledged = int(position)
        if (found := self.position()) != position:
            raise self._controller.link.error(command, f"left the wheel at slot {found}, not {position:g}", remedy)
        self._clock.sleep(settings.settle_ms / 1000)

    def position(self) -> float | None:
        status = self._controller.status(f"W{self._settings.wheel}")
        return self._acknowledged if status is None else status % 16 + 1


class LambdaShutter(SwitchedLight):
    """The controller's shutter, in front of a lamp that stays lit."""

    Settings = LambdaShutterSettings

    def __init__(self, controller: Controller, settings: LambdaShutterSettings, clock: Clock) -> None:
        controller.require(f"S{settings.shutter}", settings.model)
        self._controller, self._settings, self._clock = controller, settings, clock
        self._acknowledged_closed = False
        self.off()

    @classmethod
    def open(cls, settings: LambdaShutterSettings, context: Context) -> Self:
        return cls(_open_controller(settings, context), settings, context.clock)

    def describe(self) -> dict[str, str]:
        return self._controller.describe() | {"shutter": self._settings.shutter}

    def check(self, channel: str | None, level_percent: float | None) -> None:
        check_no_channel(DEVICE, channel)
        check_level(DEVICE, level_percent, 100)

    def is_on(self) -> bool:
        status = self._controller.status(f"S{self._settings.shutter}")
        return not self._acknowledged_closed if status is None else status != CLOSE[self._settings.shutter][0]

    def _light(self, channel: str | None, level_percent: float | None) -> None:
        self._put(opened=True)

    def _darken(self) -> None:
        self._put(opened=False)

    def _put(self, opened: bool) -> None:
        shutter = self._settings.shutter
        command = (OPEN if opened else CLOSE)[shutter]
        self._acknowledged_closed = False
        self._controller.ask(command, command + rb"\x01?\r")
        self._acknowledged_closed = not opened
        if self.is_on() != opened:
            problem = f"left the shutter {'closed' if opened else 'open'}"
            raise self._controller.link.error(command, problem, "Check the shutter's cable and its blade.")
        self._clock.sleep(self._settings.settle_ms / 1000)
