"""Names from a library for spots, for classes or for every pixel."""

import logging
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args, overload

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.materials.areas import Area, Areas, areas_of
from bandrig.analysis.materials.classification import NONE_OF_THESE
from bandrig.analysis.materials.library import Known, through_bands
from bandrig.analysis.materials.measuring import SpotSpectra, measure
from bandrig.analysis.materials.pixel_matches import PixelMatches, match_pixels
from bandrig.analysis.materials.ranking import Matcher, Metric, Ranking
from bandrig.analysis.multivariate.collection import Collection, Many, Source, cubes_of
from bandrig.analysis.multivariate.neighbours import band_noise
from bandrig.analysis.multivariate.planes import ImageLike
from bandrig.analysis.multivariate.pretreatment import require_reflectance
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, Region, Selection
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.wording import listed

log = logging.getLogger(__name__)

MAX_LIBRARY = 65_535
MOST_DESCRIBED = 255
"""Of the spectra that pixels are given, this many of the commonest are listed with their rivals."""


@dataclass(frozen=True, eq=False, repr=False)
class Matches(Tabled):
    """What a library says of one cube.

    Attributes:
        matcher: The library in the cube's bands, and the measure of likeness.
        rankings: Of each spot or class or, without any, of the region if one was given.
        spots: Their spectra.
        each_pixel: Without spots, each pixel's best candidate.
        doubts: For each spectrum that pixels were given, the commonest first, its own ranking at one pixel's noise.
    """

    matcher: Matcher
    rankings: dict[str, Ranking]
    spots: SpotSpectra
    each_pixel: PixelMatches | None
    doubts: dict[str, Ranking]
    pixel_size_um: float | None

    @property
    def labels(self) -> NDArray[Any]:
        """(row, column): each pixel's best candidate's number in the library from 1, or 0."""
        if self.each_pixel is None:
            raise InputError("Spots were matched, and not each pixel. Leave out the spots for that.")
        return self.each_pixel.labels

    @property
    def table(self) -> Table:
        last, rows = ("Cannot be told from", "Further band, nm"), list[Any]()
        if (found := self.each_pixel) is None:
            for name, each in self.rankings.items():
                rows.append((name, each.best or NONE_OF_THESE, float(each.misfit[0]), *_left_open(each)))
            return Table("", ("Spot", "Best match", "Misfit", *last), rows)
        pixel_mm2 = self.pixel_size_um and (self.pixel_size_um / 1000) ** 2
        numbers = {name: number for number, name in enumerate(self.matcher.library.names, 1)}
        for name, label in [*((name, numbers[name]) for name in self.doubts), (NONE_OF_THESE, 0)]:
            pixels, flagged = int(found.pixels[label]), int(found.flagged[label])
            doubt = _left_open(self.doubts[name]) if label else ("", None)
            rows.append((name, label, pixels, pixel_mm2 and (pixels - flagged) * pixel_mm2, flagged, *doubt))
        whole = [
            f"The region's mean is nearest to {each.candidates[0]}. {each.advice}" for each in self.rankings.values()
        ]
        return Table(" ".join(whole).strip(), ("Spectrum", "Label", "Pixels", "Area, mm²", "Flagged", *last), rows)


def _left_open(ranking: Ranking) -> tuple[str, float | None]:
    return (listed(ranking.rivals, 3), ranking.further_nm) if ranking.matched else ("", None)


@dataclass(frozen=True, eq=False)
class MatchOptions:
    """The arguments of `match` that every cube shares. `reading` holds keywords of `read_spectra`."""

    library: Known
    spots: Areas | None = None
    metric: Metric | None = None
    limit: float | None = None
    bands: Bands = None
    part: ChosenPixels = field(default_factory=ChosenPixels)
    reading: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.metric is not None and self.metric not in get_args(Metric):
            raise InputError(f"There is no metric {self.metric!r}. {suggest(self.metric, get_args(Metric))}")
        if self.limit is not None and not self.limit > 0:
            raise InputError(f"The limit of a match is a misfit above 0, not {self.limit:g}.")


@overload
def match(cube: Many, library: Known, spots: Areas | None = None, **options: Any) -> Collection[Matches]: ...
@overload
def match(cube: Source, library: Known, spots: Areas | None = None, **options: Any) -> Matches: ...
def match(  # type: ignore[misc]
    cube: Source | Many,
    library: Known,
    spots: Areas | None = None,
    *,
    metric: Metric | None = None,
    limit: float | None = None,
    bands: Bands = None,
    region: Region = None,
    mask: ImageLike | None = None,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> Matches | Collection[Matches]:
    """Rank a library's spectra for each spot or class or, without any, find the best for each pixel.

    Args:
        cube: A `Cube`, a (band, row, column) array or a path, or a list of them, which may have different bands.
        library: `Spectra`, their file or a built-in set's name, or a (sample, band) array in the cube's bands.
        spots: `Spots` or their file, an image of labels, or a folder that `segment` or `classify` wrote.
        metric: "level" compares shape and, within a quarter, brightness. "angle" compares shape alone. By default it is
            "level" for a cube of reflectance.
        limit: The misfit beyond which nothing is named: by default 0.04 in RMS reflectance, or 0.1 radians.
        bands: The bands to use. By default all those that the library covers.
        region: The rectangle to look at.
        mask: Likewise a (row, column) image, above 0 where pixels count.
        executor: Works on the cubes of a list side by side.
        progress: Told of each tile, or of each cube of a list.
    """
    options = MatchOptions(library, spots, metric, limit, bands, ChosenPixels(region, mask))
    with cubes_of(cube, executor, progress, library.shape[-1] if isinstance(library, np.ndarray) else None) as cubes:
        return cubes.collected(cubes.map(partial(matched, options)))


def matcher_for(options: MatchOptions, cube: Cube) -> tuple[Matcher, Selection]:
    """The library as an open cube sees it, and the bands and pixels to compare with it."""
    library = through_bands(options.library, cube, options.bands, **options.reading)
    if len(library.bands) < 2 or len(library.names) > MAX_LIBRARY:
        raise InputError(f"Matching takes two bands or more, and up to {MAX_LIBRARY:,} spectra. Choose others.")
    selection, metric = options.part.of(cube, library.bands), options.metric
    if metric is None and not cube.quantity.endswith("reflectance"):
        log.warning("%s is not known to hold reflectance, so only the shapes of spectra are compared.", cube.source)
        metric = "angle"
    elif metric == "level":
        require_reflectance(selection, "The metric `level`")
    return Matcher.of(library, cube, metric or "level", band_noise(selection), options.limit), selection


def matched(options: MatchOptions, cube: Cube, progress: Progress) -> Matches:
    """`match` for one open cube."""
    (matcher, selection), part = matcher_for(options, cube), options.part
    areas: Iterable[Area] = [] if options.spots is None else areas_of(options.spots, cube)
    if options.spots is None and (part.region is not None or part.mask is not None):
        areas = [Area(1, "the region", selection.box, np.ones([s.stop - s.start for s in selection.box], bool))]
    spots = {area.name: measure(selection, area) for area in areas}
    rankings = {name: matcher.rank(name, each.mean, each.averaged) for name, each in spots.items() if each.averaged}
    if spots and not rankings:
        raise InputError(f"No pixel to be matched in {cube.source} is usable: all are masked, flagged or NaN.")
    found, doubts = None, {}
    if options.spots is None:
        found, library = match_pixels(matcher, selection, progress), matcher.library
        commonest = np.argsort(-found.pixels[1:], kind="stable")[: np.count_nonzero(found.pixels[1:])]
        for index in commonest[:MOST_DESCRIBED]:
            # An angle takes any scale, so the spectrum is first brought to the level of the pixels and their noise.
            name, spectrum = library.names[index], library.values[index] * found.gain[index + 1]
            doubts[name] = matcher.rank(name, spectrum, 1)
    return Matches(matcher, rankings, SpotSpectra(spots), found, doubts, cube.pixel_size_um)
