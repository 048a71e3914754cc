"""What the user chooses where a file leaves it open, and which axis of a bare array holds the bands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.wording import by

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
    """The options of `open_cube` that a reader needs. `bands` is the number of wavelengths that the user gave."""

    bands: int | None = None
    variable: str | None = None
    band_axis: BandAxis | None = None
    time: int | None = None
    z: int | None = None
    position: int | None = None
    band_files: str | None = None

    def unused_by(self, kind: str) -> list[str]:
        """The options given that mean nothing to a format."""
        given = [key for key in _USED_BY if getattr(self, key) is not None]
        return [f"--{key.replace('_', '-')}" for key in given if kind not in _USED_BY[key]]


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
        return (1, *shape), "brc"
    axis = PLACES.index(choice.band_axis) if choice.band_axis in PLACES else evident_band_axis(shape, choice.bands)
    if axis is None:
        raise InputError(
            f"{what} has the shape {by(shape)}, and does not say which axis holds the bands. "
            "Give --band-axis first, middle or last, or give --wavelengths."
        )
    return (shape[axis], *shape[:axis], *shape[axis + 1 :]), ("brc", "rbc", "rcb")[axis]
