"""What is asked of a capture beyond one plane of one field, and whether the rig can do it."""

import math
import re
from collections.abc import Sequence

import numpy as np

from bandrig.acquire.capture.stage import size_of, tiles_over
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.store.coverage import Extent
from bandrig.acquire.store.records import Session
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import number_in

MOST_PLANES = 500

Stack = str | Sequence[float] | None
Area = str | Sequence[float] | None


def extent_of(stack: Stack, area_mm: Area, autofocus: bool) -> Extent:
    """The options as they are typed or passed."""
    planes = area = None
    auto = isinstance(stack, str) and stack.strip().lower() == "auto"
    if stack is not None and not auto:
        first, last, step = planes = _numbers(
            stack, ":", 3, "--stack", "`auto`, or FROM:TO:STEP in µm as in -200:400:50"
        )
        if not (step and first != last and 1 <= abs((last - first) / step) < MOST_PLANES):
            raise InputError(f"--stack {first:g}:{last:g}:{step:g} does not give from 2 to {MOST_PLANES} planes.")
        if autofocus:
            raise InputError("--stack FROM:TO:STEP says where to focus, so --autofocus has no use. Leave one out.")
    if (
        area_mm is not None
        and min(area := _numbers(area_mm, "[xX×*]", 2, "--area-mm", "WIDTHxHEIGHT, as in 20x15")) <= 0
    ):
        raise InputError("--area-mm needs a width and a height above zero.")
    return Extent.model_validate({"stack": "auto" if auto else planes, "area_mm": area, "autofocus": autofocus})


def _numbers(given: str | Sequence[float], between: str, count: int, option: str, form: str) -> tuple[float, ...]:
    words = re.split(between, given) if isinstance(given, str) else np.ravel(given)
    numbers = tuple(number_in(str(word).strip()) for word in words)
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise InputError(f"{option} cannot be {given!r}. Give {form}.")
    return numbers


def stated_planes(stack: tuple[float, float, float]) -> list[float]:
    """Rising. The last is included if a step ends on it."""
    (low, high), step = sorted(stack[:2]), abs(stack[2])
    return [low + step * index for index in range(math.floor((high - low) / step + 1e-6) + 1)]


def require_possible(engine: Engine, session: Session) -> None:
    """Refuse, before anything is lit or moved, what the rig lacks the drives or the room for."""
    spec, drives, source, extent = engine.file.spec, engine.drives, engine.file.source, session.asked
    if extent.stack and "focus" not in drives:
        raise InputError(
            f"--stack needs a focus drive. For a knob, add `axes: {{focus: {{driver: manual}}}}` to {source}."
        )
    if extent.autofocus and ("focus" not in drives or drives["focus"].manual):
        raise InputError(f"--autofocus needs a motorised `axes.focus`, which {source} does not have.")
    if isinstance(extent.stack, tuple):
        for plane_um in stated_planes(extent.stack):
            engine.motion.check({"focus": plane_um})
    if extent.area_mm is None:
        return
    if not {"x", "y"} <= drives.keys():
        raise InputError(
            f"--area-mm needs `axes.x` and `axes.y`. To move by hand, give both `driver: manual` in {source}."
        )
    if spec.drift.white_patch:
        raise InputError(f"A white patch would be in every tile of a mosaic. Remove `drift.white_patch` from {source}.")
    by_hand = drives["x"].manual or drives["y"].manual
    if (pixel_um := session.conditions.pixel_size_um) is None:
        if by_hand:
            raise InputError(f"A mosaic by hand needs `setup.pixel_size_um` in {source}. `bandrig scale` works it out.")
        return
    # The stage may lie any way round, so here only what fits in no way is refused.
    frame_px = session.conditions.size_px
    tiles = tiles_over(size_of(extent.area_mm, pixel_um), frame_px, np.array([[0, 1], [1, 0]]) / pixel_um, by_hand)
    needed_um = np.sort(np.abs([tile.stage_um for tile in tiles]).max(axis=0))
    room_um = np.sort([min(map(abs, engine.motion.travel_um(name))) for name in "xy"])
    if (0.9 * needed_um > room_um).any():
        raise InputError(
            f"For that area the stage must go {needed_um[1]:,.0f} µm to each side on one axis and "
            f"{needed_um[0]:,.0f} on the other, but `travel_um` of x and y allows {room_um[1]:,.0f} and "
            f"{room_um[0]:,.0f}. Widen that if there is room."
        )
