"""Version 7.3 MAT files: HDF5 behind a 512-byte header, with every array's axes reversed."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.formats.hdf5_guards import members
from bandrig.analysis.formats.images.choice import Variable
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.images.raw import Scratch, deferred, file_source, raw_array, transposed, write_bands
from bandrig.analysis.formats.native import new_hdf5, open_any_hdf5, require_stored
from bandrig.analysis.formats.reading import refusing_damage
from bandrig.analysis.progress import Progress

_SLAB_BYTES = 128 << 20


def variables_in(path: Path) -> dict[str, Variable | None]:
    """Each variable by name. None stands for one that is not an array of real numbers or text."""
    found: dict[str, Variable | None] = {}
    with open_any_hdf5(path) as file:
        for name, node in members(file):
            if isinstance(node, h5py.Dataset) and node.dtype.kind in "uif" and "MATLAB_empty" not in node.attrs:
                require_stored(node, path)
                is_text = node.attrs.get("MATLAB_class") in (b"char", "char")
                opener = partial(_open, path.absolute(), name, node.dtype, node.id.get_offset())
                found[name] = Variable(node.shape[::-1], is_text, opener)
            elif not name.startswith("#"):
                found[name] = None
    return found


def _open(path: Path, name: str, dtype: np.dtype[Any], offset: int | None, shape: Any, order: str) -> LazyArray:
    if offset is not None:
        return raw_array(file_source(path), offset, shape, dtype, order)

    def make() -> LazyArray:
        """Unpack slabs of whole chunks, so that none is unpacked twice, into the order of a plain array."""
        scratch = Scratch()
        with refusing_damage(path, "a MAT file"), open_any_hdf5(path) as file, scratch() as out:
            node = file[name]
            if node.ndim < 2 or node.nbytes <= _SLAB_BYTES:
                out.write(node[()].tobytes())
            else:
                _copy_slabs(node, out)
        return raw_array(scratch, 0, shape, dtype, order)

    return deferred(shape, dtype, make)


def _copy_slabs(node: h5py.Dataset, out: Any) -> None:
    out.rollover()
    line_bytes = node.nbytes // (node.shape[0] * node.shape[1])
    deep, wide = node.chunks[:2]
    wide *= max(1, _SLAB_BYTES // 4 // (deep * wide * line_bytes))
    for first in range(0, node.shape[0], deep):
        for second in range(0, node.shape[1], wide):
            for index, part in enumerate(node[first : first + deep, second : second + wide], first):
                out.seek((index * node.shape[1] + second) * line_bytes)
                out.write(part.data.cast("B"))


def write_mat73(
    path: Path, small: Mapping[str, NDArray[Any]], cubes: Mapping[str, tuple[Sliceable, Any]], progress: Progress
) -> None:
    """Write small arrays of numbers or text, and (band, row, column) arrays as rows by columns by bands."""
    offsets = {}
    with new_hdf5(path, userblock_size=512) as file:
        for name, values in small.items():
            if values.dtype.kind == "U":
                lines = [np.frombuffer(line.encode("utf-16-le"), "<u2") for line in values.ravel()]
                width = max(1, *map(len, lines))
                file[name] = np.array([np.pad(line, (0, width - len(line)), constant_values=32) for line in lines]).T
                file[name].attrs.update(MATLAB_class=np.bytes_("char"), MATLAB_int_decode=np.int32(2))
            else:
                file[name] = np.atleast_2d(values.astype(np.float64)).T
                file[name].attrs["MATLAB_class"] = np.bytes_("double")
        for name, (data, dtype) in cubes.items():
            node = file.create_dataset(name, (data.shape[0], data.shape[2], data.shape[1]), dtype)
            node.attrs["MATLAB_class"] = np.bytes_(
                {"float32": "single", "float64": "double"}.get(dtype.name, dtype.name)
            )
            node[-1, -1, -1] = 0
            offsets[name] = node.id.get_offset()
    with path.open("r+b") as header:
        header.write(b"MATLAB 7.3 MAT-file, Platform: bandrig, HDF5 schema 1.00 .".ljust(116) + bytes(8) + b"\0\2IM")
    for name, (data, dtype) in cubes.items():
        write_bands(path, offsets[name], transposed(data), dtype, progress)
