"""What a surface adds to its reflectance: a tile's grain and dirt, and the shading of relief."""

import math

import numpy as np
from numpy.typing import NDArray

from bandrig.simulation.flaws import Flaws

Image = NDArray[np.float32]

PAINTED = 0.08
"""Paint is whatever differs from the ground by this much reflectance."""
TRAP_SHARE = 0.3


def tile_face(shape: tuple[int, int], flaws: Flaws, seed: int, position: int) -> Image:
    """The white tile over its mean, where it has been laid for the `position`th time."""
    face, rng = np.ones(shape, np.float32), np.random.default_rng([seed, 2, position])
    if flaws.tile_texture:
        face *= np.maximum(1 + flaws.tile_texture * rng.standard_normal(shape, np.float32), 0)
    if smudge := flaws.smudge:
        centre = rng.uniform(0.2, 0.8, 2) if smudge.moves else (0.4, 0.6)
        down, across = ((np.arange(size) / size - at) ** 2 for size, at in zip(shape, centre, strict=True))
        face *= 1 - smudge.darkness * np.exp(-(((down[:, None] + across) * math.pi / smudge.area) ** 4))
    return face


def with_trap(white: Image) -> Image:
    """The tile, with a square hole at its middle that returns no light."""
    rows, columns = (slice(int(n * (1 - TRAP_SHARE) / 2), int(n * (1 + TRAP_SHARE) / 2)) for n in white.shape)
    white[rows, columns] = 0
    return white


def shading(reflectance: Image, relief_px: float, azimuth_deg: float) -> Image:
    """How bright paint that stands `relief_px` proud looks, over flat ground, under a lamp 45° up on one side."""
    from scipy.ndimage import gaussian_filter

    height_px = gaussian_filter(np.where(np.abs(reflectance - np.median(reflectance)) > PAINTED, relief_px, 0.0), 1.0)
    down, right = np.gradient(height_px)
    towards = right * math.cos(math.radians(azimuth_deg)) - down * math.sin(math.radians(azimuth_deg))
    return np.asarray(np.maximum(1 - towards, 0) / np.sqrt(1 + down**2 + right**2), np.float32)
