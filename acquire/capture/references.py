"""Stored references: darks and whites for a series of objects."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bandrig.acquire.capture.conditions import present_conditions
from bandrig.acquire.capture.target import keep_places
from bandrig.acquire.capture.whites import take_references
from bandrig.acquire.develop.checks.whites import checks_by_band
from bandrig.acquire.develop.past import references_provenance
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.opening import open_rig
from bandrig.acquire.engine.shots import Listener, ignore
from bandrig.acquire.rig.file import RigLike
from bandrig.acquire.store.layout import FORMAT_VERSION, require_space
from bandrig.acquire.store.records import Check, ReferenceSet
from bandrig.acquire.store.reference_store import BYTES_PER_PIXEL, ReferenceStore, stored_references
from bandrig.analysis.formats.checksums import seal
from bandrig.analysis.formats.native import create_hdf5, write_provenance
from bandrig.analysis.formats.output import PathLike, new_file, refuse_replacing
from bandrig.analysis.provenance import Verdict, worst


@dataclass(frozen=True)
class ReferenceResult:
    """Stored references."""

    path: Path
    record: ReferenceSet

    @cached_property
    def checks(self) -> dict[str, tuple[Check, ...]]:
        """Each band's checks, by its name."""
        return checks_by_band(self.record)

    @property
    def verdict(self) -> Verdict:
        """The worst result of any check."""
        return worst(check.result for checks in self.checks.values() for check in checks)


def capture_references(
    rig: RigLike | Engine, output: PathLike, *, force: bool = False, listener: Listener = ignore
) -> ReferenceResult:
    """Meter each band, and store its dark and white for a series of objects."""
    path = Path(output)
    with new_file(path, force) as staged, open_rig(rig) as engine, engine.running(listener):
        refuse_replacing(path, engine.file.inputs)
        conditions = present_conditions(engine)
        require_space(path, len(conditions.bands) * math.prod(conditions.size_px) * BYTES_PER_PIXEL)
        with create_hdf5(staged, "references", FORMAT_VERSION) as file:
            record = take_references(engine, ReferenceStore.create(file, conditions))
            write_provenance(file, references_provenance(record).derive("references"))
            seal(file, skip=("dark", "white", "flags"))
        keep_places(engine, conditions, [band.on_target for band in record.bands])
    return ReferenceResult(path, record)


def read_references(path: PathLike) -> ReferenceResult:
    """The result of earlier references, from their file."""
    with stored_references(path) as (_, record):
        return ReferenceResult(Path(path), record)
