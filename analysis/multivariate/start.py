"""The first step of every fit: from a user's cubes and options to the input of a model."""

from bandrig.analysis.cube import Cube
from bandrig.analysis.multivariate.collection import Cubes
from bandrig.analysis.multivariate.pretreatment import Pretreatment, Treatments
from bandrig.analysis.multivariate.selection import Bands, ChosenPixels, band_indices
from bandrig.analysis.multivariate.stored import StoredModel
from bandrig.analysis.progress import Progress


def start_model(cubes: Cubes, step: str, bands: Bands, part: ChosenPixels, pretreat: Treatments) -> StoredModel:
    """The kind of cube, the bands, the pretreatment and the past. The first cube's noise stands for all of them."""
    signature, provenance = cubes.survey(step)

    def start(cube: Cube, progress: Progress) -> StoredModel:
        chosen = band_indices(cube, bands)
        pretreatment = Pretreatment.fit(pretreat, part.of(cube, chosen)) if pretreat else Pretreatment()
        return StoredModel(signature, chosen, pretreatment=pretreatment, provenance=provenance)

    return cubes.first(start, signature)
