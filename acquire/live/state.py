"""All that a front end shows of a live session, as one immutable value."""

import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from bandrig.acquire.capture.recipes import planned_frames
from bandrig.acquire.capture.references import ReferenceResult
from bandrig.acquire.capture.result import CaptureResult
from bandrig.acquire.engine.shots import Shown
from bandrig.acquire.rig.file import RigFile
from bandrig.acquire.store.records import BandReference
from bandrig.drivers.interfaces import CameraState, Frame
from bandrig.drivers.operator import Step

Lamp = Literal["off", "on", "unsure", "uncontrolled"]
Correction = Literal["stored", "own", "none"]
"""By the references that the session holds, by references taken with each object, or not at all."""

RESERVE_FACTOR = 1.5
"""A capture's light over its exposures alone: it is also lit while frames are read out, dropped or repeated."""


@dataclass(frozen=True)
class Picture:
    """A frame, with the band that it shows and the count at which it clips."""

    frame: Frame
    band: str
    full_scale: int


@dataclass(frozen=True)
class ObjectCapture:
    """The present object's file, the names of the bands in it, and its result once it is complete."""

    path: Path
    taken: tuple[str, ...]
    result: CaptureResult | None


@dataclass(frozen=True)
class LiveState:
    """A moment of a session.

    Attributes:
        camera: Its settings when the rig was opened, or None while the rig is not open.
        job: What is running, or nothing. One job runs at a time, and live view does not run beside it.
        progress: The job's task, the steps done and the steps in all.
        prompt: The step that the operator is being asked for.
        viewing: What live view looks at, or None while it is off.
        band: The index of live view's band.
        exposure_ms: Live view's exposure, as read back.
        lit_s: For how long the present object has been lit, live view included.
        off_in_s: How soon live view will take the light off.
        now_s: Seconds since 1970 by the rig's clock.
        misfit: Why the `references` cannot be used, or nothing.
        error: What ended the last job or live view.
        notice: What else the operator should know, such as why the light went off.
    """

    rig: RigFile
    camera: CameraState | None = None
    simulated: tuple[str, ...] = ()
    job: str = ""
    progress: tuple[str, int, int] | None = None
    prompt: Step | None = None
    viewing: Shown | None = None
    band: int = 0
    exposure_ms: float | None = None
    picture: Picture | None = None
    lamp: Lamp = "unsure"
    lit_s: float = 0.0
    off_in_s: float | None = None
    now_s: float = 0.0
    correction: Correction = "stored"
    references: ReferenceResult | None = None
    misfit: str = ""
    capture: ObjectCapture | None = None
    error: Exception | None = None
    notice: str = ""

    @property
    def busy(self) -> bool:
        """Whether a job or a prompt must end before anything else can begin."""
        return bool(self.job or self.prompt)

    @property
    def references_age_s(self) -> float:
        """How old the references are."""
        return max(self.now_s - self.references.record.time_s, 0.0) if self.references else 0.0

    @property
    def obstacle(self) -> str:
        """Why no new capture can begin, or nothing."""
        if self.camera is None:
            return "The rig is not connected."
        if self.correction != "stored":
            return ""
        if self.references is None:
            return "Take or load references first."
        most_h = self.rig.spec.references.max_age_h
        expired = self.references_age_s > most_h * 3600
        return self.misfit or (f"The references are over {most_h:g} h old. Take new ones." if expired else "")

    def capture_exposure_ms(self, band: int) -> float | None:
        """The exposure that a capture would give a band, whatever live view uses. None if it is yet to be metered."""
        reference = self._reference(band)
        return reference.exposure_ms if reference else self.rig.spec.bands[band].exposure_ms

    @property
    def viewing_allowance_s(self) -> float:
        """The lit time at which live view stops, so that enough of the light budget is left for the capture."""
        spec = self.rig.spec
        if spec.light_budget_s is None or (self.capture and self.capture.result):
            return spec.light_budget_s or float("inf")
        needed_s = 0.0
        for index, band in enumerate(spec.bands):
            if (exposure_ms := self.capture_exposure_ms(index)) is None:
                return spec.light_budget_s / 2
            needed_s += planned_frames(spec, band, self._reference(index)) * exposure_ms / 1000
        return spec.light_budget_s - RESERVE_FACTOR * needed_s

    def _reference(self, band: int) -> BandReference | None:
        if self.references is None or self.correction != "stored" or self.misfit:
            return None
        return self.references.record.bands[band]


class Board:
    """Where the device thread and the front end meet.

    Attributes:
        wake: Set when the front end has asked for anything.
        cancel: Set when it has asked for a stop.
        closing: Set when the session is to end.
    """

    def __init__(self, state: LiveState) -> None:
        self.state, self.lock = state, threading.RLock()
        self.wake, self.cancel, self.closing = threading.Event(), threading.Event(), threading.Event()

    @property
    def stopped(self) -> bool:
        """Whether what is running is to stop."""
        return self.cancel.is_set() or self.closing.is_set()

    def update(self, **changes: Any) -> None:
        """Replace some fields of the state."""
        with self.lock:
            self.state = replace(self.state, **changes)
