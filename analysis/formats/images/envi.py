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
from bandrig.analysis.formats.images.description import companions, describe, described_cube, storable
from bandrig.analysis.formats.images.lazy import LazyArray, rescaled
from bandrig.analysis.formats.images.raw import file_source, raw_array, row_blocks, write_bands
from bandrig.analysis.formats.wavelengths import ms_per, nm_per, wavelengths_in
from bandrig.analysis.progress import Progress
from bandrig.analysis.provenance import SETTING, Provenance

log = logging.getLogger(__name__)

WRITTEN_SUFFIXES = (".hdr", ".img", ".dat", ".raw", ".bsq", ".bil", ".bip")
_ORDERS = {"bsq": "brc", "bil": "rbc", "bip": "rcb"}
_NESTED = ("provenance", "optics")
_EXPOSURE = re.compile(
    r";?(tint1?|(exposure|integration|shutter)( ?time)?|int time)( ?[\[(]?(?P<unit>[mµμun]?s(ec)?|m\w+seconds)[\])]?)?"
)
_STANDARD_KEYS = {"wavelength_nm": "wavelength", "fwhm_nm": "fwhm", "names": "band names"}


def read_envi(path: Path, choice: Choice) -> Cube:
    """Open a cube by its header or its data file. Ignored values become NaN, and scale factors are applied."""
    header = read_header(path)
    if header.is_library:
        raise InputError(f"{path} is an ENVI spectral library: it holds a list of spectra, not an image.")
    stored, ours = _stored(header), _our_values(header)
    fields = _standard_fields(header, choice) | ({} if ours else _camera_fields(header))
    gain, offset, factor, ignored = map(
        header.numbers, ("data gain values", "data offset values", "reflectance scale factor", "data ignore value")
    )
    if any(values is not None and len(values) not in (1, len(stored)) for values in (gain, offset)):
        raise InputError(f"{header.path} must list a gain and an offset for each of {len(stored)} bands. Correct it.")
    white = float(factor[0]) if factor is not None and factor[0] > 0 and not choice.counts else 1.0
    gains, offsets = (1.0 if gain is None else gain) / white, (0.0 if offset is None else offset) / white
    if white != 1:
        fields["quantity"] = "reflectance"
    if np.any(gains != 1) or np.any(offsets):
        fields.pop("full_scale", None)
    if (good := header.numbers("bbl")) is not None and not good.all():
        log.warning("%s marks %d bands as bad. They are read like the rest.", header.path, (good == 0).sum())

    def companion(key: str) -> LazyArray | None:
        return _stored(read_header(file)) if (file := envi_companion(header.path, key)[0]).exists() else None

    data = rescaled(stored, None if ignored is None else float(ignored[0]), gains, offsets)
    return described_cube(data, ours, path, companion, **fields)


def _camera_fields(header: Header) -> dict[str, Any]:
    """The exposure, full scale and date, under the keys of Specim, Headwall, HySpex, Resonon and others."""
    # HySpex lists its settings in the description, and gives the integration time in µs.
    noted = re.search(r"Integration time = ([\d.]+)", header.fields.get("description", ""))
    exposures = [[float(noted[1]) / 1e3]] if noted else []
    settings, fields = {}, dict[str, Any]()
    for key, text in header.fields.items():
        numbers = [float(each.replace(",", ".")) for each in re.findall(r"\d+(?:\.\d*|,\d+$)?(?:[eE][-+]?\d+)?", text)]
        if (found := _EXPOSURE.fullmatch(key)) and numbers and all(numbers):
            exposures.append(
                [each * ms_per(found["unit"] or re.sub(r"[^a-zµμ]|e(?=[-+\d])", "", text)) for each in numbers]
            )
        elif re.fullmatch(r";?(analog |camera )?gain\d?( ?\(?db\)?)?|tint2", key) and len(numbers) == 1:
            settings[f"{SETTING}{key.lstrip(';')}"] = f"{numbers[0]:g}"
        elif key in ("ceiling", "saturation level", "saturation value") and numbers:
            fields["full_scale"] = numbers[0] or None
        elif key in ("bit depth", "bits per pixel") and numbers and 8 <= numbers[0] <= 16:
            fields.setdefault("full_scale", 2 ** numbers[0] - 1)
    if exposures and len(exposures[0]) in (1, header.shape[0]):
        fields["exposure_ms"] = np.resize(exposures[0], header.shape[0])
    date = header.fields.get("acquisition time") or header.fields.get("acquisition date", "")
    found = re.search(r"\d{4}-\d\d-\d\d(T\S+)?", date)
    return fields | {"provenance": Provenance(date=found[0] if found else "", fields=settings)}


def _stored(header: Header) -> LazyArray:
    offset, dtype = header.layout()
    interleave = header.fields.get("interleave", "bsq" if header.shape[0] == 1 else "").lower()
    if interleave not in _ORDERS:
        raise InputError(f"{header.path} must say `interleave = bsq`, `bil` or `bip`. Correct the header.")
    return raw_array(file_source(header.data_path), offset, header.shape, dtype, _ORDERS[interleave])


def _our_values(header: Header) -> dict[str, Any]:
    lists = (" shape", " ms", " simulated", " kinds", " raking", " polarised")
    values: dict[str, Any] = {
        key.removeprefix(OURS).replace(" ", "_"): header.names(key) if key.endswith(lists) else value
        for key, value in header.fields.items()
        if key.startswith(OURS)
    }
    values |= {key: json.loads("".join(header.names(OURS + key))) for key in _NESTED if key in values}
    return values


def _standard_fields(header: Header, choice: Choice) -> dict[str, Any]:
    count, names = header.shape[0], header.names("band names")
    ours = f"{OURS}format version" in header.fields
    # Other programs let commas into names, or only number the bands.
    if len(names) != count or all(re.fullmatch(r"Band \d+", name) for name in names):
        names = ()
    nm, fwhm, listed = (
        header.wavelength_nm(1 if ours else choice.bands),
        header.numbers("fwhm"),
        header.numbers("wavelength"),
    )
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
    if nm is None and ours:
        nm = listed if listed is not None and len(listed) == count else None
    elif nm is None and names:
        nm = wavelengths_in(names, None if choice.bands else header.path)
    size = header.names("pixel size")
    unit_nm = nm_per(size[2].partition("=")[2]) if len(size) == 3 and size[0] == size[1] else None
    pixel_size_um = round(float(size[0]) * unit_nm / 1e3, 9) if unit_nm else None
    return {"wavelength_nm": nm, "fwhm_nm": fwhm, "names": names, "pixel_size_um": pixel_size_um or None}


def envi_companion(header_path: Path, key: str) -> tuple[Path, Path]:
    """The header and the data file of a cube's flags or height."""
    return envi_files(header_path.with_name(f"{header_path.stem}_{key}.hdr"))


def envi_files(path: Path) -> tuple[Path, Path]:
    """The header and the data file for an output's name."""
    named_header = path.suffix.lower() == ".hdr"
    header = path if named_header else path.with_suffix(".hdr")
    bare = header.with_suffix("")
    data = path if not named_header else bare if bare.suffix.lower() in WRITTEN_SUFFIXES else path.with_suffix(".img")
    return header, data


def check_header_is_free(path: Path) -> None:
    """Refuse, even with --force, to write a header that another data file would then be read by."""
    header, data = envi_files(path)
    if others := [file for file in data_files_of(header) if file.name != data.name]:
        raise InputError(f"{header} would also pass for the header of {others[0].name}. Choose another name.")


def write_envi(path: Path, cube: Cube, progress: Progress) -> None:
    """Write band by band, unless the name ends in `.bil` or `.bip`. Companions go in cubes beside it."""
    header_path, data_path = envi_files(path)
    values = describe(cube)
    # In pieces, since GDAL limits a line's length.
    values |= {key: re.findall(".{1,200}", json.dumps(values[key])) for key in _NESTED if key in values}
    fields = _write_values(data_path, cube.data, progress)
    # Without this, viewers show three bands as red, green and blue.
    fields |= {"default bands": [cube.shape[0] // 2 + 1], "wavelength units": "Nanometers"}
    if lines := cube.provenance.lines():
        fields["description"] = [re.sub(r"[,{}=\s]+", " ", line)[:400] for line in lines]
    if cube.pixel_size_um:
        fields["pixel size"] = [f"{cube.pixel_size_um / 1e6:.12g}"] * 2 + ["units=Meters"]
    for key, value in values.items():
        value = ["nan" if item is None else item for item in value] if isinstance(value, list) else value
        fields[_STANDARD_KEYS.get(key, OURS + key.replace("_", " "))] = value
    write_header(header_path, fields)
    for key, layer in companions(cube).items():
        its_header, its_data = envi_companion(header_path, key)
        write_header(its_header, _write_values(its_data, layer, progress))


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
