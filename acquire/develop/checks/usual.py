"""The whites against those that the rig usually gives."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from bandrig.acquire.develop.checks.grading import failed, passed, unchecked, warned
from bandrig.acquire.store.records import BandSettings, Check, ReferenceSet

DEPARTURE = 0.1
DEPARTURE_ALONE = math.log(3)
"""For a band with a lamp to itself, which may have been dimmed or moved."""
AGED = 0.8

_NAME = "usual white"
_ACCEPT = "If you changed it on purpose, delete the band's `white` from the rig's kept file."


def usual_checks(references: ReferenceSet) -> list[Check]:
    """A lamp or an iris changes all bands of that lamp alike. A filter changes its own band alone."""
    checks = [unchecked(_NAME, "earlier references of this rig, in its kept file")] * len(references.bands)
    settings = references.conditions.bands
    usual = {at: band.usual for at, band in enumerate(references.bands) if band.usual and band.white_rate}
    changes = {at: math.log((references.bands[at].white_rate or 1) / each.rate) for at, each in usual.items()}
    lamps = {at: (settings[at].light, settings[at].channel) for at in usual}
    departures, alone = dict[int, float](), set[int]()
    for lamp in set(lamps.values()):
        own = [at for at in usual if lamps[at] == lamp]
        # A band with a lamp to itself can only be held against the others, with which it shares the iris.
        alone |= set(own if len(own) == 1 else ())
        found = _departures(changes, [*usual] if len(own) == 1 else own, settings)
        departures |= {at: found[at] for at in own}
    for at, white in usual.items():
        since_first = math.exp(changes[at]) * white.rate / white.first_rate
        if abs(departures[at]) > (DEPARTURE_ALONE if at in alone else DEPARTURE):
            detail = f"Beside the other bands, the white is {math.exp(departures[at]):.2f} times as bright as usual."
            checks[at] = warned(_NAME, detail, f"Check that the slot holds its filter, and a clean one. {_ACCEPT}")
        else:
            aged = " The lamp has aged, or the iris or the light was moved." * bool(since_first < AGED)
            detail = f"The white has {since_first:.0%} of the light that it had on {white.first_date}."
            checks[at] = passed(_NAME, detail + aged)
    for one, other in combinations((at for at in usual if abs(departures[at]) > DEPARTURE), 2):
        names, apart = f"{settings[one].name} and {settings[other].name}", math.log(usual[other].rate / usual[one].rate)
        allowed = DEPARTURE / 2 + 0.1 * abs(departures[one])
        if max(abs(departures[one] - apart), abs(departures[other] + apart)) < allowed:
            detail = f"Bands {names} have each other's usual whites."
            checks[one] = checks[other] = failed(_NAME, detail, f"Put their filters back in their slots. {_ACCEPT}")
        elif {one, other} & alone and abs(departures[one] + departures[other]) < allowed:
            detail = f"Of bands {names}, one's white has gained what the other's has lost."
            checks[one] = checks[other] = warned(_NAME, detail, f"Check that their filters are not swapped. {_ACCEPT}")
    return checks


def _departures(changes: dict[int, float], among: list[int], settings: Sequence[BandSettings]) -> dict[int, float]:
    """What is left of these bands' changes, once that which they share is taken out."""
    own = np.array([changes[at] for at in among])
    # A filament that dims loses most in the blue.
    blueness = np.array([550 / (settings[at].wavelength_nm or 550) for at in among])
    left = (own - np.median(own / shape) * shape for shape in (np.ones_like(own), blueness))
    return dict(zip(among, min(left, key=lambda each: float(np.abs(each).sum())).tolist(), strict=True))
