"""Whether the object was lit as the white was."""

import math
from collections.abc import Sequence

from bandrig.acquire.develop.checks.evidence import Evidence
from bandrig.acquire.develop.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.develop.checks.losses import Loss
from bandrig.acquire.develop.lamp import CREDIBLE_IN_PATCH
from bandrig.acquire.store.records import Check

CHANGE_LIMIT = 0.025
TREND_LIMIT = 0.003

_WARM = "Let the lamp warm up and capture again, or keep a piece of white in the frame as `drift.white_patch`."


def drift_check(band: Evidence, full_scale: int) -> Check | Loss:
    """A change of the band's own light since the white."""
    lamp, corrected = band.lamp, f"The band is corrected by {1 / band.lamp.level - 1:+z.2%}."
    if band.reference is None:
        return unchecked("drift", "references")
    if lamp.source == "patch":
        return _in_patch(lamp.change, corrected)
    if lamp.source == "none":
        cause = "The closing white did not show the white" if lamp.refused else "The white was not shown again"
        remedy = "Keep some white in the frame as `drift.white_patch` or, outside a series, show the white again."
        return warned("drift", f"{cause}, so nothing shows that the lamp kept its level.", remedy)
    if lamp.source == "same sitting":
        detail = f"The lamp changed by {lamp.change:+z.2%} between the whites before and after. {corrected}"
        if abs(lamp.change) > CREDIBLE_IN_PATCH:
            return failed("drift", detail, _WARM)
        # Two whites do not say when a sudden change came, so up to half of it may be left.
        return Loss("drift", (lamp.unforeseen / 2) ** 2 * band.squares, detail, _WARM)
    # One white cannot tell a changed lamp from a tile at another height, or say when the change came. And a trend was
    # followed back from a few seconds' watch, so much of it may be wrong.
    squares = ((lamp.change / 2) ** 2 + (0.7 * lamp.trend) ** 2) * band.squares
    if abs(lamp.trend) > TREND_LIMIT:
        detail = f"The lamp was still changing: by some {-lamp.trend:+z.2%} from the object to the white. {corrected}"
        if abs(lamp.change) < CHANGE_LIMIT:
            return Loss("drift", squares, detail, _WARM)
        return graded("drift", abs(lamp.trend), (TREND_LIMIT, 0.1), detail, _WARM)
    if abs(rise := band.take.trend_counts / band.mean_counts(full_scale)) > TREND_LIMIT:
        return warned("drift", f"The lamp changed by {rise:+z.2%} during the band's own frames. {corrected}", _WARM)
    detail = f"The lamp has changed by {lamp.change:+z.2%} since the references. {corrected}"
    if abs(lamp.change) < CHANGE_LIMIT:
        return Loss("drift", squares, detail, "Take new references.")
    return warned("drift", detail, "Take new references.")


def _in_patch(change: float, corrected: str) -> Check:
    if abs(change) <= CREDIBLE_IN_PATCH:
        # A pale object that lies over the patch looks just like drift.
        detail = f"The white patch changed by {change:+z.2%}. {corrected}"
        remedy = "Check that nothing covers or shades `drift.white_patch`."
        return graded("drift", abs(change), (0.05, math.inf), detail, remedy)
    seen = "is clipped" if math.isnan(change) else f"changed by {change:+.0%}"
    remedy = "Check that nothing covers `drift.white_patch`. If the lamp has changed, take new references."
    return failed("drift", f"The white patch {seen}, which is too much to correct.", remedy)


def room_light_check(band: Evidence, bands: Sequence[Evidence]) -> Check:
    """Light other than the lamp's. The object reflects it differently from the white, so one dark cannot serve both."""
    take, remedy = band.take, "Darken the room, or shield the stage."
    if band.reference is None:
        return unchecked("room light", "references")
    if take.own_dark and take.dark_change_share is not None:
        detail = f"With the lamp off, the picture differs from the dark by {take.dark_change_share:.1%} of the white."
        # So much room light would have to be very steady for its subtraction to be right.
        if take.dark_change_share > 0.1:
            return warned("room light", detail, remedy)
        return passed("room light", f"{detail} A dark of the object's own is subtracted.")
    if take.dark_change_share is not None:
        return passed("room light", "With the lamp off, the picture is the same as the dark.")
    probed = [each.take for each in bands if each.take.dark_change_share is not None]
    if probed and not any(each.own_dark for each in probed):
        return passed("room light", "With the lamp off, the picture in other bands is the same as the dark.")
    if (share := band.reference.room_light_share) is not None:
        return graded("room light", share, (0.005, 0.03), f"Room light is {share:.1%} of the lamp's.", remedy)
    return unchecked("room light", "a light that bandrig switches, or a capped dark (`references.cap`)")
