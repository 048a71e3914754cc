"""The elements of a version 5 MAT file. scipy loads and saves a variable whole, which a large cube does not allow."""

import math
import struct
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bandrig.analysis.cube import Sliceable
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.images.raw import Scratch, deferred, file_source, raw_array, transposed, write_bands
from bandrig.analysis.formats.reading import refusing_damage, require_credible, require_size
from bandrig.analysis.progress import Progress
from bandrig.analysis.wording import by

CLASSES = {6: "f8", 7: "f4", 8: "i1", 9: "u1", 10: "i2", 11: "u2", 12: "i4", 13: "u4", 14: "i8", 15: "u8"}
_STORED = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
    16: "u1",
    17: "u2",
}
_MATRIX, _COMPRESSED, _CHAR, _COMPLEX = 14, 15, 4, 0x800


@dataclass(frozen=True)
class Variable:
    """An array of real numbers or of text in a MAT file, with MATLAB's shape.

    `open(shape, order)` gives it as a (band, row, column) `shape`, where `order` names its axes, the slowest first.
    """

    shape: tuple[int, ...]
    is_text: bool
    open: Callable[[tuple[int, ...], str], LazyArray]


def variables_in(path: Path, endian: str) -> dict[str, Variable | None]:
    """Each variable by name. None stands for a struct, a cell array, or a sparse or complex array."""
    found, start, size = {}, 128, path.stat().st_size
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            kind, length = struct.unpack(f"{endian}II", file.read(8))
            if kind not in (_MATRIX, _COMPRESSED):
                raise ValueError(f"no variable starts at byte {start}")
            require_size(path, start + 8 + length, "its variables")
            head = file.read(min(length, 4096))
            head = zlib.decompressobj().decompress(head, 4096)[8:] if kind == _COMPRESSED else head
            name, variable = _variable(path, head, endian, start + 8, length, kind == _COMPRESSED)
            found[name] = variable
            start += 8 + length
    return {name: variable for name, variable in found.items() if name}


def _variable(
    path: Path, head: bytes, endian: str, start: int, length: int, packed: bool
) -> tuple[str, Variable | None]:
    def element(at: int) -> tuple[int, int, int, int]:
        """The type, the start and the length of the element's content, and where the next element starts."""
        kind, count = struct.unpack_from(f"{endian}II", head, at)
        return (
            (kind & 0xFFFF, at + 4, kind >> 16, at + 8)
            if kind >> 16
            else (kind, at + 8, count, at + 8 + count + -count % 8)
        )

    (flags,) = struct.unpack_from(f"{endian}I", head, 8)
    if flags & 0xFF > 15:
        return "", None
    _, at, count, following = element(16)
    shape = struct.unpack_from(f"{endian}{count // 4}I", head, at)
    _, at, count, following = element(following)
    name = head[at : at + count].decode("latin-1")
    if (flags & 0xFF not in CLASSES and flags & 0xFF != _CHAR) or flags & _COMPLEX or not math.prod(shape):
        return name, None
    kind, at, count, _ = element(following)
    stored, is_text = np.dtype(endian + _STORED[kind]), flags & 0xFF == _CHAR
    require_credible(path, math.prod(shape) * stored.itemsize, f"the {by(shape)} values of {name}")
    if is_text and count != math.prod(shape) * stored.itemsize:
        return name, None
    if count != math.prod(shape) * stored.itemsize or (not packed and at + count > length):
        raise ValueError(f"{name} does not hold its {by(shape)} values")
    source = file_source(path)

    def unpacked() -> Iterator[bytes]:
        with refusing_damage(path, "a MAT file"), source() as file:
            file.seek(start)
            stream, total = zlib.decompressobj(), 0
            while not stream.eof and total <= at + count + 16:
                chunk = stream.unconsumed_tail or file.read(1 << 20)
                if not (block := stream.decompress(chunk, 8 << 20)) and not chunk:
                    break
                total += len(block)
                yield block
            if not stream.eof or total < 8 + at + count:
                raise ValueError(f"{name} does not unpack to its {by(shape)} values")

    def open_as(cube_shape: tuple[int, ...], order: str) -> LazyArray:
        def make() -> LazyArray:
            if not packed:
                return raw_array(source, start + at, cube_shape, stored, order)
            scratch = Scratch()
            return raw_array(scratch, scratch.append(unpacked()) + 8 + at, cube_shape, stored, order)

        # MATLAB stores whole-numbered doubles in a smaller type.
        return deferred(cube_shape, CLASSES.get(flags & 0xFF, stored), make)

    return name, Variable(shape, is_text, open_as)


def append_cube(path: Path, name: str, data: Sliceable, dtype: np.dtype[Any], progress: Progress) -> None:
    """Add a (band, row, column) array to a little-endian file, as MATLAB's rows by columns by bands."""

    def element(kind: int, content: bytes) -> bytes:
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    matlab_class, kind = (next(key for key in table if table[key] == dtype.str[1:]) for table in (CLASSES, _STORED))
    bands, rows, columns = data.shape
    count = bands * rows * columns * dtype.itemsize
    head = element(6, struct.pack("<II", matlab_class, 0)) + element(5, struct.pack("<3i", rows, columns, bands))
    head += element(1, name.encode()) + struct.pack("<II", kind, count)
    with path.open("ab") as file:
        file.write(struct.pack("<II", _MATRIX, len(head) + count + -count % 8) + head)
    write_bands(path, path.stat().st_size, transposed(data), dtype, progress)
    with path.open("ab") as file:
        file.write(bytes(-count % 8))
