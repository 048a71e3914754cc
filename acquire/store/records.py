"""What a capture knows besides its pixels. Each record is stored as JSON; docs/cube-file.md lists their fields."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from bandrig.acquire.rig.spec import Region
from bandrig.acquire.steadiness import Upset
from bandrig.analysis.cube import Verdict

Placement = tuple[float, float, float]
"""A band's shift down and right in pixels, and its scale, relative to the first band."""
Registration = Literal["scene", "target", "none"]


class Record(BaseModel):
    """Immutable, and able to hold the infinite signal-to-noise ratio of a noiseless rig."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")


class BandSettings(Record):
    """What selects a band, and what the rig's curves say of it."""

    name: str
    position: float | None
    channel: str | None
    level_percent: float | None
    wavelength_nm: float | None
    response_e_per_ms: float
    white_reflectance: float
    exposure_ms: float | None


class Conditions(Record):
    """Everything that must be the same for two sets of frames to be combined."""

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


class BandReference(Record):
    """One band's dark and white. Levels are in counts, variances are of one frame, and shares are of 1."""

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
    placement: Placement | None = None
    placement_error_px: float | None = None


class Settling(Record):
    """The wait for the lamp: how long it took, and the change a minute that was left."""

    waited_s: float
    share_per_min: float
    settled: bool


class ReferenceSet(Record):
    """The darks and whites of all bands.

    Attributes:
        nonlinearity: The error that the camera's response gives a mid grey, and that figure's standard error.
    """

    conditions: Conditions
    time_s: float
    bands: tuple[BandReference, ...]
    settling: Settling | None
    nonlinearity: tuple[float, float] | None


class Take(Record):
    """One band's frames of the object.

    Attributes:
        dark_change_share: How far a lamp-off frame with the object in place differed from the dark, over the white.
        own_dark: Whether that called for a dark of its own.
        lamp_change: For a resumed or retaken band, the lamp's level over its level in an earlier band.
        lamp_level: For such a band, the lamp's level over its level in the white.
        closing_white: The white's signal afterwards over its signal before, and when that was.
    """

    exposure_ms: float | None
    frames: int
    time_s: float
    temperature_c: float | None
    flicker_counts: float
    upset: Upset | None
    first_upset: Upset | None
    dark_change_share: float | None = None
    own_dark: bool = False
    lamp_change: float | None = None
    lamp_level: float | None = None
    closing_white: tuple[float, float] | None = None


class Session(Record):
    """What was set before the first frame.

    Attributes:
        references: "own", "none", or the path of stored ones.
        frames: For each band, as the rig file asks.
        remarks: What the user should know about the rig's curves, scene and camera.
    """

    capture_id: str
    started: str
    rig: str
    object_id: str
    operator: str
    notes: str
    conditions: Conditions
    devices: dict[str, dict[str, str]]
    references: str
    registration: Registration
    white_patch: Region | None
    max_blur_px: float
    frames: tuple[int, ...]
    target_snr: float | None
    remarks: tuple[str, ...]


class Check(Record):
    """One check of one band. `detail` gives the cause or the figure or, if it was not checked, the evidence needed."""

    name: str
    result: Verdict | Literal["not checked"]
    detail: str
    remedy: str = ""


class BandResult(Record):
    """One band's verdict.

    Attributes:
        white_snr: A white pixel's value over its noise, that of the references included.
        object_snr: The same for the object's median pixel.
        lamp_level: The level that the band was corrected for, relative to when the white was taken.
        placement: The shift and scale that were taken out of it.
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
