"""The bands, exposures and frames that reach a stated error with the least light on the object."""

import logging
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.departures import STEADY
from bandrig.analysis.reflectance.library import Sets, output_grid, pool
from bandrig.analysis.reflectance.readings import BandNoise, warn_of_leaks
from bandrig.analysis.reflectance.rig_model import RigModel, least_of_shot
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.analysis.spectral.colorimetry import spans_visible
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design.objectives import SquaredError
from bandrig.simulation.design.scoring import QUICK_FOLDS, ErrorScorer
from bandrig.simulation.design.trial_rigs import LEAST_WHITE_SHARE, MAX_FRAMES, responses_of

log = logging.getLogger(__name__)

MARGIN = 0.85
"""The plan is for this share of the stated error, since the object's materials are never quite the library's."""
DIMMEST = 0.5
"""Its noise is that of materials this bright, as a share of the library's. Old objects are darker than charts."""
LEAST_FRAMES = 8
"""A capture lights about this many however few it keeps, to be sure that a new exposure has taken effect."""
EXPOSURE_SHARES = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)
REFERENCE_FRAMES = 64
"""The white and the dark cost the object no light, so they get enough frames to add little noise."""
_HALVINGS = 7
_LOG_PRICES = (-4.5, 3.5)
"""The range of the price of light: what doubling the present capture's must gain, as a share of the squared error."""
_DROPS_TRIED = 2


class LightStep(NamedTuple):
    """The best plan for some bands: its light as a share of the present capture's."""

    bands: tuple[str, ...]
    light_share: float


@dataclass(frozen=True, eq=False)
class LightDesign:
    """The gentlest capture that was found, and the present one beside it.

    Attributes:
        rig: With the chosen bands, exposures and frames.
        present: The rig as it is.
        exposure_share: Each exposure, as a share of the present one.
        limits: The errors that were stated, by their keys in `figures`.
        library: What they hold for.
        figures: The cross-validated errors of single pixels.
        present_figures: The same for the present capture.
        steps: Each smaller set of bands that needed less light than the one before.
        warnings: What the user was told on the way.
    """

    rig: RigModel
    present: RigModel
    exposure_share: float
    limits: dict[str, float]
    library: Spectra
    figures: dict[str, float]
    present_figures: dict[str, float]
    steps: list[LightStep]
    warnings: tuple[str, ...]

    def __repr__(self) -> str:
        return f"<LightDesign: {', '.join(self.rig.optics.names)}, with {self.light_share:.1%} of the light>"

    @property
    def light_share(self) -> float:
        """The energy that falls on the object, as a share of the present capture's."""
        return float(self.rig.dose.sum() / self.present.dose.sum())


class _Plan(NamedTuple):
    bands: NDArray[np.intp]
    exposure_share: float
    rig: RigModel


class _Exposure(NamedTuple):
    """A share of the present exposures: each band's light in a frame, and its variance as `fixed + per_frame / n`."""

    share: float
    dose: NDArray[np.float64]
    per_frame: NDArray[np.float64]
    fixed: NDArray[np.float64]


@one_blas_thread()
def plan_least_light(
    rig: RigModel,
    *,
    delta_e00: float | None,
    rms_percent: float | None,
    library: Sets,
    range_nm: tuple[float, float] | None,
    seed: int,
    progress: Progress,
) -> LightDesign:
    """What `bandrig.design_light` does once it has the rig's model."""
    limits = {key: each for key, each in (("delta_e00", delta_e00), ("rms_percent", rms_percent)) if each is not None}
    if not limits or not all(0 < each < np.inf for each in limits.values()):
        raise InputError("State the error that may be left, above zero: --delta-e for colour, --rms-percent, or both.")
    rig.require_curves()
    spectra = pool(library)
    grid = output_grid(spectra.wavelength_nm, None, range_nm)
    if delta_e00 and not spans_visible(grid):
        raise InputError(f"{spectra.source} does not span the visible, so it has no colour. Give --rms-percent.")
    scorer = ErrorScorer(spectra, grid, "colour" if delta_e00 else "spectral", STEADY, seed)
    planner, count = _Planner(rig, scorer, limits), len(rig.optics.names)
    best = planner.cheapest(np.arange(count))
    if best is None:
        brightest = planner.timed(np.arange(count), 1, np.full(count, MAX_FRAMES)).rig
        reached = planner.figures(brightest, _wary_noise(brightest))
        least = " and ".join(f"{_OPTIONS[key]} {np.ceil(100 * reached[key] / MARGIN) / 100:.2f}" for key in limits)
        raise InputError(
            f"No amount of light gives these bands so small an error on {spectra.source}. The least that they reach is "
            f"{least}. `bandrig design filters` may find better bands."
        )
    plans = [best]
    while len(best.bands) > 1:
        progress("Leaving bands out", len(plans), count)
        for bands in planner.drops(best):
            best = planner.cheapest(bands, under=best.rig.dose.sum()) or best
        if best is plans[-1]:
            break
        plans.append(best)
    progress("Leaving bands out", count, count)
    steps = [LightStep(plan.rig.optics.names, float(plan.rig.dose.sum() / rig.dose.sum())) for plan in plans]
    warnings = []
    if steps[-1].light_share > 1:
        warnings.append(f"That error needs {steps[-1].light_share:.1f} times the light of the present capture.")
        log.warning("%s", warnings[0])
    warnings += filter(None, [warn_of_leaks(best.rig.optics, spectra.range_nm)])
    figures = planner.figures(best.rig, best.rig.noise), planner.figures(rig, rig.noise)
    return LightDesign(best.rig, rig, best.exposure_share, limits, spectra, *figures, steps, tuple(warnings))


def _wary_noise(rig: RigModel) -> BandNoise:
    """What a plan must stand."""
    terms = rig.noise.coefficients
    if rig.optics.noise.model != "sensor":
        # The paper's noise is a share of the count, so alone it would make a shorter exposure seem free.
        real = replace(rig.optics, noise=replace(rig.optics.noise, model="sensor"))
        terms = terms + replace(rig, optics=real).noise.coefficients
    return BandNoise(terms * DIMMEST ** np.array([[-2], [-1], [0]]))


_OPTIONS = {"delta_e00": "--delta-e", "rms_percent": "--rms-percent"}


@dataclass(frozen=True, eq=False)
class _Planner:
    """The closed form shares out the light at a given price, and simulation finds the highest price that will do."""

    present: RigModel
    scorer: ErrorScorer
    limits: dict[str, float]

    def figures(self, rig: RigModel, noise: BandNoise) -> dict[str, float]:
        return self.scorer.errors(repeat((rig, noise)), QUICK_FOLDS, leaks=True).summary()

    def timed(self, bands: NDArray[np.intp], exposure_share: float, frames: NDArray[np.int64]) -> _Plan:
        rig = self.present.take(bands)
        frames = -least_of_shot(-frames, rig.shots)
        references = np.full(len(bands), max(REFERENCE_FRAMES, self.present.reference_frames.max()))
        rig = replace(rig, exposure_ms=rig.exposure_ms * exposure_share, frames=frames, reference_frames=references)
        return _Plan(bands, exposure_share, rig)

    def cheapest(self, bands: NDArray[np.intp], under: float = np.inf) -> _Plan | None:
        """The plan for these bands, or None where no dose `under` this one will do."""
        found, (low, high) = self.timed(bands, 1, np.full(len(bands), MAX_FRAMES)), _LOG_PRICES
        if not self._will_do(found):
            return None
        objective, exposures = self._objective(found.rig), self._exposures(bands)
        for _ in range(_HALVINGS):
            plan = self._at_price(bands, objective, exposures, 10 ** (middle := (low + high) / 2))
            same = plan.exposure_share == found.exposure_share and np.array_equal(plan.rig.frames, found.rig.frames)
            # A plan that needs too much light is of no use even if it will do, so it is not simulated.
            go_on = same or plan.rig.dose.sum() >= under or self._will_do(plan)
            found, low, high = (plan, middle, high) if go_on else (found, low, middle)
        return found if found.rig.dose.sum() < under else None

    def drops(self, plan: _Plan) -> list[NDArray[np.intp]]:
        """The bands without each of those that give least for their light."""
        objective, count = self._objective(plan.rig), len(plan.bands)
        without = np.array([np.delete(np.arange(count), band) for band in range(count)])
        losses = objective.costs(without) - objective.costs(np.arange(count)[None])
        return list(plan.bands[without[np.argsort(losses / plan.rig.dose)[:_DROPS_TRIED]]])

    def _will_do(self, plan: _Plan) -> bool:
        figures = self.figures(plan.rig, _wary_noise(plan.rig))
        return all(figures[key] <= MARGIN * limit for key, limit in self.limits.items())

    def _objective(self, rig: RigModel) -> SquaredError:
        return self.scorer.objective(replace(responses_of(rig, self.scorer.library), noise=_wary_noise(rig)))

    def _exposures(self, bands: NDArray[np.intp]) -> list[_Exposure]:
        brightest, found = self.present.white_share.max(), []
        for share in [each for each in EXPOSURE_SHARES if each * brightest >= LEAST_WHITE_SHARE] or [1]:
            one, two = (self.timed(bands, share, np.full(len(bands), frames)).rig for frames in (1, 2))
            single, double = (self._objective(rig).variance for rig in (one, two))
            found.append(_Exposure(share, one.dose, 2 * (single - double).clip(0), (2 * double - single).clip(0)))
        return found

    def _at_price(
        self, bands: NDArray[np.intp], objective: SquaredError, exposures: list[_Exposure], price: float
    ) -> _Plan:
        """The plan with the least squared error plus price × light. Frames go as the root of worth over cost."""
        everything, options = np.arange(len(bands))[None], []
        price *= float(objective.costs(everything)[0] / self.present.dose.sum())
        for share, dose, per_frame, fixed in exposures:
            frames = np.full(len(bands), 2.0)
            for _ in range(8):
                worth = replace(objective, variance=fixed + per_frame / frames).noise_costs()
                frames = np.sqrt(worth * per_frame / (price * dose)).clip(LEAST_FRAMES, MAX_FRAMES)
            plan = self.timed(bands, share, np.rint(frames).astype(np.int64))
            cost = replace(objective, variance=fixed + per_frame / plan.rig.frames).costs(everything)[0]
            options.append((float(cost + price * plan.rig.dose.sum()), plan))
        return min(options, key=lambda option: option[0])[1]
