"""What will be taken of the object, decided before any light falls on it."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Listener, ticker
from bandrig.acquire.exposure import frames_for_snr, meter
from bandrig.acquire.rig.spec import Band, RigSpec
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import BandReference, ReferenceSet
from bandrig.analysis.errors import InputError


@dataclass(frozen=True)
class Planned:
    """One band. Without an exposure it is metered on the object, if the camera has that control."""

    band: Band
    exposure_ms: float | None
    frames: int
    reference: BandReference | None

    @property
    def lit_s(self) -> float:
        """The light that its frames need."""
        return self.frames * (self.exposure_ms or 0.0) / 1000


Plan = dict[int, Planned]
"""The bands still to be taken, by their index."""


def make_plan(
    spec: RigSpec, file: CaptureFile, references: ReferenceSet | None, had_s: float, retaken: Collection[int] = ()
) -> Plan:
    """Plan the bands that the file lacks or that are `retaken`, and refuse a plan beyond the light budget."""
    plan, exposures_ms = {}, file.exposures_ms
    for index, band in enumerate(spec.bands):
        if index in retaken or file.take(index) is None:
            reference = references.bands[index] if references else None
            exposure_ms = reference.exposure_ms if reference else exposures_ms[index] or band.exposure_ms
            plan[index] = Planned(band, exposure_ms, planned_frames(spec, band, reference), reference)
    needed_s = sum(step.lit_s for step in plan.values())
    if plan and spec.light_budget_s and had_s + needed_s > spec.light_budget_s:
        had = f", after the {had_s:.3g} s that the object has had" if had_s else ""
        raise InputError(
            f"These bands need {needed_s:.3g} s of light{had}, but `light_budget_s` is {spec.light_budget_s:g}. "
            "Use fewer frames, or raise the budget."
        )
    return plan


def planned_frames(spec: RigSpec, band: Band, reference: BandReference | None) -> int:
    """How many frames of the object a band is to get."""
    target = spec.metering.target_snr
    if not target or reference is None or reference.white_variance is None:
        return band.frames or spec.frames
    frame_snr = reference.signal_counts / math.sqrt(reference.white_variance) if reference.white_variance else math.inf
    return frames_for_snr(target, frame_snr, spec.metering.max_frames, reference.white_frames)


def meter_on_white(rig: Rig, file: CaptureFile, listener: Listener) -> None:
    """For a cube of counts, meter the bands that have no exposure. Someone must be there to place the white."""
    wanted = [(index, band) for index, band in enumerate(rig.file.spec.bands) if band.exposure_ms is None]
    if not (wanted and rig.attended and rig.camera.state().exposure_range_ms):
        return
    reflectances = rig.file.white_reflectances
    rig.place("white")
    for index, band in wanted:
        rig.select(band)
        with rig.lighting.lit(band):
            tick = ticker(listener, "metering", band.name)
            file.write_exposure(index, meter(rig, band, tick, reflectances[index]))
