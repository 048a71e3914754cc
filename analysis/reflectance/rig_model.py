"""What calibration and design need to know of a rig: its curves, and how long it looks through each."""

import os
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.optics import Optics
from bandrig.analysis.reflectance.readings import BandNoise
from bandrig.analysis.signature import Signature


class LoadedRig(Protocol):
    """What `load_rig` returns."""

    @property
    def optics(self) -> Optics: ...

    @property
    def wavelength_nm(self) -> NDArray[np.float64] | None: ...

    @property
    def fwhm_nm(self) -> NDArray[np.float64] | None: ...

    @property
    def spec(self) -> Any: ...


def metered_exposure_ms(optics: Optics) -> NDArray[np.float64]:
    """(band,), the exposure that metering would choose. A band that passes no light gets infinity."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.asarray(optics.noise.white_counts * optics.noise.electrons_per_count / optics.response.sum(axis=1))


@dataclass(frozen=True, eq=False)
class RigModel:
    """A rig as its captures would be.

    Attributes:
        optics: Its curves.
        exposure_ms: (band,), of one frame.
        frames: (band,), averaged for the object.
        reference_frames: (band,), averaged for the white and for the dark.
        signature: That of its cubes. None where the rig file gives some band no curve.
    """

    optics: Optics
    exposure_ms: NDArray[np.float64]
    frames: NDArray[Any]
    reference_frames: NDArray[Any]
    signature: Signature | None

    @classmethod
    def of(cls, rig: "Rig") -> "RigModel":
        """The model of a loaded rig, or of bare optics, whose bands are taken to be metered."""
        if isinstance(rig, RigModel):
            return rig
        if isinstance(rig, str | os.PathLike) or not (isinstance(rig, Optics) or hasattr(rig, "spec")):
            raise InputError(f"{rig!r} is no rig that can be used here. Give the result of bandrig.load_rig.")
        optics = rig if isinstance(rig, Optics) else rig.optics
        metered_ms = metered_exposure_ms(optics)
        if (dark := np.flatnonzero(np.isinf(metered_ms))).size:
            raise InputError(f"No light reaches the sensor in the band {optics.names[dark[0]]!r}. Check its filter.")
        signature = Signature(names=optics.names, quantity="reflectance")
        if isinstance(rig, Optics):
            frames = np.full(len(metered_ms), optics.frames)
            return cls(optics, metered_ms, frames, frames, signature)
        spec = rig.spec
        usual_ms = np.minimum(metered_ms / spec.metering.highlight, spec.metering.max_exposure_ms)
        exposure_ms = np.array([band.exposure_ms or ms for band, ms in zip(spec.bands, usual_ms, strict=True)])
        frames = np.array([band.frames or spec.frames for band in spec.bands])
        stated = {key: getattr(rig, key) for key in ("wavelength_nm", "fwhm_nm")}
        signature = signature.model_copy(update={k: tuple(v.tolist()) for k, v in stated.items() if v is not None})
        references = np.array([spec.references.frames or each for each in frames])
        return cls(optics, exposure_ms, frames, references, None if rig.wavelength_nm is None else signature)

    def require_curves(self) -> Signature:
        """Refuse a rig whose readings cannot be worked out."""
        if self.signature is None:
            raise InputError(
                "The rig file gives some band no curve, so its readings cannot be worked out. Give each band a "
                "transmittance, or centre_nm with fwhm_nm."
            )
        return self.signature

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


Rig = RigModel | Optics | LoadedRig | PathLike
"""A path or a name serves in `bandrig.calibrate` and the other public functions, which load it first."""
