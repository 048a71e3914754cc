"""Darks and whites in an HDF5 group: the root of a references file, or /references of a cube file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from pydantic import ValidationError

from bandrig.acquire.store.layout import allocate, allocate_text, checksum, read_text, write_text
from bandrig.acquire.store.records import Conditions, ReferenceSet
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.native import open_hdf5
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.frames.correction import Flags, Image
from bandrig.analysis.frames.sampling import sample_slices

BYTES_PER_PIXEL = 9


class ReferenceStore:
    """The images by band, and the record that is written last and marks them as whole."""

    def __init__(self, group: h5py.Group) -> None:
        self._group = group
        self._record: ReferenceSet | None = None

    @staticmethod
    def create(group: h5py.Group, conditions: Conditions) -> "ReferenceStore":
        """Allocate an empty store, with room for a record of these conditions."""
        shape = len(conditions.bands), *conditions.size_px
        for name, dtype in (("dark", np.float32), ("white", np.float32), ("flags", np.uint8)):
            allocate(group, name, shape, dtype)
        group["checksum"] = np.zeros(shape[0], np.uint32)
        allocate_text(group, "record", (), 4096 * (1 + shape[0]) + 2 * len(conditions.model_dump_json().encode()))
        return ReferenceStore(group)

    @property
    def record(self) -> ReferenceSet | None:
        """What is known of the references, or None until they are whole."""
        # Every band asks, and the record grows with the bands.
        if self._record is None and (text := read_text(self._group["record"], ())):
            self._record = ReferenceSet.model_validate_json(text)
        return self._record

    def finish(self, record: ReferenceSet) -> None:
        """Mark the references as whole."""
        self._seal([checksum(*self.images(band)) for band in range(len(record.bands))], record)

    def _seal(self, checksums: list[int], record: ReferenceSet) -> None:
        self._group["checksum"][:] = checksums
        self._group.file.flush()
        write_text(self._group["record"], (), record.model_dump_json())
        self._record = None

    def read(self, name: str, band: int) -> Image:
        """One band's `dark` or `white`."""
        return np.asarray(self._group[name][band])

    def sampled(self, name: str, band: int) -> Image:
        """The `sample` of it, for which only a few rows are read."""
        rows, columns = sample_slices(self._group[name].shape[1:])
        return np.array(self._group[name][band, rows][:, columns])

    def write(self, name: str, band: int, image: Image | Flags) -> None:
        """Store one band's `dark`, `white` or `flags`."""
        self._group[name][band] = image

    def images(self, band: int) -> tuple[Image, Image, Flags]:
        """One band's dark, white and flags."""
        return self.read("dark", band), self.read("white", band), np.asarray(self._group["flags"][band])

    def copy_from(self, other: "ReferenceStore", record: ReferenceSet | None = None) -> None:
        """Take over whole references, with their own record or an amended one."""
        record = record or other.record
        assert record is not None
        checksums = other._group["checksum"][()].tolist()
        for band, expected in enumerate(checksums):
            images = other.images(band)
            if checksum(*images) != expected:
                source = other._group.file.filename
                raise InputError(f"The references in {source} are damaged: a checksum fails. Take new references.")
            for name, image in zip(("dark", "white", "flags"), images, strict=True):
                self._group[name][band] = image
        self._seal(checksums, record)

    def damaged(self, band: int) -> bool:
        """Whether a band's images no longer have their checksum."""
        return bool(checksum(*self.images(band)) != self._group["checksum"][band])


@contextmanager
def stored_references(path: PathLike) -> Iterator[tuple[ReferenceStore, ReferenceSet]]:
    """Open a references file."""
    with open_hdf5(Path(path), "references") as file:
        store = ReferenceStore(file)
        try:
            record = store.record
        except (KeyError, ValidationError) as error:
            raise InputError(f"{path} is damaged: its record cannot be read. Take new references.") from error
        if record is None:
            raise InputError(f"{path} was never finished. Take new references.")
        yield store, record
