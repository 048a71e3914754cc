"""The whites against those that the rig usually gives."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bandrig.acquire.develop.checks.grading import failed, passed, unchecked, warned
from bandrig.acquire.store.records import Check, ReferenceSet

DEPARTURE = 0.1
AGED = 0.8

_NAME = "usual white"
_ACCEPT = "If you changed it on purpose, delete the band's `white` from the rig's kept file."


def usual_checks(references: ReferenceSet) -> list[Check]:
    """A lamp or an iris changes all bands of that lamp alike. A filter changes its own band alone."""
    checks = [unchecked(_NAME, "earlier references of this rig, in its kept file")] * len(references.bands)
    lamps: dict[object, list[int]] = {}
    for index, settings in enumerate(references.conditions.bands):
        if references.bands[index].usual and references.bands[index].white_rate:
            lamps.setdefault((settings.light, settings.channel), []).append(index)
    for indices in lamps.values():
        for index, check in zip(indices, _of_one_lamp(references, indices), strict=True):
            checks[index] = check
    return checks


def _of_one_lamp(references: ReferenceSet, indices: Sequence[int]) -> list[Check]:
    bands, settings = [references.bands[i] for i in indices], [references.conditions.bands[i] for i in indices]
    now = np.log([band.white_rate or 1 for band in bands])
    first, last = np.log([(band.usual.first_rate, band.usual.rate) for band in bands if band.usual]).T
    # A filament that dims loses most in the blue.
    blueness = np.array([550 / (each.wavelength_nm or 550) for each in settings])
    departures = min(
        (now - last - np.median((now - last) / shape) * shape for shape in (np.ones_like(now), blueness)),
        key=lambda each: float(np.abs(each).sum()),
    )
    checks = []
    for band, departure, since_first in zip(bands, departures, np.exp(now - first), strict=True):
        assert band.usual
        detail = f"The white has {since_first:.0%} of the light that it had on {band.usual.first_date}."
        if abs(departure) > DEPARTURE:
            detail = f"Beside the other bands, the white is {math.exp(departure):.2f} times as bright as usual."
            checks.append(warned(_NAME, detail, f"Check that the slot holds its filter, and a clean one. {_ACCEPT}"))
        else:
            aged = " The lamp has aged, or the iris or the light was moved." * bool(since_first < AGED)
            checks.append(passed(_NAME, detail + aged))
    for one, other in combinations(np.flatnonzero(np.abs(departures) > DEPARTURE), 2):
        apart = last[other] - last[one]
        if max(abs(departures[one] - apart), abs(departures[other] + apart)) < DEPARTURE / 2 + 0.1 * abs(apart):
            detail = f"Bands {settings[one].name} and {settings[other].name} have each other's usual whites."
            checks[one] = checks[other] = failed(_NAME, detail, f"Put their filters back in their slots. {_ACCEPT}")
    return checks
