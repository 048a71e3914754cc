"""What a capture knows besides its pixels. Each record is stored as JSON; docs/cube-file.md lists their fields."""

import math
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, model_validator

from bandrig.acquire.store.coverage import Coverage, Extent
from bandrig.analysis.cube import Kind, Verdict
from bandrig.analysis.frames.averaging import Upset
from bandrig.analysis.registration.alignment import Alignment
from bandrig.analysis.registration.known import Known

Placement = tuple[float, float, float]
"""A band's shift down and right in pixels, and its scale, relative to the first band."""
Registration = Literal["auto", "scene", "target", "none"]


class Record(BaseModel):
    """Immutable, and able to hold the infinite signal-to-noise ratio of a noiseless rig."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class WhitePatch(Record):
    """A rectangle of pixels, from the top left corner."""

    x: int
    y: int
    width: int
    height: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """(rows, columns)."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class Glow(Record):
    """How a band of luminescence is corrected.

    Attributes:
        unit: The counts of a glow of 1, over those of a perfect white in the `excitation` band or, without that band,
            in a millisecond.
        excitation: The band of reflectance whose white shows the exciting light.
        stray_like: The shares of the bands, by index, that show how the object reflects the stray light.
        stray_otherwise: The same if the filter leaks and not the lamp, where it is not known which does.
    """

    unit: float
    excitation: int | None
    stray_like: dict[int, float]
    stray_otherwise: dict[int, float] | None = None


class BandSettings(Record):
    """What selects a band, and what the rig's curves say of it."""

    name: str
    position: float | None
    at: dict[str, float] = {}
    light: str = "light"
    channel: str | None
    level_percent: float | None
    wavelength_nm: float | None
    response_e_per_ms: float
    white_reflectance: float
    exposure_ms: float | None
    kind: Kind = "reflectance"
    raking: bool = False
    polarised: bool = False
    prompt: str = ""
    gain_db: float | None = None
    twin: int | None = None
    """The band of plain reflectance that has this other band's filters."""
    glow: Glow | None = None

    @property
    def plain(self) -> bool:
        """Whether it samples a reflectance spectrum."""
        return self.kind == "reflectance" and not (self.raking or self.polarised)

    @property
    def path(self) -> tuple[object, ...]:
        """The lamp and the filters, which decide the band's spectrum."""
        return self.light, self.channel, self.position, self.at


class Conditions(Record):
    """Everything that must be the same for two sets of frames to be combined.

    Attributes:
        all_settings: Whether `driver_settings` has every setting of every device. Version 1 kept only some.
    """

    camera: str
    simulated: tuple[str, ...]
    size_px: tuple[int, int]
    origin_px: tuple[int, int]
    binning: int
    bit_depth: int
    full_scale: int
    gain_db: float | None
    temperature_c: float | None
    setup: str
    pixel_size_um: float | None
    bands: tuple[BandSettings, ...]
    driver_settings: dict[str, str]
    all_settings: bool = False


class Settling(Record):
    """The wait for a lamp: how long it took, and the change a minute that was left."""

    waited_s: float
    share_per_min: float
    settled: bool


class UsualWhite(Record):
    """The counts a millisecond that a perfect white last gave a band, and those that it first gave."""

    rate: float
    first_rate: float
    first_date: str
    settings: str


class BandReference(Record):
    """One band's dark and white. Levels are in counts, variances are of one frame, and shares are of 1.

    Attributes:
        stagger_ms: The period of the lamp's ripple, if frames must be spread over it.
        ripple_share: What ripple leaves in a row of a shot's mean.
        stripe_share: The part of that which differs from row to row.
        black_error_counts: The standard error that a wandering black level gives the dark.
        veiling: The share of the light that the lens spreads over the picture, if that is known.
        usual: What the rig had kept of this band's white by then.
    """

    exposure_ms: float | None
    time_s: float
    dark_frames: int
    white_frames: int
    dark_variance: float | None
    white_variance: float | None
    signal_counts: float
    white_reflectance: float
    flicker_share: float
    upset: Upset | None
    clipped_share: float
    starved_share: float
    black_share: float
    hot_pixels: int
    uneven_share: float
    room_light_share: float | None = None
    settling: Settling | None = None
    placement: Placement | None = None
    placement_error_px: float | None = None
    alignment: Alignment | None = None
    stagger_ms: float | None = None
    ripple_share: float = 0.0
    stripe_share: float = 0.0
    black_error_counts: float = 0.0
    veiling: float | None = None
    usual: UsualWhite | None = None

    @property
    def on_target(self) -> Known | None:
        """Where a target put the band. Version 1 has only the `placement`."""
        if self.placement is None or self.placement_error_px is None:
            return None
        alignment = self.alignment or Alignment(self.placement[:2], self.placement[2])
        return Known(alignment, self.placement_error_px, "target", fresh=True)

    @property
    def frame_flicker(self) -> float:
        """The share by which the level of one frame of the white scatters."""
        return self.flicker_share * math.sqrt(self.white_frames)

    @property
    def black_wander_counts(self) -> float:
        """By how much the level of one frame of the dark scatters."""
        return self.black_error_counts * math.sqrt(self.dark_frames)

    @property
    def white_rate(self) -> float | None:
        """The counts a millisecond of a perfect white. None if this one was clipped or starved."""
        sound = self.clipped_share < 0.05 and self.starved_share < 0.5 and self.signal_counts > 0
        return self.signal_counts / self.white_reflectance / (self.exposure_ms or 1) if sound else None


class ReferenceSet(Record):
    """The darks and whites of all bands.

    Attributes:
        nonlinearity: The error that the camera's response gives a mid grey, and that figure's standard error.
        epoch_s: As in a session.
    """

    conditions: Conditions
    time_s: float
    epoch_s: float | None = None
    bands: tuple[BandReference, ...]
    nonlinearity: tuple[float, float] | None

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, stored: Any) -> Any:
        """It waited for the first band's lamp alone."""
        if isinstance(stored, dict) and "settling" in stored:
            channels = [band["channel"] for band in stored["conditions"]["bands"]]
            for band, channel in zip(stored["bands"], channels, strict=True):
                band["settling"] = stored["settling"] if channel == channels[0] else None
        return stored


class Take(Record):
    """How one shot went.

    Attributes:
        sitting: 0 for the first, and one more for each resume or retake.
        axes: Where they stood.
        trend_counts: How far the level rose steadily from the first frame to the last.
        shake_px: The standard deviation of the picture's place from frame to frame, each way.
        dark_change_share: How far a lamp-off frame with the object in place differed from the dark, over the white.
        own_dark: Whether that called for a dark of its own.
    """

    sitting: int
    axes: dict[str, float] = {}
    exposure_ms: float | None
    frames: int
    time_s: float
    temperature_c: float | None
    flicker_counts: float
    trend_counts: float = 0.0
    shake_px: float = 0.0
    upset: Upset | None
    first_upset: Upset | None
    dark_change_share: float | None = None
    own_dark: bool = False


class LoggedShot(Record):
    """A shot that serves a band beside its main one.

    Attributes:
        role: A `closing white`, a `target`, or a `second look` at the object in a later sitting. Or a `last look`
            at it in the first band, another `plane` of it, a `bracket` of shorter exposure, or the object `unlit`.
        band: The band's index.
        tile, plane: The indices of those three's place, in the session's coverage.
        level: The lamp's level, where a file of version 1 kept that in place of the picture.
        place: Where a target puts the band, or how far a look found the picture to have slid in all.
    """

    role: str
    band: int
    take: Take
    tile: int = 0
    plane: int = 0
    clipped_share: float = 0.0
    level: float | None = None
    place: Known | None = None


class Session(Record):
    """What was set before the first frame.

    Attributes:
        epoch_s: The start of the rig's clock. It is the same for all that is taken while the rig stays open.
        references: "own", "none", or the path of stored ones.
        frames: For each band, as the rig file asks.
        kept_places: For each band, its place as the rig had kept it, or none at all.
        remarks: What the user should know about the rig's curves, scene and camera.
    """

    capture_id: str
    started: str
    epoch_s: float | None = None
    rig: str
    object_id: str
    operator: str
    notes: str
    fields: dict[str, str] = {}
    conditions: Conditions
    devices: dict[str, dict[str, str]]
    references: str
    max_age_h: float = 8.0
    max_temperature_change_c: float = 3.0
    lights: tuple[str, ...] = ("light",)
    registration: Registration
    kept_places: tuple[Known | None, ...] = ()
    white_patch: WhitePatch | None
    max_blur_px: float | None
    frames: tuple[int, ...]
    target_snr: float | None
    remarks: tuple[str, ...]
    asked: Extent = Extent()
    coverage: Coverage | None = None

    @property
    def composed(self) -> bool:
        """Whether the cube is made of several planes or tiles."""
        return bool(self.coverage and (self.asked.stack or self.asked.area_mm))


class Check(Record):
    """One check of one band. `detail` gives the cause or the figure or, if it was not checked, the evidence needed."""

    name: str
    result: Verdict | Literal["not checked"]
    detail: str
    remedy: str = ""
    error: float | None = None
    """The RMS error in reflectance that the flaw is estimated to leave, for those that are graded by it."""


class BandResult(Record):
    """One band's verdict.

    Attributes:
        white_snr: A white pixel's value over its noise, that of the references included.
        object_snr: The same for the object's median pixel.
        lamp_level: The level that the band was corrected for, relative to when the white was taken.
        placement: The shift and scale that were taken out of it.
        alignment: All that was, with rotation and the lens terms. It is None in version 1.
        alignment_error_px: A bound on what is left anywhere in the frame.
    """

    name: str
    exposure_ms: float | None
    frames: int
    verdict: Verdict
    checks: tuple[Check, ...]
    white_snr: float | None
    object_snr: float | None
    lamp_level: float
    placement: Placement
    alignment: Alignment | None = None
    alignment_error_px: float = math.inf
