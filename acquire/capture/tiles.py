"""Taking the planes and the tiles that follow the main shots, while those before them are developed."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from bandrig.acquire.capture.bands import Sitting
from bandrig.acquire.capture.estimate import Reserve
from bandrig.acquire.capture.highlights import log_extras, take_brackets
from bandrig.acquire.capture.recipes import BandRecipe, take_record
from bandrig.acquire.develop.composer import Composer
from bandrig.acquire.develop.developer import Developer
from bandrig.acquire.develop.places import lacks, planes_of
from bandrig.acquire.store.coverage import Coverage
from bandrig.acquire.store.parts import Parts, Place, log_part
from bandrig.drivers.interrupts import uninterrupted


def at_main(recipes: Sequence[BandRecipe], coverage: Coverage | None) -> list[BandRecipe]:
    """The recipes with the drives where the survey has put their main shots."""
    if coverage is None:
        return list(recipes)
    return [each.moved(coverage.axes(0, coverage.tiles[0].planes_um[0], each.bands[0])) for each in recipes]


def take_tiles(sitting: Sitting, recipes: Sequence[BandRecipe], composer: Composer) -> None:
    """Take what a stack or a mosaic lacks. Shots that must lie on each other are taken together, or all again."""
    file, saver, parts, coverage = sitting.file, sitting.saver, Parts(sitting.file), sitting.file.session.coverage
    assert coverage
    bracketed, reserve = set(), Reserve(file, recipes)

    def take(recipe: BandRecipe, place: Place, plane_um: float) -> None:
        name = ", ".join([recipe.name, *_whereabouts(coverage, place)])
        there = replace(recipe.moved(coverage.axes(place.tile, plane_um, recipe.bands[0])), name=name)
        if _take(sitting, there, place, parts, reserve, with_dark=(place.tile, recipe.bands) not in bracketed):
            bracketed.add((place.tile, recipe.bands))

    with _darkroom() as develop:
        order = list(recipes)
        for tile in range(len(coverage.tiles)):
            planes = (
                (Place(tile, plane), um) for plane, um in enumerate(planes_of(file, parts, tile)) if tile or plane
            )
            if coverage.by_hand:
                # A knob is set once for each plane. A tile that was left half done cannot be found again.
                again = False
                for place, plane_um in planes:
                    if again := again or lacks(parts, file.bands, [place]):
                        for recipe in (order := order[::-1]):
                            take(recipe, place, plane_um)
                        saver.wait()
            else:
                places = dict(planes)
                # Tiles go to and fro, since the wheel stands at the last band. A stack's first band is studied most.
                order = list(recipes) if len(places) > 1 else order[::-1] if places else order
                # A glow is corrected by other bands of its own place, so those come first.
                for recipe in sorted(order, key=lambda each: each.kind == "luminescence") if places else ():
                    for place, plane_um in places.items() if lacks(parts, recipe.bands, list(places)) else ():
                        take(recipe, place, plane_um)
                        for band in recipe.bands:
                            develop(saver.after(partial(composer.study, tile, band, range(place.plane + 1))))
            develop(saver.after(partial(composer.take_in, tile)))
        # The drives go back while the last tile is developed.
        sitting.engine.motion.hand_back()
        saver.wait()


@contextmanager
def composing_meanwhile(developer: Developer) -> Iterator[None]:
    """Write the cube of a stack or a mosaic during the block, in the hope that the whites find the lamp unchanged."""
    steps, ended = developer.work() if isinstance(developer, Composer) else iter(()), threading.Event()
    with _darkroom() as develop:
        develop(lambda: any(ended.is_set() for _ in steps))
        try:
            yield
        finally:
            ended.set()


def _whereabouts(coverage: Coverage, place: Place) -> Iterator[str]:
    if len(coverage.tiles) > 1:
        yield f"tile {place.tile + 1} of {len(coverage.tiles)}"
    if (count := len(coverage.tiles[place.tile].planes_um)) > 1 or coverage.walk_step_um:
        yield f"plane {place.plane + 1}" + f" of {count}" * (count > 1)


def _take(sitting: Sitting, recipe: BandRecipe, place: Place, parts: Parts, reserve: Reserve, with_dark: bool) -> bool:
    """Returns whether it needed brackets."""
    engine, file, main = sitting.engine, sitting.file, parts.take(recipe.bands[0], Place())
    assert main
    recipe = replace(recipe, exposure_ms=main.exposure_ms)
    reserve.count_off(recipe)
    taken = engine.take(shot := recipe.shot("object"), reserve.with_shots([recipe]), hurried=True)
    keep_s = reserve.with_shots()
    extras = take_brackets(engine, recipe, taken, sitting.references, sitting.number, sitting.dose, keep_s, with_dark)
    bracketed = bool(extras)
    take = take_record(shot, taken, sitting.number).model_copy(update={"own_dark": main.own_dark})
    if main.own_dark and not place.plane:
        # The room's light comes back from the object, so each tile has a dark of its own.
        dark = engine.take(shot := recipe.dark("object"))
        extras.append(("unlit", take_record(shot, dark, sitting.number), dark))

    def save(lit_s: dict[str, float]) -> None:
        file.lit_by_light_s = lit_s
        log_extras(file, recipe, place, extras)
        for band, average in recipe.split(taken.average).items():
            log_part(file, "plane", band, place, take, average)

    sitting.saver.submit(partial(save, sitting.dose.by_light_s))
    return bracketed


@contextmanager
def _darkroom() -> Iterator[Callable[[Callable[[], object]], None]]:
    """A thread for jobs that read their shots from the file, so that any number may wait at no cost."""
    worker, jobs = ThreadPoolExecutor(1), deque[Future[object]]()

    def submit(job: Callable[[], object]) -> None:
        while jobs and jobs[0].done():
            jobs.popleft().result()
        jobs.append(worker.submit(job))

    try:
        yield submit
        for job in jobs:
            job.result()
    finally:
        with uninterrupted():
            worker.shutdown(cancel_futures=True)
