"""Named curves on one wavelength grid."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.provenance import Provenance

_MISSING = (-99, -999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -32767, -32768)
_MISSING_ABOVE = (999, 9999, 99999, 32767, 65535)


@dataclass(frozen=True, eq=False)
class Spectra:
    """Curves that share a grid. Reflectance and transmittance are fractions, never percent.

    Attributes:
        wavelength_nm: (wavelength,), rising. A grid given in another order is sorted, with the values.
        values: (sample, wavelength).
        names: One a sample. By default the numbers from 1.
        source: Where they were read from, for messages.
        provenance: Their past, where they were taken from a cube.
    """

    wavelength_nm: NDArray[np.float64]
    values: NDArray[np.float64]
    names: tuple[str, ...] = ()
    source: str = "the spectra"
    provenance: Provenance = field(default_factory=Provenance, repr=False)

    def __post_init__(self) -> None:
        grid = np.asarray(self.wavelength_nm, np.float64)
        values = np.atleast_2d(np.asarray(np.ma.asarray(self.values, np.float64).filled(np.nan)))
        if grid.ndim != 1 or values.ndim != 2 or values.shape[1] != grid.size or not values.size:
            raise InputError(f"{self.source}: values of shape {values.shape} do not fit {grid.size} wavelengths.")
        names = tuple(self.names) or tuple(str(number) for number in range(1, len(values) + 1))
        if len(names) != len(values):
            raise InputError(f"{self.source}: there are {len(names)} names for {len(values)} spectra.")
        if not np.isfinite(grid).all() or grid.min() <= 0:
            raise InputError(f"{self.source}: every wavelength must be a number above zero.")
        order = np.argsort(grid)
        grid, values = grid[order], values.take(order, axis=1)
        if (repeated := grid[1:][np.diff(grid) == 0]).size:
            raise InputError(f"{self.source}: the wavelength {repeated[0]:g} nm stands twice. Remove one.")
        if (missing := ~np.isfinite(values) | marked_missing(values)).any():
            sample, column = np.unravel_index(missing.argmax(), missing.shape)
            mark = values[sample, column]
            found = f"{mark:g}, which marks a missing value," if np.isfinite(mark) else "no value"
            raise InputError(
                f"{self.source}: {names[sample]!r} has {found} at {grid[column]:g} nm. "
                "Fill the gap, or remove that sample or wavelength."
            )
        for key, value in (("wavelength_nm", grid), ("values", values), ("names", names)):
            object.__setattr__(self, key, value)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def range_nm(self) -> tuple[float, float]:
        """The first and the last wavelength."""
        return float(self.wavelength_nm[0]), float(self.wavelength_nm[-1])

    def index(self, name: str) -> int:
        """The position of the one sample with this name."""
        if name not in self.names:
            raise InputError(f"{self.source} has no sample named {name!r}. {suggest(name, self.names)}")
        if self.names.count(name) > 1:
            raise InputError(f"{self.source} has {self.names.count(name)} samples named {name!r}. Rename all but one.")
        return self.names.index(name)

    def take(self, indices: Sequence[int] | NDArray[np.intp]) -> "Spectra":
        """The samples at these positions, in this order."""
        names = tuple(self.names[index] for index in indices)
        return replace(self, values=self.values[list(indices)], names=names)

    def resample(self, wavelength_nm: ArrayLike) -> "Spectra":
        """The same curves, linearly interpolated. A grid that reaches past the measured range is refused."""
        grid = np.asarray(wavelength_nm, np.float64)
        low, high = self.range_nm
        if grid.min() < low - 1e-6 or grid.max() > high + 1e-6:
            raise InputError(
                f"{self.source} covers {low:g}-{high:g} nm, but {grid.min():g}-{grid.max():g} nm is needed."
            )
        return replace(self, wavelength_nm=grid, values=self.values @ interpolation_matrix(self.wavelength_nm, grid).T)


def marked_missing(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Where (sample, wavelength) values are numbers that programs write for no value, such as -9999."""
    if values.min() > max(_MISSING) and values.max() < min(_MISSING_ABOVE):
        return np.zeros(values.shape, bool)
    # A lamp's counts may pass through 9999, but then they have neighbours.
    above = np.isin(values, _MISSING_ABOVE)
    above &= ((values <= 200) | above).all(axis=1, keepdims=True) & ~above.all(axis=1, keepdims=True)
    return np.asarray(above | np.isin(values, _MISSING) | (np.abs(values) > 1e30))


def interpolation_matrix(from_nm: NDArray[np.float64], to_nm: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (to, from) matrix of linear interpolation from a rising grid. Past its ends, the end values hold."""
    position = np.interp(to_nm, from_nm, np.arange(from_nm.size))
    below = position.astype(np.intp)
    matrix = np.zeros((to_nm.size, from_nm.size))
    rows = np.arange(to_nm.size)
    matrix[rows, np.minimum(below + 1, from_nm.size - 1)] = position - below
    matrix[rows, below] += 1 - (position - below)
    return matrix


def gaussian(wavelength_nm: NDArray[np.float64], centre_nm: float, fwhm_nm: float) -> NDArray[np.float64]:
    """A bandpass or LED curve with a peak of 1."""
    return np.asarray(np.exp(-4 * np.log(2) * ((wavelength_nm - centre_nm) / fwhm_nm) ** 2))
