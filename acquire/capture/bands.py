"""One sitting's shots of the object."""

from dataclasses import dataclass, replace
from functools import partial

from bandrig.acquire.capture.estimate import Reserve
from bandrig.acquire.capture.highlights import Extras, log_extras, take_brackets
from bandrig.acquire.capture.on_object import light_allowed_s, metered_on_object
from bandrig.acquire.capture.recipes import BandRecipe, object_recipes, take_record
from bandrig.acquire.capture.room_light import DarkWatch, Unlit
from bandrig.acquire.capture.saver import Saver
from bandrig.acquire.develop.composer import developer_for
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.engine.averaged import Taken
from bandrig.acquire.engine.engine import Engine, same_exposure
from bandrig.acquire.engine.lighting import Dose
from bandrig.acquire.engine.metering import meter
from bandrig.acquire.store.capture_file import CaptureFile, RawBand
from bandrig.acquire.store.parts import Place
from bandrig.acquire.store.records import ReferenceSet, Take
from bandrig.analysis.errors import InputError


@dataclass(frozen=True)
class Sitting:
    """One visit of an object to the stage: the first, numbered 0, or a resume or a retake.

    The file belongs to the `saver` until that has been waited for.
    """

    number: int
    engine: Engine
    dose: Dose
    file: CaptureFile
    references: ReferenceSet | None
    saver: Saver


def take_bands(sitting: Sitting, plan: list[BandRecipe]) -> Developer:
    """Take the planned bands, and develop them in order with those that the file has already."""
    file, saver, developer = sitting.file, sitting.saver, developer_for(sitting.file)
    reserve = Reserve(file, object_recipes(sitting.engine.file.spec, file, sitting.references))
    watch = DarkWatch(
        sitting.engine,
        [each for each in plan if not each.on_object],
        sitting.references,
        thorough=file.session.references == "own",
    )

    def save(
        recipe: BandRecipe, take: Take, taken: Taken, extras: Extras, unlit: Unlit, lit_s: dict[str, float]
    ) -> None:
        file.lit_by_light_s, raws = lit_s, {}
        log_extras(file, recipe, Place(), extras)
        for index, average in recipe.split(taken.average).items():
            share, own_dark = unlit.get(index, (None, None))
            changes = {"dark_change_share": share, "own_dark": own_dark is not None}
            changes |= {
                "flicker_counts": taken.of(average).flicker_counts,
                "trend_counts": taken.of(average).trend_counts,
            }
            raws[index] = RawBand(take.model_copy(update=changes), average, own_dark)
            file.write_raw(index, raws[index])
        developer.develop_through(max(recipe.bands), raws)

    for at, recipe in enumerate(plan):
        if recipe.on_object and recipe.exposure_ms is None:
            recipe = metered_on_object(sitting.engine, recipe, light_allowed_s(sitting.dose, plan[at:]))
        # Before the light, so that the frames which a new exposure spoils cost the object none.
        own_dark = sitting.engine.take(recipe.dark("object")).average if recipe.on_object else None
        take, taken = _expose(sitting, recipe, reserve.with_shots(plan[at:]))
        keep_s = reserve.with_shots(plan[at + 1 :])
        extras = take_brackets(sitting.engine, recipe, taken, sitting.references, sitting.number, sitting.dose, keep_s)
        unlit: Unlit = {}
        if own_dark:
            unlit = {index: (None, dark.mean) for index, dark in recipe.split(own_dark).items()}
        elif file.references and watch.wants(recipe):
            saver.wait()
            unlit = watch.look(recipe, file.references)
        saver.submit(partial(save, recipe, take, taken, extras, unlit, sitting.dose.by_light_s))
    saver.submit(partial(developer.develop_through, file.bands[-1]))
    saver.wait()
    return developer


def _expose(sitting: Sitting, recipe: BandRecipe, keep_s: dict[str, float]) -> tuple[Take, Taken]:
    engine, shot = sitting.engine, recipe.shot("object")
    if (
        sitting.references
        and not recipe.on_object
        and not same_exposure(given_ms := engine.set_exposure(shot.exposure_ms), shot.exposure_ms)
    ):
        raise InputError(
            f"Band {recipe.name}'s references were exposed for {shot.exposure_ms} ms, but the camera now gives "
            f"{given_ms} ms. Take new references."
        )
    if shot.exposure_ms is None:
        shot = replace(shot, exposure_ms=meter(engine, shot))
    taken = engine.take(shot, keep_s, hurried=True)
    return take_record(shot, taken, sitting.number), taken
