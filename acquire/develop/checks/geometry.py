"""Whether the bands lie on each other, and are equally sharp."""

import math
from collections.abc import Sequence

import numpy as np

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.store.records import Check, Session

LIMIT_PX = 0.3
FAR_PX = 20.0
"""No filter shifts a picture so far, and an object that has moved so far is lit from another angle."""

_STEADY = "If the object was moved, capture it again."


def alignment_check(index: int, bands: Sequence[Evidence], session: Session) -> Check:
    """What is left of a band's displacement."""
    band, shape = bands[index], session.conditions.size_px
    placed, found, reference = band.placed, band.placed.found, band.reference
    correcting = reference is not None and session.registration != "none"
    target_error_px = reference.placement_error_px if reference and correcting else None
    moved_px = placed.applied.worst_px(shape)
    if index == 0:
        return passed("alignment", "The other bands are measured against this one.")
    if placed.unrelated:
        detail = "The picture has nothing in common with the earlier bands."
        return (failed if reference else warned)("alignment", detail, _STEADY)
    if found and not correcting and placed.off_px > 0:
        detail = f"The band lies up to {found.alignment.worst_px(shape):.2f} px from the first, and is left there."
        remedy = "Align it with `bandrig correct --registration scene`, given references."
        return graded("alignment", placed.off_px, (LIMIT_PX, math.inf), detail, remedy)
    if found and placed.off_px > (FAR_PX if target_error_px is None else LIMIT_PX):
        detail = f"The band lay {placed.off_px:.1f} px from where it belongs, and was aligned on the scene."
        return warned("alignment", detail, _STEADY)
    if found and found.alignment == placed.applied:
        detail = f"The band was moved by up to {moved_px:.2f} px, to within {found.uncertainty_px:.2f} px."
        remedy = f"Align on a target (`setup.registration`). {_STEADY}"
        return graded("alignment", found.uncertainty_px, (LIMIT_PX, 3.0), detail, remedy)
    if target_error_px is not None:
        detail = f"By the target, the band was moved by up to {moved_px:.2f} px, to within {target_error_px:.2f} px."
        remedy = "Take the references again, with a sharp target that fills the field."
        return graded("alignment", target_error_px, (LIMIT_PX, 3.0), detail, remedy)
    if found and (bound_px := found.alignment.worst_px(shape) + found.uncertainty_px) <= 2 * LIMIT_PX:
        return passed("alignment", f"The band lies within {bound_px:.2f} px of the first.")
    return unchecked("alignment", "sharp detail that the bands share, or a target (`setup.registration`)")


def focus_checks(bands: Sequence[Evidence], session: Session) -> list[Check]:
    """Each band's blur against the median band's."""
    variances = [band.placed.blur_px2 for band in bands]
    if any(each is not None for each in variances):
        variances[0] = 0.0
    known = sorted(each for each in variances if each is not None)
    usual = known[(len(known) - 1) // 2] if known else 0.0
    checks = []
    for variance in variances:
        if variance is None:
            checks.append(unchecked("focus", "sharp detail that the bands share"))
            continue
        blur_px = float(np.sqrt(abs(variance - usual)))
        # Where most bands are blurred, the sharp one is what differs. It is not at fault, but its edges will not match.
        detail = f"The band is {'softer' if variance >= usual else 'sharper'} than most by a blur of {blur_px:.2f} px."
        remedy = "Refocus for this band, or close the iris. `setup.max_blur_px` sets the limit."
        limits = session.max_blur_px, math.inf
        checks.append(graded("focus", blur_px, limits, detail if blur_px else "It is as sharp as most bands.", remedy))
    return checks
