"""Opening a rig file's devices."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.lighting import STILL_ON, Lighting
from bandrig.acquire.rig.file import KINDS, SIMULATED, RigFile, RigLike, load_rig
from bandrig.acquire.rig.simulated import build_bench, camera_settings
from bandrig.acquire.rig.spec import Band
from bandrig.analysis.errors import InputError
from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Camera, CameraState, Context, Device, FilterWheel, LightSource
from bandrig.drivers.interrupts import endings_as_interrupts, uninterrupted
from bandrig.drivers.operator import Action, Operator, Step, TerminalOperator
from bandrig.drivers.registry import Kind
from bandrig.simulation.bench import Bench
from bandrig.simulation.camera import SimulatedCamera
from bandrig.simulation.devices import SimulatedOperator
from bandrig.simulation.followers import FollowedLight, FollowedWheel

log = logging.getLogger(__name__)

Shown = Literal["white", "object", "target"]
Opened = Callable[[Kind, Device | DeviceError], object]

_PLACE: dict[Shown, str] = {
    "white": "Place the white tile so that it fills the field, at the height of the object's surface.",
    "object": "Place the object.",
    "target": "Place the registration target, in focus.",
}


@dataclass
class Rig:
    """A rig whose devices are open.

    Attributes:
        simulated: The kinds of device that are simulated or emulated.
        attended: Whether someone is there to carry out the operator's steps.
        bench: The simulated optics, for tests. The capture run never looks at it.
        notes: What the user should know about the rig's curves and scene.
        shown: What the operator last placed. It starts as the object, the one thing that light can harm.
        shown_unsure: Whether something else may be there, as after a cancelled prompt. The next `place` then asks.
        unsettled_frames: How many more frames may still have the exposure before the last change.
        exposure_lags: Whether the camera has been seen to apply an exposure late.
    """

    file: RigFile
    camera: Camera
    wheel: FilterWheel | None
    light: LightSource | None
    operator: Operator
    clock: Clock
    lighting: Lighting
    simulated: tuple[str, ...] = ()
    attended: bool = True
    bench: Bench | None = None
    notes: list[str] = field(default_factory=list)
    shown: Shown = "object"
    shown_unsure: bool = False
    unsettled_frames: int = 0
    exposure_lags: bool = False

    def __post_init__(self) -> None:
        self._epoch_s = time.time() - self.clock.now_s()
        self._lit_elsewhere_s = self._lit_at_swap_s = 0.0

    @property
    def object_lit_s(self) -> float:
        """For how long objects, and not the white or the target, have been lit since the rig was opened."""
        return (self.lighting.lit_s if self.shown == "object" else self._lit_at_swap_s) - self._lit_elsewhere_s

    def now_s(self) -> float:
        """Seconds since 1970 by the rig's clock."""
        return self._epoch_s + self.clock.now_s()

    def camera_state(self) -> CameraState:
        """The camera's settings, with the rig file's `saturation_counts` as full scale if that is lower."""
        state = self.camera.state()
        return replace(state, full_scale=min(state.full_scale, self.file.spec.metering.saturation_counts or 1 << 32))

    def describe(self) -> dict[str, dict[str, str]]:
        """Each device's identity and settings as read back."""
        return {kind: device.describe() for kind in KINDS if (device := getattr(self, kind))}

    def place(self, shown: Shown, position: int = 1) -> None:
        """Have the operator put something on the stage, unless it is there. `position` counts the tile's places."""
        if position > 1:
            self.operator.request(
                Step(shown, f"Shift or turn the white tile a little (position {position}).", position)
            )
        elif shown != self.shown or self.shown_unsure:
            self.shown_unsure = True
            self.operator.request(Step(shown, _PLACE[shown]))
        if self.shown == "object":
            self._lit_at_swap_s = self.lighting.lit_s
        elif shown == "object":
            self._lit_elsewhere_s += self.lighting.lit_s - self._lit_at_swap_s
        self.shown, self.shown_unsure = shown, False

    def select(self, band: Band) -> None:
        """Put a band's filter in the beam."""
        if self.wheel and band.position is not None:
            self.wheel.move(band.position)

    def truth(self) -> NDArray[np.float32]:
        """On a simulated rig, the (band, row, column) reflectance that a flawless capture would give."""
        if self.bench is None:
            raise InputError(f"{self.file.source} has a real camera, and only a simulated one has a known truth.")
        return self.bench.truth()


@contextmanager
def open_rig(
    rig: RigLike | Rig,
    *,
    operator: Operator | None = None,
    rehearse: bool = False,
    transcript: Callable[[str], object] | None = None,
    on_open: Opened = lambda kind, outcome: None,
) -> Iterator[Rig]:
    """Open every device, and report all failures together. The light is off on entry and on every exit.

    Args:
        rig: A rig file, its path or a shipped rig's name. A rig that is open already is passed through, and stays open.
        operator: Who is asked for manual steps. By default the terminal, or on a simulated rig a simulated operator.
        rehearse: Talk to emulators and a simulated camera, whatever devices the file names.
        transcript: Called with a line for each exchange of bytes with a device.
        on_open: Called with each device as it is opened, or with its failure, even if another has failed.
    """
    if isinstance(rig, Rig):
        with rig.lighting.dark_afterwards():
            yield rig
        return
    file = load_rig(rig)
    notes = list(file.notes)
    bench = None
    if rehearse or file.spec.camera.driver == SIMULATED:
        bench, scene_notes = build_bench(file)
        notes += scene_notes
        for note in scene_notes:
            log.warning("%s", note)
    attended = bool(operator or bench or (sys.stdin and sys.stdin.isatty()))
    operator = _operator(operator, bench, rehearse)

    with endings_as_interrupts(), ExitStack() as stack:
        wired = file
        if rehearse and bench:
            from bandrig.acquire.rig.rehearse import emulated

            wired = stack.enter_context(emulated(file, bench))
        context = Context(operator, Clock(), file.folder, transcript)
        stack.callback(_guarded, context.close)
        devices = _open_devices(wired, context, bench, stack, not rehearse, on_open)
        clock = bench.clock if bench else context.clock
        lighting = Lighting(devices.get("light"), clock)
        simulated = tuple(kind for kind in reversed(KINDS) if kind in devices and (rehearse or devices[kind].simulated))
        parts = devices["camera"], devices.get("wheel"), devices.get("light"), operator, clock, lighting
        with lighting.dark_afterwards():
            yield Rig(file, *parts, simulated, attended, bench, notes)


def _operator(given: Operator | None, bench: Bench | None, rehearse: bool) -> Operator:
    if bench is None:
        return given or TerminalOperator()
    if given:
        return SimulatedOperator(bench, given, get_args(Action))
    # A manual wheel or lamp under a simulated camera is a real one, so a real person must work it.
    return SimulatedOperator(bench, TerminalOperator(), () if rehearse else ("wheel", "light_on", "light_off"))


def _open_devices(
    file: RigFile, context: Context, bench: Bench | None, stack: ExitStack, follow: bool, on_open: Opened
) -> dict[Kind, Any]:
    devices: dict[Kind, Any] = {}
    failures: list[DeviceError] = []
    for kind in KINDS:
        if (found := file.driver(kind)) is None:
            continue
        driver: Any = found[0]
        try:
            if bench and kind == "camera":
                device: Device = SimulatedCamera(bench, camera_settings(file))
            elif getattr(file.spec, kind).driver == SIMULATED:
                device = driver(bench, found[1])
            else:
                device = driver.open(found[1], context)
            stack.callback(_close, device)
            _check_bands(device, file)
        except DeviceError as error:
            failures.append(error)
            on_open(kind, error)
            continue
        if bench and follow and not device.simulated and isinstance(device, FilterWheel):
            device = FollowedWheel(device, bench)
        elif bench and follow and not device.simulated and isinstance(device, LightSource):
            device = FollowedLight(device, bench)
        devices[kind] = device
        on_open(kind, device)
    if failures:
        error_type = SettingError if all(isinstance(each, SettingError) for each in failures) else DeviceError
        raise error_type("\n".join(dict.fromkeys(map(str, failures)))) from failures[0]
    return devices


def _check_bands(device: Device, file: RigFile) -> None:
    for number, band in enumerate(file.spec.bands, 1):
        try:
            if isinstance(device, FilterWheel) and band.position is not None:
                device.check(band.position)
            elif isinstance(device, LightSource):
                device.check(band.channel, band.level_percent)
        except SettingError as error:
            raise SettingError(f"{file.source}: bands[{number}] ({band.name}): {error}") from error


def _close(device: Device) -> None:
    # The light may have been switched directly, and not through `Lighting`.
    if isinstance(device, LightSource) and not device.manual:
        _guarded(device.off, STILL_ON)
    _guarded(device.close)


def _guarded(step: Callable[[], object], warning: str = "") -> None:
    """One step of teardown, which must not keep the next from running."""
    with uninterrupted():
        try:
            step()
        except Exception as error:
            log.log(logging.CRITICAL if warning else logging.WARNING, "%s %s", error, warning)
