"""Known spectra as a cube's own bands would see them."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.cells import delimited_cells
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.reading import read_text
from bandrig.analysis.formats.spectra_files import read_spectra
from bandrig.analysis.formats.tables import as_typed
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.selection import Bands, band_indices
from bandrig.analysis.spectral.spectra import Spectra, gaussian, interpolation_matrix
from bandrig.analysis.wording import by, listed

log = logging.getLogger(__name__)

Known = Spectra | PathLike | NDArray[Any]
"""`Spectra`, their file or a built-in set's name, or a (sample, band) array in the cube's own bands."""

MOST_OUTSIDE = 0.05
"""A band is left out if more than this share of its signal comes from beyond the spectra's range."""


@dataclass(frozen=True, eq=False)
class SeenSpectra:
    """The (sample, band) `values` of named spectra in some `bands` of a cube, and any full `spectra` behind them."""

    names: tuple[str, ...]
    bands: tuple[int, ...]
    values: Floats
    spectra: Spectra | None
    how: str


def through_bands(known: Known, cube: Cube, bands: Bands = None, **reading: Any) -> SeenSpectra:
    """The spectra in each chosen band that they cover. `reading` holds keywords of `read_spectra`."""
    chosen = band_indices(cube, bands)
    if isinstance(known, str | os.PathLike):
        if (table := _band_table(Path(known), cube)) is not None:
            return _as_they_are(table[1], table[0], cube, chosen)
        known = read_spectra(known, **reading)
    if not isinstance(known, Spectra):
        return _as_they_are(np.atleast_2d(np.asarray(known, np.float64)), (), cube, chosen)
    grid, centres_nm = known.wavelength_nm, cube.wavelength_nm
    if centres_nm is None:
        if len(grid) != cube.shape[0]:
            raise InputError(f"{cube.source} does not state its wavelengths. Give them with --wavelengths.")
        log.warning("%s has no wavelengths, so the spectra's %d values are taken as its bands.", cube.source, len(grid))
        return _as_they_are(known.values, known.names, cube, chosen)
    if len(grid) == len(centres_nm) and np.allclose(grid, np.sort(centres_nm), atol=0.01, rtol=0):
        return _as_they_are(known.values[:, np.argsort(np.argsort(centres_nm))], known.names, cube, chosen)
    if cube.quantity in ("counts", "radiance"):
        raise InputError(
            f"{cube.source} holds {cube.quantity}, in which the lamp and the sensor shape every spectrum. Apply a "
            "white with `bandrig correct` first."
        )
    weights, outside, how = _responses(cube, known)
    used = tuple(band for band in chosen if band in cube.plain_bands and outside[band] <= MOST_OUTSIDE)
    reason = "{} gives reflectance from {:g} to {:g} nm, which says nothing of".format(known.source, *known.range_nm)
    if dropped := [cube.names[band] for band in chosen if band not in used]:
        if bands is not None or len(used) < 2:
            raise InputError(f"{reason} {listed(dropped, 8)} of {cube.source}. Choose other bands or spectra.")
        log.warning("%s %s of %s. Those are left out.", reason, listed(dropped, 8), cube.source)
    return SeenSpectra(_distinct(known.names), used, known.values @ weights[list(used)].T, known, how)


def _responses(cube: Cube, known: Spectra) -> tuple[Floats, Floats, str]:
    """(band, wavelength) weights, each band's share of signal from beyond the spectra, and what they rest on."""
    grid, (low, high), optics = known.wavelength_nm, known.range_nm, cube.optics
    if optics is not None and len(optics.names) == cube.shape[0] and cube.quantity != "spectral_reflectance":
        return optics.weights(grid), optics.share_outside(low, high), "the rig's own band responses"
    centres_nm = np.nan_to_num(np.asarray(cube.wavelength_nm))
    beyond = np.where((centres_nm >= low) & (centres_nm <= high), 0.0, 1.0)
    if cube.fwhm_nm is None or not (cube.fwhm_nm > 0).all():
        return interpolation_matrix(grid, centres_nm), beyond, "the bands' centres, as their widths are unknown"
    rows = [bandpass(grid, *each) for each in zip(centres_nm.tolist(), cube.fwhm_nm.tolist(), strict=True)]
    return np.array(rows), beyond, "Gaussian bands of the stated centres and widths"


def bandpass(grid: Floats, centre_nm: float, fwhm_nm: float) -> Floats:
    """The weights on a grid of wavelengths that give what a Gaussian band sees."""
    fine = centre_nm + fwhm_nm * np.linspace(-1.5, 1.5, 61)
    response = gaussian(fine, centre_nm, fwhm_nm)
    return np.asarray(response / response.sum() @ interpolation_matrix(grid, fine))


def _band_table(path: Path, cube: Cube) -> tuple[tuple[str, ...], Floats] | None:
    """The names and (sample, band) values of a table that bandrig wrote for a cube without wavelengths."""
    if path.suffix.lower() != ".csv" or not path.is_file() or (text := read_text(path))[:4].casefold() != "band":
        return None
    cells = delimited_cells(text, str(path))
    if tuple(map(as_typed, cells.text[1:, 0])) != cube.names:
        return None
    return tuple(map(as_typed, cells.text[0, 1:])), cells.numbers[1:, 1:].T


def _as_they_are(values: Floats, names: tuple[str, ...], cube: Cube, bands: tuple[int, ...]) -> SeenSpectra:
    if values.ndim != 2 or values.shape[1] != cube.shape[0] or not values.size:
        raise InputError(f"The spectra are {by(values.shape)}, but each needs a row of {cube.shape[0]} bands.")
    if not np.isfinite(values[:, bands]).all():
        raise InputError("A spectrum has no value in one of the bands. Fill the gap, or leave that band out.")
    names = names or tuple(f"spectrum {number}" for number in range(1, len(values) + 1))
    return SeenSpectra(_distinct(names), bands, values[:, bands], None, "their own values in these very bands")


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    """Repeated names with a number after them."""
    seen: dict[str, int] = {}
    for name in names:
        own = name
        while own in seen:
            seen[name] += 1
            own = f"{name} ({seen[name]})"
        seen[own] = 1
    return tuple(seen)
