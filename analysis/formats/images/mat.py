"""MATLAB files, versions 5 to 7.3: which variable is the cube, and what the others say of it."""

import dataclasses
import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.images import mat5, mat73
from bandrig.analysis.formats.images.choice import Choice, arrangement
from bandrig.analysis.formats.images.description import describe, restored, storable
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.images.mat5 import Variable
from bandrig.analysis.formats.wavelengths import in_nm
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import by

VERSION_5_BYTES = (1 << 31) - 1024
"""MATLAB's limit on one variable before version 7.3."""
_WAVELENGTHS = re.compile(r"(wave(length)?s?|wls?|wvls?|lambdas?|bands)(_?(nm|um))?|nm", re.I)


def read_mat(path: Path, choice: Choice) -> Cube:
    """Open the one variable with three axes, or the one that is named."""
    listed = _variables(path)
    arrays = {name: each for name, each in listed.items() if each is not None and not each.is_text}
    text = listed.get("bandrig")
    ours = json.loads("".join(map(chr, _whole(text)))) if text is not None and text.is_text else {}
    if ours and choice.variable in (None, "cube") and "cube" in arrays:
        choice = dataclasses.replace(choice, band_axis=choice.band_axis or "last")
        data = _cube(arrays["cube"], choice, str(path))
        flags = _cube(arrays["flags"], choice, str(path)) if ours.get("has_flags") else None
        return Cube(data, **restored(ours, data.shape, path), flags=flags, source=str(path))
    name = _cube_name(listed, arrays, choice, path)
    vectors = [each for key, each in arrays.items() if _WAVELENGTHS.fullmatch(key) and _is_vector(each, arrays[name])]
    known = [nm for each in vectors if (nm := in_nm(_whole(each))) is not None]
    nm = known[0] if known and all(np.array_equal(known[0], each) for each in known) else None
    if nm is not None and choice.bands is None:
        choice = dataclasses.replace(choice, bands=len(nm))
    data = _cube(arrays[name], choice, f"{name} in {path}")
    return Cube(data, nm if nm is not None and len(nm) == len(data) else None, source=str(path))


def _variables(path: Path) -> dict[str, Variable | None]:
    with path.open("rb") as file:
        mark = file.read(128)[124:]
    if mark == b"\0\2IM":
        return mat73.variables_in(path)
    if mark not in (b"\0\1IM", b"\1\0MI"):
        raise InputError(f"{path} is cut short, or not a MAT file of version 5 or later. Save it with -v7 or -v7.3.")
    return mat5.variables_in(path, "<" if mark.endswith(b"IM") else ">")


def _cube_name(listed: dict[str, Variable | None], arrays: dict[str, Variable], choice: Choice, path: Path) -> str:
    if choice.variable is not None:
        if choice.variable not in arrays:
            what = "array of real numbers" if choice.variable in listed else "variable"
            raise InputError(f"{path} has no {what} named {choice.variable!r}. {suggest(choice.variable, arrays)}")
        return choice.variable
    axes = {name: sum(length > 1 for length in each.shape) for name, each in arrays.items()}
    fitting = [name for name in axes if axes[name] >= 3] or [name for name in axes if axes[name] == 2]
    if len(fitting) > 1:
        shapes = ", ".join(f"{name} ({by(arrays[name].shape)})" for name in fitting[:12])
        raise InputError(f"{path} holds several arrays: {shapes}. Choose one with --variable.")
    if not fitting:
        raise InputError(
            f"{path} holds no cube: its variables are {', '.join(list(listed)[:12]) or 'missing'}. "
            "Save the cube as an array of real numbers, outside any struct or cell array."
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
    """Write `cube` and `flags` as rows by columns by bands. Version 5 unless the cube is too large for it."""
    values = describe(cube)
    small = {
        key: np.array(getattr(cube, key), float)
        for key in values.keys() & {"wavelength_nm", "fwhm_nm", "pixel_size_um"}
    }
    small |= {key: np.array(values[key]) for key in ("quantity", "verdict", "simulated") if key in values}
    small |= {"band_names": np.array(cube.names), "bandrig": np.array(json.dumps(values))}
    layers = {"cube": cube.data, "flags": cube.flags}
    codes = "u1 i1 u2 i2 u4 i4 f4 f8 i8 u8"
    cubes = {name: (layer, storable(layer.dtype, codes)) for name, layer in layers.items() if layer is not None}
    if math.prod(cube.shape) * cubes["cube"][1].itemsize > VERSION_5_BYTES:
        mat73.write_mat73(path, small, cubes, progress)
        return
    from scipy.io import savemat

    with path.open("wb") as file:
        savemat(file, dict(sorted(small.items())))
    for name, (layer, dtype) in cubes.items():
        mat5.append_cube(path, name, layer, dtype, progress)
