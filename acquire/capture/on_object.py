"""Metering on the object itself, for light that no white can stand for: a glow, or what passes through."""

from dataclasses import replace

import numpy as np

from bandrig.acquire.capture.recipes import BandRecipe, needed_s
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.lighting import Dose
from bandrig.acquire.engine.metering import meter, probe
from bandrig.analysis.errors import InputError
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.frames.sampling import cells, sample

FIRST_MS = 2.0
STRAY_MS = 1000.0
STEP = 8
MOST_PROBES = 10
ENOUGH_SHARE, AIM_SHARE, NOTHING_SHARE = 0.015, 0.75, 0.001
"""Of full scale: the signal that an exposure can be worked out from, that which it aims at, and that of no glow."""
LEAST_FRAMES = 4
OVERHEAD = 1.25
"""A shot is lit for longer than its exposures: the camera starts, and reads out."""


def light_allowed_s(dose: Dose, plan: list[BandRecipe]) -> float:
    """The first recipe's share of what the budgets leave for those that are yet to be metered."""
    sharing = sum(each.on_object and each.exposure_ms is None for each in plan)
    kept_s = {light: OVERHEAD * lit_s for light, lit_s in needed_s(plan).items()}
    return dose.left_s(plan[0].lamp[0], kept_s) / sharing


def reference_recipe(engine: Engine, recipe: BandRecipe) -> BandRecipe:
    """The recipe of such a band's white. Stray light is smooth, so a few frames of a second show it well enough."""
    state, shot = engine.camera_state(), replace(recipe.shot("white", "metering"), exposure_ms=None)
    if recipe.kind == "luminescence":
        recipe = replace(recipe, frames=min(recipe.frames, LEAST_FRAMES))
        exposure_ms = engine.set_exposure(min(STRAY_MS, engine.file.spec.metering.max_exposure_ms))
        if probe(engine, shot).brightest < AIM_SHARE * state.full_scale:
            return replace(recipe, exposure_ms=exposure_ms)
    return replace(recipe, exposure_ms=meter(engine, shot))


def metered_on_object(engine: Engine, recipe: BandRecipe, allowed_s: float) -> BandRecipe:
    """The recipe with its exposure, and with no more frames than `allowed_s` of light can give.

    Single frames grow eightfold until one shows anything, so metering takes about a fifth of one frame's light.
    """
    state, rules = engine.camera_state(), engine.file.spec.metering
    if state.exposure_range_ms is None:
        return recipe
    shortest_ms, least_frames = state.exposure_range_ms[0], min(recipe.frames, LEAST_FRAMES)
    longest_ms = min(
        state.exposure_range_ms[1], rules.max_exposure_ms, 1000 * allowed_s / OVERHEAD / (least_frames + 1)
    )
    if longest_ms < shortest_ms:
        raise InputError(
            f"The object has had all the light that its budget allows, before band {recipe.name}. Raise the budget."
        )
    exposure_ms = min(max(FIRST_MS, shortest_ms), longest_ms)
    for _ in range(MOST_PROBES):
        trial = replace(recipe, exposure_ms=exposure_ms, frames=1)
        # The dark comes first, so the frames that a new exposure spoils are dropped unlit.
        dark, lit = (_looked(engine, trial, unlit) for unlit in (True, False))
        share, room = _brightest(lit - dark) / state.full_scale, 1 - float(np.median(dark)) / state.full_scale
        if share > 0.95 * room and exposure_ms > shortest_ms:
            exposure_ms = max(exposure_ms / STEP, shortest_ms)
        elif share < ENOUGH_SHARE and exposure_ms * STEP <= longest_ms:
            exposure_ms *= min(
                STEP, 1 + 1.5 * ENOUGH_SHARE / max(share, 1e-9), max(longest_ms / STEP / exposure_ms, 1.5)
            )
        else:
            break
    if share * longest_ms / exposure_ms < STEP * NOTHING_SHARE:
        # Nothing glows. Long exposures would add only light.
        return replace(
            recipe, exposure_ms=engine.set_exposure(max(exposure_ms / STEP, shortest_ms)), frames=least_frames
        )
    # Single pixels now, or a thin bright line would clip. A few specks of lint, which glow fiercely, still may.
    share = max(float(np.percentile(lit - dark, 99.9)) / state.full_scale, share)
    wanted_ms = min(max(exposure_ms * AIM_SHARE * room / rules.highlight / share, shortest_ms), longest_ms)
    affordable = min(1000 * allowed_s / OVERHEAD / wanted_ms - 1, recipe.frames)
    return replace(recipe, exposure_ms=engine.set_exposure(wanted_ms), frames=max(int(affordable), least_frames))


def _looked(engine: Engine, trial: BandRecipe, unlit: bool) -> Image:
    shot = trial.dark("object") if unlit else trial.shot("object")
    with engine.streaming(replace(shot, phase="metering")) as frames:
        (frame,) = frames
    return sample(frame)


def _brightest(signal: Image) -> float:
    """Of small means, in which noise is low."""
    return float(np.percentile(cells(signal, 3).mean(axis=2), 99.9))
