"""Choosing the patches of a calibration target from a pool of spectra."""

import logging
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from fnmatch import fnmatchcase
from pathlib import Path
from typing import get_args

import numpy as np

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.output import PathLike, check_output, new_file
from bandrig.analysis.formats.spectra_files import save_spectra
from bandrig.analysis.formats.tables import write_table
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.layouts import LAYOUT_SUFFIX, Layout, in_reading_order, write_layout
from bandrig.analysis.reflectance.library import Sets, common_grid, output_grid, overlap, pool, sample_of
from bandrig.analysis.reflectance.readings import Samples, simulate, warn_of_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.validation import twin_groups
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.chart import default_grid
from bandrig.simulation.design.clusters import Clustering, Linkage, cophenetic_coefficients
from bandrig.simulation.design.patch_curve import (
    PAPER_COUNTS,
    CurvePoint,
    TargetMethod,
    candidates,
    chooser,
    error_curve,
)

log = logging.getLogger(__name__)

MAX_TARGET_PATCHES = 500
CURVE_SUFFIX = ".curve.csv"
CURVE_FOLDS = 4
CURVE_SPECTRA = 1600
"""The curve repeats the choice many times, so it works on a sample of a larger pool."""


@dataclass(frozen=True, eq=False)
class TargetDesign:
    """A target, and how its method compares with the others.

    Attributes:
        spectra: The patches, in reading order.
        layout: Which lies in each cell.
        method: How they were chosen.
        pool: What they were chosen from.
        excluded: The names of those that could not be chosen.
        curve: The error against the number of patches, on spectra that the choice never saw.
        judged_on: Those spectra, in words.
        clustering: The tree, for `cluster`.
        cophenetic: The coefficient of each linkage, for `cluster`.
        warnings: What the user was told on the way.
    """

    spectra: Spectra
    layout: Layout
    method: TargetMethod
    pool: Spectra
    excluded: tuple[str, ...]
    curve: list[CurvePoint]
    judged_on: str
    clustering: Clustering | None
    cophenetic: dict[str, float] | None
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<TargetDesign: {len(self.spectra)} patches of {self.pool.source}, method {self.method}>"

    @property
    def expected(self) -> CurvePoint | None:
        """The curve's point for this target. None where the pool is too small to spare any spectra for judging."""
        return next(
            (each for each in self.curve if (each.method, each.patches) == (self.method, len(self.spectra))), None
        )

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the spectra, and beside them the layout and the curve."""
        check_target_output(path, force)
        with new_file(path, force) as staged:
            save_spectra(self.spectra, staged)
            write_layout(staged.with_suffix(LAYOUT_SUFFIX), self.layout, self.spectra.names)
            header = [field.name for field in fields(CurvePoint)]
            write_table(staged.with_suffix(CURVE_SUFFIX), header, map(astuple, self.curve))


def check_target_output(path: PathLike, force: bool) -> None:
    """Refuse, before any work is done, files that `TargetDesign.save` could not write."""
    for each in (path, Path(path).with_suffix(LAYOUT_SUFFIX), Path(path).with_suffix(CURVE_SUFFIX)):
        check_output(each, force)


@one_blas_thread()
def choose_target(
    spectra: Sets,
    rig: RigModel,
    patches: int,
    *,
    method: TargetMethod,
    linkage: Linkage,
    include: Sequence[str],
    exclude: Sequence[str],
    verify: Sets,
    range_nm: tuple[float, float] | None,
    seed: int,
    progress: Progress,
) -> TargetDesign:
    """What `bandrig.design_target` does once it has the rig's model."""
    for word, choices in ((method, get_args(TargetMethod)), (linkage, get_args(Linkage))):
        if word not in choices:
            raise InputError(f"There is no method or linkage {word!r}. {suggest(word, choices)}")
    model, everything = rig, pool(spectra)
    model.require_curves()
    forced = [everything.index(name) for name in dict.fromkeys(include)]
    excluded = _excluded(everything, exclude, include)
    allowed = candidates(everything, forced, excluded)
    _check_count(patches, len(forced), len(allowed), everything.source + " after --exclude" * bool(excluded))
    grid, noise = output_grid(everything.wavelength_nm, model.optics.centre_nm, range_nm), model.design_noise()
    samples = simulate(model.optics, everything, grid, noise)
    chosen = chooser(method, samples, forced, linkage, seed, progress, excluded)(patches)

    warnings = []
    if patches < len(model.optics.names):
        warnings.append(
            f"The target has fewer patches than the rig's {len(model.optics.names)} bands, so it cannot settle a "
            "calibration by itself. Choose more."
        )
    others = None if verify is None else pool(verify)
    if others is not None:
        grid = np.intersect1d(grid, common_grid([everything, others]))
        samples = simulate(model.optics, everything, grid, noise)
    kept = np.setdiff1d(sample_of(len(samples), CURVE_SPECTRA), forced)
    some = samples.take(np.append(np.array(forced, np.intp), kept))
    if others is None:
        splits, judged_on = _folds(some, len(forced)), "each quarter of the pool, held out of the choice in turn"
    else:
        tested = simulate(model.optics, others, grid, noise).take(sample_of(len(others), CURVE_SPECTRA))
        splits, judged_on = [(some, tested)], others.source
        if shared := overlap(tested.spectra.values, samples.spectra.values):
            warnings.append(f"{shared} spectra of {others.source} are in the pool too, so its errors flatter.")
    for warning in warnings:
        log.warning("%s", warning)
    if leak := warn_of_leaks(model.optics, everything.range_nm):
        warnings.append(leak)

    counts = sorted({patches, *(count for count in PAPER_COUNTS if count <= 48)})
    values = samples.spectra.values[allowed]
    return TargetDesign(
        everything.take(chosen),
        in_reading_order(patches, *default_grid(patches)),
        method,
        everything,
        tuple(name for name in everything.names if name in excluded),
        error_curve(splits, counts, len(forced), linkage, seed, progress, excluded) if splits else [],
        judged_on,
        Clustering.of(values, linkage) if method == "cluster" else None,
        cophenetic_coefficients(values) if method == "cluster" else None,
        tuple(warnings),
    )


def _excluded(spectra: Spectra, patterns: Sequence[str], included: Sequence[str]) -> frozenset[str]:
    """A whole name excludes that spectrum alone. Other words exclude every name that holds them, in any case."""
    found: set[str] = set()
    for pattern in patterns:
        word = pattern.casefold()
        whole = [name for name in spectra.names if word in (name.casefold(), name.casefold().rpartition("/")[2])]
        matches = whole or [name for name in spectra.names if fnmatchcase(name.casefold(), f"*{word}*")]
        if not matches:
            raise InputError(
                f"No spectrum of {spectra.source} is named like {pattern!r}. {suggest(pattern, spectra.names)}"
            )
        found.update(matches)
    if both := found.intersection(included):
        raise InputError(f"{min(both)!r} is both included and excluded. Leave it out of one.")
    return frozenset(found)


def _check_count(patches: int, forced: int, different: int, source: str) -> None:
    if not 1 <= patches <= MAX_TARGET_PATCHES and patches <= different:
        raise InputError(f"A target cannot have {patches} patches. Give 1 to {MAX_TARGET_PATCHES}.")
    if patches > different:
        raise InputError(
            f"{patches} patches were asked for, but the pool {source} has only {different} different spectra. "
            "Ask for fewer, or add spectra."
        )
    if forced > patches:
        raise InputError(f"{forced} patches must be included, but the target has only {patches}. Ask for more.")


def _folds(samples: Samples, forced: int) -> list[tuple[Samples, Samples]]:
    """(pool, tested) for each fold. Twins share a fold, and the first `forced` samples are never held out."""
    groups = twin_groups(samples.spectra)
    folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % CURVE_FOLDS
    folds[np.isin(groups, groups[:forced])] = -1
    held = [folds == fold for fold in range(CURVE_FOLDS)]
    return [
        (samples.take(np.flatnonzero(~out)), samples.take(np.flatnonzero(out))) for out in held if 0 < out.mean() < 1
    ]
