"""All checks of all bands."""

from collections.abc import Sequence

from bandrig.acquire.checks.evidence import Evidence
from bandrig.acquire.checks.frames import frame_checks, object_check
from bandrig.acquire.checks.geometry import alignment_check, focus_checks
from bandrig.acquire.checks.grading import unchecked, worst
from bandrig.acquire.checks.lighting import drift_check, room_light_check
from bandrig.acquire.checks.references import reference_checks
from bandrig.acquire.checks.slots import slot_checks
from bandrig.acquire.store.records import BandResult, ReferenceSet, Session
from bandrig.analysis.optics import Optics

_OF_REFERENCES = ("starved", "white", "hot pixels", "black level", "warm-up", "linearity", "glare")


def judge(
    session: Session, references: ReferenceSet | None, optics: Optics | None, bands: Sequence[Evidence]
) -> tuple[BandResult, ...]:
    """The verdict on each band."""
    slots, focus = slot_checks(bands, session, optics), focus_checks(bands, session)
    placed, results = object_check(bands, session), []
    for index, band in enumerate(bands):
        checks = (
            *(
                reference_checks(references, index, session.references == "own" and band.take.lamp_change is None)
                if references
                else (unchecked(n, "references") for n in _OF_REFERENCES)
            ),
            slots[index],
            placed,
            *frame_checks(band, session),
            drift_check(band),
            room_light_check(band, bands),
            alignment_check(index, bands, session),
            focus[index],
        )
        applied = band.placed.applied
        results.append(
            BandResult(
                name=session.conditions.bands[index].name,
                exposure_ms=band.take.exposure_ms,
                frames=band.take.frames,
                verdict=worst(check.result for check in checks),
                checks=checks,
                white_snr=band.white_snr(session.conditions),
                object_snr=band.object_snr,
                lamp_level=band.lamp_level,
                placement=(*applied.shift_px, applied.scale),
            )
        )
    return tuple(results)
