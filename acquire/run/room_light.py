"""Looking at the object with the lamp off, and taking darks of its own where the stored ones do not fit."""

import math

from bandrig.acquire.averaged import take_average
from bandrig.acquire.engine.opening import Rig
from bandrig.acquire.events import Listener, ticker
from bandrig.acquire.exposure import settled_frames
from bandrig.acquire.run.plan import Plan, Planned
from bandrig.analysis.correction import Image
from bandrig.analysis.sampling import cells, sample

NOTICEABLE_SHARE = 0.001


class DarkWatch:
    """Costs one frame or two where all is well, and looks in every band once it has seen anything."""

    def __init__(self, rig: Rig, plan: Plan, thorough: bool) -> None:
        self._rig, self._plan, self._thorough = rig, plan, thorough
        indices = list(plan)
        # Filters in front of the camera may hide a room's light from one band.
        middle = indices[len(indices) // 2 :][:1] if rig.file.spec.filters_in == "camera" else []
        self._always = {*indices[:1], *middle}

    def wants(self, index: int) -> bool:
        """Whether this band is to be looked at."""
        possible = self._rig.lighting.automatic and self._plan[index].reference is not None
        return possible and (self._thorough or index in self._always)

    def look(self, index: int, dark: Image, listener: Listener) -> tuple[float, Image | None]:
        """How far the unlit object differs from the dark, over the white, and its own dark if that is noticeable."""
        step = self._plan[index]
        assert step.reference is not None
        (frame,) = settled_frames(self._rig, 1)
        change = cells(sample(frame) - sample(dark), 8)
        of_noise = float(change.var(axis=2).mean()) / change.shape[2]
        counts = math.sqrt(max(float((change.mean(axis=2) ** 2).mean()) - 2 * of_noise, 0))
        share = counts / max(step.reference.signal_counts, 1)
        worst_share = share * max(map(_sensitivity, self._plan.values())) / _sensitivity(step)
        self._thorough |= worst_share > NOTICEABLE_SHARE
        if share <= NOTICEABLE_SHARE:
            return share, None
        return share, take_average(self._rig, step.frames, ticker(listener, "dark", step.band.name)).average.mean


def _sensitivity(step: Planned) -> float:
    """How much a band suffers from a given room light: more where its lamp is dim."""
    assert step.reference is not None
    return (step.exposure_ms or 1) / max(step.reference.signal_counts, 1)
