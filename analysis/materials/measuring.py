"""The spectrum and colour of named spots, unmoved by a speck of dust or a glint among their pixels."""

import logging
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, overload

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.materials.areas import Area, Areas, areas_of, read_area
from bandrig.analysis.multivariate.collection import Collection, Many, Source, cubes_of
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.selection import Selection
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.spectral.colorimetry import Colorimeter, spans_visible

log = logging.getLogger(__name__)

MAX_PIXELS = 50_000
"""A larger spot is sampled. Its mean then errs by under half a per cent of its spread."""
OUTLYING = 4.0
"""A pixel is left out if it lies this many times as far from the median spectrum as the median pixel does."""


@dataclass(frozen=True, eq=False)
class SpotSpectrum:
    """One spot in one cube.

    Attributes:
        pixels, flagged: How many it holds, and how many of those are flagged and so left out.
        averaged, outlying: How many went into the mean, and how many were too far from the others.
        area_mm2: Without the flagged pixels, or None where the cube has no pixel size.
        mean, std: Of each band. NaN where no pixel was usable.
        lab: CIELAB under D65, or None unless the cube holds reflectance from blue to red.
    """

    name: str
    pixels: int
    flagged: int
    averaged: int
    outlying: int
    area_mm2: float | None
    mean: Floats
    std: Floats
    lab: Floats | None


@dataclass(frozen=True, eq=False, repr=False)
class SpotSpectra(Tabled):
    """The `spots` of one cube, by name."""

    spots: dict[str, SpotSpectrum]

    @property
    def table(self) -> Table:
        rows = []
        for name, each in self.spots.items():
            lab = [None] * 3 if each.lab is None else each.lab.tolist()
            rows.append((name, each.pixels, each.flagged, each.outlying, each.area_mm2, *lab))
        return Table("", ("Spot", "Pixels", "Flagged", "Outlying", "Area, mm²", "L*", "a*", "b*"), rows)


@overload
def measure_spots(cube: Many, spots: Areas, **options: Any) -> Collection[SpotSpectra]: ...
@overload
def measure_spots(cube: Source, spots: Areas, **options: Any) -> SpotSpectra: ...
def measure_spots(  # type: ignore[misc]
    cube: Source | Many,
    spots: Areas,
    *,
    names: Sequence[str] = (),
    executor: Executor | None = None,
    progress: Progress = silent,
) -> SpotSpectra | Collection[SpotSpectra]:
    """The robust mean spectrum and the colour of each spot.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path, or a list of them that have the spots in one place.
        spots: `Spots` or their file, an image of labels, or a folder that `segment` or `classify` wrote.
        names: Those of an image's labels 1, 2 ...
        executor: Works on the cubes of a list side by side.
        progress: Told of each spot, or of each cube of a list.
    """
    with cubes_of(cube, executor, progress) as cubes:
        return cubes.collected(cubes.map(partial(spot_spectra, spots, names)))


def spot_spectra(spots: Areas, names: Sequence[str], cube: Cube, progress: Progress) -> SpotSpectra:
    """`measure_spots` for one open cube."""
    selection, found = Selection.of(cube), dict[str, SpotSpectrum]()
    for area in areas_of(spots, cube, names):
        progress("Spots", len(found), len(found) + 1)
        found[area.name] = measure(selection, area)
    progress("Spots", len(found), len(found))
    return SpotSpectra(found)


def measure(selection: Selection, area: Area) -> SpotSpectrum:
    """One area, in the selection's bands and pixels."""
    cube, read = selection.cube, read_area(selection, area, MAX_PIXELS)
    kept = read.values
    if kept.size:
        apart = np.linalg.norm(kept - np.median(kept, axis=1, keepdims=True), axis=0)
        # Where most pixels are equal, as in coarse counts, the median distance is zero and says nothing.
        kept = kept[:, apart <= OUTLYING * (np.median(apart) or apart.mean())]
        mean, std = kept.mean(axis=1), kept.std(axis=1)
    else:
        log.warning("Every pixel of %r in %s is masked, flagged or NaN, so it has no spectrum.", area.name, cube.source)
        mean = std = np.full(len(kept), np.nan)
    area_mm2 = cube.pixel_size_um and (read.pixels - read.flagged) * (cube.pixel_size_um / 1000) ** 2
    outlying, lab = read.values.shape[1] - kept.shape[1], _lab(cube, selection.bands, mean)
    return SpotSpectrum(area.name, read.pixels, read.flagged, kept.shape[1], outlying, area_mm2, mean, std, lab)


def _lab(cube: Cube, bands: Sequence[int], mean: Floats) -> Floats | None:
    """Of a spectrum drawn through the bands' centres."""
    if cube.wavelength_nm is None or cube.quantity not in ("reflectance", "spectral_reflectance"):
        return None
    plain = np.isin(bands, cube.plain_bands) & np.isfinite(cube.wavelength_nm[list(bands)])
    grid, which, repeats = np.unique(cube.wavelength_nm[list(bands)][plain], return_inverse=True, return_counts=True)
    return Colorimeter(grid).lab(np.bincount(which, mean[plain]) / repeats) if spans_visible(grid) else None
