"""Flaws that are graded by the error that they leave. Several that are each harmless may add up to too much."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bandrig.acquire.store.records import Check
from bandrig.analysis.quality.regions import Regions, severity

LIMIT = 0.0087
"""A little under the 1% that a pass promises, since each error is only an estimate."""
WRONG = 0.03
MOST_NOISE = 0.004
"""Noise has a check of its own, and is stored. Only this much of it takes room from the others."""
WORTH_STATING = 0.0005
SAME_WAY = 0.6
"""In one band or another, this much of a chance error, as it is stated, adds to a sure one."""


@dataclass(frozen=True, eq=False)
class Loss:
    """A check that has yet to be graded.

    Attributes:
        squares: The mean square of the error in each region, in reflectance.
        can_fail: Whether so large an error is certain enough to call the band wrong.
        lifts: Whether it lifts or lowers whole areas, `surely` or `by chance`. Two such errors may simply add.
    """

    name: str
    squares: Regions
    detail: str
    remedy: str
    can_fail: bool = False
    lifts: Literal["surely", "by chance", "no"] = "no"


def _added(losses: Sequence[Loss]) -> Regions:
    surely, by_chance, others = (
        sum((each.squares for each in losses if each.lifts == kind), np.zeros((1, 1)))
        for kind in ("surely", "by chance", "no")
    )
    return np.asarray(surely + by_chance + 2 * SAME_WAY * np.sqrt(surely * by_chance) + others)


def settled(found: Sequence[Check | Loss], noise: Regions, unit: float = 1.0) -> tuple[Check, ...]:
    """The checks of a band. The largest losses warn, until the rest and the `noise` are within the limit."""
    losses = sorted((each for each in found if isinstance(each, Loss)), key=lambda each: severity(each.squares))
    totals = [_added(losses[: count + 1]) / unit**2 + noise.clip(max=MOST_NOISE**2) for count in range(len(losses))]
    blamed = {loss for loss, total in zip(losses, totals, strict=True) if severity(total) > LIMIT}

    def graded(loss: Loss) -> Check:
        error = severity(loss.squares) / unit
        detail = loss.detail + (f" That leaves an error of about {error:.1%}." if error >= WORTH_STATING else "")
        if loss not in blamed:
            return Check(name=loss.name, result="pass", detail=detail, error=error)
        if error <= LIMIT:
            detail += f" With noise and the other flaws it comes to {severity(totals[-1]):.1%}."
        wrong = loss.can_fail and error > WRONG
        return Check(name=loss.name, result="fail" if wrong else "warn", detail=detail, remedy=loss.remedy, error=error)

    return tuple(graded(each) if isinstance(each, Loss) else each for each in found)
