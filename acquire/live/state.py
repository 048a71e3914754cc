"""All that a front end shows of a live session, as one immutable value."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from bandrig.acquire.capture.recipes import planned_frames
from bandrig.acquire.capture.references import ReferenceResult
from bandrig.acquire.capture.result import CaptureResult
from bandrig.acquire.engine.shots import Shown
from bandrig.acquire.rig.file import RigFile
from bandrig.acquire.store.records import BandReference, BandResult
from bandrig.drivers.interfaces import CameraState, Frame
from bandrig.drivers.operator import Step

Lamp = Literal["off", "on", "unsure", "uncontrolled"]
Correction = Literal["stored", "own", "none"]
"""By the references that the session holds, by references taken with each object, or not at all."""

RESERVE_FACTOR = 1.5
"""A capture's light over its exposures alone: it is also lit while frames are read out, dropped or repeated."""


@dataclass(frozen=True)
class LiveFrame:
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
        watching: Whether that prompt has a live picture.
        judged: The bands' verdicts so far, from before the closing white until the capture is complete.
        setups: The name and pixel size of each set-up that can be chosen.
        viewing: What live view looks at, or None while it is off.
        band: The index of live view's band.
        exposure_ms: Live view's exposure, as read back.
        lit_by_light_s: For how long each light has lit the present object, live view included.
        off_in_s: How soon live view will take the light off.
        now_s: Seconds since 1970 by the rig's clock.
        misfit: Why the `references` cannot be used, or nothing.
        stack, area_mm: What the next capture is to cover, as `capture` takes them.
        driven_um: How far each drive has been stepped from where the session found it.
        estimate: What the running capture is going to cost.
        error: What ended the last job or live view.
        notice: What else the operator should know, such as why the light went off.
    """

    rig: RigFile
    camera: CameraState | None = None
    simulated: tuple[str, ...] = ()
    job: str = ""
    progress: tuple[str, int, int] | None = None
    prompt: Step | None = None
    watching: bool = False
    judged: tuple[BandResult, ...] = ()
    setups: tuple[tuple[str, float | None], ...] = ()
    viewing: Shown | None = None
    band: int = 0
    exposure_ms: float | None = None
    picture: LiveFrame | None = None
    lamp: Lamp = "unsure"
    lit_by_light_s: Mapping[str, float] = field(default_factory=dict)
    off_in_s: float | None = None
    now_s: float = 0.0
    correction: Correction = "stored"
    references: ReferenceResult | None = None
    misfit: str = ""
    capture: ObjectCapture | None = None
    stack: str | None = None
    area_mm: str | None = None
    driven_um: Mapping[str, float] = field(default_factory=dict)
    estimate: str = ""
    error: Exception | None = None
    notice: str = ""

    @property
    def busy(self) -> bool:
        """Whether a job or a prompt must end before anything else can begin."""
        return bool(self.job or self.prompt)

    @property
    def live(self) -> bool:
        """Whether the picture is being renewed for the operator."""
        return self.watching if self.prompt else self.viewing is not None

    @property
    def lit_s(self) -> float:
        """For how long the present object has been lit in all."""
        return sum(self.lit_by_light_s.values())

    @property
    def verdicts(self) -> tuple[BandResult, ...]:
        """Those of the present object's bands, final or so far."""
        return self.judged or (self.capture.result.bands if self.capture and self.capture.result else ())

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
        if self.references.verdict == "fail":
            return "The references have failed. Mend the cause, and take new ones."
        most_h = self.rig.spec.references.max_age_h
        expired = self.references_age_s > most_h * 3600
        return self.misfit or (f"The references are over {most_h:g} h old. Take new ones." if expired else "")

    def capture_exposure_ms(self, band: int) -> float | None:
        """The exposure that a capture would give a band, whatever live view uses. None if it is yet to be metered."""
        reference = self._reference(band)
        return reference.exposure_ms if reference else self.rig.spec.bands[band].exposure_ms

    def viewing_left_s(self, light: str) -> tuple[float, str, float]:
        """How much more of a light live view may use, so that enough of each budget is left for the capture.

        Also the key of the budget that sets that, and its size.
        """
        spec, section = self.rig.spec, self.rig.spec.all_lights.get(light)
        own_key = "light.budget_s" if light == "light" else f"lights.{light}.budget_s"
        budgets = [("light_budget_s", spec.light_budget_s, None), (own_key, section and section.budget_s, light)]
        left = [
            (
                budget_s
                - self._kept_s(budget_s, only)
                - self.lit_by_light_s.get(only or "", 0 if only else self.lit_s),
                key,
                budget_s,
            )
            for key, budget_s, only in budgets
            if budget_s
        ]
        return min(left, default=(math.inf, "", math.inf))

    def _kept_s(self, budget_s: float, light: str | None) -> float:
        """What the capture needs of one light, or of all. Half of the budget is kept while that is unknown."""
        spec, needed_s = self.rig.spec, 0.0
        for index, band in enumerate(() if self.verdicts else spec.bands):
            if light in (None, band.light):
                if (exposure_ms := self.capture_exposure_ms(index)) is None:
                    return budget_s / 2
                needed_s += planned_frames(spec, band, self._reference(index)) * exposure_ms / 1000
        return RESERVE_FACTOR * needed_s

    def _reference(self, band: int) -> BandReference | None:
        if self.references is None or self.correction != "stored" or self.misfit:
            return None
        if self.rig.spec.bands[band].kind != "reflectance":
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
