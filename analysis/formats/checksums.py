"""Checksums over all that a file of ours holds, verified as it is read. docs/cube-file.md specifies them."""

import json
import math
import zlib
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import DamagedFile
from bandrig.analysis.formats.crc import Sums as Sums
from bandrig.analysis.formats.crc import crc_of, crc_of_rows, joined
from bandrig.analysis.formats.hdf5_guards import members
from bandrig.analysis.progress import Progress, silent

GROUP = "checksums"

_READ_AT_ONCE_BYTES = 32 << 20
_ROW_BY_ROW_BYTES = 4 << 20
"""More than this is checked in one call, which leaves Python to the other threads meanwhile."""
_REMEDY = "Use a backup. If there is none, or the change is yours, `bandrig convert --salvage` copies what it holds."


def row_checksums(values: NDArray[Any]) -> Sums:
    """The CRC-32 of each run along the last axis, as little-endian bytes."""
    values = np.atleast_1d(values)
    return np.array(_crc(values), np.uint32) if values.dtype.hasobject else crc_of_rows(values)


def _crc(value: Any) -> int:
    return zlib.crc32(json.dumps(np.asarray(value).tolist(), default=lambda each: bytes(each).hex()).encode())


def _nodes(group: h5py.Group, skip: Collection[str] = (), path: str = "") -> Iterator[tuple[str, Any]]:
    yield path or "/", group
    for name in group:
        if (inner := f"{path}/{name}")[1:] not in (GROUP, *skip):
            node = group[name]
            yield from _nodes(node, skip, inner) if isinstance(node, h5py.Group) else [(inner, node)]


def parse_all(file: h5py.File) -> None:
    """Read the structure and the text of a file without checksums, so that damage to them shows at once."""
    # A capture's log has checksums of its own, and a kill may have torn the list of its names.
    for _, node in _nodes(file, skip=["shots"]):
        dict(node.attrs)
        if isinstance(node, h5py.Dataset) and node.dtype.kind in "SO" and node.nbytes < _READ_AT_ONCE_BYTES:
            node.asstr("utf-8")[()]


def _layout(dataset: h5py.Dataset) -> list[Any]:
    return [dataset.dtype.newbyteorder("<").str, list(dataset.shape)]


def _row_count(dataset: h5py.Dataset) -> int:
    return 1 if dataset.dtype.hasobject else math.prod(dataset.shape[:-1])


def _parts(dataset: h5py.Dataset) -> Iterator[tuple[Any, ...]]:
    """Keys that cover a dataset in pieces of whole rows, each small enough to hold."""
    if dataset.ndim < 2 or dataset.dtype.hasobject or dataset.nbytes <= _READ_AT_ONCE_BYTES:
        yield ()
        return
    step = max(1, _READ_AT_ONCE_BYTES // (dataset.shape[-1] * dataset.dtype.itemsize))
    planes, rows = dataset.shape[:-2], dataset.shape[-2]
    if planes and step >= math.prod(dataset.shape[1:-1]):
        step //= math.prod(dataset.shape[1:-1])
        planes, rows = (), dataset.shape[0]
    for plane in np.ndindex(planes):
        yield from ((*plane, slice(start, start + step)) for start in range(0, rows, step))


def reserve_seal(file: h5py.File, nodes: int, rows: int) -> None:
    """Make room for the checksums of so many attributes and datasets, and so many rows in all.

    Sealing then changes none of the file's structure, so a writer may be killed while it seals.
    """
    store(file, f"{GROUP}/rows", np.zeros(rows, np.uint32))
    store(file, f"{GROUP}/table", np.zeros((), h5py.string_dtype(length=128 * nodes)))


def store(file: h5py.Group, name: str, values: NDArray[Any]) -> None:
    """Write a list or a fixed-length string: in place if a dataset of that name has room, else as a new one."""
    old = file.get(name)
    if old is not None and old.dtype.kind == values.dtype.kind and old.nbytes >= values.nbytes:
        old[np.s_[: len(values)] if values.ndim else ()] = values.astype(old.dtype)
    else:
        file.pop(name, None)
        file[name] = values


def store_text(file: h5py.Group, name: str, text: str) -> None:
    """`store` for one string."""
    encoded = text.encode()
    store(file, name, np.array(encoded, h5py.string_dtype(length=max(len(encoded), 1))))


def seal(file: h5py.File, known: Mapping[str, Sums] | None = None, skip: Collection[str] = ()) -> None:
    """Give a finished file its checksums. Change nothing in it afterwards, unless you `unseal` it first.

    Args:
        known: The `row_checksums` of datasets by name, such as "cube", which then need not be read back.
        skip: The names of datasets and groups that have checksums of their own.
    """
    attributes, datasets, rows, count = {}, {}, [np.zeros(0, np.uint32)], 0
    for path, node in _nodes(file, skip):
        if node.attrs:
            attributes[path] = {key: _crc(value) for key, value in members(node.attrs)}
        if isinstance(node, h5py.Dataset):
            given = (known or {}).get(path[1:])
            sums = [given] if given is not None else (row_checksums(node[key]) for key in _parts(node) if node.size)
            datasets[path] = [*_layout(node), count]
            rows += [each.ravel() for each in sums]
            count += _row_count(node) if node.size else 0
    store(file, f"{GROUP}/rows", np.concatenate(rows))
    file.flush()
    store_text(file, f"{GROUP}/table", json.dumps({"attributes": attributes, "datasets": datasets}))
    file.flush()


def unseal(file: h5py.File) -> dict[str, Sums]:
    """Withdraw the checksums of a file that is about to change. Returns those of its images, for `seal`."""
    if (found := Seal.of(file)) is None:
        return {}
    for error in found.description_damage():
        raise error
    kept = {path[1:]: found.sums(path) for path in found.images}
    store_text(file, f"{GROUP}/table", "")
    file.flush()
    return kept


def damage(file: h5py.File, what: str, part: str = "") -> DamagedFile:
    """The error for a part of a file that no longer has its checksum."""
    remedy = _REMEDY if "cube" in file else "Use a backup, or make it again."
    error = DamagedFile(f"{file.filename} is damaged or was edited: {what} fails its checksum. {remedy}")
    error.part = part or what
    return error


@dataclass(frozen=True)
class Seal:
    """The checksums of an open file. What was added to it after sealing is neither checked nor refused."""

    file: h5py.File
    attributes: Mapping[str, Mapping[str, int]]
    datasets: Mapping[str, tuple[str, list[int], int]]

    @classmethod
    def of(cls, file: h5py.File) -> "Seal | None":
        """A file's checksums, or None if it was never sealed."""
        text = file[f"{GROUP}/table"][()] if GROUP in file else b""
        return cls(file, **json.loads(text)) if text else None

    @property
    def images(self) -> list[str]:
        """The datasets that are verified only as they are read. All else is the file's description."""
        return [
            path
            for path, (dtype, shape, _) in self.datasets.items()
            if len(shape) > 1 and all(shape) and "O" not in dtype and not path.startswith("/optics/")
        ]

    def sums(self, path: str) -> Sums:
        """The checksums of a dataset's rows."""
        dtype, shape, first = self.datasets[path]
        rows = [] if "O" in dtype else shape[:-1]
        return self._rows[first : first + math.prod(rows)].reshape(rows)

    @cached_property
    def _rows(self) -> Sums:
        return np.asarray(self.file[f"{GROUP}/rows"][()])

    def description_damage(self) -> Iterator[DamagedFile]:
        """An error for each attribute, list, or type or shape of an image that has changed."""
        images = set(self.images)
        for path, sums in self.attributes.items():
            found = getattr(self.file.get(path), "attrs", {})
            for key, expected in sums.items():
                if key not in found or _crc(found[key]) != expected:
                    yield damage(self.file, f"the attribute {key}" + f" of {path}" * (path != "/"))
        for path, (dtype, shape, _) in self.datasets.items():
            node = self.file.get(path)
            whole = isinstance(node, h5py.Dataset) and _layout(node) == [dtype, shape]
            if not whole or not (path in images or not node.size or (row_checksums(node[()]) == self.sums(path)).all()):
                yield damage(self.file, path)

    def checked(self, name: str) -> h5py.Dataset:
        """A dataset that verifies whatever is read from it."""
        path = f"/{name.lstrip('/')}"
        return CheckedDataset(self.file[path], self.sums(path)) if path in self.images else self.file[path]

    def image_damage(self, progress: Progress = silent) -> Iterator[DamagedFile]:
        """Read every image. An error for each that has changed, or for each such band of it."""
        for done, dataset in enumerate(map(self.checked, self.images), 1):
            for key in _parts(dataset):
                try:
                    dataset[key]
                except DamagedFile:
                    for band in range(len(dataset))[key[0] if key else slice(None)] if len(key) < 2 else key[:1]:
                        try:
                            dataset[band, *key[1:]]
                        except DamagedFile as error:
                            yield error
            progress("Verifying", done, len(self.images))


class CheckedDataset(h5py.Dataset):  # type: ignore[misc]
    """A dataset whose rows are compared with their checksums the first time that they are read."""

    def __init__(self, dataset: h5py.Dataset, sums: Sums) -> None:
        super().__init__(dataset.id, readonly=True)
        self._sums, self._sound = sums, np.zeros(sums.shape, bool)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[()], dtype)

    def __getitem__(self, key: Any, new_dtype: Any = None) -> Any:
        keys = list(key) if isinstance(key, tuple) else [key]
        at = next((index for index, each in enumerate(keys) if each is Ellipsis), len(keys))
        keys[at : at + 1] = [slice(None)] * (self._sums.ndim + 1 - len(keys) + (at < len(keys)))
        # A mask over the whole dataset may touch any row.
        masked = np.ndim(keys[0]) > 1
        rows = (slice(None),) * self._sums.ndim if masked else tuple(keys[:-1])
        if not self._sound[rows].all():
            whole = isinstance(keys[-1], slice) and keys[-1].indices(self.shape[-1]) == (0, self.shape[-1], 1)
            if whole and not masked and new_dtype is None:
                return self._verified(rows)
            for first in np.atleast_1d(np.arange(len(self))[rows[0]]) if len(rows) > 1 else rows:
                self._verified((first, *rows[1:]))
        return super().__getitem__(key, new_dtype)

    def _verified(self, rows: tuple[Any, ...]) -> Any:
        expected, row_bytes = self._sums[rows], self.shape[-1] * self.dtype.itemsize
        try:
            if expected.size * row_bytes <= _ROW_BY_ROW_BYTES:
                values, sound = super().__getitem__(rows), False
            elif expected.ndim == 2 and isinstance(rows[0], slice) and expected[0].size * row_bytes > _ROW_BY_ROW_BYTES:
                values, sound = self._plane_by_plane(rows, expected, row_bytes)
            else:
                values = super().__getitem__(rows)
                sound = crc_of(values) == joined(expected.ravel(), row_bytes)
        except OSError as error:
            raise damage(self.file, self.name) from error
        if not sound and (wrong := row_checksums(values) != expected).any():
            first = np.arange(self._sums.size).reshape(self._sums.shape)[rows][wrong].flat[0]
            *planes, row = np.unravel_index(first, self._sums.shape)
            band = _band_name(self.file, planes[0], len(self)) if len(planes) == 1 else ""
            raise damage(self.file, f"{self.name} at row {row}" + f" of band {band}" * bool(band), band or self.name)
        self._sound[rows] = True
        return values

    def _plane_by_plane(self, rows: tuple[Any, ...], expected: Sums, row_bytes: int) -> tuple[NDArray[Any], bool]:
        """Large planes, and whether they are sound. Each is checked while the next is read."""
        values, sums = np.empty((*expected.shape, self.shape[-1]), self.dtype), []
        with ThreadPoolExecutor(1) as pool:
            wanted = pool.submit(joined, expected, row_bytes)
            for plane, band in zip(values, range(len(self))[rows[0]], strict=True):
                self.read_direct(plane, (band, rows[1]))
                sums.append(pool.submit(crc_of, plane))
        return values, [each.result() for each in sums] == wanted.result().tolist()


def _band_name(file: h5py.File, index: int, count: int) -> str:
    names = file.get("band_names", ())
    return names[index].decode(errors="replace") if len(names) == count else str(index + 1)


class CheckedBands(h5py.Dataset):  # type: ignore[misc]
    """`/cube` of a capture of version 1, which has no seal, but one checksum of each band's values and flags."""

    def __init__(self, dataset: h5py.Dataset) -> None:
        super().__init__(dataset.id, readonly=True)
        self._unchecked = self.file["done"][()] > 0

    __array__ = CheckedDataset.__array__

    def __getitem__(self, key: Any, new_dtype: Any = None) -> Any:
        first = key[0] if isinstance(key, tuple) and key else key
        touched = np.atleast_1d(np.arange(len(self))[first if np.ndim(first) < 2 else ()])
        for band in touched[self._unchecked[touched]].tolist():
            for error in band_damage(self.file, band):
                raise error
            self._unchecked[band] = False
        return super().__getitem__(key, new_dtype)


def band_damage(file: h5py.File, band: int) -> Iterator[DamagedFile]:
    """The error for a band that has changed, in a capture or in references of version 1."""
    crc = 0
    for name in ("cube", "flags") if "cube" in file else ("dark", "white", "flags"):
        crc = crc_of(file[name][band], crc)
    if crc != file["checksum"][band]:
        name = _band_name(file, band, len(file["checksum"]))
        yield damage(file, f"band {name}", name)
