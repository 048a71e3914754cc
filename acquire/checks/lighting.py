"""Whether the object was lit as the white was."""

import math
from collections.abc import Sequence

from bandrig.acquire.checks.evidence import Evidence
from bandrig.acquire.checks.grading import failed, graded, passed, unchecked, warned
from bandrig.acquire.run.drift import CREDIBLE
from bandrig.acquire.store.records import Check


def drift_check(band: Evidence) -> Check:
    """A change of the lamp since the white."""
    take, corrected = band.take, f"The band is corrected by {1 / band.lamp_level - 1:+z.2%}."
    if band.reference is None:
        return unchecked("drift", "references")
    if band.in_patch is not None:
        if abs(band.in_patch - 1) <= CREDIBLE:
            # A pale object that lies over the patch looks just like drift.
            detail = f"The white patch changed by {band.in_patch - 1:+z.2%}. {corrected}"
            remedy = "Check that nothing covers or shades `drift.white_patch`."
            return graded("drift", abs(band.in_patch - 1), (0.05, math.inf), detail, remedy)
        seen = "is clipped" if math.isnan(band.in_patch) else f"changed by {band.in_patch - 1:+.0%}"
        remedy = "Check that nothing covers `drift.white_patch`. If the lamp has changed, take new references."
        return failed("drift", f"The white patch {seen}, which is too much to correct.", remedy)
    found = []
    if take.closing_white:
        change = take.closing_white[0] - 1
        if abs(change) > CREDIBLE:
            detail = f"The closing white differs from the first by {change:+.0%}, which is too much to correct."
            return failed("drift", detail, "Check the lamp and that the white was in place, and capture again.")
        # Two whites do not say when the change came, so up to half of it may be left.
        found.append((change, 0.015, "between the whites before and after"))
    if take.lamp_change is not None:
        found.append((take.lamp_change - 1, 0.01, "during this object's capture"))
    if take.lamp_level is not None:
        found.append((take.lamp_level - 1, 0.015, "since the white"))
    if not found:
        return unchecked("drift", "`drift.white_patch`, or a closing white (`drift.white_after`)")
    change, limit, when = max(found, key=lambda each: abs(each[0]) / each[1])
    remedy = "Let the lamp warm up, or keep a piece of white in the frame as `drift.white_patch`."
    return graded("drift", abs(change), (limit, 0.1), f"The lamp changed by {change:+z.2%} {when}. {corrected}", remedy)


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
