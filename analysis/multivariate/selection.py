"""Which bands and pixels of a cube an analysis uses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import TILE_VALUES, Cube, Sliceable, row_runs
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.multivariate.planes import ImageLike, read_image
from bandrig.analysis.signature import WAVELENGTH_TOLERANCE_NM
from bandrig.analysis.wording import by

Bands = str | Sequence[str | int | float] | None
"""Names, wavelengths or numbers from 1, as a list or as text: "460,540,630", "1-3,6", "450-700nm". None is all."""

Region = str | tuple[slice, slice] | None
"""Rows, then columns, from 0 and without the end: "0:512,230:280" or `np.s_[:, 230:280]`. None is the whole image."""

Box = tuple[slice, slice]

_SPAN = re.compile(r"(\d+(?:\.\d+)?)(?:\s*-\s*(\d+(?:\.\d+)?))?\s*(nm)?", re.IGNORECASE)


def band_indices(cube: Cube, bands: Bands) -> tuple[int, ...]:
    """The chosen bands' indices from 0, in the order given."""
    if bands is None:
        return tuple(range(cube.shape[0]))
    words = [str(word).strip() for word in (bands.split(",") if isinstance(bands, str) else bands)]
    indices = [index for word in words if word for index in _bands_called(cube, word)]
    if not indices:
        raise InputError("No band is chosen. Give names, wavelengths or numbers, as in 460,540,630.")
    return tuple(dict.fromkeys(indices))


def _bands_called(cube: Cube, word: str) -> list[int]:
    folded = [name.casefold() for name in cube.names]
    if word.casefold() in folded:
        return [folded.index(word.casefold())]
    if not (span := _SPAN.fullmatch(word)):
        raise InputError(f"{cube.source} has no band {word!r}. {suggest(word, cube.names)}")
    low, high = float(span[1]), float(span[2] or span[1])
    by_number: list[int] = []
    if not span[3] and low.is_integer() and high.is_integer() and 1 <= low <= high <= len(folded):
        by_number = list(range(int(low) - 1, int(high)))
    by_wavelength: list[int] = []
    if cube.wavelength_nm is not None:
        beyond_nm = np.abs(cube.wavelength_nm - np.clip(cube.wavelength_nm, low, high))
        reach_nm = 0 if span[2] else min(beyond_nm.min(), WAVELENGTH_TOLERANCE_NM)
        by_wavelength = np.flatnonzero(beyond_nm <= reach_nm).tolist() if low <= high else []
    if by_number and by_wavelength and by_number != by_wavelength:
        raise InputError(
            f"In {cube.source}, {word} may be a band's number or its wavelength. Write it in nm: {word}nm."
        )
    if not (by_number or by_wavelength):
        raise InputError(
            f"{cube.source} has no band {word}: its {len(folded)} bands are numbered from 1, and run from "
            f"{cube.names[0]} to {cube.names[-1]}."
        )
    return by_number or by_wavelength


def region_box(cube: Cube, region: Region) -> Box:
    """The region as two slices with both ends filled in. It must lie inside the image."""
    sizes = cube.shape[1:]
    if region is None:
        region = (slice(None), slice(None))
    elif isinstance(region, str):
        if not (found := re.fullmatch(r"(\d*):(\d*),(\d*):(\d*)", region.replace(" ", ""))):
            raise InputError(f"The region {region!r} is not of the form ROWS,COLUMNS, as in 0:512,230:280.")
        top, bottom, left, right = (int(end) if end else None for end in found.groups())
        region = (slice(top, bottom), slice(left, right))
    box = []
    for axis, part, size in zip(("rows", "columns"), region, sizes, strict=True):
        start, stop = part.start or 0, size if part.stop is None else part.stop
        if not 0 <= start < stop <= size or part.step not in (None, 1):
            raise InputError(
                f"The region's {axis} {start}:{stop} are not a run within the {size} {axis} of {cube.source}. "
                "Give rows, then columns, counted from 0 and without the end."
            )
        box.append(slice(int(start), int(stop)))
    return box[0], box[1]


def read_tile(layer: Sliceable, bands: Sequence[int], box: Box) -> NDArray[Any]:
    """(band, pixel) values of part of a cube's layer. It is a view where the layer's memory allows one."""
    values = np.asarray(layer[:, box[0], box[1]])
    if list(bands) != list(range(len(values))):
        values = values[list(bands)]
    return values.reshape(len(bands), -1)


def split_rows(box: Box, bands: int) -> Iterator[Box]:
    """Boxes of whole rows that cover `box`, each small enough to hold in memory."""
    rows, columns = box
    return ((run, columns) for run in row_runs(rows, TILE_VALUES // (bands * (columns.stop - columns.start))))


def area(box: Box) -> int:
    """The number of pixels in a box."""
    return int((box[0].stop - box[0].start) * (box[1].stop - box[1].start))


@dataclass(frozen=True)
class PixelCounts:
    """What became of a region's pixels. Each is counted once, under the first reason that applies to it."""

    used: int = 0
    masked: int = 0
    flagged: int = 0
    not_finite: int = 0

    def __add__(self, other: Self) -> "PixelCounts":
        return PixelCounts(
            self.used + other.used,
            self.masked + other.masked,
            self.flagged + other.flagged,
            self.not_finite + other.not_finite,
        )

    def __str__(self) -> str:
        return (
            f"{self.used:,} pixels used; left out: {self.masked:,} masked, {self.flagged:,} flagged, "
            f"{self.not_finite:,} NaN or infinite"
        )


@dataclass(frozen=True, eq=False)
class Tile:
    """Some pixels of a selection: (band, pixel) values and flags, and which pixels the mask keeps."""

    box: Box
    values: NDArray[Any]
    flags: NDArray[Any] | None
    wanted: NDArray[np.bool_] | None

    @cached_property
    def flagged(self) -> NDArray[np.bool_] | None:
        """The pixels that are flagged in any band, or None where none is."""
        return np.asarray(self.flags.any(axis=0)) if self.flags is not None and self.flags.any() else None

    @property
    def sound(self) -> NDArray[np.bool_] | None:
        """The pixels that are neither masked nor flagged, or None for all."""
        if (flagged := self.flagged) is None:
            return self.wanted
        return ~flagged if self.wanted is None else self.wanted & ~flagged

    @property
    def usable(self) -> NDArray[np.bool_]:
        """The pixels that may enter a fit: sound, and finite in every band."""
        finite, sound = np.asarray(np.isfinite(self.values).all(axis=0)), self.sound
        return finite if sound is None else finite & sound


@dataclass(frozen=True, eq=False)
class Selection:
    """Bands, a rectangle and a mask of one cube."""

    cube: Cube
    bands: tuple[int, ...]
    box: Box
    mask: Sliceable | None = None

    @classmethod
    def of(cls, cube: Cube, bands: Bands = None, region: Region = None, mask: ImageLike | None = None) -> Self:
        """Check a user's choice. `mask` is a (row, column) image of the cube's size, above 0 where a pixel counts."""
        mask = None if mask is None else read_image(mask)
        if mask is not None and tuple(mask.shape) != cube.shape[1:]:
            raise InputError(
                f"The mask is {by(mask.shape)}, but {cube.source} is {by(cube.shape[1:])} (rows × "
                "columns). Give a mask of the same size."
            )
        return cls(cube, band_indices(cube, bands), region_box(cube, region), mask)

    @classmethod
    def of_part(cls, cube: Cube, text: str) -> Self:
        """A part of the image that is given as a region, or else as the path of a mask."""
        part = cls.of(cube, region=text) if re.fullmatch(r"[-\d:, ]+", text) else cls.of(cube, mask=text)
        if part.mask is not None and not any((part.mask[box] > 0).any() for box in split_rows(part.box, 1)):
            raise InputError(f"The mask {text} holds no pixel. Use one that is above 0 somewhere.")
        return part

    @property
    def names(self) -> tuple[str, ...]:
        """The chosen bands' names."""
        return tuple(self.cube.names[band] for band in self.bands)

    @property
    def size(self) -> int:
        """The number of values that a pass reads."""
        return area(self.box) * self.cube.shape[0]

    def tiles(self, box: Box | None = None) -> Iterator[Tile]:
        """Read the selection, or the part of it in `box`."""
        cube = self.cube
        for part in split_rows(box or self.box, cube.shape[0]):
            yield Tile(
                part,
                read_tile(cube.data, self.bands, part),
                None if cube.flags is None else read_tile(cube.flags, self.bands, part),
                None if self.mask is None else (np.asarray(self.mask[part]) > 0).ravel(),
            )


@dataclass(frozen=True, eq=False)
class ChosenPixels:
    """A region and a mask as the user gave them, to be checked against each cube in turn."""

    region: Region = None
    mask: ImageLike | None = None

    def of(self, cube: Cube, bands: tuple[int, ...] | None = None) -> Selection:
        """That part of a cube, in the bands of these indices or else in all."""
        whole = Selection.of(cube, None, self.region, self.mask)
        return whole if bands is None else replace(whole, bands=bands)
