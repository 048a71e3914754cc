"""Pictures that are a colour camera's raw frames."""

import logging
from dataclasses import replace
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.frames.bayer import SITES, Pattern, has_chequer, site_of

log = logging.getLogger(__name__)


def by_site(cube: Cube, pattern: str) -> Cube:
    """A cube of half the height and width, with a blue, a green and a red band for each picture."""
    known: Pattern | None = next((each for each in get_args(Pattern) if each == pattern.upper()), None)
    if known is None:
        raise InputError(f"There is no Bayer pattern {pattern!r}. {suggest(pattern, get_args(Pattern))}")
    bands, rows, columns = cube.shape
    if min(rows, columns) < 2 or cube.height_um is not None:
        raise InputError(f"{cube.source} cannot be raw Bayer frames. Leave out --bayer.")

    def split(layer: Sliceable) -> LazyArray:
        def read(wanted: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
            frames = {at: np.asarray(layer[at, 2 * start : 2 * stop]) for at in set((wanted // 3).tolist())}
            return np.stack([site_of(frames[band // 3], known, SITES[band % 3]) for band in wanted.tolist()])

        return LazyArray((3 * bands, rows // 2, columns // 2), layer.dtype, read)

    described = cube.take(np.repeat(np.arange(bands), 3).tolist())
    return replace(
        described,
        data=split(cube.data),
        flags=None if cube.flags is None else split(cube.flags),
        noise=None if cube.noise is None else split(cube.noise),
        names=tuple(f"{name} {site}" if bands > 1 else site for name in cube.names for site in SITES),
        pixel_size_um=cube.pixel_size_um and 2 * cube.pixel_size_um,
        on_close=cube.on_close,
    )


def warn_of_chequer(cube: Cube) -> None:
    """Tell the user of grey pictures that look like raw Bayer frames."""
    bands, rows, _ = cube.shape
    top = max(rows // 4 * 2 - 64, 0)
    if cube.data.dtype.kind in "ui" and has_chequer(np.asarray(cube.data[bands // 2, top : top + 128])):
        log.warning("%s looks like a colour camera's raw frames. Give their pattern, as in --bayer RGGB.", cube.source)
