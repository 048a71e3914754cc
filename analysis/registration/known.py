"""What is known of where a filter puts its band, and how a capture adds to that."""

from dataclasses import dataclass, replace
from typing import Literal

from bandrig.analysis.errors import InputError
from bandrig.analysis.registration.alignment import Alignment


@dataclass(frozen=True)
class Known:
    """A band's displacement from the first, as a target or earlier captures have shown it.

    Attributes:
        uncertainty_px: The bound that it was measured with, at the frame's worst point.
        doubt_px: How far the latest capture that could tell has differed from it. The bound then grows by as much.
        fresh: Whether the target was taken with the references that are in use, so that the optics cannot differ.
    """

    alignment: Alignment
    uncertainty_px: float
    source: Literal["target", "captures"]
    doubt_px: float = 0.0
    fresh: bool = False

    def __post_init__(self) -> None:
        if not (self.uncertainty_px >= 0 and self.doubt_px >= 0):
            raise InputError("A place's uncertainty_px and doubt_px cannot be negative.")


def updated(known: Known | None, seen: Known, shape: tuple[int, ...]) -> Known:
    """What is known once a target or a scene has shown `seen`.

    One capture that disagrees may have been bumped, so it only casts doubt. A second takes over.
    """
    if known is None or seen.source == "target":
        return replace(seen, fresh=False)
    apart_px = known.alignment.inverse().then(seen.alignment).worst_px(shape)
    if apart_px > known.uncertainty_px + seen.uncertainty_px:
        return seen if known.doubt_px else replace(known, doubt_px=apart_px + seen.uncertainty_px)
    if known.doubt_px > 2 * (apart_px + seen.uncertainty_px):
        known = replace(known, doubt_px=0.0)
    # Only a clearly better capture replaces a target, whose edges have two materials and no height.
    margin = 2 if known.source == "target" else 1
    return seen if margin * seen.uncertainty_px < known.uncertainty_px else known
