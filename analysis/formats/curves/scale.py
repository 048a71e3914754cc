"""From the numbers in a file of spectra to fractions."""

import logging
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError

log = logging.getLogger(__name__)

Unit = Literal["fraction", "percent", "density", "relative"]
"""How a file's values are meant. `relative` is for lamps and sensors, whose scale does not matter."""
SamplesIn = Literal["rows", "columns"]
"""How a table is laid out. With `Unit`, it is what a user may have to say of a file."""

Label = Literal["percent", "radiometric", "density", "absorbance", "counts", "uncertainty", "index", "other"] | None
"""What a heading, or a format's custom, says of a curve. People mislabel, so an option overrules it."""

HIGHEST_FRACTION = 1.25
"""A brightened paper reaches about this."""
LOWEST_PERCENT = 4.0
"""A fluorescent paint stays under this as a fraction, and so does a black in percent."""
HIGHEST_PERCENT = 200.0
LOWEST_PEAK = 0.01
"""A curve that stays under this is blank in either unit, and says nothing of which is meant."""
LOWEST_SIGNAL = 0.05
_FINE_GRID = 30
"""With fewer points than this, neighbours are too far apart to tell noise from bands."""


class ScaleInDoubt(InputError):
    """The values could be fractions or percent. `likely` is which they are if the sample is known to be bright."""

    likely: Unit


def as_fractions(values: NDArray[np.float64], unit: Unit) -> NDArray[np.float64]:
    """Values of that unit as fractions."""
    return 10.0 ** -values.clip(-300) if unit == "density" else values / 100 if unit == "percent" else values


def judged_unit(values: NDArray[np.float64], wanted: list[int], label: Label, source: str) -> Unit:
    """The unit of (sample, wavelength) curves that share a label, of which some are `wanted`. A guess is announced."""
    if label == "density":
        log.info("%s is headed as optical density, which is turned into transmittance.", source)
        return "density"
    if label == "absorbance":
        raise InputError(
            f"{source} is headed as absorbance. Give --unit density to turn it into 10^-A, or --unit relative to keep "
            "the numbers as they are."
        )
    values = values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)
    levels = np.median(values, axis=1)
    if label == "counts" or levels[wanted].max() > HIGHEST_PERCENT:
        raise InputError(
            f"{source} holds {'counts' if label == 'counts' else 'values'} around {levels[wanted].max():g}, which are "
            "neither fractions nor percent. Pick the reflectance column as FILE#NAME, or give --unit relative for a "
            "lamp or raw counts."
        )
    if label in ("radiometric", "index"):
        return "relative"
    # All the curves are judged, since one dark curve in percent looks like a fraction. Columns of counts are not.
    values = values if levels.max() <= HIGHEST_PERCENT else values[levels <= HIGHEST_PERCENT]
    highest, percent = float(values.max()), label == "percent"
    if percent == (highest > HIGHEST_FRACTION):
        return "percent" if percent else "fraction"
    steady = values if percent or levels.max() > LOWEST_PERCENT else _without_noise(values)
    if not percent and LOWEST_SIGNAL < steady.max() <= HIGHEST_FRACTION:
        log.warning("%s is read as fractions: it reaches %g only where it is noisy. See --unit.", source, highest)
        return "fraction"
    if _beyond_fractions(steady):
        log.info("%s states no unit and reaches %g, so it is read as percent.", source, highest)
        return "percent"
    error = ScaleInDoubt(
        f"{source} could hold fractions or percent: its highest value is {highest:g}"
        f"{' although it is headed as percent' * percent}. Give --unit fraction or --unit percent."
    )
    error.likely = "fraction" if levels[wanted].max() <= HIGHEST_FRACTION else "percent"
    raise error


def _without_noise(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The curves with zero in the stretches that jump up and down, as a spectrometer's do where it has little light."""
    if values.shape[1] < _FINE_GRID:
        return values
    steady = values.copy()
    for index in np.flatnonzero(values.max(axis=1) > HIGHEST_FRACTION):
        curve, steps = values[index], np.diff(values[index])
        swing = np.maximum(np.abs(steps[1:]), np.abs(steps[:-1]))
        turns = (steps[1:] * steps[:-1] < 0) & (swing > np.maximum(0.15, np.abs(curve[1:-1]) / 3))
        # One narrow band turns once. Noise does so again and again.
        noisy = sliding_window_view(np.pad(turns, 11), 21).sum(axis=1) >= 4
        steady[index, noisy & (noisy.sum() < len(curve) - 20)] = 0
    return steady


def _beyond_fractions(values: NDArray[np.float64]) -> bool:
    """Whether high values are the curves themselves, and not a slip of the finger or a few spikes."""
    # One column of other numbers, such as a sum, must not turn a table of fractions into percent.
    peaks = values.max(axis=1)
    if ((peaks > LOWEST_PEAK) & (peaks <= HIGHEST_FRACTION)).mean() > 0.6:
        return False
    if np.median(values, axis=1).max() > LOWEST_PERCENT:
        return True
    sustained = np.minimum(values[:, 1:], values[:, :-1]).max(initial=0) > HIGHEST_FRACTION
    return bool(peaks.max() > LOWEST_PERCENT and sustained and values.min() > -HIGHEST_FRACTION)
