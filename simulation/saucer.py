"""A curved, glazed saucer, which is wider than a stereoscope's field and deeper than its focus."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.scene import Painted

WIDTH_UM = 26_000.0
DEPTH_UM = 700.0
"""From the middle of the well to the rim."""
MOST_SIDE_PX = 4096
GLINT_REFLECTANCE = 3.0
SOFTNESS_PX = 0.8
"""No lens draws an edge within one pixel, and a picture that it did could not be moved by a part of one."""
GLINTS = ((0.07, -0.05, 0.004), (-0.2, 0.13, 0.006), (0.27, 0.17, 0.005))
"""Where the lamp is mirrored, right and down from the middle, and how wide, in shares of the saucer's width."""


@dataclass(frozen=True, eq=False)
class Saucer(Painted):
    """Paint under a glaze, which `speckle` multiplies and in which the lamp is `mirrored`."""

    speckle: NDArray[np.float32]
    mirrored: NDArray[np.float32]
    height_um: NDArray[np.float32] = field(kw_only=True)

    def spread(self, values: NDArray[np.float32], lamp: float = 0.0) -> NDArray[np.float32]:
        return _blurred(super().spread(values) * self.speckle + np.float32(lamp) * self.mirrored, SOFTNESS_PX)

    def weighted(self, weights: NDArray[np.float64]) -> NDArray[np.float32]:
        return self.spread((self.materials.values @ weights).astype(np.float32), weights.sum())


def saucer(pixel_size_um: float, seed: int = 0) -> Saucer:
    """`chinaware` with a speckled glaze, on a shallow bowl whose well has a low boss. The well is at height 0."""
    side = min(2 * math.ceil(WIDTH_UM / pixel_size_um / 2), MOST_SIDE_PX)
    paint = chinaware(side, side, seed, ruled=False)
    down, right = ((each - (side - 1) / 2).astype(np.float32) / side for each in np.ogrid[:side, :side])
    radius = 2 * np.hypot(down, right)
    wall = (radius - 0.15).clip(0, 0.85) / 0.85
    height_um = DEPTH_UM * wall**2 * (3 - 2 * wall) + 120 * np.exp(-np.square(radius / 0.12))
    speckle = _blurred(np.random.default_rng([seed, 5]).standard_normal((side, side), np.float32), 1.0)
    spots = (np.exp(-((right - x) ** 2 + (down - y) ** 2) / (2 * width**2)) for x, y, width in GLINTS)
    mirrored = np.asarray(GLINT_REFLECTANCE * sum(spots))
    return Saucer(paint.materials, paint.cover, 1 + np.float32(0.06) * speckle, mirrored, height_um=height_um)


def _blurred(image: NDArray[np.float32], sigma_px: float) -> NDArray[np.float32]:
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(image, sigma_px), np.float32)
