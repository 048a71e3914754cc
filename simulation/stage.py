"""What the simulated camera is pointed at: the object, the white tile or the registration target."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.spectra import Spectra, interpolation_matrix
from bandrig.simulation.flaws import Flaws
from bandrig.simulation.scene import Scene

Image = NDArray[np.float32]

GLARE_REFLECTANCE = 3.0
GLARE_SPOTS = 12


@dataclass(frozen=True, eq=False)
class Stage:
    """The things that can lie under the lens.

    Attributes:
        white: The true spectrum of the white tile.
        patch: The (rows, columns) of a piece of that tile which stays in the frame, or None.
    """

    scene: Scene
    shape: tuple[int, int]
    wavelength_nm: NDArray[np.float64]
    white: Spectra
    patch: tuple[slice, slice] | None = None
    seed: int = 0

    @cached_property
    def _target(self) -> Scene:
        from bandrig.simulation.targets import registration_target

        return registration_target(*self.shape)

    def image(self, shown: str, response: NDArray[np.float64], flaws: Flaws, tile_position: int = 1) -> Image:
        """Σ reflectance × `response` for each pixel of the `object`, `white` or `target`."""
        white = float(self.white.values[0] @ self._weights(self.white.wavelength_nm, response))
        if shown == "white":
            image = np.full(self.shape, white, np.float32)
            if flaws.tile_texture:
                grain = np.random.default_rng([self.seed, 2, tile_position]).standard_normal(self.shape, np.float32)
                image *= np.maximum(1 + flaws.tile_texture * grain, 0)
        else:
            scene = self.scene if shown == "object" else self._target
            image = scene.weighted(self._weights(scene.wavelength_nm, response))
            if flaws.glare and shown == "object":
                image += float(response.sum()) * self._glare(flaws.glare)
        if self.patch:
            image[self.patch] = white
        return image

    def _weights(self, grid_nm: NDArray[np.float64], response: NDArray[np.float64]) -> NDArray[np.float64]:
        return response @ interpolation_matrix(grid_nm, self.wavelength_nm)

    def _glare(self, area_share: float) -> Image:
        """Round highlights that are brighter than a white over about this share of the field."""
        rows, columns = self.shape
        sigma_px = np.sqrt(area_share * rows * columns / (GLARE_SPOTS * 2 * np.pi * np.log(GLARE_REFLECTANCE)))
        centres = np.random.default_rng([self.seed, 3]).uniform(0.15, 0.95, (2, GLARE_SPOTS, 1))
        down, across = (
            np.exp(-0.5 * ((np.arange(size) - np.round(centre * size)) / sigma_px) ** 2)
            for size, centre in zip(self.shape, centres, strict=True)
        )
        return np.asarray(GLARE_REFLECTANCE * down.T @ across, np.float32)


def through_lens(image: Image, flaws: Flaws, band: str | None, bumped_px: tuple[float, float], seed: int) -> Image:
    """The image as it reaches the pixels of this band: moved, scaled, blurred and shaded."""
    own_px = flaws.shift_px.get(band or "", (0.0, 0.0))
    shift_px = (own_px[0] + bumped_px[0], own_px[1] + bumped_px[1])
    scale = flaws.scale.get(band or "", 1.0)
    if any(shift_px) or scale != 1:
        from bandrig.analysis.registration import Alignment, displace

        image = np.maximum(displace(image, Alignment(shift_px, scale)), 0)
    if sigma_px := flaws.defocus_px.get(band or ""):
        from scipy.ndimage import gaussian_filter

        image = gaussian_filter(image, sigma_px)
    if flaws.vignetting:
        down, across = ((np.arange(size, dtype=np.float32) - (size - 1) / 2) ** 2 for size in image.shape)
        image = image * (1 - flaws.vignetting * (down[:, None] + across) / max(float(down[0] + across[0]), 1))
    if flaws.gain_pattern:
        grain = np.random.default_rng([seed, 4]).standard_normal(image.shape, np.float32)
        image = image * np.maximum(1 + flaws.gain_pattern * grain, 0)
    return np.ascontiguousarray(image, np.float32)
