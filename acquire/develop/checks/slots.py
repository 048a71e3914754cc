"""A wheel that stopped at the wrong slot and reported the right one."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import failed, passed, unchecked, warned
from bandrig.acquire.store.records import Check, Session
from bandrig.analysis.frames.sampling import mismatch
from bandrig.analysis.spectral.optics import Optics

MOST_BANDS, MOST_BANDS_IF_GREY = 64, 12
"""With more bands, some pair would match by chance, so only those taken in turn are compared."""
COLOURFUL = 0.03
CLOSE_NM = 15.0
SAME_LEVEL, MOST_SCATTER = 3e-4, 0.05
MARGIN, APART = 1.4, 6.0
EMPTY_SLOT_SHARE = 0.3
SURE_SENSITIVITY = 0.25

Likeness = Literal["unlike", "alike", "same"]

_REMEDY = "Check that the wheel turns freely and that each slot holds its filter (`bandrig doctor`), and retake."


def slot_checks(bands: Sequence[Evidence], session: Session, optics: Optics | None, bow: float) -> list[Check]:
    """Two bands through one filter get the same light from every part of the object, whatever their exposures.

    `bow` is the most by which the camera's response may move a mid grey.
    """
    if bands[0].reference is None:
        return [unchecked("slot", "references")] * len(bands)
    settings = session.conditions.bands
    colourful = any(mismatch(bands[0].unflagged, band.unflagged)[1] > COLOURFUL for band in bands)
    unseen = passed("slot", "No band that should differ from it shows the same light.")
    checks = [unseen if colourful else unchecked("slot", "an object with more than one colour")] * len(bands)
    indices, most = range(len(bands)), MOST_BANDS if colourful else MOST_BANDS_IF_GREY
    modelled = None if optics is None else np.log(np.maximum(optics.response.sum(axis=1), 1e-9))
    for pair in combinations(indices, 2) if len(bands) <= most else pairwise(indices):
        one, other = (settings[index] for index in pair)
        by_curves = None if modelled is None else abs(modelled[pair[0]] - modelled[pair[1]])
        close = one.wavelength_nm and other.wavelength_nm and abs(one.wavelength_nm - other.wavelength_nm) < CLOSE_NM
        # Close bands that get about as much light show the same anyway.
        if not (one.plain and other.plain) or one.path == other.path or (close and (by_curves or 0) < 0.25):
            continue
        first, second = (bands[index] for index in pair)
        likeness = _likeness(first, second, _level_doubt(first, second, session, bow), colourful, by_curves)
        if likeness != "unlike":
            detail = f"Bands {one.name} and {other.name} show the same light, as if taken through one filter."
            checks[pair[0]] = checks[pair[1]] = (failed if likeness == "same" else warned)("slot", detail, _REMEDY)
    levels = [band.in_patch for band in bands if band.in_patch is not None and math.isfinite(band.in_patch)]
    for index, times in _too_bright_whites(bands, session, optics).items():
        detail = f"Beside the other bands, the white is {times:.0f} times as bright as the rig's curves predict."
        checks[index] = warned("slot", detail, "Check that the slot holds its filter, and that it does not leak.")
    for index, band in enumerate(bands):
        if band.too_bright_share > EMPTY_SLOT_SHARE and band.reference and band.reference.clipped_share < 0.001:
            detail = "Much of the object is brighter than the white, as if the wrong filter or none was in the beam."
            checks[index] = failed("slot", detail, _REMEDY)
        elif band.in_patch is not None and len(levels) > 2 and abs(band.in_patch - np.median(levels)) > 0.05:
            detail = f"The white patch changed by {band.in_patch - 1:+.0%} in this band, unlike in the others."
            checks[index] = failed("slot", detail, _REMEDY)
    return checks


def _too_bright_whites(bands: Sequence[Evidence], session: Session, optics: Optics | None) -> dict[int, float]:
    """A slot that is empty for the white too is metered like any other, but needs far too short an exposure."""
    if optics is None or len({(band.light, band.channel) for band in session.conditions.bands}) > 1:
        return {}
    measured = np.array([_white_rate(band) for band in bands]) / np.maximum(optics.response.sum(axis=1), 1e-9)
    # Sensors differ manyfold at the ends of their range, and the curve may be only a generic one.
    sure = optics.shape @ optics.sensor > SURE_SENSITIVITY * optics.sensor.max()
    times = measured * sure / np.sort(measured[sure])[(sure.sum() - 1) // 2] if sure.any() else 0 * measured
    # A flat lamp is one that the rig file does not describe, so its real shape is unknown.
    limit = 3.0 if np.ptp(optics.lamp[0]) else 20.0
    return {int(index): float(times[index]) for index in np.flatnonzero(times > limit)}


def _white_rate(band: Evidence) -> float:
    assert band.reference is not None
    return max(band.reference.signal_counts, 1) / (band.reference.exposure_ms or 1)


def _level_doubt(one: Evidence, other: Evidence, session: Session, bow: float) -> float:
    """By how much the light that two bands get through one filter may seem to differ, as a share."""
    full_scale, chance, fills = session.conditions.full_scale, [], []
    for band in (one, other):
        assert band.reference
        counts, reference = band.mean_counts(full_scale), band.reference
        black = reference.black_error_counts * math.sqrt(1 + reference.dark_frames / band.take.frames)
        of_frames = max(band.take.flicker_counts, black) / counts
        chance.append(max(of_frames, band.flicker_share(full_scale), band.ripple_share))
        fills.append(counts / max(each.reference.signal_counts if each.reference else 1 for each in (one, other)))
    drift = max(abs(one.lamp.change), abs(other.lamp.change)) / 4
    return 3 * math.hypot(*chance) + drift + 4 * bow * abs(fills[0] - fills[1])


def _likeness(one: Evidence, other: Evidence, doubt: float, colourful: bool, by_curves: float | None) -> Likeness:
    """Whether two bands show the same light. `doubt` is that of their levels."""
    assert one.reference and other.reference
    gain, left = mismatch(one.unflagged, other.unflagged)
    if not left < COLOURFUL:
        return "unlike"
    whites = _white_rate(one), _white_rate(other)
    undone = other.lamp.level / one.lamp.level * one.reference.white_reflectance / other.reference.white_reflectance
    whites_apart, objects_apart = (abs(math.log(each * whites[1] / whites[0])) for each in (1, gain * undone))
    # A thumbnail's cell averages 64 pixels. A single frame's noise is not known, so it is taken as high.
    noise = math.hypot(*(1 / (each.object_snr or 30) for each in (one, other))) / 8
    # A colourful object's pattern is strong evidence, so the lamp may have drifted a little.
    allowed = min(0.003 + 0.1 * whites_apart, 0.02) + min(doubt, 0.02)
    if colourful and left < 0.001 + 3 * noise and objects_apart < allowed:
        # Where the rig's curves give both bands the same light, an object that is alike in both would do this too.
        return "same" if by_curves is None or by_curves > 0.01 else "alike"
    # A plain or grey object gives all bands one pattern, and shake or a wedge spoils any pattern's match. That leaves
    # levels that are equal although the whites' were not, or whites that are equal although the curves say otherwise.
    finely = min(one.reference.signal_counts, other.reference.signal_counts) > 100
    same_white = finely and whites_apart < SAME_LEVEL and (by_curves or 0) > 10 * SAME_LEVEL
    if objects_apart < SAME_LEVEL and (whites_apart > 0.01 or same_white):
        return "alike"
    # The further apart the whites are, the less likely is a near match by chance.
    near = min(MARGIN * (SAME_LEVEL + left / 2 + doubt), MOST_SCATTER, whites_apart / APART)
    return "alike" if objects_apart < near else "unlike"
