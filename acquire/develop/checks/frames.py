"""What one band's frames of the object can tell."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.develop.checks.losses import Loss
from bandrig.acquire.store.records import Check, Session
from bandrig.analysis.frames.averaging import MIN_FRAMES, Upset
from bandrig.analysis.frames.sampling import contrast
from bandrig.analysis.quality.regions import by_region, severity

BLACK_REFLECTANCE = 0.003
DIM_SHARE = 0.03
LEAST_SNR = 30.0
SLIGHT_PX = (0.03, 1.0)
"""A movement that gives such a spread was small enough to follow, and only blurs the band."""
SLIGHT_ERROR = 0.0125
"""Foreign pixels that seem to leave more have surely made the band wrong."""
FLICKER_SIGMAS, STRIPE_MARGIN = 2.25, 1.5
STRIPES = 0.002
FEW_PIXELS = 12
"""So few clipped pixels cannot be told from hot ones while the object is lit, and so get no brackets."""

_UPSETS: dict[Upset, tuple[str, str]] = {
    "level": ("The brightness jumped between frames", "Check the lamp, and that nothing else changes the exposure."),
    "moved": ("The picture moved between frames", "Steady the object and the bench, and retake the band."),
    "foreign": (
        "Some frames hold pixels that the others do not",
        "Check the camera's cable and bandwidth, keep the beam clear, and retake the band.",
    ),
}


def frame_checks(band: Evidence, session: Session) -> Iterator[Check | Loss]:
    """The checks of a band on its own."""
    yield _light(band)
    yield _too_bright(band, math.prod(session.conditions.size_px))
    yield steadiness_check(band, "frames", ("level", "foreign"), "The frames agree with each other.")
    yield _flicker(band, session)
    yield _noise(band, session)


def object_check(bands: Sequence[Evidence], session: Session) -> Check:
    """Whether the white was left on the stage."""
    if session.references == "none":
        return unchecked("object", "references")
    kinds = [band.kind for band in session.conditions.bands]
    over_white = [
        band.small / band.reference.white_reflectance
        for band, kind in zip(bands, kinds, strict=True)
        if band.reference and kind == "reflectance"
    ]
    blank = all(np.nanmax(np.abs(each - 1), initial=0) < 0.05 and contrast(each) < 0.005 for each in over_white)
    if over_white and blank:
        return warned("object", "Every band looks like the white tile.", "Place the object, and capture it again.")
    return passed("object", "The picture is not the white tile's.")


def _light(band: Evidence) -> Check:
    brightest = band.level(100)
    if band.reference is None:
        detail = f"The brightest part reaches {brightest:.0%} of full scale."
        remedy = "Check that the lamp lights and the lens is uncapped, or lengthen the exposure."
        return passed("light", detail) if brightest > DIM_SHARE else warned("light", detail, remedy)
    if brightest > BLACK_REFLECTANCE:
        return passed("light", f"The brightest part reflects {brightest:.0%}.")
    remedy = "Check that the lamp lights and the lens is uncapped, and retake the band."
    return failed("light", "The picture is black.", remedy)


def _too_bright(band: Evidence, pixels: int) -> Check:
    share = band.too_bright_share
    if band.reference is None:
        detail = f"{share:.2%} of the pixels are clipped, and flagged."
        return graded("overexposure", share, (0.001, 0.05), detail, "Shorten the exposure, or dim the light.")
    if band.reference.clipped_share > 0.001:
        return unchecked("glare", "a white that is not clipped")
    remedy = "Tilt the object or the light, or cross two polarisers."
    if (lost := band.clipped_share - band.reference.clipped_share) > max(0.0002, FEW_PIXELS / pixels) and share <= 0.05:
        detail = f"{band.clipped_share:.2%} of the pixels are clipped, and flagged."
        return warned("glare", detail, f"{remedy} Or raise `metering.brackets`.")
    # A glaze must mirror the lamp somewhere, and a few highlights that have their values are no flaw.
    detail = f"{share:.2%} of the pixels are {'clipped or ' * (lost > 0)}far brighter than the white, and flagged."
    return graded("glare", share - band.reference.clipped_share, (0.01, 0.05), detail, remedy)


def steadiness_check(band: Evidence, name: str, upsets: tuple[Upset, ...], steady: str) -> Check:
    """Whether its frames were free of these upsets."""
    take = band.take
    if take.frames < MIN_FRAMES:
        return unchecked(name, f"at least {MIN_FRAMES} frames")
    if take.upset in upsets:
        what, remedy = _UPSETS[take.upset]
        slight = take.upset == "moved" and SLIGHT_PX[0] < take.shake_px < SLIGHT_PX[1]
        if take.upset == "foreign" and band.noise is not None:
            # A foreign pixel moves its mean by at least the noise that it gives to it.
            slight = severity(by_region(np.square(band.noise))) <= SLIGHT_ERROR
            what += f", and the worst of them is {band.noisiest:.0%} off"
        # Counts claim only to be the mean of what the camera sent.
        return (failed if band.reference and not slight else warned)(name, f"{what}.", remedy)
    if take.first_upset in upsets:
        return passed(name, f"{_UPSETS[take.first_upset][0]}, so the band was taken again.")
    return passed(name, steady)


def _flicker(band: Evidence, session: Session) -> Check | Loss:
    reference, in_patch = band.reference, band.in_patch is not None
    ripple = max(reference.stripe_share if reference else 0.0, 0.0 if in_patch else band.ripple_share)
    # The object's stripes and the white's differ as those of two whites do.
    stripes = max(math.sqrt(2) * ripple, band.whites.stripes if band.whites else 0.0)
    if band.take.frames < MIN_FRAMES and not in_patch and stripes < STRIPES:
        return unchecked("flicker", f"at least {MIN_FRAMES} frames")
    level = 0.0 if in_patch else band.flicker_share(session.conditions.full_scale)
    detail = (
        "The white patch takes out any flicker."
        if in_patch
        else f"Flicker leaves the band's level uncertain by {level:.2%}."
    )
    remedy = "Use a steadier lamp, more frames, or `drift.white_patch`."
    if stripes > max(STRIPES, 2 * level):
        detail = f"The lamp's ripple changes the rows by {stripes:.1%} from one shot to the next."
        remedy = "Dim the light or close the iris, so that exposures can be whole periods. Or use a steady lamp."
    elif reference and reference.stagger_ms:
        detail = f"The frames were spread over {reference.stagger_ms:.3g} ms, which cancels the lamp's ripple."
    share = max(FLICKER_SIGMAS * level, STRIPE_MARGIN * stripes)
    # Rows that differ are surely wrong, but a level that changes from shot to shot may be right by luck.
    by_row = max(math.sqrt(2) * reference.stripe_share, band.whites.stripes if band.whites else 0) if reference else 0
    return Loss("flicker", share**2 * band.squares, detail, remedy, by_row > share / 2.5, "by chance")


def _noise(band: Evidence, session: Session) -> Check:
    snr, target = band.white_snr(session.conditions), session.target_snr
    if snr is None:
        return unchecked("noise", "a white of at least 2 frames")
    detail = f"A white has a signal-to-noise ratio of {snr:.0f}."
    if target and snr < target:
        detail = f"The signal-to-noise ratio of {target:g} cannot be reached: {band.take.frames} frames give {snr:.0f}."
        return warned("noise", detail, "Raise `metering.max_frames`, and take references with that setting.")
    if snr < LEAST_SNR:
        return warned("noise", detail, "Give the band more light, a longer exposure or more frames.")
    return passed("noise", detail)
