"""Pictures of a finished cube, to look at while its object is still on the stage."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import thinning_step
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.native import read_native
from bandrig.analysis.frames.monitor import display_bytes
from bandrig.analysis.rendering import look_of, offered

GREYS = 4095
MOST_COLOUR_BANDS = 64


@dataclass(frozen=True)
class Still:
    """Every `step`th pixel of an image of `shape`, as sRGB or as `display_bytes`."""

    image: NDArray[np.uint8]
    step: int
    shape: tuple[int, int]
    caption: str


def captured(path: Path, band: int | None) -> Still:
    """One band at full size with its clipped pixels or, for None, a colour preview where the bands allow one."""
    with read_native(path) as cube:
        white, shape = np.float32((cube.full_scale or 1) if cube.quantity == "counts" else 1), cube.shape[1:]
        if (
            band is None
            and cube.quantity != "counts"
            and cube.shape[0] <= MOST_COLOUR_BANDS
            and "colour" in offered(cube)
        ):
            step = thinning_step(shape, 1024)
            colour = look_of(cube).picture(replace(cube, flags=None).thinned(step))
            return Still(colour, step, shape, f"{path.name}, colour estimated from the bands")
        band = band or 0
        assert cube.flags is not None
        greys = (np.nan_to_num(cube.data[band] / white).clip(0, 1) * GREYS).astype(np.uint16)
        clipped = np.asarray(cube.flags[band]) & Flag.CLIPPED.value > 0
        return Still(display_bytes(greys, GREYS, 1, clipped), 1, shape, f"{path.name}, band {cube.names[band]}")
