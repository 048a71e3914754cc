"""The true state of the simulated optics. Devices, emulators and the operator change it, and the camera sees it."""

import math
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.bayer import SITES, Pattern, Site, site_corner
from bandrig.analysis.spectral.optics import GLOW_PER_NM
from bandrig.drivers.clock import Clock, VirtualClock
from bandrig.simulation.flaws import Flaws
from bandrig.simulation.instrument import Emission, Instrument, LampKey
from bandrig.simulation.materials import Material, Values, glow_rate, seen_as
from bandrig.simulation.stage import Image, Stage, blurred, through_lens
from bandrig.simulation.viewing import IN_FOCUS, Viewpoint, part_of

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
    """Everything that decides the picture, but for how the lamps change with time."""

    positions: tuple[tuple[str, float | None], ...] = ()
    emission: tuple[tuple[LampKey, float], ...] = ()
    shown: str = "object"
    tile_position: int = 1
    capped: bool = False
    bumped_px: tuple[float, float] = (0.0, 0.0)
    aged_s: float = field(default=0.0, repr=False)


class Bench:
    """The simulated optics.

    Attributes:
        flaws: May be replaced at any time, to start or mend a fault.
        bayer: The pattern of a colour sensor, which has four pixels for each of the stage's.
        positions: Where each axis really stands.
        emission: The level in percent of each lamp that is lit.
        materials: Those of the scene that glow or fade, by their indices.
        fired: How often each fault has struck, by its key in `Flaws`, so that a test can assert that it did.
    """

    def __init__(
        self, instrument: Instrument, stage: Stage, flaws: Flaws, realtime: bool = False, bayer: Pattern | None = None
    ) -> None:
        self.instrument, self.stage, self.flaws, self.bayer = instrument, stage, flaws, bayer
        self.clock = BenchClock(realtime)
        self.fired: Counter[str] = Counter()
        self.view = View()
        self.positions: dict[str, float | None] = dict(instrument.positions[0])
        self.emission: dict[LampKey, float] = {}
        self.materials: dict[int, Material] = {}
        self._switched_s = 0.0
        self._first_lit_s: dict[LampKey, float] = {}
        self._tile_positions = 0
        self._drifting_since_s: float | None = None
        self._seen: tuple[View, Flaws, Image] | None = None

    def set_wheel(self, position: float | None, name: str = "wheel") -> None:
        """Put an axis at this slot, wavelength or micrometre. None is a wheel in mid-move."""
        self.positions = self.positions | {name: position}

    def set_light(self, emission: Emission, name: str = "light") -> None:
        """Have a light emit these channels at these levels in percent. An empty mapping is darkness."""
        self._age()
        own = {(name, channel): float(level) for channel, level in emission.items() if level > 0}
        self._first_lit_s = dict.fromkeys(own, self.clock.now_s()) | self._first_lit_s
        self.emission = {lamp: level for lamp, level in self.emission.items() if lamp[0] != name} | own

    def _age(self) -> None:
        """Count the light since the last switch. So a colour fades between shots, and holds still within one."""
        lit_s, self._switched_s = self.clock.now_s() - self._switched_s, self.clock.now_s()
        if self.lit and self.view.shown == "object" and any(each.fade_s for each in self.materials.values()):
            self.view = replace(self.view, aged_s=self.view.aged_s + lit_s)

    @property
    def position(self) -> float | None:
        """Where the wheel was last put."""
        return self.positions.get("wheel")

    @property
    def lit(self) -> bool:
        """Whether a lamp's light falls on the stage."""
        return bool(self.emission)

    @property
    def band(self) -> str | None:
        """The band that the wheels and the lights are set for."""
        return self.instrument.band_at(self.positions, self.emission)

    def show(self, shown: str, tile_position: int = 1) -> None:
        """Put the `object`, `white`, `trap` or `target` on the stage. A hand never lays the tile twice in one place."""
        if shown == "white":
            self._tile_positions = tile_position = max(self._tile_positions + 1, tile_position)
        self._age()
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
        positions, wrong = self.positions, self.flaws.wrong_slot
        if wrong and wrong.band == self.band and (wrong.when == "always" or self.view.shown == "object"):
            positions = positions | {"wheel": wrong.slot}
            self.fired["wrong_slot"] += 1
        if (swapped := self.flaws.swapped_slots) and (slot := positions.get("wheel")) and slot in swapped:
            positions = positions | {"wheel": sum(swapped) - slot}
            self.fired["swapped_slots"] += 1
        dead = self.flaws.lamp_failure and self.fired["lamp_failure"]
        standing = tuple((name, None if at is None else float(at)) for name, at in sorted(positions.items()))
        return replace(self.view, positions=standing, emission=() if dead else tuple(self.emission.items()))

    def lamp_level(self, view: View, rng: np.random.Generator) -> float:
        """The light that reaches the camera now, as a share of what it would be without warm-up, drift and flicker."""
        now_s = self.clock.now_s()
        if not view.emission:
            return 1.0
        if view.shown == "object" and self._drifting_since_s is None:
            self._drifting_since_s = now_s - HANDLING_S  # the white was measured before this rig was opened
        drifted = 0 if self._drifting_since_s is None else (now_s - self._drifting_since_s) / HANDLING_S
        levels = {}
        for lamp, _ in view.emission:
            flaws = self.flaws.of_lamp(*lamp)
            warm = 1 - flaws.warm_up * math.exp((self._first_lit_s[lamp] - now_s) / flaws.warm_up_s)
            levels[lamp] = max(warm * (1 + flaws.drift * drifted), 0.0)
        level = 1.0
        if set(levels.values()) != {1}:
            # A glow follows the lamp's whole power, and not the little of it that the band passes.
            of = self._power if self._look(view) == "luminescence" else self._response
            level = float(of(view, levels).sum() / (of(view, {}).sum() or 1))
        if self.flaws.flicker:
            level *= 1 + self.flaws.flicker * rng.standard_normal()
        return max(level, 0.0)

    def _response(self, view: View, levels: dict[LampKey, float]) -> NDArray[np.float64]:
        """(wavelength,), electrons a millisecond that the lamps make of a perfect white, at these passing levels."""
        return self._power(view, levels) * self._detection(view)

    def _detection(self, view: View) -> NDArray[np.float64]:
        passed = self.instrument.transmittance(dict(view.positions), dict(view.emission))
        if self._look(view) == "luminescence":
            passed = np.maximum(passed, self.flaws.filter_leak * (self.instrument.optics.wavelength_nm < 400))
        return np.asarray(passed * self.instrument.optics.detection)

    def _look(self, view: View) -> str:
        return self.instrument.look_at(dict(view.positions), dict(view.emission))

    def _power(self, view: View, levels: dict[LampKey, float]) -> NDArray[np.float64]:
        instrument, grid_nm = self.instrument, self.instrument.optics.wavelength_nm
        power = np.zeros_like(grid_nm)
        for lamp, percent in view.emission:
            flaws = self.flaws.of_lamp(*lamp)
            # By Wien's law, a filament's power changes with the inverse of the wavelength as its exponent.
            level = (flaws.level * levels.get(lamp, 1)) ** (550 / grid_nm if flaws.thermal else 1)
            own, visible = (
                np.interp(grid_nm - flaws.shift_nm, grid_nm, instrument.spectrum(lamp)),
                (grid_nm >= 400) & (grid_nm <= 750),
            )
            power += (own + flaws.leak * own.sum() * visible / max(visible.sum(), 1)) * level * percent / 100
        return power

    def rate_e_per_ms(self, view: View) -> Image:
        """The electrons that each pixel collects in a millisecond."""
        if self._seen is None or self._seen[:2] != (view, self.flaws):
            self._seen = view, self.flaws, self._mosaic(view, self.bayer) if self.bayer else self._render(view)
        return self._seen[2]

    def _mosaic(self, view: View, pattern: Pattern) -> Image:
        """Each site sees through its dye, from its own corner of the square. The first band's sees the truth."""
        frame, first = (
            np.empty(np.multiply(self.stage.shape, 2), np.float32),
            site_corner(pattern, self.instrument.sites[0]),
        )
        for letter, (row, column) in zip(pattern, np.ndindex(2, 2), strict=True):
            site = next(each for each in SITES if each[0] == letter.lower())
            frame[row::2, column::2] = self._render(view, site, ((first[0] - row) / 2, (first[1] - column) / 2))
        return frame

    def _render(self, view: View, site: Site | None = None, offset_px: tuple[float, float] = (0.0, 0.0)) -> Image:
        flaws, positions, response = self.flaws, dict(view.positions), self._response(view, {})
        if flaws.room_light:
            response = response + flaws.room_light * self.instrument.room_response(positions)
        dye = self.instrument.dyes[site] if site else 1.0
        if view.capped or not (response.any() or view.emission):
            return np.zeros(self.stage.shape, np.float32)
        bumped_px = view.bumped_px if view.shown == "object" else (0.0, 0.0)
        band = self.instrument.band_at(positions, dict(view.emission), site)
        bumped_px = bumped_px[0] + offset_px[0], bumped_px[1] + offset_px[1]
        at = self.stage.viewpoint(positions, flaws, band)
        image = self._on_stage(
            self.stage,
            view,
            self._look(view),
            (response * dye, self._power(view, {}), self._detection(view) * dye),
            flaws,
            at,
            self.stage.shading(flaws, band) if view.shown == "object" else 1.0,
        )
        if uneven := max((flaws.of_lamp(*lamp).uneven for lamp, _ in view.emission), default=0):
            image = image * np.linspace(1, 1 - uneven, image.shape[1], dtype=np.float32)
        return through_lens(image, flaws, band, bumped_px, self.stage.seed, bool(self.bayer))

    def _on_stage(
        self,
        stage: Stage,
        view: View,
        look: str,
        curves: tuple[Values, Values, Values],
        flaws: Flaws,
        at: Viewpoint = IN_FOCUS,
        shading: Image | float = 1.0,
    ) -> Image:
        """The light from what is shown. `curves` are a white's response, the lamp's power and the detection."""
        (response, power, detection), grid_nm = curves, stage.wavelength_nm
        if view.shown == "clear" or (look == "transmittance" and view.shown != "object"):
            return np.full(
                stage.shape, response.sum() * (look == "transmittance" and view.shown == "clear"), np.float32
            )
        rate = partial(glow_rate, grid_nm=grid_nm, power=power, detection=detection)
        if (
            view.shown == "object"
            and (scene := seen_as(look, stage.scene, self.materials, view.aged_s, rate)) is not stage.scene
        ):
            stage = replace(stage, scene=scene, patch=None if look == "transmittance" else stage.patch)
        matt = flaws if look == "reflectance" else flaws.model_copy(update={"glare": 0.0})
        image = stage.image(view.shown, response, matt, view.tile_position, at, shading)
        if look == "luminescence" and view.shown == "white":
            image += np.float32(rate(Material(glow_percent=flaws.white_glow_percent, glow_nm=440)))
        return image

    def truth(self, size_px: tuple[int, int] | None = None) -> NDArray[np.float32]:
        """The (band, row, column) values that a flawless capture would give now, of the field or of a mosaic."""
        instrument, optics, planes = self.instrument, self.instrument.optics, []
        stage, view = replace(self.stage, shape=size_px or self.stage.shape), replace(self.view, shown="object")
        for index, (shape, look) in enumerate(zip(optics.shape, instrument.looks, strict=True)):
            passed, lamp = optics.filters[index] * optics.detection, instrument.spectrum(instrument.beams[index])
            per_glow = passed / (passed.sum() * np.ptp(optics.wavelength_nm[:2]) * GLOW_PER_NM)
            curves = shape * (look != "luminescence"), lamp / lamp.sum(), per_glow
            planes.append(
                blurred(self._on_stage(stage, view, look, curves, Flaws()), self.flaws.lens_blur_px(bool(self.bayer)))
            )
        return np.stack(planes)

    def true_height_um(self, size_px: tuple[int, int] | None = None) -> NDArray[np.float32]:
        """The heights that go with `truth`."""
        height_um, shape = self.stage.scene.height_um, size_px or self.stage.shape
        return np.zeros(shape, np.float32) if height_um is None else part_of(height_um, shape, (0.0, 0.0))
