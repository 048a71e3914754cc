"""What the user chooses where a file leaves it open, and which axis of a bare array holds the bands."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.reading import refuse_unused
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)

BandAxis = Literal["first", "middle", "last", "c", "z", "t"]
PLACES: tuple[BandAxis, ...] = ("first", "middle", "last")
FEW_BANDS = 64

_STACKS = ("TIFF", "folder")
_USED_BY = {
    "variable": ("MAT",),
    "band_axis": ("MAT", "NumPy", *_STACKS),
    "time": _STACKS,
    "z": _STACKS,
    "position": _STACKS,
    "band_files": ("folder",),
}


@dataclass(frozen=True)
class Choice:
    """The options of `open_cube` that a reader needs. `bands` is the number of wavelengths that the user gave.

    `counts` says that the values are raw, whatever scale a header gives them.
    """

    bands: int | None = None
    variable: str | None = None
    band_axis: BandAxis | None = None
    time: int | None = None
    z: int | None = None
    position: int | None = None
    band_files: str | None = None
    counts: bool = False

    def refuse_unused(self, kind: str, source: object) -> None:
        """Refuse the options given that mean nothing to a format."""
        unused = {key: getattr(self, key) for key in _USED_BY if kind not in _USED_BY[key]}
        refuse_unused(f"{source} has no such choice to make.", **unused)

    def place(self, source: object) -> int | None:
        """The band axis that was given for a bare array, as NumPy counts."""
        if self.band_axis in PLACES:
            return PLACES.index(self.band_axis)
        refuse_unused(f"{source} has no named axes, only a first, a middle and a last.", band_axis=self.band_axis)
        return None


@dataclass(frozen=True)
class Variable:
    """An array of real numbers or of text in a MAT file of any version, with MATLAB's shape.

    `open(shape, order)` gives it as a (band, row, column) `shape`, where `order` names its axes, the slowest first.
    """

    shape: tuple[int, ...]
    is_text: bool
    open: Callable[[tuple[int, ...], str], LazyArray]


def named_axis(axis: BandAxis | int | None) -> BandAxis | None:
    """An axis by its name, where it was given as NumPy counts."""
    if isinstance(axis, int) and -3 <= axis < 3:
        return PLACES[axis]
    if isinstance(axis, int) or axis not in (None, *get_args(BandAxis)):
        raise InputError(f"There is no band axis {axis!r}. {suggest(str(axis), get_args(BandAxis))}")
    return axis


def evident_band_axis(shape: Sequence[int], bands: int | None) -> int | None:
    """The one axis of three that can hold the bands, or None. The shortest need not: 31 x 43 x 580 is a real cube."""
    fitting = [axis for axis in range(3) if shape[axis] == bands]
    if len(fitting) == 1:
        return fitting[0]
    for axis in (0, 2):
        shorter, longer = sorted(shape[other] for other in range(3) if other != axis)
        few = shape[axis] <= FEW_BANDS and 3 * shape[axis] <= shorter
        if (few or (shorter == longer and 2 * shape[axis] <= shorter)) and (axis in fitting or not fitting):
            return axis
    return None


def chosen_band_axis(shape: Sequence[int], choice: Choice, what: object) -> int | None:
    """The band axis that the user gave, or else the evident one, announced unless it is the first. Else None."""
    if (axis := choice.place(what)) is not None:
        return axis
    if (axis := evident_band_axis(shape, choice.bands)) and shape[axis] != choice.bands:
        log.info("%s is %s, and its %s axis is taken for the bands.", what, by(shape), PLACES[axis])
    return axis


def cube_shape(shape: Sequence[int], what: str) -> tuple[int, ...]:
    """An array's shape without the axes of length 1 that take it past three."""
    kept = list(shape)
    while len(kept) > 3 and 1 in kept:
        kept.remove(1)
    if len(kept) not in (2, 3) or min(kept) < 1:
        raise InputError(f"{what} has the shape ({by(shape)}), but a cube needs 3 axes, or 2 for one band.")
    return tuple(kept)


def arrangement(shape: Sequence[int], choice: Choice, what: str) -> tuple[tuple[int, ...], str]:
    """A bare array's (bands, rows, columns), and the letters b, r and c in the order of its own axes."""
    shape = cube_shape(shape, what)
    if len(shape) == 2:
        refuse_unused(f"{what} has two axes, so it is one band.", band_axis=choice.band_axis)
        return (1, *shape), "brc"
    axis = chosen_band_axis(shape, choice, what)
    if axis is None:
        countable = len(set(shape)) > 1 and not choice.bands
        raise InputError(
            f"{what} has the shape {by(shape)}, and does not say which axis holds the bands. "
            f"Give --band-axis first, middle or last{', or give --wavelengths' * countable}."
        )
    return (shape[axis], *shape[:axis], *shape[axis + 1 :]), ("brc", "rbc", "rcb")[axis]
