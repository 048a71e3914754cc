"""NumPy's `.npy`. It has no room for a description, so ours goes in a JSON file beside it."""

import dataclasses
import math
from pathlib import Path

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.choice import Choice, arrangement
from bandrig.analysis.formats.images.description import companions, describe, described_cube
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.images.raw import file_source, raw_array, write_bands
from bandrig.analysis.formats.reading import require_size
from bandrig.analysis.formats.sidecar import read_sidecar, write_sidecar
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import by


def npy_companion(path: Path, key: str) -> Path:
    """The file of an array's flags or height."""
    return path.with_name(f"{path.stem}_{key}.npy")


def read_npy(path: Path, choice: Choice) -> Cube:
    """Open an array of two or three axes."""

    def companion(key: str) -> LazyArray | None:
        return _array(file, Choice(band_axis="first")) if (file := npy_companion(path, key)).exists() else None

    values = read_sidecar(path)
    return described_cube(_array(path, choice, values.get("shape")), values, path, companion)


def _array(path: Path, choice: Choice, described_shape: list[int] | None = None) -> LazyArray:
    with path.open("rb") as file:
        first_version = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
        shape, column_major, dtype = read_header(file)
        offset = file.tell()
    if dtype.kind not in "buif":
        raise InputError(f"{path} holds {dtype} values, but a cube needs real numbers.")
    require_size(path, offset + math.prod(shape) * dtype.itemsize, f"{by(shape)} values of {dtype.name}")
    if list(shape) == described_shape and choice.band_axis is None:
        choice = dataclasses.replace(choice, band_axis="first")
    shape, order = arrangement(shape, choice, str(path))
    return raw_array(file_source(path), offset, shape, dtype, order[::-1] if column_major else order)


def write_npy(path: Path, cube: Cube, progress: Progress) -> None:
    """Write (band, row, column), with the description and its companions beside it."""
    extra = {npy_companion(path, key): layer for key, layer in companions(cube).items()}
    for target, layer in {path: cube.data, **extra}.items():
        dtype = layer.dtype.newbyteorder("=")
        with target.open("wb") as file:
            header = {"descr": dtype.str, "fortran_order": False, "shape": tuple(map(int, layer.shape))}
            np.lib.format.write_array_header_1_0(file, header)
        write_bands(target, target.stat().st_size, layer, dtype, progress)
    write_sidecar(path, describe(cube))
