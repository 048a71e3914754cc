"""The checks of bands that are not plain reflectance: which of the usual ones apply, and those of their own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.develop.checks.losses import Loss
from bandrig.acquire.develop.glow import GlowFigures
from bandrig.acquire.store.records import BandResult, BandSettings, Check
from bandrig.analysis.provenance import worst

Found = TypeVar("Found", bound=Check | Loss)

GLOW_LIMIT = 0.02
LEAST_GLOW_SNR = 10.0

_OF_GLOW = {"hot pixels", "black level", "linearity", "movement", "frames", "alignment"}
_NOT_OF = {
    "transmittance": {"slot", "light", "glare", "room light", "noise", "veiling glare"},
    "raking": {"slot", "focus"},
}


def applicable(band: BandSettings, checks: Iterable[Found]) -> tuple[Found, ...]:
    """The others compare the picture with a white's, or with the other bands' brightness."""
    if band.kind == "luminescence":
        return tuple(each for each in checks if each.name in _OF_GLOW or (each.name == "drift" and _excited(band)))
    dropped = _NOT_OF.get("raking" if band.raking and band.kind == "reflectance" else band.kind, ())
    return tuple(each for each in checks if each.name not in dropped)


def _excited(band: BandSettings) -> bool:
    return band.glow is not None and band.glow.excitation is not None


def checks_of_kind(band: BandSettings, evidence: Evidence) -> Iterator[Check]:
    """Those of a band that was metered on the object."""
    if band.kind == "reflectance" or evidence.reference is None:
        return
    glow, clipped_share, noise = evidence.glow, evidence.clipped_share, evidence.typical_noise
    brightest_snr = None if noise is None else evidence.level(100) / noise if noise else math.inf
    detail = f"{clipped_share:.2%} of the pixels are clipped, and flagged."
    yield graded(
        "overexposure", clipped_share, (0.002, 0.05), detail, "Shorten `exposure_ms`, or raise `metering.highlight`."
    )
    if brightest_snr is None:
        yield unchecked("noise", "at least 2 frames")
    elif brightest_snr < LEAST_GLOW_SNR:
        what = "glows" if band.kind == "luminescence" else "comes through"
        remedy = "If more should, check the lamp and the filters, or raise `metering.max_exposure_ms` or the budget."
        yield warned(
            "noise", f"Hardly anything {what}: the brightest part is {brightest_snr:.0f} times its noise.", remedy
        )
    else:
        yield passed("noise", f"The brightest part has a signal-to-noise ratio of {brightest_snr:.0f}.")
    if glow is not None:
        yield _excitation(band, glow)
        yield _leak(band, glow)


def with_excitations_white(result: BandResult, band: BandSettings, results: Sequence[BandResult]) -> BandResult:
    """A flaw of the white that shows the exciting light is one of the glow too."""
    if band.glow is None or band.glow.excitation is None:
        return result
    source = results[band.glow.excitation]
    for flaw in (each for each in source.checks if each.name == "white" and each.result in ("warn", "fail")):
        passed_on = warned(
            "excitation", f"It is measured on the white of band {source.name}. {flaw.detail}", flaw.remedy
        )
        checks = tuple(passed_on if each.name == "excitation" else each for each in result.checks)
        return result.model_copy(update={"checks": checks, "verdict": worst(each.result for each in checks)})
    return result


def _excitation(band: BandSettings, glow: GlowFigures) -> Check:
    if glow.uneven_share is None:
        remedy = f"Add a band of reflectance with `light: {band.light}`, through a filter that passes that light."
        return warned("excitation", "Nothing shows how strong or how even the exciting light is.", remedy)
    return passed(
        "excitation", f"The exciting light falls by {glow.uneven_share:.0%} over the field, which is corrected."
    )


def _leak(band: BandSettings, glow: GlowFigures) -> Check:
    assert band.glow
    found = f"The white shows stray light that is {glow.stray_share:.1%} of the object's glow, and that is subtracted."
    if glow.negative_share > GLOW_LIMIT:
        detail = f"{found} It is too much, for part of the picture ends below zero."
        remedy = "The white may glow: use one that does not, such as sintered PTFE. Check the band's `leak` too."
        return (warned if glow.negative_share < 5 * GLOW_LIMIT else failed)("leak", detail, remedy)
    if not band.glow.stray_like:
        doubt, remedy = (
            "No band shows how the object reflects it.",
            "Add a band of reflectance through the same filter.",
        )
    elif band.glow.stray_otherwise is not None:
        doubt = f"The {glow.assumed} is taken to leak, but the lamp, the filter and a glowing white all look alike."
        remedy = (
            "View the white through a second filter that blocks the lamp. If it goes dark, give the band "
            "`leak: filter`, and otherwise filter the lamp or give `leak: lamp`."
        )
    else:
        doubt, remedy = f"Some {glow.doubt_share:.0%} may be left.", "Filter the lamp, or use a better filter."
    detail = found if glow.doubt_share <= GLOW_LIMIT else f"{found} {doubt}"
    return graded("leak", glow.doubt_share, (GLOW_LIMIT, math.inf), detail, remedy)
