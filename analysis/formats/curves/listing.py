"""Curves as a file lists them, and the step from there to the spectra among them."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError, UnusedOption, suggest
from bandrig.analysis.formats.curves.headings import QUANTITY
from bandrig.analysis.formats.curves.scale import Label, Unit, as_fractions, judged_unit
from bandrig.analysis.formats.wavelengths import slip_in
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.spectral.spectra import Spectra, marked_missing
from bandrig.analysis.wording import listed

log = logging.getLogger(__name__)

_RANKS: dict[Label, int] = {"density": 1, "absorbance": 1, "counts": 2, "uncertainty": 3, "index": 3, "other": 3}
"""Only the curves of the lowest rank in a file are its samples. Any other can be picked by its name."""


@dataclass(frozen=True)
class Listing:
    """Curves before they are chosen and scaled.

    Attributes:
        wavelength_nm: (wavelength,).
        values: (curve, wavelength), NaN where one is missing.
        names: One a curve.
        white: The value of a perfect white, where the format fixes it or the file states it.
        labels: One a curve, or none.
        gaps: For each curve with a value missing, where the first one is and what stands there.
        provenance: What a file of ours says of its past.
    """

    wavelength_nm: NDArray[np.float64]
    values: NDArray[np.float64]
    names: tuple[str, ...]
    white: float | None = None
    labels: tuple[Label, ...] = ()
    gaps: Mapping[int, str] = field(default_factory=dict)
    provenance: Provenance = field(default_factory=Provenance)

    def spectra(self, source: str, unit: Unit | None, name: str | None = None) -> Spectra:
        """All the samples as fractions, or the one curve called `name`, in which case the others may have gaps."""
        labels = self.labels or (None,) * len(self.names)
        best = min(_RANKS.get(label, 0) for label in labels)
        samples = [index for index, label in enumerate(labels) if _RANKS.get(label, 0) == best]
        names = list(self.names)
        if (
            len(samples) == 1
            and self.labels
            and (QUANTITY.fullmatch(lone := names[samples[0]]) or (len(names) > 1 and lone == str(samples[0] + 1)))
        ):
            names[samples[0]] = Path(source).stem
        chosen = samples if name is None else [self._index(name, names, source)]
        if name is None and len(samples) < len(names):
            left = [f"{names[i]!r} ({label})" for i, label in enumerate(labels) if _RANKS.get(label, 0) != best]
            log.info("%s: no sample, and so left out: %s.", source, listed(left))
        if name is None and best == _RANKS["index"]:
            raise InputError(f"{source} holds no spectra: {names[0]!r} names none. Rename it, or pick it as FILE#NAME.")
        if gap := next((self.gaps[each] for each in chosen if each in self.gaps), None):
            raise InputError(f"{source}, {gap} Put a number there, or remove that sample or wavelength.")
        if (slip := slip_in(self.wavelength_nm)) is not None:
            raise InputError(f"{source}: {slip.words}. Correct it.")
        if any("\ufffd" in names[each] for each in chosen):
            log.warning("%s is not UTF-8, so some letters of its names are lost. Save it as UTF-8.", source)
        values = self.values[chosen]
        # Marks of missing values stay as they are, so that `Spectra` names them.
        if not marked_missing(values).any():
            self._scale(values, chosen, labels, unit, source)
        grid, values = _without_repeats(self.wavelength_nm, values)
        return Spectra(grid, values, tuple(names[each] for each in chosen), source, self.provenance)

    def _index(self, name: str, renamed: list[str], source: str) -> int:
        found = [index for index, pair in enumerate(zip(self.names, renamed, strict=True)) if name in pair]
        if not found:
            raise InputError(f"{source} has no sample named {name!r}. {suggest(name, self.names)}")
        if len(found) > 1:
            raise InputError(f"{source} has {len(found)} samples named {name!r}. Rename all but one.")
        return found[0]

    def _scale(
        self, values: NDArray[np.float64], chosen: list[int], labels: tuple[Label, ...], unit: Unit | None, source: str
    ) -> None:
        if self.white is not None and unit != "relative":
            if unit is not None and self.white != {"percent": 100, "fraction": 1}.get(unit):
                raise UnusedOption(f"{source} states its own scale, in which a white is {self.white:g}.", "unit")
            values /= self.white
            return
        for label in dict.fromkeys(labels[each] for each in chosen):
            alike = {index: place for place, index in enumerate(i for i, each in enumerate(labels) if each == label)}
            rows = [row for row, each in enumerate(chosen) if each in alike]
            whole = self.values if len(alike) == len(labels) else self.values[list(alike)]
            meant = unit or judged_unit(whole, [alike[chosen[row]] for row in rows], label, source)
            if meant in ("percent", "density"):
                values[rows] = as_fractions(values[rows], meant)


def _without_repeats(
    grid: NDArray[np.float64], values: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A wavelength that stands twice with the same values is kept once."""
    _, first, inverse = np.unique(grid, return_index=True, return_inverse=True)
    if len(first) == len(grid):
        return grid, values
    kept = (first[inverse] == np.arange(len(grid))) | (values != values[:, first[inverse]]).any(axis=0)
    return grid[kept], values[:, kept]
