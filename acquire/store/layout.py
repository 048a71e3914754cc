"""HDF5 datasets that are laid out before a capture starts.

Filling one changes none of the file's structure, so a writer that is killed leaves a file that opens.
"""

import shutil
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.crc import crc_of
from bandrig.analysis.formats.output import probe_file

FORMAT_VERSION = 2
"""Of captures and of references."""
SPARE_BYTES = 16 << 20


def allocate(group: h5py.Group, name: str, shape: tuple[int, ...], dtype: Any, fill: float | None = None) -> None:
    """Reserve a contiguous dataset. Without `fill` nothing is written, and it reads as zeros."""
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    group.create_dataset(name, shape, dtype, dcpl=properties, fillvalue=fill, fill_time="ifset")


def allocate_text(group: h5py.Group, name: str, shape: tuple[int, ...], length: int) -> None:
    """Reserve empty UTF-8 strings of up to `length` bytes."""
    allocate(group, name, shape, h5py.string_dtype(length=length))


def write_text(dataset: h5py.Dataset, index: Any, text: str) -> None:
    """Fill a reserved string, and hand it to the operating system."""
    encoded = text.encode()
    if len(encoded) > dataset.dtype.itemsize:
        raise OverflowError(f"{len(encoded)} bytes do not fit {dataset.name}, which was laid out too small.")
    dataset[index] = np.array(encoded, dataset.dtype)
    dataset.file.flush()


def read_text(dataset: h5py.Dataset, index: Any) -> str:
    """A string of a dataset."""
    return bytes(dataset[index]).decode()


def checksum(*images: NDArray[Any], start: int = 0) -> int:
    """The CRC-32 of the images' bytes, one after another, going on from that of any bytes before."""
    crc = start
    for image in images:
        crc = crc_of(image, crc)
    return crc


def require_space(path: Path, needed_bytes: int) -> None:
    """Refuse to start a file that its disk has no room for."""
    free_bytes = shutil.disk_usage(path.parent).free
    if free_bytes < needed_bytes + SPARE_BYTES:
        raise InputError(
            f"{path} needs {(needed_bytes + SPARE_BYTES) / 1e6:,.0f} MB, but its disk has {free_bytes / 1e6:,.0f} MB "
            "free. Make room, or choose another disk."
        )
    # HDF5 can crash the process when a file outgrows its limit, as on FAT32.
    try:
        with probe_file(path.parent) as probe:
            probe.truncate(needed_bytes + SPARE_BYTES)
    except OSError as error:
        size = f"{(needed_bytes + SPARE_BYTES) / 1e6:,.0f} MB"
        raise InputError(f"{path} cannot grow to {size} there ({error.strerror}). Choose another disk.") from error
