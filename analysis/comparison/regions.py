"""The change of whole regions, whose means show far less than a pixel can."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import label, maximum_filter, uniform_filter

from bandrig.analysis.comparison.changes import Overlay, colour_difference, colour_weights
from bandrig.analysis.comparison.laying import Plane
from bandrig.analysis.cube import Cube
from bandrig.analysis.rendering.areas import Areas

MOST_FOUND = 8
LEAST_PIXELS = 25
JOINED_PX = 5

_Planes = tuple[Plane, Plane, NDArray[np.bool_]]
"""One band before and after, and where both can be used."""


@dataclass(frozen=True, eq=False)
class RegionChange:
    """One region in two cubes.

    Attributes:
        pixels: How many it has.
        left_out: Of those, the most that any band's mean does without, as flagged, NaN or out of the picture.
        before, after: Its mean in each band, over the same pixels.
        delta_e00: Between those two spectra under D65. NaN where the bands give no colour.
    """

    name: str
    pixels: int
    left_out: int
    before: NDArray[np.float64]
    after: NDArray[np.float64]
    delta_e00: float

    @property
    def percent(self) -> NDArray[np.float64]:
        """Each band's change, in percent of what it was."""
        return np.asarray(100 * (self.after - self.before) / np.where(self.before > 0, self.before, np.nan))


def changed_areas(changed: NDArray[np.bool_], compared: NDArray[np.bool_]) -> Areas:
    """The largest patches of change, then all that is unmarked, which shows whether the measurement held still."""
    # A thin line that runs through a patch does not make two of it, and a lone pixel joins nothing.
    solid = uniform_filter(changed.astype(np.float32), 3) > 0.5
    patches, count = label(maximum_filter(solid, JOINED_PX) | changed, np.ones((3, 3)))
    patches *= changed
    sizes = np.bincount(patches.ravel(), minlength=count + 1)
    largest = [each for each in np.argsort(-sizes[1:])[:MOST_FOUND] + 1 if sizes[each] >= LEAST_PIXELS]
    numbers = np.zeros(count + 1, np.uint8)
    numbers[largest], numbers[0] = range(1, len(largest) + 1), len(largest) + 1
    names = [*(f"change {number}" for number in range(1, len(largest) + 1)), "unmarked"]
    return Areas(numbers[patches] * (changed | compared), tuple(names))


def later_regions(overlay: Overlay, areas: Areas) -> list[RegionChange]:
    """The mean spectrum of each area in both cubes."""
    return _means(overlay.before, ((pair.before, pair.after, pair.usable) for pair, _ in overlay.bands()), areas)


def regions_of(before: Cube, difference: Cube, areas: Areas) -> list[RegionChange]:
    """The same from a difference that is known already."""

    def bands() -> Iterator[_Planes]:
        assert difference.flags is not None
        for band in range(before.shape[0]):
            was, change = np.asarray(before.data[band], np.float32), difference.data[band]
            yield was, was + change, np.isfinite(change) & (difference.flags[band] == 0)

    return _means(before, bands(), areas)


def _means(cube: Cube, bands: Iterator[_Planes], areas: Areas) -> list[RegionChange]:
    slots, numbers = len(areas.names) + 1, areas.numbers.ravel()
    sums = []
    for was, now, usable in bands:
        counted = (numbers * usable.ravel()).astype(np.intp)
        sums.append([np.bincount(counted, each, slots)[1:] for each in (None, was.ravel(), now.ravel())])
    counts, before, after = np.moveaxis(np.array(sums, np.float64), 0, -1)
    before, after = (each / np.where(counts > 0, counts, np.nan) for each in (before, after))
    colour = np.full(slots - 1, np.nan)
    if (to_xyz := colour_weights(cube)) is not None:
        used = to_xyz.any(axis=0)
        colour = colour_difference(to_xyz[:, used] @ np.stack([before.T, after.T])[:, used])
    pixels = np.bincount(numbers, minlength=slots)[1:].tolist()
    return [
        RegionChange(name, pixels[at], pixels[at] - int(counts[at].min()), before[at], after[at], float(colour[at]))
        for at, name in enumerate(areas.names)
    ]
