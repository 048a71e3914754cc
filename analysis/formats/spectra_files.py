"""The one way in and the one way out for spectra."""

import csv
from pathlib import Path
from typing import Literal

import numpy as np

from bandrig.analysis.builtin import REFLECTANCE_SETS, reflectance_set
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.spectra import Spectra

Unit = Literal["fraction", "percent", "relative"]
"""How a file's values are meant. `relative` is for lamps and sensors, whose scale does not matter."""


def read_spectra(source: PathLike, *, unit: Unit | None = None) -> Spectra:
    """Read a file, one curve of it (`file.csv#name`), or a built-in set by name."""
    text = str(source)
    if not Path(text).exists():
        if text in REFLECTANCE_SETS:
            return reflectance_set(text)
        if "#" in text:
            file, name = text.rsplit("#", 1)
            spectra = read_spectra(file, unit=unit)
            return spectra.take([spectra.index(name)])
        raise InputError(f"{text} does not exist. Check the path.")
    with Path(text).open(encoding="utf-8-sig", newline="") as stream:
        header, *rows = csv.reader(stream)
    table = np.array(rows, float)
    return Spectra(table[:, 0], table[:, 1:].T / (100 if unit == "percent" else 1), tuple(header[1:]), text)


def save_spectra(spectra: Spectra, path: PathLike, *, force: bool = False) -> None:
    """Write spectra as fractions, one column a sample."""
    with new_file(path, force) as staged:
        rows = np.column_stack([spectra.wavelength_nm, spectra.values.T]).tolist()
        write_table(staged, ["wavelength_nm", *spectra.names], rows)
