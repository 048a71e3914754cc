"""The one way in and the one way out for cubes. The format follows the extension."""

import dataclasses
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.native import read_native, write_native
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.progress import Progress, silent

CubeLike = Cube | Sliceable | PathLike


def open_cube(path: PathLike, *, wavelength_nm: Sequence[float] | None = None) -> Cube:
    """Open a cube file, a `.npy` array or a folder of band images."""
    path = Path(path)
    if path.is_dir():
        from PIL import Image

        files = sorted(path.glob("*.png"), key=lambda file: [part.zfill(12) for part in re.split(r"(\d+)", file.name)])
        cube = Cube(np.stack([np.asarray(Image.open(file)) for file in files]), source=str(path))
    elif path.suffix == ".npy":
        cube = Cube(np.load(path, mmap_mode="r"), source=str(path))
    else:
        cube = read_native(path)
    return cube if wavelength_nm is None else dataclasses.replace(cube, wavelength_nm=np.array(wavelength_nm), names=())


@contextmanager
def usable_cube(cube: CubeLike) -> Iterator[Cube]:
    """A cube for analysis, from a `Cube`, a (band, row, column) array or a path. Only what it opened is closed."""
    if isinstance(cube, str | os.PathLike):
        with open_cube(cube) as opened:
            opened.require_usable()
            yield opened
    else:
        cube = cube if isinstance(cube, Cube) else Cube(cube)
        cube.require_usable()
        yield cube


def save_cube(cube: Cube, path: PathLike, *, force: bool = False, progress: Progress = silent) -> None:
    """Write a cube. An existing file is kept unless `force`, and replaced only once the new one is whole."""
    if Path(path).suffix != ".h5":
        raise InputError(f"{path} has an unknown extension. Use .h5.")
    with new_file(path, force) as staged:
        write_native(staged, cube, progress)
