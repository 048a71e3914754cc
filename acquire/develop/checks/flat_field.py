"""What flaws of the dark, the white, the sensor and the lens cost this object."""

import math

import numpy as np

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import passed, unchecked, warned
from bandrig.acquire.develop.checks.losses import Loss
from bandrig.acquire.store.records import Check, ReferenceSet
from bandrig.analysis.quality.imprint import TileMarks
from bandrig.analysis.quality.regions import by_region, severity

USUAL_VEILING = 0.03
HARMLESS_VEIL, HARMFUL_VEIL = 0.003, 0.01
WORTH_NAMING = 0.002
BLACK_SIGMAS = 2.5
UNEVEN_VEIL = 0.15
"""The share of a veil that is a halo around bright parts, and so is left by the correction."""


def on_this_object(check: Check, band: Evidence, references: ReferenceSet) -> Check | Loss:
    """One of the references' own checks, graded by what it does to this band where that can be worked out."""
    if check.name == "white" and (check.result == "pass" or (check.result == "warn" and band.mended)):
        return _white(band.marks, band.mended) if band.marks else check
    if check.name == "black level" and check.result != "warn":
        return _black_level(band, references) or check
    if check.name == "warm-up" and check.result == "warn" and band.lamp.source != "none":
        return passed("warm-up", f"{check.detail} The drift check has followed it.")
    if check.name == "linearity" and references.nonlinearity:
        over_white, (bow, doubt) = np.clip(band.small, 0, 1), references.nonlinearity
        bow = max(abs(bow), doubt)
        squares = by_region(np.square(4 * bow * over_white * (1 - over_white)))
        remedy = "Turn off gamma and look-up tables in the camera, or raise `metering.highlight`."
        if check.result == "not checked":
            detail = f"Flicker hides whether the camera is linear: a mid grey may be {bow:.1%} off."
            return Loss("linearity", squares, detail, "Use a steadier lamp.", lifts="by chance")
        return Loss(
            "linearity",
            squares,
            check.detail,
            remedy,
            can_fail=True,
            lifts="surely" if bow > 2 * doubt else "by chance",
        )
    return check


def _white(marks: TileMarks, mended: bool) -> Loss:
    if severity(marks.smudges + marks.grain) < WORTH_NAMING:
        detail, remedy = "The white tile has left hardly a mark in the band.", ""
    elif severity(marks.smudges) > severity(marks.grain):
        detail = f"The white tile is smudged or uneven, by {marks.deepest:.1%} where it is worst."
        remedy = "Clean the tile, lay it level and a little elsewhere each time, and capture again."
    else:
        detail = f"The white tile's texture is in the band, at {marks.texture:.1%}."
        remedy = "Raise `references.white_positions`, or use a smoother tile."
    detail += " The white was mended from the closing white." * mended
    return Loss("white", marks.smudges + marks.grain, detail, remedy, can_fail=True)


def _black_level(band: Evidence, references: ReferenceSet) -> Loss | None:
    reference = band.reference
    assert reference
    per_count = band.glow.per_count if band.glow else reference.white_reflectance / max(reference.signal_counts, 1)
    # All darks show the one camera, unless room light or a gain sets this band's apart.
    jitter_counts = reference.black_wander_counts
    usual = math.sqrt(np.mean([each.black_wander_counts**2 for each in references.bands]))
    jitter_counts = usual if usual / 2.5 < jitter_counts < 2.5 * usual else jitter_counts
    # Of the dark's frames and the object's, by chance.
    error = BLACK_SIGMAS * per_count * jitter_counts * math.sqrt(1 / reference.dark_frames + 1 / band.take.frames)
    # A glow below zero is the stray light's doing, and is named so.
    below = 0.0 if band.glow else -band.level(1) - (band.typical_noise or 0)
    if max(error, below) < WORTH_NAMING / 4:
        return None
    detail = f"The camera's black level wanders by {jitter_counts:.1f} counts from frame to frame."
    if below > error:
        detail = f"The darkest part lies {below:.1%} below black, so the black level has fallen since the dark."
    remedy = "Let the camera warm up, turn off its automatic black level, or take more frames."
    return Loss("black level", by_region(np.full((1, 1), max(error, below) ** 2)), detail, remedy, lifts="by chance")


def veiling_check(band: Evidence) -> Check | Loss:
    """Stray light in the lens draws every part towards the picture's mean. Only a true black can measure it."""
    if band.reference is None:
        return unchecked("veiling glare", "references")
    mean, measured = float(np.nan_to_num(band.small).mean()), band.reference.veiling
    spread = by_region(np.square(band.small - mean))
    if measured is not None:
        detail = f"The lens spreads {measured:.1%} of the light over the picture, which is taken out."
        return Loss("veiling glare", (UNEVEN_VEIL * measured) ** 2 * spread, detail, "Clean the lens, and hood it.")
    # Nothing can be darker than the veil.
    error = min(max(band.level(1), 0) / max(mean, 1e-6), USUAL_VEILING) * severity(spread)
    if error <= HARMLESS_VEIL:
        return passed("veiling glare", "The picture is too even, or its darkest part too dark, for a veil to matter.")
    if error <= HARMFUL_VEIL:
        return unchecked("veiling glare", "a light trap, shown once (`setup.veiling_glare: measure`)")
    detail = f"Dark parts lie beside much white, so an ordinary lens's veil would leave an error of {error:.1%}."
    return warned("veiling glare", detail, "Measure it once, with `setup.veiling_glare: measure` and a light trap.")
