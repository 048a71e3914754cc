"""Opening the devices that a rig file names."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.rig.file import RigFile, Wiring
from bandrig.acquire.rig.spec import SIMULATED
from bandrig.analysis.errors import InputError
from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Axis, Camera, Context, Device, FilterWheel, LightSource
from bandrig.drivers.interrupts import uninterrupted
from bandrig.drivers.lights import STILL_ON
from bandrig.drivers.operator import Operator
from bandrig.drivers.waiting import DeviceThread
from bandrig.simulation.bench import Bench
from bandrig.simulation.devices import simulated_device
from bandrig.simulation.followers import followed

log = logging.getLogger(__name__)

CLOSING_S = 10.0

Opened = Callable[[str, Device | DeviceError], object]


@dataclass
class Rig:
    """A rig file's open devices.

    Attributes:
        devices: By name, in the order of opening.
        camera_thread: Makes the camera's calls.
        simulated: The names of the devices that are simulated or emulated.
        attended: Whether someone is there to carry out the operator's steps.
        bench: The simulated optics, for tests. A capture never looks at it.
        notes: What the user should know about the rig's curves and scene.
    """

    file: RigFile
    devices: dict[str, Device]
    camera_thread: DeviceThread
    operator: Operator
    clock: Clock
    simulated: tuple[str, ...]
    attended: bool
    bench: Bench | None
    notes: list[str]

    def __post_init__(self) -> None:
        devices = self.devices.items()
        (self.camera,) = (device for _, device in devices if isinstance(device, Camera))
        self.lights = {name: device for name, device in devices if isinstance(device, LightSource)}
        self.wheels = {name: device for name, device in devices if isinstance(device, FilterWheel)}
        self.drives = {name: device for name, device in devices if isinstance(device, Axis)}
        self.light, self.wheel = self.lights.get("light"), self.wheels.get("wheel")

    def truth(self) -> NDArray[np.float32]:
        """On a simulated rig, the (band, row, column) reflectance that a flawless capture would give."""
        if self.bench is None:
            raise InputError(f"{self.file.source} has a real camera, and only a simulated one has a known truth.")
        return self.bench.truth()


def open_devices(
    file: RigFile, context: Context, bench: Bench | None, camera_thread: DeviceThread, stack: ExitStack, on_open: Opened
) -> dict[str, Device]:
    """Open every device, and report all failures together. `stack` closes them, and a real one moves the `bench`."""
    devices: dict[str, Device] = {}
    failures: list[DeviceError] = []
    stack.callback(guarded, context.close)
    for name, wiring in file.devices.items():
        try:
            if bench and wiring.section.driver == SIMULATED:
                device = simulated_device(wiring.driver, bench, wiring.settings, name)
            else:
                device = wiring.driver.open(wiring.settings, replace(context, name=name))
            stack.callback(_close, device, camera_thread)
            _check_bands(name, device, file)
        except DeviceError as error:
            failures.append(error)
            on_open(name, error)
            continue
        devices[name] = followed(device, bench, name) if bench and _is_unseen(wiring, file) else device
        on_open(name, devices[name])
    if failures:
        error_type = SettingError if all(isinstance(each, SettingError) for each in failures) else DeviceError
        raise error_type("\n".join(dict.fromkeys(map(str, failures)))) from failures[0]
    return devices


def _is_unseen(wiring: Wiring, file: RigFile) -> bool:
    """Whether a device would move without the simulated optics knowing. An emulator or an operator tells them."""
    return not (
        wiring.section.driver == SIMULATED or wiring.driver.manual or (file.rehearsed and wiring.kind != "axis")
    )


def _check_bands(name: str, device: Device, file: RigFile) -> None:
    for number, (band, pose) in enumerate(zip(file.spec.bands, file.spec.poses, strict=True), 1):
        try:
            if isinstance(device, FilterWheel) and name in pose.axes:
                device.check(pose.axes[name])
            elif isinstance(device, LightSource) and name == band.light:
                device.check(band.channel, band.level_percent)
        except SettingError as error:
            raise SettingError(f"{file.source}: bands[{number}] ({band.name}): {error}") from error


def _close(device: Device, camera_thread: DeviceThread) -> None:
    # A light may have been switched directly, and not through the engine.
    if isinstance(device, LightSource) and not device.manual:
        guarded(device.off, STILL_ON)
    guarded(lambda: camera_thread.call(device.close, CLOSING_S) if isinstance(device, Camera) else device.close())


def guarded(step: Callable[[], Any], warning: str = "") -> None:
    """One step of teardown, which must not keep the next from running."""
    with uninterrupted():
        try:
            step()
        except Exception as error:
            log.log(logging.CRITICAL if warning else logging.WARNING, "%s %s", error, warning)
