"""Spectra as a file lists them, and the step from there to fractions."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.spectra import Spectra

log = logging.getLogger(__name__)

Unit = Literal["fraction", "percent", "relative"]
"""How a file's values are meant. `relative` is for lamps and sensors, whose scale does not matter."""

Label = Literal["percent", "absorbance"] | None

HIGHEST_FRACTION = 1.25
"""A brightened paper reaches about this."""
LOWEST_PERCENT = 4.0
"""A fluorescent paint stays under this as a fraction, and so does a black in percent."""
HIGHEST_PERCENT = 200.0
LOWEST_PEAK = 0.01
"""A curve that stays under this is blank in either unit, and says nothing of which is meant."""


@dataclass(frozen=True)
class Listing:
    """Curves before they are scaled.

    Attributes:
        wavelength_nm: (wavelength,).
        values: (sample, wavelength), NaN where one is missing.
        names: One a sample.
        white: The value of a perfect white, where the format fixes it or the file states it.
        label: What a heading or a format's custom says of the values. People mislabel, so an option overrules it.
        gaps: For each sample with a value missing, where the first one is and what stands there.
        result: The sample that an instrument worked out from the others, which are its raw readings.
    """

    wavelength_nm: NDArray[np.float64]
    values: NDArray[np.float64]
    names: tuple[str, ...]
    white: float | None = None
    label: Label = None
    gaps: Mapping[int, str] = field(default_factory=dict)
    result: int | None = None

    def spectra(self, source: str, unit: Unit | None, name: str | None = None) -> Spectra:
        """All the samples as fractions, or the one called `name`, in which case the others may have gaps."""
        chosen = list(range(len(self.names))) if self.result is None else [self.result]
        if name is not None:
            chosen = [Spectra(np.ones(1), np.zeros((len(self.names), 1)), self.names, source).index(name)]
        if gap := next((self.gaps[each] for each in chosen if each in self.gaps), None):
            raise InputError(f"{source}, {gap} Put a number there, or remove that sample or wavelength.")
        listed = Spectra(self.wavelength_nm, self.values[chosen], tuple(self.names[each] for each in chosen), source)
        if any("\ufffd" in each for each in listed.names):
            log.warning("%s is not UTF-8, so some letters of its names are lost. Save it as UTF-8.", source)
        return Spectra(listed.wavelength_nm, listed.values / self._white(listed, unit), listed.names, source)

    def _white(self, listed: Spectra, unit: Unit | None) -> float:
        if unit == "relative":
            return 1.0
        if self.white is not None:
            if unit is not None and self.white != (100 if unit == "percent" else 1):
                log.warning("%s states its own scale, so --unit %s does not apply to it.", listed.source, unit)
            return self.white
        if unit is not None:
            return 100.0 if unit == "percent" else 1.0
        if self.label == "absorbance":
            raise InputError(
                f"{listed.source} is headed as absorbance or density. Export reflectance or transmittance instead, "
                "or give --unit relative to keep the numbers as they are."
            )
        if (typical := np.median(listed.values, axis=1).max()) > HIGHEST_PERCENT:
            raise InputError(
                f"{listed.source} holds values around {typical:g}, which are neither fractions nor percent. Pick the "
                "reflectance column as FILE#NAME, or give --unit relative for a lamp or raw counts."
            )
        # The whole file is judged, since one dark curve in percent looks like a fraction. Columns of counts are not.
        values = np.nan_to_num(self.values if self.result is None else listed.values, posinf=0, neginf=0)
        values = values[np.median(values, axis=1) <= HIGHEST_PERCENT]
        if self.label == "percent" and values.max() > HIGHEST_FRACTION:
            return 100.0
        if self.label is None and values.max() <= HIGHEST_FRACTION:
            return 1.0
        if _beyond_fractions(values):
            return 100.0
        headed = " although it is headed as percent" if self.label else ""
        raise InputError(
            f"{listed.source} could hold fractions or percent: its highest value is {values.max():g}{headed}. "
            "Give --unit fraction or --unit percent."
        )


def _beyond_fractions(values: NDArray[np.float64]) -> bool:
    """Whether high values are the curves themselves, and not a slip of the finger or a spectrometer's noisy ends."""
    # One column of other numbers, such as a sum, must not turn a table of fractions into percent.
    peaks = values.max(axis=1)
    if ((peaks > LOWEST_PEAK) & (peaks <= HIGHEST_FRACTION)).mean() > 0.6:
        return False
    if np.median(values, axis=1).max() > LOWEST_PERCENT:
        return True
    sustained = np.minimum(values[:, 1:], values[:, :-1]).max(initial=0)
    return bool(values.max() > LOWEST_PERCENT and sustained > HIGHEST_FRACTION and values.min() > -HIGHEST_FRACTION)
