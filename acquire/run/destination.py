"""Where a capture is written, so that no stop at any moment costs the user a band or a file."""

import os
from dataclasses import dataclass
from pathlib import Path

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.images.suffixes import HDF5_SUFFIXES
from bandrig.analysis.formats.output import check_output


def require_hdf5(path: Path) -> Path:
    """Refuse a name that promises another format."""
    if path.suffix.lower() not in HDF5_SUFFIXES:
        raise InputError(f"A capture is written as .h5, not as {path}. `bandrig convert` makes other formats from it.")
    return path


@dataclass(frozen=True)
class Destination:
    """A capture's file. One that is to replace another grows beside it, as `NAME.unfinished.h5`."""

    path: Path

    @property
    def beside(self) -> Path:
        """Where a replacement grows."""
        return self.path.with_suffix(f".unfinished{self.path.suffix}")

    @property
    def latest(self) -> Path | None:
        """The file that a resume or a retake starts from."""
        return next((path for path in (self.beside, self.path) if path.is_file()), None)

    @property
    def for_new(self) -> Path:
        """Where a new file is written."""
        return self.beside if self.latest else self.path

    def check(self, may_exist: bool) -> None:
        """Refuse an output that cannot be written, or that would cost an earlier file."""
        require_hdf5(self.path)
        if self.latest and not may_exist:
            raise InputError(
                f"{self.latest} already exists. Choose another name, or give --force to replace it. "
                "--resume finishes a capture that stopped early."
            )
        check_output(self.path, force=True)

    def deliver(self, finished: Path) -> None:
        """Give a complete file its name. It is on the disk before the file that it replaces goes."""
        if finished != self.path:
            with finished.open("r+b") as file:
                os.fsync(file.fileno())
            finished.replace(self.path)
