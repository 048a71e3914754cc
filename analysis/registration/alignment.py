"""The shift and scale between two bands."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from bandrig.analysis.errors import InputError


@dataclass(frozen=True)
class Alignment:
    """A feature at p in the reference lies at `centre + scale * (p - centre) + shift_px` in the band.

    Positions are (row, column) in pixels, and the centre of n pixels is (n - 1) / 2. The default is no displacement.
    """

    shift_px: tuple[float, float] = (0.0, 0.0)
    scale: float = 1.0

    def __post_init__(self) -> None:
        rows, columns = map(float, self.shift_px)
        if not (math.isfinite(rows + columns + self.scale) and self.scale > 0):
            raise InputError(f"An alignment needs a finite shift and a scale above zero, not {self}.")
        object.__setattr__(self, "shift_px", (rows, columns))
        object.__setattr__(self, "scale", float(self.scale))

    def worst_px(self, shape: Sequence[int]) -> float:
        """The largest displacement anywhere in a frame of (rows, columns). It is always at a corner."""
        pairs = zip(self.shift_px, shape, strict=True)
        return math.hypot(*(abs(shift) + abs(self.scale - 1) * (size - 1) / 2 for shift, size in pairs))

    def then(self, other: "Alignment") -> "Alignment":
        """Given this from band A to B and `other` from B to C, the alignment from A to C."""
        rows, columns = (other.scale * own + more for own, more in zip(self.shift_px, other.shift_px, strict=True))
        return Alignment((rows, columns), self.scale * other.scale)

    def inverse(self) -> "Alignment":
        """The alignment with reference and band exchanged."""
        return Alignment((-self.shift_px[0] / self.scale, -self.shift_px[1] / self.scale), 1 / self.scale)
