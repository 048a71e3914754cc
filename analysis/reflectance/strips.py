"""The layers of a reconstruction, worked out for a few rows at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.checksums import Sums, row_checksums
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.reflectance.calibration import Calibration
from bandrig.analysis.reflectance.denoising import MARGIN_PX, denoised
from bandrig.analysis.spectral.colorimetry import lab_of, srgb_of

_STRIP_PIXELS, _STRIP_VALUES = 1 << 17, 12_000_000
"""Each strip costs some milliseconds besides its pixels. The values are about all that one holds at a time."""


class Tally(NamedTuple):
    """Counts of pixels, each in the first group that it belongs to, and the sums of the sound ones' errors."""

    missing: float
    clipped: float
    otherwise_flagged: float
    unfamiliar: float
    sound: float
    noise: float
    estimation: float


class Strip(NamedTuple):
    """Some rows of each layer by dataset name, with their checksums.

    Attributes:
        flags: (row, column), those of every estimated wavelength.
        carried_flags: (band, row, column), those of the carried bands.
    """

    rows: slice
    layers: dict[str, NDArray[Any]]
    sums: dict[str, Sums]
    srgb: NDArray[np.uint8] | None
    flags: NDArray[np.uint8]
    carried_flags: NDArray[np.uint8]
    tally: Tally


@dataclass(frozen=True, eq=False)
class Stripper:
    """Turns one cube into strips.

    Attributes:
        calibration: As adapted to the cube.
        to_colour: Its `colour_matrix`, or None for spectra that have no colour.
        noise_scale: That of `denoised`, or None to leave each pixel to itself.
        intervals: Whether the layer `interval` is wanted.
    """

    cube: Cube
    calibration: Calibration
    to_colour: NDArray[np.float32] | None
    noise_scale: float | None
    intervals: bool

    @cached_property
    def carried(self) -> list[int]:
        """The bands of reflectance that lie outside the estimated range and go into no estimate, by wavelength."""
        cube, grid = self.cube, self.calibration.wavelength_nm
        if cube.quantity != "reflectance" or (centre_nm := cube.wavelength_nm) is None:
            return []
        unused = set(cube.plain_bands) - set(np.arange(cube.shape[0])[self.calibration.used].tolist())
        return sorted(
            (each for each in unused if not grid[0] <= centre_nm[each] <= grid[-1]), key=centre_nm.__getitem__
        )

    @cached_property
    def wavelength_nm(self) -> NDArray[np.float64]:
        """Those of the output: estimated, and carried."""
        carried_nm = np.empty(0) if self.cube.wavelength_nm is None else self.cube.wavelength_nm[self.carried]
        return np.sort(np.append(self.calibration.wavelength_nm, carried_nm))

    @cached_property
    def estimated(self) -> slice:
        """Where the estimated wavelengths stand in the output."""
        first = int(np.searchsorted(self.wavelength_nm, self.calibration.wavelength_nm[0]))
        return slice(first, first + self.calibration.wavelength_nm.size)

    @cached_property
    def carried_at(self) -> NDArray[np.intp]:
        """Where the carried bands stand."""
        return np.delete(np.arange(self.wavelength_nm.size), self.estimated)

    def __iter__(self) -> Iterator[Strip]:
        """Every strip, from the top. All but the last have the same height."""
        cube, margin = self.cube, 0 if self.noise_scale is None else MARGIN_PX
        bands, rows, columns = cube.shape

        def read(part: slice) -> tuple[Any, ...]:
            wide = slice(max(part.start - margin, 0), min(part.stop + margin, rows))
            layers = (
                None if each is None else np.asarray(each[:, wide]) for each in (cube.data, cube.noise, cube.flags)
            )
            return part, slice(part.start - wide.start, part.stop - wide.start), *layers

        held = self.wavelength_nm.size * (5 if self.intervals else 1) + bands * (8 if margin else 3)
        parts = cube.row_tiles(bands * min(_STRIP_PIXELS, _STRIP_VALUES // held, max(rows * columns // 4, 1 << 16)))
        return in_order(lambda each: self._strip(*each), map(read, parts), self.wavelength_nm.size * rows * columns)

    def _strip(self, rows: slice, inner: slice, data: NDArray[Any], noise: Any, given_flags: Any) -> Strip:
        calibration, (_, _, columns) = self.calibration, data.shape
        band_flags = np.zeros(data.shape, np.uint8) if given_flags is None else given_flags.astype(np.uint8)
        if self.cube.quantity == "counts" and self.cube.full_scale is not None:
            band_flags[data >= self.cube.full_scale] |= np.uint8(Flag.CLIPPED)
        # Every band that is used goes into every wavelength, and so do its flags.
        flags = np.bitwise_or.reduce(band_flags[calibration.used], axis=0)
        planes = calibration.planes_of(data)
        variance = calibration.variance_of(planes, None if noise is None else calibration.planes_of(noise))
        missing = np.isnan(planes).any(axis=0).reshape(flags.shape)
        if self.noise_scale is not None:
            pictures, spreads = (each.reshape(-1, *flags.shape) for each in (planes, variance))
            calmer = denoised(pictures, spreads, (flags == 0) & ~missing, self.noise_scale)
            planes, variance = (each[:, inner].reshape(len(each), -1) for each in calmer)
        flags, missing, positions = flags[inner], missing[inner], None
        if calibration.lighting or calibration.obliquity:
            positions = np.stack(np.meshgrid(np.arange(columns), np.arange(rows.start, rows.stop)), -1)

        values = np.empty((self.wavelength_nm.size, flags.size), np.float32)
        values[self.carried_at] = data[self.carried, inner].reshape(-1, flags.size)
        planes, variance = calibration.corrected(planes, variance, positions)
        found = calibration.estimate(planes, variance, self.intervals, values[self.estimated])
        layers, errors = {"cube": values}, (found.noise, found.estimation)
        if self.intervals:
            layers["interval"] = np.full_like(values, np.nan)
            layers["interval"][self.estimated] = found.interval
            errors = np.sqrt(np.square(found.noise).mean(axis=0)), np.sqrt(np.square(found.estimation).mean(axis=0))
        layers["noise_rms"], layers["estimation_rms"] = errors
        layers = {name: each.reshape(*each.shape[:-1], *flags.shape) for name, each in layers.items()}
        srgb = None
        if self.to_colour is not None:
            xyz, rgb = (self.to_colour @ found.reflectance).reshape(2, 3, *flags.shape)
            layers["lab"], srgb = lab_of(xyz), srgb_of(rgb, np.eye(3))
        sums = {name: row_checksums(each) for name, each in layers.items()}

        unfamiliar = found.unfamiliar.reshape(flags.shape)
        tally = _tally(missing, flags, unfamiliar, layers["noise_rms"], layers["estimation_rms"])
        flags |= unfamiliar * np.uint8(Flag.UNFAMILIAR)
        return Strip(rows, layers, sums, srgb, flags, band_flags[self.carried, inner], tally)


def _tally(missing: NDArray[Any], flags: NDArray[Any], unfamiliar: NDArray[Any], *errors: NDArray[Any]) -> Tally:
    left, counts = np.ones(flags.shape, bool), []
    for group in (missing, flags & np.uint8(Flag.CLIPPED) > 0, flags > 0, unfamiliar):
        counts.append(np.count_nonzero(left & group))
        left &= ~group
    return Tally._make([*counts, np.count_nonzero(left), *(np.where(left, each, 0).sum() for each in errors)])
