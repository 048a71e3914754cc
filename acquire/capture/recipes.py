"""Recipes: which shots make a band. They are settled before any light falls on the object."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from bandrig.acquire.engine.averaged import Taken
from bandrig.acquire.engine.lighting import Dose
from bandrig.acquire.engine.metering import frames_for_snr
from bandrig.acquire.engine.shots import Shot, Subject
from bandrig.acquire.rig.poses import Pose
from bandrig.acquire.rig.spec import Band, RigSpec
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import BandReference, ReferenceSet, Take
from bandrig.analysis.cube import Kind
from bandrig.analysis.errors import InputError
from bandrig.analysis.frames.averaging import Average
from bandrig.analysis.frames.bayer import Site

FLICKER_LEFT, BLACK_LEFT = 0.0025, 0.0015
"""The standard errors that each may give a band's level, as shares of the white. Flicker costs a darker object less."""
MOST_LIGHT_TIMES = 8
"""An unsteady bench may cost the object this many times its frames, and no more."""


@dataclass(frozen=True)
class BandRecipe:
    """The pose, exposure and frames of the bands that one shot gives.

    Attributes:
        bands: Their indices in the cube.
        exposure_ms: None until it has been metered, and for a camera without that control.
        stagger_ms: The period of the lamp's ripple, where the exposure cannot cancel that.
        sites: With a colour camera, each band's.
    """

    bands: tuple[int, ...]
    name: str
    pose: Pose
    exposure_ms: float | None
    frames: int
    kind: Kind = "reflectance"
    gain_db: float | None = None
    sites: tuple[Site, ...] = ()
    stagger_ms: float | None = None

    @property
    def on_object(self) -> bool:
        """Whether it is metered on the object, and so has an exposure and a dark apart from its references'."""
        return self.kind != "reflectance"

    @property
    def lamp(self) -> tuple[str, str | None]:
        """The light and the channel, which warm up and drift as one."""
        assert self.pose.beam
        return self.pose.beam.lamp

    def shot(self, subject: Subject, phase: str = "", frames: int | None = None) -> Shot:
        """A lit shot of this subject. The white of transmittance is the bare light."""
        subject = "clear" if subject == "white" and self.kind == "transmittance" else subject
        sites = tuple(sorted(self.sites, key=lambda site: site != "green")) or Shot.sites
        return Shot(
            subject,
            self.pose,
            self.exposure_ms,
            frames or self.frames,
            phase or subject,
            self.name,
            self.gain_db,
            sites,
            stagger_ms=self.stagger_ms,
        )

    def dark(self, subject: Subject, frames: int | None = None) -> Shot:
        """The same with the light off, which shows what the room's light adds."""
        return replace(self.shot(subject, "dark", frames), pose=self.pose.unlit, stagger_ms=None)

    def moved(self, drives: Mapping[str, float]) -> "BandRecipe":
        """The same with these drives at these positions."""
        return replace(self, pose=replace(self.pose, axes={**self.pose.axes, **drives}))

    def split(self, average: Average) -> dict[int, Average]:
        """Each band's part of a shot's average."""
        parts = [average.sites[site] for site in self.sites] if len(self.sites) > 1 else [average]
        return dict(zip(self.bands, parts, strict=True))

    def only(self, band: int) -> "BandRecipe":
        """The recipe of one of its bands alone."""
        at = self.bands.index(band)
        return replace(self, bands=(band,), sites=self.sites[at : at + 1])


def band_recipes(spec: RigSpec) -> list[BandRecipe]:
    """As the rig file has them, in its order. Bands that differ only in their sites share a shot."""
    recipes: list[BandRecipe] = []
    numbers = spec.shot_numbers
    for index, (band, pose) in enumerate(zip(spec.bands, spec.poses, strict=True)):
        recipe = BandRecipe(
            (index,), band.name, pose, band.exposure_ms, band.frames or spec.frames, band.kind, band.gain_db, band.sites
        )
        if index and numbers[index] == numbers[index - 1]:
            last = recipes.pop()
            name = band.name if band.sites == ("green",) else last.name
            recipe = replace(last, bands=(*last.bands, index), name=name, sites=last.sites + band.sites)
        recipes.append(recipe)
    return recipes


def object_recipes(spec: RigSpec, file: CaptureFile, references: ReferenceSet | None) -> list[BandRecipe]:
    """With the exposures of the references, or those that the file has already."""
    recipes, exposures_ms = [], file.exposures_ms
    for recipe in band_recipes(spec):
        of_bands = {index: references.bands[index] if references else None for index in recipe.bands}
        frames = max(planned_frames(spec, spec.bands[index], each) for index, each in of_bands.items())
        first = None if recipe.on_object else of_bands[recipe.bands[0]]
        exposure_ms = first.exposure_ms if first else exposures_ms[recipe.bands[0]] or recipe.exposure_ms
        recipes.append(
            replace(recipe, exposure_ms=exposure_ms, frames=frames, stagger_ms=first.stagger_ms if first else None)
        )
    return recipes


def planned_frames(spec: RigSpec, band: Band, reference: BandReference | None) -> int:
    """How many frames of the object a band is to get."""
    frames, rules = band.frames or spec.frames, spec.metering
    if band.kind != "reflectance" or reference is None or reference.white_variance is None:
        return frames
    if rules.target_snr:
        snr = reference.signal_counts / math.sqrt(reference.white_variance) if reference.white_variance else math.inf
        frames = frames_for_snr(rules.target_snr, snr, rules.max_frames, reference.white_frames)
    light = spec.all_lights.get(band.light)
    # Whoever counts a band's frames or the object's light has chosen the dose.
    if band.frames or spec.light_budget_s or (light and light.budget_s):
        return frames
    return max(frames, min(_steadying_frames(spec, reference), MOST_LIGHT_TIMES * frames, rules.max_frames))


def _steadying_frames(spec: RigSpec, reference: BandReference) -> int:
    """So many average out the flicker and the wandering black level that the references showed."""
    black = reference.black_wander_counts / max(reference.signal_counts, 1)
    of_lamp = 0.0 if spec.drift.white_patch else max(reference.frame_flicker**2 - black**2, 0)
    return math.ceil(of_lamp / FLICKER_LEFT**2 + (black / BLACK_LEFT) ** 2)


def still_to_take(recipes: list[BandRecipe], file: CaptureFile, retaken: Collection[int] = ()) -> list[BandRecipe]:
    """The recipes of the bands that the file lacks, or that are `retaken`."""
    return [each for each in recipes if any(index in retaken or file.take(index) is None for index in each.bands)]


def needed_s(recipes: Iterable[BandRecipe]) -> dict[str, float]:
    """How much of each light their frames need."""
    needs: dict[str, float] = {}
    for recipe in recipes:
        needs[recipe.lamp[0]] = needs.get(recipe.lamp[0], 0.0) + recipe.frames * (recipe.exposure_ms or 0.0) / 1000
    return needs


def require_budget(recipes: list[BandRecipe], dose: Dose) -> None:
    """Refuse recipes that need more light than the object may still have."""
    if recipes and (overrun := dose.overrun(needs := needed_s(recipes))):
        key, budget_s, had_s = overrun
        need_s = needs.get(key.split(".")[-2], 0.0) if "." in key else sum(needs.values())
        had = f", after the {had_s:.3g} s that the object has had" if had_s else ""
        raise InputError(
            f"These bands need {need_s:.3g} s of light{had}, but `{key}` is {budget_s:g}. "
            "Use fewer frames, or raise the budget."
        )


def take_record(shot: Shot, taken: Taken, sitting: int) -> Take:
    """What is stored of how a shot went."""
    return Take(
        sitting=sitting,
        axes=dict(shot.pose.axes),
        exposure_ms=taken.state.exposure_ms,
        frames=shot.frames,
        time_s=taken.time_s,
        temperature_c=taken.state.temperature_c,
        flicker_counts=taken.flicker_counts,
        trend_counts=taken.trend_counts,
        shake_px=taken.shake_px,
        upset=taken.upset,
        first_upset=taken.first_upset,
    )
