"""Claims on outputs' names, so that two writers never cost each other their work."""

import hashlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from bandrig.analysis.errors import InputError

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


_held: ContextVar[frozenset[str]] = ContextVar("held", default=frozenset())


@contextmanager
def locked(name: str, timeout_s: float) -> Iterator[Path]:
    """Lock a name against this user's other processes, or raise TimeoutError. The system frees it if its holder dies.

    The `filelock` package does the same, but importing it would add a tenth to a small command's time.
    """
    folder = Path(tempfile.gettempdir(), f"bandrig-{os.getuid() if hasattr(os, 'getuid') else 'user'}")
    folder.mkdir(0o700, exist_ok=True)
    path = folder / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}.lock"
    deadline_s = time.monotonic() + timeout_s
    while True:
        with path.open("ab") as file:
            try:
                _lock(file.fileno())
                # Its last holder may have deleted it after we opened it.
                held = os.path.samestat(os.fstat(file.fileno()), path.stat())
            except (BlockingIOError, PermissionError, FileNotFoundError):
                held = False
            if held:
                try:
                    yield path
                finally:
                    with suppress(OSError):
                        path.unlink()
                return
        if time.monotonic() >= deadline_s:
            raise TimeoutError(f"Another bandrig holds the {name}.")
        time.sleep(0.02)


def _mark(path: Path) -> tuple[int, int, int] | None:
    return (found.st_ino, found.st_size, found.st_mtime_ns) if path.is_file() and (found := path.stat()) else None


@dataclass
class Claim:
    """An output's name, and the file that had it when the work began."""

    path: Path
    _before: tuple[int, int, int] | None

    def deliver(self, finished: Path) -> None:
        """Give a finished file the name, unless another program has taken it or will not let go of it."""
        problem = "was written by another program in the meantime"
        if _mark(self.path) in (None, self._before):
            try:
                finished.replace(self.path)
                self._before = _mark(self.path)
                return
            except PermissionError:
                problem = "cannot be replaced, as when another program has it open"
        stem, dot, suffixes = self.path.name.partition(".")
        names = (self.path.with_name(f"{stem}-{number}{dot}{suffixes}") for number in count(2))
        finished.rename(kept := next(name for name in names if not name.exists()))
        raise InputError(f"{self.path} {problem}, so it was left as it is. The new file is {kept}.")


@contextmanager
def claimed(path: Path) -> Iterator[Claim]:
    """Hold a name for the block. Another writer of ours is refused at once, and any other is noticed on delivery."""
    name = os.path.normcase(path.resolve())
    if name in _held.get():
        yield Claim(path, _mark(path))
        return
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(f"output {name}", 0))
        except TimeoutError:
            remedy = "Wait for it, or choose another name."
            raise InputError(f"{path} is being written by another command. {remedy}") from None
        stack.callback(_held.reset, _held.set(_held.get() | {name}))
        yield Claim(path, _mark(path))
