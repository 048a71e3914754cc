"""The JSON file beside a format that has no room for a description, and whether it still describes that file."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bandrig.analysis.formats.reading import read_text

_ALWAYS_READ_BYTES = 16 << 20


def sidecar_of(path: Path) -> Path:
    """Where the description of a file is."""
    return path.with_name(f"{path.name}.json")


def write_json(path: Path, values: Mapping[str, Any]) -> None:
    """Write plain values."""
    path.write_text(json.dumps(values, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    """The values in a file, or nothing where there is no file."""
    return dict(json.loads(read_text(path))) if path.is_file() else {}


def write_sidecar(path: Path, values: Mapping[str, Any]) -> None:
    """Describe a file that has been written."""
    write_json(sidecar_of(path), {**values, "file_crc32": _crc(path), "file_time_ns": path.stat().st_mtime_ns})


def read_sidecar(path: Path) -> dict[str, Any]:
    """The description of a file, with `rewritten` set if that file has changed since."""
    values, now = read_json(sidecar_of(path)), path.stat()
    # A large file that still has its time is not read, so that it opens at once.
    untouched = now.st_size > _ALWAYS_READ_BYTES and now.st_mtime_ns == values.get("file_time_ns")
    same = "file_crc32" not in values or untouched or values["file_crc32"] == _crc(path)
    return values if same else values | {"rewritten": True}


def _crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc
