"""What is known of a cube, as plain values that travel with an export."""

import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from bandrig.analysis.cube import Cube, Verdict
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.reading import read_text
from bandrig.analysis.provenance import Provenance

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


def _words(values: Any) -> tuple[str, ...]:
    return tuple(map(str, values))


def _numbers(values: Any) -> Any:
    return np.array(values, np.float64)


def _marks(values: Any) -> tuple[bool, ...]:
    return tuple(str(value) == "True" for value in values)


def _verdict(word: str) -> str:
    if word not in get_args(Verdict):
        raise ValueError(f"there is no verdict {word!r}")
    return word


FIELDS: dict[str, Callable[[Any], Any]] = {
    "wavelength_nm": _numbers,
    "fwhm_nm": _numbers,
    "exposure_ms": _numbers,
    "names": _words,
    "simulated": _words,
    "quantity": str,
    "verdict": _verdict,
    "pixel_size_um": float,
    "full_scale": float,
    "gain_db": float,
    "kinds": _words,
    "raking": _marks,
    "polarised": _marks,
}
"""The fields of a `Cube` that travel, each with the function that restores it."""


def describe(cube: Cube) -> dict[str, Any]:
    """The known fields, as JSON can hold them."""
    values: dict[str, Any] = {"format_version": FORMAT_VERSION, "shape": list(cube.shape)}
    for key in FIELDS:
        value = getattr(cube, key)
        if key in ("kinds", "raking", "polarised") and len(cube.plain_bands) == cube.shape[0]:
            continue
        if isinstance(value, tuple):
            values |= {key: list(value)} if value else {}
        elif value is not None:
            # A band without a known wavelength is NaN, which JSON spells null.
            values[key] = json.loads(json.dumps(np.asarray(value).tolist()), parse_constant=lambda _: None)
    values["provenance"] = cube.provenance.stamped("save").to_dict()
    return values | ({"has_flags": True} if cube.flags is not None else {})


def restored(values: Mapping[str, Any], shape: tuple[int, ...], path: Path) -> dict[str, Any]:
    """The arguments for `Cube` from what `describe` gave, or from nothing."""
    if (version := int(values.get("format_version", 0))) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, but this bandrig reads up to {FORMAT_VERSION}. Upgrade bandrig."
        )
    if tuple(values.get("shape", shape)) != shape:
        log.warning("%s describes a cube of another shape, so its wavelengths and names are not used.", path)
        return {}
    fields = {key: restore(values[key]) for key, restore in FIELDS.items() if key in values}
    return fields | ({"provenance": Provenance.from_dict(values["provenance"])} if "provenance" in values else {})


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write a description beside a format that has no room for one."""
    path.write_text(json.dumps(values, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """The description in a file, or nothing where there is no file."""
    return dict(json.loads(read_text(path))) if path.is_file() else {}


def flags_present(values: Mapping[str, Any], flags_path: Path) -> bool:
    """Whether a cube has a file of flags. One that an earlier export left behind does not count."""
    if values.get("has_flags") and not flags_path.exists():
        log.warning("%s is missing, so this cube's clipped and other bad pixels are not flagged.", flags_path)
    return bool(values.get("has_flags")) and flags_path.exists()


def storable(dtype: np.dtype[Any], codes: str) -> np.dtype[Any]:
    """The little-endian type for a format that has these, such as "u1 i2 f4": the first that holds every value."""
    fitting = [code for code in codes.split() if np.can_cast(dtype, code)]
    return np.dtype("<" + (dtype.str[1:] if dtype.str[1:] in fitting else [*fitting, "f8"][0]))
