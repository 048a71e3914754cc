"""What is known of a cube, as plain values that travel with an export."""

import base64
import dataclasses
import json
import logging
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np

from bandrig.analysis.cube import Cube, Sliceable, Verdict
from bandrig.analysis.errors import InputError
from bandrig.analysis.frames.noise import Noise
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.spectral.optics import Optics

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
COMPANIONS = ("flags", "height")
"""The images that go with a cube's own, each as a cube of the same format."""

_SAMPLED_VALUES = 1 << 20
_MAX_CURVE_BYTES = 256 << 20
_CURVES = ("wavelength_nm", "lamp", "common", "filters", "sensor")
_MARKS = ("kinds", "raking", "polarised")
_OF_THE_VALUES = ("verdict", "quantity", "full_scale", "has_flags")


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


def _packed_optics(optics: Optics) -> dict[str, Any]:
    values = dataclasses.asdict(optics)
    for key in _CURVES:
        values[key] = base64.b64encode(zlib.compress(values[key].astype("<f4").tobytes())).decode()
    return values | {"first_nm": optics.wavelength_nm[0].item(), "last_nm": optics.wavelength_nm[-1].item()}


def _optics(packed: Mapping[str, Any]) -> Optics:
    values = dict(packed)
    for key in _CURVES:
        raw = zlib.decompressobj().decompress(base64.b64decode(values[key]), _MAX_CURVE_BYTES)
        values[key] = np.frombuffer(raw, "<f4").astype(np.float64)
    # Single precision serves the curves, but would make the grid uneven.
    grid = np.linspace(values.pop("first_nm"), values.pop("last_nm"), len(values["wavelength_nm"]))
    values |= {key: values[key].reshape(-1, len(grid)) for key in ("lamp", "filters")}
    values.update(wavelength_nm=grid, names=_words(values["names"]), noise=Noise(**values["noise"]))
    return Optics(**values)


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
    "provenance": Provenance.from_dict,
    "optics": _optics,
}
"""The fields of a `Cube` that travel, each with the function that restores it."""


def companions(cube: Cube) -> dict[str, Sliceable]:
    """Those of the `COMPANIONS` that a cube has, as (band, row, column)."""
    height = None if cube.height_um is None else np.asarray(cube.height_um[:], np.float32)[None]
    return {key: layer for key, layer in zip(COMPANIONS, (cube.flags, height), strict=True) if layer is not None}


def describe(cube: Cube) -> dict[str, Any]:
    """The known fields, as JSON can hold them."""
    values: dict[str, Any] = {"format_version": FORMAT_VERSION, "shape": list(cube.shape)}
    for key in FIELDS:
        value = getattr(cube, key)
        if value is None or (key in _MARKS and len(cube.plain_bands) == cube.shape[0]):
            continue
        if isinstance(value, Provenance):
            values[key] = value.stamped("save").to_dict()
        elif isinstance(value, Optics):
            values[key] = _packed_optics(value)
        elif isinstance(value, tuple):
            values |= {key: list(value)} if value else {}
        else:
            # A band without a known wavelength is NaN, which JSON spells null.
            values[key] = json.loads(json.dumps(np.asarray(value).tolist()), parse_constant=lambda _: None)
    return values | {f"has_{key}": True for key in companions(cube)} | {"sample_crc32": _sample_crc(cube.data)}


def _sample_crc(data: Sliceable) -> int:
    """Of all the values of a small cube, and of four runs of rows in a large one, whatever type holds them."""
    bands, rows, columns = data.shape
    run, crc = max(1, _SAMPLED_VALUES // (4 * bands * columns)), 0
    for start in range(0, rows, run) if rows <= 4 * run else range(rows // 8, rows, -(-rows // 4)):
        with np.errstate(invalid="ignore"):
            block = np.array(data[:, start : start + run], "<f8", order="C")
        block[np.isnan(block)] = np.nan
        crc = zlib.crc32(block.data, crc)
    return crc


def described_cube(
    data: Sliceable,
    values: Mapping[str, Any],
    path: Path,
    companion: Callable[[str], Sliceable | None],
    **stated: Any,
) -> Cube:
    """A cube from what `describe` gave, which may be nothing, over what its format has `stated`.

    `companion` opens one of the `COMPANIONS`, or gives None if it is missing.
    """
    if (version := int(values.get("format_version", 0))) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format_version {version}, but this bandrig reads up to {FORMAT_VERSION}. Upgrade bandrig."
        )
    if tuple(map(int, values.get("shape", data.shape))) != data.shape:
        log.warning("%s was described as a cube of another shape, so that description is not used.", path)
        values = {}
    if values.get("rewritten") or ("sample_crc32" in values and int(values["sample_crc32"]) != _sample_crc(data)):
        log.warning("%s has changed since bandrig wrote it, so its verdict, flags and quantity no longer hold.", path)
        values = {key: value for key, value in values.items() if key not in _OF_THE_VALUES}
        values["provenance"] = Provenance.from_dict(values.get("provenance")).rewritten().to_dict()
    fields = stated | {key: restore(values[key]) for key, restore in FIELDS.items() if key in values}
    layers = {key: companion(key) for key in COMPANIONS if values.get(f"has_{key}")}
    for key in (key for key, layer in layers.items() if layer is None):
        log.warning("The file with the %s of %s is missing, so this cube has none.", key, path)
    height = layers.get("height")
    height_um = None if height is None else np.asarray(height[0])
    return Cube(data, **fields, flags=layers.get("flags"), height_um=height_um, source=str(path))


def storable(dtype: np.dtype[Any], codes: str) -> np.dtype[Any]:
    """The little-endian type for a format that has these, such as "u1 i2 f4": the first that holds every value."""
    fitting = [code for code in codes.split() if np.can_cast(dtype, code)]
    return np.dtype("<" + (dtype.str[1:] if dtype.str[1:] in fitting else [*fitting, "f8"][0]))
