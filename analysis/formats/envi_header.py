"""ENVI headers, which describe both cubes and spectral libraries, and the data files that go with them."""

import logging
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.reading import read_text, require_size
from bandrig.analysis.formats.wavelengths import band_wavelengths
from bandrig.analysis.wording import by

log = logging.getLogger(__name__)

_ONLY_ENVI = (".hdr", ".img", ".raw", ".bsq", ".bil", ".bip", ".hyspex", ".envi", ".sli")
DATA_SUFFIXES = (*_ONLY_ENVI[1:], ".dat", ".bin", ".cube", ".cue", ".hsi", ".float", ".rfl", ".cla", ".slb", "")
DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_FLAT = re.compile(
    r"envi( (standard|classification|spectral library|raw).*)?|standard|other|unknown|raw|b[is][lpq]", re.I
)
_ALIASES = {
    "wavelength": r"wavelengths|wave ?lengths? ?\(?nm\)?|band cent(er|re)s",
    "wavelength units": r"wavelengths? unit|wavelengths units",
    "band names": r"band ?names?",
    "byte order": r"byteorder",
    "data ignore value": r"data ignore values|no ?data( value)?",
}
"""How people and programs misspell the keys that may be absent, and so would not be missed."""
OURS = "bandrig "
"""The start of the keys that only we write."""


@dataclass(frozen=True)
class Header:
    """A header's values as text, by lower-case key, and its data file."""

    path: Path
    fields: Mapping[str, str]
    data_path: Path

    def whole(self, key: str, default: int | None = None) -> int:
        """A count or a code."""
        text = self.fields.get(key) or ("" if default is None else str(default))
        if not re.fullmatch(r"[0-9]{1,18}(\.0*)?", text):
            found = f"has `{key} = {text[:40]}`, which is not a whole number" if text else f"has no `{key} =` line"
            raise InputError(f"{self.path} {found}. Correct the header.")
        return int(text.partition(".")[0])

    def numbers(self, key: str) -> NDArray[np.float64] | None:
        """A list of numbers, or None where there is none."""
        try:
            values = [float(item) for item in re.findall(r"[^,\s]+", self.fields.get(key, ""))]
        except ValueError as error:
            raise InputError(f"{self.path}: `{key}` must hold numbers ({error}). Correct the header.") from error
        return np.array(values) if values else None

    def names(self, key: str) -> tuple[str, ...]:
        """A list of names."""
        items = [item.strip() for item in self.fields.get(key, "").split(",") if item.strip()]
        return tuple(map(unquote, items) if f"{OURS}format version" in self.fields else items)

    @property
    def shape(self) -> tuple[int, int, int]:
        """(bands, lines, samples)."""
        return self.whole("bands"), self.whole("lines"), self.whole("samples")

    @property
    def is_library(self) -> bool:
        """Whether it describes a list of spectra, not an image."""
        return "library" in self.fields.get("file type", "").lower() or self.data_path.suffix.lower() == ".sli"

    def wavelength_nm(self, given: int | None = None) -> NDArray[np.float64] | None:
        """The wavelengths, or None where there are none or they only count the bands. See `band_wavelengths`."""
        values, unit = self.numbers("wavelength"), self.fields.get("wavelength units", "")
        if values is None or unit.lower() in ("index", "ghz", "mhz"):
            return None
        unit = unit if unit.lower() not in ("", "unknown") else self.fields.get("z plot titles", "")
        return band_wavelengths(values, unit, self.path, given)

    def layout(self) -> tuple[int, np.dtype[Any]]:
        """The offset and the type of the values, once the data file is known to hold them all."""
        code, offset = self.whole("data type"), self.whole("header offset", 0)
        if (kind := self.fields.get("file type", "")) and not _FLAT.fullmatch(kind):
            raise InputError(
                f"{self.path} says `file type = {kind}`, so its data file is not flat binary. "
                "Export the cube as ENVI Standard or, if that file is a TIFF, name it and not its header."
            )
        if code not in DATA_TYPES:
            raise InputError(f"{self.path} has `data type = {code}`, which is not one of ENVI's real number types.")
        for key in ("file compression", "major frame offsets", "minor frame offsets"):
            if (values := self.numbers(key)) is not None and values.any():
                raise InputError(f"{self.path} uses `{key}`, which bandrig does not read. Export it without.")
        if (order := self.whole("byte order", 0)) > 1:
            raise InputError(f"{self.path} has `byte order = {order}`, but only 0 and 1 exist. Correct the header.")
        dtype = np.dtype("<>"[order] + DATA_TYPES[code])
        claim, needed = f"{by(self.shape)} values of {dtype.name}", math.prod(self.shape) * dtype.itemsize
        if not needed:
            raise InputError(f"{self.path} describes {claim}, which is no data. Correct the header.")
        require_size(self.data_path, offset + needed, claim)
        if (held := self.data_path.stat().st_size - offset) > needed:
            message = f"{self.data_path} holds {held:,} bytes, but the {claim} in its header need only {needed:,}."
            if held % needed == 0:
                raise InputError(f"{message} Correct the header's data type or sizes.")
            log.warning("%s The rest is left out.", message)
        if not self.fields.get("byte order") and _looks_swapped(self.data_path, offset, needed, dtype):
            log.warning("%s states no byte order. Its values only make an image as big-endian ones.", self.path)
            dtype = dtype.newbyteorder()
        return offset, dtype


def _looks_swapped(path: Path, offset: int, size: int, dtype: np.dtype[Any]) -> bool:
    """Neighbours are alike in a picture or a spectrum, and unrelated once their bytes are swapped."""
    count = min(size // dtype.itemsize, 1 << 16)
    sample = np.fromfile(path, dtype, count, offset=offset + (size // dtype.itemsize - count) // 2 * dtype.itemsize)

    def roughness(values: NDArray[Any]) -> float:
        with np.errstate(all="ignore"):
            levels = np.log(np.abs(values.astype(np.float64)) + (1e-300 if dtype.kind == "f" else 1))
            return float(np.nansum(np.minimum(np.abs(np.diff(levels)), 5)))

    return 2 * roughness(sample.byteswap()) < roughness(sample)


def _beside(path: Path, names: Iterable[str]) -> list[Path]:
    """The files beside `path` that have one of these names in any letter case, in the order of the names."""
    wanted = [name.lower() for name in names]
    found = [file for file in path.parent.iterdir() if file.name.lower() in wanted]
    return sorted(found, key=lambda file: (wanted.index(file.name.lower()), file.name))


def header_of(data_path: Path) -> Path | None:
    """The header that goes with a data file."""
    return next(iter(_beside(data_path, [f"{data_path.name}.hdr", f"{data_path.stem}.hdr"])), None)


def is_envi(path: Path) -> bool:
    """Whether a file is an ENVI header or data file, going by its name and by those beside it."""
    suffix = path.suffix.lower()
    if suffix in _ONLY_ENVI:
        return True
    header = header_of(path)
    # A table of the same stem may lie beside a header, but a header with the file's whole name is that file's.
    return header is not None and (suffix in DATA_SUFFIXES or header.stem.lower() == path.name.lower())


def data_files_of(header_path: Path) -> list[Path]:
    """The files that a header could describe."""
    files = _beside(header_path, [header_path.stem + suffix for suffix in DATA_SUFFIXES])
    return [file for file in files if file.is_file() and header_of(file) in (header_path, None)]


def read_header(path: Path) -> Header:
    """The header for a path that names either the header or the data file."""
    if path.suffix.lower() != ".hdr":
        if (header_path := header_of(path)) is None:
            raise InputError(f"{path} is data without its ENVI header. Put {path.stem}.hdr beside it.")
        return Header(header_path, _fields(header_path), path)
    files = data_files_of(path)
    if not files:
        raise InputError(
            f"{path} is a header without its data: there is no {path.stem}.img, .raw, .dat or the like. "
            "Put the data file beside it or, if that has another extension, name it."
        )
    if len(files) > 1:
        raise InputError(f"{path} could describe {' or '.join(file.name for file in files)}. Name the data file.")
    return Header(path, _fields(path), files[0])


def _fields(path: Path) -> dict[str, str]:
    text = read_text(path, 16 << 20)
    if not text.lstrip().upper().startswith("ENVI"):
        kind = "is an ESRI header, not an ENVI one" if "NROWS" in text.upper() else "does not start with ENVI, in UTF-8"
        raise InputError(f"{path} {kind}. Export the cube with an ENVI header.")
    # Headwall notes the camera's settings in comments, which are kept under keys that start with a semicolon.
    comments = re.findall(r"(?m)^[ \t]*;([^=\n]*)=(.*)", text)
    fields = {f";{key.strip().lower()}": value.strip() for key, value in comments}
    lines = (line.strip() for line in text.split("\n") if not line.lstrip().startswith(";"))
    for line in lines:
        key, equals, value = (part.strip() for part in line.partition("="))
        if not equals:
            continue
        if value.startswith("{"):
            parts = [value[1:]]
            while "}" not in parts[-1]:
                if (more := next(lines, None)) is None:
                    raise InputError(f"{path} is cut short: the brace after `{key}` is never closed. Copy it again.")
                parts.append(more)
            value = " ".join(parts).rpartition("}")[0]
        else:
            value = value.partition(";")[0]
        key = " ".join(key.lower().replace("_", " ").split())
        fields[key] = value.strip()
        for proper in (proper for proper, spellings in _ALIASES.items() if re.fullmatch(spellings, key)):
            fields.setdefault(proper, value.strip())
    return fields


def write_header(path: Path, fields: Mapping[str, object]) -> None:
    """Write values, and lists of them one item a line, since GDAL limits a line's length."""
    lines = ["ENVI"]
    for key, value in fields.items():
        if isinstance(value, list | tuple):
            value = "{\n" + ",\n".join(f" {_escaped(str(item))}" for item in value) + "}"
        lines.append(f"{key} = {value}")
    path.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="replace", newline="\n")


def _escaped(item: str) -> str:
    """ENVI has no quoting, so what would end an item or start a comment is percent-encoded."""
    return re.sub(r"[,{}\x00-\x1f]|%(?=[0-9A-Fa-f]{2})|^[;\s]|\s$", lambda found: quote(found[0]), item)
