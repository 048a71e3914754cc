"""The keys of a rig file. docs/rig-file.md describes each."""

import re
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    model_validator,
)

from bandrig.acquire.rig.poses import Beam, Pose
from bandrig.analysis.cube import Kind
from bandrig.analysis.formats.images.choice import BandAxis
from bandrig.analysis.formats.settings import Strict
from bandrig.analysis.frames.bayer import SITES, Pattern, Site
from bandrig.analysis.frames.noise import NoiseModel
from bandrig.analysis.spectral.optics import BRIGHTNESS_E_PER_MS, SensorKind
from bandrig.simulation.flaws import Flaws
from bandrig.simulation.materials import Material

MAX_FRAMES = 65_535
MAX_BANDS = 2_000
MAX_DEVICES = 16
SIMULATED = "simulated"
DRIVES = ("focus", "x", "y")
"""The axes that move in micrometres. Any other is a wheel."""

Wavelength = Annotated[float, Field(ge=200, le=2500)]
Frames = Annotated[int, Field(ge=1, le=MAX_FRAMES)]
Fraction = Annotated[float, Field(gt=0, le=1)]
AnySite = Annotated[Site, BeforeValidator(lambda word: str(word).lower())]
Name = Annotated[str, Field(min_length=1, max_length=200)]


class Curve(Strict):
    """A measured curve (`file`, which may also name a built-in lamp), or one of three ideal shapes."""

    file: str | None = None
    unit: Literal["fraction", "percent"] | None = None
    centre_nm: Wavelength | None = None
    fwhm_nm: PositiveFloat | None = None
    shortpass_nm: Wavelength | None = None
    longpass_nm: Wavelength | None = None
    peak: Fraction = 1.0

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        forms = (self.file, self.centre_nm, self.shortpass_nm or self.longpass_nm)
        if sum(form is not None for form in forms) != 1 or (self.centre_nm is None) != (self.fwhm_nm is None):
            raise ValueError("give a file, or centre_nm with fwhm_nm, or shortpass_nm or longpass_nm.")
        return self


class DeviceSection(Strict):
    """A device. Keys that are not declared here belong to its driver."""

    model_config = ConfigDict(extra="allow")

    driver: Annotated[str, StringConstraints(to_lower=True)]


class CameraSection(DeviceSection):
    """Noise keys that are left out get the values of a common 12-bit sensor, scaled to the bit depth."""

    sensitivity: Curve | None = None
    bayer: Pattern | None = None
    sensitivities: dict[AnySite, Curve] = Field(default_factory=dict)
    site_gains: dict[AnySite, PositiveFloat] = Field(default_factory=dict)
    sensitivity_kind: SensorKind = "qe"
    electrons_per_count: PositiveFloat | None = None
    read_noise_e: NonNegativeFloat | None = None
    offset_counts: NonNegativeFloat | None = None
    dark_current_e_per_s: NonNegativeFloat | None = None

    @property
    def colour(self) -> bool:
        """Whether its frames are a colour sensor's raw ones."""
        return bool(self.bayer or self.sensitivities)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.colour and self.sensitivity) or 0 < len(self.sensitivities) < len(SITES):
            raise ValueError("a colour camera needs no `sensitivity`, but `sensitivities` for red, green and blue.")
        return self


class LightSection(DeviceSection):
    """`spectrum` serves every channel that `channels` does not list."""

    spectrum: Curve = Curve(file="flat")
    channels: dict[str, Curve] = Field(default_factory=dict)
    budget_s: PositiveFloat | None = None


class AxisSection(DeviceSection):
    """`travel_um` is how far a drive may go from where the operator left it. `backlash_um` is its run-up."""

    travel_um: tuple[Annotated[float, Field(le=0)], NonNegativeFloat] | None = None
    backlash_um: NonNegativeFloat = 50.0


class Band(Strict):
    """One band: where the axes stand, what is lit, and what that passes."""

    name: Name
    kind: Kind = "reflectance"
    raking: bool = False
    polarised: bool = False
    prompt: Annotated[str, Field(max_length=500)] = ""
    leak: Literal["lamp", "filter"] | None = None
    gain_db: Annotated[float, Field(ge=-20, le=60)] | None = None
    slot: PositiveInt | None = None
    tune_nm: Wavelength | None = None
    at: dict[str, float] = Field(default_factory=dict)
    focus_offset_um: float | None = None
    light: str = "light"
    channel: str | None = None
    level_percent: Annotated[float, Field(gt=0, le=100)] | None = None
    centre_nm: Wavelength | None = None
    fwhm_nm: PositiveFloat | None = None
    peak: Fraction = 1.0
    transmittance: Curve | None = None
    exposure_ms: PositiveFloat | None = None
    frames: Frames | None = None
    sites: tuple[AnySite, ...] = ()

    @property
    def plain(self) -> bool:
        """Whether it samples a reflectance spectrum."""
        return self.kind == "reflectance" and not (self.raking or self.polarised)

    @property
    def position(self) -> float | None:
        """The slot or the tuned wavelength."""
        return self.slot or self.tune_nm

    @property
    def beam(self) -> Beam:
        """What it lights."""
        return Beam(self.light, self.channel, self.level_percent)

    @model_validator(mode="after")
    def _one_position(self) -> Self:
        if self.slot and self.tune_nm:
            raise ValueError("give slot or tune_nm, not both.")
        if self.leak and self.kind != "luminescence":
            raise ValueError("leak belongs to a band of luminescence. Remove it.")
        if self.kind == "luminescence" and not (self.centre_nm or self.tune_nm or self.transmittance):
            raise ValueError("luminescence needs its filter's curve. Give centre_nm and fwhm_nm, or transmittance.")
        return self


class Setup(Strict):
    """The zoom and iris in use."""

    name: str = ""
    pixel_size_um: PositiveFloat | None = None
    registration: Literal["auto", "scene", "target", "none"] = "auto"
    kept: str | None = None
    max_blur_px: PositiveFloat | None = None
    veiling_glare: Annotated[float, Field(ge=0, le=0.2)] | Literal["measure"] | None = None


class NamedSetup(Strict):
    """One of the zooms that can be chosen."""

    pixel_size_um: PositiveFloat | None = None


class Metering(Strict):
    """How exposures and frame counts are chosen."""

    highlight: Annotated[float, Field(ge=1, le=100)] = 1.0
    brackets: Annotated[int, Field(ge=0, le=8)] = 3
    max_exposure_ms: PositiveFloat = 5_000.0
    saturation_counts: PositiveInt | None = None
    target_snr: PositiveFloat | None = None
    max_frames: Frames = 256


class ReferenceRules(Strict):
    """How darks and whites are taken, and for how long they serve."""

    white: Annotated[float, Field(gt=0, le=1.2)] | Curve = 1.0
    white_positions: Annotated[int, Field(ge=1, le=50)] = 1
    frames: Frames | None = None
    cap: bool = False
    settle_limit_s: NonNegativeFloat = 600.0
    max_age_h: PositiveFloat = 8.0
    max_temperature_change_c: PositiveFloat = 3.0


class Region(Strict):
    """A rectangle of pixels, from the top left corner."""

    x: NonNegativeInt
    y: NonNegativeInt
    width: Annotated[int, Field(ge=4)]
    height: Annotated[int, Field(ge=4)]

    @property
    def slices(self) -> tuple[slice, slice]:
        """(rows, columns)."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


class DriftRules(Strict):
    """How a change of the lamp between white and object is measured."""

    white_patch: Region | None = None
    white_after: bool | None = None


def _grid(value: Any) -> Any:
    return re.split(r"\s*[xX×]\s*", value) if isinstance(value, str) else value


class SceneSection(Strict):
    """`chinaware`, the `saucer`, a chart of spectra, or a cube."""

    saucer: bool = False
    chart: str | None = None
    grid: Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_grid)] | None = None
    unit: Literal["fraction", "percent"] | None = None
    cube: str | None = None
    wavelength_nm: list[PositiveFloat] | str | None = None
    scale: PositiveFloat | None = None
    variable: str | None = None
    band_axis: BandAxis | int | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if value in ("chinaware", "saucer"):
            return {"saucer": True} if value == "saucer" else {}
        if not isinstance(value, dict):
            raise ValueError(f"{value!r} is no scene. Give chinaware, saucer, {{chart: SPECTRA}} or {{cube: CUBE}}.")
        return value

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        of_cube = self.wavelength_nm or self.scale or self.variable or self.band_axis is not None
        if (self.chart and self.cube) or ((self.grid or self.unit) and not self.chart) or (of_cube and not self.cube):
            raise ValueError("give either chart (with grid, unit) or cube (with wavelength_nm, scale, variable).")
        return self


class Simulation(Strict):
    """What the simulated camera sees. A real camera ignores it, except in rehearsal."""

    scene: SceneSection = SceneSection()
    noise: NoiseModel = "sensor"
    seed: NonNegativeInt = 0
    realtime: bool = False
    brightness_e_per_ms: PositiveFloat = BRIGHTNESS_E_PER_MS
    depth_of_field_um: PositiveFloat | None = None
    materials: dict[str, Material] = Field(default_factory=dict)
    flaws: Flaws = Flaws()


class RigSpec(Strict):
    """A whole rig file."""

    name: str = ""
    filters_in: Literal["illumination", "camera"] = "camera"
    camera: CameraSection
    wheel: DeviceSection | None = None
    axes: Annotated[dict[Name, AxisSection], Field(max_length=MAX_DEVICES)] = Field(default_factory=dict)
    light: LightSection | None = None
    lights: Annotated[dict[Name, LightSection], Field(max_length=MAX_DEVICES)] = Field(default_factory=dict)
    common_filters: list[Curve] = Field(default_factory=list)
    frames: Frames = 16
    bands: Annotated[list[Band], Field(min_length=1, max_length=MAX_BANDS)]
    setup: Setup = Setup()
    setups: dict[Name, NamedSetup] = Field(default_factory=dict)
    metering: Metering = Metering()
    references: ReferenceRules = ReferenceRules()
    drift: DriftRules = DriftRules()
    light_budget_s: PositiveFloat | None = None
    simulation: Simulation = Simulation()

    @property
    def all_lights(self) -> dict[str, LightSection]:
        """`light` and `lights`, by name."""
        return ({"light": self.light} if self.light else {}) | self.lights

    @property
    def prompts(self) -> list[str]:
        """The bands' different prompts, the empty one first."""
        return list(dict.fromkeys(["", *(band.prompt for band in self.bands)]))

    @property
    def shot_numbers(self) -> list[int]:
        """Each band's. Neighbours that differ only in their sites of a colour camera share a shot."""
        shots = [band.model_copy(update={"name": "", "sites": ()}) if band.sites else band for band in self.bands]
        return list(accumulate((one != other for one, other in pairwise(shots)), initial=0))

    @property
    def poses(self) -> list[Pose]:
        """Each band's. A wheel that it does not name is at its first slot, so no band depends on the one before."""
        usual = {name: 1.0 for name in self.axes if name not in DRIVES}
        usual |= {"wheel": 1.0} if any(band.slot for band in self.bands) else {}
        usual |= {"focus": 0.0} if any(band.focus_offset_um for band in self.bands) else {}
        poses = []
        for band in self.bands:
            own = {"wheel": band.position, "focus": band.focus_offset_um}
            poses.append(Pose(usual | {name: at for name, at in own.items() if at} | band.at, band.beam, band.prompt))
        return poses
