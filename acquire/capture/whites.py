"""Taking each band's white and dark."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

from bandrig.acquire.capture.conditions import present_conditions
from bandrig.acquire.capture.habits import measure_veiling, with_habits
from bandrig.acquire.capture.on_object import reference_recipe
from bandrig.acquire.capture.recipes import BandRecipe, band_recipes
from bandrig.acquire.capture.target import place_on_target
from bandrig.acquire.engine.averaged import Taken
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.levels import measure_nonlinearity, wait_for_lamp
from bandrig.acquire.engine.metering import frames_for_snr, meter, probe
from bandrig.acquire.engine.ripple import Ripples
from bandrig.acquire.rig.poses import Pose
from bandrig.acquire.store.records import BandReference, ReferenceSet, Settling
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.averaging import Average, Upset
from bandrig.analysis.frames.correction import reference_flags
from bandrig.analysis.frames.nonuniformity import unevenness
from bandrig.analysis.frames.sampling import sample

RAKING_HEADROOM = 2.0
SURELY_LINEAR, MOST_FULLER = 0.002, 2.0
STEADY_LEVEL, MOST_TIMES = 0.0012, 16
CLIPPED_SHARE, HEADROOM, MOST_RETAKES = 0.001, 0.05, 3


@dataclass(frozen=True)
class _Summary:
    """One shot of one band, without its picture. `variance` is from pixel to pixel alone: flicker is judged apart."""

    time_s: float
    variance: float | None
    flicker_counts: float
    upset: Upset | None
    clipped_share: float


def take_references(engine: Engine, store: ReferenceStore, object_follows: bool = False) -> ReferenceSet:
    """Fill a store. The object leaves the stage before any light, and each lamp settles on the white."""
    spec, conditions, recipes = engine.file.spec, present_conditions(engine), []
    whites: dict[int, list[_Summary]] = {index: [] for index in range(len(spec.bands))}
    darks: dict[int, _Summary] = {}
    ripples, ripple_shares = Ripples(engine), dict[int, dict[str, float]]()
    placements = place_on_target(engine, band_recipes(spec))
    settlings: dict[tuple[str, str | None], Settling] = {}
    for recipe in _each_settled(engine, band_recipes(spec), settlings, ripples):
        with engine.holding(recipe.shot("white")):
            recipe, left, white = _take_white(engine, recipe, ripples)
        recipes.append(recipe)
        ripple_shares |= dict.fromkeys(recipe.bands, left)
        _add_white(store, recipe, white, whites)
        del white
        if engine.lighting.automatic:
            # Now, while the band's filter is in the beam for any room light.
            darks |= _take_dark(engine, store, recipe)
    last = max(
        reversed(recipes), key=lambda each: (each.kind != "luminescence", each.pose.by_hand == recipes[-1].pose.by_hand)
    )
    exposed_well = last.kind != "luminescence" and all(whites[index][0].clipped_share < 0.01 for index in last.bands)
    nonlinearity = _nonlinearity(engine, last, ripples) if exposed_well else None
    for position in range(2, spec.references.white_positions + 1):
        engine.place("white", position)
        for recipe in (each for each in recipes if each.kind != "transmittance"):
            _add_white(store, recipe, engine.take(recipe.shot("white")), whites)
    if not engine.lighting.automatic:
        # All in one go, so that the operator is asked once. Filters matter only if room light can pass them.
        by_hand = any(wheel.manual for wheel in engine.wheels.values())
        filtered = engine.lights and spec.filters_in == "camera" and not by_hand
        for recipe in recipes:
            darks |= _take_dark(engine, store, recipe if filtered else replace(recipe, pose=Pose()))
    capped = _capped_levels(engine, recipes) if spec.references.cap and engine.lights else {}
    veiling = measure_veiling(engine, store, recipes)
    if object_follows:
        # A manual lamp was switched off for the darks, and must warm up again before the object comes.
        by_hand_again = [each for each in reversed(recipes) if each.lamp[0] in engine.lights]
        again = _settle_lamps(engine, [each for each in by_hand_again if engine.lights[each.lamp[0]].manual], ripples)
        settlings |= {lamp: each for lamp, each in again.items() if settlings[lamp].settled}

    bands = []
    for index, recipe in sorted({index: each for each in recipes for index in each.bands}.items()):
        band = _band_reference(engine, store, recipe, index, whites[index], darks[index], capped.get(index))
        bands.append(
            band.model_copy(
                update={"settling": settlings.get(recipe.lamp), **ripple_shares[index], **placements.get(index, {})}
            )
        )
    if nonlinearity:
        # A sensor bends the more, the fuller it is, and whole periods of a ripple fill it unequally from band to band.
        levels = [bands[index].signal_counts for each in recipes if not each.on_object for index in each.bands]
        fuller = float(np.clip(max(levels, default=0) / max(bands[last.bands[0]].signal_counts, 1), 1, MOST_FULLER))
        nonlinearity = nonlinearity[0] * fuller, nonlinearity[1] * fuller
    record = ReferenceSet(
        conditions=conditions,
        time_s=bands[0].time_s,
        epoch_s=engine.epoch_s,
        bands=tuple(bands),
        nonlinearity=nonlinearity,
    )
    store.finish(record := with_habits(engine, record, veiling))
    return record


def _each_settled(
    engine: Engine, recipes: list[BandRecipe], settlings: dict[tuple[str, str | None], Settling], ripples: Ripples
) -> Iterator[BandRecipe]:
    """The recipes once their lamps have settled. The bare light comes first, so that the tile is placed only once."""
    for through in (True, False):
        group = [each for each in recipes if (each.kind == "transmittance") == through]
        settlings |= _settle_lamps(engine, group, ripples)
        yield from group


def _settle_lamps(
    engine: Engine, recipes: list[BandRecipe], ripples: Ripples
) -> dict[tuple[str, str | None], Settling]:
    """Wait for each lamp, in the first of these recipes that uses it."""
    settlings, firsts = {}, dict[tuple[str, str | None], BandRecipe]()
    for recipe in recipes if engine.file.spec.references.settle_limit_s else ():
        if recipe.kind != "luminescence":
            firsts.setdefault(recipe.lamp, replace(recipe, exposure_ms=None) if recipe.on_object else recipe)
    for lamp, recipe in firsts.items():
        with engine.holding(shot := recipe.shot("white")):
            # With headroom, since a lamp that is warming up may still grow brighter.
            exposure_ms = meter(engine, shot, engine.file.white_reflectances[recipe.bands[0]] / 2)
            if waited := wait_for_lamp(engine, ripples.steadied(replace(shot, exposure_ms=exposure_ms)).shot):
                settlings[lamp] = Settling(**asdict(waited))
    return settlings


def _take_white(engine: Engine, recipe: BandRecipe, ripples: Ripples) -> tuple[BandRecipe, dict[str, float], Taken]:
    """As `_steadied`, with the white. It costs the object no light, so one that flickers or clips is taken anew."""
    spec, metered = engine.file.spec, recipe.exposure_ms is None
    recipe, left = _steadied(engine, _metered(engine, recipe), ripples)
    white = engine.take(recipe.shot("white"))
    if recipe.on_object:
        return recipe, left, white
    first, flicker = recipe, white.flicker_counts / max(float(sample(white.last_frame).mean()), 1)
    # Staggered frames differ by design, so only repeats of the whole shot show how unsure its level is.
    unsure = left["ripple_share"] if recipe.stagger_ms else flicker
    if unsure > STEADY_LEVEL and not (spec.references.frames or spec.drift.white_patch):
        times = min(math.ceil((unsure / STEADY_LEVEL) ** 2), MOST_TIMES)
        recipe = replace(recipe, frames=max(min(times * recipe.frames, spec.metering.max_frames), recipe.frames))
    # Metering may have missed the crests of a flicker, and more frames will have higher ones.
    crests, stuck_share = 4 * flicker * math.sqrt(first.frames), 0.0
    for _ in range(MOST_RETAKES):
        clips = CLIPPED_SHARE < white.average.clipped_share != stuck_share
        if metered and recipe.exposure_ms and (crests > HEADROOM or clips):
            shorter_ms = engine.set_exposure(recipe.exposure_ms / (1 + min(max(crests, HEADROOM), 0.3)))
            recipe, left = _steadied(engine, replace(recipe, exposure_ms=shorter_ms, stagger_ms=None), ripples)
        if recipe == first:
            break
        # Pixels that clip just as before in a shorter exposure are hot ones.
        stuck_share = white.average.clipped_share
        first, white, crests = recipe, engine.take(recipe.shot("white")), 0.0
    return recipe, left, white


def _metered(engine: Engine, recipe: BandRecipe) -> BandRecipe:
    """The recipe of a band's white and dark."""
    spec, reflectance = engine.file.spec, engine.file.white_reflectances[recipe.bands[0]]
    if recipe.on_object:
        return reference_recipe(engine, recipe)
    if spec.bands[recipe.bands[0]].raking:
        # A slope that faces a low light is far brighter than a flat white.
        reflectance /= RAKING_HEADROOM
    recipe = replace(recipe, exposure_ms=meter(engine, recipe.shot("white"), reflectance))
    if spec.metering.target_snr and not spec.references.frames:
        # The white and the object share the noise that is allowed equally.
        snr = probe(engine, recipe.shot("white", "metering")).snr
        return replace(recipe, frames=frames_for_snr(spec.metering.target_snr * 1.5, snr, spec.metering.max_frames))
    return replace(recipe, frames=spec.references.frames or recipe.frames)


def _steadied(engine: Engine, recipe: BandRecipe, ripples: Ripples) -> tuple[BandRecipe, dict[str, float]]:
    """With the exposure or the timing that cancels its lamp's ripple, and the fields that say what is left."""
    if recipe.on_object:
        return recipe, {}
    fixed = any(engine.file.spec.bands[index].exposure_ms for index in recipe.bands)
    found = ripples.steadied(recipe.shot("white"), fixed)
    return replace(recipe, exposure_ms=found.shot.exposure_ms, stagger_ms=found.shot.stagger_ms), {
        "ripple_share": found.left,
        "stripe_share": found.stripes,
    }


def _nonlinearity(engine: Engine, recipe: BandRecipe, ripples: Ripples) -> tuple[float, float] | None:
    """Its three exposures cannot all be whole periods of a ripple, so they are staggered."""
    shot = recipe.shot("white")
    found = measure_nonlinearity(engine, replace(shot, stagger_ms=None))
    if found is None or shot.exposure_ms is None or (max(map(abs, found)) < SURELY_LINEAR and not shot.stagger_ms):
        return found
    shorter = ripples.steadied(replace(shot, exposure_ms=0.53 * shot.exposure_ms, stagger_ms=None), True, afresh=True)
    period_ms = ripples.period_ms(shot)
    return measure_nonlinearity(engine, replace(shot, stagger_ms=period_ms), shorter.left) if period_ms else found


def _summary(taken: Taken, average: Average) -> _Summary:
    taken, upset, variance = taken.of(average), taken.upset, None
    if average.variance is not None:
        variance = max(float(sample(average.variance).mean()) - taken.flicker_counts**2 * average.frames, 0.0)
        # Ripple moves whole rows, so it is not in the steps along a row.
        steps = np.diff(sample(taken.last_frame) - sample(average.mean))
        if steps.size and 0 < (along_rows := float(steps.var()) / 2 / (1 - 1 / average.frames)) < variance / 1.5:
            variance = along_rows
    return _Summary(taken.time_s, variance, taken.flicker_counts, upset, average.clipped_share)


def _add_white(store: ReferenceStore, recipe: BandRecipe, taken: Taken, whites: dict[int, list[_Summary]]) -> None:
    """Keep the mean over the tile's positions so far."""
    for index, average in recipe.split(taken.average).items():
        mean, clipped = average.mean, average.clipped
        flags = np.zeros(mean.shape, np.uint8) if clipped is None else (clipped > 0).view(np.uint8)
        whites[index].append(_summary(taken, average))
        if len(whites[index]) > 1:
            _, earlier, earlier_flags = store.images(index)
            mean, flags = earlier + (mean - earlier) / len(whites[index]), flags | earlier_flags
        store.write("white", index, mean)
        store.write("flags", index, flags)


def _take_dark(engine: Engine, store: ReferenceStore, recipe: BandRecipe) -> dict[int, _Summary]:
    taken, darks = engine.take(recipe.dark("white")), {}
    for index, average in recipe.split(taken.average).items():
        store.write("dark", index, average.mean)
        darks[index] = _summary(taken, average)
    return darks


def _capped_levels(engine: Engine, recipes: list[BandRecipe]) -> dict[int, float]:
    """By band, the mean count with the lens capped. What the lamp-off dark holds over that is room light."""
    levels: dict[int, float] = {}
    for recipe in recipes:
        taken = engine.take(replace(recipe, pose=Pose()).dark("cap", min(recipe.frames, 4)))
        levels |= {index: float(sample(each.mean).mean()) for index, each in recipe.split(taken.average).items()}
    return levels


def _band_reference(
    engine: Engine,
    store: ReferenceStore,
    recipe: BandRecipe,
    index: int,
    whites: list[_Summary],
    of_dark: _Summary,
    capped_counts: float | None,
) -> BandReference:
    """Flag the pixels that a band's dark and white cannot correct, and sum the two up."""
    dark, white, clipped = store.images(index)
    flags = reference_flags(dark, white, engine.camera_state().full_scale, clipped)
    if recipe.kind == "luminescence":
        # This white should be dark.
        flags &= ~np.uint8(Flag.STARVED)
    store.write("flags", index, flags)
    dark, signal = sample(dark), sample(white) - sample(dark)
    scale = max(float(signal.mean()), 1)
    return BandReference(
        exposure_ms=recipe.exposure_ms,
        time_s=float(np.mean([each.time_s for each in whites])),
        dark_frames=recipe.frames,
        white_frames=recipe.frames * len(whites),
        dark_variance=of_dark.variance,
        white_variance=None if recipe.frames == 1 else float(np.mean([each.variance or 0 for each in whites])),
        signal_counts=float(signal.mean()),
        white_reflectance=engine.file.white_reflectances[index],
        flicker_share=float(np.mean([each.flicker_counts for each in whites]) / scale / np.sqrt(len(whites))),
        stagger_ms=recipe.stagger_ms,
        black_error_counts=of_dark.flicker_counts,
        upset=next((each.upset for each in (*whites, of_dark) if each.upset), None),
        clipped_share=np.count_nonzero(flags & Flag.CLIPPED.value) / flags.size,
        starved_share=np.count_nonzero(flags & Flag.STARVED.value) / flags.size,
        black_share=float(np.mean(dark == 0)),
        hot_pixels=int(np.count_nonzero(flags & Flag.MENDED.value)),
        uneven_share=unevenness(signal),
        room_light_share=None if capped_counts is None else (float(dark.mean()) - capped_counts) / scale,
    )
