"""The one transport of all serial drivers: deadlines, resynchronisation and a byte log.

A driver says what a whole reply looks like, as a pattern that starts with the command's echo where there is one. Junk,
greetings and the late reply to another command do not fit it and are passed over, so they are never taken for data.
"""

import contextlib
import re
import threading
import time
from collections.abc import Callable

import serial

from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Context
from bandrig.drivers.serial.ports import SerialSettings, open_port

Reply = re.Match[bytes]

QUIET_S = 0.05
"""After a lost reply, the line must be silent for this long before the next command."""

KEPT_BYTES = 1024
"""More than any reply, so that a babbling device costs neither memory nor time."""


class Link:
    """A conversation with one controller.

    Attributes:
        device: The driver's name, with which every message starts.
        last_command: What was last written, by any of the devices that share the controller.
    """

    def __init__(
        self, settings: SerialSettings, device: str, transcript: Callable[[str], object] | None = None
    ) -> None:
        self.settings = settings
        self.device = device
        self.last_command = b""
        self._transcript = transcript
        self._lock = threading.RLock()
        self._opened_s = time.monotonic()
        self._in_step = False
        self._closed = False
        self._port: serial.Serial | None = open_port(settings, device)

    def ask(self, command: bytes, reply: bytes, remedy: str | None = None) -> Reply:
        """Send a command that is safe to repeat, and return the match of `reply`. It is tried twice.

        A group named `error` in the pattern marks a refusal.
        """
        with self._lock:
            match = self.try_ask(command, reply)
            return match or self.ask_once(command, reply, self.settings.timeout_s, remedy)

    def try_ask(self, command: bytes, reply: bytes, timeout_s: float | None = None) -> Reply | None:
        """Send a command once, and return None if it is refused or not answered."""
        match, _ = self._exchange(command, reply, timeout_s or self.settings.timeout_s)
        return match if match and not match.groupdict().get("error") else None

    def ask_once(self, command: bytes, reply: bytes, timeout_s: float, remedy: str | None = None) -> Reply:
        """Send a command once, such as a move, and raise `DeviceError` if it is refused or not answered in time."""
        match, received = self._exchange(command, reply, timeout_s)
        if match is None:
            heard = f"it sent only {spell(received[-40:])}" if received else "it sent nothing"
            remedy = remedy or (
                f"Check that it is switched on and connected, that it is the device on this port, and that it is set "
                f"to {self.settings.baud} baud (or set `baud`)."
            )
            raise self.error(command, f"was not answered within {timeout_s:g} s: {heard}", remedy)
        if refusal := match.groupdict().get("error"):
            remedy = "Switch it off and on again, and check that `driver` names the device on this port."
            raise self.error(command, f"was refused with {spell(refusal)}", remedy)
        return match

    def tell(self, command: bytes) -> None:
        """Send a command to a device that never answers."""
        self._exchange(command, b"", self.settings.timeout_s)

    def error(self, command: bytes, problem: str, remedy: str) -> DeviceError:
        """The error that names the device, the command and the remedy."""
        return DeviceError(f"{self.device} on {self.settings.port}: the command {spell(command)} {problem}. {remedy}")

    def close(self) -> None:
        """Release the port for good."""
        self._closed = True
        self._drop_port()

    def _exchange(self, command: bytes, reply: bytes, timeout_s: float) -> tuple[Reply | None, bytes]:
        pattern = re.compile(reply, re.DOTALL)
        with self._lock:
            if self._closed:
                raise self.error(command, "came after the port was closed", "Open the rig again.")
            try:
                # A port that was lost is opened again, so that a light can be darkened after a USB glitch.
                port = self._port = self._port or open_port(self.settings, self.device)
            except DeviceError as error:
                raise self.error(command, "cannot be sent: the port is gone", "Check the cable and power.") from error
            try:
                self._discard(port)
                self._in_step = False
                self.last_command = command
                self._log(">", command)
                port.write(command)
                match, received = self._receive(port, pattern, timeout_s)
            except OSError as error:
                self._drop_port()
                raise self.error(command, f"lost its port ({error})", "Check the cable and power.") from error
            self._in_step = match is not None
            return match, received

    def _discard(self, port: serial.Serial) -> None:
        """Drop what has come since the last reply. If that reply never came whole, wait for the line to fall quiet."""
        quiet_s = 0.0 if self._in_step else QUIET_S
        heard_s = time.monotonic()
        deadline_s = heard_s + self.settings.timeout_s
        stale = b""
        while (port.in_waiting or time.monotonic() - heard_s < quiet_s) and time.monotonic() < deadline_s:
            if data := _read(port):
                stale, heard_s = (stale + data)[-KEPT_BYTES:], time.monotonic()
        self._log("x", stale)

    def _receive(self, port: serial.Serial, pattern: re.Pattern[bytes], timeout_s: float) -> tuple[Reply | None, bytes]:
        deadline_s = time.monotonic() + timeout_s
        received, match, overdue = b"", None, False
        try:
            while match is None and not overdue:
                # Looking once more after the deadline keeps a stall of this computer from being blamed on the device.
                overdue = time.monotonic() > deadline_s
                received = (received + _read(port))[-KEPT_BYTES:]
                match = pattern.search(received)
        finally:
            self._log("<", received)
        return match, received

    def _drop_port(self) -> None:
        port, self._port = self._port, None
        self._in_step = False
        if port:
            with contextlib.suppress(OSError):
                port.close()

    def _log(self, direction: str, data: bytes) -> None:
        if self._transcript and data:
            elapsed_s = time.monotonic() - self._opened_s
            self._transcript(f"{elapsed_s:9.3f} {self.device} {direction} {data.hex(' ')}  {data!r}")


def _read(port: serial.Serial) -> bytes:
    """All that has arrived, after a short wait for the first byte. On a socket, `in_waiting` is at most 1."""
    data = port.read(1)
    while data and len(data) < KEPT_BYTES and (waiting := port.in_waiting):
        data += port.read(waiting)
    return data


def spell(data: bytes) -> str:
    """Bytes as a manual would print them: as text where they are text, otherwise in hexadecimal."""
    text = data.strip(b"\r\n")
    if len(data) > 1 and re.fullmatch(rb"[ -~][ -~\r\n]*", text):
        return repr(text.decode())
    return f"0x{data.hex(' ').upper()}"


def open_link(settings: SerialSettings, context: Context, device: str) -> Link:
    """The link to this port, which the context closes. Two devices share one only if they are one controller."""
    link = context.shared(
        ("port", settings.port), lambda: contextlib.closing(Link(settings, device, context.transcript))
    )
    if link.device != device:
        raise SettingError(f"{link.device} and {device} are both given the port {settings.port}. Correct one `port`.")
    if link.settings.baud != settings.baud:
        raise SettingError(f"{device}: the wheel and the light share {settings.port}. Give both the same `baud`.")
    return link
