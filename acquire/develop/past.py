"""The provenance of a capture and of references."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from bandrig.acquire.develop.checks.grading import findings, unchecked_names
from bandrig.acquire.develop.checks.whites import checks_by_band
from bandrig.acquire.store.capture_file import CaptureFile
from bandrig.acquire.store.records import BandResult, Check, Conditions, ReferenceSet
from bandrig.analysis.provenance import VEIL_TAKEN_OUT, Provenance, worst


def provenance_of(file: CaptureFile, results: Sequence[BandResult], step: str) -> Provenance:
    """The past of a capture that `step` has just judged. Its checks include those of its references."""
    session, record = file.session, file.references.record if file.references else None
    return replace(
        _judged({band.name: band.checks for band in results}, session.conditions),
        **session.model_dump(include={"object_id", "operator", "notes"}),
        fields={**file.cube.provenance.fields, **session.fields},
        date=session.started,
        history=file.cube.provenance.history,
        made_with={"references": references_provenance(record)} if record else {},
        mosaic=bool(session.coverage and len(session.coverage.tiles) > 1),
    ).derive(step)


def references_provenance(record: ReferenceSet) -> Provenance:
    """When references were taken, and how they were judged."""
    date = datetime.fromtimestamp(record.time_s).astimezone().isoformat(timespec="seconds")
    fields = {VEIL_TAKEN_OUT: "yes"} if any(band.veiling for band in record.bands) else {}
    return replace(_judged(checks_by_band(record), record.conditions), date=date, fields=fields)


def _judged(checks: Mapping[str, Sequence[Check]], conditions: Conditions) -> Provenance:
    return Provenance(
        verdict=worst(check.result for of_band in checks.values() for check in of_band),
        findings=tuple(findings(checks)),
        unchecked=tuple(unchecked_names(checks)),
        simulated=conditions.simulated,
    )
