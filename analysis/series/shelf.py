"""Tiles that wait on disk until all are placed."""

import tempfile
import threading
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.series.layers import Layers

HEIGHT = "height"
"""Stands for a band's number in the key of a tile's heights."""


class Shelf:
    """Pictures of one size by a key. Threads may share it, and it leaves no file behind."""

    def __init__(self, folder: Path, shape: tuple[int, int]) -> None:
        self._file, self._lock, self._shape = tempfile.TemporaryFile(dir=folder), threading.Lock(), shape  # noqa: SIM115
        self._starts: dict[object, list[int | None]] = {}
        weakref.finalize(self, self._file.close)

    def put(self, key: object, layers: Layers) -> None:
        """Store a picture, in the room of any that had its key. Flags that are all clear take none."""
        values, noise, flags = layers
        with self._lock:
            before = self._starts.get(key, [None] * 3)
            self._starts[key] = starts = list[int | None]()
            for layer, start in zip((values, noise, flags if np.any(flags) else None), before, strict=True):
                at = self._file.seek(0, 2) if start is None else self._file.seek(start)
                starts.append(None if layer is None else at)
                if layer is not None:
                    self._file.write(np.ascontiguousarray(layer).data)

    def get(self, key: object, rows: slice = slice(None), noise: bool = True) -> Layers:
        """Rows of a picture."""
        (top, bottom, _), starts = rows.indices(self._shape[0]), self._starts[key]

        def read(start: int | None, dtype: type) -> Any:
            if start is None:
                return None
            part: NDArray[Any] = np.empty((bottom - top, self._shape[1]), dtype)
            with self._lock:
                self._file.seek(start + top * self._shape[1] * part.itemsize)
                self._file.readinto(part.data)
            return part

        return Layers(
            *map(read, (starts[0], starts[1] if noise else None, starts[2]), (np.float32, np.float32, np.uint8))
        )
