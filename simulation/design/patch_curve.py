"""Each way of choosing patches, and its error against their number."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.estimators import pseudo_inverse
from bandrig.analysis.reflectance.readings import Samples
from bandrig.analysis.reflectance.validation import Errors, noisy_trials
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design.clusters import Clustering, Linkage
from bandrig.simulation.design.patch_choice import PatchChooser

TargetMethod = Literal["optimal", "cluster", "random"]
Chooser = Callable[[int], NDArray[np.intp]]

PAPER_COUNTS = (2, 4, 6, 9, 12, 16, 24, 48, 71, 127, 203, 321)
RANDOM_DRAWS = 25
_TEST_ROWS = 1500


@dataclass(frozen=True)
class CurvePoint:
    """The mean error of the pseudo-inverse from so many patches."""

    method: str
    patches: int
    rms_percent: float
    delta_e00: float


def distinct(values: NDArray[np.float64], forced: Sequence[int] = ()) -> NDArray[np.intp]:
    """One index for each different spectrum: that of a forced copy, or else of the first."""
    order = np.concatenate([np.array(forced, np.intp), np.arange(len(values))])
    return np.union1d(
        order[np.unique(values[order].round(6) + 0.0, axis=0, return_index=True)[1]], order[: len(forced)]
    )


def candidates(spectra: Spectra, forced: Sequence[int], excluded: Collection[str]) -> NDArray[np.intp]:
    """The rising indices of those that may be patches. The excluded stay in the pool, since objects may hold them."""
    allowed = np.flatnonzero([name not in excluded for name in spectra.names])
    return allowed[distinct(spectra.values[allowed], np.searchsorted(allowed, forced).tolist())]


def chooser(
    method: TargetMethod,
    pool: Samples,
    forced: Sequence[int] = (),
    linkage: Linkage = "average",
    seed: int = 0,
    progress: Progress = silent,
    excluded: Collection[str] = (),
) -> Chooser:
    """A function from a number of patches to their indices in the pool. `random` draws anew at each call."""
    allowed = candidates(pool.spectra, forced, excluded)
    if method == "optimal":
        search = PatchChooser(pool, allowed)
        return lambda count: search.choose(count, forced, progress)
    if method == "cluster":
        tree = Clustering.of(pool.spectra.values[allowed], linkage)
        return lambda count: allowed[tree.representatives(count, np.searchsorted(allowed, forced).tolist())]
    rng, free = np.random.default_rng([seed, 4]), np.setdiff1d(allowed, forced)
    return lambda count: np.append(np.array(forced, np.intp), rng.choice(free, count - len(forced), replace=False))


def mean_errors(pool: Samples, targets: Iterable[NDArray[np.intp]], tested: Samples, seed: int) -> NDArray[np.float64]:
    """(target, 2), the mean RMS and CIEDE2000 on `tested` of the pseudo-inverse from each of these targets."""
    trials = noisy_trials(tested, seed, _TEST_ROWS)
    estimates = np.stack([pseudo_inverse(pool.take(target), seed)(trials) for target in targets])
    errors = Errors.between(estimates, tested.spectra)
    return np.column_stack([errors.rms_percent.mean(axis=1), errors.delta_e00.mean(axis=1)])


def error_curve(
    splits: Sequence[tuple[Samples, Samples]],
    counts: Sequence[int],
    forced: int,
    linkage: Linkage,
    seed: int,
    progress: Progress,
    excluded: Collection[str],
) -> list[CurvePoint]:
    """Each method at each count, and the whole pool, averaged over (pool, tested) splits.

    The first `forced` samples of each pool are in every target.
    """
    most = min(len(candidates(pool.spectra, range(forced), excluded)) for pool, _ in splits)
    if not most:
        return []
    counts = [count for count in counts if forced <= count <= most]
    draws: dict[TargetMethod, int] = {"optimal": 1, "cluster": 1, "random": -(-RANDOM_DRAWS // len(splits))}
    found: dict[tuple[str, int], list[NDArray[np.float64]]] = {}
    for number, (pool, tested) in enumerate(splits):
        for method, repeats in draws.items():
            choose = chooser(method, pool, range(forced), linkage, seed + number, excluded=excluded)
            for count in counts:
                errors = mean_errors(pool, [choose(count) for _ in range(repeats)], tested, seed)
                found.setdefault((method, count), []).append(errors.mean(axis=0))
        found.setdefault(("whole pool", most), []).append(mean_errors(pool, [np.arange(len(pool))], tested, seed)[0])
        progress("Comparing targets", number + 1, len(splits))
    return [CurvePoint(*key, *np.mean(errors, axis=0).tolist()) for key, errors in found.items()]
