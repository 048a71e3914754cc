"""An infrared or ultraviolet picture that was taken apart, added to a visible one as a further band."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bandrig.analysis.comparison.laying import Placing, place
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.rendering.choosing import PHOTOGRAPH_NM, visible_channels
from bandrig.analysis.rendering.profiles import decoded
from bandrig.analysis.rendering.scales import white_level

CENTRES_NM = {"infrared": 900.0, "ultraviolet": 365.0}


def joined(visible: Cube, other: Cube, name: str) -> tuple[Cube, Placing]:
    """The visible cube's red, green and blue with the other's grey, aligned, as light from 0 to 1."""
    channels = visible_channels(visible)
    light = np.stack([_light(visible, bands) for bands in channels])
    beyond = _light(other, other.plain_bands or range(other.shape[0]))
    stated = visible.pixel_size_um / other.pixel_size_um if visible.pixel_size_um and other.pixel_size_um else None
    placing = place(np.sqrt(light.mean(axis=0).clip(0)), np.sqrt(beyond.clip(0)), stated, same_band=False)
    if placing is None:
        raise InputError(
            f"{other.source} could not be found in {visible.source} at any turn or zoom. Check that both show the same "
            "part of one object."
        )
    laid = np.where(placing.lay_flags(np.zeros(beyond.shape, np.uint8)), np.float32(np.nan), placing.lay(beyond))
    cube = Cube(
        np.concatenate([light, laid[None]]),
        np.array([*PHOTOGRAPH_NM, CENTRES_NM[name]]),
        names=("red", "green", "blue", name),
        quantity="reflectance",
        pixel_size_um=visible.pixel_size_um,
        source=visible.source,
        provenance=visible.provenance.derive("join", **{f"{name} picture": other.provenance}),
    )
    return cube, placing


def _light(cube: Cube, bands: Sequence[int]) -> Any:
    """The mean of some bands, with 1 for white."""
    level = white_level(cube, bands)
    planes = (
        np.asarray(cube.data[band], np.float32) / np.float32(top) for band, top in zip(bands, level.values, strict=True)
    )
    return sum(plane if level.linear else decoded(plane) for plane in planes) / len(bands)
