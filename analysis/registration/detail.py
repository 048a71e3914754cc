"""Where a band has detail, and which way its edges run. Displacement does harm only there, and only across them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.sampling import SIDE
from bandrig.analysis.registration.alignment import Alignment, Array, frame_points

REGIONS = 8
FAINTEST_SHARE = 0.003
"""A region is blank if a pixel's displacement would change it by less than this share of the band's level, RMS."""


@dataclass(frozen=True, eq=False)
class Detail:
    """The places at which an error is judged.

    Attributes:
        points_px: (point, 2), from the frame's centre.
        across: (point, 2, 2), which keeps of a displacement what runs across the edges there.
    """

    points_px: Array
    across: Array

    @classmethod
    def everywhere(cls, shape: tuple[int, ...]) -> "Detail":
        """The whole frame out to its corners, in every direction."""
        points = frame_points(shape)
        return cls(points, np.broadcast_to(np.eye(2), (len(points), 2, 2)))

    def middle(self) -> "Detail":
        """The same edges, all moved to their mean place."""
        return Detail(self.points_px * 0 + self.points_px.sum(axis=0) / max(len(self.points_px), 1), self.across)

    def worst_px(self, alignment: Alignment) -> float:
        """The largest displacement across an edge."""
        moved = self.across @ alignment.displacement_px(self.points_px)[..., None]
        return float(np.linalg.norm(moved, axis=(1, 2)).max(initial=0))


def detail_of(image: NDArray[Any]) -> Detail:
    """The regions of an image that have detail beyond its noise, by their structure tensors."""
    steps = [max((size - 3) // SIDE, 1) for size in image.shape]
    high, wide = ((size - 3) // step // REGIONS for size, step in zip(image.shape, steps, strict=True))
    if min(high, wide) < 1:
        return Detail.everywhere(image.shape)

    def at(down: int, right: int) -> NDArray[np.float32]:
        return np.asarray(image[down :: steps[0], right :: steps[1]][: high * REGIONS, : wide * REGIONS], np.float32)

    def mean(values: NDArray[np.float32]) -> Array:
        known = np.where(np.isfinite(values), values, 0)
        return np.asarray(known.reshape(REGIONS, high, REGIONS, wide).mean(axis=(1, 3)).ravel(), float)

    with np.errstate(all="ignore"):
        # Each product is of two slopes that share no pixel, so noise and hot pixels add nothing to its mean.
        corner = at(1, 1)
        down, right = (at(2, 1) - at(0, 1)) / 2, (at(1, 2) - at(1, 0)) / 2
        next_down, next_right = (at(2, 2) - at(0, 2)) / 2, (at(2, 2) - at(2, 0)) / 2
        products = down * next_down, down * right, right * next_right
        tensor = np.array([mean(products[term]) for term in (0, 1, 1, 2)]).T.reshape(-1, 2, 2)
        noise = mean(np.square(at(2, 2) - at(2, 1) - at(1, 2) + corner)) / 4
        level = np.abs(mean(corner)).mean()
    chance = 2.5 * np.median(noise) / np.sqrt(high * wide)
    strength, direction = np.linalg.eigh(tensor)
    shown = strength[:, 1] > (FAINTEST_SHARE * level) ** 2 + chance
    # Edges that run one way show a little of the other, from the pixel grid.
    share = ((strength[shown] - chance) / (strength[shown, 1:] - chance) - 0.05).clip(0) / 0.95
    centres = (np.indices((REGIONS, REGIONS)).reshape(2, -1).T + 0.5) / REGIONS - 0.5
    return Detail(centres[shown] * image.shape, np.sqrt(share)[..., None] * direction[shown].transpose(0, 2, 1))
