"""`bandrig predict`."""

import logging
from functools import partial
from pathlib import Path

from bandrig.analysis.multivariate import load_model
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import analysis_of, finish
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.predict import write_prediction

log = logging.getLogger(__name__)


def command(
    cube: list[Path],
    *,
    model: Path,
    output: Output,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Apply a saved regression model, and say where it does not apply.

    Args:
        cube: Any cube with the bands and the quantity that the model was made for. Several give one table.
        model: A model's file, or a folder that `bandrig regress` wrote.
        output: The folder for the report, images and tables.
    """
    loaded = load_model(model)
    for doubt in loaded.doubts:
        log.warning("%s", doubt)
    with analysis_of(cube, reading, output, force) as cubes:
        write = partial(write_prediction, model=loaded)
        written = write_each(OutputFolder(output, force, [model]), "predict", "Prediction", cubes, write, loaded)
    return finish(as_json, written)
