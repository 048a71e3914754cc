"""The true state of the simulated optics. Devices, emulators and the operator change it, and the camera sees it."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bandrig.drivers.clock import Clock, VirtualClock
from bandrig.simulation.flaws import Flaws
from bandrig.simulation.instrument import Emission, Instrument
from bandrig.simulation.stage import Image, Stage, through_lens

HANDLING_S = 20.0
"""How long the simulated operator takes to change what is on the stage."""


class BenchClock(VirtualClock):
    """Simulated time. In real time it also follows the wall clock, and only the operator's handling is skipped."""

    def __init__(self, realtime: bool) -> None:
        super().__init__()
        self._wall = Clock() if realtime else None

    def now_s(self) -> float:
        return super().now_s() + (self._wall.now_s() if self._wall else 0.0)

    def sleep(self, duration_s: float) -> None:
        if self._wall:
            self._wall.sleep(duration_s)
        else:
            self.skip(duration_s)

    def skip(self, duration_s: float) -> None:
        """Let time pass without waiting."""
        super().sleep(duration_s)


@dataclass(frozen=True)
class View:
    """Everything that decides the picture, but for the lamp's level."""

    position: float | None
    emission: tuple[tuple[str | None, float], ...] = ()
    shown: str = "object"
    tile_position: int = 1
    capped: bool = False
    bumped_px: tuple[float, float] = (0.0, 0.0)


class Bench:
    """The simulated optics.

    Attributes:
        flaws: May be replaced at any time, to start or mend a fault.
        fired: How often each fault has struck, by its key in `Flaws`, so that a test can assert that it did.
    """

    def __init__(self, instrument: Instrument, stage: Stage, flaws: Flaws, realtime: bool = False) -> None:
        self.instrument, self.stage, self.flaws = instrument, stage, flaws
        self.clock = BenchClock(realtime)
        self.fired: Counter[str] = Counter()
        self.view = View(instrument.positions[0])
        self._lit_since_s: float | None = None
        self._drifting_since_s: float | None = None
        self._seen: tuple[View, Flaws, Image] | None = None
        self._position: float | None = self.view.position
        self._emission: Emission = {}

    def set_wheel(self, position: float | None) -> None:
        """Put this slot or wavelength in the beam. None is a wheel in mid-move."""
        self._position = position

    def set_light(self, emission: Emission) -> None:
        """Emit these channels at these levels in percent. An empty mapping is darkness."""
        self._emission = {channel: float(level) for channel, level in emission.items() if level > 0}
        if self._emission and self._lit_since_s is None:
            self._lit_since_s = self.clock.now_s()

    @property
    def position(self) -> float | None:
        """Where the wheel was last put."""
        return self._position

    @property
    def lit(self) -> bool:
        """Whether the lamp's light falls on the stage."""
        return bool(self._emission)

    @property
    def band(self) -> str | None:
        """The band that the wheel and the light are set for."""
        return self.instrument.band_at(self._position, self._emission)

    def show(self, shown: str, tile_position: int = 1) -> None:
        """Put the `object`, the `white` or the `target` on the stage."""
        if shown == "object" and self._drifting_since_s is None:
            self._drifting_since_s = self.clock.now_s()
        self.view = replace(self.view, shown=shown, tile_position=tile_position)
        self.clock.skip(HANDLING_S)

    def cap(self, capped: bool) -> None:
        """Cap or uncap the lens."""
        self.view = replace(self.view, capped=capped)

    def bump(self, shift_px: tuple[float, float]) -> None:
        """Move the object by (down, right) pixels."""
        down, right = self.view.bumped_px
        self.view = replace(self.view, bumped_px=(down + shift_px[0], right + shift_px[1]))

    def look(self) -> View:
        """The state that the camera sees now."""
        position, wrong = self._position, self.flaws.wrong_slot
        if wrong and wrong.band == self.band and (wrong.when == "always" or self.view.shown == "object"):
            position = wrong.slot
            self.fired["wrong_slot"] += 1
        dead = self.flaws.lamp_failure and self.fired["lamp_failure"]
        emission = () if dead else tuple(self._emission.items())
        return replace(self.view, position=None if position is None else float(position), emission=emission)

    def lamp_level(self, rng: np.random.Generator) -> float:
        """The lamp's output now, as a share of its nominal one."""
        flaws, now_s = self.flaws, self.clock.now_s()
        if not self.lit or self._lit_since_s is None:
            return 1.0
        if self.view.shown == "object" and self._drifting_since_s is None:
            self._drifting_since_s = now_s - HANDLING_S  # the white was measured before this rig was opened
        level = 1 - flaws.warm_up * math.exp((self._lit_since_s - now_s) / flaws.warm_up_s)
        if self._drifting_since_s is not None:
            level *= 1 + flaws.drift * (now_s - self._drifting_since_s) / HANDLING_S
        if flaws.flicker:
            level *= 1 + flaws.flicker * rng.standard_normal()
        return max(level, 0.0)

    def rate_e_per_ms(self, view: View) -> Image:
        """The electrons that each pixel collects in a millisecond."""
        if self._seen is None or self._seen[:2] != (view, self.flaws):
            self._seen = view, self.flaws, self._render(view)
        return self._seen[2]

    def _render(self, view: View) -> Image:
        flaws, emission = self.flaws, dict(view.emission)
        response = self.instrument.lamp_response(view.position, emission)
        if flaws.room_light:
            response = response + flaws.room_light * self.instrument.room_response(view.position)
        if view.capped or not response.any():
            return np.zeros(self.stage.shape, np.float32)
        image = self.stage.image(view.shown, response, flaws, view.tile_position)
        bumped_px = view.bumped_px if view.shown == "object" else (0.0, 0.0)
        return through_lens(image, flaws, self.instrument.band_at(view.position, emission), bumped_px, self.stage.seed)

    def truth(self) -> NDArray[np.float32]:
        """The (band, row, column) reflectance that a flawless capture of the object would give."""
        return np.stack([self.stage.image("object", shape, Flaws()) for shape in self.instrument.optics.shape])
