"""A canvas that turns brush strokes into the share of each material in each pixel.

Points are complex numbers: the real part runs right and the imaginary part down, in pixels from the top left corner.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFilter

from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.scene import Cover, Painted

Path = NDArray[np.complex128]
Opacity = float | Callable[[tuple[slice, slice]], NDArray[Any]]
"""A number, or a function that gives the opacity of each pixel in a box of rows and columns."""

PURE_SHARE = 0.85
"""A pixel counts as mixed where no material has this much of it."""


def spline(points: ArrayLike, steps: int = 16) -> Path:
    """A smooth curve through the points (Catmull-Rom), with this many steps between two of them."""
    through = np.asarray(points, np.complex128)
    padded = np.r_[2 * through[0] - through[1], through, 2 * through[-1] - through[-2]]
    a, b, c, d = (padded[start : start + through.size - 1, None] for start in range(4))
    t = np.arange(steps) / steps
    curve = b + t * ((c - a) + t * ((2 * a - 5 * b + 4 * c - d) + t * (3 * (b - c) + d - a))) / 2
    return np.append(curve, through[-1])


def normal(path: Path) -> Path:
    """The unit vector to the right of the path at each point."""
    tangent = np.gradient(path)
    return np.asarray(1j * tangent / np.maximum(np.abs(tangent), 1e-12))


def stroke(path: Path, width: float, taper: float = 0.6) -> Path:
    """The outline of a brush stroke, which swells to `width` and lifts at both ends. A `taper` of 0 is a pen."""
    swell = np.abs(np.sin(np.pi * np.linspace(0.02, 0.99, path.size) ** 0.8)) ** taper
    side = normal(path) * swell * width / 2
    return np.concatenate([path + side, (path - side)[::-1]])


def disc(centre: complex, radius: float) -> Path:
    """The outline of a dot."""
    return np.asarray(centre + radius * np.exp(2j * np.pi * np.arange(33) / 32))


@dataclass(frozen=True)
class _Coat:
    material: int
    outlines: Sequence[Path]
    opacity: Opacity
    soften_px: float


class Canvas:
    """Layers of materials over a ground, which is the first material. Later layers cover earlier ones."""

    def __init__(self, rows: int, columns: int, materials: Spectra) -> None:
        self.rows, self.columns, self.materials = rows, columns, materials
        self._layers: list[_Coat] = []
        # Outlines are filled on a finer grid and averaged down. A large picture has less need of it.
        self._fine = int(np.clip(round(2048 / math.sqrt(rows * columns)), 2, 32))

    def paint(self, material: str, outlines: Sequence[Path], opacity: Opacity = 1.0, soften_px: float = 0.0) -> None:
        """Fill the outlines. `soften_px` lets the edge bleed, as a Gaussian's sigma."""
        self._layers.append(_Coat(self.materials.index(material), outlines, opacity, soften_px))

    def mottle(self, rng: np.random.Generator, cells: int, low: float, high: float) -> Opacity:
        """An opacity that wanders between two values (clipped to 0-1), about `cells` times across the picture."""
        cell_px = max(math.sqrt(self.rows * self.columns) / cells, 1.0)
        shape = (int(self.rows / cell_px) + 2, int(self.columns / cell_px) + 2)
        grid = Image.fromarray(rng.uniform(low, high, shape).astype(np.float32))

        def opacity(box: tuple[slice, slice]) -> NDArray[Any]:
            rows, columns = box
            area = (columns.start / cell_px, rows.start / cell_px, columns.stop / cell_px, rows.stop / cell_px)
            size = (columns.stop - columns.start, rows.stop - rows.start)
            smooth = np.asarray(grid.resize(size, Image.Resampling.BICUBIC, area))
            return np.asarray(smooth.clip(max(low, 0), min(high, 1)))

        return opacity

    def _cover(self, layer: _Coat) -> tuple[tuple[slice, slice], NDArray[np.float32]] | None:
        points = np.concatenate(layer.outlines)
        margin = 3 * layer.soften_px + 2
        top, left = (max(int(along.min() - margin), 0) for along in (points.imag, points.real))
        bottom = min(int(points.imag.max() + margin), self.rows)
        right = min(int(points.real.max() + margin), self.columns)
        if bottom <= top or right <= left:
            return None
        fine = 1 if layer.soften_px > 2 else self._fine
        image = Image.new("L", ((right - left) * fine, (bottom - top) * fine))
        draw = ImageDraw.Draw(image)
        for outline in layer.outlines:
            draw.polygon(((outline - complex(left, top)) * fine).view(np.float64).tolist(), fill=255)
        image = image.reduce(fine)
        if layer.soften_px:
            image = image.filter(ImageFilter.GaussianBlur(layer.soften_px))
        box = (slice(top, bottom), slice(left, right))
        cover = np.asarray(image) / np.float32(255)
        cover *= layer.opacity(box) if callable(layer.opacity) else layer.opacity
        return box, cover

    def finish(self) -> Painted:
        """The scene. Each pixel's shares add up to 1."""
        return Painted(self.materials, cache(self._painted))

    def _painted(self) -> Cover:
        amounts = np.zeros((len(self.materials), self.rows, self.columns), np.float32)
        # Going from the top layer down, each layer touches only its own material and the share still uncovered.
        uncovered = np.ones(amounts.shape[1:], np.float32)
        for layer in reversed(self._layers):
            if found := self._cover(layer):
                box, cover = found
                cover *= uncovered[box]
                amounts[layer.material][box] += cover
                uncovered[box] -= cover
        amounts[0] += uncovered
        labels, most = np.zeros(uncovered.shape, np.uint8), amounts[0].copy()
        for index in range(1, len(amounts)):
            np.putmask(labels, amounts[index] > most, index)
            np.maximum(most, amounts[index], out=most)
        for shared in (labels, amounts):
            shared.setflags(write=False)
        return Cover(labels, amounts, most < PURE_SHARE)
