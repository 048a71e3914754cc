"""Which of a cube's bands go into its spectra."""

import logging

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.selection import Bands, band_indices
from bandrig.analysis.reflectance.library import STEP_NM
from bandrig.analysis.reflectance.readings import leak_shares
from bandrig.analysis.spectral.optics import Optics

log = logging.getLogger(__name__)

MOSTLY = 0.5


def used_bands(cube: Cube, optics: Optics | None, asked: Bands, known_nm: tuple[float, float]) -> NDArray[np.intp]:
    """The rising indices of those asked for, or else of the plain bands that lie within the reference's range.

    `optics` are those of the plain bands.
    """
    plain = np.array(cube.plain_bands, np.intp)
    if asked is not None:
        chosen = np.sort(band_indices(cube, asked))
        if (odd := np.setdiff1d(chosen, plain)).size:
            raise InputError(
                f"{_named(cube, odd)} of {cube.source} cannot go into a spectrum: only bands of reflectance that are "
                "neither raking nor polarised can. Leave it out of --bands."
            )
        return chosen
    low, high = known_nm
    inside = plain
    if optics is not None:
        inside = plain[leak_shares(optics, known_nm) <= MOSTLY]
    elif cube.wavelength_nm is not None:
        inside = plain[np.abs(cube.wavelength_nm - cube.wavelength_nm.clip(low, high))[plain] <= STEP_NM / 2]
    if not inside.size:
        raise InputError(
            f"{cube.source} has no plain band of reflectance within the reference's {low:g}-{high:g} nm. Use a "
            "reference that covers its bands."
        )
    if (odd := np.setdiff1d(np.arange(cube.shape[0]), plain)).size:
        log.info("Left out, not being plain reflectance: %s.", _named(cube, odd))
    if (far := np.setdiff1d(plain, inside)).size:
        log.info("Left out, lying outside the reference's %g-%g nm: %s.", low, high, _named(cube, far))
    return inside


def _named(cube: Cube, bands: NDArray[np.intp]) -> str:
    names = [repr(cube.names[band]) for band in bands]
    return ", ".join(names) if len(names) <= 8 else f"{len(names)} bands, from {names[0]} to {names[-1]}"
