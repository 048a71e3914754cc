"""The size of a pixel on the object."""

import math
from collections.abc import Sequence
from pathlib import Path

from bandrig.analysis.errors import InputError

LEAST_DISTANCE_PX = 10.0


def pixel_size_um(point_a: Sequence[float], point_b: Sequence[float], length_mm: float) -> float:
    """The pixel size, from two points in pixels that are `length_mm` apart on the object."""
    distance_px = math.dist(point_a, point_b)
    if not 0 < length_mm < math.inf:
        raise InputError(f"The length must be a number of millimetres above zero, not {length_mm:g}.")
    if not math.isfinite(distance_px):
        raise InputError("Each point must be two finite numbers, in pixels.")
    if distance_px < LEAST_DISTANCE_PX:
        raise InputError(
            f"The points are only {distance_px:.3g} px apart, and at least {LEAST_DISTANCE_PX:g} are needed. "
            "Choose two marks as far apart as the picture allows."
        )
    return 1000 * length_mm / distance_px


def store_pixel_size(path: Path, point_a: Sequence[float], point_b: Sequence[float], length_mm: float) -> float | None:
    """Store the size from two (x, y) points of a cube file in that file. Returns the size that it held before."""
    from bandrig.analysis.formats.native import read_native, redescribe

    size_um = pixel_size_um(point_a, point_b, length_mm)
    with read_native(path) as cube:
        (_, rows, columns), before_um = cube.shape, cube.pixel_size_um
    for x, y in (point_a, point_b):
        if not (-0.5 <= x <= columns and -0.5 <= y <= rows):
            raise InputError(
                f"The point {x:g},{y:g} is outside {path}, which is {columns} px wide and {rows} high. "
                "Give X (the column) first, and read the points from a picture at full size."
            )
    redescribe(path, pixel_size_um=size_um)
    return before_um
