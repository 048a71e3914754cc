"""The displacement between two bands, over the whole frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError

Array = NDArray[np.float64]

TERMS = 9
SHIFT, SCALE, ROTATION, RADIAL, STRETCH, DECENTRING = (0, 1), (2,), (3,), (4,), (5, 6), (7, 8)


def patterns(points: Array) -> Array:
    """(point, 2, term): how each term moves each (row, column) point, given from the centre in units of a radius."""
    y, x = points.T
    one, nil, square = np.ones_like(y), np.zeros_like(y), y * y + x * x
    down = [one, nil, y, -x, square * y, y, x, square + 2 * y * y, 2 * x * y]
    right = [nil, one, x, y, square * x, -x, y, 2 * x * y, square + 2 * x * x]
    return np.array([down, right]).transpose(2, 0, 1)


def half_diagonal_px(shape: Sequence[int]) -> float:
    """From the frame's centre to its corner pixel."""
    return math.hypot(shape[0] - 1, shape[1] - 1) / 2


def frame_points(shape: Sequence[int], count: int = 5) -> Array:
    """A (count², 2) grid of pixels from the centre, which takes in the frame's corners."""
    return np.asarray((np.indices((count, count)).reshape(2, -1).T / (count - 1) - 0.5) * (np.array(shape) - 1))


_SAMPLES = frame_points((2, 2), 7) * math.sqrt(2)
_FITTER = np.linalg.pinv(patterns(_SAMPLES).reshape(-1, TERMS))


@dataclass(frozen=True)
class Alignment:
    """A feature at p in the reference lies at `centre + scale * (p - centre) + shift_px` in the band, plus the rest.

    Positions are (row, column) in pixels, and the centre of n pixels is (n - 1) / 2. The default is no displacement.

    Attributes:
        rotation_deg: Anticlockwise, as the picture is shown.
        radial_px: Lateral colour of third order: the outward displacement at `radius_px`, which grows as the cube.
        stretch: The share by which rows spread and columns close up, and the same along the diagonals.
        decentring_px: The terms of second order that `radial_px` has when the lens's axis misses the frame's centre.
        radius_px: The distance from the centre at which the two lens terms are stated, usually that of the corners.
    """

    shift_px: tuple[float, float] = (0.0, 0.0)
    scale: float = 1.0
    rotation_deg: float = 0.0
    radial_px: float = 0.0
    stretch: tuple[float, float] = (0.0, 0.0)
    decentring_px: tuple[float, float] = (0.0, 0.0)
    radius_px: float = 0.0

    def __post_init__(self) -> None:
        for name in ("shift_px", "stretch", "decentring_px"):
            first, second = map(float, getattr(self, name))
            object.__setattr__(self, name, (first, second))
        for name in ("scale", "rotation_deg", "radial_px", "radius_px"):
            object.__setattr__(self, name, float(getattr(self, name)))
        if not (np.isfinite(np.hstack(list(vars(self).values()))).all() and self.scale > 0):
            raise InputError(f"An alignment needs a finite shift and a scale above zero, not {self}.")
        if not (self.radial_px or any(self.decentring_px)):
            object.__setattr__(self, "radius_px", 0.0)
        elif self.radius_px <= 0:
            raise InputError("An alignment with radial_px or decentring_px needs the radius_px at which they hold.")

    @classmethod
    def of_terms(cls, terms: Array, radius_px: float) -> "Alignment":
        """The alignment in which each of the `patterns` has this many pixels at this radius."""
        # Rounding errors must not pass for a rotation, which is slower to resample.
        down, right, growth, turn, radial, stretch, shear, *decentring = np.where(np.abs(terms) < 1e-9, 0.0, terms)
        return cls(
            (down, right),
            math.hypot(1 + growth / radius_px, turn / radius_px),
            math.degrees(math.atan2(turn, radius_px + growth)),
            radial,
            (stretch / radius_px, shear / radius_px),
            (decentring[0], decentring[1]),
            radius_px,
        )

    def terms(self, radius_px: float) -> Array:
        """The pixels of each of the `patterns` at this radius."""
        angle, ratio = math.radians(self.rotation_deg), radius_px / (self.radius_px or radius_px)
        linear = np.array([self.scale * math.cos(angle) - 1, self.scale * math.sin(angle), *self.stretch]) * radius_px
        decentring = np.array(self.decentring_px) * ratio**2
        return np.array([*self.shift_px, *linear[:2], self.radial_px * ratio**3, *linear[2:], *decentring])

    @property
    def separable(self) -> bool:
        """Whether it is only a shift and a scale, which move rows and columns apart from each other."""
        return self == Alignment(self.shift_px, self.scale)

    def displacement_px(self, points_px: Array) -> Array:
        """How far each of these (point, 2) pixels of the reference, given from the frame's centre, is displaced."""
        radius_px = self.radius_px or 1.0
        return patterns(points_px / radius_px) @ self.terms(radius_px)

    def worst_px(self, shape: Sequence[int]) -> float:
        """The largest displacement anywhere in a frame of (rows, columns)."""
        return float(np.linalg.norm(self.displacement_px(frame_points(shape, 9)), axis=1).max())

    def then(self, other: "Alignment") -> "Alignment":
        """Given this from band A to B and `other` from B to C, the alignment from A to C.

        It is exact without lens terms. With them it is the nearest alignment, as is the `inverse`.
        """
        if Alignment() in (self, other):
            return other if self == Alignment() else self
        radius_px = max(self.radius_px, other.radius_px) or 1.0
        first = self.displacement_px(_SAMPLES * radius_px)
        both = first + other.displacement_px(_SAMPLES * radius_px + first)
        return Alignment.of_terms(_FITTER @ both.ravel(), radius_px)

    def inverse(self) -> "Alignment":
        """The alignment with reference and band exchanged."""
        radius_px = self.radius_px or 1.0
        points, linear = _SAMPLES * radius_px, patterns(np.eye(2))[..., 2:7] @ (self.terms(1.0)[2:7] * [1, 1, 0, 1, 1])
        undo, back = np.linalg.inv(np.eye(2) + linear), np.zeros_like(_SAMPLES)
        for _ in range(6 if self.radius_px else 1):
            back -= (back + self.displacement_px(points + back)) @ undo
        return Alignment.of_terms(_FITTER @ back.ravel(), radius_px)
