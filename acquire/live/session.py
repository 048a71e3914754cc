"""A sitting at the rig, for a front end that must never wait for a device."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from traceback import format_exception_only
from typing import Any, Self

from bandrig.acquire.capture.references import ReferenceResult
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.shots import Shown
from bandrig.acquire.engine.suspension import dark_when_suspended
from bandrig.acquire.live import driving, jobs
from bandrig.acquire.live.state import Board, Correction, LiveState
from bandrig.acquire.live.station import Station
from bandrig.acquire.live.viewfinder import Viewfinder
from bandrig.acquire.live.watching import watch_prompt
from bandrig.acquire.rig.file import RigLike, load_rig
from bandrig.acquire.rig.setups import setups_of, store_setup, with_setup
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.drivers.errors import Cancelled, DeviceError
from bandrig.drivers.lights import STILL_ON
from bandrig.drivers.operator import Step

IDLE_S = 60.0
REST_S = 0.2
LEAST_CARRIED_S = 0.1


class LiveSession:
    """Owns the rig on a thread of its own, for the length of a `with` block.

    Every method but `close` returns at once, and `state` tells what came of it. While `state.busy`, only `confirm`,
    `stop` and `close` have any effect.

    Args:
        rig: A rig file, its path or a shipped rig's name. A path is read again on each `reconnect`.
        folder: Where cubes and references are written, each under a new name.
        references: Stored references to start with.
        idle_s: For how long live view stays lit without being used.
        rehearse: Talk to emulators and a simulated camera, whatever devices the file names.
        setup: The name of the set-up to start with.
        report: Called on the device thread with the path of each complete cube.
    """

    def __init__(
        self,
        rig: RigLike,
        folder: PathLike = ".",
        *,
        references: PathLike | None = None,
        idle_s: float = IDLE_S,
        rehearse: bool = False,
        setup: str | None = None,
        report: Callable[[Path], object] | None = None,
    ) -> None:
        if not 0 < idle_s < math.inf:
            raise InputError(f"The idle time must be a positive number of seconds, not {idle_s:g}.")
        self.folder = Path(folder).absolute()
        self._source, self._idle_s, self._report = rig, idle_s, report
        self._file = load_rig(rig)
        self._board = Board(LiveState(with_setup(self._file, setup), job="Connecting", setups=setups_of(self._file)))
        self._references_by_setup: dict[str, ReferenceResult | None] = {}
        self._station = Station(self._board, rehearse)
        self._viewfinder = Viewfinder(self._station, idle_s)
        self._station.prompts.watch = partial(watch_prompt, self._station, self._viewfinder, driving.OverlapGuide())
        self._job: Callable[[], object] | None = self._connect
        self._darken_at_s = 0.0
        self._lit_when_captured_s: dict[str, float] = {}
        self._thread = threading.Thread(target=self._run, name="bandrig-devices")
        self._signals = ExitStack()
        if references is not None:
            jobs.load_references(self._station, Path(references))

    def __enter__(self) -> Self:
        self._signals.enter_context(dark_when_suspended())
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._signals:
            self.close()

    @property
    def state(self) -> LiveState:
        """How things stand now."""
        # The lamp and its time must be right even while the device thread waits for a long exposure or a wheel.
        self._station.publish(unless_within_s=REST_S)
        return self._board.state

    @property
    def rig(self) -> Engine:
        """The open rig. Its devices belong to the session's thread."""
        return self._station.rig

    def view(self, shown: Shown | None = "object") -> None:
        """Start live view of the object or the white tile, or with None end it. At a prompt, it shows what is there."""
        with self._board.lock:
            if self.state.prompt:
                self._board.update(watching=shown is not None, notice="")
        self._ask(viewing=shown, error=None, notice="")

    def select_band(self, band: int) -> None:
        """Choose live view's band by its index."""
        bands = self.state.rig.spec.bands
        self._ask(band=band % len(bands), exposure_ms=self._viewfinder.chosen_ms.get(bands[band % len(bands)].name))

    def set_exposure(self, exposure_ms: float | None) -> None:
        """Choose an exposure for live view alone, in this band. None has it metered on what the camera sees."""
        with self._board.lock:
            self._viewfinder.chosen_ms[self.state.rig.spec.bands[self.state.band].name] = exposure_ms
            self._ask(exposure_ms=exposure_ms)

    def match_exposure(self) -> None:
        """Give live view the exposure that a capture would use."""
        self._viewfinder.chosen_ms.pop(self.state.rig.spec.bands[self.state.band].name, None)
        self._ask(exposure_ms=None)

    def stay_lit(self) -> None:
        """Say that live view is being used, so that its idle time starts again."""
        self._viewfinder.stay_lit()

    def set_correction(self, correction: Correction) -> None:
        """Choose which references the next capture gets."""
        self._ask(correction=correction)

    def choose_setup(self, name: str) -> None:
        """Go over to another of the rig file's set-ups, with the references that were last held or stored for it."""
        self._start("Changing the set-up", partial(self._choose_setup, name))

    def store_setup(self, name: str, pixel_size_um: float) -> None:
        """Write a set-up's pixel size into the rig file, and go over to that set-up. A new name adds one."""
        self._start("Storing the pixel size", partial(self._store_setup, name, pixel_size_um))

    def set_extent(self, stack: str | None, area_mm: str | None) -> None:
        """Choose the next capture's planes and area, in the words of `--stack` and `--area-mm`."""
        self._ask(stack=stack, area_mm=area_mm)

    def step_drive(self, name: str, step_um: float) -> None:
        """Move the motorised `focus`, `x` or `y`, and leave it there."""
        self._drive("Moving", lambda: driving.step_drive(self.rig, self._board, name, step_um))

    def autofocus(self) -> None:
        """Bring live view's band into focus."""
        self._drive("Focusing", lambda: driving.autofocus(self.rig, self._board, jobs.listener_for(self._station)))

    def _drive(self, name: str, job: Callable[[], object]) -> None:
        viewing = self.state.viewing

        def then_view_again() -> None:
            job()
            with self._board.lock:
                self._board.update(viewing=None if self._board.stopped else viewing)

        self._start(name, then_view_again)

    def take_references(self) -> None:
        """Take and store references for the objects to come. The operator is asked for what they need."""
        self._start("Taking references", self._take_references)

    def load_references(self, path: PathLike) -> None:
        """Use stored references for the objects to come."""
        self._start("Loading references", partial(jobs.load_references, self._station, Path(path)))

    def capture(self, object_id: str = "", operator: str = "", notes: str = "") -> None:
        """Capture the present object into a new file, which is named after it."""
        job = partial(jobs.capture_anew, self._station, self.folder, object_id, operator, notes)
        self._start("Capturing", partial(self._capture, job))

    def resume(self, retake: Sequence[str] = ()) -> None:
        """Finish the present object's capture, and take the bands named in `retake` again."""
        self._start("Capturing", partial(self._capture, partial(jobs.capture_more, self._station, retake)))

    def next_object(self) -> None:
        """Leave the present object's file as it is, and count the lit time anew."""
        self._start("Changing the object", self._next_object)

    def reconnect(self) -> None:
        """Read the rig file and open its devices again. The object, its capture and its lit time stay."""
        self._start("Connecting", self._reconnect)

    def confirm(self, step: Step) -> None:
        """Say that the prompt `step` has been carried out."""
        self._station.prompts.confirm(step)

    def stop(self) -> None:
        """Cancel the prompt, the job and live view, and take the light off."""
        with self._board.lock:
            self._board.update(viewing=None)
            self._board.cancel.set()
        self._board.wake.set()

    def close(self) -> None:
        """Stop, and wait until the light is off and the devices are closed. No prompt is waited for."""
        self._board.closing.set()
        self.stop()
        if self._thread.is_alive():
            self._thread.join()

    def _ask(self, **changes: Any) -> None:
        with self._board.lock:
            if not self.state.busy:
                self._board.update(**changes)
            self.stay_lit()
            self._board.wake.set()

    def _start(self, name: str, job: Callable[[], object]) -> None:
        with self._board.lock:
            if not self.state.busy:
                self._job = job
                self._board.cancel.clear()
                self._ask(job=name, viewing=None, error=None, notice="")

    def _run(self) -> None:
        board = self._board
        try:
            while not board.closing.is_set():
                with board.lock:
                    job, self._job = self._job, None
                    board.wake.clear()
                    if job is None:
                        board.cancel.clear()
                if job or self.state.viewing:
                    self._work(job)
                else:
                    self._attempt(self._rest)
        finally:
            self._disconnect()

    def _work(self, job: Callable[[], object] | None) -> None:
        self._attempt(job or self._viewfinder.run)
        self._attempt(partial(self._station.darken, by_hand=False))
        self._darken_at_s = 0.0
        if self.state.viewing != "white":
            self._station.doubt_stage()
        self._board.update(off_in_s=None, **({"job": "", "progress": None} if job else {}))

    def _attempt(self, work: Callable[[], object]) -> None:
        """Whatever stops the work ends live view, and never the session."""
        try:
            work()
        except Cancelled as stop:
            self._board.update(viewing=None)
            if notes := getattr(stop, "__notes__", ()):
                self._board.update(notice=" ".join(["Stopped.", *notes]))
        except Exception as error:
            # A further failure to take the light off must not hide what went wrong first.
            repeated = all(STILL_ON in "".join(format_exception_only(each)) for each in (self.state.error, error))
            self._board.update(viewing=None, **({} if repeated else {"error": error}))

    def _rest(self) -> None:
        # A lamp that the operator has left on, or that would not go off, is tried again after the idle time.
        if time.monotonic() >= self._darken_at_s:
            try:
                self._station.darken(by_hand=True)
            finally:
                self._darken_at_s = time.monotonic() + self._idle_s
        if not self._board.wake.wait(REST_S):
            self._station.pass_time()

    def _connect(self) -> None:
        self._station.connect()
        if references := self.state.references:
            jobs.hold_references(self._station, references)

    def _disconnect(self) -> None:
        # A light that cannot be confirmed off has been logged, and shows in the state.
        with suppress(DeviceError):
            self._station.disconnect()

    def _reconnect(self) -> None:
        file, name = load_rig(self._source), self.state.rig.spec.setup.name
        # A set-up that was chosen here stays, unless the file now names another.
        chosen = name in file.spec.setups and file.spec.setup.name == self._file.spec.setup.name
        self._file, file = file, with_setup(file, name if chosen else None)
        self._disconnect()
        band = min(self.state.band, len(file.spec.bands) - 1)
        self._board.update(rig=file, setups=setups_of(self._file), band=band, misfit="The rig is not connected.")
        self._connect()

    def _choose_setup(self, name: str) -> None:
        state, file = self.state, with_setup(self._file, name)
        if state.capture:
            raise InputError("This object's capture belongs to the present set-up. Press Next object first.")
        self._references_by_setup[state.rig.spec.setup.name] = state.references
        if self._station.opened:
            self._station.opened.file = file
        self._board.update(rig=file, setups=setups_of(self._file), references=None, misfit="", exposure_ms=None)
        self._viewfinder.chosen_ms.clear()
        if references := self._references_by_setup.get(name) or jobs.find_references(self._station, self.folder):
            jobs.hold_references(self._station, references)

    def _store_setup(self, name: str, pixel_size_um: float) -> None:
        self._file = store_setup(self._file, name, pixel_size_um, self.folder)
        copied, self._source = self._file.source != self.state.rig.source, self._file.source
        self._choose_setup(name)
        notice = f"A pixel is {pixel_size_um:.4g} µm at this set-up. That is stored in {self._source}."
        self._board.update(notice=notice + " From now on, start bandrig with that rig file." * copied)

    def _take_references(self) -> None:
        jobs.take_references(self._station, self.folder)
        self._viewfinder.chosen_ms.clear()
        self._board.update(exposure_ms=None, picture=None)

    def _capture(self, job: Callable[[], object]) -> None:
        with driving.showing_estimate(self._board):
            job()
        made = self.state.capture
        assert made is not None
        try:
            self._station.darken(by_hand=True)
        finally:
            self._lit_when_captured_s = self._station.lit_by_light_s
            if self._report:
                self._board.update(progress=("Writing the report", 0, 0))
                self._report(made.path)

    def _next_object(self) -> None:
        # A cube that passed needs no second look, so live view since then was most likely of the next object.
        passed = (made := self.state.capture) and made.result and made.result.verdict == "pass"
        lit_s, before_s = self._station.lit_by_light_s if passed else {}, self._lit_when_captured_s
        since = {name: each_s - before_s.get(name, 0.0) for name, each_s in lit_s.items()}
        since_s = sum(since.values())
        if self._station.opened is None or not self.rig.lights or since_s < LEAST_CARRIED_S:
            since = {}
        else:
            self._board.update(notice=f"The {since_s:.1f} s of light since the last capture count for this object.")
        self._station.new_object(since)
        self._viewfinder.chosen_ms.clear()
        self._board.update(capture=None, judged=(), picture=None, exposure_ms=None)
