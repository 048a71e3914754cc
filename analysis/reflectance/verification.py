"""A calibration judged on a second chart, which no fit saw."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.band_fit import Curves
from bandrig.analysis.reflectance.calibration import Calibration
from bandrig.analysis.reflectance.charts import Chart, read_chart
from bandrig.analysis.reflectance.layouts import possible_layouts
from bandrig.analysis.reflectance.library import overlap
from bandrig.analysis.reflectance.validation import Errors
from bandrig.analysis.spectral.spectra import Spectra

LEAST_WITHIN_INTERVAL = 0.85


@dataclass(frozen=True, eq=False)
class Verification:
    """The patches of the second chart, each as the mean of its pixels.

    Attributes:
        chart: As read.
        spectra: Their reference, over the range that it shares with the estimates.
        estimates: (patch, wavelength).
        errors: Of those.
        within_interval: The share of the reference's values that lie within their stated 95% interval.
        gloss: What was taken off this reference, as off the first.
    """

    chart: Chart
    spectra: Spectra
    estimates: NDArray[np.float64]
    errors: Errors
    within_interval: float
    gloss: float

    def warnings(self, names: Sequence[str], first: Spectra) -> list[str]:
        """What the user should know, given the names of all its spectra and the first chart's reference."""
        warnings = [f"On the second chart: {line}" for line in self.chart.warnings(names)]
        grid = self.spectra.wavelength_nm
        if shared := overlap(self.spectra.values, first.resample(grid).values):
            warnings.append(f"{shared} patches of the second chart are on the first too, so its errors flatter.")
        if self.within_interval < LEAST_WITHIN_INTERVAL:
            warnings.append(
                f"Only {self.within_interval:.0%} of the second chart's values lie within their stated 95% interval. "
                "The rig changed in between, the references disagree, or its materials need a --library."
            )
        return warnings


def verify_on_chart(
    calibration: Calibration,
    cube: Cube,
    reference: Spectra,
    corners: ArrayLike | None,
    gloss: float,
    progress: Progress,
) -> Verification:
    """Treat the chart as `reconstruct` treats any cube. `gloss` is what the first chart's reference included."""
    adapted, grid = calibration.adapted_to(cube), calibration.wavelength_nm
    shared = np.isin(grid, reference.wavelength_nm)
    if shared.sum() < 2:
        raise InputError(f"{reference.source} does not cover the {grid[0]:g}-{grid[-1]:g} nm that are estimated.")
    used = cube.take(np.arange(cube.shape[0])[calibration.used])
    expected = Curves.of(reference.wavelength_nm, used).near @ reference.values.T
    chart = read_chart(used, expected, possible_layouts(reference, None, None), corners, progress)
    samples = chart.samples(reference, grid[shared])[1]
    means = samples.readings.T.astype(np.float32)
    found = adapted.estimate(*adapted.corrected(means, np.zeros_like(means), samples.positions), by_wavelength=True)
    estimates, truth = found.reflectance[shared].T.astype(np.float64), samples.spectra
    # The second chart may have been measured with another instrument than the first.
    gloss *= np.median(truth.values - estimates) > gloss / 2
    truth = replace(truth, values=truth.values - gloss)
    within = float((np.abs(estimates - truth.values) <= found.interval[shared].T).mean())
    return Verification(chart, truth, estimates, Errors.between(estimates[None], truth), within, float(gloss))
