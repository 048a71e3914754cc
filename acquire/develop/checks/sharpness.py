"""What defocus and shake cost each band."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.frames import steadiness_check
from bandrig.acquire.develop.checks.geometry import INFRARED_NM
from bandrig.acquire.develop.checks.grading import unchecked, warned
from bandrig.acquire.develop.checks.losses import Loss
from bandrig.acquire.store.records import Check, Session
from bandrig.analysis.quality.blur import Array, Blur, excess_blurs
from bandrig.analysis.quality.regions import Regions, by_region, severity

MARGIN = 1.07
"""For a blur that the pictures show. Shake needs none, since the frames measure it."""
UNEVEN = 3.0
LEAST_BLUR_PX = 0.15
USUAL_DOUBT_PX2 = 0.1

_REFOCUS = "Refocus for this band, or give it a `focus_offset_um`, or close the iris."
_STACK = "Lay the object flatter, close the iris, or capture a focus stack with `--stack auto`."
_STEADY = "Steady the bench, and keep fans and pumps off it."


def sharpness_checks(bands: Sequence[Evidence], session: Session) -> list[tuple[Check | Loss, Check | Loss]]:
    """Each band's `movement` and `focus`."""
    blurs = [band.blur for band in bands if band.blur]
    excesses = dict(zip(blurs, excess_blurs(blurs), strict=True))
    steadiest_px2 = min(band.take.shake_px for band in bands) ** 2
    checks: list[tuple[Check | Loss, Check | Loss]] = []
    for band, settings in zip(bands, session.conditions.bands, strict=True):
        movement: Check | Loss = steadiness_check(band, "movement", ("moved",), "The picture stood still.")
        focus: Check | Loss = unchecked("focus", "sharp detail that the bands share")
        if band.blur:
            shake_px2, excess = band.take.shake_px**2, excesses[band.blur]
            # The steadiest band's shake is in all of them, and the rest has been measured as blur.
            over_px2 = excess[0] if excess else 0
            whole_px2 = np.maximum(over_px2 + steadiest_px2, shake_px2)
            squares = band.blur.error(whole_px2, excess[1] if excess else band.blur)
            of_shake = shake_px2 / max(float(np.mean(whole_px2)), 1e-12)
            if shake_px2 and isinstance(movement, Check) and movement.result == "pass":
                detail = f"The picture shook by {band.take.shake_px:.2f} px between frames."
                movement = Loss(
                    "movement", squares * of_shake + band.blur.error_of_shift(_stray_px(band)), detail, _STEADY
                )
            if excess:
                focus = _focus(band.blur, excess[0], MARGIN**2 * squares * (1 - of_shake), session.max_blur_px)
            # In the infrared paint turns clear, so another picture there is no sign of anything.
            if excess and (settings.wavelength_nm or 0) < INFRARED_NM:
                focus = _allowing_for_doubt(focus, band.blur, excess[1])
        measured = band.placed.departure_px or band.placed.witnessed or band.looked_again
        unseen = band.placed.basis in ("target", "kept") and not measured
        if band.take.first_upset == "moved" and not band.take.upset and unseen:
            detail = "The object moved during the band, whose picture does not show how far."
            movement = warned("movement", detail, "Steady the object, and capture it again.")
        checks.append((movement, focus))
    return checks


def _stray_px(band: Evidence) -> float:
    """Shake also gives each band a mean place of its own. This is what alignment may have left of that."""
    placed, likely_px = band.placed, 3 * band.take.shake_px / math.sqrt(band.take.frames)
    if placed.basis == "reference":
        return 0.0
    if placed.seen is None:
        return min(likely_px, placed.edge_uncertainty_px) / 2
    return min(likely_px, math.dist(placed.seen.alignment.shift_px, placed.alignment.shift_px))


def _allowing_for_doubt(focus: Check | Loss, blur: Blur, sharp: Blur) -> Check | Loss:
    """Bands that look very unlike, as under lamps on different sides, may hide a blur."""
    hidden_px2 = 2 * (math.sqrt(blur.doubt_px4) - USUAL_DOUBT_PX2)
    if hidden_px2 <= 0 or not isinstance(focus, Loss):
        return focus
    if severity(squares := blur.error(hidden_px2, sharp)) <= severity(focus.squares):
        return focus
    detail = f"The band looks so unlike the others that a blur of {math.sqrt(hidden_px2):.2f} px may be hidden."
    return Loss("focus", squares, detail, "Check its focus in the live view, or close the iris.")


def _focus(blur: Blur, excess_px2: Array, squares: Regions, most_px: float | None) -> Check | Loss:
    # Where there is no detail, nothing is known of the blur.
    detail = by_region(blur.power[:, 2:].sum(axis=1).reshape(blur.grid))
    blurs_px = np.sqrt(by_region(excess_px2.reshape(blur.grid)))[detail >= min(0.05 * detail.max(), detail.max())]
    loss = Loss("focus", squares, "It is as sharp as any band.", _REFOCUS)
    if blurs_px.max() > max(UNEVEN * blurs_px.min(), 2 * LEAST_BLUR_PX):
        words = f"In a part of the field, the band is softer than another by a blur of {blurs_px.max():.2f} px."
        loss = replace(loss, detail=words, remedy=_STACK)
    elif blurs_px.mean() > LEAST_BLUR_PX:
        loss = replace(loss, detail=f"The band is softer than the sharpest by a blur of {blurs_px.mean():.2f} px.")
    if most_px is not None and blurs_px.mean() > most_px:
        return warned("focus", f"{loss.detail} `setup.max_blur_px` allows {most_px:g}.", loss.remedy)
    return loss
