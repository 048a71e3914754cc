"""The curves of a whole instrument, by wheel position and light channel rather than by band."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.optics import Optics
from bandrig.analysis.spectra import gaussian

Emission = Mapping[str | None, float]
"""The lit channels with their levels in percent. A light with one output has the channel None."""


@dataclass(frozen=True, eq=False)
class Instrument:
    """What light a rig passes in any state, including states that no band asks for.

    Attributes:
        positions: Each band's slot or wavelength, or None.
        channels: Each band's light channel, or None.
        lamps: Each channel's spectrum at full level, on the grid of `optics`. Channels not listed have that of None.
        tunable: Whether positions are wavelengths.
        filters_in: Room light passes the filters only if they are on the camera's side.
    """

    optics: Optics
    positions: tuple[float | None, ...]
    channels: tuple[str | None, ...]
    lamps: Mapping[str | None, NDArray[np.float64]]
    tunable: bool = False
    filters_in: str = "illumination"

    def band_at(self, position: float | None, emission: Emission) -> str | None:
        """The name of the first band that this state fits."""
        for name, its_position, channel in zip(self.optics.names, self.positions, self.channels, strict=True):
            if its_position in (None, position) and (channel is None or channel in emission):
                return name
        return None

    def transmittance(self, position: float | None) -> NDArray[np.float64]:
        """The filter in the beam. A slot that no band names is empty, and None is a wheel in mid-move."""
        optics = self.optics
        if position in self.positions:
            return np.asarray(optics.filters[self.positions.index(position)])
        if self.positions[0] is None:
            return np.asarray(optics.filters[0])
        if position is None:
            return np.asarray(optics.filters.mean(axis=0) / 2)
        if not self.tunable:
            return np.ones_like(optics.sensor)
        nearest = int(np.argmin([abs(position - (each or 0)) for each in self.positions]))
        return float(optics.filters[nearest].max()) * gaussian(optics.wavelength_nm, position, optics.fwhm_nm[nearest])

    def lamp_response(self, position: float | None, emission: Emission) -> NDArray[np.float64]:
        """(wavelength,), electrons a millisecond that the lamp makes of a perfect white."""
        power = sum(self.lamps.get(channel, self.lamps[None]) * level / 100 for channel, level in emission.items())
        return np.asarray(power * self.transmittance(position) * self.optics.detection)

    def room_response(self, position: float | None) -> NDArray[np.float64]:
        """The same for a white room light, so bright that it equals the lamp in the band that it harms most."""
        optics = self.optics
        visible = ((optics.wavelength_nm >= 400) & (optics.wavelength_nm <= 750)) * optics.detection
        passed = optics.filters if self.filters_in == "camera" else np.ones_like(optics.filters)
        worst = ((passed @ visible) / optics.response.sum(axis=1)).max()
        return np.asarray(visible * (self.transmittance(position) if self.filters_in == "camera" else 1) / (worst or 1))
