"""`bandrig scale`."""

import math
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.registration import pixel_size_um, store_pixel_size
from bandrig.cli.common import Json, show


def _point(text: str) -> tuple[float, float]:
    try:
        x, y = map(float, text.strip("()[] ").split(","))
    except ValueError:
        raise InputError(f"{text!r} is not a point. Write its column and row in pixels, such as 6,20.5.") from None
    return x, y


def command(
    first: Annotated[str, Parameter(help="One mark, as X,Y in pixels from the top left.")],
    second: Annotated[str, Parameter(help="Another mark, as far from it as the picture allows.")],
    /,
    *,
    length_mm: Annotated[float, Parameter(help="The distance between the marks on the object.")],
    cube: Annotated[Path | None, Parameter(help="A cube file that shows the marks. The size is stored in it.")] = None,
    as_json: Json = False,
) -> None:
    """Work out the pixel size from two points and a known length."""
    points = _point(first), _point(second)
    size_um, distance_px = pixel_size_um(*points, length_mm), math.dist(*points)
    lines = [f"A pixel is {size_um:.5g} µm. One pixel's error in a point changes that by {100 / distance_px:.2g}%."]
    if cube is not None:
        before_um = store_pixel_size(cube, *points, length_mm)
        lines.append(f"Stored in {cube}" + ("." if before_um is None else f", in place of {before_um:.5g} µm."))
    lines += ["For later captures at this zoom, put this in the rig file:", f"setup: {{pixel_size_um: {size_um:.5g}}}"]
    show(as_json, {"pixel_size_um": size_um, "distance_px": distance_px, "cube": cube}, "\n".join(lines))
