"""What a white tile reflects in each band."""

import logging

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.curves.scale import ScaleInDoubt
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.spectra_files import read_spectra
from bandrig.analysis.spectral.spectra import Spectra, interpolation_matrix

log = logging.getLogger(__name__)


def read_certificate(source: PathLike) -> Spectra:
    """A tile's certified curve. No tile reflects as little as 1%, which settles a scale that is in doubt."""
    try:
        return read_spectra(source)
    except ScaleInDoubt as doubt:
        log.warning(
            "%s could hold fractions or percent. As a tile is bright, its unit is taken to be %s.", source, doubt.likely
        )
        return read_spectra(source, unit=doubt.likely)


def band_reflectances(white: float | PathLike | Spectra, cube: Cube) -> list[float]:
    """What a white tile reflects in each of a cube's bands, from one number or from its certified curve."""
    if isinstance(white, int | float):
        if not 0 < white <= 1.2:
            raise InputError(f"A white cannot reflect {white:g}. Give a fraction, such as 0.98.")
        return [float(white)] * cube.shape[0]
    curve = white if isinstance(white, Spectra) else read_certificate(white)
    if len(curve) != 1:
        raise InputError(f"{curve.source} holds {len(curve)} curves. Pick one, as in {curve.source}#{curve.names[0]}.")
    if cube.wavelength_nm is None:
        raise InputError(f"{cube.source} has no wavelengths at which to read {curve.source}. Give --wavelengths.")
    low_nm, high_nm = curve.range_nm
    if cube.wavelength_nm.min() < low_nm or cube.wavelength_nm.max() > high_nm:
        raise InputError(
            f"{curve.source} covers only {low_nm:g} to {high_nm:g} nm, and {cube.source} has bands beyond that. "
            "Extend the curve, or give one number."
        )
    grid_nm = curve.wavelength_nm
    weights = cube.optics.weights(grid_nm) if cube.optics else interpolation_matrix(grid_nm, cube.wavelength_nm)
    return [float(value) for value in np.asarray(weights @ curve.values[0])]
