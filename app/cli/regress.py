"""`bandrig regress`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import check_output
from bandrig.analysis.multivariate import Regression, RegressionModel, regress
from bandrig.analysis.multivariate.targets import Kind
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import EVERYTHING, Choosing

Choice = Literal["pls", "pcr", "ridge", "mlr", "map"]


def command(
    cube: Path,
    *,
    y: Path,
    output: Output,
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
) -> None:
    """MLR, PCR, PLS and ridge regression on an image, calibrated on a region and applied to the whole.

    Args:
        cube: Any cube that bandrig reads.
        y: An image of the cube's size or the region's: a mask, class labels or amounts.
        output: The folder for the report, models, images and tables.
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
    check_output(output, force, folder=True)
    with reading.open(cube) as opened, progress_bar() as progress:
        result = regress(
            opened,
            y,
            kind=kind,
            ridge=ridge or (),
            ranks=max_rank,
            folds=folds,
            progress=progress,
            **choosing.keywords(),
        )
        model = _chosen(result, method, rank, at)
        from bandrig.report.multivariate.regress import write_regression

        report = write_regression(
            output, opened, result, model, inputs=[y, choosing.mask], force=force, progress=progress
        )
    data = _data(result, model) | {"report": report}
    tested = f", RMSEP {data['rmsep']:.4g} outside the region" if result.test else ""
    text = (
        f"{result.pixels}.\n"
        f"Suggested: PLS {result.pls.suggested}, PCR {result.pcr.suggested}, ridge {result.ridge_path.suggested:g}.\n"
        f"Saved {model.label}: RMSECV {model.rmsecv:.4g}{tested}.\nWrote {report}."
    )
    show(as_json, data, text)


def _chosen(result: Regression, method: Choice, rank: int | None, at: tuple[float, float] | None) -> RegressionModel:
    if method == "map":
        return result.model_at(at or result.map.best)
    return result.model(method, result.ridge.suggested if method == "ridge" else rank)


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
        "rmsecv": model.rmsecv,
        "rmsep": result.rmsep(model)[0],
    }
