"""The one image-formation model: lamp × common filters × band filter × sensor."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.noise import Noise
from bandrig.analysis.spectral.spectra import interpolation_matrix

SensorKind = Literal["qe", "responsivity"]

BRIGHTNESS_E_PER_MS = 150_000.0
"""Fills a 12-bit pixel in some tens of milliseconds through a 10 nm filter."""
GLOW_PER_NM = 1e-4
"""A luminescence of 1 gives off 1% of the exciting power in each 100 nm. It is such a band's `lamp`."""
MATERIAL_SHARE = 0.01
"""A part of a band's signal that is large enough to tell the user about."""


@dataclass(frozen=True, eq=False)
class Optics:
    """A rig's curves on one fine, even grid that spans the sensor's whole range.

    Attributes:
        wavelength_nm: (wavelength,).
        lamp: (band, wavelength), the share of the lamp's full power in each step of the grid. Rows differ where bands
            use different channels or levels.
        common: (wavelength,), transmittance of the filters that every band passes.
        filters: (band, wavelength), transmittance of each band's own filter.
        sensor: (wavelength,), quantum efficiency or energy responsivity, as `sensor_kind` says.
        names: Name of each band.
        noise: How electrons become counts.
        brightness_e_per_ms: What a pixel would collect from a perfect white, unfiltered, were the sensor perfect.
        frames: How many frames are averaged for each band.
    """

    wavelength_nm: NDArray[np.float64]
    lamp: NDArray[np.float64]
    common: NDArray[np.float64]
    filters: NDArray[np.float64]
    sensor: NDArray[np.float64]
    sensor_kind: SensorKind
    names: tuple[str, ...]
    noise: Noise = field(default_factory=Noise)
    brightness_e_per_ms: float = BRIGHTNESS_E_PER_MS
    frames: int = 16

    @property
    def detection(self) -> NDArray[np.float64]:
        """(wavelength,), electrons a millisecond for each share of lamp power that has passed the band's filter."""
        # A watt carries more photons at longer wavelengths, and quantum efficiency counts photons.
        photons = self.wavelength_nm / 550 if self.sensor_kind == "qe" else 1.0
        return self.brightness_e_per_ms * self.common * self.sensor * photons

    @property
    def response(self) -> NDArray[np.float64]:
        """(band, wavelength), electrons a millisecond from a perfect white, in each step of the grid."""
        return self.lamp * self.filters * self.detection

    @property
    def shape(self) -> NDArray[np.float64]:
        """(band, wavelength), the response with each row scaled to sum to 1. A band with no response stays zero."""
        response = self.response
        return np.asarray(response / np.maximum(response.sum(axis=1, keepdims=True), np.finfo(float).tiny))

    def weights(self, wavelength_nm: NDArray[np.float64]) -> NDArray[np.float64]:
        """The (band, wavelength) matrix that turns a spectrum on this rising grid into band reflectance.

        The spectrum is taken as linear between its points and as level past its ends; see `share_outside`.
        """
        return self.shape @ interpolation_matrix(wavelength_nm, self.wavelength_nm)

    def share_outside(self, low_nm: float, high_nm: float) -> NDArray[np.float64]:
        """(band,), the share of a white's signal that comes from outside this range."""
        outside = (self.wavelength_nm < low_nm) | (self.wavelength_nm > high_nm)
        return np.asarray(self.shape[:, outside].sum(axis=1))

    @property
    def centre_nm(self) -> NDArray[np.float64]:
        """(band,), the centroid of each response."""
        return self.shape @ self.wavelength_nm

    @property
    def fwhm_nm(self) -> NDArray[np.float64]:
        """(band,), how much of the grid each response covers at half its peak or more."""
        shape = self.shape
        step_nm = self.wavelength_nm[1] - self.wavelength_nm[0]
        return np.asarray((shape >= shape.max(axis=1, keepdims=True) / 2).sum(axis=1) * step_nm)
