"""Quick pictures of the object, by which a capture finds its way. They are never stored."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.capture.recipes import BandRecipe
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.engine.metering import meter
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.correction import to_reflectance, with_reference_flags
from bandrig.analysis.relief.autofocus import Look
from bandrig.analysis.relief.depth import GLINT
from bandrig.analysis.series.layers import Layers
from bandrig.drivers.interfaces import Frame

DIMMED = 1 / 3
"""One frame at this share of the exposure shows what is sharp, for a fiftieth of the light of a band's 16 frames."""


class Looker:
    """Looks in one band. The pictures are divided by the white, if there is one, so that dust does not count."""

    def __init__(self, engine: Engine, recipe: BandRecipe, references: ReferenceStore | None) -> None:
        self._engine, self._recipe = engine, recipe.only(recipe.bands[0])
        self._references = references.images(recipe.bands[0]) if references else None

    def at(self, axes: Mapping[str, float], share: float = DIMMED, where: str = "") -> Callable[[], Layers]:
        """Take one frame with the drives at these positions, and this share of the band's exposure.

        Returns what corrects it, so that the devices need not wait for that.
        """
        engine, recipe = self._engine, self._recipe.moved(axes)
        if recipe.exposure_ms is None:
            self._recipe = replace(self._recipe, exposure_ms=meter(engine, recipe.shot("object", "focusing")))
        full_ms = self._recipe.exposure_ms
        shot = replace(
            recipe.shot("object", "surveying", 1), exposure_ms=full_ms and full_ms * share, band=recipe.name + where
        )
        with engine.streaming(shot) as frames:
            (frame,) = frames
        state = engine.camera_state()
        gain = full_ms / state.exposure_ms if full_ms and state.exposure_ms else 1.0
        return partial(self._corrected, frame, state.full_scale, gain)

    def _corrected(self, frame: Frame, full_scale: int, gain: float) -> Layers:
        counts, flags = frame.astype(np.float32), (frame >= full_scale).view(np.uint8) * np.uint8(Flag.CLIPPED)
        if self._references is None:
            return Layers(counts, None, flags)
        dark, white, of_references = self._references
        flags = with_reference_flags(flags, of_references)
        return Layers(to_reflectance(counts, dark, white, flags, factor=gain)[0], None, flags)

    def focusing(self, stage: Mapping[str, float], where: str = "") -> Look:
        """For the searches of the focus, at one place of the stage. `where` follows the band's name in the progress."""

        def with_glints(corrected: Callable[[], Layers]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
            values, _, flags = corrected()
            assert flags is not None
            return values, flags & GLINT.value > 0

        return lambda focus_um: partial(with_glints, self.at({**stage, "focus": focus_um}, where=where))
