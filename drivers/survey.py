"""What is connected to this computer. Nothing is opened, since probing a port moves hardware."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args

from bandrig.drivers.errors import DeviceError
from bandrig.drivers.genicam.producers import NO_PRODUCER, CameraInfo, installed_producers, list_cameras
from bandrig.drivers.micromanager.core import installed_adapters
from bandrig.drivers.registry import Kind, driver_names
from bandrig.drivers.serial.ports import PortInfo, serial_ports


@dataclass(frozen=True)
class Producer:
    """A GenTL producer with the cameras that it sees, or with why it cannot be loaded."""

    cti: Path
    cameras: list[CameraInfo] = field(default_factory=list)
    problem: str | None = None


@dataclass(frozen=True)
class Survey:
    """
    Attributes:
        micromanager: The folder of its device adapters, or None where it is not installed.
        drivers: The names that a rig file may give, by kind of device.
    """

    ports: list[PortInfo]
    producers: list[Producer]
    micromanager: Path | None
    drivers: dict[Kind, list[str]]

    def __str__(self) -> str:
        ports = [
            f"{port.name}: {port.description}" + f" (or `port: {port.stable_name}`)" * bool(port.stable_name)
            for port in self.ports
        ]
        cameras = []
        for producer in self.producers:
            seen = [str(camera) for camera in producer.cameras] or [producer.problem or "It sees no camera."]
            cameras += [str(producer.cti), *(f"  {line}" for line in seen)]
        no_adapters = 'Not found. To use it: pip install "bandrig[micromanager]", then `mmcore install`.'
        sections = {
            "Serial ports": ports or ["None. Plug the device in, and install its USB driver if it needs one."],
            "GenICam producers and their cameras": cameras or [f"None. {NO_PRODUCER}"],
            "Micro-Manager": [str(self.micromanager or no_adapters)],
            "Drivers": [f"{kind}: {', '.join(names)}" for kind, names in self.drivers.items()],
        }
        text = "\n\n".join("\n  ".join([f"{title}:", *lines]) for title, lines in sections.items())
        return f"{text}\n\n`bandrig init` writes a rig file, and `bandrig doctor RIG` checks its devices."


def survey() -> Survey:
    """List the serial ports, the GenTL producers with their cameras, and the drivers."""
    producers = []
    for cti in installed_producers():
        try:
            producers.append(Producer(cti, list_cameras(cti)))
        except DeviceError as error:
            producers.append(Producer(cti, problem=str(error)))
    try:
        adapters = installed_adapters()
    except DeviceError:
        adapters = None
    return Survey(serial_ports(), producers, adapters, {kind: driver_names(kind) for kind in get_args(Kind)})
