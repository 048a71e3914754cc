"""Named parts of an image: spots that were drawn or typed, or the labels of an image."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.settings import Strict
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.planes import ImageLike, read_image
from bandrig.analysis.multivariate.polygons import contains
from bandrig.analysis.multivariate.recipe import MAX_CLASSES, MAX_CORNERS
from bandrig.analysis.multivariate.selection import Box, Selection, region_box, split_rows
from bandrig.analysis.multivariate.stored import read_stored, write_stored
from bandrig.analysis.multivariate.tables import Table, Tabled
from bandrig.analysis.rendering.areas import class_names
from bandrig.analysis.wording import by

Mask = NDArray[np.bool_]
Corners = Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=MAX_CORNERS)]


class Amendment(Strict):
    """A further polygon, which is added to a spot, keeps only its own part of it, or is taken from it."""

    operation: Literal["union", "intersection", "difference"]
    polygon: Corners


class Spot(Strict):
    """A named part of an image, in one of three ways. x counts columns and y rows, from 0 at the top left.

    Attributes:
        at, radius_px: The pixels within this distance of the pixel at (x, y).
        region: A rectangle, as `--region` takes it.
        polygon: The pixels whose centres lie within these (x, y) corners. A pixel's centre is at x + 0.5, y + 0.5.
        then: What is done to it afterwards.
    """

    name: Annotated[str, Field(min_length=1, max_length=100)]
    at: tuple[float, float] | None = None
    radius_px: Annotated[float, Field(ge=0, le=1e6)] = 3
    region: str | None = None
    polygon: Corners | None = None
    then: tuple[Amendment, ...] = ()

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.at, self.region, self.polygon].count(None) != 2:
            raise ValueError("give exactly one of at, region and polygon.")
        return self

    def outlines(self, cube: Cube) -> list[Floats]:
        """Its own (corner, 2) outline, and then those of `then`."""
        if self.at is not None:
            turn, radius = np.linspace(0, 2 * np.pi, 96, endpoint=False), max(self.radius_px * 1.001, 0.71)
            own = np.add(self.at, 0.5) + radius * np.column_stack([np.cos(turn), np.sin(turn)])
        elif self.region is not None:
            rows, columns = region_box(cube, self.region)
            across, down = (columns.start, columns.stop), (rows.start, rows.stop)
            own = np.array([(across[a], down[b]) for a, b in ((0, 0), (1, 0), (1, 1), (0, 1))], float)
        else:
            own = np.array(self.polygon)
        return [own, *(np.array(each.polygon) for each in self.then)]

    def covers(self, cube: Cube, x: NDArray[Any], y: NDArray[Any]) -> Mask:
        """Which of the points at these (point,) x and y lie in it."""
        inside, *others = (contains(outline, x, y) for outline in self.outlines(cube))
        for each, other in zip(self.then, others, strict=True):
            inside = (
                inside | other if each.operation == "union" else inside & (other ^ (each.operation == "difference"))
            )
        return inside


class _StoredSpots(Strict):
    size_px: tuple[PositiveInt, PositiveInt] | None = None
    spots: Annotated[tuple[Spot, ...], Field(min_length=1)]


@dataclass(frozen=True, repr=False)
class Spots(Tabled):
    """Spots, of which those with one name belong together. `size_px` is their image's (width, height), if known."""

    spots: tuple[Spot, ...] = ()
    size_px: tuple[int, int] | None = None

    @property
    def names(self) -> list[str]:
        """The different names, in order."""
        return list(dict.fromkeys(spot.name for spot in self.spots))

    @property
    def table(self) -> Table:
        return Table("", ("Spot", "Parts"), [(name, sum(s.name == name for s in self.spots)) for name in self.names])

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write them as YAML."""
        spots = [spot.model_dump(mode="json", exclude_defaults=True) for spot in self.spots]
        write_stored(path, "spots", ({"size_px": list(self.size_px)} if self.size_px else {}) | {"spots": spots}, force)

    def require_match(self, cube: Cube) -> None:
        """Refuse a cube of another size than the one that they were drawn on."""
        if self.size_px not in (None, cube.shape[:0:-1]):
            raise InputError(
                f"The spots were drawn on an image of {by(self.size_px or ())} pixels, but {cube.source} is "
                f"{by(cube.shape[:0:-1])} (width × height). Draw them again on this cube."
            )


def load_spots(path: PathLike) -> Spots:
    """Read a file of spots."""
    stored = read_stored(Path(path), "spots", _StoredSpots)
    return Spots(stored.spots, stored.size_px)


Areas = Spots | ImageLike
"""`Spots` or their file, an image of labels or its file, or a folder that `segment` or `classify` wrote."""


@dataclass(frozen=True, eq=False)
class Area:
    """The pixels of one name: those of `box` where the (row, column) `mask` is true."""

    label: int
    name: str
    box: Box
    mask: Mask


@dataclass(frozen=True, eq=False)
class AreaPixels:
    """Some usable pixels of an area: their (band, pixel) `values`, and their flat `places` in its mask."""

    values: Floats
    places: NDArray[np.intp]
    pixels: int
    flagged: int


def areas_of(given: Areas, cube: Cube, names: Sequence[str] = ()) -> Iterator[Area]:
    """Each area in turn, by rising label. `names` are those of an image's labels 1, 2 ..."""
    if isinstance(given, str | os.PathLike) and Path(given).suffix.lower() in (".yaml", ".yml"):
        given = load_spots(given)
    if isinstance(given, Spots):
        if names:
            raise InputError("Spots have names of their own. Leave the names out.")
        return _of_spots(given, cube)
    named = dict(enumerate(names, 1))
    if isinstance(given, str | os.PathLike) and (Path(given) / "labels.png").is_file():
        given, named = Path(given) / "labels.png", named or class_names(Path(given) / "classes.csv")
    return _of_labels(given, cube, named, bool(names))


def _of_spots(spots: Spots, cube: Cube) -> Iterator[Area]:
    spots.require_match(cube)
    for label, name in enumerate(spots.names, 1):
        own = [spot for spot in spots.spots if spot.name == name]
        boxes = [_box_round(np.vstack(spot.outlines(cube)), cube) for spot in own]
        rows, columns = (
            slice(min(s.start for s in side), max(s.stop for s in side)) for side in zip(*boxes, strict=True)
        )
        mask = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
        for spot, box in zip(own, boxes, strict=True):
            for down, across in split_rows(box, 16) if box[1].stop > box[1].start else ():
                y, x = np.mgrid[down, across]
                inside = spot.covers(cube, x.ravel() + 0.5, y.ravel() + 0.5)
                mask[y - rows.start, x - columns.start] |= inside.reshape(x.shape)
        if not mask.any():
            raise InputError(
                f"The spot {name!r} holds no pixel of {cube.source}, whose x runs to {cube.shape[2] - 1} and y to "
                f"{cube.shape[1] - 1}. Move it, or make it larger."
            )
        yield Area(label, name, (rows, columns), mask)


def _box_round(corners: Floats, cube: Cube) -> Box:
    (left, top), (right, bottom) = np.clip([corners.min(axis=0), corners.max(axis=0)], 0, cube.shape[:0:-1]).tolist()
    return slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))


def _of_labels(image: ImageLike, cube: Cube, names: dict[int, str], typed: bool) -> Iterator[Area]:
    plane = read_image(image)
    if tuple(plane.shape) != cube.shape[1:]:
        raise InputError(
            f"The labels are {by(plane.shape)}, but {cube.source} is {by(cube.shape[1:])} (rows × columns). Give an "
            "image of the same size."
        )
    given = np.asarray(plane[:, :])
    given = np.nan_to_num(given, posinf=-1, neginf=-1) if given.dtype.kind == "f" else given
    labels = given.astype(np.uint8, copy=False)
    if labels is not given and not np.array_equal(labels, given):
        raise InputError(f"Labels are whole numbers from 1 to {MAX_CLASSES}, with 0 for none, but these have others.")
    present = np.flatnonzero(np.bincount(labels[labels > 0])).tolist()
    if not present:
        raise InputError("The image of labels is empty: every pixel is 0. Number the classes from 1.")
    if typed and (present[-1] > len(names) or len(set(names.values())) < len(names)):
        raise InputError(f"The labels run to {present[-1]}, so they need as many different names, in their order.")
    for label in present:
        mask = labels == label
        rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
        box = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
        yield Area(label, names.get(label, f"class {label}"), box, mask[box])


def read_area(selection: Selection, area: Area, most: int) -> AreaPixels:
    """Up to about `most` pixels of an area, drawn evenly from those that the selection keeps and that are usable."""
    (rows, columns), mask = area.box, np.zeros_like(area.mask)
    sides = zip(selection.box, area.box, strict=True)
    within = tuple(slice(max(a.start - b.start, 0), max(a.stop - b.start, 0)) for a, b in sides)
    mask[within] = area.mask[within]
    if selection.mask is not None:
        mask &= np.asarray(selection.mask[area.box]) > 0
    pixels, rng, width = int(np.count_nonzero(mask)), np.random.default_rng(0), columns.stop - columns.start
    values, places, flagged = [np.empty((len(selection.bands), 0))], [np.empty(0, np.intp)], 0
    for part in split_rows(area.box, selection.cube.shape[0]):
        if (inside := np.flatnonzero(mask[part[0].start - rows.start : part[0].stop - rows.start])).size:
            (tile,) = selection.tiles(part)
            sound = inside if tile.flagged is None else inside[~tile.flagged[inside]]
            chosen = sound if pixels <= most else sound[rng.random(len(sound)) < most / pixels]
            found = tile.values[:, chosen]
            finite = np.isfinite(found).all(axis=0)
            values.append(found[:, finite])
            places.append(chosen[finite] + (part[0].start - rows.start) * width)
            flagged += len(inside) - len(sound)
    return AreaPixels(np.hstack(values), np.concatenate(places), pixels, flagged)
