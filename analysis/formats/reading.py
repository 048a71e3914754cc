"""What every reader shares: one refusal for a damaged file, limits on size, and text."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bandrig.analysis.errors import InputError

MAX_TEXT_BYTES = 100 << 20
MAX_COMPRESSION = 2000
"""Deflate packs a constant by about 1000 to 1. A file that claims more has a damaged header."""


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a damaged file into a message that names the file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Decoders raise every kind of error on bad bytes. One with an errno is the system's, not the file's.
        if isinstance(error, PermissionError | FileNotFoundError | IsADirectoryError):
            raise InputError(f"{error.filename or path} cannot be read ({error.strerror}). Check the path.") from error
        if isinstance(error, OSError) and error.errno not in (None, 22):
            raise
        cause = str(error)[:200] or type(error).__name__
        raise InputError(f"{path} is damaged, cut short or not {kind} ({cause}). Copy or export it again.") from error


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
    with path.open("rb") as file:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise InputError(f"{path} is UTF-16 text. Save it as UTF-8.")
    return path.read_text(encoding="utf-8-sig", errors="replace").replace("\0", "")
