"""What a capture gives back."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bandrig.acquire.develop.checks.grading import findings
from bandrig.acquire.engine.shots import Event, Listener
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import BandResult, Session
from bandrig.analysis.cube import Cube, Verdict
from bandrig.analysis.formats.native import read_native
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.provenance import worst

if TYPE_CHECKING:
    from bandrig.acquire.develop.developer import Developer


@dataclass(frozen=True, eq=False)
class CaptureResult:
    """A finished capture.

    Attributes:
        path: Its file, or None if it was kept only in memory.
        session: The object's details, and the devices and settings as read back.
        bands: Each band's exposure, frames, verdict and checks.
        lit_s: For how long the object was lit, in all sittings.
    """

    path: Path | None
    session: Session
    bands: tuple[BandResult, ...]
    lit_s: float

    @property
    def verdict(self) -> Verdict:
        """The worst band's."""
        return worst(band.verdict for band in self.bands)

    @property
    def findings(self) -> list[str]:
        """A line for each check that failed or warned, with its bands, cause and remedy."""
        return findings({band.name: band.checks for band in self.bands})

    @cached_property
    def cube(self) -> Cube:
        """The cube, read into memory."""
        assert self.path
        with read_native(self.path) as cube:
            layers = {name: getattr(cube, name) for name in ("data", "flags", "noise", "height_um")}
            read = {name: np.asarray(layer) for name, layer in layers.items() if layer is not None}
            return replace(cube, **read, on_close=None)  # type: ignore[arg-type]

    def in_memory(self) -> "CaptureResult":
        """The same without its file, which may then go."""
        kept = replace(self, path=None)
        vars(kept)["cube"] = self.cube
        return kept


@dataclass(frozen=True)
class Judged(Event):
    """The verdict on each band but for its lamp's drift, told just before the white takes the object's place."""

    bands: tuple[BandResult, ...] = ()


def developed(file: CaptureFile, listener: Listener, developer: "Developer | None" = None) -> "Developer":
    """A developer that has used all the file's shots: this one, unless later shots call for a new one."""
    # Imported here, since reading a finished capture needs none of the checks.
    from bandrig.acquire.develop.composer import developer_for

    if developer is None or developer.outdated:
        developer = developer_for(file)
        for band, name in enumerate(file.cube.names):
            developer.develop_through(band)
            listener(Event("correcting", name, band + 1, len(file.bands)))
    return developer


def finished(
    file: CaptureFile, listener: Listener, developer: "Developer | None" = None, step: str = "acquire"
) -> CaptureResult:
    """Judge a file that has all its shots, and call it complete. It is developed unless `developer` has."""
    from bandrig.acquire.develop.composer import Composer
    from bandrig.acquire.develop.past import provenance_of

    developer = developed(file, listener, developer)
    if isinstance(developer, Composer):
        developer.compose(lambda task, done, total: listener(Event(task, "", done, total)))
    results = developer.results()
    file.finish(results, provenance_of(file, results, step))
    return result_of(file)


def result_of(file: CaptureFile) -> CaptureResult:
    """The result that a complete file holds."""
    return CaptureResult(file.path, file.session, file.results(), file.lit_s)


def read_capture(path: PathLike) -> CaptureResult:
    """The result of an earlier capture, from its file."""
    with CaptureFile(Path(path)) as file:
        if file.cube.status != "complete":
            file.cube.require_usable()
        return result_of(file)
