"""The ways in which a rig departs from its file, or from the day of its calibration."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.spectral.builtin import HALOGEN_K, PLANCK_NM_K
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import interpolation_matrix

FILTER_INDEX = 2.0
"""The effective refractive index of a usual interference filter."""
MOST_TILT_DEG = 45.0


def shift_share(tilt_deg: float) -> float:
    """The share of its wavelength by which an interference filter moves to the blue when light meets it at a tilt."""
    return float(1 - np.sqrt(1 - np.square(np.sin(np.radians(tilt_deg)) / FILTER_INDEX)))


def tilt_deg(share: float) -> float:
    """The inverse of `shift_share`."""
    return float(np.degrees(np.arcsin(min(FILTER_INDEX * np.sqrt(1 - (1 - share) ** 2), 1))))


def moved_weights(optics: Optics, grid: NDArray[np.float64], share: float = 0, mired: float = 0) -> NDArray[np.float64]:
    """`Optics.weights` with every band shifted to the blue by a share, and the lamp reddened by so many mired."""
    shape = optics.shape * np.exp(-PLANCK_NM_K * mired / 1e6 / optics.wavelength_nm)
    shape /= np.maximum(shape.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return np.asarray(shape @ interpolation_matrix(grid, optics.wavelength_nm * (1 - share)))


@dataclass(frozen=True)
class Drift:
    """How far a rig may move between the chart and the object, unseen by either.

    Attributes:
        tilt_deg: The angle at which light meets the filters. It does nothing to a band that has none.
        lamp_k: The change of the lamp, either way, as that of a halogen lamp's temperature.
        flare_percent: Stray light, either way, in percent of a white.
    """

    tilt_deg: float = 10.0
    lamp_k: float = 200.0
    flare_percent: float = 0.5

    def __post_init__(self) -> None:
        if not (0 <= self.tilt_deg <= MOST_TILT_DEG and 0 <= self.lamp_k <= 1500 and 0 <= self.flare_percent <= 10):
            raise InputError(
                f"The tolerances must be from 0 to {MOST_TILT_DEG:g}° of tilt, from 0 to 1500 K of the lamp, and from "
                "0 to 10% of flare."
            )

    @property
    def labels(self) -> tuple[str, str, str]:
        """Each of the three in words."""
        return f"{self.tilt_deg:g}° of tilt", f"a lamp {self.lamp_k:g} K off", f"{self.flare_percent:g}% of flare"

    def changes(self, optics: Optics, grid: NDArray[np.float64]) -> NDArray[np.float64]:
        """(3, band, wavelength + 1), what each adds at its limit to the weights and, last, to the readings."""
        weights, mired = optics.weights(grid), 1e6 / (HALOGEN_K - self.lamp_k) - 1e6 / HALOGEN_K
        changes = np.zeros((3, len(weights), grid.size + 1))
        changes[0, :, :-1] = moved_weights(optics, grid, share=shift_share(self.tilt_deg)) - weights
        changes[0, np.ptp(optics.filters, axis=1) == 0] = 0
        changes[1, :, :-1] = moved_weights(optics, grid, mired=mired) - weights
        changes[2, :, -1] = self.flare_percent / 100
        return changes

    def effects(self, optics: Optics, grid: NDArray[np.float64], spectra: NDArray[np.float64]) -> NDArray[np.float64]:
        """(3, sample, band), what each adds at its limit to the readings of (sample, wavelength) spectra."""
        return np.asarray(np.column_stack([spectra, np.ones(len(spectra))]) @ self.changes(optics, grid).swapaxes(1, 2))

    @staticmethod
    def draws(count: int, rng: np.random.Generator) -> NDArray[Any]:
        """(count, 3) shares of the limits, each even within its range. A shift grows as the square of the tilt."""
        shares = rng.uniform(-1, 1, (count, 3))
        shares[:, 0] **= 2
        return shares


DRAW_SPREADS = np.sqrt([1 / 5, 1 / 3, 1 / 3])
"""The root mean square of each of `Drift.draws`."""
STEADY = Drift(0, 0, 0)
