"""The y of a regression: an image that is binary, continuous or made of class labels."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.multivariate.selection import Box, Selection, split_rows
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)

Kind = Literal["binary", "classes", "continuous"]

MAX_LEVELS = 32


@dataclass(frozen=True, eq=False)
class Target:
    """An image of y that covers `box` of a cube. `levels` are its values, rising, unless it is continuous."""

    image: Sliceable
    box: Box
    kind: Kind
    levels: tuple[float, ...]

    @classmethod
    def over(cls, image: Sliceable, selection: Selection, kind: Kind, levels: tuple[float, ...]) -> Self:
        """Check y against a cube. It has the size of the image, or of the region."""
        cube, shape = selection.cube, tuple(image.shape)
        region_shape = tuple(part.stop - part.start for part in selection.box)
        if shape not in (cube.shape[1:], region_shape):
            other = "" if region_shape == cube.shape[1:] else f" and the region is {by(region_shape)}"
            raise InputError(
                f"The y image is {by(shape)}, but {cube.source} is {by(cube.shape[1:])}{other} (rows × "
                "columns). Give a y of the cube's size, or a region of y's size."
            )
        whole = (slice(0, shape[0]), slice(0, shape[1]))
        return cls(image, whole if shape == cube.shape[1:] else selection.box, kind, levels)

    def read(self, box: Box) -> NDArray[Any]:
        """(y, pixel) values in a box of the cube: one row, or one of 0 and 1 for each class."""
        own = tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(box, self.box, strict=True))
        values = np.asarray(self.image[own]).reshape(1, -1)
        if self.kind != "classes":
            return values
        members = values == np.array(self.levels, values.dtype)[:, None]
        return np.where(np.isfinite(values), members, np.float32("nan")) if values.dtype.kind == "f" else members


def kind_of(images: Sequence[Sliceable], kind: Kind | None) -> tuple[Kind, tuple[float, ...]]:
    """What some images of y hold, and its levels unless it is continuous.

    By default two values are binary, whole numbers from 0 to 31 are classes, and anything else is continuous.
    """
    for image in images:
        if image.dtype.kind not in "buif":
            raise InputError(f"The y image holds {image.dtype} values, but it needs real numbers.")
        if len(image.shape) != 2:
            raise InputError(f"The y image is {by(image.shape)}, but it needs rows and columns alone.")
    if kind is not None and kind not in get_args(Kind):
        raise InputError(f"There is no kind of y called {kind!r}. {suggest(kind, get_args(Kind))}")
    if kind == "continuous":
        return kind, ()
    each = [_levels(image, (slice(0, image.shape[0]), slice(0, image.shape[1]))) for image in images]
    levels = tuple(sorted(set().union(*each))) if all(each) else ()
    if kind is None:
        like_labels = len(levels) > 2 and all(level in range(MAX_LEVELS) for level in levels)
        labels = like_labels and all(image.dtype.kind != "f" for image in images)
        kind = "classes" if labels else "binary" if len(levels) == 2 else "continuous"
        if labels:
            log.info("Taking y as %d classes. If its values are amounts, give the kind `continuous`.", len(levels))
        elif like_labels:
            log.warning("Taking y as continuous. If its %d values are labels, give the kind `classes`.", len(levels))
    elif not 2 <= len(levels) <= (2 if kind == "binary" else MAX_LEVELS):
        needed = "2" if kind == "binary" else f"2 to {MAX_LEVELS}"
        raise InputError(
            f"A y of the kind {kind!r} has {needed} different values, but this has "
            f"{len(levels) or f'none or more than {MAX_LEVELS}'}. Save masks without smoothing, and not as JPEG."
        )
    return kind, () if kind == "continuous" else levels


def _levels(image: Sliceable, box: Box) -> tuple[float, ...]:
    """The different finite values, or none where there are many."""
    levels = np.empty(0, image.dtype)
    for part in split_rows(box, 16):
        rest, known = np.asarray(image[part]).reshape(-1), levels
        while True:
            new = np.isfinite(rest)
            for level in known:
                new &= rest != level
            if not new.any():
                break
            rest = rest if new.all() else rest[new]
            known = np.unique(rest[:: len(rest) // 500 | 1])
            levels = np.union1d(levels, known)
            if len(levels) > MAX_LEVELS:
                return ()
    return tuple(levels.astype(np.float64).tolist())
