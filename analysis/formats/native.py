"""Our own cube file: plain HDF5, specified in docs/cube-file.md."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bandrig.analysis.cube import TILE_VALUES, Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.reading import refusing_damage, require_credible, require_size
from bandrig.analysis.noise import Noise
from bandrig.analysis.optics import Optics
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.wording import by

FORMAT_VERSION = 1

_FLAG_CHUNK_PIXELS = 1 << 16
_PER_BAND = ("wavelength_nm", "fwhm_nm", "exposure_ms")
_SCALARS = ("pixel_size_um", "full_scale", "gain_db")
_CURVES = ("wavelength_nm", "lamp", "common", "filters", "sensor")


def create_hdf5(path: Path, kind: str) -> h5py.File:
    """A new file of ours. `kind` says what it holds: "cube", "references", "calibration" and so on."""
    # The default libver is the one whose files still open after the writer is killed.
    file = h5py.File(path, "w")
    file.attrs.update(format_version=FORMAT_VERSION, kind=kind)
    return file


def open_any_hdf5(path: Path) -> h5py.File:
    """Open an HDF5 file for reading, or say why that cannot be done."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        return h5py.File(path, "r")
    except OSError as error:
        raise InputError(f"{path} {_why_unreadable(error)}") from error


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


def open_hdf5(path: Path, kind: str) -> h5py.File:
    """Open a file of ours for reading, refusing another kind, a newer version and a damaged file."""
    file = open_any_hdf5(path)
    version, found = file.attrs.get("format_version"), file.attrs.get("kind", "cube")
    problem = None
    if not isinstance(version, np.integer):
        problem = "is an HDF5 file that bandrig did not write: it has no format_version."
    elif version > FORMAT_VERSION:
        problem = f"has format_version {version}, but this bandrig reads up to {FORMAT_VERSION}. Upgrade bandrig."
    elif found != kind:
        problem = f"is a {found} file, but a {kind} file is needed here."
    if problem:
        file.close()
        raise InputError(f"{path} {problem}")
    return file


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
    return {key: np.asarray(value).tolist() for key, value in node.attrs.items()}


def write_description(file: h5py.File, cube: Cube) -> None:
    """Store everything about a cube but its pixels. A writer that streams creates `/cube` itself, then calls this."""
    for key in _PER_BAND:
        if (values := getattr(cube, key)) is not None:
            file[key] = values
    write_texts(file, "band_names", cube.names)
    if cube.optics is not None:
        write_optics(file.create_group("optics"), cube.optics)
    file.attrs.update({key: value for key in (*_SCALARS, "verdict") if (value := getattr(cube, key)) is not None})
    file.attrs.update(quantity=cube.quantity, simulated=" ".join(cube.simulated), status=cube.status)


def write_native(path: Path, cube: Cube, progress: Progress = silent) -> None:
    """Write a cube to a new file, tile by tile unless it is in memory."""
    with create_hdf5(path, "cube") as file:
        _write_layer(file, "cube", cube.data, cube, progress)
        if cube.noise is not None:
            _write_layer(file, "noise", cube.noise, cube, progress)
        if cube.flags is not None:
            _write_flags(file, cube.flags, cube, progress)
        write_description(file, cube)


def _write_layer(file: h5py.File, name: str, layer: Sliceable, cube: Cube, progress: Progress) -> None:
    dtype = np.dtype(np.uint8) if layer.dtype == bool else layer.dtype.newbyteorder("=")
    dataset = file.create_dataset(name, cube.shape, dtype)
    for rows in [slice(0, cube.shape[1])] if type(layer) is np.ndarray else cube.row_tiles():
        dataset[:, rows] = np.asarray(layer[:, rows], dtype)
        progress(f"Writing {name}", rows.stop, cube.shape[1])


def _write_flags(file: h5py.File, flags: Sliceable, cube: Cube, progress: Progress) -> None:
    """Flags are sparse: a chunk with none is never stored, and the others are compressed."""
    bands, _, columns = cube.shape
    tiles = list(cube.row_tiles(min(TILE_VALUES, bands * _FLAG_CHUNK_PIXELS)))
    chunk = (1, tiles[0].stop, columns)
    dataset = file.create_dataset("flags", cube.shape, np.uint8, chunks=chunk, compression="gzip", compression_opts=1)
    for rows in tiles:
        tile = np.asarray(flags[:, rows], np.uint8)
        for band in np.flatnonzero(tile.any(axis=(1, 2))):
            dataset[band, rows] = tile[band]
        progress("Writing flags", rows.stop, cube.shape[1])


def redescribe(path: Path, cube: Cube, keys: Iterable[str]) -> None:
    """Set some fields of a cube file to those of `cube`, and leave all else in it as it is."""
    with h5py.File(path, "r+") as file:
        for key in keys:
            if key == "names":
                file.pop("band_names", None)
                write_texts(file, "band_names", cube.names)
            elif key in _PER_BAND:
                file.pop(key, None)
                file[key] = getattr(cube, key)
            else:
                file.attrs[key] = getattr(cube, key)


def read_native(path: Path) -> Cube:
    """Open a cube file. The pixels stay on disk until they are sliced."""
    file = open_hdf5(path, "cube")
    try:
        with refusing_damage(path, "a cube file"):
            cube = cube_in(file, str(path))
            if cube.status == "complete":
                require_stored(file["cube"], path)
            return cube
    except BaseException:
        file.close()
        raise


def cube_in(file: h5py.File, source: str) -> Cube:
    """The cube in an open file. Closing the cube closes the file."""
    if "cube" not in file:
        raise InputError(f"{source} has no /cube dataset, so it holds no image.")
    attributes = plain_attributes(file)
    per_band = {key: file[key][()] for key in _PER_BAND if key in file}
    return Cube(
        file["cube"],
        **{key: values for key, values in per_band.items() if not np.isnan(values).all()},
        **{key: attributes[key] for key in _SCALARS if key in attributes},
        names=read_texts(file, "band_names") if "band_names" in file else (),
        quantity=attributes.get("quantity", "unknown"),
        flags=file.get("flags"),
        noise=file.get("noise"),
        optics=read_optics(file["optics"]) if "optics" in file else None,
        status=attributes.get("status", "incomplete"),
        verdict=attributes["verdict"] if attributes.get("verdict") in ("pass", "warn", "fail") else None,
        simulated=tuple(attributes.get("simulated", "").split()),
        source=source,
        on_close=file.close,
    )
