"""The frames that characterise a rig: flats from dark to saturation, each band's white, and capped darks."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.capture.recipes import BandRecipe, band_recipes
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.levels import wait_for_lamp
from bandrig.acquire.engine.metering import meter, probe
from bandrig.acquire.engine.shots import Shot
from bandrig.acquire.rig.poses import Pose
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.correction import reference_flags
from bandrig.analysis.frames.sampling import sample
from bandrig.analysis.progress import Progress
from bandrig.drivers.errors import DeviceError

Stack = NDArray[np.uint16]
"""(frame, row, column), an even sample of each frame's pixels."""

SHARES = np.linspace(0.06, 0.9, 13)
"""The exposures of the flats, as shares of the one that saturates the brightest pixels."""
WHITE_SHARE = 0.75
LONG_DARK_MS = 1000.0
VALUES_PER_STACK = 1 << 17
LEAST_FRAMES, MOST_FRAMES = 4, 64
LEAST_SPAN_SHARE = 0.1
STEADY_SHARE = 0.001
"""Flicker under this is small beside one pixel's shot noise, so a rough figure serves."""
FLICKER_FRAMES = (32, 1000)
FLICKER_LIMIT_S = 30.0


@dataclass(frozen=True)
class Reach:
    """How far a band's light drives the camera.

    Attributes:
        top_counts: Where the brightest pixels saturate, or else what they read at the longest exposure.
        top_ms: The exposure that just brings them there.
    """

    white: Shot
    top_counts: float
    top_ms: float
    saturates: bool


@dataclass(frozen=True)
class White:
    """A band's white, and the same with the lamp off where that needs no operator."""

    exposure_ms: float
    lit: Stack
    unlit: Stack | None


@dataclass(frozen=True)
class Sweep:
    """Everything that was taken. Flats and darks are by their exposure in ms, and each flat and white has its dark.

    Attributes:
        middle_ms: The exposure of the flat at half of saturation.
        frame_means: Of a run of frames at that exposure.
    """

    reach: Reach
    flats: dict[float, Stack]
    darks: dict[float, Stack]
    middle_ms: float
    frame_means: list[float]
    whites: list[White]
    hot_pixels: int
    lamp_settled: bool


def take_sweep(rig: Engine, progress: Progress) -> Sweep:
    """Have the white placed, and take all the frames. The camera must have an exposure control."""
    recipes = [
        replace(recipe.only(at), exposure_ms=None) for recipe in band_recipes(rig.file.spec) for at in recipe.bands
    ]
    reach = _choose_band(rig, recipes)
    with rig.holding(lit := reach.white):
        settling = wait_for_lamp(rig, replace(lit, exposure_ms=reach.top_ms / 2))
        # Up and then down, so that a drifting lamp is not taken for a bent response.
        wanted_ms = reach.top_ms * np.r_[SHARES, SHARES[::-1]]
        flats = _stacks(rig, lit, wanted_ms.tolist(), "Flats", progress)
        middle_ms = min(flats, key=lambda exposure_ms: abs(exposure_ms - reach.top_ms / 2))
        frame_means = _watch_lamp(rig, replace(lit, exposure_ms=middle_ms, phase="flicker"))
    share = WHITE_SHARE * (min(reach.top_counts / rig.camera_state().full_scale, 1) if reach.saturates else 1)
    whites = [_white(rig, recipe, share, progress) for recipe in recipes]

    capped = replace(reach.white, subject="cap", pose=Pose(), frames=LEAST_FRAMES, phase="hot pixels", band="")
    long_ms = min(LONG_DARK_MS, _limits_ms(rig)[1])
    exposures_ms = {*flats, *(white.exposure_ms for white in whites), long_ms / 2, long_ms}
    darks = _stacks(rig, capped, sorted(exposures_ms), "Darks", progress)
    dark = rig.take(replace(capped, exposure_ms=max(white.exposure_ms for white in whites))).average.mean
    hot = reference_flags(dark, dark, rig.camera_state().full_scale) & Flag.MENDED.value
    settled = settling is None or settling.settled
    return Sweep(reach, flats, darks, middle_ms, frame_means, whites, int(np.count_nonzero(hot)), settled)


def _limits_ms(rig: Engine) -> tuple[float, float]:
    limits_ms = rig.camera_state(as_stated=True).exposure_range_ms
    assert limits_ms is not None
    return limits_ms[0], min(limits_ms[1], rig.file.spec.metering.max_exposure_ms)


def _stacks(rig: Engine, shot: Shot, exposures_ms: list[float], task: str, progress: Progress) -> dict[float, Stack]:
    """A stack for each exposure as read back. A small sensor gives more frames, for the same precision."""
    state = rig.camera_state(as_stated=True)
    count = min(max(2 * math.ceil(VALUES_PER_STACK / (2 * state.rows * state.columns)), LEAST_FRAMES), MOST_FRAMES)
    taken: dict[float, list[Stack]] = {}
    for index, wanted_ms in enumerate(exposures_ms):
        frames = taken.setdefault(rig.set_exposure(wanted_ms) or wanted_ms, [])
        with rig.streaming(replace(shot, exposure_ms=wanted_ms, frames=count, phase="")) as stream:
            for number, frame in enumerate(stream, 1):
                frames.append(sample(frame).astype(np.uint16))
                progress(task, index * count + number, len(exposures_ms) * count)
    return {exposure_ms: np.stack(taken.pop(exposure_ms)) for exposure_ms in sorted(taken)}


def _watch_lamp(rig: Engine, shot: Shot) -> list[float]:
    """Each frame's mean. A frame is one sample of the flicker, so an unsteady lamp is watched for longer."""
    (least, most), end_s = FLICKER_FRAMES, rig.clock.now_s() + FLICKER_LIMIT_S
    means: list[float] = []
    with rig.streaming(replace(shot, frames=most)) as frames:
        for frame in frames:
            means.append(float(sample(frame).mean(dtype=np.float64)))
            steady = len(means) == least and np.std(means) < STEADY_SHARE * np.mean(means)
            if steady or (len(means) >= least and rig.clock.now_s() > end_s):
                rig.tell(shot, most, most)
                break
    return means


def _white(rig: Engine, recipe: BandRecipe, share: float, progress: Progress) -> White:
    with rig.holding(shot := recipe.shot("white")):
        twice_ms = [meter(rig, shot, share) or 0.0] * 2
        [(exposure_ms, lit)] = _stacks(rig, shot, twice_ms, f"White, band {recipe.name}", progress).items()
    if not rig.lighting.automatic:
        return White(exposure_ms, lit, None)
    unlit = _stacks(rig, recipe.dark("white"), [exposure_ms], f"Room light, band {recipe.name}", progress)
    return White(exposure_ms, lit, *unlit.values())


def _choose_band(rig: Engine, recipes: list[BandRecipe]) -> Reach:
    """The first band that takes the camera from near dark to saturation, or else the one that takes it furthest."""
    found = []
    for recipe in recipes:
        with rig.holding(shot := recipe.shot("white", "finding saturation")):
            reach = _reach(rig, shot)
        if reach and reach.saturates:
            return reach
        found += [reach] if reach else []
    if not found:
        shortest_ms, longest_ms = _limits_ms(rig)
        raise DeviceError(
            f"No band takes the camera from dark to bright between {shortest_ms:g} and {longest_ms:g} ms. Check that "
            "the white tile is lit and the lens uncapped, then set the light or the iris so that it fills the range."
        )
    return max(found, key=lambda reach: reach.top_counts)


def _reach(rig: Engine, shot: Shot) -> Reach | None:
    """None for a band that is too dim or too bright. A sensor may saturate well under the count that it states."""
    full_scale, (shortest_ms, longest_ms) = rig.camera_state(as_stated=True).full_scale, _limits_ms(rig)

    def look(wanted_ms: float) -> tuple[float, float]:
        return rig.set_exposure(wanted_ms) or wanted_ms, probe(rig, shot).brightest

    top_ms = rig.set_exposure(min(4 * (meter(rig, shot) or 0.0), longest_ms)) or longest_ms
    top, (_, floor) = probe(rig, shot), look(shortest_ms)
    span = top.brightest - floor
    if span < 0.3 * top.brightest:
        return None
    exposure_ms, level = look(top_ms / 2)
    saturates = level - floor > 0.9 * span or top.brightest >= full_scale
    if not saturates and span < LEAST_SPAN_SHARE * full_scale:
        return None
    wanted_ms = top_ms / 2
    while level - floor > 0.7 * span and wanted_ms > shortest_ms:
        wanted_ms /= 2
        exposure_ms, level = look(wanted_ms)
    if exposure_ms <= shortest_ms or level <= floor:
        return None
    top_ms = min(shortest_ms + (exposure_ms - shortest_ms) * span / (level - floor), top_ms)
    if shortest_ms > SHARES[2] * top_ms:
        return None
    # Full wells differ from pixel to pixel, and the first of them to fill sets the limit.
    early = saturates and top.brightest < full_scale
    return Reach(shot, top.brightest - early * 3 * top.scatter, top_ms, saturates)
