"""Poses: where every axis stands and what is lit, which is all that decides the picture."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self


@dataclass(frozen=True)
class Beam:
    """One channel of one light, at one level. None stands for the driver's configured default."""

    light: str = "light"
    channel: str | None = None
    level_percent: float | None = None

    @property
    def lamp(self) -> tuple[str, str | None]:
        """The light and the channel, which warm up and drift as one."""
        return self.light, self.channel


@dataclass(frozen=True)
class Pose:
    """An axis that is not named stays where it is.

    Attributes:
        axes: By name, a wheel's slot or wavelength, or a drive's micrometres from where the operator left it.
        beam: What is lit, or None for darkness.
        by_hand: What the operator has been told to change, such as a polariser. Empty is nothing, and None whatever is.
    """

    axes: Mapping[str, float] = field(default_factory=dict)
    beam: Beam | None = None
    by_hand: str | None = None

    @property
    def unlit(self) -> Self:
        """The same in the dark."""
        return replace(self, beam=None)
