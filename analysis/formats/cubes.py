"""The one way in and the one way out for cubes. The format follows the extension. See docs/formats.md.

Each format is imported only when it is used, because whole-process time counts.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from bandrig.analysis.cube import Cube, Quantity, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.envi_header import header_of, is_envi
from bandrig.analysis.formats.images import envi, npy
from bandrig.analysis.formats.images.arrays import array_cube, file_behind
from bandrig.analysis.formats.images.choice import BandAxis, Choice, named_axis
from bandrig.analysis.formats.images.description import companions
from bandrig.analysis.formats.images.given import with_given
from bandrig.analysis.formats.images.raw import Scratch
from bandrig.analysis.formats.images.sites import by_site, warn_of_chequer
from bandrig.analysis.formats.images.suffixes import (
    HDF5_SUFFIXES,
    PICTURE_SUFFIXES,
    TIFF_SUFFIXES,
    WRITTEN_TIFF_SUFFIXES,
)
from bandrig.analysis.formats.output import PathLike, check_output, new_file, new_folder, refuse_replacing
from bandrig.analysis.formats.reading import refusing_damage
from bandrig.analysis.formats.sidecar import sidecar_of
from bandrig.analysis.formats.wavelengths import Nanometres, nanometres
from bandrig.analysis.progress import Progress, silent

CubeLike = Cube | Sliceable | PathLike

_FORMATS = {
    **dict.fromkeys(HDF5_SUFFIXES, "HDF5"),
    **dict.fromkeys(envi.WRITTEN_SUFFIXES, "ENVI"),
    **dict.fromkeys(TIFF_SUFFIXES, "TIFF"),
    ".mat": "MAT",
    ".npy": "NumPy",
}


def open_cube(
    path: CubeLike,
    *,
    wavelength_nm: Nanometres | None = None,
    fwhm_nm: Nanometres | float | None = None,
    pixel_size_um: float | None = None,
    quantity: Quantity | None = None,
    variable: str | None = None,
    band_axis: BandAxis | int | None = None,
    time: int | None = None,
    z: int | None = None,
    position: int | None = None,
    band_files: str | None = None,
    bayer: str | None = None,
    object_id: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Cube:
    """Open a cube of ours, ENVI, TIFF, MAT, `.npy`, one image, or a folder of band images. Pixels are read on demand.

    Args:
        path: The file or folder. For ENVI, the header or the data file. Or an array, a masked array, an xarray or an
            image of Spectral Python, which is not copied.
        wavelength_nm: The bands' centres. This and the next three replace what the file says.
        fwhm_nm: The bands' widths, or one for all.
        pixel_size_um: The side of a pixel on the object.
        quantity: What the values measure.
        variable: The array of a MAT file that holds several.
        band_axis: `first`, `middle` or `last` (or NumPy's 0, 1, 2) for a bare array; `c`, `z` or `t` for a TIFF stack.
        time: The time point of a TIFF stack, from 1.
        z: Its z slice, from 1.
        position: Its stage position or image, from 1.
        band_files: A pattern, such as `object_*.tif`, for the bands in a folder.
        bayer: The pattern of a colour camera's raw frames, such as `GBRG`. Each picture then gives three bands.
        object_id: The object's name or number, for the cube's provenance.
        fields: The lab's own, such as an accession number or rights, which are added to it.
    """
    centres = nanometres(wavelength_nm)
    bands = None if centres is None else len(centres)
    choice = Choice(bands, variable, named_axis(band_axis), time, z, position, band_files, quantity == "counts")
    cube = _opened(path, choice)
    try:
        details = {"object_id": object_id, "fields": fields}
        described = with_given(cube, centres, nanometres(fwhm_nm), pixel_size_um, quantity, details)
        if bayer is None and not described.provenance.version and isinstance(path, str | os.PathLike):
            warn_of_chequer(described)
        return described if bayer is None else by_site(described, bayer)
    except BaseException:
        cube.close()
        raise


def _opened(given: CubeLike, choice: Choice) -> Cube:
    if isinstance(given, Cube):
        choice.refuse_unused("Cube", given.source)
        return replace(given, on_close=None)
    if not isinstance(given := file_behind(given), str | os.PathLike):
        return array_cube(given, choice)
    path = Path(given)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    with refusing_damage(path, "a cube"):
        return _read(_cube_within(path) if path.is_dir() and choice.band_files is None else path, choice)


def stored_format(path: Path) -> str | None:
    """The cube format that an existing path is in, going by its name, or None."""
    suffix = path.suffix.lower()
    if path.is_dir():
        return "folder"
    if suffix in PICTURE_SUFFIXES:
        return "image"
    if is_envi(path):
        return "ENVI"
    # Without a header, a .dat file is more likely a spectrometer's text.
    return None if suffix == ".dat" else _FORMATS.get(suffix)


def _cube_within(folder: Path) -> Path:
    """The one cube file of a folder that has no band images, at most a preview. Otherwise the folder."""
    files = sorted(file for file in folder.iterdir() if not file.name.startswith("."))
    cubes = [file for file in files if file.suffix.lower() in (".hdr", ".mat", ".npy", *HDF5_SUFFIXES)]
    images = [file for file in files if file.suffix.lower() in TIFF_SUFFIXES + PICTURE_SUFFIXES]
    if not cubes or len(images) > len(cubes) or any(file.suffix.lower() in TIFF_SUFFIXES for file in images):
        return folder
    if len(cubes) > 1:
        raise InputError(f"{folder} holds several cubes, such as {cubes[0].name} and {cubes[1].name}. Name one.")
    return cubes[0]


def _read(path: Path, choice: Choice) -> Cube:
    kind = stored_format(path) or ("ENVI" if header_of(path) else None)
    if kind:
        choice.refuse_unused(kind, path)
    match kind:
        case "HDF5":
            from bandrig.analysis.formats.native import read_native

            return read_native(path)
        case "ENVI":
            return envi.read_envi(path, choice)
        case "NumPy":
            return npy.read_npy(path, choice)
        case "TIFF":
            from bandrig.analysis.formats.images.tiff import read_tiff

            return read_tiff(path, choice)
        case "MAT":
            from bandrig.analysis.formats.images.mat import read_mat

            return read_mat(path, choice)
        case "folder":
            from bandrig.analysis.formats.images.folder import read_folder

            return read_folder(path, choice)
        case "image":
            from bandrig.analysis.formats.images.picture import picture_array

            return Cube(picture_array(path, Scratch()), source=str(path))
    raise InputError(
        f"{path} is not a kind of cube that bandrig reads. Give .h5, ENVI data with its .hdr, .tif, .mat, .npy or a "
        "folder of band images."
    )


@contextmanager
def usable_cube(cube: CubeLike, bands: int | None = None) -> Iterator[Cube]:
    """A cube for analysis, from anything that `open_cube` takes. Only what it opened is closed.

    `bands` is how many a model expects, which settles the band axis of a bare array.
    """
    stored = isinstance(cube, str | os.PathLike)
    with nullcontext(cube) if isinstance(cube, Cube) else _opened(cube, Choice(None if stored else bands)) as opened:
        opened.require_usable()
        yield opened


def output_format(path: PathLike) -> str:
    """The format that `save_cube` gives this name. One without an extension, or ending in a slash, is a folder."""
    suffix = Path(path).suffix.lower()
    if not suffix or os.fspath(path).endswith(("/", os.sep)) or (suffix not in _FORMATS and Path(path).is_dir()):
        return "folder"
    if suffix not in _FORMATS or suffix in TIFF_SUFFIXES[len(WRITTEN_TIFF_SUFFIXES) :]:
        raise InputError(
            f"A cube cannot be written as {path}. Use .h5, .hdr (ENVI), .ome.tif, .mat, .npy, or no extension for a "
            "folder of TIFFs."
        )
    return _FORMATS[suffix]


def refuse_replacing_cubes(output: PathLike, sources: Iterable[str]) -> None:
    """Refuse, even with `force`, to write a cube over the files or the folder of one that is being read."""
    path = Path(output)
    written = envi.envi_files(path) if output_format(output) == "ENVI" else (path,)
    for source in map(Path, sources):
        if path.is_dir() and source.is_dir() and path.samefile(source):
            raise InputError(f"{path} is an input of this command, so it cannot be the output. Choose another name.")
        for file in written:
            refuse_replacing(file, [source, header_of(source) if is_envi(source) else None])


def save_cube(cube: CubeLike, path: PathLike, *, force: bool = False, progress: Progress = silent) -> None:
    """Write a cube. An existing file is kept unless `force`, and replaced only once the new one is whole."""
    if not isinstance(cube, Cube):
        with open_cube(cube) as opened:
            refuse_replacing_cubes(path, [opened.source])
            return save_cube(opened, path, force=force, progress=progress)
    kind, path = output_format(path), Path(path)
    if kind != "HDF5":
        # No other program would see that bands are missing.
        cube.require_usable()
    if kind == "folder":
        return _save_folder(cube, path, force, progress)
    write, others = _writer(kind, path, list(companions(cube)))
    for other in others:
        check_output(other, force)
    if kind == "ENVI":
        envi.check_header_is_free(path)
    with new_file(path, force) as staged:
        return write(staged, cube, progress)


def _writer(kind: str, path: Path, keys: list[str]) -> tuple[Callable[[Path, Cube, Progress], None], Sequence[Path]]:
    """A format's writer, and the files that it writes beside `path`."""
    if kind == "ENVI":
        files = envi.envi_files(path)
        return envi.write_envi, [*files, *(file for key in keys for file in envi.envi_companion(files[0], key))]
    if kind == "NumPy":
        return npy.write_npy, [sidecar_of(path), *(npy.npy_companion(path, key) for key in keys)]
    if kind == "TIFF":
        from bandrig.analysis.formats.images.ome import write_ome

        return write_ome, ()
    if kind == "MAT":
        from bandrig.analysis.formats.images.mat import write_mat

        return write_mat, ()
    from bandrig.analysis.formats.native import write_native

    return write_native, ()


def _save_folder(cube: Cube, path: Path, force: bool, progress: Progress) -> None:
    from bandrig.analysis.formats.images.folder import write_folder, written_files

    with new_folder(path, force) as staging:
        earlier = written_files(path)
        write_folder(staging, cube, progress)
        stale = earlier - {path / file.relative_to(staging) for file in staging.rglob("*")}
    # Another program would take the bands of the export that this one replaces for more of its own.
    for file in stale:
        file.unlink(missing_ok=True)
