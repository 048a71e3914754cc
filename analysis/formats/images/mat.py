"""MATLAB files, versions 5 to 7.3: which variable is the cube, and what the others say of it."""

import dataclasses
import json
import logging
import math
import re
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.images.choice import BandAxis, Choice, Variable, arrangement
from bandrig.analysis.formats.images.description import companions, describe, described_cube, storable
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.images.raw import deferred, transposed, write_bands
from bandrig.analysis.formats.reading import refuse_unused, refusing_damage, require_credible, require_size
from bandrig.analysis.formats.wavelengths import band_wavelengths
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)

VERSION_5_BYTES = (1 << 31) - 1024
"""MATLAB's limit on one variable before version 7.3."""
_CODES = {"u1": (9, 2), "i1": (8, 1), "u2": (11, 4), "i2": (10, 3), "u4": (13, 6), "i4": (12, 5), "f4": (7, 7)}
_CODES |= {"f8": (6, 9), "i8": (14, 12), "u8": (15, 13)}
"""For each type, the numbers of its class and of its storage in version 5."""
_WAVELENGTHS = re.compile(r"(wave(length)?s?|wls?|wvls?|lambdas?|bands)(_?(nm|um))?|nm", re.I)
_SIDES = (r"(n|num)?_?(rows?|lines?)|nr|nl|h|height", r"(n|num)?_?(col(umn)?s?|samples?)|nc|ns|w|width")
_NO_IMAGE = re.compile(r"(.*_)?(gt|truth|labels?|mask|abundances?)(_.*)?|.*(GT|Truth)|A|S", re.I)


def read_mat(path: Path, choice: Choice) -> Cube:
    """Open the one variable that can be a cube, or the one that is named."""
    listed = _variables(path)
    arrays = {name: each for name, each in listed.items() if each is not None and not each.is_text}
    text = listed.get("bandrig")
    ours = json.loads("".join(map(chr, _whole(text)))) if text is not None and text.is_text else {}
    if ours and choice.variable in (None, "cube") and "cube" in arrays:
        place: BandAxis | None = "last" if len(arrays["cube"].shape) > 2 else None
        data = _cube(arrays["cube"], dataclasses.replace(choice, band_axis=choice.band_axis or place), str(path))

        def companion(key: str) -> LazyArray | None:
            shape = (len(data) if key == "flags" else 1, *data.shape[1:])
            return arrays[key].open(shape, "bcr") if key in arrays else None

        return described_cube(data, ours, path, companion)
    size = _image_size(arrays)
    name = _cube_name(listed, arrays, size, choice, path)
    variable, what = arrays[name], f"{name} in {path}"
    vectors = [each for key, each in arrays.items() if _WAVELENGTHS.fullmatch(key) and _is_vector(each, variable)]
    known = [nm for each in vectors if (nm := band_wavelengths(_whole(each), "", path, choice.bands)) is not None]
    nm = known[0] if known and all(np.array_equal(known[0], each) for each in known) else None
    if nm is not None and choice.bands is None:
        choice = dataclasses.replace(choice, bands=len(nm))
    if size and _lists_pixels(variable, size):
        refuse_unused(f"{what} lists its {by(size)} pixels along one axis.", band_axis=choice.band_axis)
        first = variable.shape[1] == math.prod(size)
        data = variable.open((variable.shape[0 if first else 1], *size), "crb" if first else "bcr")
        log.info("%s is read as %d bands of %s pixels, in MATLAB's column order.", what, len(data), by(size))
    else:
        data = _cube(variable, choice, what)
        if len(data) == 1 and choice.bands in data.shape[1:]:
            raise InputError(f"{what} lists spectra, but not the size of their image. Save nRow and nCol beside it.")
    return Cube(data, nm if nm is not None and len(nm) == len(data) else None, source=str(path))


def _variables(path: Path) -> dict[str, Variable | None]:
    with path.open("rb") as file:
        mark = file.read(128)[124:]
        if mark == b"\0\2IM":
            from bandrig.analysis.formats.images.mat73 import variables_in

            return variables_in(path)
        if mark not in (b"\0\1IM", b"\1\0MI"):
            raise InputError(f"{path} is cut short, or no MAT file of version 5 or later. Save it with -v7 or -v7.3.")
        real = list(_hold_real_numbers(file, "<" if mark.endswith(b"IM") else ">", path))
    from scipy.io import whosmat

    found: dict[str, Variable | None] = {}
    for (name, shape, kind), plain in zip(whosmat(path, chars_as_strings=False), real, strict=True):
        found[name] = None
        if plain and math.prod(shape):
            dtype = np.dtype({"logical": "u1", "char": "u4"}.get(kind, kind))
            require_credible(path, math.prod(shape), f"the {by(shape)} values of {name}")
            if math.prod(shape) > 2 * VERSION_5_BYTES:
                raise InputError(f"{name} in {path} is larger than version 5 allows. Save it with -v7.3.")
            found[name] = Variable(shape, kind == "char", partial(_open, path.absolute(), name, dtype))
    return found


def _hold_real_numbers(file: BinaryIO, endian: str, path: Path) -> Iterator[bool]:
    """For each variable of version 5, whether it holds real numbers or text. SciPy crashes on a damaged type."""
    while tag := file.read(8):
        kind, length = struct.unpack(f"{endian}II", tag)
        require_size(path, end := file.tell() + length, "its variables")
        head = file.read(min(length, 4096))
        head = zlib.decompressobj().decompress(head, 4096)[8:] if kind == 15 else head
        (flags,), at = struct.unpack_from(f"{endian}I", head, 8), 16
        real = (flags & 0xFF == 4 or 6 <= flags & 0xFF <= 15) and not flags & 0x800
        for _ in ("shape", "name") if real else ():
            kind, size = struct.unpack_from(f"{endian}II", head, at)
            at += 8 if kind >> 16 else 8 + size + -size % 8
        if real and struct.unpack_from(f"{endian}I", head, at)[0] & 0xFFFF not in (*range(1, 8), 9, 12, 13, 16, 17, 18):
            raise ValueError("a variable has no known type")
        yield real
        file.seek(end)


def _open(path: Path, name: str, dtype: np.dtype[Any], shape: tuple[int, ...], order: str) -> LazyArray:
    """A variable of version 5, which SciPy reads whole when it is first sliced."""

    def make() -> LazyArray:
        from scipy.io import loadmat

        with refusing_damage(path, "a MAT file"):
            values = loadmat(path, variable_names=[name], chars_as_strings=False)[name]
            values = values.ravel("F").view(dtype) if values.dtype.kind == "U" else values.ravel("F")
            values = values.reshape([shape["brc".index(axis)] for axis in order]).transpose([*map(order.index, "brc")])
        return LazyArray(shape, dtype, lambda bands, start, stop: values[bands, start:stop])

    return deferred(shape, dtype, make)


def _image_size(arrays: dict[str, Variable]) -> tuple[int, int] | None:
    """The rows and columns that single numbers beside a matrix state."""
    numbers = [name for name, each in arrays.items() if math.prod(each.shape) == 1]
    sides = [[int(_whole(arrays[n])[0]) for n in numbers if re.fullmatch(side, n, re.I)] for side in _SIDES]
    return (sides[0][0], sides[1][0]) if all(sides) else None


def _lists_pixels(variable: Variable, size: tuple[int, int] | None) -> bool:
    return (
        size is not None and len(variable.shape) == 2 and math.prod(size) in variable.shape and 1 not in variable.shape
    )


def _cube_name(
    listed: dict[str, Variable | None],
    arrays: dict[str, Variable],
    size: tuple[int, int] | None,
    choice: Choice,
    path: Path,
) -> str:
    if choice.variable is not None:
        if choice.variable not in arrays:
            what = "array of real numbers" if choice.variable in listed else "variable"
            raise InputError(f"{path} has no {what} named {choice.variable!r}. {suggest(choice.variable, arrays)}")
        return choice.variable
    axes = {name: sum(n > 1 for n in each.shape) + _lists_pixels(each, size) for name, each in arrays.items()}
    images = [name for name in axes if axes[name] >= 2]
    likely = [name for name in images if not _NO_IMAGE.fullmatch(name)] or images
    fitting = [name for name in likely if axes[name] >= 3] or (likely if max(axes.values(), default=0) < 3 else images)
    if len(fitting) > 1:
        shapes = ", ".join(f"{name} ({by(arrays[name].shape)})" for name in fitting[:12])
        raise InputError(f"{path} holds several arrays: {shapes}. Choose one with --variable.")
    if not fitting:
        raise InputError(
            f"{path} holds no cube: its variables are {', '.join(list(listed)[:12]) or 'missing'}. "
            "Save the cube as an array of real numbers, outside any struct or cell array."
        )
    if others := [name for name in images if name != fitting[0]]:
        log.info(
            "%s: the cube is taken to be %s, and not %s. See --variable.", path, fitting[0], " or ".join(others[:6])
        )
    return fitting[0]


def _is_vector(variable: Variable, cube: Variable) -> bool:
    return math.prod(variable.shape) == max(variable.shape, default=0) and max(variable.shape) in cube.shape


def _whole(variable: Variable) -> NDArray[Any]:
    return np.asarray(variable.open((1, 1, math.prod(variable.shape)), "brc")).ravel()


def _cube(variable: Variable, choice: Choice, what: str) -> LazyArray:
    shape, order = arrangement(variable.shape, choice, what)
    return variable.open(shape, order[::-1])


def write_mat(path: Path, cube: Cube, progress: Progress) -> None:
    """Write `cube` and its companions as rows by columns by bands. Version 5 unless the cube is too large for it."""
    values = describe(cube)
    small = {
        key: np.array(getattr(cube, key), float)
        for key in values.keys() & {"wavelength_nm", "fwhm_nm", "pixel_size_um"}
    }
    small |= {key: np.array(values[key]) for key in ("quantity", "verdict", "simulated") if key in values}
    small |= {key: np.array(values["provenance"][key]) for key in ("object_id", "date") if key in values["provenance"]}
    small |= {"band_names": np.array(cube.names), "bandrig": np.array(json.dumps(values))}
    layers = {"cube": cube.data, **companions(cube)}
    cubes = {name: (layer, storable(layer.dtype, " ".join(_CODES))) for name, layer in layers.items()}
    if math.prod(cube.shape) * cubes["cube"][1].itemsize > VERSION_5_BYTES:
        from bandrig.analysis.formats.images.mat73 import write_mat73

        write_mat73(path, small, cubes, progress)
        return
    from scipy.io import savemat

    with path.open("wb") as file:
        savemat(file, dict(sorted(small.items())))
    for name, (layer, dtype) in cubes.items():
        _append_cube(path, name, layer, dtype, progress)


def _append_cube(path: Path, name: str, data: Sliceable, dtype: np.dtype[Any], progress: Progress) -> None:
    """Add a variable to a file of version 5, block by block. SciPy would need it in memory twice."""

    def element(kind: int, content: bytes) -> bytes:
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    (matlab_class, kind), (bands, rows, columns) = _CODES[dtype.str[1:]], data.shape
    count = bands * rows * columns * dtype.itemsize
    head = element(6, struct.pack("<II", matlab_class, 0)) + element(5, struct.pack("<3i", rows, columns, bands))
    head += element(1, name.encode()) + struct.pack("<II", kind, count)
    with path.open("ab") as file:
        file.write(struct.pack("<II", 14, len(head) + count + -count % 8) + head)
    write_bands(path, path.stat().st_size, transposed(data), dtype, progress)
    with path.open("ab") as file:
        file.write(bytes(-count % 8))
