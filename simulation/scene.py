"""What lies on the simulated stage."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.spectra import Spectra


class Scene(ABC):
    """A reflectance spectrum for each pixel. A scene may be larger than the camera's field, and have heights."""

    height_um: NDArray[np.float32] | None = None

    @property
    @abstractmethod
    def wavelength_nm(self) -> NDArray[np.float64]:
        """The rising grid of its spectra."""

    @abstractmethod
    def weighted(self, weights: NDArray[np.float64]) -> NDArray[np.float32]:
        """The (row, column) image of each pixel's spectrum times `weights`, which has one value a wavelength."""

    def reflectance(self) -> NDArray[np.float32]:
        """The true (wavelength, row, column) spectra."""
        return np.stack([self.weighted(weights) for weights in np.eye(self.wavelength_nm.size)])


@dataclass(frozen=True, eq=False)
class Painted(Scene):
    """A scene of a few materials.

    Attributes:
        materials: The spectrum and name of each.
        labels: (row, column), the index of the material that covers most of each pixel.
        amounts: (material, row, column) float32 weights where materials mix, or None where every pixel is pure.
        mixed: (row, column), true where no material clearly owns the pixel, or None where every pixel is pure.
    """

    materials: Spectra
    labels: NDArray[np.integer]
    amounts: NDArray[np.float32] | None = None
    mixed: NDArray[np.bool_] | None = None

    @property
    def wavelength_nm(self) -> NDArray[np.float64]:
        return self.materials.wavelength_nm

    def weighted(self, weights: NDArray[np.float64]) -> NDArray[np.float32]:
        values = (self.materials.values @ weights).astype(np.float32)
        return values[self.labels] if self.amounts is None else np.tensordot(values, self.amounts, 1)

    def mask(self, name: str) -> NDArray[np.bool_]:
        """(row, column), true where this material is the label."""
        return np.asarray(self.labels == self.materials.index(name))
