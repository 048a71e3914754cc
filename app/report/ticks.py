"""An axis of a plot: its range, and the round numbers along it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

_MARGIN = 0.05


@dataclass
class PlotAxis:
    """What is asked of one axis.

    Attributes:
        label: Its title.
        low, high: Its ends. One that is None follows the data.
        ticks: Labels by place, in place of round numbers.
        log: Whether it is logarithmic. Values that are not above zero are then left out.
        whole: Whether only whole numbers get a tick.
        margin: The share of the data's range that is left free at each end.
    """

    label: str = ""
    low: float | None = None
    high: float | None = None
    ticks: Mapping[float, str] | None = None
    log: bool = False
    whole: bool = False
    margin: float = _MARGIN

    def warp(self, values: ArrayLike) -> NDArray[np.float64]:
        """Values on the scale along which the axis is even."""
        values = np.asarray(values, np.float64)
        return np.log10(np.where(values > 0, values, np.nan)) if self.log else values

    def span(self, data: NDArray[np.float64]) -> tuple[float, float]:
        """The warped ends for these values. They always differ."""
        known = (warped := self.warp(data))[np.isfinite(warped)]
        least, most = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        least = least if self.low is None else float(self.warp(self.low))
        most = most if self.high is None else float(self.warp(self.high))
        size = max(abs(least), abs(most))
        if not abs(most - least) > 1e-9 * size:
            return least - 0.5 * (size or 1) * (self.low is None), least + 0.5 * (size or 1)
        room = self.margin * (most - least)
        return least - room * (self.low is None), most + room * (self.high is None)

    def labels(self, span: tuple[float, float], most: int) -> dict[float, str]:
        """The ticks' labels by warped place, for an axis with room for about `most`."""
        low, high = sorted(span)
        if self.ticks is not None:
            given = {float(self.warp(place)): text for place, text in self.ticks.items()}
            return {place: text for place, text in given.items() if low <= place <= high}
        if self.log and high - low >= 2:
            return {place: f"{10**place:,.10g}" for place in round_numbers(low, high, most, whole=True)}
        if self.log:
            return {math.log10(at): f"{at:,.6g}" for at in round_numbers(10**low, 10**high, most, self.whole) if at > 0}
        places = round_numbers(low, high, most, self.whole)
        return dict(zip(places, tick_texts(places), strict=True))


def round_numbers(low: float, high: float, most: int, whole: bool = False) -> list[float]:
    """At most `most` + 1 multiples of 1, 2 or 5 times a power of ten, from `low` to `high`."""
    least_step = max((high - low) / most, 1 if whole else 1e-300)
    decade = 10.0 ** math.floor(math.log10(least_step))
    step = next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least_step * (1 - 1e-9))
    return [count * step + 0.0 for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]


def tick_texts(places: list[float]) -> list[str]:
    """Evenly spaced numbers, with just the digits that tell them apart."""
    size = max(map(abs, places), default=0)
    step = places[1] - places[0] if len(places) > 1 else size or 1
    power = math.floor(math.log10(step) + 1e-9)
    if size and not 1e-4 <= size < 1e6:
        digits = math.floor(math.log10(size) + 1e-9) - power
        return [f"{place:.{digits}e}".replace("e+0", "e").replace("e-0", "e-") if place else "0" for place in places]
    return [f"{place:{',' * (size >= 1e4)}.{max(-power, 0)}f}".replace("-", "−") for place in places]
