"""A rig with other bands in it, at the same total exposure."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.frames.bayer import SITES
from bandrig.analysis.reflectance.departures import STEADY, Drift
from bandrig.analysis.reflectance.readings import leak_effects
from bandrig.analysis.reflectance.rig_model import RigModel, least_of_shot, metered_exposure_ms
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import Spectra
from bandrig.simulation.design.catalogue import Part
from bandrig.simulation.design.objectives import Responses

log = logging.getLogger(__name__)

LED_LEVEL_PERCENT = 5.0
"""An LED puts all its power in one band, so at full level it would fill a pixel faster than a camera can expose."""
MAX_FRAMES = 256
MAX_EXPOSURE_MS = 5000.0
PAPER_REFERENCE_FRAMES = 64
"""The paper's white is exact. This many frames leave an eighth of one frame's noise in it."""
LEAST_WHITE_SHARE = 0.05
UNMEASURED_SHARE = 0.05
_PARTS_AT_A_TIME = 1000


@dataclass(frozen=True, eq=False)
class Fitting:
    """Fits parts to a rig's lamp, common filters and sensor.

    Attributes:
        optics: The rig as it is.
        leds: Whether the parts take the lamp's place.
        band_ms: The exposure that each band may have over all its frames.
        dyes: Those of a colour sensor, behind which each part gives three bands.
    """

    optics: Optics
    leds: bool
    band_ms: float
    dyes: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        lamps = self.optics.lamp / self.optics.lamp.sum(axis=1, keepdims=True)
        if not self.leds and not np.allclose(lamps, lamps[0]):
            raise InputError(
                "The rig's bands use different lamps, so it is open which would shine through the filters. "
                "Use a rig with one lamp, or choose among LEDs."
            )

    def curves(self, parts: Sequence[Part]) -> NDArray[np.float64]:
        """(part, wavelength) on the rig's grid."""
        return np.array([part.curve(self.optics.wavelength_nm) for part in parts])

    def rig(self, curves: NDArray[np.float64], names: Sequence[str]) -> RigModel:
        """The rig with a band for each curve, or one for each site of a colour sensor."""
        lamp, filters, shots = np.broadcast_to(self.optics.lamp[0], curves.shape), curves, None
        if self.leds:
            lamp = curves * LED_LEVEL_PERCENT / 100 / np.maximum(curves.sum(axis=1, keepdims=True), 1e-30)
            filters = np.ones_like(curves)
        if self.dyes is not None:
            shots, names = (
                np.arange(len(curves)).repeat(len(SITES)),
                [f"{name} {site}" for name in names for site in SITES],
            )
            lamp, filters = lamp[shots], filters[shots] * np.tile(self.dyes, (len(curves), 1))
        return self.timed(replace(self.optics, lamp=lamp, filters=filters, names=tuple(names)), shots)

    def by_part(self, rig: RigModel) -> Optics:
        """The curves of one of these rigs, with one band for each part."""
        if self.dyes is None:
            return rig.optics
        optics, step = rig.optics, len(SITES)
        # At each wavelength, one of the dyes is 1.
        filters = optics.filters.reshape(-1, step, optics.filters.shape[1]).max(axis=1)
        names = tuple(name.rpartition(" ")[0] for name in optics.names[::step])
        return replace(optics, lamp=optics.lamp[::step], filters=filters, names=names)

    def timed(self, optics: Optics, shots: NDArray[np.intp] | None = None) -> RigModel:
        """Under sensor noise each band gets the metered frames that fit in its time, or else one short frame."""
        exposure_ms = np.minimum(least_of_shot(metered_exposure_ms(optics), shots), MAX_EXPOSURE_MS)
        frames = references = np.full(len(exposure_ms), optics.frames)
        if optics.noise.model == "sensor":
            frames = references = np.floor(self.band_ms / exposure_ms + 1e-6).clip(1, MAX_FRAMES).astype(int)
            exposure_ms = np.minimum(exposure_ms, self.band_ms)
        elif optics.noise.model == "paper":
            frames, references = np.ones_like(frames), np.full_like(frames, PAPER_REFERENCE_FRAMES)
        signature = Signature(names=optics.names, quantity="reflectance")
        return RigModel(optics, exposure_ms, frames, references, signature, dyes=self.dyes, shots=shots)

    def usable(self, parts: Sequence[Part]) -> NDArray[np.bool_]:
        """Which parts pass enough light to make their bands of."""
        shares = [self.rig_with(group).white_share.reshape(len(group), -1).min(axis=1) for group in _groups(parts)]
        return np.concatenate([np.empty(0), *shares]) >= LEAST_WHITE_SHARE

    def responses(self, parts: Sequence[Part], library: Spectra, drift: Drift = STEADY) -> Responses:
        """How each of these usable parts would read the library."""
        found = [responses_of(self.rig_with(group), library, drift) for group in _groups(parts)]
        noise = replace(found[0].noise, coefficients=np.hstack([each.noise.coefficients for each in found]))
        weights, leaks = np.vstack([each.weights for each in found]), np.vstack([each.leaks for each in found])
        return Responses(weights, leaks, noise, np.hstack([each.drift for each in found]))

    def warn_of_short_curves(self, parts: Sequence[Part]) -> str | None:
        """Tell the user of filters whose curves end where the rig still sees. Most dyes pass infrared unmeasured."""
        ranges = {part.name: part.known_nm for part in parts}
        bare = self.by_part(self.rig(np.ones((1, self.optics.wavelength_nm.size)), ["unfiltered"]))
        shares = {name: float(bare.share_outside(*known_nm)[0]) for name, known_nm in ranges.items()}
        short = [name for name, share in shares.items() if share >= UNMEASURED_SHARE]
        if self.leds or not short:
            return None
        worst = max(short, key=shares.__getitem__)
        message = (
            f"The curves of {', '.join(short)} do not span what the rig sees: {shares[worst]:.0%} of its unfiltered "
            f"signal lies outside {ranges[worst][0]:g}-{ranges[worst][1]:g} nm, where their end values stand in. "
            "Add a blocking filter to the rig, or use curves that reach further."
        )
        log.warning("%s", message)
        return message

    def rig_with(self, parts: Sequence[Part]) -> RigModel:
        """The rig with these parts."""
        return self.rig(self.curves(parts), [part.name for part in parts])


def _groups(parts: Sequence[Part]) -> list[Sequence[Part]]:
    return [parts[start : start + _PARTS_AT_A_TIME] for start in range(0, len(parts), _PARTS_AT_A_TIME)]


def responses_of(rig: RigModel, library: Spectra, drift: Drift = STEADY) -> Responses:
    """How this rig's bands read the library."""
    grid, leaks = library.wavelength_nm, leak_effects(rig.optics, library.range_nm)
    return Responses(rig.optics.weights(grid), leaks, rig.design_noise(), drift.changes(rig.optics, grid))
