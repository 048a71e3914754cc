"""Rehearsal: a real rig file's own drivers, talking to emulators that move the simulated optics."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from bandrig.acquire.rig.file import RigFile
from bandrig.acquire.rig.simulated import simulated_camera
from bandrig.acquire.rig.spec import SIMULATED
from bandrig.simulation.bench import Bench
from bandrig.simulation.emulators import (
    CoolLEDEmulator,
    Emulator,
    FW102CEmulator,
    GRBLEmulator,
    KL2500Emulator,
    LambdaEmulator,
    LEDRingEmulator,
    MS2000Emulator,
    ProScanEmulator,
    SC10Emulator,
    VariSpecEmulator,
    ZaberEmulator,
    serve,
)
from bandrig.simulation.emulators.motors import Motor
from bandrig.simulation.instrument import Emission

log = logging.getLogger(__name__)

VARISPEC_RANGES_NM = ((400.0, 720.0), (650.0, 1100.0), (850.0, 1800.0), (1200.0, 2450.0))


def _fw102c(keys: Mapping[str, Any], asked: Sequence[Any]) -> Emulator:
    return FW102CEmulator(slots=keys["slots"] or (12 if any(slot > 6 for slot in asked) else 6))


def _lambda(keys: Mapping[str, Any], asked: Sequence[Any]) -> Emulator:
    model, wheel, shutter = keys["model"] or "10-3", keys.get("wheel", "A"), keys.get("shutter", "A")
    return LambdaEmulator(model=model, two_shutters=(model, shutter) == ("10-B", "B"), wheel=wheel, shutter=shutter)


def _led_ring(keys: Mapping[str, Any], asked: Sequence[Any]) -> Emulator:
    return LEDRingEmulator(**{key: keys[key] for key in LEDRingEmulator.KEYS})


def _varispec(keys: Mapping[str, Any], asked: Sequence[Any]) -> Emulator:
    def covered(range_nm: tuple[float, float]) -> int:
        return sum(range_nm[0] <= nm <= range_nm[1] for nm in asked)

    return VariSpecEmulator(range_nm=max(VARISPEC_RANGES_NM, key=covered))


def _coolled(keys: Mapping[str, Any], asked: Sequence[Any]) -> Emulator:
    letters = set("".join(channel or keys["channel"] or "" for channel in asked).upper())
    return CoolLEDEmulator(model="pE-300" if letters <= set("ABC") else "pE-4000")


def _zaber(keys: Mapping[str, Any], asked: Sequence[Any]) -> Emulator:
    return ZaberEmulator(motors={}, microstep_um=keys["um_per_unit"])


EMULATORS: dict[str, Callable[[Mapping[str, Any], Sequence[Any]], Emulator]] = {
    "asi": lambda keys, asked: MS2000Emulator(),
    "coolled-pe": _coolled,
    "grbl": lambda keys, asked: GRBLEmulator(),
    "led-ring": _led_ring,
    "prior": lambda keys, asked: ProScanEmulator(),
    "schott-kl2500": lambda keys, asked: KL2500Emulator(),
    "sutter-lambda": _lambda,
    "thorlabs-fw102c": _fw102c,
    "thorlabs-sc10": lambda keys, asked: SC10Emulator(),
    "varispec": _varispec,
    "zaber": _zaber,
}
"""By driver. Each builds the model that a device's settings imply, given the positions or channels that bands ask."""


def build_emulators(rig: RigFile) -> dict[str, Emulator]:
    """An emulator for each serial device, by its name. Devices on one port get the same one."""
    serial = {name: wiring for name, wiring in rig.devices.items() if wiring.section.driver in EMULATORS}
    keys = {name: wiring.settings.model_dump() for name, wiring in serial.items()}
    emulators: dict[str, Emulator] = {}
    for name, wiring in serial.items():
        if name not in emulators:
            sharing = [other for other in serial if keys[other]["port"] == keys[name]["port"]]
            asked: list[object] = [pose.axes[name] for pose in rig.spec.poses if name in pose.axes]
            asked += [band.channel for band in rig.spec.bands if band.light == name]
            together = {key: value for other in reversed(sharing) for key, value in keys[other].items()}
            emulator = EMULATORS[wiring.section.driver](together, asked)
            emulator.time_scale = float(rig.spec.simulation.realtime)
            emulators |= dict.fromkeys(sharing, emulator)
        if isinstance(emulator := emulators[name], ZaberEmulator):
            emulator.motors[str(keys[name]["device"])] = Motor(25_000, (0, 50_000))
    return emulators


@contextmanager
def served(
    rig: RigFile, emulators: Mapping[str, Emulator], server: Callable[[Emulator], AbstractContextManager[str]] = serve
) -> Iterator[dict[str, dict[str, Any]]]:
    """Serve the emulators, and yield the keys to change in each wheel, drive and light to reach no hardware."""
    with ExitStack() as stack:
        ports: dict[int, str] = {}
        changes: dict[str, dict[str, Any]] = {}
        for name, wiring in rig.devices.items():
            if emulator := emulators.get(name):
                if id(emulator) not in ports:
                    ports[id(emulator)] = stack.enter_context(server(emulator))
                # Where the emulator takes no time, there is nothing to settle.
                changes[name] = {"port": ports[id(emulator)]} | ({} if emulator.time_scale else {"settle_ms": 0})
            elif not (wiring.kind == "camera" or wiring.driver.simulated or wiring.driver.manual):
                driver, kind = wiring.section.driver, wiring.kind
                log.warning("The %s driver %s has no emulator, so a simulated %s stands in for it.", name, driver, kind)
                changes[name] = {"driver": SIMULATED}
        yield changes


@contextmanager
def emulated(rig: RigFile, bench: Bench) -> Iterator[RigFile]:
    """The rig with a simulated camera, and its serial devices on emulators that move the bench during the block."""
    emulators = build_emulators(rig)
    for name, emulator in emulators.items():
        if rig.devices[name].kind == "light":
            emulator.on_light = partial(_light, bench, rig, name, emulator)
        else:
            emulator.on_position = partial(bench.set_wheel, name=name)
        emulator.report()
    with served(rig, emulators) as changes:
        yield replace(rig.rewired({"camera": simulated_camera(rig), **changes}), rehearsed=True)


def _light(bench: Bench, rig: RigFile, name: str, emulator: Emulator, levels: Emission) -> None:
    """A CoolLED reports letters, but a band may name several together, an LED's wavelength, or no channel."""
    if isinstance(emulator, CoolLEDEmulator) and len(set(levels.values())) == 1:
        letters = {led: letter for letter, led in emulator.loaded.items()}
        for band in rig.spec.bands:
            channel = str(band.channel or rig.devices[name].settings.model_dump()["channel"])
            if band.light == name and set(letters.get(channel, channel.upper())) == set(levels):
                levels = {band.channel: max(levels.values())}
                break
    bench.set_light(levels, name)
