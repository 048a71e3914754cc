"""The lights as a run uses them: one at a time, for only as long as it must be, and timed."""

import logging
import math
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace

from bandrig.acquire.rig.poses import Beam
from bandrig.acquire.rig.spec import RigSpec
from bandrig.drivers.clock import Clock
from bandrig.drivers.errors import DeviceError
from bandrig.drivers.interfaces import LightSource
from bandrig.drivers.interrupts import uninterrupted
from bandrig.drivers.lights import STILL_ON

log = logging.getLogger(__name__)


class Lighting:
    """A rig's lights, which may be manual or absent. Any thread may darken them.

    Attributes:
        lock: Held while an automatic light is switched.
        cut: Whether the light was taken off from outside the run, which spoils the shot that it was lit for.
    """

    def __init__(self, lights: Mapping[str, LightSource], clock: Clock) -> None:
        self._lights, self._clock = lights, clock
        self.lock, self.cut = threading.RLock(), False
        self._said_still_on = False
        # One value, so that another thread always reads the whole of it. A rig with no light of its own is always lit.
        self._times = _Times(clock.now_s(), frozenset() if lights else frozenset({"light"}))

    @property
    def automatic(self) -> bool:
        """Whether the stage can be darkened without the operator."""
        return bool(self._lights) and not any(light.manual for light in self._lights.values())

    @property
    def is_lit(self) -> bool:
        """Whether light may be on the stage."""
        return bool(self._times.lit)

    @property
    def lit(self) -> frozenset[str]:
        """The names of the lights that may be on."""
        return self._times.lit

    @property
    def stuck(self) -> bool:
        """Whether an automatic light has failed to go off."""
        return self._said_still_on

    @property
    def lit_s(self) -> float:
        """For how long the stage has been lit since the rig was opened."""
        return self._times.at(self._clock.now_s()).stage_s

    @property
    def object_s(self) -> Mapping[str, float]:
        """For how long each light has fallen on objects, and not on the white or the target."""
        return self._times.at(self._clock.now_s()).object_s

    def count_for_object(self, on_object: bool) -> None:
        """Say whether an object lies on the stage from now on."""
        self._times = replace(self._times.at(self._clock.now_s()), on_object=on_object)

    def _mark(self, name: str, lit: bool) -> None:
        times = self._times.at(self._clock.now_s())
        self._times = replace(times, lit=times.lit | {name} if lit else times.lit - {name})

    def switch(self, beam: Beam | None) -> None:
        """Light this beam alone, or with None darken the stage. A manual lamp is switched through the operator."""
        self.cut = False
        for name, light in self._lights.items():
            if not (beam and beam.light == name) and (light.manual or name in self._times.lit):
                with nullcontext() if light.manual else self.lock:
                    light.off()
                    self._mark(name, False)
        if beam and (wanted := self._lights.get(beam.light)):
            with nullcontext() if wanted.manual else self.lock:
                self._mark(beam.light, True)
                wanted.on(beam.channel, beam.level_percent)

    def make_safe(self) -> None:
        """Darken each automatic light that may be lit, and say loudly if that cannot be confirmed."""
        failure = None
        with uninterrupted() if self.is_lit else nullcontext(), self.lock:
            for name in self._times.lit & self._lights.keys():
                try:
                    if not self._lights[name].manual:
                        self._lights[name].off()
                        self._mark(name, False)
                except Exception as error:
                    failure = error
            if failure and not self._said_still_on:
                log.critical("%s", STILL_ON)
            self._said_still_on = failure is not None
            if failure:
                raise DeviceError(f"{failure}\n{STILL_ON}") from failure

    @contextmanager
    def dark_on_error(self) -> Iterator[None]:
        """If the block raises, take the light off. A failure to do so does not hide what ended the block."""
        try:
            yield
        except BaseException as error:
            try:
                self.make_safe()
            except DeviceError as failure:
                if STILL_ON not in "".join([str(error), *getattr(error, "__notes__", ())]):
                    error.add_note(str(failure))
            raise

    @contextmanager
    def dark_afterwards(self) -> Iterator[None]:
        """However the block ends, take the light off. A manual lamp stays on, to spare the operator."""
        with self.dark_on_error():
            yield
        self.make_safe()


@dataclass(frozen=True)
class _Times:
    """The lit times up to `time_s`, and what has been lit since."""

    time_s: float
    lit: frozenset[str]
    on_object: bool = True
    stage_s: float = 0.0
    object_s: Mapping[str, float] = field(default_factory=dict)

    def at(self, now_s: float) -> "_Times":
        passed_s = (now_s - self.time_s) * bool(self.lit)
        added = {name: self.object_s.get(name, 0.0) + passed_s for name in self.lit if self.on_object}
        return replace(self, time_s=now_s, stage_s=self.stage_s + passed_s, object_s={**self.object_s, **added})


class Dose:
    """The light that one object has had, from each light, and what the rig file allows it."""

    def __init__(self, lighting: Lighting, spec: RigSpec, had_s: Mapping[str, float]) -> None:
        self._lighting, self._spec, self._offset_s = lighting, spec, dict(had_s)
        for name, lit_s in lighting.object_s.items():
            self._offset_s[name] = had_s.get(name, 0.0) - lit_s

    @property
    def by_light_s(self) -> dict[str, float]:
        """In all sittings so far."""
        return _added(self._offset_s, self._lighting.object_s)

    def left_s(self, light: str, kept_s: Mapping[str, float]) -> float:
        """How much more of a light the budgets allow, besides what is kept for other shots."""
        spent_s, section = _added(self.by_light_s, kept_s), self._spec.all_lights.get(light)
        own_s = ((section and section.budget_s) or math.inf) - spent_s.get(light, 0.0)
        return min(own_s, (self._spec.light_budget_s or math.inf) - sum(spent_s.values()))

    def overrun(self, more_s: Mapping[str, float]) -> tuple[str, float, float] | None:
        """A budget that so much more of each light would exceed: its key, its size, and what has been used of it."""
        had_s, lights = self.by_light_s, self._spec.all_lights
        for name in more_s.keys() & lights.keys():
            if had_s.get(name, 0.0) + more_s[name] > (budget_s := lights[name].budget_s or math.inf):
                return "light.budget_s" if name == "light" else f"lights.{name}.budget_s", budget_s, had_s.get(name, 0)
        if sum(_added(had_s, more_s).values()) > (budget_s := self._spec.light_budget_s or math.inf):
            return "light_budget_s", budget_s, sum(had_s.values())
        return None


def _added(one: Mapping[str, float], other: Mapping[str, float]) -> dict[str, float]:
    return {name: one.get(name, 0.0) + other.get(name, 0.0) for name in {**one, **other}}
