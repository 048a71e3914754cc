"""Choosing a filter set, or a set of LEDs, from a catalogue."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.multivariate.tiles import one_blas_thread
from bandrig.analysis.optics import Optics
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.library import Sets, output_grid, pool, read_sets, thinned
from bandrig.analysis.reflectance.readings import leak_shares, warn_of_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.validation import LEAST_SAMPLES, twin_groups
from bandrig.analysis.spectra import Spectra
from bandrig.simulation.design.catalogue import IDEAL_PARTS, Catalogue, Part, bandpasses, measured
from bandrig.simulation.design.objectives import Goal, Objective, Separation, SquaredError
from bandrig.simulation.design.scoring import Scorer, Tolerance
from bandrig.simulation.design.search import AUTO_WORK, Search, exchange, exhaustive, exhaustive_work
from bandrig.simulation.design.trial_rigs import Fitting

log = logging.getLogger(__name__)

MAX_COUNT = 32
FINALISTS = 10
MAX_WORK = 500 * AUTO_WORK
RESCORING_MARGIN = 1.005
"""A finalist must simulate this much better to displace the search's best, since less is within the noise."""


class Finalist(NamedTuple):
    """A set by its parts' names, its figure in closed form, and the goal's measure by simulation with leaks counted."""

    names: tuple[str, ...]
    closed_form: float
    simulated: float


@dataclass(frozen=True, eq=False)
class FilterDesign:
    """The best set, and the evidence for it.

    Attributes:
        parts: In the order of their wavelengths.
        owned: The names of those that were to be kept.
        leds: Whether they are light sources.
        rig: The rig with these parts, with each band's exposure and frames.
        goal: What was optimised.
        library: What it was optimised for.
        figures: Per pixel, from `Scorer.figures`.
        present: The same for the rig's present bands, at the same total exposure. None if they have no curves.
        finalists: The search's best, in its order.
        candidates: How many parts there were to choose from.
        subsets: How many sets those make.
        proven: Whether every set was tried, so that the first finalist is the optimum of the closed form.
        tolerance: How the set holds up when its parts are a little off.
        warnings: What the user was told on the way.
    """

    parts: tuple[Part, ...]
    owned: tuple[str, ...]
    leds: bool
    rig: RigModel
    goal: Goal
    library: Spectra
    figures: dict[str, float]
    present: dict[str, float] | None
    finalists: list[Finalist]
    candidates: int
    subsets: int
    proven: bool
    tolerance: Tolerance
    warnings: tuple[str, ...]

    @property
    def optics(self) -> Optics:
        """The curves of the designed rig."""
        return self.rig.optics

    @property
    def rank(self) -> int:
        """The position of this set among the finalists."""
        return [each.names for each in self.finalists].index(self.optics.names)

    @property
    def leak_shares(self) -> NDArray[np.float64]:
        """(band,), the share of a white's signal that comes from outside the library's range."""
        return leak_shares(self.optics, self.library.range_nm)


@one_blas_thread()
def choose_filters(
    catalogue: Catalogue | Sets,
    rig: RigModel,
    count: int,
    *,
    library: Sets,
    goal: Goal,
    keep: Sequence[str],
    exposure_ms: float | None,
    search: Search,
    centre_tolerance_nm: float,
    width_tolerance_percent: float,
    range_nm: tuple[float, float] | None,
    seed: int,
    progress: Progress,
) -> FilterDesign:
    """What `bandrig.design_filters` does once it has the rig's model."""
    _check(count, goal, search, exposure_ms, centre_tolerance_nm, width_tolerance_percent)
    base, spectra, catalogue = rig, pool(library), _as_catalogue(catalogue)
    if goal != "separation" and (distinct := twin_groups(thinned(spectra)).max() + 1) < LEAST_SAMPLES:
        raise InputError(
            f"A set is judged on at least {LEAST_SAMPLES} different spectra, but {spectra.source} has {distinct}. "
            "Add to --library, or give --goal separation to tell a few materials apart."
        )
    total_ms = exposure_ms or float(base.exposure_ms @ base.frames)
    fitting, grid = (
        Fitting(base.optics, catalogue.leds, total_ms / count),
        output_grid(spectra.wavelength_nm, None, range_nm),
    )
    owned, others = _owned_and_others(catalogue, base, keep, fitting, count)
    bands, free = fitting.responses(owned + others, spectra), count - len(owned)
    whole: Objective = (
        Separation.of(bands, spectra) if goal == "separation" else SquaredError.of(bands, spectra, grid, goal)
    )
    objective = whole.given(range(len(owned)), slice(len(owned), None))
    subsets, proven = _search(objective, free, search, seed, progress)

    scorer, rigs, finalists = Scorer(spectra, grid, goal, seed), [], []
    for subset, cost in zip(subsets, objective.costs(subsets), strict=True):
        rigs.append(_in_order(fitting, owned + [others[index] for index in subset]))
        closed_form = float(np.sqrt(abs(cost))) * (100 if goal == "spectral" else 1)
        finalists.append(Finalist(rigs[-1].optics.names, closed_form, scorer.quick(rigs[-1])))
        progress("Simulating the finalists", len(finalists), len(subsets))
    scores = np.array([each.simulated for each in finalists])
    best = 0 if goal == "separation" or scores[0] <= RESCORING_MARGIN * scores.min() else int(scores.argmin())
    winner, by_name = rigs[best], {part.name: part for part in owned + others}
    present = Fitting(base.optics, True, total_ms / len(base.frames)).timed(base.optics)
    parts = tuple(by_name[name] for name in winner.optics.names)
    warnings = warn_of_leaks(winner.optics, spectra.range_nm), fitting.warn_of_short_curves(parts)
    return FilterDesign(
        parts,
        tuple(part.name for part in owned),
        catalogue.leds,
        winner,
        goal,
        spectra,
        scorer.figures(winner),
        scorer.figures(present) if base.signature else None,
        finalists,
        len(others),
        comb(len(others), free),
        proven,
        scorer.tolerance(fitting, winner, centre_tolerance_nm, width_tolerance_percent, progress),
        tuple(filter(None, warnings)),
    )


def _check(
    count: int, goal: str, search: str, exposure_ms: float | None, centre_nm: float, width_percent: float
) -> None:
    for word, choices in ((goal, get_args(Goal)), (search, get_args(Search))):
        if word not in choices:
            raise InputError(f"There is no goal or search {word!r}. {suggest(word, choices)}")
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"A set cannot have {count} filters. Give 1 to {MAX_COUNT}.")
    if exposure_ms is not None and not 0 < exposure_ms < np.inf:
        raise InputError(f"The total exposure cannot be {exposure_ms:g} ms. Give a time above zero.")
    if not (0 <= centre_nm <= 50 and 0 <= width_percent <= 50):
        raise InputError("The tolerances must be from 0 to 50 nm, and from 0 to 50 percent.")


def _as_catalogue(catalogue: Catalogue | Sets) -> Catalogue:
    if catalogue is None or isinstance(catalogue, Catalogue):
        return catalogue or bandpasses()
    if isinstance(catalogue, str) and catalogue in IDEAL_PARTS:
        return bandpasses(leds=catalogue == "leds")
    return sum(map(measured, read_sets(catalogue)), Catalogue(()))


def _owned_and_others(
    catalogue: Catalogue, base: RigModel, keep: Sequence[str], fitting: Fitting, count: int
) -> tuple[list[Part], list[Part]]:
    optics, listed = base.optics, {part.name: part for part in catalogue.parts}
    curves = Spectra(optics.wavelength_nm, optics.lamp if catalogue.leds else optics.filters, optics.names)
    known = ({part.name: part for part in measured(curves).parts} if base.signature else {}) | listed
    for name in keep:
        if name not in known:
            raise InputError(f"Neither the catalogue nor the rig has a part named {name!r}. {suggest(name, known)}")
    owned = [known[name] for name in dict.fromkeys(keep)]
    if len(owned) > count:
        raise InputError(f"{len(owned)} parts are to be kept, but the set has only {count}. Raise --count.")
    parts = owned + [part for name, part in listed.items() if name not in keep]
    usable = fitting.usable(parts)
    if not usable[: len(owned)].all():
        raise InputError(f"{parts[usable.argmin()].name!r} passes too little of this rig's light to make a band of.")
    if len(parts) < count:
        raise InputError(f"{count} parts were asked for, but the catalogue has only {len(parts)}. Ask for fewer.")
    if usable.sum() < count:
        raise InputError(
            f"{count} parts were asked for, but of the catalogue's {len(parts)} only {usable.sum()} pass enough of "
            "this rig's light. Ask for fewer, add parts, or raise --exposure-ms."
        )
    if not usable.all():
        log.info(
            "%d of the %d parts pass too little of this rig's light, and are left out.", (~usable).sum(), len(parts)
        )
    return owned, [part for part, good in zip(parts, usable, strict=True) if good][len(owned) :]


def _search(
    objective: Objective, count: int, search: Search, seed: int, progress: Progress
) -> tuple[NDArray[np.intp], bool]:
    if not count:
        return np.empty((1, 0), np.intp), True
    work = exhaustive_work(objective, count)
    if search == "exhaustive" and work > MAX_WORK:
        raise InputError(f"Trying every {count} of {objective.size:,} parts would take hours. Use --search exchange.")
    if search == "exhaustive" or (search == "auto" and work <= AUTO_WORK):
        return exhaustive(objective, count, FINALISTS, progress), True
    return exchange(objective, count, FINALISTS, seed, progress), False


def _in_order(fitting: Fitting, parts: list[Part]) -> RigModel:
    curves, names = fitting.curves(parts), [part.name for part in parts]
    order = np.argsort(fitting.rig(curves, names).optics.centre_nm, kind="stable")
    return fitting.rig(curves[order], [names[index] for index in order])
