"""Real drivers on stand-ins for their hardware: emulators, a software GenTL producer, Micro-Manager's demo devices."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import genicam
import pytest
from serial.urlhandler import protocol_socket

from bandrig.acquire.rig import rehearse
from bandrig.acquire.rig.file import load_rig
from bandrig.acquire.rig.writer import save_rig
from bandrig.drivers.clock import VirtualClock
from bandrig.drivers.errors import Cancelled
from bandrig.drivers.interfaces import Context
from bandrig.drivers.operator import Operator
from bandrig.drivers.registry import load_driver
from bandrig.drivers.serial import link
from bandrig.simulation import emulators
from bandrig.simulation.emulators import serve

VIKY = Path(genicam.__file__).parent / "viky.cti"
VIKY_CAMERA = {"cti": VIKY, "serial": "0", "width": 128, "height": 100, "features": {"AcquisitionFrameRate": 150}}
DEMO = {"config": "MMConfig_demo.cfg"}
DEMO_CAMERA = DEMO | {"width": 64, "height": 48, "bit_depth": 12, "properties": {"Mode": "Noise"}}

needs_viky = pytest.mark.skipif(not VIKY.exists(), reason="this platform's genicam wheel has no producer")

RING = {
    "leds": {"blue": "0", "green": "1", "red": "2"},
    "on_command": "LED {channel} {level}",
    "off_command": "OFF",
    "reply": "OK",
    "status_command": "?",
    "dark_status": "DARK",
}

SERIAL_WHEELS = {
    "thorlabs-fw102c": emulators.FW102CEmulator,
    "sutter-lambda": emulators.LambdaEmulator,
    "varispec": emulators.VariSpecEmulator,
}
SERIAL_LIGHTS = {
    "coolled-pe": emulators.CoolLEDEmulator,
    "schott-kl2500": emulators.KL2500Emulator,
    "sutter-lambda": emulators.LambdaEmulator,
    "thorlabs-sc10": emulators.SC10Emulator,
}


class Person(Operator):
    """Does every step at once, unless `cancels`."""

    def __init__(self):
        self.asked, self.told, self.cancels = [], [], False

    def request(self, step):
        if self.cancels:
            raise Cancelled(step.text)
        self.asked.append(step)

    def tell(self, step):
        self.told.append(step)


class FreshLink(link.Link):
    """A new emulator's line holds nothing stale, so there is no need to wait for it to fall quiet."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self._in_step = True


@contextmanager
def quick_sockets():
    """pyserial sleeps 0.3 s after closing a socket, which is most of a test's time."""
    sleepless = SimpleNamespace(sleep=lambda seconds: None, time=time.time)
    with mock.patch.object(protocol_socket, "time", sleepless), mock.patch.object(link, "Link", FreshLink):
        yield


def side_by_side(check, cases):
    """Call `check` with each case's arguments, several at a time, since most of each is waiting out a deadline."""

    def named(case):
        try:
            check(*case)
        except BaseException as error:
            error.add_note(f"The case was {case}.")
            raise

    # Each case patches and restores the same names. Held here too, they end as they were, whichever case is last.
    with quick_sockets(), ThreadPoolExecutor(6) as pool:
        list(pool.map(named, cases))


@contextmanager
def opened(kind, name, context=None, **keys):
    """A device as a rig would open and close it."""
    driver = load_driver(kind, name)
    with ExitStack() as stack:
        stack.enter_context(quick_sockets())
        context = context or stack.enter_context(closing(Context(Person(), VirtualClock())))
        yield stack.enter_context(closing(driver.open(driver.Settings(**keys), context)))


@dataclass
class Optics:
    """What an emulator last said of its mechanism, whatever its driver believes."""

    position: float | None = None
    levels: dict | None = None

    @classmethod
    def of(cls, emulator):
        optics = cls()
        emulator.on_position = lambda position: setattr(optics, "position", position)
        emulator.on_light = lambda levels: setattr(optics, "levels", levels)
        emulator.report()
        return optics


@contextmanager
def over(emulator, kind, name, **keys):
    """A serial driver on an emulator, and that emulator's optics."""
    optics = Optics.of(emulator)
    with serve(emulator) as port, opened(kind, name, port=port, **keys) as device:
        yield device, optics


def small_rig(like="examples/fw102c-schott", **changes):
    """A shipped rig with few pixels and frames."""
    return load_rig(like, camera={"width": 64, "height": 48}, frames=2).changed(**changes)


def saved(rig, folder):
    save_rig(rig.settings, folder / "rig.yaml", force=True)
    return folder / "rig.yaml"


@contextmanager
def rehearsing(**faults):
    """Give the rehearsals in this block a fault for their `wheel` or `light`. It yields their emulators, once built."""
    build, built = rehearse.build_emulators, {}

    def build_faulty(rig):
        built.update(build(rig))
        for kind, fault in faults.items():
            built[kind].faults.append(fault)
        return built

    with quick_sockets(), mock.patch.object(rehearse, "build_emulators", build_faulty):
        yield built
