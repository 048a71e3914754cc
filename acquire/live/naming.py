"""Names for the files of a series, none of which is ever taken twice."""

import re
from itertools import count
from pathlib import Path

from bandrig.acquire.capture.destination import Destination

LONGEST_STEM_BYTES = 120
_DEVICE_NAME = re.compile(r"^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)


def free_path(folder: Path, name: str) -> Path:
    """`NAME.h5` in the folder, or `NAME-2.h5` and so on if that, its report or an unfinished capture of it exists.

    What a file name cannot hold on every system becomes a hyphen, so that no name leads out of the folder.
    """
    stem = re.sub(r"[^\w.+-]+", "-", name).encode()[:LONGEST_STEM_BYTES].decode(errors="ignore").strip(".-")
    stem = _DEVICE_NAME.sub("_", stem).replace(".unfinished", "-unfinished") or "object"
    paths = (folder / f"{stem}{'' if number == 1 else f'-{number}'}.h5" for number in count(1))
    return next(path for path in paths if not _taken(path))


def _taken(path: Path) -> bool:
    return bool(Destination(path).latest) or path.exists() or path.with_suffix(".html").exists()
