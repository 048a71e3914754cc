"""The shots that a band has beside its main one: other planes and tiles, and shorter exposures of any of them.

There may be thousands, so each is packed into two bytes a pixel.
"""

import threading
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.store.capture_file import CaptureFile, RawBand
from bandrig.acquire.store.records import LoggedShot, Take
from bandrig.analysis.frames.averaging import Average

Role = Literal["plane", "bracket", "unlit"]

CLIPPED_CODE = 0xFFFF
_LEVELS = 32
_SAMPLES = 1 << 16


class Place(NamedTuple):
    """A tile, and a plane of it by its place in the order of taking. The default is that of the main shots."""

    tile: int = 0
    plane: int = 0


def packed(average: Average, full_scale: int) -> dict[str, NDArray[Any]]:
    """`counts` in 65,534ths of full scale, and one frame's `variance` at 32 even steps of that scale.

    The variance of a few frames is far rougher than the curve that all pixels of one level share, so nothing is lost.
    """
    scaled = average.mean * np.float32((CLIPPED_CODE - 1) / full_scale)
    counts = np.rint(np.minimum(scaled, CLIPPED_CODE - 1, out=scaled), out=scaled).astype(np.uint16)
    if average.clipped is not None:
        counts[average.clipped > 0] = CLIPPED_CODE
    if average.variance is None:
        return {"counts": counts}
    codes, variances = (each.ravel()[:: counts.size // _SAMPLES | 1] for each in (counts, average.variance))
    group = np.where(codes == CLIPPED_CODE, _LEVELS, codes // (0x10000 // _LEVELS))
    pixels, level, spread = (np.bincount(group, each, _LEVELS + 1)[:-1] for each in (None, codes, variances))
    seen, steps = pixels >= min(pixels.max(), 16), np.linspace(0, CLIPPED_CODE, _LEVELS)
    levels, spreads = (each[seen] / np.maximum(pixels[seen], 1) for each in (level, spread))
    # Brighter than any level that was seen, shot noise grows in proportion.
    curve = np.interp(steps, levels, spreads) * np.maximum(steps / max(levels[-1], steps[1]), 1)
    return {"counts": counts, "variance": curve.astype(np.float32)}


def unpacked(pictures: dict[str, NDArray[Any]], full_scale: int, frames: int, variance: bool = True) -> Average:
    """The average that `packed` stored. A clipped pixel is at full scale."""
    counts, spread = pictures["counts"], None
    if variance and "variance" in pictures:
        table = np.interp(np.arange(256) * 256 + 128, np.linspace(0, CLIPPED_CODE, _LEVELS), pictures["variance"])
        table, spread = table.astype(np.float32), np.empty(counts.shape, np.float32)
        # In strips, since `take` first widens its indices to eight bytes each.
        for top in range(0, len(counts), 32):
            table.take(counts[top : top + 32] >> 8, out=spread[top : top + 32], mode="clip")
    clipped = (counts == CLIPPED_CODE).astype(np.uint16) if counts.max() == CLIPPED_CODE else None
    return Average(counts * np.float32(full_scale / (CLIPPED_CODE - 1)), spread, clipped, frames)


def log_part(file: CaptureFile, role: Role, band: int, place: Place, take: Take, average: Average) -> None:
    """Add a shot. A plane goes last of those at its place, since it marks them as whole."""
    record = LoggedShot(role=role, band=band, take=take, clipped_share=average.clipped_share, **place._asdict())
    file.shots.append(record, **packed(average, file.session.conditions.full_scale))


class Parts:
    """Finds a file's shots, also while it grows. Those from before their band was retaken no longer count."""

    def __init__(self, file: CaptureFile) -> None:
        self._file, self._lock, self._indexed = file, threading.Lock(), 0
        self._found: dict[tuple[str, int, Place], list[int]] = {}
        self._mains: dict[int, Take] = {}

    def _logged(self, role: Role, band: int, place: Place) -> list[int]:
        with self._lock:
            records = self._file.shots.records
            for at in range(self._indexed, count := len(records)):
                shot = records[at]
                self._found.setdefault((shot.role, shot.band, Place(shot.tile, shot.plane)), []).append(at)
            self._indexed = count
            return list(self._found.get((role, band, place), ()))

    def take(self, band: int, place: Place) -> Take | None:
        """The record of the shot that counts for a band at a place, or None if it is still to be taken."""
        if band not in self._mains and (main := self._file.take(band)):
            self._mains[band] = main
        if place == Place() or band not in self._mains:
            return self._mains.get(band)
        takes = [self._file.shots.records[at].take for at in self._logged("plane", band, place)]
        return takes[-1] if takes and takes[-1].sitting >= self._mains[band].sitting else None

    def raw(self, band: int, place: Place, variance: bool = True) -> RawBand:
        """That shot, with the dark of its own tile if room light called for one."""
        if place == Place():
            return self._file.raw(band)
        take, average = self._read(self._logged("plane", band, place)[-1], variance)
        darks = self.beside("unlit", band, Place(place.tile), take.exposure_ms) if take.own_dark else []
        own_dark = darks[-1][1].mean if darks else self._file.raw(band).own_dark if take.own_dark else None
        return RawBand(take, average, own_dark)

    def beside(
        self, role: Role, band: int, place: Place, exposure_ms: float | None = None, sitting: int | None = None
    ) -> list[tuple[Take, Average]]:
        """The other shots at a place, in their order: all, or those of one exposure or one sitting."""
        takes = {at: self._file.shots.records[at].take for at in self._logged(role, band, place)}
        return [
            self._read(at)
            for at, take in takes.items()
            if exposure_ms in (None, take.exposure_ms) and sitting in (None, take.sitting)
        ]

    def _read(self, at: int, variance: bool = True) -> tuple[Take, Average]:
        take, full_scale = self._file.shots.records[at].take, self._file.session.conditions.full_scale
        return take, unpacked(self._file.shots.pictures(at), full_scale, take.frames, variance)
