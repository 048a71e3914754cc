"""Single images that go with a cube: a mask, or the y of a regression."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import open_cube, stored_format
from bandrig.analysis.formats.output import PathLike

ImageLike = Sliceable | PathLike
"""A (row, column) array, or an image file in any format that `open_cube` reads."""


@dataclass(frozen=True, eq=False)
class Plane:
    """One band of a cube as a (row, column) array that stays on disk."""

    cube: Cube
    band: int = 0

    @property
    def shape(self) -> tuple[int, int]:
        return self.cube.shape[1:]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.cube.data.dtype

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return np.asarray(self.cube.data[(self.band, *(key if isinstance(key, tuple) else (key,)))])


def read_image(image: ImageLike) -> Sliceable:
    """The (row, column) values of an image file, read on demand. An array is returned as it is.

    Grey that was saved as colour counts as grey, and so does one pure colour on black.
    """
    if not isinstance(image, str | os.PathLike):
        return image
    path, remedy = Path(image), "Give one image: a PNG, a TIFF or a .npy file."
    if path.is_dir() or (path.is_file() and stored_format(path) is None):
        raise InputError(f"{image} is {'a folder' if path.is_dir() else 'no image'}, so it is no mask or y. {remedy}")
    if path.suffix.lower() in (".jpg", ".jpeg"):
        raise InputError(f"{image} is a JPEG, whose compression changes the values of a mask or y. {remedy}")
    cube = open_cube(image)
    if cube.shape[0] == 1:
        return Plane(cube)
    if cube.shape[0] == 3:
        lit, differ = np.zeros(3, bool), np.zeros((3, 3), bool)
        for rows in cube.row_tiles():
            channels = np.asarray(cube.data[:, rows])
            lit |= channels.any(axis=(1, 2))
            differ |= (channels[:, None] != channels).any(axis=(2, 3))
        if not differ[lit][:, lit].any():
            return Plane(cube, int(lit.argmax()))
    cube.close()
    raise InputError(
        f"{image} has {cube.shape[0]} bands or colours, but a mask or a y needs one value a pixel. Save it as a grey "
        "image, or as an indexed one with a number for each class."
    )
