"""The figures that are reported of a filter set: by simulation, on spectra that the fit never saw."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.optics import MATERIAL_SHARE
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.estimators import kernel_estimators, wiener
from bandrig.analysis.reflectance.library import supporting_library, thinned
from bandrig.analysis.reflectance.methods import Methods
from bandrig.analysis.reflectance.readings import BandModel, Samples, leak_shares, simulate, with_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.validation import Errors, Method, cross_validate, verify
from bandrig.analysis.spectra import Spectra
from bandrig.simulation.design.objectives import Goal, Separation
from bandrig.simulation.design.trial_rigs import Fitting, responses_of

MEASURES: dict[Goal, str] = {"spectral": "rms_percent", "colour": "delta_e00", "separation": "separation_sigma"}
TOLERANCE_DRAWS = 40
_QUICK_SPECTRA = 1000
_QUICK_ROWS = 3000
_QUICK_FOLDS = 4


@dataclass(frozen=True)
class Tolerance:
    """The goal's measure when each band's centre and width are off by up to the tolerances, by a linear estimator.

    Attributes:
        centre_nm: The tolerance of the centres, either way.
        width_percent: That of the widths.
        nominal: With the curves as catalogued.
        recalibrated: For each draw, calibrated with the parts as delivered.
        stale: For each draw, calibrated from the catalogue's curves. Empty for separation.
    """

    centre_nm: float
    width_percent: float
    nominal: float
    recalibrated: list[float]
    stale: list[float]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Judges rigs on one library, all with the same random numbers."""

    library: Spectra
    grid: NDArray[np.float64]
    goal: Goal
    seed: int

    def figures(self, rig: RigModel) -> dict[str, float]:
        """The cross-validated errors of the default estimator, or the separation.

        Those that start with `own_` are on the library that was fitted, which is what a rehearsal on it shows. Those
        that start with `leaky_` are there if the rig sees past the library's range, and let the spectra wander there.
        """
        if self.goal == "separation":
            return {MEASURES[self.goal]: self._separation(rig)}
        library = thinned(self.library)
        samples = simulate(rig.optics, library, self.grid, rig.design_noise())
        bands = BandModel.exact(rig.optics.weights(library.wavelength_nm))
        methods = Methods(samples, library, bands, self._support, seed=self.seed)
        validation = methods.validate()
        others = {"own": verify(validation.method.estimator, samples, self.seed)}
        if leak_shares(rig.optics, library.range_nm).max() >= MATERIAL_SHARE:
            leaky = with_leaks(samples, rig.optics, library.range_nm, self.seed)
            others["leaky"] = replace(methods, samples=leaky).validate().errors
        return validation.errors.summary() | {
            f"{case}_{key}": errors.summary()[key]
            for case, errors in others.items()
            for key in ("rms_percent", "delta_e00")
        }

    def quick(self, rig: RigModel) -> float:
        """The goal's measure with leaks counted, from two of the estimators that `figures` tries."""
        if self.goal == "separation":
            return self._separation(rig)
        count, support = min(len(self.library), _QUICK_SPECTRA), self._support
        # As in `Methods`: a kernel fitted to a small library alone would learn its few pigments, and flatter.
        both = self._samples(rig, support if count < len(support) else None)

        def fit(indices: NDArray[np.intp]) -> list[Method]:
            supported = both.take(np.append(indices, np.arange(count, len(both))))
            estimators = [wiener(both.take(indices)), *kernel_estimators(supported, self.seed)[1:2]]
            return list(map(Method, estimators))

        return self._measure(
            cross_validate(fit, both.take(np.arange(count)), self.seed, most_folds=_QUICK_FOLDS).errors
        )

    @cached_property
    def _support(self) -> NDArray[np.float64]:
        return supporting_library(None, thinned(self.library), self.grid)

    def tolerance(
        self, fitting: Fitting, rig: RigModel, centre_nm: float, width_percent: float, progress: Progress
    ) -> Tolerance:
        """Draw sets whose bands are each off by an even chance within the tolerances."""
        optics, rng = rig.optics, np.random.default_rng([self.seed, 6])
        recalibrated, stale, grid = [], [], optics.wavelength_nm
        curves, widths = optics.lamp if fitting.leds else optics.filters, optics.fwhm_nm[:, None]
        # Only the passband is stretched: an edge far from it moves no more than its own edges do.
        offsets = (grid - optics.centre_nm[:, None]).clip(-widths, widths)
        catalogued = self._samples(rig)
        nominal = self._separation(rig) if self.goal == "separation" else self._linear(catalogued, catalogued)
        for draw in range(TOLERANCE_DRAWS):
            shift, stretch = rng.uniform(-1, 1, (2, len(curves), 1))
            moved_nm = grid + shift * centre_nm + offsets * stretch * width_percent / 100
            moved = np.array([np.interp(grid, at_nm, curve) for at_nm, curve in zip(moved_nm, curves, strict=True)])
            delivered = fitting.rig(moved, optics.names)
            if self.goal == "separation":
                recalibrated.append(self._separation(delivered))
            else:
                samples = self._samples(delivered)
                recalibrated.append(self._linear(samples, samples))
                stale.append(self._linear(catalogued, samples))
            progress("Trying tolerances", draw + 1, TOLERANCE_DRAWS)
        return Tolerance(centre_nm, width_percent, nominal, recalibrated, stale)

    def _linear(self, fitted: Samples, tested: Samples) -> float:
        order = np.random.default_rng(0).permutation(len(fitted))
        errors = verify(wiener(fitted.take(order[::2])), tested.take(order[1::2]), self.seed, _QUICK_ROWS)
        return self._measure(errors)

    def _samples(self, rig: RigModel, more: NDArray[np.float64] | None = None) -> Samples:
        spectra = thinned(self.library, _QUICK_SPECTRA)
        if more is not None:
            spectra = Spectra(spectra.wavelength_nm, np.vstack([spectra.values, more]))
        samples = simulate(rig.optics, spectra, self.grid, rig.design_noise())
        return with_leaks(samples, rig.optics, self.library.range_nm, self.seed)

    def _measure(self, errors: Errors) -> float:
        return float(getattr(errors, MEASURES[self.goal]).mean())

    def _separation(self, rig: RigModel) -> float:
        return float(np.sqrt(Separation.of(responses_of(rig, self.library), self.library).apart.sum(axis=0).min()))
