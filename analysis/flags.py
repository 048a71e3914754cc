"""The bits that mark a pixel of a band as unfit for a model."""

from enum import IntFlag


class Flag(IntFlag):
    """Bits of a cube's `flags`. A flagged pixel stays out of fits, but is still scored, shown and selectable."""

    CLIPPED = 1
    """At full scale in at least one frame, of the object or of the white."""
    STARVED = 2
    """The white is too close to the dark to divide by."""
    GLARE = 4
    """Far brighter than the white: a mirror reflection of the lamp."""
    MENDED = 8
    """A hot pixel, replaced by the median of its neighbours."""
    EDGE = 16
    """Registration moved the band away from here, so the value is its nearest neighbour's."""
    UNFAMILIAR = 32
    """Unlike anything in the calibration that reconstructed it."""
    UNSHARP = 64
    """No plane of the focus stack had it in focus."""
