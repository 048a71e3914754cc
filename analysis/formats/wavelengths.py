"""Wavelengths as users type them, as files list them and as names hold them."""

import logging
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.errors import InputError

log = logging.getLogger(__name__)

MAX_WAVELENGTHS = 100_000
Nanometres = Sequence[float] | NDArray[Any] | str
"""Numbers, or text such as `460,500,540` or `400-700:10`."""

_NUMBER = r"\d+(?:\.\d+)?"
_RANGE = re.compile(rf"({_NUMBER})[-–]({_NUMBER}):({_NUMBER})")
_WITH_UNIT = re.compile(rf"({_NUMBER})[ _-]?(nm|nanomet(?:er|re)s?|[uµμ]m|micromet(?:er|re)s?)(?![a-z])", re.I)
_OTHER_MEASURE = re.compile(
    rf"{_NUMBER}[ _-]?([mµμun]s(ec)?|sec|min|m[avwm]|lux|k?hz|dpi|ppi|px|bits?|db|deg|iso)(?![a-z])"
    rf"|{_NUMBER}[skvx%°](?![a-z])"
    rf"|(?<![a-z])(exp(osure)?|tint|time|iso|gain|dsc[fn]?|frame|pos(ition)?|temp)[ _=-]?{_NUMBER}",
    re.I,
)
"""A number whose unit or prefix says that it is no wavelength, as in 800ms or ISO400."""
EXPOSURE = re.compile(rf"[ _-]?({_NUMBER})[ _-]?([mµμu]s(?:ec)?|sec|(?<!\d{{3}})(?<=\d)s)(?![a-z])", re.I)
_NM_IN = {
    r"nm|nanomet(er|re)s?": 1.0,
    r"([uµμ]|\\u00b5)m|microns?|micromet(er|re)s?": 1e3,
    r"mm|millimet(er|re)s?": 1e6,
    r"cm|centimet(er|re)s?": 1e7,
    r"m|met(er|re)s?": 1e9,
    r"å|[aå]ngstr[oö]ms?": 0.1,
}


def nanometres(given: Nanometres | float | None) -> NDArray[np.float64] | None:
    """Numbers or text as an array."""
    if given is None:
        return None
    return parse_wavelengths(given) if isinstance(given, str) else np.asarray(given, np.float64).ravel()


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
    if re.search(r"\bev\b", unit, re.I):
        return 1239.84198 / numbers
    factor = nm_per(bracketed[1] if (bracketed := re.search(r"[\[(]([^\])]+)", unit)) else unit)
    if factor not in (None, 1.0, 1e3):
        return np.round(numbers * factor, 9)
    if numbers.min() >= 100 and numbers.max() <= 50_000:
        return numbers
    counting = factor != 1e3 and (numbers == numbers.round()).all()
    return np.round(numbers * 1e3, 9) if numbers.min() >= 0.1 and numbers.max() <= 50 and not counting else None


def band_wavelengths(values: ArrayLike, unit: str, source: object, given: int | None) -> NDArray[np.float64] | None:
    """What a cube's file lists as wavelengths, in nm. A slip is queried, unless the user has `given` others."""
    listed = np.asarray(values, np.float64)
    nm, slip = in_nm(listed, unit), slip_in(listed)
    if given is not None:
        return nm
    if slip and slip.gross:
        raise InputError(f"{source}: {slip.words}. Correct it or, if it is right, repeat the list with --wavelengths.")
    if slip:
        log.warning("%s: %s. If so, correct it or give --wavelengths.", source, slip.words)
    elif nm is None and (np.diff(listed) != 1).any() and listed.any():
        log.warning(
            "%s lists wavelengths that are not those of light, so they are not used. See --wavelengths.", source
        )
    return nm


def wavelengths_in(names: Sequence[str], source: object = None) -> NDArray[np.float64] | None:
    """The wavelength in each name, or None unless all have one. A guess is announced if there is a `source`."""
    stated = [_WITH_UNIT.findall(name) for name in names]
    if len({len(found) for found in stated}) == 1 and stated[0]:
        table = np.array([[float(number) * (nm_per(unit) or 1) for number, unit in found] for found in stated])
        fitting = [nm.round(9) for nm in table.T if len(set(nm)) == len(names) and 100 <= nm.min() <= nm.max() <= 2e4]
        return fitting[0] if len(fitting) == 1 else None
    # A bare number could be a frame counter: those have leading zeros or small steps, or leave the range of silicon.
    bare = [re.findall(_NUMBER, _OTHER_MEASURE.sub("", name)) for name in names]
    if len(names) < 2 or len({len(found) for found in bare}) != 1:
        return None
    columns = [np.array(column, float) for column in zip(*bare, strict=True) if all(n[0] != "0" for n in column)]
    fitting = [nm for nm in columns if nm.min() >= 300 and nm.max() <= 1100 and np.diff(np.sort(nm)).min() >= 4]
    if len(fitting) == 1 and source is not None:
        log.info("%s: the numbers in names such as %r are taken for nm. See --wavelengths.", source, names[0])
    return fitting[0] if len(fitting) == 1 else None


def exposures_in(names: Sequence[str]) -> NDArray[np.float64] | None:
    """The exposure in each name, in ms, or None unless all have one."""
    found = [EXPOSURE.findall(name) for name in names]
    if {len(each) for each in found} != {1}:
        return None
    return np.array([float(number) * ms_per(unit) for ((number, unit),) in found])


def ms_per(unit: str) -> float:
    """The milliseconds in a unit of time, going by its first letters. One that is not given is taken for ms."""
    unit = unit.strip().lower()
    return 1e-3 if unit.startswith(("u", "µ", "μ", "micro")) else {"s": 1e3, "n": 1e-6}.get(unit[:1], 1.0)


class Slip(NamedTuple):
    """A wavelength that looks mistyped. It is `gross` where no order of filters could explain it."""

    place: int
    words: str
    gross: bool


def slip_in(listed: NDArray[np.float64]) -> Slip | None:
    """The one wavelength that breaks the order of a list, and leaves a gap where it stands."""
    if len(listed) < 4 or not np.isfinite(listed).all():
        return None
    rising = listed * np.sign(np.median(np.diff(listed)))
    back = np.flatnonzero(np.diff(rising) < 0)
    for index in (0, len(listed) - 1) if not back.size else (back[0], back[0] + 1) if back.size == 1 else ():
        steps = np.diff(rest := np.delete(rising, index))
        if (steps <= 0).any():
            continue
        step = float(np.median(steps[max(index - 3, 0) : index + 3]))
        inner = 0 < index < len(rest)
        expected = rest[index - 1 : index + 1].mean() if inner else rest[0] - step if index == 0 else rest[-1] + step
        # At an end, a far wavelength may be real, unless moving its decimal point puts it in its place.
        gross = any(abs(rising[index] * 10.0**power - expected) < step for power in (-3, -2, -1, 1, 2, 3))
        in_gap = inner and steps[index - 1] > 1.5 * step and len(listed) > 4
        if (gross or in_gap) and abs(rising[index] - expected) > 2 * step:
            beside = " and ".join(f"{abs(each):g}" for each in rest[max(index - 1, 0) : index + 1])
            where = "between" if inner else "beside"
            return Slip(int(index), f"the wavelength {listed[index]:g} {where} {beside} looks mistyped", gross)
    return None
