"""What every reader shares: one refusal for a damaged file, limits on size, and text."""

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from bandrig.analysis.errors import DamagedFile, InputError, UnusedOption

Read = TypeVar("Read")

MAY_BE_KILLED = ContextVar("MAY_BE_KILLED", default=False)
"""Set by a command that has no device to release, so that a signal may end it at once."""

MAX_TEXT_BYTES = 100 << 20
MAX_COMPRESSION = 2000
"""Deflate packs a constant by about 1000 to 1. A file that claims more has a damaged header."""


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into a message that names the file."""
    try:
        yield
    except InputError as error:
        error.source = error.source or path
        raise
    except MemoryError:
        raise
    except Exception as error:
        # Decoders raise every kind of error on bad bytes. One with an errno is the system's, not the file's.
        if isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError):
            raise InputError(f"{error.filename or path} cannot be read ({error.strerror}). Check the path.") from error
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise
        cause = str(error)[:200] or type(error).__name__
        raise DamagedFile(f"{path} is damaged, cut short or not {kind} ({cause}). Copy or export it again.") from error


@contextmanager
def killable() -> Iterator[None]:
    """Let a signal end the process inside a library's parser. Python's handlers wait for it, were it for ever."""
    allowed = MAY_BE_KILLED.get() and threading.current_thread() is threading.main_thread()
    handled = [each for each in signal.Signals if allowed and signal.getsignal(each) is signal.default_int_handler]
    try:
        for each in handled:
            signal.signal(each, signal.SIG_DFL)
        yield
    finally:
        for each in handled:
            signal.signal(each, signal.default_int_handler)


def refuse_unused(reason: str, **options: object) -> None:
    """Refuse those of these options that were given, since for `reason` they cannot apply."""
    if given := [key for key, value in options.items() if value is not None]:
        raise UnusedOption(reason, *given)


def where_they_apply(
    read: Callable[..., Read], source: Any, options: Mapping[str, Any]
) -> tuple[Read, dict[str, UnusedOption]]:
    """`read(source, **options)` without those options that cannot apply to it, and the refusal of each."""
    unused: dict[str, UnusedOption] = {}
    while True:
        try:
            return read(source, **{key: options[key] for key in options if key not in unused}), unused
        except UnusedOption as error:
            if unused.keys() >= set(error.options):
                raise
            unused |= dict.fromkeys(error.options, error)


def require_size(path: Path, needed: int, claim: str) -> None:
    """Refuse a file with fewer than `needed` bytes. `claim` is what its header describes."""
    if (size := path.stat().st_size) < needed:
        raise InputError(
            f"{path} is cut short, or its header is wrong: {claim} need {needed:,} bytes, but the file has {size:,}. "
            "Copy it again, or correct the header."
        )


def require_credible(path: Path, unpacked: int, claim: str) -> None:
    """Refuse a compressed file that claims more than it could hold."""
    if unpacked > max(1 << 30, MAX_COMPRESSION * (size := path.stat().st_size)):
        raise InputError(
            f"{path} has a wrong header: {claim} need {unpacked:,} bytes, which its {size:,} bytes cannot hold. "
            "Copy or export it again."
        )


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A file's text, with \\n for every line end. Instruments put stray bytes in their headers, which do no harm."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the {max_bytes >> 20} MB that such a text file may have.")
    return path.read_text(encoding="utf-8-sig", errors="replace")
