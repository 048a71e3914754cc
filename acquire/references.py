"""Taking darks and whites."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from bandrig.acquire.averaged import Averaged, take_average
from bandrig.acquire.checks.grading import worst
from bandrig.acquire.checks.references import checks_by_band, unevenness
from bandrig.acquire.engine.opening import Rig, open_rig
from bandrig.acquire.events import Listener, ignore, ticker
from bandrig.acquire.exposure import expose_for, frames_for_snr, probe, set_exposure
from bandrig.acquire.rig.file import RigLike
from bandrig.acquire.rig.spec import Band
from bandrig.acquire.run.conditions import present_conditions
from bandrig.acquire.run.lamp_tests import mean_level, measure_nonlinearity, wait_for_lamp
from bandrig.acquire.run.target import place_on_target
from bandrig.acquire.steadiness import Upset
from bandrig.acquire.store.layout import require_space
from bandrig.acquire.store.records import BandReference, Check, ReferenceSet, Settling
from bandrig.acquire.store.references import BYTES_PER_PIXEL, ReferenceStore, stored_references
from bandrig.analysis.correction import reference_flags
from bandrig.analysis.cube import Verdict
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.native import create_hdf5
from bandrig.analysis.formats.output import PathLike, check_output, new_file
from bandrig.analysis.sampling import sample
from bandrig.drivers.operator import Step


@dataclass(frozen=True)
class ReferenceResult:
    """Stored references."""

    path: Path
    record: ReferenceSet

    @cached_property
    def checks(self) -> dict[str, tuple[Check, ...]]:
        """Each band's checks, by its name."""
        return checks_by_band(self.record)

    @property
    def verdict(self) -> Verdict:
        """The worst result of any check."""
        return worst(check.result for checks in self.checks.values() for check in checks)


def capture_references(
    rig: RigLike | Rig, output: PathLike, *, force: bool = False, listener: Listener = ignore
) -> ReferenceResult:
    """Meter each band, and store its dark and white for a series of objects."""
    path = check_output(output, force)
    with open_rig(rig) as opened:
        state = opened.camera.state()
        shape = len(opened.file.spec.bands), state.rows, state.columns
        require_space(path, int(np.prod(shape)) * BYTES_PER_PIXEL)
        with new_file(path, force) as staged, create_hdf5(staged, "references") as file:
            record = take_references(opened, ReferenceStore.create(file, shape), listener)
    return ReferenceResult(path, record)


def read_references(path: PathLike) -> ReferenceResult:
    """The result of earlier references, from their file."""
    with stored_references(path) as (_, record):
        return ReferenceResult(Path(path), record)


@dataclass
class _White:
    """A band's white so far, over the tile's positions."""

    exposure_ms: float | None
    frames: int
    reflectance: float
    positions: int = 0
    time_s: float = 0.0
    variance: float = 0.0
    flicker_counts: float = 0.0
    upset: Upset | None = None


def take_references(rig: Rig, store: ReferenceStore, listener: Listener, object_follows: bool = False) -> ReferenceSet:
    """Fill a store. The object leaves the stage before any light, and the lamp settles on the white."""
    spec, conditions = rig.file.spec, present_conditions(rig)
    reflectances = rig.file.white_reflectances
    on_target = place_on_target(rig, listener)
    rig.place("white")
    whites: list[_White] = []
    bands: list[BandReference] = []
    settling = nonlinearity = None
    for position in range(1, spec.references.white_positions + 1):
        if position > 1:
            rig.place("white", position)
        last = position == spec.references.white_positions
        for index, band in enumerate(spec.bands):
            rig.select(band)
            with rig.lighting.lit(band):
                if position == 1:
                    settling = _settle(rig, band, reflectances[0], listener) if index == 0 else settling
                    whites.append(_plan_white(rig, band, reflectances[index], listener))
                white = whites[index]
                set_exposure(rig, white.exposure_ms)
                taken = take_average(rig, white.frames, ticker(listener, "white", band.name))
                _add_white(store, index, white, taken)
                if last and band is spec.bands[-1] and _clipped_share(taken) < 0.01:
                    nonlinearity = measure_nonlinearity(
                        rig, white.exposure_ms, ticker(listener, "linearity", band.name)
                    )
            if last and rig.lighting.automatic:
                # Now, while the band's filter is still in the beam for any room light.
                bands.append(_take_dark(rig, store, index, white, listener))
    if not rig.lighting.automatic:
        bands = _take_darks_by_hand(rig, store, whites, listener)
    if spec.references.cap and rig.light:
        bands = _measure_room_light(rig, store, bands, listener)
    if object_follows and rig.light and rig.light.manual:
        # It was switched off for the darks, and must warm up again before the object takes the white's place.
        with rig.lighting.lit(spec.bands[-1]):
            rig.select(spec.bands[-1])
            again = _settle(rig, spec.bands[-1], reflectances[-1], listener)
        settling = again if settling and settling.settled else settling
    bands = [band.model_copy(update=placed) for band, placed in zip(bands, on_target, strict=True)]
    record = ReferenceSet(
        conditions=conditions, time_s=bands[0].time_s, bands=tuple(bands), settling=settling, nonlinearity=nonlinearity
    )
    store.finish(record)
    return record


def _settle(rig: Rig, band: Band, reflectance: float, listener: Listener) -> Settling | None:
    # With headroom, since a lamp that is warming up may still grow brighter.
    expose_for(rig, band, ticker(listener, "metering", band.name), reflectance / 2)
    return wait_for_lamp(rig, ticker(listener, "settling", band.name))


def _plan_white(rig: Rig, band: Band, reflectance: float, listener: Listener) -> _White:
    spec = rig.file.spec
    exposure_ms = expose_for(rig, band, ticker(listener, "metering", band.name), reflectance)
    frames = spec.references.frames or band.frames or spec.frames
    if spec.metering.target_snr and not spec.references.frames:
        # The white and the object share the noise that is allowed equally.
        frames = frames_for_snr(spec.metering.target_snr * 1.5, probe(rig).snr, spec.metering.max_frames)
    return _White(exposure_ms, frames, reflectance)


def _clipped_share(taken: Averaged) -> float:
    clipped = taken.average.clipped
    return 0.0 if clipped is None else np.count_nonzero(clipped) / clipped.size


def _typical_variance(taken: Averaged) -> float:
    """The variance from pixel to pixel alone: flicker is judged apart."""
    average = taken.average
    if average.variance is None:
        return np.nan
    return max(float(sample(average.variance).mean()) - taken.flicker_counts**2 * average.frames, 0.0)


def _add_white(store: ReferenceStore, index: int, white: _White, taken: Averaged) -> None:
    mean, clipped = taken.average.mean, taken.average.clipped
    flags = np.zeros(mean.shape, np.uint8) if clipped is None else (clipped > 0).view(np.uint8)
    white.positions += 1
    weight = 1 / white.positions
    if white.positions > 1:
        _, earlier, earlier_flags = store.images(index)
        mean, flags = earlier + weight * (mean - earlier), flags | earlier_flags
    store.write("white", index, mean)
    store.write("flags", index, flags)
    white.time_s += weight * (taken.time_s - white.time_s)
    white.variance += weight * (_typical_variance(taken) - white.variance)
    white.flicker_counts += weight * (taken.flicker_counts - white.flicker_counts)
    white.upset = white.upset or taken.upset


def _take_dark(rig: Rig, store: ReferenceStore, index: int, white: _White, listener: Listener) -> BandReference:
    set_exposure(rig, white.exposure_ms)
    taken = take_average(rig, white.frames, ticker(listener, "dark", rig.file.spec.bands[index].name))
    dark, (_, mean, clipped) = taken.average.mean, store.images(index)
    flags = reference_flags(dark, mean, rig.camera_state().full_scale, clipped)
    store.write("dark", index, dark)
    store.write("flags", index, flags)
    signal = sample(mean) - sample(dark)
    signal_counts = float(signal.mean())
    return BandReference(
        exposure_ms=white.exposure_ms,
        time_s=white.time_s,
        dark_frames=white.frames,
        white_frames=white.frames * white.positions,
        dark_variance=_typical_variance(taken) if white.frames > 1 else None,
        white_variance=white.variance if white.frames > 1 else None,
        signal_counts=signal_counts,
        white_reflectance=white.reflectance,
        flicker_share=white.flicker_counts / max(signal_counts, 1) / np.sqrt(white.positions),
        upset=white.upset or taken.upset,
        clipped_share=np.count_nonzero(flags & Flag.CLIPPED.value) / flags.size,
        starved_share=np.count_nonzero(flags & Flag.STARVED.value) / flags.size,
        black_share=float(np.mean(sample(dark) == 0)),
        hot_pixels=int(np.count_nonzero(flags & Flag.MENDED.value)),
        uneven_share=unevenness(signal),
    )


def _take_darks_by_hand(
    rig: Rig, store: ReferenceStore, whites: list[_White], listener: Listener
) -> list[BandReference]:
    """All darks in one go, so that the operator is asked once."""
    if rig.light:
        rig.lighting.off()
    else:
        _cap(rig, True)
    bands = []
    for index, (band, white) in enumerate(zip(rig.file.spec.bands, whites, strict=True)):
        if rig.light and rig.file.spec.filters_in == "camera" and not (rig.wheel and rig.wheel.manual):
            rig.select(band)
        bands.append(_take_dark(rig, store, index, white, listener))
    if not rig.light:
        _cap(rig, False)
    return bands


def _cap(rig: Rig, on: bool) -> None:
    rig.operator.request(Step("cap", "Cap the lens.") if on else Step("uncap", "Take the cap off the lens."))


def _measure_room_light(
    rig: Rig, store: ReferenceStore, bands: list[BandReference], listener: Listener
) -> list[BandReference]:
    """What the lamp-off dark holds over a capped one is room light."""
    _cap(rig, True)
    measured = []
    for index, (band, reference) in enumerate(zip(rig.file.spec.bands, bands, strict=True)):
        set_exposure(rig, reference.exposure_ms)
        capped, _ = mean_level(rig, min(reference.dark_frames, 4), ticker(listener, "dark", band.name))
        share = (float(sample(store.read("dark", index)).mean()) - capped) / max(reference.signal_counts, 1)
        measured.append(reference.model_copy(update={"room_light_share": share}))
    _cap(rig, False)
    return measured
