"""Choosing a filter set, or a set of LEDs, from a catalogue."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from math import comb
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.library import Sets, output_grid, pool, read_sets, subsampled
from bandrig.analysis.reflectance.readings import leak_shares, warn_of_leaks
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.analysis.reflectance.validation import LEAST_SAMPLES, twin_groups
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design.catalogue import IDEAL_PARTS, Catalogue, Part, bandpasses, measured
from bandrig.simulation.design.materials import Groups, Materials
from bandrig.simulation.design.objectives import Goal, SquaredError
from bandrig.simulation.design.scoring import QUICK_FOLDS, ErrorScorer, SeparationScorer
from bandrig.simulation.design.search import AUTO_WORK, Objective, Search, exchange, exhaustive, exhaustive_work
from bandrig.simulation.design.separation import Separation, wrong_percent
from bandrig.simulation.design.tolerance import Delivery, Tolerance, tolerance_of
from bandrig.simulation.design.trial_rigs import Fitting
from bandrig.simulation.design.triples import Triples

log = logging.getLogger(__name__)

MAX_COUNT = 32
FINALISTS = 10
MAX_WORK = 500 * AUTO_WORK
RESCORING_MARGIN = 1.005
"""A finalist must simulate this much better to displace the search's best, since less is within the noise."""
CONFUSION_MARGIN_PERCENT = 0.5
"""Likewise for separation, where it must confuse this much less of the pixels."""
WORTHWHILE_GAIN = 0.03
"""A set that gains less than this share over the present bands is no better."""
_STARTS_IN_A_FOLD = 3


class Finalist(NamedTuple):
    """A set by its parts' names, its figure in closed form, and the goal's measure as simulated with tolerances."""

    names: tuple[str, ...]
    closed_form: float
    simulated: float


@dataclass(frozen=True, eq=False)
class Parting:
    """How a set tells the materials apart.

    Attributes:
        materials: With their samples.
        closest_pair: The two that it parts least.
        confusion: (material, material), the share of each one's pixels that are taken for each. The samples were left
            out of the choice of the filters too.
    """

    materials: Materials
    closest_pair: tuple[str, str]
    confusion: NDArray[np.float64]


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
        figures: Per pixel, from the scorer's `figures`.
        present: The same for the rig's present bands, at the same total exposure. None if they have no curves.
        better_than_present: Whether this set gains enough over those to be worth buying. None likewise.
        parting: For separation.
        finalists: The search's best, in its order.
        candidates: How many parts there were to choose from.
        subsets: How many sets those make.
        proven: Whether every set was tried, so that the first finalist is the optimum of the closed form.
        tolerance: How the set holds up when its parts are a little off, and when the rig drifts.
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
    better_than_present: bool | None
    parting: Parting | None
    finalists: list[Finalist]
    candidates: int
    subsets: int
    proven: bool
    tolerance: Tolerance
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<FilterDesign for {self.goal}: {', '.join(self.names)}>"

    @property
    def names(self) -> tuple[str, ...]:
        """Those of the parts."""
        return tuple(part.name for part in self.parts)

    @property
    def optics(self) -> Optics:
        """The curves of the designed rig."""
        return self.rig.optics

    @property
    def rank(self) -> int:
        """The position of this set among the finalists."""
        return [each.names for each in self.finalists].index(self.names)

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
    groups: Groups | None,
    ignore_brightness: bool,
    keep: Sequence[str],
    exposure_ms: float | None,
    search: Search,
    centre_tolerance_nm: float,
    width_tolerance_percent: float,
    tilt_tolerance_deg: float | None,
    lamp_tolerance_k: float,
    flare_tolerance_percent: float,
    range_nm: tuple[float, float] | None,
    seed: int,
    progress: Progress,
) -> FilterDesign:
    """What `bandrig.design_filters` does once it has the rig's model."""
    _check(count, goal, search, exposure_ms)
    catalogue, delivery = (
        _as_catalogue(catalogue, rig.dyes is not None),
        Delivery(centre_tolerance_nm, width_tolerance_percent),
    )
    if tilt_tolerance_deg is None:
        tilt_tolerance_deg = 0 if catalogue.leds or all(part.glass for part in catalogue.parts) else Drift.tilt_deg
    drift = Drift(tilt_tolerance_deg, lamp_tolerance_k, flare_tolerance_percent)
    spectra, scorer = _scorer(library, goal, groups, ignore_brightness, range_nm, drift, seed)
    total_ms = exposure_ms or _total_ms(rig)
    fitting = Fitting(rig.optics, catalogue.leds, total_ms / count, rig.dyes)
    owned, others = _owned_and_others(catalogue, rig, keep, fitting, count)
    bands, free = fitting.responses(owned + others, spectra, drift), count - len(owned)
    choice = range(len(owned)), slice(len(owned), None)
    objective = _of_parts(scorer.objective(bands), rig).given(*choice)
    subsets, proven = _search(objective, free, search, seed, progress)

    sets, finalists = [_in_order(fitting, owned + [others[index] for index in each]) for each in subsets], []
    for parts, closed_form in zip(sets, objective.figures(subsets).tolist(), strict=True):
        delivered = delivery.draws(fitting, fitting.rig_with(parts), QUICK_FOLDS, seed)
        finalists.append(Finalist(tuple(part.name for part in parts), closed_form, scorer.quick(delivered)))
        progress("Simulating the finalists", len(finalists), len(subsets))
    scores = np.array([each.simulated for each in finalists])
    bar = scores.min() + CONFUSION_MARGIN_PERCENT if goal == "separation" else RESCORING_MARGIN * scores.min()
    parts = sets[int(np.argmax(scores <= bar))]
    winner = fitting.rig_with(parts)
    figures, parting, warnings = scorer.figures(winner), None, []

    if isinstance(scorer, SeparationScorer):

        def chosen_for(kept: Materials) -> RigModel:
            """A search that has seen every sample would flatter, so each fold has a search of its own."""
            problem = _of_parts(Separation.of(bands, kept), rig).given(*choice)
            best = exchange(problem, free, 1, seed, starts=_STARTS_IN_A_FOLD)[0] if free else []
            return fitting.rig_with(owned + [others[index] for index in best])

        parting = Parting(scorer.materials, scorer.closest(winner)[0], scorer.confusion(chosen_for))
        figures["confusion_percent"] = wrong_percent(parting.confusion)
        if single := [
            name for name, each in zip(parting.materials.names, parting.materials.counts, strict=True) if each == 1
        ]:
            warnings.append(
                f"How much {', '.join(single) if len(single) < 5 else f'{len(single)} of the materials'} may vary is "
                "assumed, from one spectrum each. Give several samples of a material, and see --groups."
            )
    present, better = None, None
    if rig.signature:
        present = scorer.figures(Fitting(rig.optics, True, total_ms / len(_shots(rig))).timed(rig.optics, rig.shots))
        better = scorer.measure(figures) < (1 - WORTHWHILE_GAIN) * scorer.measure(present)
    if better is False:
        warnings.append(
            f"This set is no better than the rig's {len(rig.frames)} present bands for this goal, so it is not worth "
            "buying. Try more parts with --count, another catalogue, or adding to the present bands with --keep."
        )
    for warning in warnings:
        log.warning("%s", warning)
    warnings += filter(None, [warn_of_leaks(winner.optics, spectra.range_nm), fitting.warn_of_short_curves(parts)])
    return FilterDesign(
        tuple(parts),
        tuple(part.name for part in owned),
        catalogue.leds,
        winner,
        goal,
        spectra,
        figures,
        present,
        better,
        parting,
        finalists,
        len(others),
        comb(len(others), free),
        proven,
        tolerance_of(scorer, fitting, winner, delivery, progress),
        tuple(warnings),
    )


def _shots(rig: RigModel) -> NDArray[np.intp]:
    """A band of each of the rig's shots."""
    return np.arange(len(rig.frames)) if rig.shots is None else np.unique(rig.shots, return_index=True)[1]


def _total_ms(rig: RigModel) -> float:
    return float((rig.exposure_ms * rig.frames)[_shots(rig)].sum())


def _of_parts(objective: SquaredError | Separation, rig: RigModel) -> Objective:
    return objective if rig.dyes is None else Triples(objective)


def _scorer(
    library: Sets,
    goal: Goal,
    groups: Groups | None,
    ignore_brightness: bool,
    range_nm: tuple[float, float] | None,
    drift: Drift,
    seed: int,
) -> tuple[Spectra, ErrorScorer | SeparationScorer]:
    if goal == "separation":
        if range_nm is not None:
            raise InputError("--range says where spectra are estimated, so it does not apply to --goal separation.")
        materials = Materials.of(read_sets(library), "name" if groups is None else groups, ignore_brightness)
        return materials.samples, SeparationScorer(materials, drift, seed)
    if groups is not None or ignore_brightness:
        raise InputError("--groups and --ignore-brightness belong to --goal separation. Give that, or leave them out.")
    spectra = pool(library)
    if (distinct := twin_groups(subsampled(spectra)).max() + 1) < LEAST_SAMPLES:
        raise InputError(
            f"A set is judged on at least {LEAST_SAMPLES} different spectra, but {spectra.source} has {distinct}. "
            "Add to --library, or give --goal separation to tell a few materials apart."
        )
    return spectra, ErrorScorer(spectra, output_grid(spectra.wavelength_nm, None, range_nm), goal, drift, seed)


def _check(count: int, goal: str, search: str, exposure_ms: float | None) -> None:
    for word, choices in ((goal, get_args(Goal)), (search, get_args(Search))):
        if word not in choices:
            raise InputError(f"There is no goal or search {word!r}. {suggest(word, choices)}")
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"A set cannot have {count} filters. Give 1 to {MAX_COUNT}.")
    if exposure_ms is not None and not 0 < exposure_ms < np.inf:
        raise InputError(f"The total exposure cannot be {exposure_ms:g} ms. Give a time above zero.")


def _as_catalogue(catalogue: Catalogue | Sets, colour: bool) -> Catalogue:
    if catalogue is None or isinstance(catalogue, Catalogue):
        return catalogue or bandpasses(colour=colour)
    if isinstance(catalogue, str) and catalogue in IDEAL_PARTS:
        return bandpasses(leds=catalogue == "leds", colour=colour)
    return sum(map(measured, read_sets(catalogue)), Catalogue(()))


def _owned_and_others(
    catalogue: Catalogue, base: RigModel, keep: Sequence[str], fitting: Fitting, count: int
) -> tuple[list[Part], list[Part]]:
    optics, listed = base.optics, {part.name: part for part in catalogue.parts}
    curves = Spectra(optics.wavelength_nm, optics.lamp if catalogue.leds else optics.filters, optics.names)
    known = (
        {part.name: part for part in measured(curves).parts} if base.signature and base.dyes is None else {}
    ) | listed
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


def _in_order(fitting: Fitting, parts: list[Part]) -> list[Part]:
    return [
        parts[index] for index in np.argsort(fitting.by_part(fitting.rig_with(parts)).centre_nm, kind="stable").tolist()
    ]
