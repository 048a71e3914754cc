"""How a set of bands holds up when its parts are a little off, and when the rig drifts after calibration."""

from dataclasses import dataclass, field

import numpy as np

from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.departures import Drift
from bandrig.analysis.reflectance.rig_model import RigModel
from bandrig.simulation.design.scoring import ErrorScorer, SeparationScorer
from bandrig.simulation.design.trial_rigs import Fitting

DRAWS = 40


@dataclass(frozen=True)
class Delivery:
    """How far each part may be from its catalogue, either way."""

    centre_nm: float
    width_percent: float

    def __post_init__(self) -> None:
        if not (0 <= self.centre_nm <= 50 and 0 <= self.width_percent <= 50):
            raise InputError("The tolerances must be from 0 to 50 nm, and from 0 to 50 percent.")

    def draws(self, fitting: Fitting, rig: RigModel, count: int, seed: int) -> list[RigModel]:
        """Rigs whose bands are each off by an even chance within the tolerances."""
        optics, rng, found = fitting.by_part(rig), np.random.default_rng([seed, 6]), []
        grid, curves, widths = (
            optics.wavelength_nm,
            optics.lamp if fitting.leds else optics.filters,
            optics.fwhm_nm[:, None],
        )
        # Only the passband is stretched: an edge far from it moves no more than its own edges do.
        offsets = (grid - optics.centre_nm[:, None]).clip(-widths, widths)
        for shift, stretch in rng.uniform(-1, 1, (count, 2, len(curves), 1)):
            moved_nm = grid + shift * self.centre_nm + offsets * stretch * self.width_percent / 100
            moved = np.array([np.interp(grid, at_nm, curve) for at_nm, curve in zip(moved_nm, curves, strict=True)])
            found.append(fitting.rig(moved, optics.names))
        return found


@dataclass(frozen=True)
class Tolerance:
    """The goal's measure by a linear estimator or, for separation, the distance of the closest pair.

    Attributes:
        centre_nm: The tolerance of the centres, either way.
        width_percent: That of the widths.
        drift: Those of the rig after its calibration.
        nominal: With the curves as catalogued.
        recalibrated: For each draw, calibrated with the parts as delivered.
        stale: For each draw, calibrated from the catalogue's curves. Empty for separation, as are the next two.
        drifted: For each draw, calibrated as delivered and then drifted.
        at_limits: By kind of drift, with that alone at its limit.
    """

    centre_nm: float
    width_percent: float
    drift: Drift
    nominal: float
    recalibrated: list[float]
    stale: list[float] = field(default_factory=list)
    drifted: list[float] = field(default_factory=list)
    at_limits: dict[str, float] = field(default_factory=dict)


def tolerance_of(
    scorer: ErrorScorer | SeparationScorer, fitting: Fitting, rig: RigModel, delivery: Delivery, progress: Progress
) -> Tolerance:
    """Draw deliveries and drifts, and judge each."""
    delivered, given = (
        delivery.draws(fitting, rig, DRAWS, scorer.seed),
        (delivery.centre_nm, delivery.width_percent, scorer.drift),
    )
    if isinstance(scorer, SeparationScorer):
        return Tolerance(*given, scorer.closest(rig)[1], [scorer.closest(each)[1] for each in delivered])
    steady, draws = np.zeros(3), []
    for each, shares in zip(delivered, Drift.draws(DRAWS, np.random.default_rng([scorer.seed, 10])), strict=True):
        draws.append(
            [scorer.rough(*case) for case in ((each, each, steady), (rig, each, steady), (each, each, shares))]
        )
        progress("Trying tolerances", len(draws), DRAWS)
    recalibrated, stale, drifted = np.transpose(draws).tolist()
    at_limits = {label: scorer.rough(rig, rig, one) for label, one in zip(scorer.drift.labels, np.eye(3), strict=True)}
    return Tolerance(*given, scorer.rough(rig, rig, steady), recalibrated, stale, drifted, at_limits)
