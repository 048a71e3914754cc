"""The methods to choose from, for samples that were measured or worked out from a rig's model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.band_fit import BandFitter
from bandrig.analysis.reflectance.blends import Blends
from bandrig.analysis.reflectance.estimators import Estimator, fit_estimators, names_for
from bandrig.analysis.reflectance.lighting import ChartLighting
from bandrig.analysis.reflectance.mixture import Mixture, fit_mixture
from bandrig.analysis.reflectance.readings import BandModel, BandNoise, Samples
from bandrig.analysis.reflectance.validation import LEAST_SAMPLES, ChartValidation, Method, cross_validate, twin_groups
from bandrig.analysis.spectral.spectra import Spectra

NOISE_LEVELS = (0.0003, 0.02)
"""The range of `BandNoise.level` over which a calibration keeps a mixture ready."""
NOISE_STEP = 2.5
_USUAL_RATIO = 0.8
"""Where stated errors are right, the median error is about this share of them, since a few are far larger."""


@dataclass(frozen=True, eq=False)
class Methods:
    """Fits every method to any part of the samples.

    Attributes:
        samples: The patches.
        reference: Their spectra over all that is known of them, which may be more than is estimated.
        bands: The rig's model on the grid of `reference`, or what fits one to the patches.
        library: (sample, wavelength) on that grid, from `supporting_library`. It may be empty.
        estimator: The name of one, or "auto".
        seed: Of the noise.
        light_terms: How many the surface of the light has, where that is uneven.
    """

    samples: Samples
    reference: Spectra
    bands: BandModel | BandFitter
    library: NDArray[np.float64]
    estimator: str = "auto"
    seed: int = 0
    light_terms: int = 0

    @cached_property
    def blends(self) -> Blends:
        """Of the samples and the library."""
        return Blends.of(self.reference.wavelength_nm, self.reference.values, self.library)

    def validate(self, tested: Samples | None = None, progress: Progress = silent) -> ChartValidation:
        """Choose a method. `tested` gives the samples' readings when they are left out, if those differ."""
        return cross_validate(self.fit, self.samples if tested is None else tested, self.seed, progress)

    def best(self) -> Estimator | Mixture:
        """The chosen estimator, cross-validated only where there is a real choice and enough samples to make it."""
        everyone = np.arange(len(self.samples))
        if self.estimator == "mixture" or (self.estimator == "auto" and len(self.library)):
            return replace(self, estimator="mixture").fit(everyone)[0].estimator
        if self.estimator == "pinv" or twin_groups(self.samples.spectra).max() + 1 < LEAST_SAMPLES:
            return fit_estimators(self.samples, names_for(self.estimator)[:1], self.seed)[0]
        return self.validate().method.estimator

    def fit(self, indices: NDArray[np.intp]) -> list[Method]:
        """Each estimator, with and without the library and the light's correction, from these samples alone."""
        names, samples, methods = names_for(self.estimator), self.samples.take(indices), []
        modelled = tuple(name for name in names if name in ("wiener", "kernel")) if len(self.library) else ()
        if len(self.samples) < len(self.library):
            # A chart is mixed from a few pigments. A kernel fitted to it alone learns those, so it wins
            # cross-validation on the chart and then does far worse on any other material.
            names = tuple(name for name in names if name != "kernel")
        blends = self.blends.only_of(indices) if "mixture" in names else None
        for terms in dict.fromkeys([0, self.light_terms]):
            bands, lighting = self._bands(indices, terms)
            estimators: list[Estimator | Mixture] = []
            estimators += fit_estimators(replace(evenly_lit(samples, lighting), black=bands.black), names, self.seed)
            if modelled:
                supported = fit_estimators(self._with_library(indices, bands), modelled, self.seed)
                estimators += [replace(each, with_library=True) for each in supported]
            if blends:
                estimators.append(fit_mixture(blends, bands, samples.noise, self._kept))
            methods += [Method(estimator, lighting) for estimator in estimators]
        return methods

    def mixtures(self, validation: ChartValidation) -> tuple[Mixture, ...]:
        """The chosen mixture with its uncertainty: first for the samples' own noise, then for less and for more."""
        lighting, noise = validation.method.lighting, self.samples.noise
        bands = self._bands(np.arange(len(self.samples)), self.light_terms if lighting else 0)[0]
        own = noise.level(bands.gain, bands.black)
        levels = max(own, NOISE_LEVELS[0]) * NOISE_STEP ** np.arange(-6, 7)
        levels = levels[(levels >= NOISE_LEVELS[0]) & (levels <= NOISE_LEVELS[1]) & ~np.isclose(levels, own)]
        fits = [fit_mixture(self.blends, bands, noise.times(each / own), self._kept, True) for each in (own, *levels)]
        if len(self.library):
            return tuple(fits)
        # Blends of a few pigments are more alike than real materials. The samples that were left out show by how much.
        readings = evenly_lit(self.samples, lighting).readings.T
        stated = fits[0].judge(readings, np.zeros_like(readings), np.empty(validation.estimates.T.shape, np.float32))[1]
        missed = np.square(validation.estimates - self.samples.spectra.values).mean(axis=1)
        ratio = float(np.median(missed / np.square(stated))) / _USUAL_RATIO**2
        return tuple(each.doubting(max(ratio, 1)) for each in fits)

    @cached_property
    def _kept(self) -> NDArray[np.bool_]:
        return np.isin(self.reference.wavelength_nm, self.samples.spectra.wavelength_nm)

    def _bands(self, indices: NDArray[np.intp], terms: int) -> tuple[BandModel, ChartLighting | None]:
        if isinstance(self.bands, BandModel):
            return self.bands, None
        fit = self.bands.fit(indices, terms)
        return fit.model, fit.lighting

    def _with_library(self, indices: NDArray[np.intp], bands: BandModel) -> Samples:
        """Library and samples as the fitted bands would read them. What the fit leaves unexplained counts as noise."""
        known = np.vstack([self.library, self.reference.values[indices]])
        noise = BandNoise(self.samples.noise.coefficients + bands.misfit.coefficients, self.samples.noise.ceiling)
        spectra = Spectra(self.samples.spectra.wavelength_nm, known[:, self._kept])
        return Samples(spectra, known @ bands.weights.T + bands.black, noise, black=bands.black)


def evenly_lit(samples: Samples, lighting: ChartLighting | None) -> Samples:
    """The samples as they would read at the middle of the chart."""
    if lighting is None or samples.positions is None:
        return samples
    return replace(samples, readings=lighting.correct(samples.readings, lighting.light(samples.positions)))
