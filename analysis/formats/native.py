"""Our own cube file: plain HDF5, specified in docs/cube-file.md."""

import dataclasses
import json
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bandrig.analysis.cube import TILE_VALUES, Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.checksums import (
    CheckedBands,
    Seal,
    Sums,
    parse_all,
    row_checksums,
    seal,
    store_text,
    unseal,
)
from bandrig.analysis.formats.hdf5_guards import ForgivingFile, members, require_sound_heaps, signals_between_writes
from bandrig.analysis.formats.reading import killable, refusing_damage, require_credible, require_size
from bandrig.analysis.frames.noise import Noise
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.spectral.optics import Optics
from bandrig.analysis.wording import by

NEWEST_VERSIONS = {"cube": 2, "references": 2}
"""By kind, where that is not 1."""

_FLAG_CHUNK_PIXELS = 1 << 16
_PER_BAND = ("wavelength_nm", "fwhm_nm", "exposure_ms")
_MARKS = ("raking", "polarised")
_SCALARS = ("pixel_size_um", "full_scale", "gain_db")
_CURVES = ("wavelength_nm", "lamp", "common", "filters", "sensor")


@contextmanager
def new_hdf5(path: Path, **options: Any) -> Iterator[h5py.File]:
    """Any new HDF5 file. If a write fails, as on a full disk, the block ends with that one OSError."""
    # The default libver is the one whose files still open after a writer is killed.
    with ForgivingFile(path, "w+") as raw, signals_between_writes():
        try:
            with h5py.File(raw, "w", **options) as file:
                yield file
        finally:
            if raw.error is not None:
                raise raw.error from None


@contextmanager
def create_hdf5(path: Path, kind: str, version: int = 1) -> Iterator[h5py.File]:
    """A new file of ours, which its writer must `seal`. `kind` says what it holds, such as "cube"."""
    with new_hdf5(path) as file:
        file.attrs.update(format_version=version, kind=kind)
        yield file


@contextmanager
def sealed_hdf5(
    path: Path, kind: str, provenance: Provenance | None = None, version: int = 1, known: dict[str, Sums] | None = None
) -> Iterator[h5py.File]:
    """A new file of ours, which gets its checksums when the block ends. `known` is that of `seal`, as it then is."""
    with create_hdf5(path, kind, version) as file:
        yield file
        if provenance is not None:
            write_provenance(file, provenance)
        seal(file, known)


def write_provenance(file: h5py.Group, provenance: Provenance) -> None:
    """Store `/provenance`, in place if a string of that name was reserved with room for it."""
    store_text(file, "provenance", provenance.to_json())


def read_provenance(file: h5py.Group) -> Provenance:
    """What `write_provenance` stored or, in a capture of version 1, what its other records say."""
    if "provenance" in file:
        return Provenance.from_json(file["provenance"][()])
    if "session" not in file or "checks" not in file:
        return Provenance()
    session = json.loads(file["session"][()])
    bands = [json.loads(text) for text in file["checks"][()] if text]
    causes: dict[tuple[str, str, str], tuple[list[str], str]] = {}
    for band in bands:
        for check in band["checks"]:
            cause = check["result"], check["name"], check["remedy"]
            causes.setdefault(cause, ([], check["detail"]))[0].append(band["name"])
    findings, unchecked = [], []
    for (result, name, remedy), (names, detail) in causes.items():
        if result == "not checked":
            unchecked.append(name if len(names) == len(bands) else f"{name} ({', '.join(names)})")
        elif result != "pass":
            findings.append(
                f"{result.upper()}, {name}, band{'s' * (len(names) > 1)} {', '.join(names)}: {detail} {remedy}"
            )
    known = {key: session[key] for key in ("object_id", "operator", "notes")}
    return Provenance(**known, date=session["started"], version="0.1.0", findings=(*findings,), unchecked=(*unchecked,))


def open_any_hdf5(path: Path) -> h5py.File:
    """Open an HDF5 file for reading, or say why that cannot be done."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        with killable():
            file = h5py.File(path, "r")
    except OSError as error:
        raise InputError(f"{path} {_why_unreadable(error)}") from error
    with parsing(file, path, "an HDF5 file"):
        require_sound_heaps(file, path)
    return file


@contextmanager
def parsing(file: h5py.File, path: Path, kind: str) -> Iterator[None]:
    """Whatever goes wrong in the block closes the file, and is named as its damage."""
    try:
        with killable(), refusing_damage(path, kind):
            yield
    except BaseException:
        file.close()
        raise


def open_for_changing(path: Path) -> h5py.File:
    """Open an HDF5 file to change it in place, or say what stands in the way."""
    try:
        return h5py.File(path, "r+")
    except OSError as error:
        raise InputError(f"{path} cannot be changed. Close other programs that use it, and allow writing.") from error


def require_stored(dataset: h5py.Dataset, path: Path) -> None:
    """Refuse a dataset that claims more than its file holds. HDF5 would serve the rest as zeros."""
    claim = f"{by(dataset.shape)} values of {dataset.dtype.name}"
    if dataset.compression is None:
        require_size(path, dataset.nbytes, claim)
    require_credible(path, dataset.nbytes, claim)


def open_hdf5(path: Path, kind: str, newest: int | None = None) -> h5py.File:
    """Open a file of ours for reading, refusing another kind, a version past the `newest` and a damaged file.

    All of it is verified here, but for the images of a cube or of references: read those through `checked`.
    """
    file = open_any_hdf5(path)
    newest = newest or NEWEST_VERSIONS.get(kind, 1)
    with parsing(file, path, f"a {kind} file"):
        version, found = file.attrs.get("format_version"), file.attrs.get("kind", "cube")
        if not isinstance(version, np.integer):
            raise InputError(f"{path} is an HDF5 file that bandrig did not write: it has no format_version.")
        if found != kind:
            raise InputError(f"{path} is a {found} file, but a {kind} file is needed here.")
        if version > newest:
            raise InputError(
                f"{path} has format_version {version}, but this bandrig reads up to {newest}. Upgrade bandrig."
            )
        if sums := Seal.of(file):
            for error in chain(sums.description_damage(), () if kind in NEWEST_VERSIONS else sums.image_damage()):
                raise error
        elif file.attrs.get("status") != "incomplete":
            parse_all(file)
    return file


def stored_kind(path: Path) -> str:
    """What an HDF5 file says that it holds."""
    with open_any_hdf5(path) as file, parsing(file, path, "a file of bandrig's"):
        return str(file.attrs.get("kind", "cube"))


def checked(file: h5py.File, name: str) -> h5py.Dataset | None:
    """A dataset that verifies whatever is read from it, if the file is sealed. None if there is none of that name."""
    if name not in file:
        return None
    return sums.checked(name) if (sums := Seal.of(file)) else file[name]


def _why_unreadable(error: OSError) -> str:
    if "truncated file" in str(error):
        return f"is cut short: copy it again. HDF5 says: {error}"
    if "lock" in str(error):
        return "is being written by another program. Wait until that has finished."
    return f"is not a readable HDF5 file: {error}"


def write_texts(group: h5py.Group, name: str, texts: Iterable[str]) -> None:
    """Store strings as fixed-length UTF-8, which every HDF5 reader opens."""
    encoded = [text.encode() for text in texts]
    group[name] = np.array(encoded, h5py.string_dtype(length=max([1, *map(len, encoded)])))


def read_texts(group: h5py.Group, name: str) -> tuple[str, ...]:
    """The strings that `write_texts` stored."""
    return tuple(group[name].asstr()[()])


def write_optics(group: h5py.Group, optics: Optics) -> None:
    """Fill an empty group with a rig's curves and noise model."""
    for key in _CURVES:
        group[key] = getattr(optics, key)
    write_texts(group, "names", optics.names)
    group.attrs.update(
        sensor_kind=optics.sensor_kind, brightness_e_per_ms=optics.brightness_e_per_ms, frames=optics.frames
    )
    group.create_group("noise").attrs.update(dataclasses.asdict(optics.noise))


def read_optics(group: h5py.Group) -> Optics:
    """The optics that `write_optics` stored."""
    return Optics(
        **{key: group[key][()] for key in _CURVES},
        **plain_attributes(group),
        names=read_texts(group, "names"),
        noise=Noise(**plain_attributes(group["noise"])),
    )


def plain_attributes(node: h5py.HLObject) -> dict[str, Any]:
    """A node's attributes as Python values."""
    return {key: np.asarray(value).tolist() for key, value in members(node.attrs)}


def write_description(file: h5py.File, cube: Cube) -> None:
    """Store everything about a cube but its pixels. A writer that streams creates `/cube` itself, then calls this."""
    for key in _PER_BAND:
        if (values := getattr(cube, key)) is not None:
            file[key] = values
    write_texts(file, "band_names", cube.names)
    if len(cube.plain_bands) < cube.shape[0]:
        write_texts(file, "band_kinds", cube.kinds)
        file.update({key: np.array(getattr(cube, key), np.uint8) for key in _MARKS})
    if cube.height_um is not None and "height_um" not in file:
        file["height_um"] = np.asarray(cube.height_um[:], np.float32)
    if cube.status == "complete":
        write_provenance(file, cube.provenance.stamped("save"))
    if cube.provenance.object_id:
        file.attrs["object_id"] = cube.provenance.object_id
    if cube.optics is not None:
        write_optics(file.create_group("optics"), cube.optics)
    file.attrs.update({key: value for key in (*_SCALARS, "verdict") if (value := getattr(cube, key)) is not None})
    file.attrs.update(quantity=cube.quantity, simulated=" ".join(cube.simulated), status=cube.status)


def write_native(path: Path, cube: Cube, progress: Progress = silent) -> None:
    """Write a cube to a new file, tile by tile unless it is in memory."""
    known: dict[str, Sums] = {}
    with sealed_hdf5(path, "cube", known=known) as file:
        known["cube"] = _write_layer(file, "cube", cube.data, cube, progress)
        if cube.noise is not None:
            known["noise"] = _write_layer(file, "noise", cube.noise, cube, progress)
        if cube.flags is not None:
            known["flags"] = _write_flags(file, cube.flags, cube, progress)
        write_description(file, cube)


def _write_layer(file: h5py.File, name: str, layer: Sliceable, cube: Cube, progress: Progress) -> Sums:
    dtype = np.dtype(np.uint8) if layer.dtype == bool else layer.dtype.newbyteorder("=")
    dataset = file.create_dataset(name, cube.shape, dtype)
    sums = np.empty(cube.shape[:2], np.uint32)
    with ThreadPoolExecutor(1) as pool:
        for rows, values in _strips(layer, cube):
            summing = pool.submit(row_checksums, tile := np.asarray(values, dtype))
            dataset[:, rows] = tile
            sums[:, rows] = summing.result()
            progress(f"Writing {name}", rows.stop, cube.shape[1])
    return sums


def _strips(layer: Sliceable, cube: Cube) -> Iterator[tuple[slice, Any]]:
    """Runs of rows with their values. A layer that is computed gives its own, and so can work ahead."""
    if type(layer) is np.ndarray:
        yield slice(0, cube.shape[1]), layer
    elif hasattr(layer, "computed_strips"):
        yield from layer.computed_strips()
    else:
        yield from ((rows, layer[:, rows]) for rows in cube.row_tiles())


def _write_flags(file: h5py.File, flags: Sliceable, cube: Cube, progress: Progress) -> Sums:
    """Flags are sparse: a chunk with none is never stored, and the others are compressed."""
    bands, _, columns = cube.shape
    tiles = list(cube.row_tiles(min(TILE_VALUES, bands * _FLAG_CHUNK_PIXELS)))
    chunk = (1, tiles[0].stop, columns)
    dataset = file.create_dataset("flags", cube.shape, np.uint8, chunks=chunk, compression="gzip", compression_opts=1)
    sums = np.full(cube.shape[:2], row_checksums(np.zeros(columns, np.uint8)))
    for rows in tiles:
        tile = np.asarray(flags[:, rows], np.uint8)
        for band in np.flatnonzero(tile.any(axis=(1, 2))):
            dataset[band, rows] = tile[band]
            sums[band, rows] = row_checksums(tile[band])
        progress("Writing flags", rows.stop, cube.shape[1])
    return sums


def redescribe(path: Path, **changes: Any) -> None:
    """Set some fields of the `Cube` in a file, and leave all else in it as it is."""
    with open_for_changing(path) as file:
        # A capture's shots and references have checksums of their own, and stay outside the seal.
        sealed, names = Seal.of(file), list[str]()
        file.visit(names.append)
        apart = [
            name
            for name in names
            if sealed and isinstance(file[name], h5py.Dataset) and f"/{name}" not in sealed.datasets
        ]
        known = unseal(file)
        for key, value in changes.items():
            if key == "provenance":
                write_provenance(file, value)
                file.attrs["object_id"] = value.object_id
            elif key == "names":
                file.pop("band_names", None)
                write_texts(file, "band_names", value)
            elif key in _PER_BAND:
                file.pop(key, None)
                file[key] = value
            else:
                file.attrs[key] = value
        if known:
            seal(file, known, apart)


def read_native(path: Path) -> Cube:
    """Open a cube file. The pixels stay on disk until they are sliced."""
    file = open_hdf5(path, "cube")
    with parsing(file, path, "a cube file"):
        cube = cube_in(file, str(path))
        if cube.status == "complete":
            require_stored(file["cube"], path)
        if file.attrs["format_version"] == 1 and "checksum" in file and not Seal.of(file):
            return dataclasses.replace(cube, data=CheckedBands(file["cube"]))
        return cube


def cube_in(file: h5py.File, source: str, verify: bool = True) -> Cube:
    """The cube in an open file. Closing the cube closes the file."""
    if "cube" not in file:
        raise InputError(f"{source} has no /cube dataset, so it holds no image.")
    attributes = plain_attributes(file)
    per_band = {key: file[key][()] for key in _PER_BAND if key in file}
    sums = Seal.of(file) if verify else None
    images = {
        key: sums.checked(key) if sums else file[key] for key in ("cube", "flags", "noise", "height_um") if key in file
    }
    verdict = attributes["verdict"] if attributes.get("verdict") in ("pass", "warn", "fail") else None
    simulated = tuple(attributes.get("simulated", "").split())
    return Cube(
        images.pop("cube"),
        **{key: values for key, values in per_band.items() if not np.isnan(values).all()},
        **{key: attributes[key] for key in _SCALARS if key in attributes},
        names=read_texts(file, "band_names") if "band_names" in file else (),
        quantity=attributes.get("quantity", "unknown"),
        **images,
        raking=tuple(file.get("raking", ())),
        polarised=tuple(file.get("polarised", ())),
        kinds=read_texts(file, "band_kinds") if "band_kinds" in file else (),  # type: ignore[arg-type]
        optics=read_optics(file["optics"]) if "optics" in file else None,
        status=attributes.get("status", "incomplete"),
        provenance=dataclasses.replace(read_provenance(file), verdict=verdict, simulated=simulated),
        source=source,
        on_close=file.close,
    )
