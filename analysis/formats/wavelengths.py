"""Wavelengths as users type them, as files list them and as names hold them."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.errors import InputError

MAX_WAVELENGTHS = 100_000

_NUMBER = r"\d+(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})[-–]({_NUMBER}):({_NUMBER})")
_WITH_UNIT = re.compile(rf"({_NUMBER})[ _-]?(nm|nanomet(?:er|re)s?|[uµμ]m|micromet(?:er|re)s?)(?![a-z])", re.I)
_NM_IN = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"([uµμ]|\\u00b5)m|microns?|micromet(er|re)s?": 1e3,
    r"mm|millimet(er|re)s?": 1e6,
    r"cm|centimet(er|re)s?": 1e7,
    r"m|met(er|re)s?": 1e9,
    r"å|angstroms?": 0.1,
}


def parse_wavelengths(text: str) -> NDArray[np.float64]:
    """Nanometres from a list (`460,500,540`), a range with its step (`400-700:10`), or a list of both."""
    values: list[float] = []
    tight = re.sub(r"\s*([-–:])\s*", r"\1", text.lower().replace("nm", " "))
    for part in re.findall(r"[^,;\s]+", tight) or [text]:
        if re.fullmatch(_NUMBER, part):
            values.append(float(part))
        elif found := _RANGE.fullmatch(part):
            first, last, step = map(float, found.groups())
            steps = abs(last - first) / step if step else np.inf
            if steps > MAX_WAVELENGTHS or abs(steps - round(steps)) > 1e-6:
                raise InputError(f"Steps of {step:g} nm do not lead from {first:g} to {last:g} nm. Check {part!r}.")
            values.extend(np.linspace(first, last, round(steps) + 1).round(9))
        else:
            raise InputError(
                f"{part!r} is not a wavelength. Give nanometres as a list, such as 460,500,540, or as a range with "
                "its step, such as 400-700:10."
            )
    return np.array(values)


def nm_per(unit: str) -> float | None:
    """The nanometres in a unit of length, or None for any other word."""
    return next((nm for pattern, nm in _NM_IN.items() if re.fullmatch(pattern, unit.strip().lower())), None)


def in_nm(values: ArrayLike, unit: str = "") -> NDArray[np.float64] | None:
    """Wavelengths in nm, or None where the numbers cannot be wavelengths.

    Light has no wavelength of 0.5 nm or 500 µm, so the numbers' size settles nm against µm whatever `unit` says.
    """
    numbers = np.asarray(values, np.float64)
    if not numbers.size or not np.isfinite(numbers).all() or numbers.min() <= 0:
        return None
    if re.search(r"wavenumber|cm\^?-1|cm⁻¹|1/cm", unit, re.I):
        return 1e7 / numbers
    factor = nm_per(unit)
    if factor not in (None, 1.0, 1e3):
        return np.round(numbers * factor, 9)
    if numbers.min() >= 100 and numbers.max() <= 50_000:
        return numbers
    counting = factor != 1e3 and (numbers == numbers.round()).all()
    return np.round(numbers * 1e3, 9) if numbers.min() >= 0.1 and numbers.max() <= 50 and not counting else None


def wavelengths_in(names: Sequence[str]) -> NDArray[np.float64] | None:
    """The wavelength in each name, or None unless all have one beyond doubt."""
    stated = [_WITH_UNIT.findall(name) for name in names]
    if len({len(found) for found in stated}) == 1 and stated[0]:
        table = np.array([[float(number) * (nm_per(unit) or 1) for number, unit in found] for found in stated])
        fitting = [nm.round(9) for nm in table.T if len(set(nm)) == len(names) and 100 <= nm.min() <= nm.max() <= 2e4]
        return fitting[0] if len(fitting) == 1 else None
    # A bare number could be a frame counter: those have leading zeros or small steps, or leave the range of silicon.
    bare = [re.findall(_NUMBER, name) for name in names]
    if len(names) < 2 or len({len(found) for found in bare}) != 1:
        return None
    columns = [np.array(column, float) for column in zip(*bare, strict=True) if all(n[0] != "0" for n in column)]
    fitting = [nm for nm in columns if nm.min() >= 300 and nm.max() <= 1100 and np.diff(np.sort(nm)).min() >= 4]
    return fitting[0] if len(fitting) == 1 else None
