"""A spectral cube as a scene."""

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.simulation.scene import Scene

PLAUSIBLE_BRIGHTEST = (0.005, 4.0)


class CubeScene(Scene):
    """A cube, fitted to the camera by taking nearest pixels and cropping evenly, so that no spectra are mixed."""

    def __init__(self, cube: Cube, rows: int, columns: int, scale: float | None = None) -> None:
        """`scale` is the stored value that stands for a reflectance of 1."""
        if cube.wavelength_nm is None:
            raise InputError(f"{cube.source} holds no wavelengths. Give `wavelength_nm` beside `cube` in the scene.")
        if np.unique(cube.wavelength_nm).size < cube.shape[0]:
            raise InputError(f"{cube.source} has two bands of one wavelength, so it cannot be read as spectra.")
        step = min(cube.shape[1] / rows, cube.shape[2] / columns)
        pick = [
            ((np.arange(count) - count / 2 + 0.5) * step + size / 2).astype(np.intp)
            for count, size in zip((rows, columns), cube.shape[1:], strict=True)
        ]
        # Pixels are repeated only after weighting, so that a small cube stays small under a large camera.
        (kept_rows, row_of), (kept_columns, column_of) = (np.unique(each, return_inverse=True) for each in pick)
        self._spread = np.ix_(row_of, column_of)
        order = np.argsort(cube.wavelength_nm)
        self._wavelength_nm = cube.wavelength_nm[order]
        self._values = np.empty((order.size, kept_rows.size, kept_columns.size), np.float32)
        for plane, band in zip(self._values, order, strict=True):
            plane[:] = np.asarray(cube.data[int(band)])[np.ix_(kept_rows, kept_columns)] / (scale or 1.0)
            plane[~(np.isfinite(plane) & (plane > 0))] = 0  # a gap in the data, or noise below zero, reflects nothing
        brightest = float(np.percentile(self._values.max(axis=0), 99))
        if not PLAUSIBLE_BRIGHTEST[0] <= brightest <= PLAUSIBLE_BRIGHTEST[1]:
            raise InputError(
                f"{cube.source} would have reflectances up to {brightest:.3g}. Beside `cube` in the scene, give as "
                "`scale` the stored value that stands for a reflectance of 1, such as 65535."
            )

    @property
    def wavelength_nm(self) -> NDArray[np.float64]:
        return self._wavelength_nm

    def weighted(self, weights: NDArray[np.float64]) -> NDArray[np.float32]:
        return np.tensordot(weights.astype(np.float32), self._values, 1)[self._spread]
