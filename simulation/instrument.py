"""The curves of a whole instrument, by wheel position and light channel rather than by band."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.frames.bayer import Site
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.spectral.spectra import gaussian

Emission = Mapping[str | None, float]
"""The lit channels with their levels in percent. A light with one output has the channel None."""
LampKey = tuple[str, str | None]
"""A light's name, and one of its channels."""
Positions = Mapping[str, float | None]
"""Where each axis stands, by name. None is a wheel in mid-move."""
BY_HAND = "by hand"
"""The axis that stands for what the operator was prompted to change, by the number of that prompt."""


@dataclass(frozen=True, eq=False)
class Instrument:
    """What light a rig passes in any state, including states that no band asks for.

    Attributes:
        positions: Where each band has the wheels.
        beams: What each band lights.
        lamps: Each spectrum at full level, on the grid of `optics`. Channels not listed have that of None.
        filters: (band, wavelength), each band's filter without a colour sensor's dye.
        tunable: Whether the positions of `wheel` are wavelengths.
        filters_in: Room light passes the filters only if they are on the camera's side.
        looks: How each band sees the object: its kind, or `raking` or `polarised`.
        dyes: What each site of a colour sensor sees, as a share of `optics.sensor`.
        sites: With such a sensor, each band's.
    """

    optics: Optics
    positions: tuple[Mapping[str, float], ...]
    beams: tuple[LampKey, ...]
    lamps: Mapping[LampKey, NDArray[np.float64]]
    filters: NDArray[np.float64]
    tunable: bool = False
    filters_in: str = "illumination"
    looks: tuple[str, ...] = ()
    dyes: Mapping[Site, NDArray[np.float64]] = field(default_factory=dict)
    sites: tuple[Site, ...] = ()

    def _fitting(self, positions: Positions, lit: Collection[LampKey]) -> list[int]:
        """The bands whose wheels stand so, and those whose light is on first."""
        lights = {name for name, _ in lit}
        fitting = [index for index, own in enumerate(self.positions) if own.items() <= positions.items()]
        return sorted(fitting, key=lambda index: self.beams[index][0] not in lights)

    def band_at(self, positions: Positions, lit: Collection[LampKey], site: Site | None = None) -> str | None:
        """The name of the first band that this state fits, at this site if one is given."""
        for index in self._fitting(positions, lit):
            if (self.beams[index][1] is None or self.beams[index] in lit) and (not site or self.sites[index] == site):
                return self.optics.names[index]
        return None

    def look_at(self, positions: Positions, lit: Collection[LampKey]) -> str:
        """How the object is seen in this state."""
        band = self.band_at(positions, lit)
        index = None if band is None or not self.looks else self.optics.names.index(band)
        return (
            "reflectance"
            if index is None or self.beams[index][0] not in {name for name, _ in lit}
            else self.looks[index]
        )

    def transmittance(self, positions: Positions, lit: Collection[LampKey] = ()) -> NDArray[np.float64]:
        """The filters in the beam. A slot that no band names is empty."""
        optics, position = self.optics, positions.get("wheel")
        # What was changed by hand for one band leaves the other slots' filters where they are.
        if fitting := self._fitting(positions, lit) or self._fitting({**positions, BY_HAND: 0}, lit):
            return np.asarray(self.filters[fitting[0]])
        if None in positions.values():
            return np.asarray(self.filters.mean(axis=0) / 2)
        if not (self.tunable and position):
            return np.ones_like(optics.sensor)
        nearest = int(np.argmin([abs(position - each.get("wheel", 0)) for each in self.positions]))
        return float(self.filters[nearest].max()) * gaussian(optics.wavelength_nm, position, optics.fwhm_nm[nearest])

    def spectrum(self, lamp: LampKey) -> NDArray[np.float64]:
        """A lamp's power at full level."""
        return self.lamps.get(lamp, self.lamps[lamp[0], None])

    def room_response(self, positions: Positions) -> NDArray[np.float64]:
        """(wavelength,), electrons a millisecond from a white room light that equals the lamp in the weakest band."""
        optics = self.optics
        visible = ((optics.wavelength_nm >= 400) & (optics.wavelength_nm <= 750)) * optics.detection
        passed = optics.filters if self.filters_in == "camera" else np.ones_like(optics.filters)
        worst = ((passed @ visible) / optics.response.sum(axis=1)).max()
        filtered = self.transmittance(positions) if self.filters_in == "camera" else 1
        return np.asarray(visible * filtered / (worst or 1))
