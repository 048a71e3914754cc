"""Where a capture is written, so that no stop at any moment costs the user a band or a file."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.claims import Claim, claimed
from bandrig.analysis.formats.images.suffixes import HDF5_SUFFIXES
from bandrig.analysis.formats.output import check_output


def require_hdf5(path: Path) -> Path:
    """Refuse a name that promises another format."""
    if path.suffix.lower() not in HDF5_SUFFIXES:
        raise InputError(f"A capture is written as .h5, not as {path}. `bandrig convert` makes other formats from it.")
    return path


@dataclass(frozen=True)
class Destination:
    """A capture's file. One that is to replace it grows beside it, as `NAME.unfinished.h5`.

    If that is there too, the next is `NAME.unfinished-2.h5`, so nothing goes until something complete replaces it.
    """

    path: Path

    def _unfinished(self) -> dict[int, Path]:
        pattern = re.compile(rf"{re.escape(self.path.stem)}\.unfinished(?:-(\d+))?{re.escape(self.path.suffix)}")
        beside = self.path.parent.iterdir() if self.path.parent.is_dir() else ()
        return {int(found[1] or 1): path for path in beside if (found := pattern.fullmatch(path.name))}

    @property
    def latest(self) -> Path | None:
        """The file that a resume or a retake starts from."""
        unfinished = self._unfinished()
        return unfinished[max(unfinished)] if unfinished else self.path if self.path.is_file() else None

    @property
    def for_new(self) -> Path:
        """Where a new file is written."""
        if self.latest is None:
            return self.path
        number = max(self._unfinished(), default=0) + 1
        return self.path.with_suffix(f".unfinished{f'-{number}' if number > 1 else ''}{self.path.suffix}")

    def check(self, may_exist: bool) -> None:
        """Refuse an output that cannot be written, or that would cost an earlier file."""
        check_output(require_hdf5(self.path), force=True)
        if self.latest and not may_exist:
            raise InputError(
                f"{self.latest} already exists. Choose another name, or give --force to replace it. "
                "--resume finishes a capture that stopped early."
            )

    @contextmanager
    def claimed(self, may_exist: bool) -> Iterator[Callable[[Path], None]]:
        """Check the name, and hold it for the block. That gets the function which gives a complete file the name."""
        with claimed(self.path) as claim:
            self.check(may_exist)
            yield partial(self._deliver, claim)

    def _deliver(self, claim: Claim, finished: Path) -> None:
        """The file is on the disk before those that it replaces go."""
        if finished != self.path:
            with finished.open("r+b") as file:
                os.fsync(file.fileno())
            # These first, or a stop between the two steps would leave an older one to be resumed.
            for superseded in set(self._unfinished().values()) - {finished}:
                superseded.unlink()
            claim.deliver(finished)
