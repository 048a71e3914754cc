"""The default estimator: a linear estimate for each family of spectra, weighted by how well it explains the readings.

It works on square roots. A last linear step brings the spectrum back to what the bands read.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.blends import TOE, Blends, as_form, as_matrices, products, roots
from bandrig.analysis.reflectance.readings import BandModel, BandNoise, solve_normal

TILE_PIXELS = 8208
"""Few enough for the processor's cache. NumPy buffers shorter rows, and rows of a power of two share cache sets."""
MOST_AXES = 10
DETAIL_AXES = 10
_POWER = 16
"""A family's weight falls as Student's t, with this many degrees of freedom less the axes. It takes three squarings."""
_FARTHEST = 2e4
"""The eighth power of this is still a normal number in single precision."""
_BORROWED = 1.0
"""How many blends' worth of the families' common spread each family is given, so that a small one stays sane."""
_TRIALS = 3000
_NEW_MATERIAL = 1.2
"""A material that went into no blend has this many times a blend's variance. It was set on measured charts."""
_FAMILIAR_PERCENT = 99.7
_LEAST_READING = -0.1

Plane = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Doubt:
    """How far off a mixture's spectra are, by family.

    Attributes:
        estimation: (wavelength, family), the variance from what the bands cannot see, at a distance of 1.
        sensitivity: (band, family), the mean square over wavelength of the spectrum's slope in each reading.
        noise_shape: (wavelength, family), how the variance from noise is spread. Each column has a mean of 1.
        reach: A pixel that lies farther than this from its families is unfamiliar.
    """

    estimation: Plane
    sensitivity: Plane
    noise_shape: Plane
    reach: float


@dataclass(frozen=True, eq=False)
class Mixture:
    """A mixture fitted to one rig at one level of noise.

    Attributes:
        gain: (band,), what a perfect white reads above `black`.
        black: (band,), what a perfect black reads.
        axes: (1 + axis, 1 + band), from 1 and the roots of the bands to 1 and a few whitened coordinates.
        gate: (family, pair), from the coordinates' products to the -1/8 power of each family's weight.
        peaks: (family,), the value of `gate` at each family's centre.
        experts: (1 + axis, detail, family), each family's linear estimate of the details.
        to_roots: (wavelength, detail + 1 + axis), from details and coordinates to the roots of a spectrum.
        reads: (band, wavelength), what the bands read of a spectrum, as shares of the gain.
        step: (wavelength, band), what is added to a spectrum for the gap between that and the readings.
        noise_level: The noise that it was fitted for, as `BandNoise.level` gives it.
        with_library: Whether a library went into it, beside the samples.
        doubt: None in the fits of a cross-validation, which need none.
    """

    name: ClassVar[str] = "mixture"

    gain: NDArray[np.float64]
    black: NDArray[np.float64]
    axes: NDArray[np.float32]
    gate: NDArray[np.float32]
    peaks: NDArray[np.float32]
    experts: NDArray[np.float32]
    to_roots: NDArray[np.float32]
    reads: NDArray[np.float32]
    step: NDArray[np.float32]
    noise_level: float
    with_library: bool
    doubt: Doubt | None = None

    @property
    def label(self) -> str:
        """Its name and settings."""
        return self.name + ", with the library" * self.with_library

    def __call__(self, readings: NDArray[np.float64]) -> NDArray[np.float64]:
        """(..., wavelength) spectra from (..., band) readings."""
        spectra = self.planes(readings.reshape(-1, readings.shape[-1]).T)
        return spectra.T.reshape(*readings.shape[:-1], -1).astype(np.float64)

    def planes(self, readings: NDArray[Any]) -> Plane:
        """(wavelength, pixel) spectra from (band, pixel) readings."""
        spectra = np.empty((len(self.step), readings.shape[1]), np.float32)
        for start in range(0, readings.shape[1], TILE_PIXELS):
            tile = slice(start, start + TILE_PIXELS)
            self.weigh(readings[:, tile], spectra[:, tile])
        return spectra

    def weigh(self, readings: NDArray[Any], spectra: Plane) -> tuple[Plane, Plane]:
        """Fill in the spectra of a tile of readings. Returns the (family, pixel) weights and the (pixel,) distances.

        A distance is 1 at a family's centre, and grows with the square of the way from there.
        """
        count, (size, details, _) = readings.shape[1], self.experts.shape
        latent, gaps = np.empty((details + size, count), np.float32), np.empty((1 + len(self.gain), count), np.float32)
        gaps[0] = 1
        bands = np.subtract(readings, self._scaling[0], out=gaps[1:])
        bands *= self._scaling[1]
        coordinates = np.matmul(self.axes[:, 1:], roots(bands), out=latent[details:])
        coordinates += self.axes[:, :1]
        distances = self.gate @ products(coordinates)
        weights = np.square(distances.clip(0.5, _FARTHEST, out=distances))
        np.square(np.square(weights, out=weights), out=weights)
        np.divide(np.float32(1e4), weights, out=weights)
        weights *= 1 / weights.sum(axis=0)
        distances *= weights
        slopes = (self.experts.reshape(size * details, -1) @ weights).reshape(size, details, count)
        np.einsum("adp,ap->dp", slopes, coordinates, out=latent[:details])
        first = self.to_roots @ latent
        bands -= self.reads @ np.square(first, out=first)
        np.add(first, self._last_step @ gaps, out=spectra)
        return weights, (1 / self.peaks) @ distances

    def judge(
        self, readings: NDArray[Any], variance: NDArray[Any], spectra: Plane, by_wavelength: bool = False
    ) -> tuple[Plane, Plane, NDArray[np.bool_]]:
        """Fill in the spectra of a tile, and give the rest of its `Estimate`: as an RMS, or `by_wavelength`."""
        assert self.doubt is not None
        weights, distances = self.weigh(readings, spectra)
        sums = self._doubts @ weights
        noise = np.einsum("bp,bp->p", sums[1:], variance)
        estimation = sums[0]
        if by_wavelength:
            noise, estimation = noise * (self.doubt.noise_shape @ weights), self.doubt.estimation @ weights
        # Written as the opposite of familiar, so that NaN is unfamiliar.
        familiar = (distances <= self.doubt.reach) & (readings >= self._scaling[2]).all(axis=0)
        return np.sqrt(noise), np.sqrt(estimation) * distances, ~familiar

    def doubting(self, factor: float) -> "Mixture":
        """With the variance of its estimation multiplied."""
        assert self.doubt is not None
        return replace(self, doubt=replace(self.doubt, estimation=factor * self.doubt.estimation))

    @cached_property
    def _doubts(self) -> Plane:
        assert self.doubt is not None
        return np.vstack([self.doubt.estimation.mean(axis=0), self.doubt.sensitivity]).astype(np.float32)

    @cached_property
    def _last_step(self) -> Plane:
        """`step`, after a column that takes off the toe of the roots."""
        return np.column_stack([TOE * (self.step @ self.reads.sum(axis=1) - 1), self.step])

    @cached_property
    def _scaling(self) -> Plane:
        return np.array([self.black, 1 / self.gain, self.black + _LEAST_READING * self.gain], np.float32)[:, :, None]


def fit_mixture(
    blends: Blends, bands: BandModel, noise: BandNoise, kept: NDArray[Any], doubted: bool = False
) -> Mixture:
    """Fit to the blends as these bands would read them.

    Args:
        kept: Which of the blends' wavelengths are to be estimated.
        doubted: Whether to work out the uncertainty too.
    """
    gain, weights = bands.gain, (bands.weights / bands.gain[:, None]).astype(np.float32)
    seen, spectra, membership = weights @ blends.values.T, blends.values.T[kept], blends.membership
    readings = seen.T * gain + bands.black
    pixel_std, misfit_std = (np.sqrt(each.variance(readings)) / gain for each in (noise, bands.misfit))
    std = np.hypot(pixel_std, misfit_std).T.astype(np.float32) + np.float32(1e-4)
    root_variance = np.square(roots(seen + std) - roots(seen - std)) / 4
    axes = _whitening(roots(seen), root_variance.mean(axis=1))
    coordinates, size = axes[:, 1:] @ roots(seen) + axes[:, :1], len(axes)

    # The noise is added to the moments, which is what endless noisy copies would give.
    moments = as_matrices((products(coordinates) @ membership).T, size)
    moments += axes[:, 1:] * (root_variance @ membership).T[:, None] @ axes[:, 1:].T
    wanted = roots(spectra)
    linear = solve_normal(moments.sum(axis=0), coordinates @ wanted.T.astype(np.float64)).T
    left = wanted - linear.astype(np.float32) @ coordinates
    basis = np.linalg.eigh(left @ left.T)[1][:, -DETAIL_AXES:]
    crossed = ((coordinates[:, None] * (basis.T @ wanted)) @ membership).transpose(2, 0, 1)
    gate, peaks, experts = _families(moments, crossed - moments @ linear.T @ basis)

    to_roots, no_step = np.hstack([basis, linear]).astype(np.float32), np.zeros((len(spectra), len(gain)), np.float32)
    level, with_library = noise.level(gain, bands.black), blends.with_library
    mixture = Mixture(gain, bands.black, axes, gate, peaks, experts, to_roots, no_step.T, no_step, level, with_library)

    trials = slice(_TRIALS if doubted else _TRIALS // 2)
    draws = np.random.default_rng(1).standard_normal((2, *readings[trials].shape))
    exact = readings[trials] + gain * misfit_std[trials] * draws[0]
    noisy = exact + gain * pixel_std[trials] * draws[1]
    mixture = _made_consistent(mixture, noisy, spectra[:, trials], seen[:, trials])
    return replace(mixture, doubt=_doubt(mixture, exact, noisy, spectra[:, trials], noise)) if doubted else mixture


def _whitening(values: Plane, noise_variance: Plane) -> Plane:
    """`Mixture.axes` for (band, blend) values: the directions in which they stand most above their noise."""
    mean, scale = values.mean(axis=1, dtype=np.float64), 1 / np.sqrt(noise_variance + 1e-6)[:, None]
    variances, shapes = np.linalg.eigh(np.atleast_2d(np.cov(values * scale)))
    matrix = (shapes * scale / np.sqrt(variances + 1)).T[-MOST_AXES:]
    return np.vstack([np.eye(1, 1 + len(mean)), np.column_stack([-matrix @ mean, matrix])]).astype(np.float32)


def _families(moments: NDArray[Any], crossed: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """From each family's sums of products: the gate, its peaks and the experts."""
    used = moments[:, 0, 0] >= 2
    moments, crossed, sizes = moments[used], crossed[used], moments[used, 0, 0]
    centres = moments[:, 1:, 0] / sizes[:, None]
    common = (moments[:, 1:, 1:] - moments[:, 1:, :1] * centres[:, None]).sum(axis=0) / sizes.sum()
    moments[:, 1:, 1:] += _BORROWED * common + 1e-5 * sizes[:, None, None] * np.eye(len(common))
    experts = np.linalg.solve(moments, crossed).transpose(1, 2, 0)
    # With 1 as the first coordinate, the inverse of the mean products gives 1 plus the squared Mahalanobis distance.
    moments /= sizes[:, None, None]
    freedom, forms = _POWER - len(common), np.linalg.inv(moments)
    forms[:, 0, 0] += freedom - 1
    heights = np.log(sizes) - np.linalg.slogdet(moments)[1] / 2
    peaks = np.exp((heights.max() - heights) / (_POWER / 2))
    return tuple(
        np.ascontiguousarray(each, "f4") for each in (as_form(forms) * peaks[:, None] / freedom, peaks, experts)
    )


def _made_consistent(mixture: Mixture, noisy: NDArray[np.float64], truth: Plane, seen: Plane) -> Mixture:
    """Regress the error that is left on the gap between the readings and what the estimate itself would read."""
    first, bands = mixture(noisy), (noisy - mixture.black) / mixture.gain
    spectra = truth.T.astype(np.float64)
    # The bands may see past the range that is estimated, so their weights over that range are fitted too.
    reads = solve_normal(spectra.T @ spectra + 1e-8 * len(spectra) * np.eye(len(truth)), spectra.T @ seen.T)
    gaps = bands - first @ reads
    step = solve_normal(gaps.T @ gaps, gaps.T @ (spectra - first)).T
    return replace(mixture, reads=np.ascontiguousarray(reads.T, np.float32), step=step.astype(np.float32))


def _doubt(
    mixture: Mixture, exact: NDArray[np.float64], noisy: NDArray[np.float64], truth: Plane, noise: BandNoise
) -> Doubt:
    """From the errors on (blend, band) readings without the camera's noise, and with it."""
    shaken = np.empty(truth.shape, np.float32)
    weights, distances = mixture.weigh(noisy.T, shaken)
    shares, calm = (
        (weights / (weights.sum(axis=1, keepdims=True) + 1e-30)).T.astype(np.float64),
        mixture.planes(exact.T),
    )
    typical = shares.T @ exact
    steps = np.maximum(np.sqrt(noise.variance(typical)), 1e-3 * mixture.gain)[:, :, None]
    nudges = steps * np.eye(len(mixture.gain))
    slopes = (mixture(typical[:, None] + nudges) - mixture(typical[:, None] - nudges)) / (2 * steps)
    sensitivity, spread = np.square(slopes).mean(axis=2).T, np.square(shaken - calm) @ shares + 1e-14
    # Slopes at a family's middle miss the steeper ones where families meet.
    sensitivity *= spread.mean(axis=0) / ((sensitivity * (noise.variance(exact).T @ shares)).sum(axis=0) + 1e-14)
    estimation = _NEW_MATERIAL * np.square((calm - truth) / distances) @ shares + 1e-10
    reach = float(np.percentile(distances, _FAMILIAR_PERCENT))
    return Doubt(estimation.astype("f4"), sensitivity.astype("f4"), (spread / spread.mean(axis=0)).astype("f4"), reach)
