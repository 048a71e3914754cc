"""What the engine is asked to take, and what it tells a listener meanwhile."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from bandrig.acquire.rig.poses import Pose
from bandrig.analysis.frames.bayer import Site
from bandrig.drivers.interfaces import Frame

Shown = Literal["white", "object", "target", "trap", "clear"]
Subject = Shown | Literal["cap"]
"""What the camera is to see. `clear` is the bare light from below, and `cap` the capped lens."""

_TASKS = {
    "clear": "The bare light",
    "waiting": "Waiting for the next capture",
    "exposing": "Lighting the object until the next capture",
    "settling": "Waiting for the lamp to settle",
    "ripple": "Checking the lamp for ripple",
    "trap": "Light trap",
    "linearity": "Checking linearity",
    "target": "Registration target",
    "surveying": "Finding the focus and the way",
    "composing": "Merging planes and tiles",
    "comparing": "Checking that the object has not moved",
}


@dataclass(frozen=True)
class Shot:
    """Some frames of one subject in one pose.

    Attributes:
        exposure_ms: None leaves the camera's as it is.
        phase, band: What the events of its frames are to say. Without a phase it has none.
        stagger_ms: The period of the lamp's ripple, over which the frames are to be spread.
        gain_db: None is the camera's own, which it has again after any other.
        sites: Those to keep of a colour camera. Where one picture must stand for the shot, it is the first's.
    """

    subject: Subject
    pose: Pose
    exposure_ms: float | None = None
    frames: int = 1
    phase: str = ""
    band: str = ""
    gain_db: float | None = None
    sites: tuple[Site, ...] = ("green",)
    stagger_ms: float | None = None


@dataclass(frozen=True)
class Event:
    """One step of a phase, such as `metering`, `white` or `object`: `done` of `total` frames or seconds."""

    phase: str
    band: str
    done: int
    total: int
    frame: Frame | None = None

    @property
    def task(self) -> str:
        """What is going on, for a progress bar."""
        return _TASKS.get(self.phase, self.phase.capitalize()) + (f", band {self.band}" if self.band else "")


Listener = Callable[[Event], object]
"""Called on the thread of the run. Raising `Cancelled` from it stops the run, with the light off."""


def ignore(*anything: object) -> None:
    """The listener that does nothing."""
