"""What calibration and design need to know of a rig: its curves, and how long it looks through each."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.reflectance.readings import BandNoise
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.optics import Optics


def metered_exposure_ms(optics: Optics) -> NDArray[np.float64]:
    """(band,), the exposure that metering would choose. A band that passes no light gets infinity."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(optics.noise.white_counts * optics.noise.electrons_per_count / optics.response.sum(axis=1))


def least_of_shot(values: NDArray[Any], shots: NDArray[np.intp] | None) -> NDArray[Any]:
    """(band,), the least of the values of the bands that share each one's frames."""
    if shots is None:
        return values
    least = np.full(shots.max() + 1, values.max())
    np.minimum.at(least, shots, values)
    return least[shots]


@dataclass(frozen=True, eq=False)
class RigModel:
    """A rig's bands of plain reflectance, as its captures would have them.

    Attributes:
        optics: Its curves.
        exposure_ms: (band,), of one frame.
        frames: (band,), averaged for the object.
        reference_frames: (band,), averaged for the white and for the dark.
        signature: That of its cubes, with their other bands too. None where the rig file gives some band no curve.
        irradiance: (band,), the share of the lamp's full power that falls on the object. None for all of `optics.lamp`.
        dyes: (site, wavelength), what a colour sensor's sites see, as shares of `optics.sensor`. None for a grey one.
        shots: (band,), with a colour sensor, a number that is the same for bands which share their frames.
    """

    optics: Optics
    exposure_ms: NDArray[np.float64]
    frames: NDArray[np.int64]
    reference_frames: NDArray[np.int64]
    signature: Signature | None
    irradiance: NDArray[np.float64] | None = None
    dyes: NDArray[np.float64] | None = None
    shots: NDArray[np.intp] | None = None

    @classmethod
    def metered(cls, optics: Optics) -> Self:
        """The model of bare optics, whose bands are taken to be metered."""
        exposure_ms = metered_exposure_ms(optics)
        if (dark := np.flatnonzero(np.isinf(exposure_ms))).size:
            raise InputError(f"No light reaches the sensor in the band {optics.names[dark[0]]!r}. Check its filter.")
        frames = np.full(len(exposure_ms), optics.frames)
        return cls(optics, exposure_ms, frames, frames, Signature(names=optics.names, quantity="reflectance"))

    def require_curves(self) -> Signature:
        """Refuse a rig whose readings cannot be worked out."""
        if self.signature is None:
            raise InputError(
                "The rig file gives some band no curve, so its readings cannot be worked out. Give each band a "
                "transmittance, or centre_nm with fwhm_nm."
            )
        return self.signature

    def take(self, bands: NDArray[np.intp]) -> "RigModel":
        """With these bands alone."""
        whole = self.whole_description()
        described = replace(whole.take(whole.plain_bands), optics=self.optics).take(bands)
        assert described.optics is not None
        signature = self.signature and Signature.of(described)
        irradiance = None if self.irradiance is None else self.irradiance[bands]
        timing = self.exposure_ms[bands], self.frames[bands], self.reference_frames[bands]
        return RigModel(
            described.optics,
            *timing,
            signature,
            irradiance,
            self.dyes,
            None if self.shots is None else self.shots[bands],
        )

    def whole_description(self) -> Cube:
        """One pixel that stands for its cubes, without their curves."""
        names, past = (self.signature or self.optics).names, Provenance(unchecked=("the rig's curves",))
        bare = Cube(np.zeros((len(names), 1, 1)), names=names, source="the rig", provenance=past)
        return self.signature.describing(bare) if self.signature else bare

    @property
    def dose(self) -> NDArray[np.float64]:
        """(band,), the light that falls on the object, in milliseconds of the lamp's full power."""
        sharing = 1 if self.shots is None else np.bincount(self.shots)[self.shots]
        irradiance = self.optics.lamp.sum(axis=1) if self.irradiance is None else self.irradiance
        return np.asarray(irradiance * self.exposure_ms * self.frames / sharing)

    @property
    def white_share(self) -> NDArray[np.float64]:
        """(band,), a white's signal as a share of what metering would give it."""
        return np.minimum(self.exposure_ms / metered_exposure_ms(self.optics), 1)

    @property
    def noise(self) -> BandNoise:
        """That of one pixel of its cubes."""
        optics, white_counts = self.optics, self.optics.noise.white_counts * self.white_share
        return BandNoise.of_capture(optics.noise, white_counts, self.exposure_ms, self.frames, self.reference_frames)

    def design_noise(self, frames: int | None = None) -> BandNoise:
        """That of a capture of so many frames. By default the rig's own, except that `paper` is exactly the paper's."""
        if frames is not None:
            if frames < 1:
                raise InputError(f"A capture cannot have {frames} frames. Give 1 or more.")
            references = np.where(self.reference_frames == self.frames, frames, self.reference_frames)
            return replace(self, frames=np.full_like(self.frames, frames), reference_frames=references).noise
        paper = self.optics.noise.model == "paper"
        return BandNoise.of_paper(self.optics.noise, len(self.frames)) if paper else self.noise
