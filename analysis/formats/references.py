"""Opening the dark or the white of a cube from other software."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import open_cube
from bandrig.analysis.formats.output import PathLike

_PARTS = ("variable", "band_files", "time", "z", "position")


def open_reference(given: PathLike, cube_path: PathLike, reading: Mapping[str, Any]) -> Cube:
    """A dark or a white, for the cube that `open_cube(cube_path, **reading)` gives.

    `FILE#NAME` is an array of a MAT file, and `FOLDER#PATTERN` some images of a folder. The cube's options choose only
    what the reference leaves open: its one array may have another name, and its one time point another number.
    """
    path, own = Path(given), {"band_axis": reading.get("band_axis")}
    inherited = {key: reading[key] for key in _PARTS if reading.get(key) is not None}
    if not path.exists() and "#" in (text := os.fspath(given)):
        file, _, part = text.rpartition("#")
        path = Path(file)
        own["band_files" if path.is_dir() else "variable"] = part
    elif inherited and path.exists() and path.samefile(cube_path):
        raise InputError(
            f"{given} also holds the cube, so say which part is the reference: FILE.mat#NAME or 'FOLDER#white_*.tif'. "
            "Take one out of a TIFF stack with `bandrig convert`."
        )
    wavelength_nm = reading.get("wavelength_nm")
    try:
        reference = open_cube(path, **own)
    except InputError:
        reference = open_cube(path, wavelength_nm=wavelength_nm, **inherited | own)
    # Wavelengths that replace those of the cube's file replace those of its references too.
    return reference if wavelength_nm is None else replace(reference, wavelength_nm=None)
