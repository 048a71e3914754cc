"""The one cube that a series becomes, written a part at a time."""

import logging
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.checksums import Sums, row_checksums, seal
from bandrig.analysis.formats.cubes import output_format, refuse_replacing_cubes, save_cube
from bandrig.analysis.formats.native import create_hdf5, cube_in, write_description
from bandrig.analysis.formats.output import PathLike, check_output, new_file
from bandrig.analysis.progress import Progress
from bandrig.analysis.provenance import Provenance, worst
from bandrig.analysis.series.layers import Layers
from bandrig.analysis.series.opening import Member

log = logging.getLogger(__name__)

STRIP_ROWS = 256
"""Parts start at a multiple of this."""


def check_destination(output: PathLike, series: Sequence[Member], force: bool) -> Path:
    """Refuse, before any work, an output that cannot be written or is one of the inputs."""
    refuse_replacing_cubes(output, {str(member.path) for member in series if member.path})
    return check_output(output, force, folder=output_format(output) == "folder")


@dataclass(frozen=True, eq=False)
class Packed:
    """Whole rows of a band, with the checksums and the compressed flags that any thread can work out."""

    images: dict[str, NDArray[Any]]
    sums: dict[str, Sums]
    flag_chunks: dict[int, bytes]

    @classmethod
    def of(cls, part: Layers) -> "Packed":
        """HDF5 itself would compress while it holds the lock that every other thread's reading needs."""
        layers = {
            name: layer for name, layer in zip(("cube", "noise", "flags"), part, strict=True) if layer is not None
        }
        chunks = {
            top: zlib.compress(np.pad(strip, ((0, STRIP_ROWS - len(strip)), (0, 0))).data, 1)
            for top in range(0, len(part.values), STRIP_ROWS)
            if part.flags is not None and (strip := part.flags[top : top + STRIP_ROWS]).any()
        }
        sums = {name: row_checksums(layer) for name, layer in layers.items() if chunks or name != "flags"}
        return cls({name: layer for name, layer in layers.items() if name != "flags"}, sums, chunks)


class JoinedFile:
    """A cube file that is being filled. Noise and flags take no room until a part has some."""

    def __init__(self, file: h5py.File, shape: tuple[int, int, int]) -> None:
        self.file, self._shape = file, shape
        self.sums: dict[str, Sums] = {}
        self._create("cube", np.float32)

    def _create(self, name: str, dtype: type, **packing: Any) -> None:
        self.file.create_dataset(name, self._shape, dtype, **packing)
        self.sums[name] = np.full(self._shape[:2], row_checksums(np.zeros(self._shape[2], dtype)))

    def write(self, band: int, first_row: int, part: Packed) -> None:
        """Store a part."""
        rows = slice(first_row, first_row + len(part.images["cube"]))
        if "noise" in part.sums and "noise" not in self.sums:
            self._create("noise", np.float32)
        if "flags" in part.sums and "flags" not in self.sums:
            bands, _, columns = self._shape
            room = {"chunks": (1, STRIP_ROWS, columns), "maxshape": (bands, max(self._shape[1], STRIP_ROWS), columns)}
            self._create("flags", np.uint8, compression="gzip", compression_opts=1, **room)
        for name, image in part.images.items():
            self.file[name][band, rows] = image
        for top, chunk in part.flag_chunks.items():
            self.file["flags"].id.write_direct_chunk((band, first_row + top, 0), chunk)
        for name, sums in part.sums.items():
            self.sums[name][band, rows] = sums

    def describe(self, parts: Sequence[Cube], step: str, findings: Sequence[str], mosaic: bool = False) -> None:
        """Describe the result as its parts are described. What `step` found is logged, and makes it warn."""
        for finding in findings:
            log.warning("%s", finding)
        past = _together([part.provenance for part in parts], [f"WARN, {step}: {each}" for each in findings])
        past = replace(past, mosaic=mosaic or past.mosaic)
        layers: dict[str, Any] = {"data": self.file["cube"], "flags": None, "noise": None, "height_um": None}
        write_description(self.file, replace(parts[0], **layers, provenance=past.derive(f"{step} of {len(parts)}")))


def _together(parts: Sequence[Provenance], findings: Sequence[str]) -> Provenance:
    """The first's past, with all that is doubtful about any. It passes only if each part did."""
    lists: dict[str, Any] = {
        key: tuple(dict.fromkeys(line for part in parts for line in getattr(part, key)))
        for key in ("findings", "unchecked", "simulated")
    }
    verdicts = [part.verdict for part in parts] + ["warn" for _ in findings]
    verdict = None if worst(verdicts) == "pass" and None in verdicts else worst(verdicts)
    lists["findings"] += tuple(findings)
    return replace(parts[0], **lists, verdict=verdict)


@contextmanager
def joined_file(output: PathLike, shape: tuple[int, int, int], force: bool, progress: Progress) -> Iterator[JoinedFile]:
    """A file that becomes `output`, in the format that its name says, once the block has ended without an error."""
    if output_format(output) == "HDF5":
        with new_file(output, force) as staged, create_hdf5(staged, "cube") as file:
            yield (joined := JoinedFile(file, shape))
            seal(file, joined.sums)
        return
    with (
        tempfile.TemporaryDirectory(prefix=".bandrig-", dir=Path(output).parent) as folder,
        create_hdf5(Path(folder) / "joined.h5", "cube") as file,
    ):
        yield JoinedFile(file, shape)
        save_cube(cube_in(file, str(output)), output, force=force, progress=progress)
