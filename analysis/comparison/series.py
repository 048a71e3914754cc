"""A comparison from beginning to end: the first cube against the last, and each region through all between."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from bandrig.analysis.comparison.changes import Changes, Overlay, changes_in
from bandrig.analysis.comparison.laying import Placing
from bandrig.analysis.comparison.regions import RegionChange, changed_areas, later_regions, regions_of
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.selection import Region
from bandrig.analysis.progress import Progress
from bandrig.analysis.rendering.areas import Areas


@dataclass(frozen=True, eq=False)
class Comparison(Changes):
    """The `Changes` from the first cube to the last, and more.

    Attributes:
        placing: How the last cube lay: `turn_deg`, `zoom`, `shift_px` and `uncertainty_px`.
        areas: The regions that were followed.
        series: For each later cube, the change of each region since the first.
        elapsed_s: When each later cube was captured, from the first. None where a date is unknown.
        report: The page that was written, if any.
    """

    placing: Placing
    areas: Areas
    series: tuple[list[RegionChange], ...]
    elapsed_s: tuple[float, ...] | None
    report: Path | None = None

    @property
    def regions(self) -> list[RegionChange]:
        """The change of each region from the first cube to the last."""
        return self.series[-1]

    @property
    def changed_share(self) -> float:
        """Of the pixels that could be compared."""
        return float((self.changed & self.compared).sum() / (self.compared.sum() or np.nan))

    @property
    def changed_mm2(self) -> float | None:
        """Their area, where the pixel size is known."""
        size_um = self.difference.pixel_size_um
        return size_um and float((self.changed & self.compared).sum() * size_um**2 / 1e6)

    def __str__(self) -> str:
        area = "" if self.changed_mm2 is None else f" ({self.changed_mm2:.3g} mm²)"
        found = f"{self.changed_share:.2%} of what could be compared has changed{area}"
        apart = f" {1 - self.compared.mean():.1%} of the picture is flagged or was not seen again." * (
            not self.compared.all()
        )
        return f"{self.placing}. {found if self.compared.any() else 'No pixel could be compared in every band'}.{apart}"


def in_order_of_capture(cubes: Sequence[Cube]) -> list[Cube]:
    """A series sorted by its dates, since a shell lists 10 before 2. Two cubes stay as they were given."""
    if len(cubes) == 2 or (times_s := _times_s(cubes)) is None:
        return list(cubes)
    return [cubes[index] for index in np.argsort(times_s, kind="stable")]


def compared(
    cubes: Sequence[Cube],
    areas: Areas | None,
    least_percent: float,
    standard: Region,
    unmoved: bool,
    progress: Progress,
) -> tuple[Comparison, Overlay]:
    """Compare the first cube with all the others. Also returns the last one, laid on the first."""
    first, *between, last = cubes
    progress("Aligning", 0, 1)
    overlay = Overlay(first, last, unmoved, standard)
    changes = changes_in(overlay, least_percent, progress)
    areas, series = areas or changed_areas(changes.changed, changes.compared), []
    for done, cube in enumerate(between, 1):
        earlier = Overlay(overlay.before, cube, unmoved, standard)
        if earlier.before.names != overlay.before.names:
            raise InputError(
                f"{cube.source} lacks bands that the first and last cubes have. Leave it out of the series."
            )
        series.append(later_regions(earlier, areas))
        progress("Following the regions", done, len(between))
    times_s = _times_s(cubes)
    elapsed_s = None if times_s is None else tuple(each - times_s[0] for each in times_s[1:])
    all_regions = (*series, regions_of(overlay.before, changes.difference, areas))
    return Comparison(
        **vars(changes), placing=overlay.placing, areas=areas, series=all_regions, elapsed_s=elapsed_s
    ), overlay


def _times_s(cubes: Sequence[Cube]) -> list[float] | None:
    try:
        return [datetime.fromisoformat(cube.provenance.date).timestamp() for cube in cubes]
    except ValueError:
        return None
