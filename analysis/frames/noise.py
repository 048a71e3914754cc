"""The camera's noise and digitisation, in the terms of EMVA 1288."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

NoiseModel = Literal["sensor", "paper", "none"]

WHITE_SHARE = 3800 / 4095
"""Where metering puts a perfect white, as a share of full scale (Mohammadi et al.)."""
PAPER_NOISE_SHARE = 0.025
CLIP_MARGIN_SIGMAS = 6.0
"""Headroom over the white, so that noise clips about one value in a billion."""


@dataclass(frozen=True)
class Noise:
    """How electrons become counts.

    `sensor` has shot and read noise, an offset and dark current. `paper` has a standard deviation of 2.5% of the count
    and nothing else. `none` only rounds and clips.
    """

    model: NoiseModel = "sensor"
    bit_depth: int = 12
    electrons_per_count: float = 4.0
    read_noise_e: float = 8.0
    offset_counts: float = 64.0
    dark_current_e_per_s: float = 20.0

    @property
    def full_scale(self) -> int:
        """The largest count."""
        return (1 << self.bit_depth) - 1

    def dark_counts(self, exposure_ms: Any) -> Any:
        """The mean count with no light, for an exposure or an array of them."""
        if self.model != "sensor":
            return 0.0 * exposure_ms
        return self.offset_counts + self.dark_current_e_per_s * exposure_ms / 1000 / self.electrons_per_count

    def variance(self, signal_counts: NDArray[Any], exposure_ms: Any) -> NDArray[Any]:
        """One frame's variance in counts², before rounding (which adds 1/12), at this signal above the dark."""
        if self.model == "paper":
            return np.asarray(np.square(PAPER_NOISE_SHARE * signal_counts))
        if self.model == "none":
            return np.zeros_like(signal_counts)
        floor_e2 = self.read_noise_e**2 + self.dark_current_e_per_s * exposure_ms / 1000
        return np.asarray(signal_counts / self.electrons_per_count + floor_e2 / self.electrons_per_count**2)

    @property
    def white_counts(self) -> float:
        """The signal above the dark that metering gives a perfect white."""
        dark = float(self.dark_counts(0.0))
        std = float(np.sqrt(self.variance(np.array(WHITE_SHARE * self.full_scale - dark), 0.0)))
        return metering_level(self.full_scale, std) - dark


def metering_level(full_scale: float, std_counts: float) -> float:
    """The count at which to hold the white: 3800 of 4095, or lower where noise of this size would clip."""
    return max(min(WHITE_SHARE * full_scale, full_scale - CLIP_MARGIN_SIGMAS * std_counts), full_scale / 2)
