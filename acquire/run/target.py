"""Measuring where each band lies, on a registration target."""

import logging
from typing import Any

from bandrig.acquire.averaged import take_average
from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Listener, ticker
from bandrig.acquire.exposure import expose_for
from bandrig.analysis.registration import measure_alignment

log = logging.getLogger(__name__)

LEAST_SIDE_PX = 64
FRAMES = 4


def place_on_target(rig: Rig, listener: Listener) -> list[dict[str, Any]]:
    """For each band, the `placement` and `placement_error_px` of its reference, where a target gives them.

    This comes before the white, so that as little time as possible lies between the white and the object.
    """
    bands, state = rig.file.spec.bands, rig.camera.state()
    if rig.file.spec.registration != "target" or len(bands) < 2 or min(state.rows, state.columns) < LEAST_SIDE_PX:
        return [{} for _ in bands]
    rig.place("target")
    first, placed = None, list[dict[str, Any]]()
    for band in bands:
        rig.select(band)
        with rig.lighting.lit(band):
            expose_for(rig, band, ticker(listener, "target", band.name), reflectance=0.8)
            image = take_average(rig, FRAMES, ticker(listener, "target", band.name)).average.mean
        first = image if first is None else first
        found = measure_alignment(first, image)
        if found is None:
            log.warning("Band %s shows no usable registration target, so it will be aligned on each object.", band.name)
            placed.append({})
        elif found.least_displacement_px(image.shape) > 0:
            placement = *found.alignment.shift_px, found.alignment.scale
            placed.append({"placement": placement, "placement_error_px": found.uncertainty_px})
        else:
            error_px = found.uncertainty_px + found.alignment.worst_px(image.shape)
            placed.append({"placement": (0.0, 0.0, 1.0), "placement_error_px": error_px})
    return placed
