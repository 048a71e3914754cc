"""The shots of a capture other than each band's main one. They are appended, and never rewritten."""

import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.store.layout import allocate, checksum
from bandrig.acquire.store.records import LoggedShot
from bandrig.analysis.errors import DamagedFile, InputError
from bandrig.analysis.formats.hdf5_guards import members
from bandrig.analysis.formats.reading import refusing_damage

SHOTS_PER_BAND = 1024


def _label_checksum(shot: h5py.Group, record: bytes) -> int:
    return zlib.crc32(" ".join(sorted(shot)).encode(), zlib.crc32(record))


class ShotLog:
    """The group /shots, in which each shot has a group of its own.

    A writer that is killed while it adds one may leave HDF5's list of their names torn. So they are read through
    /shots/index, which was laid out beforehand and gets each one's address last.
    """

    def __init__(self, group: h5py.Group | None, implied: tuple[LoggedShot, ...] = ()) -> None:
        """A file of version 1 has no group, but its records imply some shots, which have no pictures."""
        self._group = group
        addresses = [] if group is None else group["index"][: int(group["begun"][()])]
        self._shots = [group[address] for address in addresses if group and address]
        texts = [shot["record"][()] for shot in self._shots]
        if any(_label_checksum(*pair) != pair[0].attrs["checksum"] for pair in zip(self._shots, texts, strict=True)):
            raise ValueError("the record of a shot fails its checksum")
        self.records = [*implied, *map(LoggedShot.model_validate_json, texts)]
        self._found: dict[tuple[str, int], dict[int, LoggedShot]] = {}
        for at, record in enumerate(self.records):
            self._found.setdefault((record.role, record.band), {})[at] = record

    @staticmethod
    def create(group: h5py.Group, bands: int, places: int = 1) -> None:
        """Lay out an empty log, with room for the brackets and retakes of so many planes."""
        allocate(group, "index", ((SHOTS_PER_BAND + 32 * places) * bands,), h5py.ref_dtype)
        group["begun"] = 0
        group.create_group("taken")

    @property
    def can_grow(self) -> bool:
        """False for a torn log, and for that of version 1. It must then be copied to a new file first."""
        return self._group is not None and self._group["begun"][()] == len(self._shots)

    def append(self, record: LoggedShot, **pictures: NDArray[Any]) -> None:
        """Add a shot. Each picture is stored in its own type, with its checksum."""
        assert self._group is not None
        file, number = self._group.file, len(self._shots)
        if number == len(self._group["index"]):
            raise InputError(f"{file.filename} holds its limit of {number:,} shots. Capture a new cube.")
        self._group["begun"][()] = number + 1
        file.flush()
        shot = self._group.create_group(f"taken/{number + 1}")
        shot["record"] = text = np.bytes_(record.model_dump_json().encode())
        for name, picture in pictures.items():
            shot.create_dataset(name, data=picture).attrs["checksum"] = checksum(picture)
        shot.attrs["checksum"] = _label_checksum(shot, text)
        file.flush()
        self._group["index"][number] = shot.ref
        file.flush()
        self._shots.append(shot)
        self.records.append(record)
        self._found.setdefault((record.role, record.band), {})[len(self.records) - 1] = record

    def find(self, role: str, band: int) -> dict[int, LoggedShot]:
        """A band's shots of one role, by their place in the log."""
        return dict(self._found.get((role, band), {}))

    def pictures(self, at: int) -> dict[str, NDArray[Any]]:
        """All of one shot's pictures."""
        if self._group is None:
            return {}
        with refusing_damage(Path(self._group.file.filename), "a capture"):
            stored = members(self._shots[at])
            pictures = {name: (each[()], each.attrs["checksum"]) for name, each in stored if name != "record"}
        if any(checksum(picture) != expected for picture, expected in pictures.values()):
            what = f"{self._group.file.filename} is damaged: shot {at + 1}, a {self.records[at].role},"
            raise DamagedFile(f"{what} fails its checksum. Use a backup, or capture it again.")
        return {name: picture for name, (picture, _) in pictures.items()}
