"""Measurements of the mean level on the white: has the lamp settled, and is the camera linear."""

import math

import numpy as np

from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Tick
from bandrig.acquire.exposure import set_exposure, settled_frames
from bandrig.acquire.store.records import Settling
from bandrig.analysis.sampling import sample

SETTLED_SHARE_PER_MIN = 0.002
FIRST_WAIT_S, LONGEST_WAIT_S, TICK_S = 3.0, 24.0, 0.25
LINEARITY_SHARES = (1 / 8, 9 / 16, 1.0)


def mean_level(rig: Rig, count: int, tick: Tick) -> tuple[float, float]:
    """The mean count of `count` frames, and its standard error."""
    levels = []
    for frame in settled_frames(rig, count):
        levels.append(sample(frame).mean(dtype=np.float64))
        tick(len(levels), count, frame)
    return float(np.mean(levels)), float(np.std(levels, ddof=1)) / math.sqrt(count) if count > 1 else 0.0


def wait_for_lamp(rig: Rig, tick: Tick) -> Settling | None:
    """Watch the lit white until its level stops changing, or the rig's limit is up. None if that limit is zero."""
    limit_s = rig.file.spec.references.settle_limit_s
    if not limit_s:
        return None
    start_s = before_s = rig.clock.now_s()
    wait_s = min(FIRST_WAIT_S, limit_s)

    def waited(*anything: object) -> None:
        tick(min(int(rig.clock.now_s() - start_s), int(limit_s)), int(limit_s) + 1, None)

    before, before_error = mean_level(rig, 6, waited)
    while True:
        for _ in range(math.ceil(wait_s / TICK_S)):
            rig.clock.sleep(TICK_S)
            waited()
        now_s = rig.clock.now_s()
        level, error = mean_level(rig, 6, waited)
        share_per_min = (level - before) / max(before, 1) * 60 / (now_s - before_s)
        within_noise = abs(level - before) <= 3 * math.hypot(error, before_error)
        settled = within_noise or abs(share_per_min) <= SETTLED_SHARE_PER_MIN
        if settled or now_s - start_s >= limit_s:
            tick(1, 1, None)
            return Settling(waited_s=now_s - start_s, share_per_min=share_per_min, settled=settled)
        before, before_error, before_s, wait_s = level, error, now_s, min(2 * wait_s, LONGEST_WAIT_S)


def measure_nonlinearity(rig: Rig, exposure_ms: float | None, tick: Tick) -> tuple[float, float] | None:
    """The error that the camera's response gives a mid grey, and its standard error, from the lit white.

    Three exposures are compared with a straight line, so neither the dark level nor an offset in the exposure time
    enters. None where the camera cannot take three.
    """
    if exposure_ms is None or rig.camera.state().exposure_range_ms is None:
        return None
    points = [(set_exposure(rig, exposure_ms * share), *mean_level(rig, 8, tick)) for share in LINEARITY_SHARES]
    (short_ms, middle_ms, long_ms), (low, middle, high), errors = np.array(points, float).T
    if not short_ms < 0.5 * middle_ms < 0.4 * long_ms or high - low < 0.05 * rig.camera_state().full_scale:
        return None
    along = (middle_ms - short_ms) / (long_ms - short_ms)
    # The bow of a parabola over this part of the range, scaled to its bow over the whole range.
    scale = long_ms / (long_ms - short_ms) / (4 * along * (1 - along) * (high - low))
    error = math.hypot(errors[1], (1 - along) * errors[0], along * errors[2])
    return float((middle - low - along * (high - low)) * scale), float(error * scale)
