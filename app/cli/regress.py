"""`bandrig regress`."""

import logging
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate import Regression, RegressionModel, regress
from bandrig.analysis.multivariate.targets import Kind
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYTHING, Choosing, analysis_of, finish
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.predict import write_prediction
from bandrig.report.multivariate.regress import add_models, write_regression

log = logging.getLogger(__name__)

Choice = Literal["pls", "pcr", "ridge", "mlr", "map"]


def command(
    cube: list[Path],
    *,
    y: list[Path],
    output: Output,
    column: str | None = None,
    kind: Kind | None = None,
    ridge: Annotated[list[float] | None, Parameter(consume_multiple=True)] = None,
    max_rank: int | None = None,
    folds: int = 7,
    method: Choice | None = None,
    rank: int | None = None,
    at: tuple[float, float] | None = None,
    choosing: Choosing = EVERYTHING,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """MLR, PCR, PLS and ridge regression on an image, or on one lab value for each of many cubes.

    Args:
        cube: Any cube that bandrig reads, or several.
        y: An image of the cube's size or the region's: a mask, class labels or amounts. For several cubes, give it
            once for each, or give one table (CSV or xlsx) of the cubes' names and their lab values.
        output: The folder for the report, models, images and tables.
        column: The heading of the lab values, in a table that has several columns of numbers.
        kind: What y holds. By default two values are binary, integers from 0 to 31 classes, the rest continuous.
        ridge: Ridge constants, added to the diagonal of X'X, as 0.1 1 10. By default a path of 30.
        max_rank: The highest rank to fit. By default the number of bands, up to 20.
        folds: The number of blocks for cross-validation.
        method: The model to save as model.yaml and to predict with. By default PLS.
        rank: Its rank, for PLS and PCR. By default the suggested one.
        at: Its place on the model map, as X Y. By default the best place.
    """
    method = method or ("map" if at else "pls")
    if (rank is not None and method not in ("pls", "pcr")) or (at and method != "map"):
        raise InputError("--rank goes with the methods pls and pcr, and --at with the method map. Leave one out.")
    with analysis_of(cube, reading, output, force) as cubes:
        options: dict[str, Any] = {
            "column": column,
            "kind": kind,
            "ridge": ridge or (),
            "ranks": max_rank,
            "folds": folds,
        }
        result = regress(cubes, y[0] if len(y) == 1 else y, **options | choosing.keywords(choosing.part()))
        chosen = "pls" if method == "map" else method, result.ridge.suggested if method == "ridge" else rank
        model = result.model_at(at or result.map.best) if method == "map" else result.model(*chosen)
        for doubt in [] if model.label == result.model().label else model.doubts:
            log.warning("%s", doubt)
        write = (
            partial(write_prediction, model=model)
            if cubes.many
            else partial(write_regression, result=result, model=model)
        )
        shared = partial(add_models, result=result, model=model, chosen=chosen)
        written = write_each(
            OutputFolder(output, force, [*y, choosing.mask]), "regress", "Regression", cubes, write, model, shared
        )
    data = _data(result, model)
    tested = f", RMSEP {data['rmsep']:.4g} outside the region" if result.test else ""
    lines = [
        written.table.text() * cubes.many,
        f"{result.pixels}.",
        f"Suggested: PLS {result.pls.suggested}, PCR {result.pcr.suggested}, ridge {result.ridge_path.suggested:g}.",
        f"Saved {model.label}: RMSECV {model.rmsecv:.4g}, Q² {model.skill:.2f}{tested}.",
        "" if model.skilled else "It has no skill.",
    ]
    return finish(as_json, written, lines, data)


def _data(result: Regression, model: RegressionModel) -> dict[str, Any]:
    return {
        "pls": result.pls.coefficients,
        "pcr": result.pcr.coefficients,
        "ridge": result.ridge.coefficients,
        "mlr": result.mlr.coefficients[0],
        "xval": result.pls.xval,
        "ssx_percent": result.pls.ssx_percent,
        "ssy_percent": result.pls.ssy_percent,
        "ridge_constants": result.ridge.parameters,
        "suggested": {each.method: each.suggested for each in (result.pls, result.pcr, result.ridge_path)},
        "bands": result.names,
        "kind": result.y_kind,
        "levels": result.levels,
        "pixels": asdict(result.pixels),
        "model": model.label,
        "pretreatment": model.pretreatment.names,
        "rmsecv": model.rmsecv,
        "skill": model.skill,
        "skilled": model.skilled,
        "rmsep": result.rmsep(model)[0],
    }
