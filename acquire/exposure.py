"""Setting and metering the exposure."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Tick, ignore
from bandrig.acquire.rig.spec import Band
from bandrig.analysis.noise import metering_level
from bandrig.analysis.sampling import cells, sample
from bandrig.drivers.depth import piled_up_bits
from bandrig.drivers.errors import DeviceError, SettingError
from bandrig.drivers.interfaces import Frame

LATE_FRAMES = 5
"""Some sensors apply a new exposure this many frames late."""
MAX_PROBES = 14
SAME_EXPOSURE = 0.001


def same_exposure(one_ms: float | None, other_ms: float | None) -> bool:
    """Whether two exposures agree to a thousandth. None is a camera without exposure control."""
    if one_ms is None or other_ms is None:
        return one_ms == other_ms
    return math.isclose(one_ms, other_ms, rel_tol=SAME_EXPOSURE)


def set_exposure(rig: Rig, exposure_ms: float | None) -> float | None:
    """Set the nearest exposure, and return it as read back. None, or a camera without the control, changes nothing."""
    state = rig.camera.state()
    if exposure_ms is None or state.exposure_range_ms is None or exposure_ms == state.exposure_ms:
        return state.exposure_ms
    read_back_ms = rig.camera.set_exposure_ms(float(exposure_ms))
    if read_back_ms != state.exposure_ms:
        rig.unsettled_frames = LATE_FRAMES
    return read_back_ms


def settled_frames(rig: Rig, count: int, trusted: int = 0) -> Generator[Frame, None, None]:
    """`count` frames, after dropping those that may have an old exposure.

    A caller that would itself notice a jump in level among its first `trusted` frames saves the wait for those.
    """
    dropped = max(rig.unsettled_frames - trusted, 0)
    with closing(rig.camera.frames(dropped + count)) as frames:
        for index, frame in enumerate(frames):
            rig.unsettled_frames = max(rig.unsettled_frames - 1, 0)
            if index == dropped:
                _require_stated_depth(rig, frame)
            if index >= dropped:
                yield frame


def _require_stated_depth(rig: Rig, frame: Frame) -> None:
    """Fewer bits at the bottom of a 16-bit pixel look like a dim picture, until they clip and nothing flags it."""
    bits = piled_up_bits(sample(frame))
    if bits and bits < 16 and rig.camera_state().full_scale == 0xFFFF:
        raise SettingError(
            f"The camera says that it has 16 bits, but its counts stop at {(1 << bits) - 1}. "
            f"Set `camera.bit_depth: {bits}` in the rig file."
        )


@dataclass(frozen=True)
class Probe:
    """What two frames say of the stage, in counts.

    Attributes:
        brightest: The level of the brightest part, averaged so that noise and hot pixels do not raise it.
        scatter: How far single pixels stray from that level, by noise and fixed patterns.
        snr: One frame's mean level over its temporal noise.
    """

    brightest: float
    scatter: float
    snr: float


def probe(rig: Rig, tick: Tick = ignore) -> Probe:
    """Look at the stage with the present settings."""
    frames = []
    for frame in settled_frames(rig, 2):
        frames.append(sample(frame))
        tick(len(frames), 2, frame)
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
    return Probe(float(np.percentile(levels, 99.5)), math.hypot(scatter, flicker), snr)


def meter(rig: Rig, band: Band, tick: Tick = ignore, reflectance: float = 1.0) -> float | None:
    """Set the exposure at which a perfect white reads 3800 of 4095, or less where its noise would clip.

    The band must be selected and lit, with something of this `reflectance` on the stage. Returns the exposure as read
    back, which is None or fixed for a camera without exposure control.
    """
    state, rules = rig.camera_state(), rig.file.spec.metering
    if state.exposure_range_ms is None:
        return state.exposure_ms
    shortest_ms, longest_ms = state.exposure_range_ms[0], min(state.exposure_range_ms[1], rules.max_exposure_ms)
    exposure_ms = set_exposure(rig, min(state.exposure_ms or 10.0, longest_ms))
    best: tuple[float, float] | None = None
    for _ in range(MAX_PROBES):
        assert exposure_ms is not None
        seen = probe(rig, tick)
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
        before_ms, exposure_ms = exposure_ms, set_exposure(rig, min(max(wanted_ms, shortest_ms), longest_ms))
        if exposure_ms == before_ms:
            break
    if best is None:
        raise DeviceError(
            f"Band {band.name} saturates the camera even at {exposure_ms:g} ms. Dim the light or close the iris, and "
            "check that the band's slot holds a filter."
        )
    return set_exposure(rig, best[1])


def expose_for(rig: Rig, band: Band, tick: Tick, reflectance: float) -> float | None:
    """Set the band's own exposure, or else `meter` one. Returns it as read back."""
    return meter(rig, band, tick, reflectance) if band.exposure_ms is None else set_exposure(rig, band.exposure_ms)


def frames_for_snr(target: float, frame_snr: float, most: int, white_frames: int | None = None) -> int:
    """How many frames give a white this signal-to-noise ratio, once divided by a white of `white_frames` frames."""
    # A little over the target, since the noise that it is worked out from is itself measured.
    room = (frame_snr / (1.02 * target)) ** 2 - (1 / white_frames if white_frames else 0)
    return min(max(math.ceil(1 / room), 4), most) if room > 0 else most
