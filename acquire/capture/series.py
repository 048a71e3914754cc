"""Capturing one object again and again, to follow a change."""

import logging
import math
import re
import uuid
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bandrig.acquire.capture.destination import Destination
from bandrig.acquire.capture.recipes import band_recipes
from bandrig.acquire.capture.references import capture_references
from bandrig.acquire.capture.result import CaptureResult
from bandrig.acquire.capture.run import capture
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.engine.shots import Event, Listener, ignore
from bandrig.acquire.rig.file import RigLike
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike, check_output

log = logging.getLogger(__name__)

MOST_CAPTURES = 10_000
SERIES_FIELD = "series"
_TICK_S = 0.25
_UNITS_S = {"s": 1, "sec": 1, "min": 60, "m": 60, "h": 3600, "d": 86400}


def seconds(text: str) -> float:
    """A time such as 90, 30s, 10min or 1.5h."""
    found = re.fullmatch(r"\s*(\d+(?:[.,]\d+)?)\s*([a-z]*)\s*", text.casefold())
    if not found or (found[2] or "s") not in _UNITS_S:
        raise InputError(f"{text!r} is not a time. Write it as 30s, 10min or 1.5h.")
    return float(found[1].replace(",", ".")) * _UNITS_S[found[2] or "s"]


def series_paths(output: PathLike, count: int) -> list[Path]:
    """NAME-01.h5, NAME-02.h5 and so on."""
    if not 2 <= count <= MOST_CAPTURES:
        raise InputError(f"A series has from 2 to {MOST_CAPTURES:,} captures, not {count}.")
    path, digits = Path(output), max(len(str(count)), 2)
    return [path.with_stem(f"{path.stem}-{number:0{digits}}") for number in range(1, count + 1)]


def capture_series(
    rig: RigLike | Engine,
    output: PathLike,
    count: int,
    every_s: float = 0.0,
    *,
    expose: str | None = None,
    references: PathLike | None = None,
    fields: Mapping[str, str] | None = None,
    force: bool = False,
    listener: Listener = ignore,
    **options: Any,
) -> list[CaptureResult]:
    """Capture an object that stays on the stage `count` times, `every_s` from one start to the next.

    The light budgets hold for the whole series, and each cube's `lit_s` is all the light up to its end. The series
    ends early at a capture that fails. The other arguments and `options` are those of `capture`.

    Args:
        output: NAME.h5 gives NAME-01.h5 and so on, and NAME-references.h5 unless `references` are given.
        expose: A band whose light stays on between the captures, for a fading test. By default it is dark.
    """
    paths, results = series_paths(output, count), list[CaptureResult]()
    for path in paths:
        Destination(path).check(may_exist=force)
    with open_rig(rig) as engine:
        _require_possible(engine, count, every_s, expose, references != "none")
        if references is None:
            references = check_output(Path(output).with_stem(f"{Path(output).stem}-references"), force)
            capture_references(engine, references, force=force, listener=listener)
        file, had_s, series = engine.file, dict[str, float](), uuid.uuid4().hex[:8]
        started_s, each_s = 0.0, dict[str, float]()
        try:
            if file.spec.drift.white_after is None:
                # The white would take the object's place.
                engine.file = file.changed(drift={"white_after": False})
            for number, path in enumerate(paths):
                if number:
                    _require_light(engine, had_s, each_s)
                    had_s = _wait(engine, started_s + every_s - engine.now_s(), expose, had_s, listener)
                else:
                    engine.shown_unsure |= engine.attended
                    engine.place("object")
                started_s = engine.now_s()
                told = {**(fields or {}), SERIES_FIELD: f"{series}, {number + 1} of {count}"}
                results.append(
                    capture(
                        engine,
                        path,
                        references=references,
                        fields=told,
                        **options,
                        force=force,
                        object_placed=True,
                        lit_before_s=had_s,
                        listener=partial(_numbered, listener, f"capture {number + 1} of {count}"),
                    )
                )
                if results[-1].verdict == "fail":
                    log.warning(
                        "%s failed its checks, so the series ends there and the object gets no more light.", path
                    )
                    break
                with CaptureFile(path) as written:
                    each_s = {name: lit_s - had_s.get(name, 0.0) for name, lit_s in written.lit_by_light_s.items()}
                    had_s = dict(written.lit_by_light_s)
        except BaseException as error:
            if results:
                error.add_note(f"{len(results)} of {count} captures are complete, up to {results[-1].path}.")
            raise
        finally:
            engine.file = file
    return results


def _numbered(listener: Listener, which: str, event: Event) -> object:
    return listener(replace(event, band=f"{event.band}, {which}") if event.band else event)


def _require_possible(engine: Engine, count: int, every_s: float, expose: str | None, corrected: bool) -> None:
    spec, names = engine.file.spec, [band.name for band in engine.file.spec.bands]
    if not 0 <= every_s < math.inf:
        raise InputError(f"The interval must be 0 s or more, not {every_s:g} s.")
    if corrected and (hours := (count - 1) * every_s / 3600) > spec.references.max_age_h:
        raise InputError(
            f"The series lasts {hours:.3g} h, but `references.max_age_h` is {spec.references.max_age_h:g}. Raise that."
        )
    if corrected and spec.drift.white_patch is None and not spec.drift.white_after:
        log.warning(
            "Without `drift.white_patch`, a change of the lamp during the series will look like one of the object."
        )
    if expose is None:
        return
    if expose not in names:
        raise InputError(f"There is no band {expose!r} whose light could stay on. {suggest(expose, names)}")
    light, lit_s = spec.bands[names.index(expose)].light, (count - 1) * every_s
    with engine.running() as dose:
        if overrun := dose.overrun({light: lit_s}):
            raise InputError(
                f"The series would light the object for {lit_s:g} s, but `{overrun[0]}` is {overrun[1]:g}. "
                "Shorten it, or raise that."
            )


def _require_light(engine: Engine, had_s: dict[str, float], each_s: dict[str, float]) -> None:
    """A capture that the budget would cut short is not begun."""
    with engine.running(had_s=had_s) as dose:
        if overrun := dose.overrun(each_s):
            raise InputError(f"Another capture would take the object past `{overrun[0]}`, which is {overrun[1]:g} s.")


def _wait(
    engine: Engine, wait_s: float, expose: str | None, had_s: dict[str, float], listener: Listener
) -> dict[str, float]:
    """Let the time pass, and return all the light that the object has had by then."""
    recipes = band_recipes(engine.file.spec)
    shot = next((each for each in recipes if each.name == expose), recipes[0]).shot("object")
    due_s = engine.now_s() + wait_s
    with engine.running(listener, had_s) as dose:
        if wait_s > 0:
            with (
                engine.holding(shot if expose else replace(shot, pose=shot.pose.unlit))
                if engine.lights
                else nullcontext()
            ):
                while (left_s := due_s - engine.now_s()) > 1e-3:
                    listener(Event("exposing" if expose else "waiting", "", round(wait_s - left_s), round(wait_s)))
                    engine.pause(min(left_s, max(_TICK_S, wait_s / 2000) if not expose else _TICK_S))
        return dose.by_light_s
