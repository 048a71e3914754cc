"""The figures that are reported of a set of bands: by simulation, on spectra that the fit never saw."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.reflectance.blends import Blends
from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.estimators import wiener
from bandrig.analysis.reflectance.library import subsampled, supporting_library
from bandrig.analysis.reflectance.mixture import Mixture, fit_mixture
from bandrig.analysis.reflectance.readings import (
    BandModel,
    BandNoise,
    Samples,
    leak_effects,
    leak_shares,
    simulate,
    with_leaks,
)
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.validation import LEAVE_ONE_OUT_UP_TO, Errors, folds_of, verify
from bandrig.analysis.spectral.optics import MATERIAL_SHARE
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design.materials import Materials
from bandrig.simulation.design.objectives import Goal, Responses, SquaredError
from bandrig.simulation.design.separation import Separation, closest_pair, confusion, wrong_percent
from bandrig.simulation.design.trial_rigs import responses_of

QUICK_FOLDS = 4
_QUICK_SPECTRA = 1000
_QUICK_ROWS = 3000
_BOTH = ("rms_percent", "delta_e00")


@dataclass(frozen=True, eq=False)
class ErrorScorer:
    """Judges rigs by the default estimator's error on one library, all with the same random numbers."""

    library: Spectra
    grid: NDArray[np.float64]
    goal: Goal
    drift: Drift
    seed: int

    def objective(self, bands: Responses) -> SquaredError:
        """What the search minimises."""
        return SquaredError.of(bands, self.library, self.grid, self.goal)

    def figures(self, rig: RigModel) -> dict[str, float]:
        """The cross-validated errors.

        Those that start with `own_` are on the library that was fitted, which is what a rehearsal on it shows. Those
        that start with `leaky_` are there if the rig sees past the library's range, and let the spectra wander there.
        Those that start with `drifted_` count that and the drift too.
        """
        noise, everyone = rig.design_noise(), np.arange(len(self._spectra))
        own = self._fitted(rig, noise, everyone, leaks=False)
        others = {"own": verify(own, simulate(rig.optics, self._spectra, self.grid, noise), self.seed)}
        if leak_shares(rig.optics, self.library.range_nm).max() >= MATERIAL_SHARE:
            others["leaky"] = self.errors(repeat((rig, noise)), leaks=True)
        others["drifted"] = self.errors(repeat((rig, noise)), leaks=True, drifted=True)
        more = {f"{case}_{key}": errors.summary()[key] for case, errors in others.items() for key in _BOTH}
        return self.errors(repeat((rig, noise))).summary() | more

    def measure(self, figures: dict[str, float]) -> float:
        """The one of these by which sets are compared. Less is better."""
        return figures[f"drifted_{self._key}"]

    def quick(self, delivered: Sequence[RigModel]) -> float:
        """The same from fewer folds, each with another delivery of the parts."""
        rigs = ((rig, rig.design_noise()) for rig in delivered)
        return float(getattr(self.errors(rigs, len(delivered), leaks=True, drifted=True), self._key).mean())

    def errors(
        self,
        rigs: Iterator[tuple[RigModel, BandNoise]],
        most_folds: int = LEAVE_ONE_OUT_UP_TO,
        leaks: bool = False,
        drifted: bool = False,
    ) -> Errors:
        """Each spectrum's errors when it is left out. Each fold takes the next rig and noise."""
        folds, found = folds_of(self._spectra, most_folds), np.empty((2, len(self._spectra)))
        for fold, (rig, noise) in zip(range(folds.max() + 1), rigs, strict=False):
            held = np.flatnonzero(folds == fold)
            estimator = self._fitted(rig, noise, np.flatnonzero(folds != fold), leaks)
            copies = int(np.clip(2 * _QUICK_ROWS // len(folds), 1, 50))
            spectra = self._spectra.take(held.repeat(copies))
            tested = simulate(rig.optics, spectra, self.grid, noise)
            if leaks:
                tested = with_leaks(tested, rig.optics, self.library.range_nm, self.seed + fold)
            if drifted:
                shares = Drift.draws(len(tested), np.random.default_rng([self.seed, fold, 9]))
                tested = self._drifted(tested, rig, spectra, shares)
            errors = verify(estimator, tested, self.seed + fold, rows=1)
            found[:, held] = np.reshape([errors.rms_percent, errors.delta_e00], (2, -1, copies)).mean(axis=2)
        return Errors(*found)

    def rough(self, calibrated: RigModel, used: RigModel, shares: NDArray[np.float64]) -> float:
        """The goal's measure by a linear estimator, for one rig calibrated as another and with so much drift."""
        spectra = subsampled(self.library, _QUICK_SPECTRA)
        fitted, tested = (
            with_leaks(simulate(rig.optics, spectra, self.grid, rig.design_noise()), rig.optics, spectra.range_nm)
            for rig in (calibrated, used)
        )
        tested, order = (
            self._drifted(tested, used, spectra, shares[None]),
            np.random.default_rng(0).permutation(len(spectra)),
        )
        errors = verify(wiener(fitted.take(order[::2])), tested.take(order[1::2]), self.seed, _QUICK_ROWS // 2)
        return float(getattr(errors, self._key).mean())

    @property
    def _key(self) -> str:
        return _BOTH[self.goal == "colour"]

    @cached_property
    def _spectra(self) -> Spectra:
        return subsampled(self.library)

    @cached_property
    def _blends(self) -> Blends:
        support = supporting_library(None, self._spectra, self.grid)
        return Blends.of(self._spectra.wavelength_nm, self._spectra.values, support)

    def _fitted(self, rig: RigModel, noise: BandNoise, kept: NDArray[np.intp], leaks: bool) -> Mixture:
        bands = BandModel.exact(rig.optics.weights(self.library.wavelength_nm))
        if leaks:
            unknown = np.square(leak_effects(rig.optics, self.library.range_nm)).sum(axis=1)
            bands = replace(bands, misfit=BandNoise(np.outer([1, 0, 0], unknown)))
        return fit_mixture(self._blends.only_of(kept), bands, noise, np.isin(self.library.wavelength_nm, self.grid))

    def _drifted(self, samples: Samples, rig: RigModel, spectra: Spectra, shares: NDArray[np.float64]) -> Samples:
        effects = self.drift.effects(rig.optics, spectra.wavelength_nm, spectra.values)
        return replace(samples, readings=samples.readings + (shares.T[..., None] * effects).sum(axis=0))


@dataclass(frozen=True, eq=False)
class SeparationScorer:
    """Judges rigs by how often they confuse some materials, with the same methods as `ErrorScorer`."""

    materials: Materials
    drift: Drift
    seed: int

    def objective(self, bands: Responses) -> Separation:
        """What the search minimises."""
        return Separation.of(bands, self.materials)

    def figures(self, rig: RigModel) -> dict[str, float]:
        """The cross-validated confusion, and the distance of the closest pair."""
        return {"confusion_percent": self.quick([rig]), "separation_sigma": self.closest(rig)[1]}

    def measure(self, figures: dict[str, float]) -> float:
        """The confusion, with the closest pair deciding between sets that have none. Less is better."""
        return figures["confusion_percent"] + 1 / max(figures["separation_sigma"], 1e-6)

    def quick(self, delivered: Sequence[RigModel]) -> float:
        """The mean confusion of these deliveries of the parts."""
        return float(np.mean([wrong_percent(self.confusion(lambda _, rig=rig: rig)) for rig in delivered]))  # type: ignore[misc]

    def confusion(self, rig_for: Callable[[Materials], RigModel]) -> NDArray[np.float64]:
        """That of the rig which is chosen for each fold's kept samples."""
        return confusion(self.materials, lambda kept: self._bands(rig_for(kept)), self.seed)

    def closest(self, rig: RigModel) -> tuple[tuple[str, str], float]:
        """The closest pair, and its distance."""
        return closest_pair(self._bands(rig), self.materials)

    def _bands(self, rig: RigModel) -> Responses:
        return responses_of(rig, self.materials.samples, self.drift)
