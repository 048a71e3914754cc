"""Evidence: the thumbnails and figures of a developed band, which are all that the checks see of it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandrig.acquire.develop.glow import GlowFigures
from bandrig.acquire.develop.lamp import LampLevel
from bandrig.acquire.store.records import BandReference, Conditions, Take
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.quality.blur import Blur
from bandrig.analysis.quality.imprint import TileMarks
from bandrig.analysis.quality.regions import Regions, by_region
from bandrig.analysis.quality.ripple import LEAST_BURSTS
from bandrig.analysis.quality.tile import WhitePair
from bandrig.analysis.registration import Placed

OF_REPEATS = 1.8
"""A few repeats may scatter this much more than their frames' flicker would have them."""


@dataclass(frozen=True)
class Evidence:
    """One developed band. Thumbnails are in reflectance or, for counts, in shares of full scale.

    Attributes:
        small: Its thumbnail.
        unflagged: The same, but NaN wherever a pixel is flagged.
        noise: The thumbnail of its pixels' noise.
        too_bright_share: The share of its pixels that are clipped or glare.
        clipped_share: Of those that are clipped in their shortest exposure too.
        marks: What the white tile has left in it.
        mended: Whether the closing white was used to mend the references'.
        noisiest: The largest noise among its sampled pixels that are not flagged.
        looked_again: Whether a last look has measured how far the object moved in its sitting.
    """

    take: Take
    reference: BandReference | None
    small: Image
    unflagged: Image
    noise: Image | None
    too_bright_share: float
    lamp: LampLevel
    placed: Placed
    glow: GlowFigures | None = None
    blur: Blur | None = None
    marks: TileMarks | None = None
    whites: WhitePair | None = None
    mended: bool = False
    clipped_share: float = 0.0
    noisiest: float = math.inf
    looked_again: bool = False

    @cached_property
    def squares(self) -> Regions:
        """The mean square of the band itself. An error of some share costs that share of it."""
        return by_region(np.square(self.small))

    @property
    def in_patch(self) -> float | None:
        """The lamp's level in the white patch, if there is one."""
        return 1 + self.lamp.change if self.lamp.source == "patch" else None

    def level(self, percentile: float) -> float:
        """A percentile of the thumbnail. Zero if it is empty."""
        values = self.small[np.isfinite(self.small)]
        return float(np.percentile(values, percentile)) if values.size else 0.0

    @property
    def typical_noise(self) -> float | None:
        """A median pixel's noise."""
        if self.noise is None or not np.isfinite(self.noise).any():
            return None
        return float(np.nanmedian(self.noise))

    @cached_property
    def object_snr(self) -> float | None:
        """The median value over the median noise."""
        noise = self.typical_noise
        return None if noise is None else self.level(50) / noise if noise else math.inf

    def white_snr(self, conditions: Conditions) -> float | None:
        """The signal-to-noise ratio that a white would have in this band's frames, once corrected."""
        reference = self.reference
        if reference is None or reference.white_variance is None:
            return None
        variance = reference.white_variance * (1 / self.take.frames + 1 / reference.white_frames)
        # Averaging takes out the rounding only as far as noise spreads the frames over several steps.
        step = 2.0 ** max(conditions.full_scale.bit_length() - conditions.bit_depth, 0)
        rounding = 2 * step**2 / 12 * max(1 - 4 * reference.white_variance / step**2, 0)
        return reference.signal_counts / math.sqrt(variance + rounding)

    def mean_counts(self, full_scale: int) -> float:
        """The picture's signal. It has a floor, or in a black one a wandering offset would pass for light."""
        reference, mean = self.reference, float(np.nan_to_num(self.small).mean())
        counts = mean * (reference.signal_counts / reference.white_reflectance if reference else full_scale)
        return max(counts, 0.02 * full_scale)

    @property
    def ripple_share(self) -> float:
        """What repeats of the white differed by, beyond the flicker that its frames measure far better."""
        if self.reference is None:
            return 0.0
        of_flicker = (OF_REPEATS * self.reference.frame_flicker) ** 2 / min(self.take.frames, LEAST_BURSTS)
        return math.sqrt(max(self.reference.ripple_share**2 - of_flicker, 0))

    def flicker_share(self, full_scale: int) -> float:
        """The standard error that flicker gives the band's level, by the object's frames and the white's."""
        reference, take = self.reference, self.take
        # The dark shows how much of the frames' scatter is the black level's. Two such estimates may differ twofold.
        black = 2 * reference.black_wander_counts / math.sqrt(take.frames) if reference else 0
        own = math.sqrt(max(take.flicker_counts**2 - black**2, 0)) / self.mean_counts(full_scale)
        if reference is None:
            return own
        # A few frames show their own scatter only roughly, and the white's frames had the same lamp.
        usual = reference.frame_flicker / math.sqrt(take.frames)
        if usual / 2 < own < 2 * usual:
            own = math.sqrt(np.average([own**2, usual**2], weights=[take.frames, reference.white_frames]))
        return math.hypot(own, reference.flicker_share)
