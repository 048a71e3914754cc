"""How a second picture of an object lies against the first, and how to bring it onto the first's grid."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from bandrig.analysis.comparison.patches import by_patches
from bandrig.analysis.comparison.search import RoughPlace, search
from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag
from bandrig.analysis.registration import Alignment, align, align_flags, measure_alignment

Plane = NDArray[np.float32]

_GUIDE_BANDS = 6
_MOST_ROUNDS = 3
_CLOSE_PX = 1.0
_ROUGH_SHARE = 0.008
"""What the search alone may be off by, as a share of the picture's side."""


@dataclass(frozen=True)
class Placing:
    """The second picture, after `quarter_turns` anticlockwise, lies by `alignment` from centre to centre.

    Attributes:
        shape: The rows and columns of the first picture.
        uncertainty_px: A bound on the error that is left anywhere, in the first's pixels.
        blur_px: The sigma of the Gaussian that makes the first as blurred as the second, once that is laid on it. It
            is negative where the second is the sharper, and 0 where no difference is evident.
    """

    shape: tuple[int, ...]
    alignment: Alignment = Alignment()  # noqa: RUF009 - it is frozen
    quarter_turns: int = 0
    uncertainty_px: float = 0.0
    blur_px: float = 0.0

    @property
    def turn_deg(self) -> float:
        """How far the object was turned anticlockwise, from -180 to 180."""
        return math.remainder(self.alignment.rotation_deg - 90 * self.quarter_turns, 360)

    @property
    def zoom(self) -> float:
        """How many times larger the object is in the second picture."""
        return self.alignment.scale

    @property
    def shift_px(self) -> complex:
        """Where the first's centre lies from the second's: to the right, and as the imaginary part down."""
        return complex(*self.alignment.shift_px[::-1]) * 1j**self.quarter_turns

    def __str__(self) -> str:
        if self.alignment == Alignment() and not self.quarter_turns:
            return "It had not moved"
        side = "clockwise" if self.turn_deg < 0 else "anticlockwise"
        return (
            f"It was turned {abs(self.turn_deg):.2f}° {side}, shifted by {abs(self.shift_px):.1f} px and "
            f"{self.zoom:.4f} times as large, and is aligned within {self.uncertainty_px:.2g} px"
        )

    def lay(self, image: NDArray[Any]) -> Plane:
        """A (row, column) image of the second's on the first's grid. What it does not reach has its edge's values."""
        image = np.asarray(image, np.float32)
        if self.zoom > 1.1:
            # The first's larger pixels averaged this detail, so it must not be merely sampled.
            image = gaussian_filter(image, 0.35 * math.sqrt(self.zoom**2 - 1))
        canvas, alignment = self._on_canvas(image, mode="edge")
        return self._cropped(canvas if alignment == Alignment() else align(canvas, alignment)[0])

    def lay_nearest(self, image: NDArray[Any]) -> Plane:
        """The same from the nearest pixels, without the lens terms. That is far quicker, and enough for noise."""
        image = np.ascontiguousarray(np.rot90(image, self.quarter_turns), np.float32)
        half = np.array(self.shape) / 2
        corners = np.array([[0, 0], [0, 2], [2, 0]]) * half - half
        origin, right, below = corners + self.alignment.displacement_px(corners) + np.array(image.shape) / 2
        matrix = np.column_stack([(right - origin) / self.shape[1], (below - origin) / self.shape[0], origin])[::-1]
        size = self.shape[1], self.shape[0]
        return np.asarray(Image.fromarray(image).transform(size, Image.Transform.AFFINE, matrix.ravel().tolist()))

    def lay_flags(self, flags: NDArray[Any]) -> NDArray[np.uint8]:
        """The second's flags on the first's grid, with `EDGE` where it does not reach."""
        if self.alignment == Alignment() and np.rot90(flags, self.quarter_turns).shape == self.shape:
            return np.array(np.rot90(flags, self.quarter_turns), np.uint8)
        # Whatever lies outside takes the rim's flags.
        rimmed = np.pad(np.asarray(flags, np.uint8), 1, constant_values=Flag.EDGE)
        return self._cropped(align_flags(*self._on_canvas(rimmed, constant_values=Flag.EDGE)))

    def _on_canvas(self, image: NDArray[Any], **padding: Any) -> tuple[NDArray[Any], Alignment]:
        """The image padded to hold both frames, since `align` keeps a size, and the alignment about that centre."""
        image = np.rot90(image, self.quarter_turns)
        first_spare, second_spare = np.maximum(self.shape, image.shape) - np.array([self.shape, image.shape])
        into, back = Alignment(tuple(first_spare / 2)), Alignment(tuple(-second_spare / 2))
        return np.pad(image, [(0, more) for more in second_spare], **padding), into.then(self.alignment).then(back)

    def _cropped(self, canvas: NDArray[Any]) -> NDArray[Any]:
        return canvas[: self.shape[0], : self.shape[1]]


def guide(cube: Cube, bands: Sequence[int]) -> Plane:
    """One picture to align on: the mean of a few bands, the plain ones if there are any. Glare is NaN."""
    bands = [band for band in bands if band in cube.plain_bands] or bands
    total, spoilt = np.zeros(cube.shape[1:], np.float32), np.uint8(Flag.CLIPPED | Flag.GLARE | Flag.EDGE)
    chosen = {bands[round(at)] for at in np.linspace(0, len(bands) - 1, _GUIDE_BANDS)}
    for band in chosen:
        values = np.asarray(cube.data[band], np.float32)
        if cube.flags is not None:
            values = np.where(np.asarray(cube.flags[band]) & spoilt, np.float32(np.nan), values)
        # A band that is largely lost would leave nothing of the others.
        total += values if np.isfinite(values).mean() > 0.7 or len(chosen) == 1 else 0
    return np.asarray(total / len(chosen), np.float32)


def place(first: Plane, second: Plane, stated_zoom: float | None = None, same_band: bool = True) -> Placing | None:
    """Measure how the second picture lies, or return None where the two do not show the same thing.

    `stated_zoom` is what their pixel sizes imply. It is tried first, and not relied on.
    """
    zooms = [*([stated_zoom] if stated_zoom else []), math.sqrt(second.size / first.size), 1.0]
    if min(*first.shape, *second.shape) < 16 or (rough := search(first, second, zooms, same_band)) is None:
        return None
    placing = _rough_placing(rough, first.shape, second.shape)
    for _ in range(_MOST_ROUNDS):
        reached = placing.lay_flags(np.zeros(second.shape, np.uint8)) == 0
        box = _box(reached & np.isfinite(first))
        laid = np.where(reached, placing.lay(second), np.float32(np.nan))[box]
        if (found := measure_alignment(first[box], laid)) and found.uncertainty_px < _CLOSE_PX:
            left, error_px, blur_px = found.alignment, found.uncertainty_px, found.least_blur_px and found.blur_px
        elif loose := by_patches(first[box], laid):
            (left, error_px), blur_px = loose, 0.0
        else:
            break
        moved_px = left.worst_px(laid.shape)
        if placing.alignment == Alignment() and moved_px <= min(error_px, 0.05):
            # Resampling would cost more than it mends.
            return replace(placing, uncertainty_px=moved_px + error_px, blur_px=blur_px or 0.0)
        down, right = ((part.start + part.stop - size) / 2 for part, size in zip(box, first.shape, strict=True))
        left = Alignment((-down, -right)).then(left).then(Alignment((down, right)))
        placing = replace(
            placing, alignment=left.then(placing.alignment), uncertainty_px=error_px, blur_px=blur_px or 0.0
        )
        if moved_px < _CLOSE_PX:
            break
    return placing


def _rough_placing(rough: RoughPlace, shape: tuple[int, ...], second_shape: tuple[int, ...]) -> Placing:
    turns = round(cmath.phase(rough.factor) / (math.pi / 2)) % 4
    factor, shift = rough.factor * (-1j) ** turns, rough.shift * (-1j) ** turns
    alignment = Alignment((shift.imag, shift.real), abs(factor), -math.degrees(cmath.phase(factor)))
    error_px = _ROUGH_SHARE * max(shape)
    if shape == second_shape and alignment.worst_px(shape) < error_px / 2:
        alignment = Alignment()
    return Placing(shape, alignment, turns, error_px)


def _box(mask: NDArray[np.bool_]) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(mask.any(axis=axis)) if mask.any() else [0] for axis in (1, 0))
    return slice(int(rows[0]), int(rows[-1]) + 1), slice(int(columns[0]), int(columns[-1]) + 1)
