"""ENVI cubes: a text header beside a file of bare values."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.envi_header import DATA_TYPES, OURS, Header, data_files_of, read_header, write_header
from bandrig.analysis.formats.images.choice import Choice
from bandrig.analysis.formats.images.description import describe, flags_present, restored, storable
from bandrig.analysis.formats.images.lazy import LazyArray, rescaled
from bandrig.analysis.formats.images.raw import file_source, raw_array, row_blocks, write_bands
from bandrig.analysis.formats.wavelengths import nm_per, wavelengths_in
from bandrig.analysis.progress import Progress

log = logging.getLogger(__name__)

WRITTEN_SUFFIXES = (".hdr", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip")
_ORDERS = {"bsq": "brc", "bil": "rbc", "bip": "rcb"}
_STANDARD_KEYS = {"wavelength_nm": "wavelength", "fwhm_nm": "fwhm", "names": "band names"}


def read_envi(path: Path, choice: Choice) -> Cube:
    """Open a cube by its header or its data file. Ignored values become NaN, and scale factors are applied."""
    header = read_header(path)
    if header.is_library:
        raise InputError(f"{path} is an ENVI spectral library: it holds a list of spectra, not an image.")
    data, ours = _stored(header), _our_values(header)
    fields = _standard_fields(header, choice) | restored(ours, data.shape, header.path)
    gain, offset, factor, ignored = map(
        header.numbers, ("data gain values", "data offset values", "reflectance scale factor", "data ignore value")
    )
    if any(values is not None and len(values) not in (1, len(data)) for values in (gain, offset)):
        raise InputError(f"{header.path} must list a gain and an offset for each of {len(data)} bands. Correct it.")
    white = float(factor[0]) if factor is not None and factor[0] > 0 else 1.0
    gains, offsets = (1.0 if gain is None else gain) / white, (0.0 if offset is None else offset) / white
    if white != 1:
        fields.setdefault("quantity", "reflectance")
    if (good := header.numbers("bbl")) is not None and not good.all():
        log.warning("%s marks %d bands as bad. They are read like the rest.", header.path, (good == 0).sum())
    flags_path = _flags_header(header.path)
    flags = _stored(read_header(flags_path)) if flags_present(ours, flags_path) else None
    data = rescaled(data, None if ignored is None else float(ignored[0]), gains, offsets)
    return Cube(data, **fields, flags=flags, source=str(path))


def _stored(header: Header) -> LazyArray:
    offset, dtype = header.layout()
    interleave = header.fields.get("interleave", "bsq" if header.shape[0] == 1 else "").lower()
    if interleave not in _ORDERS:
        raise InputError(f"{header.path} must say `interleave = bsq`, `bil` or `bip`. Correct the header.")
    return raw_array(file_source(header.data_path), offset, header.shape, dtype, _ORDERS[interleave])


def _our_values(header: Header) -> dict[str, Any]:
    lists = (" ms", " simulated", " kinds", " raking", " polarised")
    values: dict[str, Any] = {
        key.removeprefix(OURS).replace(" ", "_"): header.names(key) if key.endswith(lists) else value
        for key, value in header.fields.items()
        if key.startswith(OURS)
    }
    if "provenance" in values:
        values["provenance"] = json.loads("".join(header.names(f"{OURS}provenance")))
    return values


def _standard_fields(header: Header, choice: Choice) -> dict[str, Any]:
    count, names = header.shape[0], header.names("band names")
    # Other programs let commas into names, or only number the bands.
    if len(names) != count or all(re.fullmatch(r"Band \d+", name) for name in names):
        names = ()
    nm, fwhm, listed = header.wavelength_nm(), header.numbers("fwhm"), header.numbers("wavelength")
    if nm is not None and listed is not None and len(nm) != count:
        if choice.bands is None:
            raise InputError(f"{header.path} lists {len(nm)} wavelengths for {count} bands. Give --wavelengths.")
        nm = None
    if fwhm is not None and len(fwhm) == count:
        # Widths are in the wavelengths' unit. The ratio also converts a narrow width in wavenumbers.
        factor = nm_per(header.fields.get("wavelength units", "")) if nm is None or listed is None else nm / listed
        fwhm = fwhm if np.all(factor == 1) else None if factor is None else np.round(fwhm * factor, 9)
    else:
        fwhm = None
    if nm is None and f"{OURS}format version" in header.fields:
        nm = listed if listed is not None and len(listed) == count else None
    elif nm is None and names:
        nm = wavelengths_in(names)
    size = header.names("pixel size")
    unit_nm = nm_per(size[2].partition("=")[2]) if len(size) == 3 and size[0] == size[1] else None
    pixel_size_um = round(float(size[0]) * unit_nm / 1e3, 9) if unit_nm else None
    return {"wavelength_nm": nm, "fwhm_nm": fwhm, "names": names, "pixel_size_um": pixel_size_um or None}


def _flags_header(header_path: Path) -> Path:
    return header_path.with_name(f"{header_path.stem}_flags.hdr")


def envi_files(path: Path) -> tuple[Path, Path, Path, Path]:
    """The header and the data file for an output's name, then those of its flags."""
    named_header = path.suffix.lower() == ".hdr"
    header = path if named_header else path.with_suffix(".hdr")
    bare = header.with_suffix("")
    data = path if not named_header else bare if bare.suffix.lower() in WRITTEN_SUFFIXES else path.with_suffix(".img")
    return header, data, _flags_header(header), _flags_header(header).with_suffix(".img")


def check_header_is_free(path: Path) -> None:
    """Refuse, even with --force, to write a header that another data file would then be read by."""
    header, data, *_ = envi_files(path)
    if others := [file for file in data_files_of(header) if file.name != data.name]:
        raise InputError(f"{header} would also pass for the header of {others[0].name}. Choose another name.")


def write_envi(path: Path, cube: Cube, progress: Progress) -> None:
    """Write band by band, unless the name ends in `.bil` or `.bip`. Flags go in a second cube beside it."""
    header_path, data_path, flags_header, flags_data = envi_files(path)
    values = describe(cube)
    del values["shape"]
    # In pieces, since GDAL limits a line's length.
    values["provenance"] = re.findall(".{1,200}", json.dumps(values["provenance"]))
    fields = _write_values(data_path, cube.data, progress)
    # Without this, viewers show three bands as red, green and blue.
    fields |= {"default bands": [cube.shape[0] // 2 + 1], "wavelength units": "Nanometers"}
    if cube.pixel_size_um:
        fields["pixel size"] = [f"{cube.pixel_size_um / 1e6:.12g}"] * 2 + ["units=Meters"]
    for key, value in values.items():
        value = ["nan" if item is None else item for item in value] if isinstance(value, list) else value
        fields[_STANDARD_KEYS.get(key, OURS + key.replace("_", " "))] = value
    write_header(header_path, fields)
    if cube.flags is not None:
        write_header(flags_header, _write_values(flags_data, cube.flags, progress))


def _write_values(path: Path, data: Sliceable, progress: Progress) -> dict[str, Any]:
    dtype = storable(data.dtype, " ".join(DATA_TYPES.values()))
    interleave = suffix if (suffix := path.suffix[1:].lower()) in _ORDERS else "bsq"
    if interleave == "bsq":
        write_bands(path, 0, data, dtype, progress)
    else:
        with path.open("wb") as file:
            for rows in row_blocks(data):
                block = np.moveaxis(np.asarray(data[:, rows]), 0, _ORDERS[interleave].index("b"))
                file.write(np.ascontiguousarray(block, dtype).data)
                progress("Writing rows", rows.stop, data.shape[1])
    code = next(code for code, name in DATA_TYPES.items() if name == dtype.str[1:])
    sizes = dict(zip(("samples", "lines", "bands"), data.shape[::-1], strict=True))
    layout = {"header offset": 0, "file type": "ENVI Standard", "data type": code, "byte order": 0}
    return {**sizes, **layout, "interleave": interleave}
