"""What a cube holds, and whether it is still as it was captured."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import h5py

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.native import open_any_hdf5
from bandrig.analysis.multivariate.univariate import BandStatistics, band_statistics
from bandrig.analysis.progress import Progress, silent

# The capture core takes longer to import than another program's cube takes to describe.
if TYPE_CHECKING:
    from bandrig.acquire.capture.references import ReferenceResult
    from bandrig.acquire.capture.result import CaptureResult


@dataclass(frozen=True)
class CubeInfo:
    """A cube's description.

    Attributes:
        capture: Its details and verdict, if it is a complete capture.
        missing: The bands that a stopped capture has not taken.
        damaged: The bands that fail their checksums, or None if that was not asked.
    """

    cube: Cube
    statistics: BandStatistics
    capture: CaptureResult | None = None
    missing: tuple[str, ...] = ()
    damaged: tuple[str, ...] | None = None


def cube_info(cube: Cube, *, verify: bool = False, progress: Progress = silent) -> CubeInfo:
    """Describe an open cube, which may be incomplete. `verify` checks a capture's checksums."""
    captured = isinstance(cube.data, h5py.Dataset) and "session" in cube.data.file
    if verify and not captured:
        raise InputError(f"{cube.source} has no checksums: only a file from `bandrig acquire` has them.")
    if not captured:
        return CubeInfo(cube, band_statistics(cube, progress=progress))
    from bandrig.acquire.capture.result import result_of
    from bandrig.acquire.store.capture_file import CaptureFile

    with CaptureFile(Path(cube.source)) as file:
        missing = tuple(name for index, name in enumerate(cube.names) if file.take(index) is None)
        damaged = []
        for index in file.bands if verify else ():
            damaged += [cube.names[index]] if file.damaged(index) else []
            progress("Verifying", index + 1, len(file.bands))
        capture = result_of(file) if cube.status == "complete" else None
        # The damage has been named, so the rest can still be described.
        statistics = band_statistics(file.unchecked_cube if damaged else cube, progress=progress)
    return CubeInfo(cube, statistics, capture, missing, tuple(damaged) if verify else None)


def references_in(path: Path) -> ReferenceResult | None:
    """The references that a file holds, or None if it is no file of references."""
    from bandrig.acquire.capture.references import read_references

    if not (path.is_file() and h5py.is_hdf5(path)):
        return None
    with open_any_hdf5(path) as file:
        kind = file.attrs.get("kind")
    return read_references(path) if isinstance(kind, str) and kind == "references" else None
