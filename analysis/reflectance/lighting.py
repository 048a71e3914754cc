"""Uneven light across a chart, as a smooth surface in each band."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

SURFACES = {"even": 0, "plane": 2, "bowl": 3}
"""How many of the terms x, y and x² + y² each surface has."""

_TRUSTED_REACH = 1.3
"""How far past the outer patches the surface goes on, in halves of their span. Beyond that it is held."""
_LEAST_LIGHT = 0.1


def surface_terms(positions: NDArray[Any], box: NDArray[np.float64], count: int) -> NDArray[Any]:
    """(..., count) terms at (..., 2) positions. x and y run from -1 to 1 across the (low, high) × (x, y) `box`."""
    scaled = (positions - box.mean(axis=0)) / np.maximum((box[1] - box[0]) / 2, 1)
    x, y = np.moveaxis(scaled.clip(-_TRUSTED_REACH, _TRUSTED_REACH), -1, 0)
    return np.stack([x, y, x * x + y * y], axis=-1)[..., :count]


@dataclass(frozen=True, eq=False)
class ChartLighting:
    """reading = light × the reading under the light at the chart's middle + offset.

    Attributes:
        box: (2, 2), the least and the greatest x and y of the patches' centres.
        slopes: (band, term), where light = 1 + slopes · terms.
        offset: (band,), the part of a reading that does not follow the light.
    """

    box: NDArray[np.float64]
    slopes: NDArray[np.float64]
    offset: NDArray[np.float64]

    @property
    def surface(self) -> str:
        """A key of `SURFACES`."""
        return next(name for name, terms in SURFACES.items() if terms == self.slopes.shape[1])

    def light(self, positions: NDArray[Any]) -> NDArray[np.float64]:
        """(..., band) light at (..., 2) positions, as a share of that at the chart's middle."""
        terms = surface_terms(positions, self.box, self.slopes.shape[1])
        return np.asarray(np.maximum(1 + terms @ self.slopes.T, _LEAST_LIGHT))

    def falls(self, positions: NDArray[Any]) -> NDArray[np.float64]:
        """(band,), the share by which the light at the dimmest of these positions is less than at the brightest."""
        levels = self.light(positions)
        return np.asarray(1 - levels.min(axis=0) / levels.max(axis=0))

    def correct(self, readings: NDArray[Any], light: Any) -> NDArray[Any]:
        """(..., band) readings taken under `light`, as they would be at the chart's middle."""
        return np.asarray((readings - self.offset) / light + self.offset)
