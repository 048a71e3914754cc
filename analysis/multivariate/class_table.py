"""The classes of one image, however they were found: their pixels, areas, mean spectra and objects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from imagecodecs import zstd_decode, zstd_encode
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.objects import Objects, find_objects
from bandrig.analysis.multivariate.selection import Box, Tile
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.multivariate.univariate import BandStatistics, describe_tile, merged_statistics

Mask = NDArray[np.bool_]

_STRIP_PIXELS = 1 << 18


@dataclass(frozen=True, eq=False, repr=False)
class PackedMask:
    """A (row, column) mask as compressed bits, so that many classes of a large image take little memory."""

    strips: tuple[bytes, ...]
    shape: tuple[int, int]

    @property
    def bits(self) -> NDArray[np.uint8]:
        """Its rows, with eight pixels in a byte."""
        return np.frombuffer(b"".join(map(zstd_decode, self.strips)), np.uint8).reshape(self.shape[0], -1)

    def __getitem__(self, rows: slice) -> Mask:
        return np.unpackbits(self.bits[rows], axis=1, count=self.shape[1]).view(bool)

    def in_strips(self, height: int) -> Iterator[Mask]:
        """So many rows at a time, from the top."""
        bits = self.bits
        for top in range(0, len(bits), height):
            yield np.unpackbits(bits[top : top + height], axis=1, count=self.shape[1]).view(bool)


@dataclass(frozen=True, eq=False, repr=False)
class FoundClass(Tabled):
    """One class in one cube.

    Attributes:
        name, label: Its name, and its number in the label image.
        pixels: How many it holds.
        flagged: How many of them are flagged in a band of the model. They are left out of the area and the spectrum.
        shared: How many of them belong to a later class too, whose label they carry.
        area_mm2: None where the cube has no pixel size.
        spectrum: The mean, deviation and range of its pixels in every band of the cube.
    """

    name: str
    label: int
    pixels: int
    flagged: int
    shared: int
    area_mm2: float | None
    spectrum: BandStatistics
    packed: PackedMask

    @property
    def table(self) -> Table:
        return replace(self.spectrum.table, caption=f"{self.name}: {self.pixels:,} pixels, {self.flagged:,} flagged.")


@dataclass(frozen=True, eq=False, repr=False)
class ClassMap(Tabled):
    """The classes of a (rows, columns) image.

    Attributes:
        classes: By name.
        unclassified, overlapping: How many of the pixels that were looked at are in no class, and in several.
        flagged: The pixels that are flagged in a band of the model.
    """

    shape: tuple[int, int]
    classes: dict[str, FoundClass]
    unclassified: int
    overlapping: int
    flagged: PackedMask
    pixel_size_um: float | None

    @property
    def counts(self) -> dict[str, int]:
        """The pixels in each class."""
        return {name: found.pixels for name, found in self.classes.items()}

    def mask(self, name: str, rows: slice = slice(None)) -> Mask:
        """(row, column), true in the class."""
        if name not in self.classes:
            raise InputError(f"There is no class {name!r}. {suggest(name, self.classes)}")
        return self.classes[name].packed[rows]

    @cached_property
    def labels(self) -> NDArray[np.uint8]:
        """(row, column): the label of the last class that holds each pixel, or 0."""
        labels = np.zeros(self.shape, np.uint8)
        for found in self.classes.values():
            for top, inside in zip(self._tops, found.packed.in_strips(self._tops.step), strict=True):
                # Labels rise from class to class, so the last is the highest.
                part = labels[top : top + len(inside)]
                np.maximum(part, inside.view(np.uint8) * np.uint8(found.label), out=part)
        return labels

    @cached_property
    def objects(self) -> dict[str, Objects]:
        """Each class's connected objects."""
        height = self._tops.step

        def of(strips: Iterator[NDArray[Any]], names: Mapping[int, str]) -> dict[str, Objects]:
            return find_objects(zip(strips, self.flagged.in_strips(height), strict=True), names, self.pixel_size_um)

        found = of(
            (self.labels[top : top + height] for top in self._tops),
            {each.label: name for name, each in self.classes.items()},
        )
        for name, each in self.classes.items():
            if each.shared:
                found |= of((strip.view(np.uint8) for strip in each.packed.in_strips(height)), {1: name})
        return found

    @property
    def table(self) -> Table:
        rows = [(name, each.pixels, each.area_mm2, each.flagged, each.shared) for name, each in self.classes.items()]
        header = ("Class", "Pixels", "Area, mm²", "Flagged", "Shared")[: 5 if self.overlapping else 4]
        caption = f"In no class: {self.unclassified:,} pixels."
        if any(each.flagged for each in self.classes.values()):
            caption += " Flagged pixels are left out of the areas."
        if self.overlapping:
            caption += f" {self.overlapping:,} pixels are in several classes, so the areas overlap. Shared counts those"
            caption += " that a later class holds too."
        return Table(caption, header, [row[: len(header)] for row in rows])

    @property
    def _tops(self) -> range:
        return range(0, self.shape[0], max(1, _STRIP_PIXELS // self.shape[1]))


@dataclass(frozen=True, eq=False)
class TileTally:
    """What one tile adds: each class's statistics, every mask's strip (the flags' last), and counts of pixels."""

    described: list[Floats]
    strips: list[bytes]
    counts: NDArray[np.int64]


def _packed(rows: Mask) -> bytes:
    return bytes(zstd_encode(np.packbits(rows, axis=1).tobytes(), level=1))


def tally_tile(tile: Tile, masks: Sequence[Mask], bands: Sequence[int], width: int) -> TileTally:
    """Count flat masks over a tile that holds every band of the cube. `bands` are the model's."""
    rows, columns = tile.box
    line = np.zeros((rows.stop - rows.start, width), bool)
    wanted = np.ones(tile.values.shape[1], bool) if tile.wanted is None else tile.wanted
    spoilt = None if tile.flagged is None or tile.flags is None else np.asarray(tile.flags[list(bands)].any(axis=0))
    flagged = np.zeros_like(wanted) if spoilt is None else spoilt

    def packed(mask: Mask) -> bytes:
        line[:, columns] = mask.reshape(len(line), -1)
        return _packed(line)

    later, several, described, strips, counts = np.zeros_like(wanted), np.zeros_like(wanted), [], [packed(flagged)], []
    for mask in masks[::-1]:
        mask = mask & wanted
        shared = mask & later
        later |= mask
        several |= shared
        inside = replace(tile, wanted=mask & ~flagged, flags=None if spoilt is None else tile.flags)
        described.append(describe_tile(inside, without_flagged=True))
        strips.append(packed(mask))
        counts.append([np.count_nonzero(each) for each in (mask, mask & flagged, shared)])
    whole = [np.count_nonzero(each) for each in (wanted, later, several)]
    return TileTally(described[::-1], strips[::-1], np.array([*counts[::-1], whole], np.int64))


def class_map(cube: Cube, box: Box, names: Mapping[int, str], tallies: Sequence[TileTally]) -> dict[str, Any]:
    """The fields of a `ClassMap`, from the tallies of the tiles that cover `box`, and the names by rising label."""
    _, height, width = cube.shape
    *by_class, (wanted, classified, overlapping) = np.sum([each.counts for each in tallies], axis=0).tolist()
    if not wanted:
        raise InputError(f"The mask is empty: it keeps no pixel of {cube.source}. Use one that is above 0 somewhere.")
    above, below = (_packed(np.zeros((n, width), bool)) for n in (box[0].start, height - box[0].stop))

    def packed(index: int) -> PackedMask:
        return PackedMask((above, *(each.strips[index] for each in tallies), below), (height, width))

    classes = {}
    for index, ((label, name), (pixels, flagged, shared)) in enumerate(zip(names.items(), by_class, strict=True)):
        area_mm2 = cube.pixel_size_um and (pixels - flagged) * (cube.pixel_size_um / 1000) ** 2
        spectrum = merged_statistics(cube.names, [each.described[index] for each in tallies])
        classes[name] = FoundClass(name, label, pixels, flagged, shared, area_mm2, spectrum, packed(index))
    return {
        "shape": (height, width),
        "classes": classes,
        "unclassified": wanted - classified,
        "overlapping": overlapping,
        "flagged": packed(-1),
        "pixel_size_um": cube.pixel_size_um,
    }
