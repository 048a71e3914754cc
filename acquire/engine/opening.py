"""Opening a rig, with all that keeps its light safe."""

import logging
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import get_args

from bandrig.acquire.engine.engine import PATIENCE_S, Engine
from bandrig.acquire.engine.guard import guarding
from bandrig.acquire.engine.shots import ignore
from bandrig.acquire.engine.suspension import dark_when_suspended
from bandrig.acquire.rig.devices import Opened, open_devices
from bandrig.acquire.rig.file import RigFile, RigLike, load_rig
from bandrig.acquire.rig.simulated import build_bench
from bandrig.acquire.rig.spec import SIMULATED
from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Camera, Context, Device
from bandrig.drivers.interrupts import endings_as_interrupts
from bandrig.drivers.operator import Action, Operator, TerminalOperator
from bandrig.drivers.replay import Playback, ReplaySettings
from bandrig.drivers.waiting import DeviceThread
from bandrig.simulation.bench import Bench
from bandrig.simulation.devices import SimulatedOperator

log = logging.getLogger(__name__)


@contextmanager
def open_rig(
    rig: RigLike | Engine,
    *,
    operator: Operator | None = None,
    rehearse: bool = False,
    clock: Clock | None = None,
    transcript: Callable[[str], object] | None = None,
    on_open: Opened = ignore,
) -> Iterator[Engine]:
    """Open every device, and report all failures together. The light is off on entry and on every exit.

    Args:
        rig: A rig file, its path or a shipped rig's name. A rig that is open already is passed through, and stays open.
        operator: Who is asked for manual steps. By default the terminal, or on a simulated rig a simulated operator.
        rehearse: Talk to emulators and a simulated camera, whatever devices the file names.
        clock: What the drivers wait by, and the run too unless the camera is simulated. By default real time.
        transcript: Called with a line for each exchange of bytes with a device.
        on_open: Called with each device's name as it is opened, and with it or its failure, even if another has failed.
    """
    if isinstance(rig, Engine):
        with rig.lighting.dark_afterwards():
            yield rig
        return
    file = wired = load_rig(rig)
    bench, scene_notes = build_bench(file) if rehearse or file.spec.camera.driver == SIMULATED else (None, [])
    for note in scene_notes:
        log.warning("%s", note)
    attended = bool(operator or bench or (sys.stdin and sys.stdin.isatty()))
    context = Context(_operator(operator, bench, rehearse), clock or Clock(), file.folder, transcript)
    with endings_as_interrupts(), ExitStack() as stack:
        if bench is None and isinstance(settings := file.devices["camera"].settings, ReplaySettings):
            playback = stack.enter_context(closing(Playback(file.folder / settings.file)))
            context.operator, context.clock, attended = playback, playback, playback.rig["attended"]
            scene_notes = [f"This is a replay of the frames in {settings.file}, and no new capture."]
            # What the rig had learnt by then, in a copy, so that one replay teaches the next nothing.
            kept = Path(stack.enter_context(tempfile.TemporaryDirectory()), "kept.yaml")
            kept.write_text(playback.rig["kept"], encoding="utf-8")
            file = replace(file.changed(setup={"kept": kept}), text=file.text)
        elif rehearse and bench:
            from bandrig.acquire.rig.rehearse import emulated

            wired = stack.enter_context(emulated(file, bench))
        else:
            stack.enter_context(guarding(file))
        camera_thread = DeviceThread("camera")
        stack.callback(camera_thread.close)
        devices = open_devices(wired, context, bench, camera_thread, stack, on_open)
        simulated = tuple(name for name in reversed(devices) if rehearse or devices[name].simulated)
        file = _as_its_camera_is(file, devices["camera"], camera_thread)
        clock, notes = bench.clock if bench else context.clock, [*file.notes, *scene_notes]
        engine = Engine(file, devices, camera_thread, context.operator, clock, simulated, attended, bench, notes)
        with dark_when_suspended(engine.lighting), engine.lighting.dark_afterwards():
            yield engine


def _as_its_camera_is(file: RigFile, camera: Device, thread: DeviceThread) -> RigFile:
    """A camera that states its Bayer pattern is a colour camera, whether or not the rig file says so."""
    assert isinstance(camera, Camera)
    section, stated = file.spec.camera, thread.call(camera.state, PATIENCE_S).bayer
    if stated and section.bayer not in (None, stated):
        raise SettingError(f"{file.source}: camera.bayer is {section.bayer}, but the camera says {stated}. Remove it.")
    if section.sensitivities and not (stated or section.bayer):
        raise SettingError(f"{file.source}: the camera states no Bayer pattern for its `sensitivities`. Give `bayer`.")
    return file.changed(camera={"bayer": stated}) if stated and not section.colour else file


def _operator(given: Operator | None, bench: Bench | None, rehearse: bool) -> Operator:
    if bench is None:
        return given or TerminalOperator()
    if given:
        return SimulatedOperator(bench, given, get_args(Action))
    # A manual device under a simulated camera is a real one, so a real person must work it.
    return SimulatedOperator(bench, TerminalOperator(), () if rehearse else ("wheel", "move", "light_on", "light_off"))
