"""Errors of estimated spectra, and the choice of an estimator by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.estimators import PAPER_COPIES, Estimator
from bandrig.analysis.reflectance.library import first_twin
from bandrig.analysis.reflectance.lighting import ChartLighting
from bandrig.analysis.reflectance.mixture import Mixture
from bandrig.analysis.reflectance.readings import Samples
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00, spans_visible
from bandrig.analysis.spectral.spectra import Spectra

LEAST_SAMPLES = 4
FOLDS = 10
LEAVE_ONE_OUT_UP_TO = 32
SIMPLICITY_MARGIN = 1.02
"""A correction of the light must be this much better to be chosen."""
MIXTURE_MARGIN = 1.3
"""Another estimator must be this much better than the mixture. Winning on a chart's few pigments proves little."""
SUSPECT_DELTA_E00, SUSPECT_RATIO = 6.0, 5.0
_TEST_ROWS = 25_000


@dataclass(frozen=True, eq=False)
class Errors:
    """Each sample's error, averaged over its noisy copies. CIEDE2000 is under D65, and NaN outside the visible."""

    rms_percent: NDArray[np.float64]
    delta_e00: NDArray[np.float64]

    @classmethod
    def between(cls, estimates: NDArray[np.float64], truth: Spectra) -> "Errors":
        """The errors of (..., copy, sample, wavelength) estimates, as (..., sample)."""
        rms = 100 * np.sqrt(np.square(estimates - truth.values).mean(axis=-1)).mean(axis=-2)
        if not spans_visible(truth.wavelength_nm):
            return cls(rms, np.full_like(rms, np.nan))
        meter = Colorimeter(truth.wavelength_nm)
        return cls(rms, delta_e00(meter.lab(estimates), meter.lab(truth.values)).mean(axis=-2))

    def summary(self) -> dict[str, float]:
        """The mean, the 90th percentile and the worst of each measure."""
        figures: dict[str, float] = {}
        for key, values in (("rms_percent", self.rms_percent), ("delta_e00", self.delta_e00)):
            figures |= {key: values.mean(), f"{key}_p90": np.percentile(values, 90), f"{key}_worst": values.max()}
        return {key: float(value) for key, value in figures.items()}


def noisy_trials(samples: Samples, seed: int, rows: int = _TEST_ROWS) -> NDArray[np.float64]:
    """(copy, sample, band) readings to test on: 50 copies, or fewer of a large set. No fit sees this noise."""
    count = int(np.clip(rows // len(samples), 1, PAPER_COPIES))
    return samples.noise.copies(samples.readings, count, np.random.default_rng([seed, 2]))


def verify(estimator: Estimator | Mixture, samples: Samples, seed: int = 0, rows: int = _TEST_ROWS) -> Errors:
    """An estimator's errors on single pixels of these samples."""
    return Errors.between(estimator(noisy_trials(samples, seed, rows)), samples.spectra)


class Method(NamedTuple):
    """A fitted estimator, and the correction of the light that goes before it."""

    estimator: Estimator | Mixture
    lighting: ChartLighting | None = None

    @property
    def label(self) -> str:
        """Its name and settings."""
        light = f"light corrected as a {self.lighting.surface}" if self.lighting else ""
        return ", ".join(filter(None, [self.estimator.label, light]))


@dataclass(frozen=True, eq=False)
class ChartValidation:
    """The chosen method, fitted to all samples, and how the choosing and fitting do on samples left out of both.

    Attributes:
        method: The one to use.
        errors: Of single pixels.
        estimates: (sample, wavelength), each sample's estimate without noise, from when it was left out.
        mean_errors: Of `estimates`, which is what the mean of a patch gives.
        candidates: Each method's errors on single pixels, by label.
    """

    method: Method
    errors: Errors
    estimates: NDArray[np.float64]
    mean_errors: Errors
    candidates: dict[str, Errors]

    def suspects(self) -> NDArray[np.intp]:
        """The samples whose colour error stands far above the rest, the worst first."""
        errors = self.mean_errors.delta_e00
        worst_first = np.argsort(-errors)
        return worst_first[errors[worst_first] > max(SUSPECT_DELTA_E00, SUSPECT_RATIO * np.median(errors))]


def twin_groups(spectra: Spectra) -> NDArray[np.intp]:
    """A number from 0 for each sample, the same for repeated measurements of one material."""
    groups = first_twin(spectra.values, spectra.values)
    while (groups[groups] != groups).any():
        groups = groups[groups]
    return np.unique(groups, return_inverse=True)[1]


def folds_of(spectra: Spectra, most_folds: int = LEAVE_ONE_OUT_UP_TO) -> NDArray[np.intp]:
    """The number from 0 of the fold in which each sample is left out."""
    groups = twin_groups(spectra)
    if (distinct := int(groups.max()) + 1) < LEAST_SAMPLES:
        raise InputError(
            f"{spectra.source} gives {distinct} distinct spectra to work with, but cross-validation needs at "
            f"least {LEAST_SAMPLES}. Use more."
        )
    count = min(distinct if distinct <= LEAVE_ONE_OUT_UP_TO else FOLDS, most_folds)
    # Twins share a fold: one left in the fit would give away the other.
    return np.asarray(np.random.default_rng(0).permutation(distinct)[groups] % count)


def cross_validate(
    fit: Callable[[NDArray[np.intp]], list[Method]],
    samples: Samples,
    seed: int = 0,
    progress: Progress = silent,
) -> ChartValidation:
    """Choose among the methods that `fit` makes from the samples at the positions that it is given."""
    folds = folds_of(samples.spectra)
    count = int(folds.max()) + 1
    methods = fit(np.arange(len(samples)))
    trials = np.concatenate([samples.readings[None], noisy_trials(samples, seed, _TEST_ROWS // 4)])
    figures = np.empty((2, len(methods), len(samples)))
    estimates = np.empty((len(methods), *samples.spectra.values.shape))
    for fold in range(count):
        held = np.flatnonzero(folds == fold)
        left_out = samples.take(held)
        results = np.stack([_estimate(each, trials[:, held], left_out) for each in fit(np.flatnonzero(folds != fold))])
        errors = Errors.between(results[:, 1:], left_out.spectra)
        estimates[:, held], figures[:, :, held] = results[:, 0], (errors.rms_percent, errors.delta_e00)
        progress("Cross-validating", fold + 1, count)
    # The least of many scores flatters, so each fold is scored by the method that the other folds would choose.
    picks = np.array([_best(methods, figures[:, :, folds != fold]) for fold in range(count)])[folds]
    everyone = np.arange(len(samples))
    return ChartValidation(
        methods[_best(methods, figures)],
        Errors(*figures[:, picks, everyone]),
        estimates[picks, everyone],
        Errors.between(estimates[None, picks, everyone], samples.spectra),
        {method.label: Errors(*figures[:, index]) for index, method in enumerate(methods)},
    )


def _estimate(method: Method, readings: NDArray[np.float64], samples: Samples) -> NDArray[np.float64]:
    if method.lighting is not None and samples.positions is not None:
        readings = method.lighting.correct(readings, method.lighting.light(samples.positions))
    return method.estimator(readings)


def _best(methods: list[Method], figures: NDArray[np.float64]) -> int:
    """The method with the least geometric mean of mean RMS and mean CIEDE2000."""
    rms, colour = figures.mean(axis=2)
    margins = [
        (SIMPLICITY_MARGIN if lighting else 1) * (1 if isinstance(estimator, Mixture) else MIXTURE_MARGIN)
        for estimator, lighting in methods
    ]
    return int(np.argmin(np.sqrt(rms * np.where(np.isnan(colour), rms, colour)) * margins))
