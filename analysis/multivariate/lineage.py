"""What a result inherits from its cube and from the model that was applied to it."""

import logging
from dataclasses import replace

from bandrig.analysis.cube import Cube
from bandrig.analysis.provenance import Provenance

log = logging.getLogger(__name__)


def past_of(cube: Cube, step: str, model: Provenance | None = None) -> Provenance:
    """The provenance of what `step` makes of a cube. A model that was fitted to this very cube adds nothing new."""
    own = cube.provenance
    if model is not None and (model == Provenance() or replace(model, history=own.history, version=own.version) == own):
        model = None
    return own.derive(step, model=model)


def warn_of_model(cube: Cube, model: Provenance) -> None:
    """Say so where a model is more doubtful than the cube: fitted to a failed capture, or to a simulated one."""
    past = past_of(cube, "", model)
    if past.verdict != cube.verdict and (new := [line for line in past.findings if line.startswith("The model")]):
        log.warning("%s", " ".join(new[:3]))
