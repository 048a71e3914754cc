"""The flaws that a rig file can give the simulated rig. All are off by default; docs/rig-file.md describes each."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from bandrig.analysis.formats.settings import Strict

Share = Annotated[float, Field(ge=0, lt=1)]

REAL_LENS_PX = 0.7


class InBand(Strict):
    """A fault that strikes at one frame, counted from 1, of the object in one band."""

    band: str
    frame: PositiveInt = 1


class Bump(InBand):
    """The object moves just before that frame, and stays there."""

    shift_px: tuple[float, float] = (0.0, 3.0)


class WrongSlot(Strict):
    """The wheel stops at `slot` when it is sent to the band's, and reports the band's."""

    band: str
    slot: PositiveFloat
    when: Literal["object", "always"] = "object"


class CorruptFrames(Strict):
    """A square of foreign pixels in every `every`th frame of the object, `level` of full scale away from the truth."""

    band: str | None = None
    every: Annotated[int, Field(ge=2)] = 7
    size_px: PositiveInt = 32
    level: Annotated[float, Field(gt=0, le=1)] = 0.5


class Smudge(Strict):
    """A round patch of dirt on the white tile. Unless it `moves`, the tile is always laid in the same place."""

    darkness: Share = 0.25
    area: Annotated[float, Field(gt=0, lt=1)] = 0.09
    moves: bool = True


class Ripple(Strict):
    """A lamp that pulses: a sine wave of this `depth`, or with a `duty`, that share of it switched on and off."""

    hz: PositiveFloat = 120.0
    depth: Annotated[float, Field(gt=0, le=1)] = 0.05
    duty: Annotated[float, Field(gt=0, lt=1)] | None = None


class LampFlaws(Strict):
    """How one light, or one channel, departs from its curve.

    Attributes:
        level: Its output once it is warm, as a share of the nominal one.
        thermal: It is a filament, whose level is that at 550 nm. It changes more in the blue, and less in the red.
        shift_nm: How far its spectrum has moved, as a warm LED's does.
        uneven: How much weaker it is at the right of the field than at the left.
        leak: The share of its power that it gives off evenly from 400 to 750 nm besides.
    """

    level: PositiveFloat = 1.0
    warm_up: Annotated[float, Field(gt=-1, lt=1)] = 0.0
    warm_up_s: PositiveFloat = 60.0
    drift: Annotated[float, Field(gt=-0.5, lt=0.5)] = 0.0
    thermal: bool = False
    shift_nm: float = 0.0
    uneven: Share = 0.0
    leak: Share = 0.0


class Flaws(Strict):
    """Shares are fractions of 1. Shifts are (down, right)."""

    vignetting: Share = 0.0
    gain_pattern: Share = 0.0
    offset_pattern_counts: NonNegativeFloat = 0.0
    hot_pixels: NonNegativeInt = 0
    tile_texture: Share = 0.0
    smudge: Smudge | None = None
    black_wander_counts: NonNegativeFloat = 0.0
    top_counts: PositiveInt | None = None
    nonlinearity: Annotated[float, Field(gt=-0.5, lt=0.5)] = 0.0
    warm_up: Share = 0.0
    warm_up_s: PositiveFloat = 60.0
    drift: Annotated[float, Field(gt=-0.5, lt=0.5)] = 0.0
    lamps: dict[str, LampFlaws] = Field(default_factory=dict)
    flicker: Share = 0.0
    ripple: Ripple | None = None
    rolling_shutter_ms: NonNegativeFloat = 0.0
    frame_rate_hz: PositiveFloat | None = None
    veiling_glare: Share = 0.0
    shake_px: NonNegativeFloat = 0.0
    relief_px: NonNegativeFloat = 1.0
    lit_from_deg: dict[str, float] = Field(default_factory=dict)
    room_light: NonNegativeFloat = 0.0
    glare: Share = 0.0
    filter_leak: Share = 0.0
    white_glow_percent: NonNegativeFloat = 0.0
    shift_px: dict[str, tuple[float, float]] = Field(default_factory=dict)
    scale: dict[str, Annotated[float, Field(gt=0.5, lt=2)]] = Field(default_factory=dict)
    radial_px: dict[str, float] = Field(default_factory=dict)
    lens_px: NonNegativeFloat | None = None
    defocus_px: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    focus_offset_um: dict[str, float] = Field(default_factory=dict)
    slide: tuple[float, float] = (0.0, 0.0)
    stage_angle_deg: float = 0.0
    stage_scale: tuple[float, float] = (1.0, 1.0)
    backlash_um: NonNegativeFloat = 0.0
    stage_error_um: NonNegativeFloat = 0.0
    late_exposure_frames: NonNegativeInt = 0
    bump: Bump | None = None
    wrong_slot: WrongSlot | None = None
    swapped_slots: tuple[PositiveInt, PositiveInt] | None = None
    corrupt_frames: CorruptFrames | None = None
    lost_frame: InBand | None = None
    lamp_failure: InBand | None = None

    def of_lamp(self, light: str, channel: str | None) -> LampFlaws:
        """The flaws that `lamps` gives this channel or else its light, or else those of all lamps."""
        usual = LampFlaws.model_construct(warm_up=self.warm_up, warm_up_s=self.warm_up_s, drift=self.drift)
        return self.lamps.get(channel or light, self.lamps.get(light, usual))

    def lens_blur_px(self, colour: bool) -> float:
        """The blur of a band in focus.

        Optics that displace bands, as the sites of a `colour` camera do, are real ones and no sharper than the pixels.
        """
        displacing = colour or self.shift_px or self.scale or self.radial_px or self.bump
        return self.lens_px if self.lens_px is not None else REAL_LENS_PX if displacing else 0.0

    @property
    def named_bands(self) -> set[str]:
        """Every band name that a flaw mentions."""
        faults = (self.bump, self.wrong_slot, self.corrupt_frames, self.lost_frame, self.lamp_failure)
        return {
            *self.shift_px,
            *self.scale,
            *self.radial_px,
            *self.lit_from_deg,
            *self.defocus_px,
            *self.focus_offset_um,
            *(each.band for each in faults if each and each.band),
        }
