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


@dataclass(frozen=True)
class Pose:
    """An axis that is not named stays where it is.

    Attributes:
        axes: By name, a wheel's slot or wavelength, or a drive's micrometres from where the operator left it.
        beam: What is lit, or None for darkness.
    """

    axes: Mapping[str, float] = field(default_factory=dict)
    beam: Beam | None = None

    @property
    def unlit(self) -> Self:
        """The same in the dark."""
        return replace(self, beam=None)
