"""Measuring a rig's camera and the throughput of its bands, through the device interfaces alone."""

import logging
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.rig.file import RigFile, RigLike, load_rig
from bandrig.acquire.tools.sweep import Stack, Sweep, White, take_sweep
from bandrig.acquire.tools.twin import BandThroughput, Characterisation, save_twin
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike, check_output, refuse_replacing
from bandrig.analysis.frames import photon_transfer
from bandrig.analysis.frames.nonuniformity import measure_nonuniformity, squared_radius
from bandrig.analysis.frames.photon_transfer import Level
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.progress import Progress, silent
from bandrig.drivers.errors import DeviceError, SettingError

log = logging.getLogger(__name__)

LEAST_SIDE_PX = 16
NOTABLE_SHARE = 0.01


def characterise(
    rig: RigLike | Engine, output: PathLike | None = None, *, force: bool = False, progress: Progress = silent
) -> Characterisation:
    """Measure a rig on its white tile and with its lens capped, and write its simulated twin to `output` if given."""
    rig = rig if isinstance(rig, Engine) else load_rig(rig).plain
    if output is not None:
        _check_twin_path(rig.file if isinstance(rig, Engine) else rig, output, force)
    with open_rig(rig) as opened:
        state = opened.camera_state(as_stated=True)
        if state.exposure_range_ms is None:
            raise SettingError("This camera's exposure cannot be set, and characterising needs a series of exposures.")
        if min(state.rows, state.columns) < LEAST_SIDE_PX:
            raise SettingError(f"Characterising needs {LEAST_SIDE_PX} pixels each way. Enlarge the camera's region.")
        with opened.running(lambda event: progress(event.task, event.done, event.total)):
            sweep = take_sweep(opened, progress)
        opened.set_exposure(state.exposure_ms)
        try:
            result = _analyse(opened, sweep)
        except InputError as error:
            raise DeviceError(
                f"{error} Switch off the camera's gamma, denoising and automatic gain, and keep the tile still. "
                "A simulated rig needs `simulation.noise: sensor`."
            ) from error
    for warning in result.warnings:
        log.warning("%s", warning)
    if output is not None:
        save_twin(result, output, force)
    return result


def _check_twin_path(file: RigFile, output: PathLike, force: bool) -> None:
    if Path(output).resolve() == (file.folder / Path(file.source).name).resolve():
        raise InputError(f"{output} is the rig file itself. Give the twin another name.")
    refuse_replacing(check_output(output, force), file.inputs)
    # A faulty curve must show now, and not once the measurement is over.
    _ = file.optics, file.white


def _analyse(rig: Engine, sweep: Sweep) -> Characterisation:
    state, reach, middle_ms = rig.camera_state(as_stated=True), sweep.reach, sweep.middle_ms
    # Left-aligned counts come in steps of more than one. Every figure is in the converter's own counts.
    step = 1 << max(state.full_scale.bit_length() - state.bit_depth, 0)
    full_scale = state.full_scale // step

    def counts(stack: Stack) -> Stack:
        return stack // step

    flat, dark = counts(sweep.flats[middle_ms]), counts(sweep.darks[middle_ms])
    # A warm sensor can fill in a long dark.
    unfilled = [ms for ms, stack in sweep.darks.items() if ms <= middle_ms or stack.mean() < reach.top_counts / 2]
    sound = photon_transfer.sound_pixels(flat, dark, counts(sweep.darks[max(unfilled)]))
    if sound.mean() < 0.5:
        raise InputError("Most pixels read no more on the white than with the lens capped.")

    def level(stack: Stack, exposure_ms: float) -> Level:
        return photon_transfer.measure_level(counts(stack), exposure_ms, sound)

    darks = {exposure_ms: level(stack, exposure_ms) for exposure_ms, stack in sweep.darks.items()}
    flats = [level(stack, ms) for ms, stack in sweep.flats.items() if not _clips(stack, sound, reach.top_counts)]
    paired = [darks[each.exposure_ms] for each in flats]
    middle = level(sweep.flats[middle_ms], middle_ms)
    middle_counts = middle.mean - darks[middle_ms].mean
    span_counts = middle_counts * reach.top_ms / middle_ms
    gain, gain_error = photon_transfer.fit_gain(flats, paired, span_counts)
    linearity = photon_transfer.fit_linearity(flats, paired, span_counts, full_scale)

    def throughput(name: str, white: White) -> BandThroughput:
        lit, capped = level(white.lit, white.exposure_ms), darks[white.exposure_ms]
        room = 0.0 if white.unlit is None else level(white.unlit, white.exposure_ms).mean - capped.mean
        signal = linearity.straightened(lit.mean - capped.mean, full_scale) - room
        if signal < 1:
            raise DeviceError(f"Band {name} gives no signal in {white.exposure_ms:g} ms. Check its slot and its light.")
        snr = (lit.mean - capped.mean - room) / math.sqrt(max(lit.variance, photon_transfer.ROUNDING_VARIANCE))
        room_share = None if white.unlit is None else max(room / signal, 0.0)
        return BandThroughput(name, white.exposure_ms, signal, signal * gain / white.exposure_ms, snr, room_share)

    result = Characterisation(
        rig=rig.file,
        camera=state,
        devices={name: rig.describe(name) for name in rig.devices},
        simulated=rig.simulated,
        electrons_per_count=gain,
        electrons_per_count_error=gain_error,
        dark=photon_transfer.fit_dark([darks[ms] for ms in unfilled]),
        full_scale=full_scale,
        saturation_counts=int(reach.top_counts) // step if reach.saturates else None,
        linearity=linearity,
        flicker=photon_transfer.flicker_share(
            sweep.frame_means, step * middle_counts, step**2 * middle.variance / sound.size
        ),
        nonuniformity=measure_nonuniformity(flat, dark, sound, sample(squared_radius(state.rows, state.columns))),
        hot_pixels=sweep.hot_pixels,
        bands=tuple(map(throughput, rig.file.optics.names, sweep.whites)),
        flats=tuple(flats),
        darks=tuple(darks.values()),
    )
    return replace(result, warnings=tuple(_warnings(result, sweep, rig.camera_state().full_scale)))


def _clips(stack: Stack, sound: NDArray[np.bool_], top_counts: float) -> bool:
    return int(np.count_nonzero((stack >= top_counts) & sound)) > 0.002 * stack.size


def _warnings(result: Characterisation, sweep: Sweep, assumed_full_scale: int) -> list[str]:
    floored = result.darks[0].floored
    room = max(result.bands, key=lambda band: band.room_light_share or 0)
    conditions = {
        "No band saturates the camera, so its full scale was not measured. Give it more light.": (
            not sweep.reach.saturates
        ),
        f"The camera saturates under the {assumed_full_scale} counts that captures assume, so they would miss "
        f"clipping. Add `metering: {{saturation_counts: {int(sweep.reach.top_counts)}}}` to the rig file.": (
            sweep.reach.saturates and sweep.reach.top_counts < 0.998 * assumed_full_scale
        ),
        f"{floored:.0%} of a dark's pixels read zero, so read noise and offset are rough, and dark objects will be "
        "biased. Raise the camera's black level.": floored > photon_transfer.FLOORED_SHARE,
        "The dark noise is lost in rounding, so the read noise is an upper limit, and offset and dark current are "
        "rough. Use more bits or more gain.": not result.dark.resolved,
        f"The response bends by {result.linearity.loss:.1%} at full scale. Switch off gamma and look-up tables, or "
        "raise `metering.highlight` to stay low in the range.": abs(result.linearity.loss) > 2 * NOTABLE_SHARE,
        f"The lamp is too unsteady to show a bend of under {4 * result.linearity.loss_error:.0%} in the response. "
        "Use a regulated supply.": not result.linearity.loss and result.linearity.loss_error > NOTABLE_SHARE,
        "The lamp had not settled, so linearity and throughput are rough. Let it warm up.": not sweep.lamp_settled,
        f"Room light is {room.room_light_share or 0:.1%} of the lamp's in band {room.name}. Shade the stage.": (
            (room.room_light_share or 0) > NOTABLE_SHARE
        ),
    }
    return [text for text, holds in conditions.items() if holds]
