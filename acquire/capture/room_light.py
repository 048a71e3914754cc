"""Looking at the object with the lamp off, and taking darks of its own where the stored ones do not fit."""

import math
from dataclasses import replace

from bandrig.acquire.capture.recipes import BandRecipe
from bandrig.acquire.capture.whites import MOST_TIMES
from bandrig.acquire.engine.engine import Engine
from bandrig.acquire.store.records import ReferenceSet
from bandrig.acquire.store.reference_store import ReferenceStore
from bandrig.analysis.frames.correction import Image
from bandrig.analysis.frames.sampling import cells, sample

NOTICEABLE_SHARE = 0.001

Unlit = dict[int, tuple[float | None, Image | None]]
"""By band, how far the unlit object differs from the dark, over the white, and its own dark if that is noticeable."""


class DarkWatch:
    """Costs one frame or two where all is well, and looks in every band once it has seen anything."""

    def __init__(self, engine: Engine, plan: list[BandRecipe], references: ReferenceSet | None, thorough: bool) -> None:
        self._references = references.bands if references and engine.lighting.automatic else ()
        # Where the black level wanders, a single frame may match the old dark by chance although the level has moved.
        self._wanders = any(
            each.black_wander_counts > NOTICEABLE_SHARE * each.signal_counts > 0 for each in self._references
        )
        self._engine, self._thorough = engine, thorough or self._wanders
        # Filters in front of the camera may hide a room's light from one band.
        self._always = plan[:1] + (plan[len(plan) // 2 :][:1] if engine.file.spec.filters_in == "camera" else [])
        # A band suffers more from a given room light where its lamp is dim.
        self._sensitivities = [(each.exposure_ms or 1) / max(each.signal_counts, 1) for each in self._references]

    def wants(self, recipe: BandRecipe) -> bool:
        """Whether these bands are to be looked at."""
        return bool(self._references) and (self._thorough or recipe in self._always)

    def look(self, recipe: BandRecipe, store: ReferenceStore) -> Unlit:
        """Compare one unlit frame with the dark."""
        unlit, shares = self._engine.take(replace(recipe.dark("object", 1), phase="")), {}
        for index, part in recipe.split(unlit.average).items():
            change = cells(sample(part.mean) - sample(store.read("dark", index)), 8)
            of_noise = float(change.var(axis=2).mean()) / change.shape[2]
            counts = math.sqrt(max(float((change.mean(axis=2) ** 2).mean()) - 2 * of_noise, 0))
            shares[index] = counts / max(self._references[index].signal_counts, 1)
            self._thorough |= shares[index] * max(self._sensitivities) / self._sensitivities[index] > NOTICEABLE_SHARE
        if max(shares.values()) <= NOTICEABLE_SHARE and not self._wanders:
            return {index: (share, None) for index, share in shares.items()}
        # It replaces the references' dark, which has more frames where the black level wanders.
        frames = max(min(self._references[recipe.bands[0]].dark_frames, MOST_TIMES * recipe.frames), recipe.frames)
        darks = recipe.split(self._engine.take(recipe.dark("object", frames)).average)
        return {index: (share, darks[index].mean) for index, share in shares.items()}
