"""Guards against the ways in which the HDF5 library itself hangs or crashes."""

import _thread
import io
import signal
import struct
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

_HEAP = b"GCOL\x01"


def members(mapping: h5py.Group | h5py.AttributeManager) -> list[tuple[str, Any]]:
    """Its items. h5py's own iterator holds the library's lock, and so would a traceback that a notebook keeps."""
    return list(mapping.items())


def require_sound_heaps(file: h5py.File, path: Path) -> None:
    """Raise ValueError for a damaged heap of strings. HDF5 can loop for ever on reading any string of such a heap."""
    stored = [(path.stat().st_size, 0)]

    def note(group: h5py.h5g.GroupID, depth: int) -> None:
        for name in group:
            node = h5py.h5o.open(group, name)
            if isinstance(node, h5py.h5g.GroupID) and depth:
                note(node, depth - 1)
            elif isinstance(node, h5py.h5d.DatasetID):
                if node.get_create_plist().get_layout() == h5py.h5d.CHUNKED:
                    node.chunk_iter(lambda chunk: stored.append((chunk.byte_offset, chunk.size)))
                elif (offset := node.get_offset()) is not None:
                    stored.append((offset, node.get_storage_size()))

    # Deeper groups grow during a capture, and a killed one may have left them torn.
    note(file["/"].id, 1)
    # No call gives a heap's address, so the bytes between those datasets are searched.
    with path.open("rb") as raw:
        position = 0
        for start, size in sorted(stored):
            raw.seek(position)
            between = raw.read(min(max(start - position, 0), 16 << 20))
            position, at = max(position, min(start + size, stored[0][0])), -1
            while (at := between.find(_HEAP, at + 1)) >= 0:
                _walk_heap(between, at)


def _walk_heap(content: bytes, start: int) -> None:
    end, at = start + struct.unpack_from("<Q", content, start + 8)[0], start + 16
    while at + 16 <= min(end, len(content)):
        index, size = struct.unpack_from("<H6xQ", content, at)
        # The first object is the free space, and counts its own header.
        at += 16 + size + -size % 8 if index else size
        if at > end or not (index or at == end):
            raise ValueError("a heap of its strings is broken")
    if end > len(content):
        raise ValueError("a heap of its strings is too long")


class ForgivingFile(io.FileIO):
    """A file that keeps a failed write to itself, as `error`. HDF5 cannot close a file after one, and may crash."""

    error: OSError | None = None

    def write(self, content: Any, /) -> int:
        view = rest = memoryview(content).cast("B")
        try:
            while rest and self.error is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(view)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0


@contextmanager
def signals_between_writes() -> Iterator[None]:
    """Put off a signal that arrives inside a write of a `ForgivingFile`, since to HDF5 its exception is a failure."""
    main = threading.current_thread() is threading.main_thread()
    handlers = {each: signal.getsignal(each) for each in signal.Signals if main and callable(signal.getsignal(each))}
    writing = ForgivingFile.write.__code__, ForgivingFile.truncate.__code__
    waiting: dict[int, threading.Timer] = {}

    def handle(number: int, frame: Any) -> None:
        if number in waiting:
            waiting.pop(number).cancel()
        if any(each.f_code in writing for each, _ in traceback.walk_stack(frame)):
            waiting[number] = threading.Timer(0.002, _thread.interrupt_main, [number])
            waiting[number].start()
        else:
            handlers[number](number, frame)  # type: ignore[index, misc, operator]

    try:
        for each in handlers:
            signal.signal(each, handle)
        yield
    finally:
        for timer in waiting.values():
            timer.cancel()
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in waiting:
            signal.raise_signal(number)
