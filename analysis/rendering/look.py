"""The rule that turns a pixel's bands into a colour. It is settled once, so every part of a cube is drawn alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.rendering.colour_maps import ColourMap, colour_table
from bandrig.analysis.rendering.profiles import Profile, converted, encoded, within_unit
from bandrig.analysis.spectral.colorimetry import srgb_of

_TILE_PIXELS = 1 << 17


@dataclass(frozen=True, eq=False)
class Ramp:
    """The key of a picture of one value: (256, 3) sRGB colours at even steps between `limits`."""

    colours: NDArray[np.uint8]
    limits: tuple[float, float]
    label: str


@dataclass(frozen=True, eq=False)
class Look:
    """How a cube is shown.

    Attributes:
        title: What the picture is, as in "Infrared false colour".
        note: Its bands and its scale, in words.
        bands: The indices of the bands that it reads.
        weights: (channel, band). With `offset` they give one channel, or red, green and blue, from 0 to 1.
        offset: Added to every channel.
        linear: Whether the channels are proportional to light, and so need a profile's tone curve.
        colour_map: The colours of a single channel.
        unit: What a single channel's values are.
    """

    title: str
    note: str
    bands: tuple[int, ...]
    weights: NDArray[np.float64]
    offset: float = 0.0
    linear: bool = True
    colour_map: ColourMap = "grey"
    unit: str = ""

    @property
    def caption(self) -> str:
        """The title and the note together."""
        return f"{self.title}: {self.note}"

    @property
    def ramp(self) -> Ramp | None:
        """The key, where the picture shows one value."""
        if len(self.weights) > 1:
            return None
        low, high = (np.array([0.0, 1.0]) - self.offset) / self.weights[0, 0]
        return Ramp(self.colours(np.linspace(low, high, 256)[None, None])[0], (low, high), self.unit)

    def colours(self, planes: NDArray[Any], bits: int = 8, profile: Profile = "srgb") -> NDArray[Any]:
        """(row, column, 3) values of 8 or 16 bits, from the (band, row, column) values of `bands`. NaN is black."""
        weights = np.broadcast_to(self.weights, (3, len(self.bands)))
        if self.linear and bits == 8 and profile == "srgb":
            return srgb_of(planes, weights, self.offset)
        with np.errstate(invalid="ignore", over="ignore"):
            channels = np.tensordot(self.weights.astype(np.float32), planes.astype(np.float32, copy=False), 1)
            channels += np.float32(self.offset)
        if self.colour_map != "grey":
            mapped = colour_table(self.colour_map)[(within_unit(channels[0]) * 255 + 0.5).astype(np.uint8)]
            mapped[np.isnan(channels[0])] = 0
            return stored(mapped, bits, profile)
        channels = np.broadcast_to(channels, (3, *planes.shape[1:]))
        return _whole(encoded(channels, profile) if self.linear else converted(channels, profile), bits)

    def picture(
        self, cube: Cube, bits: int = 8, profile: Profile = "srgb", progress: Progress = silent
    ) -> NDArray[Any]:
        """(row, column, 3) of the cube that the look was chosen for, or of any part of it, such as a preview."""
        _, rows, columns = cube.shape
        shown, picture = cube.take(self.bands), np.empty((rows, columns, 3), f"u{bits // 8}")
        for tile in shown.row_tiles(_TILE_PIXELS * min(len(self.bands), 32)):
            picture[tile] = self.colours(np.asarray(shown.data[:, tile]), bits, profile)
            progress("Drawing", tile.stop, rows)
        return picture


def stored(srgb: NDArray[np.uint8], bits: int, profile: Profile) -> NDArray[Any]:
    """(row, column, 3) 8-bit sRGB as the same colours at another depth or in another profile."""
    if profile == "srgb":
        return srgb if bits == 8 else srgb * np.uint16(257)
    return _whole(converted(np.moveaxis(srgb, -1, 0) / np.float32(255), profile), bits)


def _whole(channels: NDArray[Any], bits: int) -> NDArray[Any]:
    return np.asarray(np.moveaxis(channels * (2**bits - 1) + 0.5, 0, -1), f"u{bits // 8}")
