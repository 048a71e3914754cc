"""Whether the bands lie on each other."""

import math
from collections.abc import Sequence

import numpy as np

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import failed, passed, unchecked, warned
from bandrig.acquire.develop.checks.losses import Loss
from bandrig.acquire.store.records import BandSettings, Check, Session
from bandrig.analysis.quality.regions import severity
from bandrig.analysis.registration.alignment import frame_points
from bandrig.analysis.registration.placing import LIMIT_PX, Placed

FAR_PX = 20.0
"""An object that has moved so far is lit from another angle."""
WEDGE_PX, WEDGE_SHARES = 45.0, (0.05, 0.25)
"""No filter shifts a picture both by so many pixels and by these shares of the frame, which warn and fail."""
INFRARED_NM, ALIKE_NM = 700.0, 120.0
"""Visible bands that are this close show the same picture. In the infrared, paint turns clear."""
LEAST_JUDGED_PX = 64
WORTH_NAMING = 0.003

_STEADY = "If the object was moved, capture it again."
_TARGET = "Print a target with `bandrig target`, and show it once with `setup.registration: target`."
_BY = {"scene": "The band", "target": "By the target, the band", "kept": "By its filter's kept place, the band"}


def alignment_check(index: int, bands: Sequence[Evidence], session: Session) -> Check | Loss:
    """What is left of a band's displacement."""
    placed, shape = bands[index].placed, session.conditions.size_px
    correcting, moved_px = bands[index].reference and session.registration != "none", placed.alignment.worst_px(shape)
    if placed.basis == "reference" or index == 0:
        return passed("alignment", "The other bands are measured against this one.")
    if placed.unrelated and _should_look_alike(*session.conditions.bands[index - 1 : index + 1]):
        detail = "The picture has nothing in common with the earlier bands."
        return (failed if bands[index].reference else warned)("alignment", detail, _STEADY)
    if placed.basis == "nothing" and placed.aligned:
        return passed("alignment", "The band shows no detail that could be out of place.")
    if not correcting:
        return _left_in_place(placed, moved_px)
    shift_px = math.hypot(*placed.alignment.shift_px)
    if placed.departure_px > FAR_PX or (not placed.expected and shift_px > max(WEDGE_PX, WEDGE_SHARES[0] * min(shape))):
        off_px = placed.departure_px or shift_px
        detail = f"The band lay {off_px:.1f} px from where it belongs, and was aligned on the scene."
        return (failed if shift_px > WEDGE_SHARES[1] * min(shape) else warned)("alignment", detail, _STEADY)
    if not placed.aligned:
        if min(shape) < LEAST_JUDGED_PX:
            return unchecked("alignment", f"a frame of {LEAST_JUDGED_PX} px each way")
        remedy = "Close the iris, or lay the object flatter." if placed.residual_px > LIMIT_PX else _TARGET
        return warned("alignment", placed.doubt(), _STEADY if placed.moved_px else remedy)
    detail = f"{_BY[placed.basis]} was moved by up to {moved_px:.2f} px, {_within(placed)}."
    if placed.departure_px > LIMIT_PX:
        detail += f" The object or the filter had moved by {placed.departure_px:.1f} px."
    if (blur := bands[index].blur) is None:
        return passed("alignment", detail)
    squares = blur.error_of_resampling(placed.alignment.displacement_px(frame_points(shape)))
    if severity(squares) < WORTH_NAMING:
        return passed("alignment", detail)
    detail += " The lens is sharper than the pixels, so that has softened the finest lines."
    return Loss("alignment", squares, detail, "Close the iris a little, or zoom in.")


def _within(placed: Placed) -> str:
    # Rounding must not make a bound any lower.
    anywhere, at_edges = (np.ceil(100 * each) / 100 for each in (placed.uncertainty_px, placed.edge_uncertainty_px))
    if anywhere <= LIMIT_PX:
        return f"to within {anywhere:.2f} px"
    if math.isinf(anywhere):
        return f"which leaves its pattern at most {at_edges:.2f} px out of step"
    return f"to within {anywhere:.2f} px in the corners and {at_edges:.2f} px across its own edges"


def _should_look_alike(before: BandSettings, band: BandSettings) -> bool:
    first_nm, second_nm = before.wavelength_nm, band.wavelength_nm
    if first_nm is None or second_nm is None or before.light != band.light or not (before.plain and band.plain):
        return False
    return max(first_nm, second_nm) < INFRARED_NM and abs(first_nm - second_nm) < ALIKE_NM


def _left_in_place(placed: Placed, off_px: float) -> Check:
    """For counts, and where the rig file asks for no registration."""
    bound_px = placed.uncertainty_px if math.isfinite(placed.uncertainty_px) else placed.edge_uncertainty_px
    if off_px - placed.edge_uncertainty_px > LIMIT_PX:
        detail = f"The band lies up to {off_px:.2f} px from the first, and is left there."
        return warned("alignment", detail, "Align it with `bandrig correct --registration auto` or `bandrig align`.")
    if off_px + placed.edge_uncertainty_px <= 2 * LIMIT_PX:
        return passed("alignment", f"The band lies within {off_px + bound_px:.2f} px of the first.")
    return unchecked("alignment", "sharp detail that the bands share")
