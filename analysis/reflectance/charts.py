"""Reading the patches of a chart: from one cube that holds them all, or from one cube each."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube, thinned, thinning_step
from bandrig.analysis.errors import InputError
from bandrig.analysis.progress import Progress
from bandrig.analysis.reflectance.band_fit import unexplained_share
from bandrig.analysis.reflectance.layouts import Layout, orientations
from bandrig.analysis.reflectance.patches import (
    Patch,
    cell_transform,
    check_corners,
    measured_noise,
    outlines,
    project,
    read_patch,
)
from bandrig.analysis.reflectance.readings import Samples
from bandrig.analysis.reflectance.validation import LEAST_SAMPLES
from bandrig.analysis.spectral.spectra import Spectra

log = logging.getLogger(__name__)

MOST_UNEXPLAINED = 0.4
"""Patches that follow their spectra less well than this are another chart's, or are not where they were sought."""
_DECISIVE_RATIO = 0.5
_OVERVIEW_PX = 800


@dataclass(frozen=True, eq=False)
class Chart:
    """The patches as read.

    Attributes:
        patches: One for each that was sought. None where too few good pixels were left.
        indices: (patch,), which reference spectrum each is.
        outlines: (patch, 4, 2), x and y of the corners of the area that was read. None for one cube a patch.
        overview: (band, row, column), every `overview_step`th pixel of the cube.
        orientation: How the chart lay, where that was not as given.
        cube: The description of the (first) cube. Its file may be closed.
    """

    patches: list[Patch | None]
    indices: NDArray[np.intp]
    outlines: NDArray[np.float64] | None = None
    overview: NDArray[Any] | None = None
    overview_step: int = 1
    orientation: str = ""
    cube: Cube | None = None

    def warnings(self, names: Sequence[str]) -> list[str]:
        """What the user should know of how the patches were read."""
        lost = [repr(names[index]) for index, patch in zip(self.indices, self.patches, strict=True) if patch is None]
        found = [f"The chart lies {self.orientation}. It was read that way."] if self.orientation else []
        return found + [f"Left out, being mostly glare or flagged pixels: {', '.join(lost)}."] * bool(lost)

    def samples(self, reference: Spectra, grid: NDArray[np.float64]) -> tuple[Spectra, Samples]:
        """The spectra of the patches that could be read, and those patches with their spectra cut to `grid`."""
        patches = [patch for patch in self.patches if patch is not None]
        if len(patches) < LEAST_SAMPLES:
            raise InputError(
                f"{len(patches)} of the {len(self.patches)} patches have enough good pixels, but at least "
                f"{LEAST_SAMPLES} are needed. Use more patches, and keep them free of glare and clipping."
            )
        kept = np.array([patch is not None for patch in self.patches])
        spectra, means = reference.take(self.indices[kept]), np.array([patch.mean for patch in patches])
        noise = measured_noise(means, np.array([patch.variance for patch in patches]))
        positions = None if self.outlines is None else self.outlines[kept].mean(axis=1)
        return spectra, Samples(spectra.resample(grid), means, noise, positions)


def read_chart(
    cube: Cube, expected: NDArray[np.float64], layouts: list[Layout], corners: ArrayLike | None, progress: Progress
) -> Chart:
    """Read the chart in whichever layout and orientation follows the (band, option, spectrum) expectations best."""
    points = None if corners is None else check_corners(corners, cube)
    step = thinning_step(cube.shape, _OVERVIEW_PX)
    overview = thinned(cube.data, step)

    @cache
    def glance(shape: tuple[int, ...], outer: bool) -> NDArray[Any]:
        """(row, column, point, band), five points in each cell."""
        transform, cells = cell_transform(cube, shape, points, outer), np.moveaxis(np.indices(shape)[::-1], 0, -1)
        spots = np.concatenate([outlines(transform, cells), project(transform, cells)[:, :, None]], axis=2)
        x, y = np.moveaxis(np.rint(spots / step).clip(0, np.array(overview.shape[:0:-1]) - 1).astype(int), -1, 0)
        return np.moveaxis(overview[:, y, x], 0, -1)

    @cache
    def are_outer(shape: tuple[int, ...]) -> bool:
        """Whether the corners are the grid's own. Taken wrongly, they put the points of a cell on several patches."""
        if points is None or min(shape) == 1:
            return points is not None
        as_centres, as_outer = (np.nan_to_num(glance(shape, outer).std(axis=2)).mean() for outer in (False, True))
        return bool(as_outer < _DECISIVE_RATIO * as_centres)

    def unexplained(layout: Layout) -> float:
        readings = np.median(glance(layout.shape, are_outer(layout.shape))[layout >= 0], axis=1)
        return unexplained_share(readings, expected[:, :, layout[layout >= 0]])

    options = [option for layout in layouts for option in orientations(layout)]
    shares = np.array([unexplained(layout) for _, layout in options])
    handicaps = np.array([1 / _DECISIVE_RATIO if description else 1 for description, _ in options])
    best = int(((shares + 1e-6) * handicaps).argmin())
    if shares[best] > MOST_UNEXPLAINED:
        where = "the corners given" if corners is not None else "a grid that fills the frame"
        raise InputError(
            f"The patches in {cube.source} do not follow the reference spectra, whichever way the chart lies (at "
            f"best they explain {1 - shares[best]:.0%} of the readings), going by {where}. Check --reference and "
            "--grid, and give the centres of the four corner patches with --corners."
        )
    orientation, layout = options[best]
    if outer := are_outer(layout.shape):
        log.info("The corners given are the grid's outer ones, and not the patches' centres. They were read that way.")
    transform, cells = cell_transform(cube, layout.shape, points, outer), np.argwhere(layout >= 0)[:, ::-1]
    order = np.argsort(layout[layout >= 0], kind="stable")
    patches = []
    for cell in cells[order]:
        patches.append(read_patch(cube, transform, cell))
        progress("Reading patches", len(patches), len(cells))
    return Chart(patches, layout[layout >= 0][order], outlines(transform, cells[order]), overview, step, orientation)


def read_whole_frame(cube: Cube) -> Patch | None:
    """The patch that fills this cube."""
    return read_patch(cube, cell_transform(cube, (1, 1), None), np.zeros(2))


def pair_captures(
    patches: list[Patch | None], sources: Sequence[str], reference: Spectra, expected: NDArray[np.float64]
) -> Chart:
    """Pair captures with spectra: by file name, or else in the order given, or else by the numbers in their names."""
    stems, names = [Path(source).stem.casefold() for source in sources], [name.casefold() for name in reference.names]
    if set(stems) <= set(names):
        orders = [np.array([names.index(stem) for stem in stems])]
    elif len(patches) == len(reference):
        # A shell lists patch10 before patch2.
        numeric = [re.sub(r"\d+", lambda digits: digits[0].zfill(12), source) for source in sources]
        orders = [np.arange(len(patches)), np.argsort(np.argsort(numeric, kind="stable"))]
    else:
        raise InputError(
            f"There are {len(patches)} cubes, but {reference.source} has {len(reference)} spectra. Give one cube of "
            "the whole chart, or one for each spectrum in their order, or name each file after its spectrum."
        )
    readings = np.array([np.full(len(expected), np.nan) if patch is None else patch.mean for patch in patches])
    shares = [unexplained_share(readings, expected[:, :, order]) for order in orders]
    if min(shares) > MOST_UNEXPLAINED and len(patches) > 2:
        raise InputError(
            f"The cubes do not follow the spectra of {reference.source} (they explain {1 - min(shares):.0%} of the "
            "readings). Give them in the order of the spectra, or name each file after its spectrum."
        )
    return Chart(patches, orders[int(np.argmin(shares))])
