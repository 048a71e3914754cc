"""A small physical model of each band, fitted to a chart: its response, gain and black, and the light across it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.reflectance.lighting import SURFACES, ChartLighting, surface_terms
from bandrig.analysis.reflectance.readings import BandModel, BandNoise
from bandrig.analysis.spectral.spectra import gaussian, interpolation_matrix

LEAST_PATCHES_FOR_CURVES = 10
"""Fewer cannot show that a band has quite another curve than its own."""
DECISIVE_RATIO = 0.6
"""Another curve replaces a band's own if it leaves less than this share of the scatter."""
NOTABLE_LIGHT_RANGE = 0.04
SIGNIFICANT_F = 6.0
LEAST_SCATTER = 0.001
"""No reference is known better than this, so a cleaner fit proves nothing more."""

GAIN, SHIFT, WIDTH, TILT, LEAK, BLACK, DARK, OBLIQUE = range(8)
"""The places of a band's parameters. The slopes of the light follow them."""
_SPREADS = np.array([1e3, 5.0, 60.0, 5e-4, 0.02, 0.3, 0.3, 5.0])
"""How far each is expected to lie from zero: nm for shifts, nm² for the width, and shares of the white's reading."""
_SLOPE_SPREAD = 0.4
_GUESSED_CURVE = 3.0
"""A curve that is only a guess may be off by this much more."""
_LEVEL_TOE = 0.15
"""The scatter of a patch grows as its reflectance plus this."""
_FREEDOM = 4
"""Of the Student's t that weighs the patches, so that a dirty one is not taken for a shifted filter."""
_WIDTHS_NM = (10.0, 25.0, 50.0, 100.0)
_SHIFTS_NM = (-18.0, -12.0, -6.0, 6.0, 12.0, 18.0)
_RIVALS = 4
_ROUNDS = 6


@dataclass(frozen=True, eq=False)
class Curves:
    """The responses that a cube's bands may have, as weights on one grid.

    Attributes:
        wavelength_nm: That grid.
        near: (band, option, wavelength). The first is the band's own curve, or else a guess at its wavelength.
        anywhere: (option, wavelength), what any band may turn out to be: another band's curve, or a Gaussian.
        known: Whether the own curves come from the rig file.
        placed: Whether the bands' wavelengths are known at least.
    """

    wavelength_nm: NDArray[np.float64]
    near: NDArray[np.float64]
    anywhere: NDArray[np.float64]
    known: bool
    placed: bool

    @classmethod
    def of(cls, grid: NDArray[np.float64], cube: Cube) -> Self:
        """From the cube's curves, or else from its bands' centres, or from nothing."""
        bands, centre_nm, optics = cube.shape[0], cube.wavelength_nm, cube.optics
        anywhere = _gaussians(grid, np.linspace(grid[0], grid[-1], min(grid.size, 40)))
        if optics is not None:
            moves = [interpolation_matrix(grid, optics.wavelength_nm + shift) for shift in (0, *_SHIFTS_NM)]
            near = (optics.shape @ np.array(moves)).swapaxes(0, 1)
            return cls(grid, near, np.vstack([near[:, 0], anywhere]), True, True)
        if centre_nm is None:
            return cls(grid, np.broadcast_to(anywhere, (bands, *anywhere.shape)), anywhere, False, False)
        near = np.array([_gaussians(grid, centre + np.array([0, -10, 10])) for centre in centre_nm])
        return cls(grid, near, anywhere, False, True)


def _gaussians(grid: NDArray[np.float64], centres_nm: NDArray[Any]) -> NDArray[np.float64]:
    centres = centres_nm.clip(grid[0], grid[-1])
    curves = np.array([gaussian(grid, centre, width) for centre in centres for width in _WIDTHS_NM])
    return np.asarray(curves / curves.sum(axis=1, keepdims=True))


def _correlations(readings: NDArray[Any], expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """(band, option), of (patch, band) readings with (band, option, patch) expectations."""
    seen = (readings - readings.mean(axis=0)).T[:, :, None]
    wanted = expected - expected.mean(axis=-1, keepdims=True)
    sizes = np.linalg.norm(wanted, axis=-1) * np.linalg.norm(seen, axis=1)
    return np.asarray((wanted @ seen)[..., 0] / np.maximum(sizes, np.finfo(float).tiny))


def unexplained_share(readings: NDArray[Any], expected: NDArray[np.float64]) -> float:
    """How badly (patch, band) readings follow (band, option, patch) expectations: 1 - r² of the median band."""
    usable = np.isfinite(readings).all(axis=1)
    if usable.sum() < 3:
        return 1.0
    return float(np.median(1 - _correlations(readings[usable], expected[:, :, usable]).max(axis=1).clip(0, 1) ** 2))


@dataclass(frozen=True, eq=False)
class BandFit:
    """What the chart says of each band.

    Attributes:
        model: The bands under the light at the chart's middle.
        lighting: The light across the chart, or None where it was taken as even.
        values: (band, parameter), as shares of the gain.
        covariance: (band, parameter, parameter), of `values`.
        modes: (band, parameter up to `BLACK`, wavelength), what each adds to the weights.
        scatter: (band,), the standard deviation of what is left, for a white and as a share of it.
    """

    model: BandModel
    lighting: ChartLighting | None
    values: NDArray[np.float64]
    covariance: NDArray[np.float64]
    modes: NDArray[np.float64]
    scatter: NDArray[np.float64]

    def error(self, parameter: int) -> NDArray[np.float64]:
        """(band,), the standard error of one parameter."""
        return np.asarray(np.sqrt(self.covariance[:, parameter, parameter]))


@dataclass(frozen=True, eq=False)
class BandFitter:
    """Fits reading = light × (weights · spectrum + black) + dark to any of a chart's patches.

    A band's weights are a starting curve, slightly shifted, widened and tilted, with a leak at all wavelengths.

    Attributes:
        readings: (patch, band).
        spectra: (patch, wavelength), on the grid of `curves`.
        positions: (patch, 2), x and y in the image, or None where the patches lie in no one image.
        curves: What the bands may be.
        starts: (band, wavelength), the curves that are taken.
        replaced: (band,), whether that is not the band's own.
    """

    readings: NDArray[np.float64]
    spectra: NDArray[np.float64]
    positions: NDArray[np.float64] | None
    curves: Curves
    starts: NDArray[np.float64]
    replaced: NDArray[np.bool_]

    @classmethod
    def of(cls, readings: NDArray[Any], spectra: NDArray[Any], positions: NDArray[Any] | None, curves: Curves) -> Self:
        """With each band's own curve, unless the patches follow another far better."""
        bands, enough = np.arange(readings.shape[1]), len(readings) >= LEAST_PATCHES_FOR_CURVES
        own = cls(readings, spectra, positions, curves, curves.near[:, 0], np.zeros(len(bands), bool))
        if curves.placed and not enough:
            return own
        terms = 2 * (enough and positions is not None)

        def best_of(options: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
            order = np.argsort(-_correlations(readings, options @ spectra.T), axis=1)[:, :_RIVALS]
            tried = np.broadcast_to(options, (len(bands), *options.shape[1:]))[bands, order.T]
            scatters = np.array([replace(own, starts=each).fit(terms=terms).scatter for each in tried])
            return tried[scatters.argmin(axis=0), bands], scatters.min(axis=0)

        starts, scatter = best_of(curves.near[:, :1] if curves.known else curves.near)
        replaced = own.replaced
        # In rising order of surprise: a shifted filter, two that changed places, and any filter at all.
        rivals = [curves.near, curves.anywhere[None, : len(bands)]] if curves.known else []
        for options in [*rivals, curves.anywhere[None]] if curves.placed else []:
            if scatter.max() * DECISIVE_RATIO > LEAST_SCATTER:
                others, less = best_of(options)
                better = less < DECISIVE_RATIO * scatter
                starts, scatter = np.where(better[:, None], others, starts), np.where(better, less, scatter)
                replaced = replaced | better
        return replace(own, starts=starts, replaced=replaced)

    def light_terms(self) -> int:
        """Those of the surface that explains the patches best, if it is both significant and large enough to matter."""
        count = len(self.readings)
        if self.positions is None or count < LEAST_PATCHES_FOR_CURVES:
            return 0
        fits = {terms: self.fit(terms=terms) for terms in SURFACES.values()}

        def significant(simple: int, fuller: int) -> bool:
            """By the F statistic of the median band. About four parameters of a band are free besides the light."""
            ratio = np.median(fits[simple].scatter / fits[fuller].scatter) ** 2
            gained = ratio * (count - simple - 4) - (count - fuller - 4)
            return bool(gained / (fuller - simple) > SIGNIFICANT_F)

        terms = SURFACES["bowl" if significant(SURFACES["plane"], SURFACES["bowl"]) else "plane"]
        lighting = fits[terms].lighting
        assert lighting is not None
        notable = np.median(lighting.falls(self.positions)) >= NOTABLE_LIGHT_RANGE
        return terms if notable and significant(0, terms) else 0

    def fit(
        self, patches: NDArray[np.intp] | slice = slice(None), terms: int = 0, off_axis: NDArray[Any] | None = None
    ) -> BandFit:
        """The most probable parameters.

        Args:
            patches: Those to use.
            terms: How many the surface of the light has.
            off_axis: (patch,), to fit a shift of each band that grows in proportion to this.
        """
        readings, modes = self.readings[patches].T, _modes(self.starts, self.curves.wavelength_nm)
        expected = (modes @ self.spectra[patches].T).swapaxes(1, 2)
        positions = np.zeros((len(self.readings), 2)) if self.positions is None else self.positions
        box = np.array([positions.min(axis=0), positions.max(axis=0)])
        surface, ones = surface_terms(positions[patches], box, terms), np.ones((*readings.shape, 1))
        oblique = expected[..., SHIFT, None] * (0 if off_axis is None else off_axis[patches, None])
        lit = np.concatenate([expected, ones, 0 * ones, oblique], axis=2)
        unit = np.ptp(readings, axis=1) / (np.ptp(expected[..., GAIN], axis=1) + 1e-3) + 1e-9 * (1 + np.ptp(readings))
        spreads = np.append(_SPREADS, np.full(terms, _SLOPE_SPREAD))
        spreads[SHIFT:BLACK] *= 1 if self.curves.known else _GUESSED_CURVE
        floor = readings.min(axis=1) - unit * expected[..., GAIN].min(axis=1)
        # A dark level is told from a black that follows the light only by how the light varies.
        spreads[DARK if terms == 0 else BLACK] *= 1e-6 if terms == 0 else 0.3
        values, covariance, scatter = _most_probable((readings - floor[:, None]) / unit[:, None], lit, surface, spreads)

        values[:, DARK] += floor / unit
        gain = np.maximum(values[:, [GAIN, LEAK]].sum(axis=1), 1e-3)
        weights = np.einsum("bm,bmw->bw", values[:, :BLACK], modes) * unit[:, None]
        black, dark = (values[:, BLACK] + values[:, DARK]) * unit, values[:, DARK] * unit
        lighting = ChartLighting(box, values[:, len(_SPREADS) :], dark) if terms else None
        toe = np.maximum(_LEVEL_TOE * gain * unit - black, 0)
        misfit = np.square(scatter / gain / (1 + _LEVEL_TOE)) * np.array([toe**2, 2 * toe, np.ones_like(toe)])
        model = BandModel(weights, black, BandNoise(misfit))
        scatter = np.maximum(scatter / gain, LEAST_SCATTER)
        return BandFit(model, lighting, values / gain[:, None], covariance / gain[:, None, None] ** 2, modes, scatter)


def _modes(starts: NDArray[np.float64], grid: NDArray[np.float64]) -> NDArray[np.float64]:
    """(band, parameter, wavelength). A small shift reads a spectrum's slope, and a widening its curvature."""
    step, both = float(np.diff(grid).min()), (-1, 1)
    below, above = (starts @ interpolation_matrix(grid, grid + sign * step) for sign in both)
    tilted = starts * (grid - (starts @ grid)[:, None])
    flat = np.full_like(starts, 1 / grid.size)
    return np.stack(
        [starts, (above - below) / (2 * step), (above + below - 2 * starts) / (2 * step**2), tilted, flat], 1
    )


def _most_probable(
    readings: NDArray[np.float64], lit: NDArray[np.float64], surface: NDArray[np.float64], spreads: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Gauss-Newton for all bands at once: the parameters, their covariance, and the scatter of a white.

    Args:
        readings: (band, patch), from about 0 for a black to about 1 for a white.
        lit: (band, patch, parameter), what each parameter adds before the light multiplies it.
        surface: (patch, term), of the light.
    """
    (bands, count, own), prior = lit.shape, np.diag(1 / spreads**2)
    values, scatter = np.tile(np.eye(1, len(spreads)), (bands, 1)), np.full((bands, 1), 0.02)
    sizes = (lit[..., GAIN].clip(0) + _LEVEL_TOE) / (1 + _LEVEL_TOE)
    trust = np.ones_like(readings)

    def linearised() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        light, signal = 1 + values[:, own:] @ surface.T, (lit @ values[:, :own, None])[..., 0]
        slopes = np.concatenate([lit * light[..., None], signal[..., None] * surface], axis=2)
        slopes[..., DARK] = 1
        return slopes / sizes[..., None], (readings - light * signal - values[:, DARK, None]) / sizes

    slopes, left = linearised()
    for _ in range(_ROUNDS):
        weighted = slopes.swapaxes(1, 2) * (trust / np.maximum(scatter, LEAST_SCATTER) ** 2)[:, None]
        covariance = np.linalg.inv(weighted @ slopes + prior)
        values = values + (covariance @ (weighted @ left[..., None] - prior @ values[..., None]))[..., 0]
        slopes, left = linearised()
        spare = np.maximum(count - len(spreads) + np.einsum("bii->b", covariance @ prior), 1)[:, None]
        scatter = np.sqrt((trust * np.square(left)).sum(axis=1, keepdims=True) / spare)
        trust = (_FREEDOM + 1) / (_FREEDOM + np.square(left / np.maximum(scatter, LEAST_SCATTER)))
    return values, covariance, scatter[:, 0]
