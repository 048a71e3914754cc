"""Naming, finding and opening serial ports. Only a configured port is ever opened: probing moves hardware."""

import errno
import os
from dataclasses import dataclass

import serial
from pydantic import Field
from serial.tools import list_ports

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import DriverSettings

USB_PREFIX = "usb:"
POLL_S = 0.01
"""pyserial's own timeout. It is short and set once; the real deadlines are the link's."""


class SerialSettings(DriverSettings):
    """The keys that all serial devices have.

    Attributes:
        port: A name (`COM3`, `/dev/ttyUSB0`), a pyserial URL, or `usb:` and the adapter's serial number or location.
        timeout_s: How long a reply may take. A command that is safe to repeat is tried twice.
    """

    port: str = Field(min_length=1)
    baud: int = Field(default=9600, gt=0)
    timeout_s: float = Field(default=1.0, gt=0, le=600)


@dataclass(frozen=True)
class PortInfo:
    """A port of this computer. `stable_name` is the `port:` that survives plugging it in again, if it has one."""

    name: str
    description: str
    stable_name: str | None


def serial_ports() -> list[PortInfo]:
    """The ports that the operating system lists. None is opened."""
    return [
        PortInfo(port.device, port.description.replace("n/a", "no description"), f"{USB_PREFIX}{key}" if key else None)
        for port in sorted(list_ports.comports())
        for key in [port.serial_number or port.location]
    ]


def _resolve(port: str, device: str) -> str:
    if not port.lower().startswith(USB_PREFIX):
        return port
    wanted = port[len(USB_PREFIX) :].strip().casefold()
    ports = list_ports.comports()
    names = [each.device for each in ports if wanted in (_fold(each.serial_number), _fold(each.location))]
    # Windows adds a letter to the serial number of an FTDI adapter, so a file from another system differs by it.
    names = names or [each.device for each in ports if _differ_by_a_letter(wanted, _fold(each.serial_number))]
    if len(names) > 1:
        raise DeviceError(f"{device}: {port} fits {' and '.join(names)}. Give `port` one of those names.")
    if not names:
        raise DeviceError(f"{device}: no USB serial adapter is {port}. Plug it in, or correct `port`. {_present()}")
    return names[0]


def _fold(text: str | None) -> str | None:
    return text.casefold() if text else None


def _differ_by_a_letter(first: str, second: str | None) -> bool:
    shorter, longer = sorted((first, second or ""), key=len)
    return bool(shorter) and longer[:-1] == shorter and longer[-1].isalpha()


def _present() -> str:
    names = [f"{port.name} ({port.stable_name})" if port.stable_name else port.name for port in serial_ports()]
    return f"This computer has {', '.join(names)}." if names else "This computer lists no serial port."


def open_port(settings: SerialSettings, device: str) -> serial.Serial:
    """Open the port for this process alone, 8N1 without flow control."""
    name = _resolve(settings.port, device)
    try:
        return serial.serial_for_url(
            name, baudrate=settings.baud, timeout=POLL_S, write_timeout=settings.timeout_s, exclusive=True
        )
    except (OSError, ValueError, TypeError) as error:
        code = getattr(error, "errno", None)
        if "://" in name:
            remedy = "Check the URL (such as socket://HOST:PORT), and that whatever serves it is running."
        elif code == errno.EACCES:
            remedy = "Add your user to the group that owns the port (usually dialout), and log in again."
        elif code in (errno.EAGAIN, errno.EBUSY) or "PermissionError" in str(error):
            remedy = "Close the other program that has it open."
        else:
            remedy = f"Plug the device in, or correct `port`. {_present()}"
        reason = os.strerror(code) if code else error
        raise DeviceError(f"{device}: the port {settings.port} cannot be opened ({reason}). {remedy}") from error
