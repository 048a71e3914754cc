"""Measuring where each band lies, on a registration target."""

import logging
from dataclasses import replace
from typing import Any

from bandrig.acquire.capture.recipes import BandRecipe
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.metering import meter
from bandrig.analysis.registration import measure_alignment

log = logging.getLogger(__name__)

LEAST_SIDE_PX = 64
FRAMES = 4


def place_on_target(engine: Engine, recipes: list[BandRecipe]) -> dict[int, dict[str, Any]]:
    """By band, the `placement` and `placement_error_px` of its reference, where a target gives them.

    This comes before the white, so that as little time as possible lies between the white and the object.
    """
    spec, state = engine.file.spec, engine.camera_state()
    if spec.registration != "target" or len(spec.bands) < 2 or min(state.rows, state.columns) < LEAST_SIDE_PX:
        return {}
    first, placed = None, dict[int, dict[str, Any]]()
    for recipe in recipes:
        with engine.holding(shot := recipe.shot("target", frames=FRAMES)):
            taken = engine.take(replace(shot, exposure_ms=meter(engine, shot, reflectance=0.8)))
        for index, average in recipe.split(taken.average).items():
            first = average.mean if first is None else first
            found, shape = measure_alignment(first, average.mean), average.mean.shape
            if found is None:
                name = spec.bands[index].name
                log.warning("Band %s shows no usable registration target, so it will be aligned on each object.", name)
            elif found.least_displacement_px(shape) > 0:
                placement = *found.alignment.shift_px, found.alignment.scale
                placed[index] = {"placement": placement, "placement_error_px": found.uncertainty_px}
            else:
                error_px = found.uncertainty_px + found.alignment.worst_px(shape)
                placed[index] = {"placement": (0.0, 0.0, 1.0), "placement_error_px": error_px}
    return placed
