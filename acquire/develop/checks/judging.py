"""All checks of all bands."""

import math
from collections.abc import Sequence

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.flat_field import on_this_object, veiling_check
from bandrig.acquire.develop.checks.frames import DIM_SHARE, frame_checks, object_check
from bandrig.acquire.develop.checks.geometry import alignment_check
from bandrig.acquire.develop.checks.grading import unchecked
from bandrig.acquire.develop.checks.kinds import applicable, checks_of_kind, with_excitations_white
from bandrig.acquire.develop.checks.lighting import drift_check, room_light_check
from bandrig.acquire.develop.checks.losses import Loss, settled
from bandrig.acquire.develop.checks.sharpness import sharpness_checks
from bandrig.acquire.develop.checks.slots import slot_checks
from bandrig.acquire.develop.checks.whites import checks_by_band
from bandrig.acquire.store.records import BandResult, Check, ReferenceSet, Session
from bandrig.analysis.provenance import worst
from bandrig.analysis.registration import Alignment
from bandrig.analysis.spectral.optics import Optics

_OF_REFERENCES = ("starved", "white", "hot pixels", "black level", "warm-up", "linearity", "glare")


def judge(
    session: Session, references: ReferenceSet | None, optics: Optics | None, bands: Sequence[Evidence]
) -> tuple[BandResult, ...]:
    """The verdict on each band."""
    bow = max(map(abs, references.nonlinearity)) if references and references.nonlinearity else 0.0
    slots, sharpness = slot_checks(bands, session, optics, bow), sharpness_checks(bands, session)
    of_references = checks_by_band(references) if references else {}
    placed, results = object_check(bands, session), []
    for index, band in enumerate(bands):
        settings = session.conditions.bands[index]
        found: tuple[Check | Loss, ...] = (
            *(
                (on_this_object(each, band, references) for each in of_references[settings.name])
                if references
                else (unchecked(n, "references") for n in _OF_REFERENCES)
            ),
            slots[index],
            placed,
            *frame_checks(band, session),
            drift_check(band, session.conditions.full_scale),
            room_light_check(band, bands),
            alignment_check(index, bands, session),
            *sharpness[index],
            veiling_check(band),
        )
        correcting = band.reference and session.registration != "none"
        found = (*applicable(settings, found), *checks_of_kind(settings, band)) if references else found
        # Where there is no white to go by, errors are shares of the brightest part.
        unit = 1.0 if references and settings.kind != "luminescence" else max(band.level(99), DIM_SHARE)
        checks = settled(found, band.squares / (band.white_snr(session.conditions) or math.inf) ** 2, unit)
        applied = band.placed.alignment if correcting else Alignment()
        results.append(
            BandResult(
                name=session.conditions.bands[index].name,
                exposure_ms=band.take.exposure_ms,
                frames=band.take.frames,
                verdict=worst(check.result for check in checks),
                checks=checks,
                white_snr=band.white_snr(session.conditions) if settings.kind == "reflectance" else None,
                object_snr=band.object_snr,
                lamp_level=band.lamp.level,
                placement=(*applied.shift_px, applied.scale),
                alignment=applied,
                alignment_error_px=band.placed.uncertainty_px if correcting else math.inf,
            )
        )
    pairs = zip(results, session.conditions.bands, strict=True)
    results = [with_excitations_white(result, settings, results) for result, settings in pairs]
    if any(result.verdict == "fail" for result in results):
        return tuple(_awaiting_white(result, band) for result, band in zip(results, bands, strict=True))
    return tuple(results)


def _awaiting_white(result: BandResult, band: Evidence) -> BandResult:
    """After a failure the object stays for its retake, and the white follows that. Its lack is no second fault."""
    if band.reference is None or band.lamp.source != "none" or band.lamp.refused:
        return result
    waiting = unchecked("drift", "the closing white, which follows the retake")
    checks = tuple(waiting if check.name == "drift" else check for check in result.checks)
    return result.model_copy(update={"checks": checks, "verdict": worst(check.result for check in checks)})
