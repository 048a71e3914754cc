"""The methods to choose from, for samples that were measured or worked out from a rig's model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.band_fit import BandFit, fit_bands
from bandrig.analysis.reflectance.estimators import Estimator, fit_estimators, names_for
from bandrig.analysis.reflectance.lighting import SURFACES, Lighting
from bandrig.analysis.reflectance.readings import BandNoise, Samples
from bandrig.analysis.reflectance.validation import LEAST_SAMPLES, Method, Validation, cross_validate, twin_groups
from bandrig.analysis.spectra import Spectra

LEAST_PATCHES_FOR_LIGHT = 10
NOTABLE_LIGHT_RANGE = 0.04
SIGNIFICANT_F = 6.0


@dataclass(frozen=True, eq=False)
class Methods:
    """Fits every method to any part of the samples.

    Attributes:
        samples: The patches.
        reference: Their spectra over all that is known of them, which may be more than is estimated.
        responses: From `possible_responses`, on the grid of `reference`.
        library: (sample, wavelength) on that grid, from `supporting_library`. It may be empty.
        estimator: The name of one, or "auto".
        seed: Of the noise.
    """

    samples: Samples
    reference: Spectra
    responses: NDArray[np.float64]
    library: NDArray[np.float64]
    estimator: str = "auto"
    seed: int = 0

    def validate(self, tested: Samples | None = None, progress: Progress = silent) -> Validation:
        """Choose a method. `tested` gives the samples' readings when they are left out, if those differ."""
        return cross_validate(self.fit, self.samples if tested is None else tested, self.seed, progress)

    def best(self) -> Estimator:
        """The chosen estimator, cross-validated only where there is a choice and enough samples to make it."""
        if self.estimator == "pinv" or twin_groups(self.samples.spectra).max() + 1 < LEAST_SAMPLES:
            return fit_estimators(self.samples, names_for(self.estimator)[:1], self.seed)[0]
        return self.validate().method.estimator

    @cached_property
    def uneven_light(self) -> Lighting | None:
        """The surface that explains the patches best, if it is both significant and large enough to matter."""
        count = len(self.samples)
        if self.samples.positions is None or count < LEAST_PATCHES_FOR_LIGHT:
            return None
        fits = {surface: self._fit_bands(np.arange(count), surface) for surface in SURFACES}
        surface = "bowl" if _f_ratio(fits, "plane", "bowl", count) > SIGNIFICANT_F else "plane"
        light = fits[surface].lighting.light(self.samples.positions)
        notable = np.median(1 - light.min(axis=0) / light.max(axis=0)) >= NOTABLE_LIGHT_RANGE
        return fits[surface].lighting if notable and _f_ratio(fits, "even", surface, count) > SIGNIFICANT_F else None

    def fit(self, indices: NDArray[np.intp]) -> list[Method]:
        """Each estimator, with and without the library and the light's correction, from these samples alone."""
        names, samples, methods = names_for(self.estimator), self.samples.take(indices), []
        modelled = tuple(name for name in names if name != "pinv") if len(self.library) else ()
        if len(self.samples) < len(self.library):
            # A chart is mixed from a few pigments. A kernel fitted to it alone learns those, so it wins
            # cross-validation on the chart and then does far worse on any other material.
            names = tuple(name for name in names if name != "kernel")
        for surface in ["even", self.uneven_light.surface] if self.uneven_light else ["even"]:
            bands = self._fit_bands(indices, surface)
            lighting = bands.lighting if SURFACES[surface] else None
            lit = replace(evenly_lit(samples, lighting), black=bands.black)
            estimators = fit_estimators(lit, names, self.seed)
            if modelled:
                supported = fit_estimators(self._with_library(indices, bands), modelled, self.seed)
                estimators += [replace(each, with_library=True) for each in supported]
            methods += [Method(estimator, lighting) for estimator in estimators]
        return methods

    def _fit_bands(self, indices: NDArray[np.intp], surface: str) -> BandFit:
        positions = np.zeros((len(self.samples), 2)) if self.samples.positions is None else self.samples.positions
        box = np.array([positions.min(axis=0), positions.max(axis=0)])
        readings, spectra = self.samples.readings[indices], self.reference.values[indices]
        return fit_bands(readings, spectra, self.responses, positions[indices], box, SURFACES[surface])

    def _with_library(self, indices: NDArray[np.intp], bands: BandFit) -> Samples:
        """Library and samples as the fitted bands would read them. What the fit leaves unexplained counts as noise."""
        known = Spectra(self.reference.wavelength_nm, np.vstack([self.library, self.reference.values[indices]]))
        noise = BandNoise(self.samples.noise.coefficients + bands.misfit_terms, self.samples.noise.ceiling)
        readings = known.values @ bands.weights.T + bands.black
        return Samples(known.resample(self.samples.spectra.wavelength_nm), readings, noise, black=bands.black)


def _f_ratio(fits: dict[str, BandFit], simple: str, fuller: str, count: int) -> float:
    """The F statistic of the median band for the terms that `fuller` adds."""
    spare_simple, spare_fuller = (count - SURFACES[surface] - 2 for surface in (simple, fuller))
    gained = (fits[simple].misfit * spare_simple - fits[fuller].misfit * spare_fuller) / (spare_simple - spare_fuller)
    return float(np.median(gained / np.maximum(fits[fuller].misfit, np.finfo(np.float32).tiny)))


def evenly_lit(samples: Samples, lighting: Lighting | None) -> Samples:
    """The samples as they would read at the middle of the chart."""
    if lighting is None or samples.positions is None:
        return samples
    return replace(samples, readings=lighting.correct(samples.readings, lighting.light(samples.positions)))
