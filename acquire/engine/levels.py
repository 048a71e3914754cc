"""Measurements of the mean level on the white: has the lamp settled, and is the camera linear."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.shots import Shot
from bandrig.analysis.frames.sampling import sample

SETTLED_SHARE_PER_MIN, UNSEEN_SHARE_PER_MIN = 0.002, 0.02
FIRST_WAIT_S, LONGEST_WAIT_S, TICK_S = 3.0, 24.0, 0.25
LINEARITY_SHARES = (1.0, 9 / 16, 1 / 8)
"""The white's own exposure comes first, since the camera has it already."""
LINEARITY_FRAMES, MOST_LINEARITY_FRAMES = 8, 256
LINEARITY_ERROR = 0.0015
STAGGERED_FRAMES, STAGGERED_REPEATS = 23, 4
"""A prime number of frames gets a burst for each, which also cancels the overtones of a dimmer's pulses."""


@dataclass(frozen=True)
class LampWait:
    """How long a lamp was waited for, and the change a minute that was left."""

    waited_s: float
    share_per_min: float
    settled: bool


def mean_level(engine: Engine, shot: Shot) -> tuple[float, float]:
    """The mean count of a shot's frames, and its standard error."""
    with engine.streaming(shot) as frames:
        levels = [sample(frame).mean(dtype=np.float64) for frame in frames]
    return float(np.mean(levels)), float(np.std(levels, ddof=1)) / math.sqrt(len(levels)) if len(levels) > 1 else 0.0


def wait_for_lamp(engine: Engine, shot: Shot) -> LampWait | None:
    """Watch the lit white until its level stops changing, or the rig's limit is up. None if that limit is zero."""
    limit_s, clock = engine.file.spec.references.settle_limit_s, engine.clock
    if not limit_s:
        return None
    told, look = replace(shot, phase="settling"), replace(shot, frames=6, phase="")
    with engine.holding(shot):
        start_s = before_s = clock.now_s()
        wait_s, (before, before_error) = min(FIRST_WAIT_S, limit_s), mean_level(engine, look)
        while True:
            for _ in range(math.ceil(wait_s / TICK_S)):
                engine.tell(told, min(int(clock.now_s() - start_s), int(limit_s)), int(limit_s) + 1)
                clock.sleep(TICK_S)
            now_s, (level, error) = clock.now_s(), mean_level(engine, look)
            share_per_min = (level - before) / max(before, 1) * 60 / (now_s - before_s)
            unseen_per_min = 3 * math.hypot(error, before_error) / max(before, 1) * 60 / (now_s - before_s)
            within_noise = abs(share_per_min) <= unseen_per_min
            settled = within_noise or abs(share_per_min) <= SETTLED_SHARE_PER_MIN
            # Over a short wait, flicker would hide a lamp that is far from warm.
            sure = unseen_per_min <= UNSEEN_SHARE_PER_MIN or wait_s >= LONGEST_WAIT_S / 2
            if (settled and sure) or now_s - start_s >= limit_s:
                engine.tell(told, 1, 1)
                return LampWait(now_s - start_s, 0.0 if within_noise else share_per_min, settled)
            before, before_error, before_s, wait_s = level, error, now_s, min(2 * wait_s, LONGEST_WAIT_S)


def measure_nonlinearity(engine: Engine, white: Shot, ripple_share: float = 0.0) -> tuple[float, float] | None:
    """The error that the camera's response gives a mid grey, and its standard error, from a well-exposed white.

    Three exposures are compared with a straight line, so neither the dark level nor an offset in the exposure time
    enters. None where the camera cannot take three. A staggered shot's level is as sure as its `ripple_share`.
    """
    found = _bow(engine, white, LINEARITY_FRAMES, ripple_share)
    if found is None or found[1] <= LINEARITY_ERROR:
        return found
    # Flicker or a wandering black level must not hide it.
    if white.stagger_ms:
        bows = [(_bow(engine, white, STAGGERED_FRAMES, ripple_share) or found)[0] for _ in range(STAGGERED_REPEATS)]
        return float(np.mean(bows)), float(np.std(bows, ddof=1)) / math.sqrt(len(bows) - 1)
    frames = min(math.ceil(LINEARITY_FRAMES * (1.3 * found[1] / LINEARITY_ERROR) ** 2), MOST_LINEARITY_FRAMES)
    return _bow(engine, white, frames, ripple_share)


def _bow(engine: Engine, white: Shot, frames: int, ripple_share: float) -> tuple[float, float] | None:
    state = engine.camera_state()
    if white.exposure_ms is None or state.exposure_range_ms is None:
        return None
    look = replace(white, exposure_ms=None, frames=frames, phase="linearity")
    with engine.holding(look):
        wanted_ms = [white.exposure_ms * share for share in LINEARITY_SHARES]
        points = [(engine.set_exposure(each), *mean_level(engine, look)) for each in wanted_ms]
    (short_ms, middle_ms, long_ms), (low, middle, high), errors = np.array(points[::-1], float).T
    if not short_ms < 0.5 * middle_ms < 0.4 * long_ms or high - low < 0.05 * state.full_scale:
        return None
    if white.stagger_ms:
        errors[:] = ripple_share * high / 2
    along = (middle_ms - short_ms) / (long_ms - short_ms)
    # The bow of a parabola over this part of the range, scaled to its bow over the whole range.
    scale = long_ms / (long_ms - short_ms) / (4 * along * (1 - along) * (high - low))
    error = math.hypot(errors[1], (1 - along) * errors[0], along * errors[2])
    return float((middle - low - along * (high - low)) * scale), float(error * scale)
