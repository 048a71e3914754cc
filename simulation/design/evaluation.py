"""Calibration sets against verification sets, as in Mohammadi et al.'s Tables II and III and Figures 3 to 6."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.estimators import Estimator, EstimatorName, names_for, pseudo_inverse
from bandrig.analysis.reflectance.library import (
    FITTED_SPECTRA,
    Sets,
    common_grid,
    numbered,
    on_grid,
    output_grid,
    overlap,
    pool,
    read_sets,
    sample_of,
    short_name,
    subsampled,
    supporting_library,
)
from bandrig.analysis.reflectance.methods import Methods
from bandrig.analysis.reflectance.mixture import Mixture
from bandrig.analysis.reflectance.readings import BandModel, BandNoise, Samples, simulate, warn_of_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.validation import Errors, noisy_trials
from bandrig.analysis.reflectance.validation import verify as errors_on
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design.patch_curve import PAPER_COUNTS, RANDOM_DRAWS, chooser, distinct

log = logging.getLogger(__name__)

DEFAULT_CALIBRATION = ("colorchecker", "cie224")
DEFAULT_VERIFY = ("colorchecker", "pmc")
RANDOM_PATCHES = 20
POOLED = "all together"
_ROWS, _SERIES_ROWS = 25_000, 2500
_FITTED_ROWS = 1200


@dataclass(frozen=True, eq=False)
class Row:
    """One calibration against every verification set.

    Attributes:
        name: What it was calibrated on.
        patches: How many spectra that has.
        estimators: The fitted estimator, or one for each draw of patches and noise.
        errors: By verification set.
        overlap: By verification set, how many of its spectra the fit saw.
        drifted: By verification set, the errors once the rig has drifted. Empty for the paper's own series.
    """

    name: str
    patches: int
    estimators: Sequence[Estimator | Mixture]
    errors: dict[str, Errors]
    overlap: dict[str, int]
    drifted: dict[str, Errors] = field(default_factory=dict)

    def cells(self) -> list[dict[str, Any]]:
        """Its figures as plain data, one entry for each verification set."""
        about = {"calibration": self.name, "patches": self.patches, "estimator": self.estimators[0].label}
        cells = []
        for key, errors in self.errors.items():
            cells.append(about | {"verify": key, "overlap": self.overlap[key]} | errors.summary())
            if key in self.drifted:
                cells[-1] |= {f"drifted_{name}": each for name, each in self.drifted[key].summary().items()}
        return cells


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well each calibration does on each verification set, per pixel.

    Attributes:
        rows: One for each calibration set.
        pooled: All of those as one, where there are several.
        random: The mean of 25 draws of 20 patches from them, by the pseudo-inverse.
        clusters: Targets of rising size from them, by the paper's method.
        verified: The verification sets by name.
        examples: The set and position of each spectrum to show in detail.
        four: The four patches that clustering chooses.
        optics: The rig's curves.
        drift: How far the rig is taken to move after its calibration.
        warnings: What the user was told on the way.
    """

    rows: list[Row]
    pooled: Row | None
    random: Row | None
    clusters: list[Row]
    verified: dict[str, Samples]
    examples: list[tuple[str, int]]
    four: Spectra | None
    optics: Optics
    drift: Drift
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<Evaluation of {', '.join(row.name for row in self.rows)} on {', '.join(self.verified)}>"


@one_blas_thread()
def compare_calibrations(
    rig: RigModel,
    calibration: Sets,
    verify: Sets,
    *,
    estimator: EstimatorName,
    library: Sets,
    examples: Sequence[str],
    frames: int | None,
    drift: Drift,
    range_nm: tuple[float, float] | None,
    seed: int,
    progress: Progress,
) -> Evaluation:
    """What `bandrig.evaluate_design` does once it has the rig's model."""
    names_for(estimator)
    model = rig
    model.require_curves()
    fitted, tested = read_sets(calibration or DEFAULT_CALIBRATION), read_sets(verify or DEFAULT_VERIFY)
    optics, noise, known_nm = model.optics, model.design_noise(frames), common_grid(fitted + tested)
    grid = output_grid(known_nm, optics.centre_nm, range_nm)
    if frames is None and optics.noise.model == "paper" and model.frames.max() > 1:
        log.info("`paper` noise is judged on single frames. For this rig's captures, give --frames %d.", optics.frames)
    names = numbered([short_name(each) for each in tested])
    verified = {name: simulate(optics, each, grid, noise) for name, each in zip(names, tested, strict=True)}
    judge = _Judge(optics, noise, grid, verified, seed)

    together = pool(fitted, quiet=True)
    sets = dict(zip(numbered([*map(short_name, fitted), POOLED]), [*fitted, together], strict=True))
    rows = []
    for name, each in list(sets.items())[: len(fitted) + (len(fitted) > 1)]:
        row = judge.calibrated(name, each, estimator, library)
        rows.append(
            replace(
                row,
                drifted={
                    key: judge.drifted(row, key, on_grid(one, known_nm), drift)
                    for key, one in zip(names, tested, strict=True)
                },
            )
        )
        progress("Calibrating", len(rows), len(fitted) + (len(fitted) > 1))

    source = simulate(optics, subsampled(together), grid, noise)
    most, cluster = len(distinct(source.spectra.values)), chooser("cluster", source)
    targets = {count: cluster(count) for count in PAPER_COUNTS if count <= most}
    draw = chooser("random", source, seed=seed)
    draws = [draw(RANDOM_PATCHES) for _ in range(RANDOM_DRAWS)] if most > RANDOM_PATCHES else []
    leak = warn_of_leaks(optics, (known_nm[0], known_nm[-1]))
    return Evaluation(
        rows[: len(fitted)],
        rows[-1] if len(fitted) > 1 else None,
        judge.of_parts("random", source, draws) if draws else None,
        [judge.of_parts("clusters", source, [target]) for target in targets.values()],
        verified,
        _examples(examples, verified, rows[0]),
        source.spectra.take(targets[4]) if 4 in targets else None,
        optics,
        drift,
        (leak,) if leak else (),
    )


@dataclass(frozen=True, eq=False)
class _Judge:
    optics: Optics
    noise: BandNoise
    grid: NDArray[np.float64]
    verified: dict[str, Samples]
    seed: int

    def calibrated(self, name: str, spectra: Spectra, estimator: str, library: Sets) -> Row:
        """The row of a set, fitted as `calibrate` would fit it."""
        used = spectra.take(sample_of(len(spectra), FITTED_SPECTRA))
        samples, reference = simulate(self.optics, used, self.grid, self.noise), pool(used, quiet=True)
        if estimator == "pinv":
            return self.of_parts(name, samples, [np.arange(len(samples))], _ROWS, len(spectra))
        support = replace(
            reference, names=(), values=np.vstack([reference.values, supporting_library(library, reference, self.grid)])
        )
        bands = BandModel.exact(self.optics.weights(reference.wavelength_nm))
        best = Methods(samples, reference, bands, support.values[len(used) :], estimator, self.seed).best()
        seen = on_grid(support if best.with_library else reference, self.grid).values
        errors = {key: errors_on(best, each, self.seed) for key, each in self.verified.items()}
        return Row(name, len(spectra), [best], errors, self._overlap(seen))

    def of_parts(
        self, name: str, source: Samples, parts: list[NDArray[np.intp]], rows: int = _SERIES_ROWS, patches: int = 0
    ) -> Row:
        """The mean row of the pseudo-inverse from these parts of a pool, all of which counts as overlap.

        The luck of one fit's noisy copies moves the colour error by some percent, so many fits are averaged.
        """
        fits = RANDOM_DRAWS if len(parts) > 1 else int(np.clip(_FITTED_ROWS // len(parts[0]), 1, RANDOM_DRAWS))
        seeds = range(self.seed * fits, (self.seed + 1) * fits)
        estimators, errors = [pseudo_inverse(source.take(part), seed) for part, seed in zip(cycle(parts), seeds)], {}
        for key, each in self.verified.items():
            used = list(zip(estimators, seeds, strict=True))[: max(1, 4 * rows // len(each))]
            found = [errors_on(fit, each, seed, rows // len(used)) for fit, seed in used]
            errors[key] = Errors(*np.mean([(one.rms_percent, one.delta_e00) for one in found], axis=0))
        return Row(name, patches or len(parts[0]), estimators, errors, self._overlap(source.spectra.values))

    def drifted(self, row: Row, key: str, spectra: Spectra, drift: Drift) -> Errors:
        """The row's errors on one verification set, with another drift for each noisy copy."""
        samples, rng = self.verified[key], np.random.default_rng([self.seed, 9])
        trials = noisy_trials(samples, self.seed)
        effects = drift.effects(self.optics, spectra.wavelength_nm, spectra.values)
        shares = Drift.draws(trials.shape[0] * trials.shape[1], rng).reshape(*trials.shape[:2], 3)
        trials = trials + np.einsum("csd,dsb->csb", shares, effects)
        estimates = [estimator(trial) for estimator, trial in zip(cycle(row.estimators), trials)]
        return Errors.between(np.array(estimates), samples.spectra)

    def _overlap(self, seen: NDArray[np.float64]) -> dict[str, int]:
        return {key: overlap(each.spectra.values, seen) for key, each in self.verified.items()}


def _examples(names: Sequence[str], verified: dict[str, Samples], row: Row) -> list[tuple[str, int]]:
    if not names:
        freshest = min(verified, key=lambda key: row.overlap[key] / len(verified[key]))
        return [(freshest, int(index)) for index in np.argsort(-row.errors[freshest].rms_percent)[:2]]
    places = {name: (key, index) for key, each in verified.items() for index, name in enumerate(each.spectra.names)}
    for name in names:
        if name not in places:
            raise InputError(f"No verification set has a spectrum named {name!r}. {suggest(name, places)}")
    return [places[name] for name in names]
