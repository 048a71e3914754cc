"""What the simulated camera is pointed at: the object, the white tile or the registration target."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.spectral.spectra import Spectra, interpolation_matrix
from bandrig.simulation.flaws import Flaws
from bandrig.simulation.instrument import Positions
from bandrig.simulation.scene import Scene
from bandrig.simulation.surfaces import shading, tile_face, with_trap
from bandrig.simulation.viewing import IN_FOCUS, Viewpoint, part_of, seen_from

Image = NDArray[np.float32]

GLARE_REFLECTANCE = 3.0
GLARE_SPOTS = 12
USUAL_PIXEL_UM = 14.0
DEPTH_PX = 9.0
"""Unless the rig says otherwise, a defocus of this many pixels' widths blurs by one."""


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
    pixel_size_um: float = USUAL_PIXEL_UM
    depth_of_field_um: float = DEPTH_PX * USUAL_PIXEL_UM

    def viewpoint(self, positions: Positions, flaws: Flaws, band: str | None) -> Viewpoint:
        """Where the drives put the field and the focus of a band. The field goes right with x, and down with y."""
        x_um, y_um, focus_um = (positions.get(name) or 0.0 for name in ("x", "y", "focus"))
        field_um = complex(x_um * flaws.stage_scale[0], y_um * flaws.stage_scale[1]) * 1j ** (
            flaws.stage_angle_deg / 90
        )
        down, right = (
            np.array([field_um.imag, field_um.real]) - np.multiply(flaws.slide, focus_um)
        ) / self.pixel_size_um
        return Viewpoint(
            (down, right), focus_um - flaws.focus_offset_um.get(band or "", 0.0), 1 / self.depth_of_field_um
        )

    @cached_property
    def _weighted(self) -> Callable[[tuple[float, ...]], Image]:
        """A large scene is looked at many times in one light."""
        return lru_cache(8 if self.scene.height_um is not None else 1)(lambda each: self.scene.weighted(np.array(each)))

    @cached_property
    def _target(self) -> Scene:
        from bandrig.simulation.targets import registration_target

        return registration_target(*self.shape)

    def image(
        self,
        shown: str,
        response: NDArray[np.float64],
        flaws: Flaws,
        tile_position: int = 1,
        at: Viewpoint = IN_FOCUS,
        shading: Image | float = 1.0,
    ) -> Image:
        """Σ reflectance × `response` for each pixel of the `object`, `white`, `trap` or `target`.

        The scene's `shading` lies on the object, so it goes out of focus with it.
        """
        white = float(self.white.values[0] @ self._weights(self.white.wavelength_nm, response))
        if shown in ("white", "trap"):
            image = white * tile_face(self.shape, flaws, self.seed, tile_position)
            image = with_trap(image) if shown == "trap" else image
        else:
            scene = self.scene if shown == "object" else self._target
            weights = self._weights(scene.wavelength_nm, response)
            whole = self._weighted(tuple(weights)) * shading if shown == "object" else scene.weighted(weights)
            image = seen_from(at, whole, scene.height_um, self.shape)
            if flaws.glare and shown == "object":
                # Highlights stay with the field, but go out of focus with the surface that they lie on.
                height_um = None if scene.height_um is None else part_of(scene.height_um, self.shape, at.centre_px)
                glints = seen_from(replace(at, centre_px=(0.0, 0.0)), self.glare(flaws.glare), height_um, self.shape)
                image += float(response.sum()) * glints
        if self.patch:
            image[self.patch] = white
        return image

    def shading(self, flaws: Flaws, band: str | None) -> Image | float:
        """What the side that a band is lit from does to the whole scene."""
        if band is None or band not in flaws.lit_from_deg:
            return 1.0
        flat = self._weights(self.scene.wavelength_nm, np.full(self.wavelength_nm.size, 1 / self.wavelength_nm.size))
        return shading(self._weighted(tuple(flat)), flaws.relief_px, flaws.lit_from_deg[band])

    def _weights(self, grid_nm: NDArray[np.float64], response: NDArray[np.float64]) -> NDArray[np.float64]:
        return response @ interpolation_matrix(grid_nm, self.wavelength_nm)

    def glare(self, area_share: float) -> Image:
        """Round highlights that are brighter than a white over about this share of the field."""
        rows, columns = self.shape
        sigma_px = np.sqrt(area_share * rows * columns / (GLARE_SPOTS * 2 * np.pi * np.log(GLARE_REFLECTANCE)))
        centres = np.random.default_rng([self.seed, 3]).uniform(0.15, 0.95, (2, GLARE_SPOTS, 1))
        down, across = (
            np.exp(-0.5 * ((np.arange(size) - np.round(centre * size)) / sigma_px) ** 2)
            for size, centre in zip(self.shape, centres, strict=True)
        )
        return np.asarray(GLARE_REFLECTANCE * down.T @ across, np.float32)


def through_lens(
    image: Image, flaws: Flaws, band: str | None, bumped_px: tuple[float, float], seed: int, colour: bool = False
) -> Image:
    """The image as it reaches the pixels of this band: moved, scaled, blurred and shaded."""
    own_px = flaws.shift_px.get(band or "", (0.0, 0.0))
    shift_px = (own_px[0] + bumped_px[0], own_px[1] + bumped_px[1])
    scale = flaws.scale.get(band or "", 1.0)
    if any(shift_px) or scale != 1:
        from bandrig.analysis.registration import Alignment, displace

        image = np.maximum(displace(image, Alignment(shift_px, scale)), 0)
    if radial_px := flaws.radial_px.get(band or ""):
        image = _spread_by_cube(image, radial_px)
    image = blurred(image, math.hypot(flaws.lens_blur_px(colour), flaws.defocus_px.get(band or "", 0.0)))
    if flaws.vignetting:
        down, across = ((np.arange(size, dtype=np.float32) - (size - 1) / 2) ** 2 for size in image.shape)
        image = image * (1 - flaws.vignetting * (down[:, None] + across) / max(float(down[0] + across[0]), 1))
    if flaws.veiling_glare:
        image = (1 - flaws.veiling_glare) * image + flaws.veiling_glare * image.mean()
    if flaws.gain_pattern:
        grain = np.random.default_rng([seed, 4]).standard_normal(image.shape, np.float32)
        image = image * np.maximum(1 + flaws.gain_pattern * grain, 0)
    return np.ascontiguousarray(image, np.float32)


def blurred(image: Image, sigma_px: float) -> Image:
    """By a Gaussian."""
    if not sigma_px:
        return image
    from scipy.ndimage import gaussian_filter

    return np.asarray(gaussian_filter(image, sigma_px))


def _spread_by_cube(image: Image, corner_px: float) -> Image:
    """Lateral colour of third order: each point moves outwards as the cube of its distance from the centre."""
    from scipy.ndimage import map_coordinates

    centre = (np.array(image.shape)[:, None, None] - 1) / 2
    source = seen = (np.indices(image.shape) - centre) / (radius_px := np.linalg.norm(centre))
    for _ in range(3):
        source = seen / (1 + corner_px / radius_px * np.square(source).sum(axis=0))
    return np.asarray(np.maximum(map_coordinates(image, centre + source * radius_px, order=5, mode="nearest"), 0))
