"""What lies on the simulated stage."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.spectral.spectra import Spectra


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


class Cover(NamedTuple):
    """Where some materials lie.

    Attributes:
        labels: (row, column), the index of the material that covers most of each pixel.
        amounts: (material, row, column) float32 weights where materials mix, or None where every pixel is pure.
        mixed: (row, column), true where no material clearly owns the pixel, or None where every pixel is pure.
    """

    labels: NDArray[np.integer]
    amounts: NDArray[np.float32] | None = None
    mixed: NDArray[np.bool_] | None = None


@dataclass(frozen=True, eq=False)
class Painted(Scene):
    """A scene of a few materials.

    Attributes:
        materials: The spectrum and name of each.
        cover: Gives where they lie. A large scene is slow to paint, and references never look at it.
    """

    materials: Spectra
    cover: Callable[[], Cover]

    @property
    def labels(self) -> NDArray[np.integer]:
        """As in `Cover`."""
        return self.cover().labels

    @property
    def amounts(self) -> NDArray[np.float32] | None:
        """As in `Cover`."""
        return self.cover().amounts

    @property
    def mixed(self) -> NDArray[np.bool_] | None:
        """As in `Cover`."""
        return self.cover().mixed

    @property
    def wavelength_nm(self) -> NDArray[np.float64]:
        return self.materials.wavelength_nm

    def weighted(self, weights: NDArray[np.float64]) -> NDArray[np.float32]:
        return self.spread((self.materials.values @ weights).astype(np.float32))

    def spread(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """The (row, column) image of a value for each material."""
        return values[self.labels] if self.amounts is None else np.tensordot(values, self.amounts, 1)

    def mask(self, name: str) -> NDArray[np.bool_]:
        """(row, column), true where this material is the label."""
        return np.asarray(self.labels == self.materials.index(name))
