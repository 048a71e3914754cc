"""Choosing exposures and numbers of frames."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bandrig.acquire.engine.engine import LATE_FRAMES, Engine
from bandrig.acquire.engine.shots import Shot
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.frames.noise import metering_level
from bandrig.analysis.frames.sampling import cells, sample
from bandrig.analysis.quality.clipping import LEAST_TOP_SHARE, piles_up
from bandrig.drivers.errors import DeviceError

MAX_PROBES = 14


@dataclass(frozen=True)
class MeterReading:
    """What two frames say of the stage, in counts.

    Attributes:
        brightest: The level of the brightest part, averaged so that noise and hot pixels do not raise it.
        scatter: How far single pixels stray from that level, by noise and fixed patterns.
        snr: One frame's mean level over its temporal noise.
        flat_top: The highest count, if many pixels have just that, as they do where the camera saturates.
    """

    brightest: float
    scatter: float
    snr: float
    flat_top: int | None


def probe(engine: Engine, shot: Shot, trusted: int = 0) -> MeterReading:
    """Look at a shot's subject in two frames. Of a colour camera's sites, the brightest counts."""
    with engine.streaming_sites(replace(shot, frames=2), trusted) as stream:
        frames = [list(map(sample, sites)) for sites in stream]
    return max(map(_probed, zip(*frames, strict=True)), key=lambda seen: seen.brightest)


def _probe_after(engine: Engine, shot: Shot, before: MeterReading | None, times: float) -> MeterReading:
    """Probe at an exposure so many `times` the last. Frames that show as much more light are not waited beyond."""
    if before and before.flat_top is None:
        seen, expected = probe(engine, shot, trusted=LATE_FRAMES), before.brightest * times
        if abs(seen.brightest - expected) < abs(before.brightest - expected) / 4:
            return seen
    return probe(engine, shot)


def _probed(frames: tuple[Image, ...]) -> MeterReading:
    first, second = (np.sort(cells(each, 8), axis=2) for each in frames)
    count = first.shape[2]
    # The middle half of each cell, which hot pixels do not reach.
    middle = slice(count // 4, count - count // 4)
    levels = (first[..., middle].mean(axis=2) + second[..., middle].mean(axis=2)) / 2
    bright = levels >= np.percentile(levels, 90)
    scatter = np.mean((first[..., middle.stop - 1] - first[..., middle.start])[bright]) / 1.349
    flicker = abs(float(frames[0].mean() - frames[1].mean()))
    noise = float(np.std(frames[0] - frames[1])) / math.sqrt(2)
    snr = float(frames[0].mean()) / noise if noise else math.inf
    brightest, top = float(np.percentile(levels, 99.5)), int(frames[1].max())
    return MeterReading(
        brightest, math.hypot(scatter, flicker), snr, top if brightest == top or piles_up(frames[1]) else None
    )


def meter(engine: Engine, shot: Shot, reflectance: float = 1.0) -> float | None:
    """Set the shot's own exposure, or else the one at which a perfect white reads 3800 of 4095, or less if it is noisy.

    The subject has this `reflectance`. Returns the exposure as read back, which is None or fixed for a camera without
    exposure control.
    """
    state, rules = engine.camera_state(), engine.file.spec.metering
    if shot.exposure_ms is not None or state.exposure_range_ms is None:
        return engine.set_exposure(shot.exposure_ms)
    shortest_ms, longest_ms = state.exposure_range_ms[0], min(state.exposure_range_ms[1], rules.max_exposure_ms)
    best: tuple[float, float] | None = None
    doubted, seen, times = False, None, 1.0
    with engine.holding(shot):
        exposure_ms = engine.set_exposure(min(state.exposure_ms or 10.0, longest_ms))
        for _ in range(MAX_PROBES):
            assert exposure_ms is not None
            seen = _probe_after(engine, replace(shot, phase=shot.phase and "metering"), seen, times)
            if seen.flat_top and not doubted and LEAST_TOP_SHARE < seen.flat_top / state.full_scale < 0.99:
                doubted, longer = True, replace(shot, exposure_ms=1.1 * exposure_ms, phase="")
                # More light changes nothing in a camera that tops out before its stated full scale.
                if probe(engine, longer).flat_top == seen.flat_top and engine.camera_state().exposure_ms != exposure_ms:
                    state, best = replace(state, full_scale=seen.flat_top), None
            if seen.brightest >= 0.99 * state.full_scale:
                wanted_ms = exposure_ms / 4
            else:
                target = metering_level(state.full_scale, seen.scatter) * min(reflectance, 1) / rules.highlight
                miss = abs(seen.brightest - target)
                best = min(best or (miss, exposure_ms), (miss, exposure_ms))
                if miss <= 0.5 + 0.3 * seen.scatter:
                    break
                # The dark offset is not known yet. Leaving it out makes each step fall a little short, never overshoot.
                wanted_ms = exposure_ms * min(target / max(seen.brightest, 1), 30)
            before_ms, exposure_ms = exposure_ms, engine.set_exposure(min(max(wanted_ms, shortest_ms), longest_ms))
            if not exposure_ms or exposure_ms == before_ms:
                break
            times = exposure_ms / before_ms
    if best is None:
        raise DeviceError(
            f"Band {shot.band} saturates the camera even at {exposure_ms:g} ms. Dim the light or close the iris, and "
            "check that the band's slot holds a filter."
        )
    return engine.set_exposure(best[1])


def frames_for_snr(target: float, frame_snr: float, most: int, white_frames: int | None = None) -> int:
    """How many frames give a white this signal-to-noise ratio, once divided by a white of `white_frames` frames."""
    # A little over the target, since the noise that it is worked out from is itself measured.
    room = (frame_snr / (1.02 * target)) ** 2 - (1 / white_frames if white_frames else 0)
    return min(max(math.ceil(1 / room), 4), most) if room > 0 else most
