"""Opening the dark or the white of a cube from other software."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.cubes import CubeLike, open_cube
from bandrig.analysis.formats.reading import where_they_apply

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
    if wavelength_nm is None or reference.wavelength_nm is None:
        return reference
    # Wavelengths that replace those of the cube's file replace those of its references too, band for band.
    with open_cube(cube, **reading) as renamed:
        try:
            with open_cube(cube, **{**reading, "wavelength_nm": None}) as stored:
                before = stored.wavelength_nm
        except InputError:
            before = None
        after = renamed.wavelength_nm
    assert after is not None
    before = after if before is None else before
    if sorted(reference.wavelength_nm) != sorted(before):
        return replace(reference, wavelength_nm=None, names=())
    renumbered = dict(zip(before.tolist(), after.tolist(), strict=True))
    return replace(
        reference,
        wavelength_nm=after if len(renumbered) < len(after) else [renumbered[nm] for nm in reference.wavelength_nm],
        names=(),
    )  # type: ignore[arg-type]
