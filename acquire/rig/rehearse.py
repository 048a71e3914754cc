"""Rehearsal: a real rig file's own drivers, talking to emulators that move the simulated optics."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from bandrig.acquire.rig.file import SIMULATED, RigFile
from bandrig.acquire.rig.spec import Band, DeviceSection
from bandrig.drivers.registry import Kind
from bandrig.simulation.bench import Bench
from bandrig.simulation.emulators import (
    CoolLEDEmulator,
    Emulator,
    FW102CEmulator,
    KL2500Emulator,
    LambdaEmulator,
    SC10Emulator,
    VariSpecEmulator,
    serve,
)
from bandrig.simulation.instrument import Emission

log = logging.getLogger(__name__)

VARISPEC_RANGES_NM = ((400.0, 720.0), (650.0, 1100.0), (850.0, 1800.0), (1200.0, 2450.0))


def _fw102c(keys: Mapping[str, Any], bands: Sequence[Band]) -> Emulator:
    return FW102CEmulator(slots=keys["slots"] or (12 if any((band.slot or 0) > 6 for band in bands) else 6))


def _lambda(keys: Mapping[str, Any], bands: Sequence[Band]) -> Emulator:
    return LambdaEmulator(model=keys["model"] or "10-3", wheel=keys.get("wheel", "A"), shutter=keys.get("shutter", "A"))


def _varispec(keys: Mapping[str, Any], bands: Sequence[Band]) -> Emulator:
    def covered(range_nm: tuple[float, float]) -> int:
        return sum(range_nm[0] <= (band.tune_nm or 0) <= range_nm[1] for band in bands)

    return VariSpecEmulator(range_nm=max(VARISPEC_RANGES_NM, key=covered))


def _coolled(keys: Mapping[str, Any], bands: Sequence[Band]) -> Emulator:
    letters = set("".join(band.channel or keys["channel"] or "" for band in bands).upper())
    return CoolLEDEmulator(model="pE-300" if letters <= set("ABC") else "pE-4000")


EMULATORS: dict[str, Callable[[Mapping[str, Any], Sequence[Band]], Emulator]] = {
    "coolled-pe": _coolled,
    "schott-kl2500": lambda keys, bands: KL2500Emulator(),
    "sutter-lambda": _lambda,
    "thorlabs-fw102c": _fw102c,
    "thorlabs-sc10": lambda keys, bands: SC10Emulator(),
    "varispec": _varispec,
}
"""By driver. Each builds, from a device's settings and the bands, the model that the rig file implies."""


def build_emulators(rig: RigFile) -> dict[Kind, Emulator]:
    """An emulator for the light and the wheel, where they are serial. Two devices on one port get the same one."""
    keys: dict[Kind, dict[str, Any]] = {}
    for kind in ("light", "wheel"):
        if (found := rig.driver(kind)) and (driver := getattr(rig.spec, kind).driver) in EMULATORS:
            keys[kind] = found[1].model_dump() | {"driver": driver}
    emulators: dict[Kind, Emulator] = {}
    for kind, own in keys.items():
        if kind == "wheel" and own["port"] == keys.get("light", {}).get("port"):
            emulators[kind] = emulators["light"]
            continue
        partner = keys.get("wheel", {}) if own["port"] == keys.get("wheel", {}).get("port") else {}
        emulators[kind] = EMULATORS[own["driver"]](partner | own, rig.spec.bands)
        emulators[kind].time_scale = float(rig.spec.simulation.realtime)
    return emulators


@contextmanager
def served(
    rig: RigFile,
    emulators: Mapping[Kind, Emulator],
    server: Callable[[Emulator], AbstractContextManager[str]] = serve,
) -> Iterator[dict[Kind, dict[str, Any]]]:
    """Serve the emulators, and yield the keys to change in the rig's light and wheel so that no hardware is reached."""
    with ExitStack() as stack:
        ports: dict[int, str] = {}
        changes: dict[Kind, dict[str, Any]] = {}
        for kind in ("light", "wheel"):
            found = rig.driver(kind)
            if found and (emulator := emulators.get(kind)):
                if id(emulator) not in ports:
                    ports[id(emulator)] = stack.enter_context(server(emulator))
                # Where the emulator takes no time, there is nothing to settle.
                changes[kind] = {"port": ports[id(emulator)]} | ({} if emulator.time_scale else {"settle_ms": 0})
            elif found and not (found[0].simulated or found[0].manual):
                driver = getattr(rig.spec, kind).driver
                log.warning("The %s driver %s has no emulator, so a simulated %s stands in for it.", kind, driver, kind)
                changes[kind] = {"driver": SIMULATED}
        yield changes


@contextmanager
def emulated(rig: RigFile, bench: Bench) -> Iterator[RigFile]:
    """The rig with its serial devices pointed at emulators, which move the bench for as long as the block lasts."""
    emulators = build_emulators(rig)
    if wheel := emulators.get("wheel"):
        wheel.on_position = bench.set_wheel
        wheel.report()
    if light := emulators.get("light"):
        light.on_light = lambda levels: bench.set_light(_as_the_rig_names_it(levels, light, rig))
        light.report()
    with served(rig, emulators) as changes:
        sections: dict[str, DeviceSection] = {}
        for kind, keys in changes.items():
            old: DeviceSection = getattr(rig.spec, kind)
            sections[kind] = type(old)(**keys) if "driver" in keys else old.model_copy(update=keys)
        yield replace(rig, spec=rig.spec.model_copy(update=sections))


def _as_the_rig_names_it(levels: Emission, light: Emulator, rig: RigFile) -> Emission:
    """A CoolLED reports letters, but a band may name several together, an LED's wavelength, or no channel."""
    if not isinstance(light, CoolLEDEmulator) or len(set(levels.values())) != 1:
        return levels
    assert rig.spec.light is not None
    letters = {led: letter for letter, led in light.loaded.items()}
    for band in rig.spec.bands:
        name = str(band.channel or (rig.spec.light.model_extra or {}).get("channel"))
        if set(letters.get(name, name.upper())) == set(levels):
            return {band.channel: max(levels.values())}
    return levels
