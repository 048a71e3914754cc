"""Checksums of what a file keeps but bandrig never reads: the sRGB picture of spectra, and replaced takes.

Each has one checksum of its own, outside the seal, so that it stays true when the part is copied to another file.
"""

import zlib
from collections.abc import Iterator

import h5py
import numpy as np

from bandrig.analysis.errors import DamagedFile
from bandrig.analysis.formats.checksums import damage
from bandrig.analysis.formats.crc import crc_of


def give_checksum(part: h5py.Dataset | h5py.Group) -> None:
    """Call this once a part has been written."""
    part.attrs["checksum"] = np.uint32(_crc(part))


def keepsake_damage(file: h5py.File) -> Iterator[DamagedFile]:
    """An error for each such part that has changed. Those from version 1 have no checksum."""
    for part in [file.get("srgb"), *file.get("earlier", {}).values()]:
        if part is not None and "checksum" in part.attrs and part.attrs["checksum"] != _crc(part):
            yield damage(file, part.name)


def _crc(part: h5py.Dataset | h5py.Group) -> int:
    crc = zlib.crc32(part.attrs.get("band", "").encode())
    for dataset in [part[name] for name in sorted(part)] if isinstance(part, h5py.Group) else [part]:
        crc = crc_of(np.asarray(dataset[()]), crc)
    return crc
