"""What a rig reads from known spectra, and how uncertain those readings are."""

import logging
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.noise import WHITE_SHARE, Noise
from bandrig.analysis.reflectance.library import STEP_NM, on_grid
from bandrig.analysis.spectral.optics import MATERIAL_SHARE, Optics
from bandrig.analysis.spectral.spectra import Spectra

log = logging.getLogger(__name__)

ROUNDING_VARIANCE = 1 / 12
UNKNOWN_STD = 0.15
UNKNOWN_LENGTH_NM = 100.0
"""Past a library's ends, reflectance is taken to wander by about `UNKNOWN_STD` over this distance."""

_MID_GREY = 0.25
_LEVELS = np.array([0.0, 0.5, 1.0])


@dataclass(frozen=True, eq=False)
class BandNoise:
    """One pixel's variance in each band, as a quadratic in its reading.

    Attributes:
        coefficients: (3, band), of 1, the reading and its square.
        ceiling: The reading at which values clip.
    """

    coefficients: NDArray[np.float64]
    ceiling: float = np.inf

    @classmethod
    def of_capture(cls, noise: Noise, white_counts: Any, exposure_ms: Any, frames: Any, reference_frames: Any) -> Self:
        """The noise of (sample - dark) / (white - dark), each a mean of frames. Each argument is (band,)."""
        level = _LEVELS[:, None]

        def of_mean(reading: Any, count: Any) -> Any:
            variance = noise.variance(white_counts * reading, exposure_ms) + ROUNDING_VARIANCE
            # Without noise every frame rounds alike, so averaging gains nothing.
            return variance / (1 if noise.model == "none" else count)

        white, dark = of_mean(1.0, reference_frames), of_mean(0.0, reference_frames)
        return cls(
            _through_levels((of_mean(level, frames) + level**2 * white + (1 - level) ** 2 * dark) / white_counts**2)
        )

    @classmethod
    def of_paper(cls, noise: Noise, bands: int) -> Self:
        """The noise of Mohammadi et al.: one frame, rounded and clipped, against an exact white of 3800 in 4095."""
        white = WHITE_SHARE * noise.full_scale
        variance = noise.variance(np.outer(white * _LEVELS, np.ones(bands)), 0.0) + ROUNDING_VARIANCE
        return cls(_through_levels(variance / white**2), 1 / WHITE_SHARE)

    def variance(self, readings: NDArray[Any]) -> NDArray[Any]:
        """The variance at (..., band) readings."""
        constant, linear, square = self.coefficients.astype(readings.dtype)
        level = np.maximum(readings, 0)
        return np.asarray(np.maximum(constant + level * (linear + level * square), 0))

    def level(self, gain: NDArray[np.float64], black: NDArray[np.float64]) -> float:
        """One number for all bands: the geometric mean of a mid grey's standard deviation, as a reflectance."""
        return float(np.exp(np.log(self.variance(black + _MID_GREY * gain) / gain**2 + 1e-12).mean() / 2))

    def times(self, factor: float) -> "BandNoise":
        """With every standard deviation multiplied."""
        return BandNoise(self.coefficients * factor**2, self.ceiling)

    def copies(self, readings: NDArray[np.float64], count: int, rng: np.random.Generator) -> NDArray[np.float64]:
        """(count, sample, band) noisy copies of (sample, band) readings."""
        noisy = readings + np.sqrt(self.variance(readings)) * rng.standard_normal((count, *readings.shape))
        return np.asarray(np.minimum(noisy, self.ceiling))


def _through_levels(variance: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.linalg.solve(np.vander(_LEVELS, increasing=True), variance), np.float64)


@dataclass(frozen=True, eq=False)
class BandModel:
    """reading = `weights` · spectrum + `black`, give or take the `misfit`.

    Attributes:
        weights: (band, wavelength), with the gain in them.
        black: (band,), what a perfect black reads.
        misfit: What the model leaves unexplained. Unlike the camera's noise, no averaging reduces it.
    """

    weights: NDArray[np.float64]
    black: NDArray[np.float64]
    misfit: BandNoise

    @classmethod
    def exact(cls, weights: NDArray[np.float64]) -> Self:
        """Bands that read just what these weights say."""
        return cls(weights, np.zeros(len(weights)), BandNoise(np.zeros((3, len(weights)))))

    @property
    def gain(self) -> NDArray[np.float64]:
        """(band,), what a perfect white reads above `black`. It is kept above zero, even for a dead band."""
        gain = self.weights.sum(axis=1)
        return np.asarray(np.maximum(gain, 1e-6 * np.abs(gain).max() + 1e-12))


@dataclass(frozen=True, eq=False)
class Samples:
    """Known spectra with what the rig reads from them.

    Attributes:
        spectra: On the grid that is to be estimated.
        readings: (sample, band), without noise: computed, or a patch's mean.
        noise: That of one pixel.
        positions: (sample, 2), each patch's x and y in the image, where they lie on one chart.
        black: (band,), what a perfect black would read, where that is not zero.
    """

    spectra: Spectra
    readings: NDArray[np.float64]
    noise: BandNoise
    positions: NDArray[np.float64] | None = None
    black: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.readings)

    def take(self, indices: NDArray[np.intp]) -> "Samples":
        """The samples at these positions."""
        positions = None if self.positions is None else self.positions[indices]
        return Samples(self.spectra.take(indices), self.readings[indices], self.noise, positions, self.black)


def simulate(optics: Optics, library: Spectra, grid: NDArray[np.float64], noise: BandNoise) -> Samples:
    """The library as this rig reads it, over all its range, with its spectra cut to `grid`."""
    return Samples(on_grid(library, grid), library.values @ optics.weights(library.wavelength_nm).T, noise)


def unknown_modes(wavelength_nm: NDArray[np.float64], low_nm: float, high_nm: float) -> NDArray[np.float64]:
    """(wavelength, mode), the ways in which a spectrum may leave its end values outside the range that is known.

    Each mode has unit variance. They describe a smooth random curve (Matérn 3/2) that is pinned at the range's end.
    """
    modes = [np.zeros((wavelength_nm.size, 0))]
    for beyond_nm in (low_nm - wavelength_nm, wavelength_nm - high_nm):
        if beyond_nm.max() > 0:
            knots, at_knots = _pinned_modes(float(beyond_nm.max()))
            modes.append(np.column_stack([np.interp(beyond_nm, knots, mode) for mode in at_knots]))
    return UNKNOWN_STD * np.hstack(modes)


@lru_cache
def _pinned_modes(reach_nm: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Knots up to this far beyond a range's end, and the (mode, knot) curves."""
    knots = np.arange(0, reach_nm + STEP_NM, STEP_NM)
    apart = np.sqrt(3) * np.abs(knots[:, None] - knots) / UNKNOWN_LENGTH_NM
    free = (1 + apart) * np.exp(-apart)
    variances, shapes = np.linalg.eigh(free - free[:1] - free[:, :1] + 1)
    kept = variances > 1e-4 * variances.max()
    return knots, (shapes[:, kept] * np.sqrt(variances[kept])).T


def leak_effects(optics: Optics, known_nm: tuple[float, float]) -> NDArray[np.float64]:
    """(band, mode), what each of the `unknown_modes` adds to the readings."""
    return optics.shape @ unknown_modes(optics.wavelength_nm, *known_nm)


def with_leaks(samples: Samples, optics: Optics, known_nm: tuple[float, float], seed: int = 0) -> Samples:
    """The samples as real objects would read, whose spectra do not stay level outside `known_nm`."""
    effects = leak_effects(optics, known_nm)
    draws = np.random.default_rng([seed, 3]).standard_normal((len(samples), effects.shape[1]))
    return replace(samples, readings=samples.readings + draws @ effects.T)


def leak_shares(optics: Optics, known_nm: tuple[float, float]) -> NDArray[np.float64]:
    """(band,), the share of a white's signal that comes from more than half a step outside `known_nm`."""
    return optics.share_outside(known_nm[0] - STEP_NM / 2, known_nm[1] + STEP_NM / 2)


def warn_of_leaks(optics: Optics, known_nm: tuple[float, float]) -> str | None:
    """Tell the user of bands that take a material part of their signal from outside `known_nm`."""
    shares = leak_shares(optics, known_nm)
    leaks = [
        f"{name} ({share:.0%})" for name, share in zip(optics.names, shares, strict=True) if share >= MATERIAL_SHARE
    ]
    if not leaks:
        return None
    message = (
        f"Part of the signal comes from outside the spectra's {known_nm[0]:g}-{known_nm[1]:g} nm, where reflectance is "
        f"unknown: {', '.join(leaks)}. Add a blocking filter, or use spectra that reach further."
    )
    log.warning("%s", message)
    return message


def solve_normal(moments: NDArray[Any], products: NDArray[Any]) -> NDArray[np.float64]:
    """Solve normal equations whose features differ in scale, and may repeat one another or be zero."""
    scale = np.sqrt(np.diag(moments))[:, None]
    scale[scale == 0] = 1
    balanced = moments / scale / scale.T + 1e-12 * np.eye(len(moments))
    return np.asarray(np.linalg.solve(balanced, products / scale) / scale)
