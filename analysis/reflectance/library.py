"""Sets of reflectance spectra, brought onto one grid."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.spectral.builtin import GENERAL_LIBRARY
from bandrig.analysis.spectral.spectra import Spectra, interpolation_matrix

log = logging.getLogger(__name__)

SpectraLike = Spectra | PathLike
Sets = SpectraLike | Sequence[SpectraLike] | None
"""One set of spectra or several, each as `Spectra`, a path or a built-in name. None is the general library."""

STEP_NM = 10.0
USUAL_RANGE_NM = (380.0, 750.0)
MAX_SPECTRA = 100_000
MAX_REFLECTANCE = 3.0
MAX_WAVELENGTH_NM = 3000.0
TWIN_RMS = 0.005
"""Spectra closer than this are one material measured twice."""
LOOKALIKE_RMS = 0.02
"""Spectra closer than this may be one patch, from another copy of the chart or another instrument."""
FITTED_SPECTRA = 4000
NO_LIBRARY = "none"
_OVERLAP_SHARE = 0.01


def read_sets(sets: Sets) -> list[Spectra]:
    """Each of these sets as `Spectra`."""
    # Imported here, since applying a calibration needs this module and none of the readers.
    from bandrig.analysis.formats.spectra_files import read_spectra

    listed = [sets] if isinstance(sets, Spectra | str | os.PathLike) else list(sets or [GENERAL_LIBRARY])
    return [each if isinstance(each, Spectra) else read_spectra(each) for each in listed]


def short_name(spectra: Spectra) -> str:
    """What to call a set in a table: its file's name without the folder or the extension."""
    file, mark, sample = spectra.source.partition("#")
    return Path(file).stem + mark + sample


def common_grid(sets: Sequence[Spectra], quiet: bool = False) -> NDArray[np.float64]:
    """The multiples of 10 nm that every set covers, or misses by less than half a step. Any loss is reported."""
    for each in sets:
        if each.values.max() > MAX_REFLECTANCE or each.values.min() < -0.5:
            raise InputError(
                f"{each.source} runs from {each.values.min():.3g} to {each.values.max():.3g}, so it is not reflectance "
                "as a fraction. If it is in percent, give --unit percent."
            )
    late, early = max(sets, key=lambda each: each.range_nm[0]), min(sets, key=lambda each: each.range_nm[1])
    low = np.floor(late.range_nm[0] / STEP_NM + 0.5) * STEP_NM
    high = min(np.ceil(early.range_nm[1] / STEP_NM - 0.5) * STEP_NM, MAX_WAVELENGTH_NM)
    ranges = " and ".join(
        dict.fromkeys(f"{s.source} covers {s.range_nm[0]:g}-{s.range_nm[1]:g} nm" for s in (late, early))
    )
    if high - low < 2 * STEP_NM:
        raise InputError(f"{ranges}, which leaves too little to work with. Use spectra that share a range, in nm.")
    if quiet:
        return np.arange(low, high + 1, STEP_NM)
    if late.range_nm[0] > low or early.range_nm[1] < high:
        log.info("%s. End values are held for the few nm to %g-%g nm.", ranges, low, high)
    lost_blue = any(max(each.range_nm[0], USUAL_RANGE_NM[0]) <= low - STEP_NM for each in sets)
    if lost_blue or any(min(each.range_nm[1], USUAL_RANGE_NM[1]) >= high + STEP_NM for each in sets):
        log.warning("The spectra differ in range: %s, so only %g-%g nm is used.", ranges, low, high)
    return np.arange(low, high + 1, STEP_NM)


def on_grid(spectra: Spectra, grid: NDArray[np.float64]) -> Spectra:
    """The set on a grid from `common_grid`."""
    values = spectra.values @ interpolation_matrix(spectra.wavelength_nm, grid).T
    return Spectra(grid, values, spectra.names, spectra.source)


def pool(sets: Sets, quiet: bool = False) -> Spectra:
    """All the sets as one, by 10 nm. A name that several share becomes `set/name`, and one that repeats is numbered."""
    parts = read_sets(sets)
    if (count := sum(map(len, parts))) > MAX_SPECTRA:
        raise InputError(f"There are {count:,} spectra, but at most {MAX_SPECTRA:,} can be used. Take a sample.")
    grid = common_grid(parts, quiet)
    owners = Counter(name for each in parts for name in set(each.names))
    names = [f"{short_name(each)}/{name}" if owners[name] > 1 else name for each in parts for name in each.names]
    values = np.vstack([on_grid(each, grid).values for each in parts])
    source = parts[0].source if len(parts) == 1 else " + ".join(map(short_name, parts))
    return Spectra(grid, values, numbered(names), source)


def sample_of(size: int, count: int) -> NDArray[np.intp]:
    """The rising indices of a seeded sample of at most `count`."""
    return np.sort(np.random.default_rng(0).permutation(size)[:count])


def subsampled(spectra: Spectra, count: int = FITTED_SPECTRA) -> Spectra:
    """A sample of a set that is larger than a fit can gain from."""
    return spectra if len(spectra) <= count else spectra.take(sample_of(len(spectra), count))


def supporting_library(
    sets: Sets, reference: Spectra, grid: NDArray[np.float64], judged: Spectra | None = None
) -> NDArray[np.float64]:
    """(sample, wavelength) spectra on the grid of `reference`, to fit beside it over `grid`. "none" gives none.

    Lookalikes of `reference` are dropped: a library that held the chart would give away each patch that is left out.
    So are those of any other spectra that the fit is to be `judged` on.
    """
    nothing = np.empty((0, reference.wavelength_nm.size))
    if isinstance(sets, str) and sets == NO_LIBRARY:
        return nothing
    library = subsampled(pool(sets))
    low, high = library.range_nm
    if low > grid[0] or high < grid[-1]:
        if sets:
            raise InputError(
                f"The library {library.source} covers {low:g}-{high:g} nm, but {grid[0]:g}-{grid[-1]:g} nm is to be "
                "estimated. Give a --range inside it, or use another library."
            )
        return nothing
    secret = np.vstack([on_grid(each, grid).values for each in (reference, judged) if each is not None])
    lookalike = first_twin(on_grid(library, grid).values, secret, LOOKALIKE_RMS) >= 0
    return np.asarray(on_grid(library, reference.wavelength_nm).values[~lookalike])


def numbered(names: Sequence[str]) -> tuple[str, ...]:
    """The names, with (2), (3) and so on after those that repeat."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return tuple(result)


def output_grid(
    grid: NDArray[np.float64], centre_nm: NDArray[np.float64] | None, range_nm: tuple[float, float] | None = None
) -> NDArray[np.float64]:
    """The part of a library's grid to estimate: `range_nm`, or 380-750 nm widened to take in every band's centre."""
    if range_nm is None:
        centres = np.array(USUAL_RANGE_NM) if centre_nm is None else np.round(centre_nm / STEP_NM) * STEP_NM
        low, high = min(USUAL_RANGE_NM[0], centres.min()), max(USUAL_RANGE_NM[1], centres.max())
    else:
        low, high = range_nm
    kept = grid[(grid >= low) & (grid <= high)]
    if kept.size < 2 or (range_nm is not None and (low < grid[0] or high > grid[-1])):
        raise InputError(
            f"The spectra cover {grid[0]:g}-{grid[-1]:g} nm, but {low:g}-{high:g} nm is needed. "
            "Give a --range inside theirs, or use other spectra."
        )
    return kept


def overlap(values: NDArray[np.float64], others: NDArray[np.float64]) -> int:
    """How many of (sample, wavelength) `values` are among `others`. Dark ones must be closer: all blacks are near."""
    levels = np.sqrt(np.square(values).mean(axis=1, keepdims=True))
    return int((first_twin(values, others, (_OVERLAP_SHARE * levels).clip(1e-5, TWIN_RMS)) >= 0).sum())


def first_twin(values: NDArray[np.float64], others: NDArray[np.float64], rms: Any = TWIN_RMS) -> NDArray[np.intp]:
    """For each of (sample, wavelength) `values`, the first row of `others` within this RMS of it, or -1."""
    limit = rms**2 * values.shape[1]
    # |a - b|² < limit, as one product: [a, 1] · [2b, -|b|²] > |a|² - limit.
    left = np.column_stack([values, np.ones(len(values))]).astype(np.float32)
    right = np.column_stack([2 * others, -np.square(others).sum(axis=1)]).astype(np.float32).T
    bar = (np.square(values).sum(axis=1, keepdims=True) - limit).astype(np.float32)
    found = np.empty(len(values), np.intp)
    step = max(1, 2_000_000 // len(others))
    for start in range(0, len(values), step):
        near = left[start : start + step] @ right > bar[start : start + step]
        found[start : start + step] = np.where(near.any(axis=1), near.argmax(axis=1), -1)
    return found
