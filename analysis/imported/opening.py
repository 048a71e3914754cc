"""Opening the dark or the white of a cube from other software."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, open_cube
from bandrig.analysis.formats.reading import where_they_apply
from bandrig.analysis.formats.wavelengths import nanometres

_PARTS = ("variable", "band_files", "time", "z", "position")


def open_reference(given: CubeLike, cube: CubeLike, reading: Mapping[str, Any]) -> Cube:
    """A dark or a white, for the cube that `open_cube(cube, **reading)` gives.

    `FILE#NAME` is an array of a MAT file, and `FOLDER#PATTERN` some images of a folder. The cube's options choose only
    what the reference leaves open: its one array may have another name, and its one time point another number.
    """
    own = {"band_axis": reading.get("band_axis"), "quantity": "counts" if reading.get("quantity") == "counts" else None}
    inherited = {key: reading[key] for key in _PARTS if reading.get(key) is not None}
    if isinstance(given, str | os.PathLike):
        given = Path(given)
        if not given.exists() and "#" in str(given):
            file, _, part = str(given).rpartition("#")
            given = Path(file)
            own["band_files" if given.is_dir() else "variable"] = part
        elif inherited and given.exists() and isinstance(cube, str | os.PathLike) and given.samefile(cube):
            raise InputError(
                f"{given} also holds the cube, so say which part is the reference: FILE.mat#NAME or "
                "'FOLDER#white_*.tif'. Take one out of a TIFF stack with `bandrig convert`."
            )
    wavelength_nm = reading.get("wavelength_nm")
    try:
        reference, _ = where_they_apply(open_cube, given, own)
    except InputError:
        return where_they_apply(open_cube, given, {"wavelength_nm": wavelength_nm, **inherited, **own})[0]
    return reference if wavelength_nm is None else _renumbered(reference, cube, reading)


def _renumbered(reference: Cube, cube: CubeLike, reading: Mapping[str, Any]) -> Cube:
    """Wavelengths that replace those of the cube's file replace those of its reference too, band for band."""
    after = before = nanometres(reading["wavelength_nm"])
    with suppress(InputError), open_cube(cube, **{**reading, "wavelength_nm": None}) as stored:
        before = after if stored.wavelength_nm is None else stored.wavelength_nm
    theirs = reference.wavelength_nm
    if theirs is None or before is None or after is None:
        return reference
    if not np.array_equal(np.sort(theirs), np.sort(before)):
        return replace(reference, wavelength_nm=None, names=())
    rank = np.argsort(np.argsort(theirs, stable=True))
    return replace(reference, wavelength_nm=after[np.argsort(before, stable=True)][rank], names=())
