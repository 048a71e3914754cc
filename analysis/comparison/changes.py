"""The difference between two cubes of one object, in the first's geometry."""

import logging
import math
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.ndimage import gaussian_filter, minimum_filter

from bandrig.analysis.comparison.laying import Placing, Plane, guide, place
from bandrig.analysis.comparison.marking import BandPair, Marks
from bandrig.analysis.comparison.pairing import exposure_gains, paired_bands
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.sampling import contrast, thumbnail
from bandrig.analysis.multivariate.selection import Region, region_box
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.rendering.scales import CORRECTED
from bandrig.analysis.spectral.colorimetry import Colorimeter, delta_e00, lab_of, spans_visible

log = logging.getLogger(__name__)

_EVEN_CONTRAST = 0.02
_LOOSE_PX = 1.0
_RAKING_TURN_DEG = 2.0
_COLOUR_PIXELS = 1 << 15


class Overlay:
    """A later cube laid on an earlier one.

    Attributes:
        before: The earlier cube's bands that the later has too.
        placing: How the later one lay.
        reached: True where the later one covers the earlier.
    """

    def __init__(self, before: Cube, after: Cube, unmoved: bool = False, standard: Region = None) -> None:
        pairs = paired_bands(before, after)
        self._gains = exposure_gains(before, after, pairs)
        self.before, self.after = before.take(list(pairs)), after.take(list(pairs.values()))
        self._standard = None if standard is None else region_box(before, standard)
        self.placing = _placed(self.before, self.after, unmoved)
        self.reached = self.placing.lay_flags(np.zeros(after.shape[1:], np.uint8)) == 0
        if rim_px := math.ceil(2 * abs(self.placing.blur_px)):
            # A blur would need what lies beyond the frame.
            self.reached = minimum_filter(self.reached, 2 * rim_px + 1, mode="constant")

    def bands(self) -> Iterator[tuple[BandPair, NDArray[np.uint8]]]:
        """Each band of both, equally sharp and on one scale, with the flags of either."""
        before, after, placing = self.before, self.after, self.placing
        for band, gain in enumerate(self._gains):
            first, second = np.asarray(before.data[band], np.float32), placing.lay(after.data[band])
            flags = np.where(self.reached, np.uint8(0), np.uint8(Flag.EDGE))
            if before.flags is not None:
                flags |= np.asarray(before.flags[band], np.uint8)
            if after.flags is not None and (own := np.asarray(after.flags[band], np.uint8)).any():
                flags |= placing.lay_flags(own)
            if placing.blur_px > 0:
                first = gaussian_filter(first, placing.blur_px)
            elif placing.blur_px < 0:
                second = gaussian_filter(second, -placing.blur_px)
            usable = (flags == 0) & np.isfinite(first) & np.isfinite(second)
            gain = np.float32(gain if self._standard is None else self._matching_gain(first, second, usable, band))
            second = np.where(self.reached, second * gain, np.float32(np.nan))
            yield BandPair(first, second, self._noise(band, float(gain)), usable), flags

    def _matching_gain(self, first: Plane, second: Plane, usable: NDArray[np.bool_], band: int) -> float:
        box = self._standard
        was, now = (float(each[box][usable[box]].sum(dtype=np.float64)) for each in (first, second))
        if not (was > 0 and now > 0):
            raise InputError(
                f"The standard's region is black, flagged or out of the picture in {self.before.names[band]}. Give "
                f"rows, then columns, of {self.before.source}."
            )
        return was / now

    def _noise(self, band: int, gain: float) -> Plane | None:
        if self.before.noise is None or self.after.noise is None:
            return None
        # An area of the first picture holds zoom² of the second's pixels.
        later = self.placing.lay_nearest(self.after.noise[band]) * np.float32(gain / self.placing.zoom)
        return np.asarray(np.sqrt(np.square(self.before.noise[band], dtype=np.float32) + later * later))


def _placed(before: Cube, after: Cube, unmoved: bool) -> Placing:
    shape, same_size = before.shape[1:], before.shape == after.shape
    if unmoved:
        if not same_size:
            raise InputError(
                f"{before.source} and {after.source} differ in size, so they need aligning. Leave out --unmoved."
            )
        return Placing(shape)
    guides = [guide(cube, range(cube.shape[0])) for cube in (before, after)]
    stated = before.pixel_size_um / after.pixel_size_um if before.pixel_size_um and after.pixel_size_um else None
    if (placing := place(guides[0], guides[1], stated)) is None:
        if same_size and min(contrast(thumbnail(each)) for each in guides) < _EVEN_CONTRAST:
            log.warning("%s has no detail to align on, so it is taken not to have moved.", after.source)
            return Placing(shape)
        raise InputError(
            f"{after.source} could not be found in {before.source} at any turn or zoom. Check that both show the same "
            f"part of one object.{' If it surely did not move, give --unmoved.' * same_size}"
        )
    if placing.uncertainty_px > _LOOSE_PX:
        log.warning(
            "%s is aligned only within %.1f px, so change near edges cannot be seen.",
            after.source,
            placing.uncertainty_px,
        )
    if stated and abs(placing.zoom / stated - 1) > 0.02:
        log.warning(
            "The object is %.3f times as large in %s, but the pixel sizes imply %.3f. One of them is wrong.",
            *(placing.zoom, after.source, stated),
        )
    return placing


@dataclass(frozen=True)
class BandChange:
    """One band over the pixels that could be compared.

    Attributes:
        mean_before, mean_change: In the cube's units.
        least_percent: The least change that would be marked in an even area. NaN where the band marks nothing.
    """

    name: str
    mean_before: float
    mean_change: float
    least_percent: float


@dataclass(frozen=True, eq=False)
class Changes:
    """What changed between two cubes.

    Attributes:
        difference: After less before, with the flags of both. It is NaN where the later cube does not reach.
        delta_e00: (row, column) CIEDE2000 under D65, or None where the bands give no colour.
        changed: True where the change is more than noise, misalignment and the least that counts.
        compared: True where no band is flagged or missing in either cube.
        bands: The figures of each band.
    """

    difference: Cube
    delta_e00: Plane | None
    changed: NDArray[np.bool_]
    compared: NDArray[np.bool_]
    bands: tuple[BandChange, ...]


def changes_in(overlay: Overlay, least_percent: float = 1.0, progress: Progress = silent) -> Changes:
    """Subtract band by band, and mark what changed. Memory does not grow with the number of bands."""
    if not 0 <= least_percent < math.inf:
        raise InputError(f"The least change that counts must be 0% or more, not {least_percent:g}%.")
    before, placing, (count, *shape) = overlay.before, overlay.placing, overlay.before.shape
    data, flags = _on_disk(before.shape, np.float32), _on_disk(before.shape, np.uint8)
    noise = None if before.noise is None or overlay.after.noise is None else _on_disk(before.shape, np.float32)
    marks = Marks(placing, count, least_percent / 100)
    compared, figures, to_xyz = overlay.reached.copy(), [], colour_weights(before)
    xyz = None if to_xyz is None else np.zeros((2, 3, *shape), np.float32)
    for band, (pair, flagged) in enumerate(overlay.bands()):
        with np.errstate(invalid="ignore", over="ignore"):
            data[band], flags[band] = pair.after - pair.before, flagged
            if noise is not None:
                noise[band] = pair.noise
            if xyz is not None and to_xyz is not None and to_xyz[:, band].any():
                for sums, values in zip(xyz, (pair.before, pair.after), strict=True):
                    sums += to_xyz[:, band, None, None].astype(np.float32) * values
            # The shadows of a turned object fall elsewhere.
            lit_alike = not before.raking[band] or abs(placing.turn_deg) < _RAKING_TURN_DEG
            least = marks.add(pair) if lit_alike else math.nan
        compared &= pair.usable if lit_alike else True
        means = (
            each.sum(dtype=np.float64, where=pair.usable) / (pair.usable.sum() or np.nan)
            for each in (pair.before, data[band])
        )
        figures.append(BandChange(before.names[band], float(next(means)), float(next(means)), 100 * least))
        progress("Comparing", band + 1, count)
    past = before.provenance.derive("compare", **{"later cube": overlay.after.provenance})
    unset: dict[str, Any] = dict.fromkeys(("full_scale", "optics", "exposure_ms", "gain_db", "height_um"))
    difference = replace(before, data=data, flags=flags, noise=noise, quantity="difference", provenance=past, **unset)
    colour = None if xyz is None else _colour_differences(xyz)
    return Changes(difference, colour, marks.changed & overlay.reached, compared, tuple(figures))


def colour_weights(cube: Cube) -> NDArray[np.float64] | None:
    """(3, band) weights to X, Y and Z as shares of the white's under D65, or None where the cube gives no colour."""
    if cube.quantity not in CORRECTED or cube.wavelength_nm is None:
        return None
    bands = [band for band in cube.plain_bands if np.isfinite(cube.wavelength_nm[band])]
    if not spans_visible(centres_nm := cube.wavelength_nm[bands]):
        return None
    grid, column, repeats = np.unique(centres_nm, return_inverse=True, return_counts=True)
    weights = np.zeros((3, cube.shape[0]))
    weights[:, bands] = (Colorimeter(grid).to_relative_xyz / repeats)[:, column]
    return weights


def colour_difference(xyz: NDArray[Any]) -> NDArray[np.float64]:
    """CIEDE2000 between the two halves of (2, 3, ...) shares of the white's X, Y and Z."""
    with np.errstate(invalid="ignore"):
        return delta_e00(*(np.moveaxis(lab_of(each), 0, -1) for each in xyz))


def _colour_differences(xyz: NDArray[np.float32]) -> Plane:
    pixels = xyz.reshape(2, 3, -1)
    result = np.empty(pixels.shape[2], np.float32)
    for start in range(0, len(result), _COLOUR_PIXELS):
        result[start : start + _COLOUR_PIXELS] = colour_difference(pixels[..., start : start + _COLOUR_PIXELS])
    return result.reshape(xyz.shape[2:])


def _on_disk(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array that the system may move out of memory. Its file has no name, and goes when it does."""
    with tempfile.TemporaryFile() as file:
        return np.memmap(file, dtype, "w+", shape=shape)
