"""The estimators besides the mixture. Each is one matrix, applied to features of the readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.reflectance.readings import Samples, solve_normal
from bandrig.analysis.reflectance.space import Space, distance_factors, spread_out

EstimatorName = Literal["auto", "mixture", "pinv", "wiener", "kernel"]

PAPER_COPIES = 50
KERNEL_CENTRES = 96
KERNEL_WIDTHS = (1.0, 1.8)
KERNEL_DAMPINGS = (1.0, 0.1, 0.01)
_KERNEL_ROWS = 6000
_USUAL_BRIGHTNESS, _TOE = 0.3, 0.1
_TILE_PIXELS = 1200
_LEAST_EXPONENT = -40
"""Lower bumps would be denormal in single precision, which is very slow."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """Gaussian bumps of one `width` at (band, centre) `centres` in `space`, for readings less the (band,) `black`."""

    space: Space
    centres: NDArray[np.float64]
    width: float
    black: NDArray[np.float64]

    def locate(self, readings: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """For (band, pixel) readings: their coordinates, and the (pixel,) brightness that multiplies their bumps.

        A correction that did not shrink with the brightness would swamp the colour of a dark pixel.
        """
        signal = readings - self.black[:, None].astype(readings.dtype)
        per_band = 1 / (_USUAL_BRIGHTNESS * len(signal) * self.space.scale)
        brightness = np.sqrt(np.maximum(per_band.astype(readings.dtype) @ signal, 0) + _TOE**2) - _TOE
        return self.space.coordinates(signal), brightness

    def correction(self, matrix: NDArray[np.float64], readings: NDArray[Any]) -> NDArray[Any]:
        """(quantity, centre) `matrix` · the bumps × the brightness of (band, pixel) readings, at their precision."""
        coordinates, brightness = self.locate(readings)
        # BLAS takes four rows at a time, and is slower with the three of a colour than with a fourth of zeros.
        padded = np.vstack([matrix, np.zeros((-len(matrix) % 4, matrix.shape[1]))]).astype(readings.dtype)
        sums = np.empty((len(padded), len(brightness)), readings.dtype)
        for tile, bumps in self.tiles(coordinates):
            np.matmul(padded, bumps, out=sums[:, tile])
        return np.asarray(np.multiply(sums, brightness, out=sums)[: len(matrix)])

    def tiles(self, coordinates: NDArray[Any]) -> Iterator[tuple[slice, NDArray[Any]]]:
        """The (centre, pixel) bumps at (band, pixel) coordinates, for as many pixels at a time as stay in the cache."""
        times = -0.5 / self.width**2
        left, right = distance_factors(self.centres.astype(coordinates.dtype), coordinates, times)
        farthest = np.linalg.norm(self.centres, axis=0).max() + np.sqrt(np.fmax.reduce(right[-1], initial=0))
        for start in range(0, right.shape[1], _TILE_PIXELS):
            tile = slice(start, start + _TILE_PIXELS)
            exponents = left @ right[:, tile]
            if times * farthest**2 < _LEAST_EXPONENT:
                exponents.clip(_LEAST_EXPONENT, 0, out=exponents)
            yield tile, np.exp(exponents, out=exponents)


@dataclass(frozen=True, eq=False)
class Estimator:
    """spectrum = `matrix` · readings + `offset` + `kernel_matrix` · the kernel's bumps × the brightness.

    Attributes:
        name: "pinv", "wiener" or "kernel".
        matrix: (wavelength, band).
        offset: (wavelength,).
        kernel: None for a linear estimator.
        kernel_matrix: (wavelength, centre).
        setting: What tells it from others of its name.
        with_library: Whether it was fitted to a library's modelled readings, and not to the samples alone.
    """

    name: str
    matrix: NDArray[np.float64]
    offset: NDArray[np.float64]
    kernel: Kernel | None = None
    kernel_matrix: NDArray[np.float64] | None = None
    setting: str = ""
    with_library: bool = False

    @property
    def label(self) -> str:
        """Its name and settings."""
        return ", ".join(filter(None, [self.name, self.setting, "with the library" if self.with_library else ""]))

    def planes(self, readings: NDArray[Any]) -> NDArray[Any]:
        """(wavelength, pixel) spectra from (band, pixel) floating-point readings, at their precision."""
        dtype = readings.dtype
        spectra = self.matrix.astype(dtype) @ readings
        spectra += self.offset[:, None].astype(dtype)
        if self.kernel is not None and self.kernel_matrix is not None:
            spectra += self.kernel.correction(self.kernel_matrix, readings)
        return np.asarray(spectra)

    def __call__(self, readings: NDArray[np.float64]) -> NDArray[np.float64]:
        """(..., wavelength) spectra from (..., band) readings."""
        return self.planes(readings.reshape(-1, readings.shape[-1]).T).T.reshape(*readings.shape[:-1], -1)


def names_for(estimator: str) -> tuple[str, ...]:
    """The estimators to try for this choice."""
    if estimator not in get_args(EstimatorName):
        raise InputError(f"There is no estimator named {estimator!r}. {suggest(estimator, get_args(EstimatorName))}")
    return ("wiener", "pinv", "mixture") if estimator == "auto" else (estimator,)


def fit_estimators(samples: Samples, names: tuple[str, ...], seed: int = 0) -> list[Estimator]:
    """Each of the named estimators, the kernel at each of its settings."""
    return [
        *([pseudo_inverse(samples, seed)] if "pinv" in names else []),
        *([wiener(samples)] if "wiener" in names else []),
        *(kernel_estimators(samples, seed) if "kernel" in names else []),
    ]


def pseudo_inverse(samples: Samples, seed: int = 0) -> Estimator:
    """The least-squares matrix from 50 noisy copies of each sample (Mohammadi et al., equation 5)."""
    copies = samples.noise.copies(samples.readings, PAPER_COPIES, np.random.default_rng([seed, 1]))
    rows = copies.reshape(-1, copies.shape[-1])
    matrix = solve_normal(rows.T @ rows, copies.sum(axis=0).T @ samples.spectra.values).T
    return Estimator("pinv", matrix, np.zeros(len(matrix)))


def wiener(samples: Samples) -> Estimator:
    """The linear estimate of least expected squared error, from the samples' mean and covariance and the noise."""
    mean_reading, mean_spectrum = samples.readings.mean(axis=0), samples.spectra.values.mean(axis=0)
    centred = samples.readings - mean_reading
    moments = centred.T @ centred + np.diag(samples.noise.variance(samples.readings).sum(axis=0))
    matrix = solve_normal(moments, centred.T @ samples.spectra.values).T
    return Estimator("wiener", matrix, mean_spectrum - matrix @ mean_reading)


def kernel_estimators(samples: Samples, seed: int = 0) -> list[Estimator]:
    """A linear estimate plus a damped sum of Gaussian bumps, fitted together to noisy copies, at each setting."""
    count, bands = int(np.clip(_KERNEL_ROWS // len(samples), 1, PAPER_COPIES)), samples.readings.shape[1]
    rows = samples.noise.copies(samples.readings, count, np.random.default_rng([seed, 1])).reshape(-1, bands)
    black = np.zeros(bands) if samples.black is None else samples.black
    space, estimators = Space.of(rows - black), []
    points = space.coordinates((samples.readings - black).T)
    centres = points[:, spread_out(points, KERNEL_CENTRES)]
    features = np.empty((bands + centres.shape[1], len(rows)))
    features[:bands] = (rows - black).T
    for width in KERNEL_WIDTHS:
        kernel = Kernel(space, centres, width, black)
        coordinates, brightness = kernel.locate(rows.T)
        for tile, bumps in kernel.tiles(coordinates):
            np.multiply(bumps, brightness[tile], out=features[bands:, tile])
        moments = features @ features.T / count
        products = features.reshape(len(features), count, -1).mean(axis=1) @ samples.spectra.values
        roughness = np.zeros_like(moments)
        # The small ridge keeps the weights of overlapping bumps small enough for single precision.
        roughness[bands:, bands:] = next(kernel.tiles(centres))[1] + 1e-5 * np.eye(centres.shape[1])
        for damping in KERNEL_DAMPINGS:
            linear, bumps = np.hsplit(solve_normal(moments + damping * roughness, products).T, [bands])
            setting = f"width {width:g}, damping {damping:g}"
            estimators.append(Estimator("kernel", linear, -linear @ black, kernel, bumps, setting))
    return estimators
