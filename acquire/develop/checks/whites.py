"""What the darks and whites alone can tell. docs/verdict.md gives each limit with its reason."""

import math
from collections.abc import Iterator

from bandrig.acquire.develop.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.develop.checks.kinds import applicable
from bandrig.acquire.develop.checks.usual import usual_checks
from bandrig.acquire.store.records import Check, ReferenceSet, Settling


def checks_by_band(references: ReferenceSet) -> dict[str, tuple[Check, ...]]:
    """The checks of all bands, by their names."""
    usual = usual_checks(references)
    return {
        band.name: applicable(band, (*_reference_checks(references, i), usual[i]))
        for i, band in enumerate(references.conditions.bands)
    }


def _reference_checks(references: ReferenceSet, index: int) -> Iterator[Check]:
    """The checks of one band's dark and white."""
    band = references.bands[index]
    yield graded(
        "starved",
        band.starved_share,
        (0.02, 0.5),
        f"The white is barely above the dark in {band.starved_share:.1%} of the pixels.",
        "Check that the lamp lights, the lens is uncapped and the white fills the field, or lengthen the exposure.",
    )
    yield graded(
        "overexposure",
        band.clipped_share,
        (0.001, 0.05),
        f"The white is clipped in {band.clipped_share:.2%} of the pixels.",
        "Shorten `exposure_ms`, or leave it out to have the band metered.",
    )
    if band.upset:
        detail = "The frames of the dark or the white disagreed, twice running."
        yield failed("white", detail, "Take the references again, with nothing moving.")
    else:
        yield graded(
            "white",
            band.uneven_share if band.starved_share <= 0.5 else 0,
            (0.15, math.inf),
            f"{band.uneven_share:.0%} of the white departs from smooth shading.",
            "Take the references again on a clean white tile that fills the field.",
        )
    share = band.hot_pixels / math.prod(references.conditions.size_px)
    detail = f"{band.hot_pixels} hot pixels are mended and flagged."
    yield graded("hot pixels", share, (0.01, 0.1), detail, "Cool the sensor, or use more light and a shorter exposure.")
    yield _black_level(band.black_share)
    yield _warm_up(band.settling)
    yield _linearity(references)


def _black_level(share: float) -> Check:
    if share > 0.99:
        # An ideal sensor reads the same as one whose black is cut off altogether.
        return unchecked("black level", "a dark above zero")
    detail = f"The dark is cut off at zero in {share:.1%} of the pixels."
    return graded("black level", share, (0.01, math.inf), detail, "Raise the camera's black level or offset.")


def _warm_up(settling: Settling | None) -> Check:
    if settling is None:
        return unchecked("warm-up", "`references.settle_limit_s` above zero")
    if settling.settled:
        return passed("warm-up", f"For the white, the lamp was steady after {settling.waited_s:.0f} s.")
    return warned(
        "warm-up",
        f"After {settling.waited_s:.0f} s the lamp still changed by {settling.share_per_min:+z.2%} a minute.",
        "Let it warm up, and take the references again.",
    )


def _linearity(references: ReferenceSet) -> Check:
    if references.nonlinearity is None:
        return unchecked("linearity", "a well-exposed white, and a camera whose exposure can be cut to an eighth")
    error, standard_error = references.nonlinearity
    if 4 * standard_error > max(abs(error), 0.015):
        return unchecked("linearity", "a lamp that flickers less")
    return graded(
        "linearity",
        abs(error) if abs(error) > 4 * standard_error else 0,
        (0.008, 0.03),
        f"The camera's response moves a mid grey by {error:+z.2%} of the white.",
        "Turn off gamma and look-up tables in the camera, or raise `metering.highlight` to stay in its linear range.",
    )
