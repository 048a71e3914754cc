"""ENVI spectral libraries: one spectrum to each line of a one-band image."""

import re
from pathlib import Path

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.listing import Listing
from bandrig.analysis.formats.envi_header import read_header


def read_library(path: Path) -> Listing:
    """The spectra of a `.sli` file, or of its header."""
    header = read_header(path)
    if not header.is_library:
        raise InputError(f"{path} holds no list of spectra: it is an image cube.")
    bands, count, points = header.shape
    grid, names = header.wavelength_nm(points), header.names("spectra names") or None
    offset, dtype = header.layout()
    if bands != 1 or grid is None or len(grid) != points or (names and len(names) != count):
        raise InputError(
            f"{header.path} must list {points} wavelengths and {count} names for one band, but it lists "
            f"{0 if grid is None else len(grid)} and {len(names or ())} for {bands}. Correct the header."
        )
    stored = np.fromfile(header.data_path, dtype, count * points, offset=offset).reshape(count, points)
    with np.errstate(all="ignore"):
        values = stored.astype(np.float64)
        if (ignored := header.numbers("data ignore value")) is not None:
            values[stored == float(ignored[0])] = np.nan
    # Water bands and the like are blank in every sample: they are gaps in the grid, not in a curve.
    measured = ~np.isnan(values).all(axis=0)
    titled = re.search(r"[*x] ?(10+)\b", header.fields.get("z plot titles", ""))
    white = float(titled[1]) if titled else None
    if (factor := header.numbers("reflectance scale factor")) is not None and factor[0] > 0:
        white = float(factor[0])
    return Listing(grid[measured], values[:, measured], names or tuple(str(n + 1) for n in range(count)), white)
