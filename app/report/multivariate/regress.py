"""The folder of `bandrig regress`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate import Regression, RegressionModel, ScorePlot, confusion, with_residual
from bandrig.analysis.multivariate.calibration_set import KnownImage
from bandrig.analysis.multivariate.score_plot import axis_limits
from bandrig.analysis.multivariate.stored import MODEL_FILE
from bandrig.analysis.multivariate.validation import Method
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.calibration import add_calibration
from bandrig.report.multivariate.folder import Folder, Results, Written, results
from bandrig.report.multivariate.images import DIVERGING, class_palette, in_box, stretched
from bandrig.report.multivariate.model_map import add_map
from bandrig.report.multivariate.plots import density_plot
from bandrig.report.multivariate.predict import add_prediction, shown_limits, stored_prediction
from bandrig.report.pictures import stretch_limits, to_bytes
from bandrig.report.plots import Plot


def write_regression(
    path: PathLike,
    cube: Cube,
    result: Regression,
    model: RegressionModel | None = None,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Write the report, models, images and tables of the open cube's regression.

    `model` is the one to save as model.yaml and to predict with. By default it is PLS of the suggested rank.
    """
    model, known = model or result.model(), result.image
    assert known is not None
    with results(path, "regress", "Regression", cube, force, progress, inputs) as folder:
        _add_summary(folder, result, model)
        folder.page.heading(f"The prediction of {model.label}")
        with stored_prediction(folder, model, with_residual(result, model, cube)) as stored:
            add_prediction(folder, model, stored)
            _add_residual(folder, result, known, model, stored.images)
            _add_confusion(folder, result, model, stored.images)
        add_calibration(folder, result)
        _add_other_predictions(folder, result, model)
        add_map(folder, result)
    return Written(model.table, {})


def add_models(folder: Folder, result: Regression, model: RegressionModel, chosen: tuple[Method, float | None]) -> None:
    """Add the models of a collection. With lab values, show each sample as the `chosen` method predicts it unseen."""
    folder.page.heading("The model")
    for doubt in model.doubts:
        folder.page.notice(doubt, "fail")
    _add_summary(folder, result, model)
    if cubes := result.known.cubes:
        held_out, plot = result.held_out_values(*chosen), Plot("Lab value", "Predicted without its block", (400, 360))
        values = [each.lab.value for each in cubes.values()]
        plot.line([min(values), max(values)], [min(values), max(values)], colour="#d55e00", width_px=0.8)
        plot.points(values, list(held_out.values()))
        folder.page.pictures({f"Cross-validation of {result.model(*chosen).label}": plot})
        rows = ([name, each.lab.sample, each.block + 1, each.lab.value, held_out[name]] for name, each in cubes.items())
        folder.table("samples.csv", ["Cube", "Sample", "Block", "Lab value", "Predicted without its block"], rows)
    add_calibration(folder, result)
    add_map(folder, result)


def _add_summary(folder: Folder, result: Regression, model: RegressionModel) -> None:
    page, blocks = folder.page, len(result.validation.blocks)
    model.save(folder.file(MODEL_FILE))
    kind = f"{len(result.levels)} classes" if result.y_kind == "classes" else result.y_kind
    treatment = "centred and scaled" if result.validation.scaled else "centred, and not scaled"
    where = ""
    if result.image is not None:
        rows, columns = result.image.box
        where = f"Calibrated on rows {rows.start}:{rows.stop} and columns {columns.start}:{columns.stop}. "
    page.text(
        f"y is {kind}. {len(result.bands)} bands, {treatment}. Pretreatment: {result.pretreatment}. {where}"
        f"{result.pixels}."
    )
    tested = "y is not known outside the calibration, so there is no RMSEP."
    if result.test:
        tested = f"RMSEP is the error on {result.test.count:,} pixels outside the calibration region."
    page.text(
        f"RMSECV is the error on each of {blocks} blocks when it is left out, and a block holds "
        f"{result.known.held_out}. Q² is the share of y's variance that is predicted there. A model has skill above "
        f"{result.least_skill:.2f}. {tested}"
    )
    rivals = {f"models/{method}.yaml": result.model(method) for method in ("pls", "pcr", "ridge", "mlr")}
    rivals["models/map.yaml"] = result.model_at(result.map.best)
    for file, each in rivals.items():
        each.save(folder.file(file))
    roles = ["Chosen", "Suggested rank", "Suggested rank", "Suggested constant", "Least squares", "Best on the map"]
    folder.table(
        "models.csv",
        ["Role", "Model", "RMSECV", "RMSEP", "File", "Q²", "Has skill"],
        (
            [role, each.label, each.rmsecv, float(result.rmsep(each)[0]), file, each.skill, each.skilled]
            for role, (file, each) in zip(roles, ({MODEL_FILE: model} | rivals).items(), strict=True)
        ),
    )


def _add_residual(folder: Results, result: Regression, known: KnownImage, model: RegressionModel, images: Cube) -> None:
    step, preview, target = folder.step, folder.preview, known.target
    residual = np.asarray(images.data[images.shape[0] - 1, ::step, ::step])
    reach = stretch_limits(np.abs(residual))[1]
    classes = result.y_kind == "classes"
    limits = (0, reach) if classes else (-reach, reach)
    # Where y is unknown there is no residual to show, so those pixels take the colour of zero.
    picture = stretched(images.data, [images.shape[0] - 1], [limits], nan=0)
    folder.picture("residual.png", picture, None if classes else DIVERGING)
    small = to_bytes(np.where(np.isnan(residual), 0, residual), limits)
    y = np.full(preview.shape[1:], np.nan, np.float32)
    thinned = tuple(slice(-part.start % step, None, step) for part in target.box)
    y[in_box(target.box, y.shape, step)] = np.asarray(target.image[thinned]).ravel()
    calibrated = in_box(known.box, y.shape, step)
    if known.mask is not None:
        calibrated &= np.asarray(known.mask[::step, ::step]) > 0
    grey = to_bytes(y, (result.levels[0], result.levels[-1]) if result.levels else None)
    tinted = np.where(calibrated[..., None], np.dstack([grey // 2, grey // 2 + 80, grey // 2 + 127]), grey[..., None])
    scale = f"0 to {reach:.3g}" if classes else f"{-reach:.3g} (blue) to {reach:.3g} (red)"
    folder.show(
        {
            "y, with the calibration pixels in blue": tinted,
            f"Residual, y less its prediction: {scale}": small if classes else DIVERGING[small],
        }
    )
    if result.y_kind == "continuous":
        title = "Outside the calibration region" if result.test else "The calibration pixels"
        used = ~in_box(known.box, y.shape, step) if result.test else calibrated
        folder.page.pictures(
            {title: _agreement(y[used], model.layer(preview).compute()[0][used], "y", f"Predicted by {model.label}")}
        )


def _add_confusion(folder: Results, result: Regression, model: RegressionModel, images: Cube) -> None:
    if found := confusion(result, model, images.data, folder.progress):
        folder.page.text("Outside the calibration region, the pixels of each true class are predicted as follows.")
        names = [f"y={level:g}" for level in found.levels]
        rows = ([name, iou, *row] for name, iou, row in zip(names, found.iou, found.counts.tolist(), strict=True))
        folder.table("confusion.csv", ["True class", "Intersection over union", *names], rows)


def _add_other_predictions(folder: Results, result: Regression, model: RegressionModel) -> None:
    page, limits = folder.page, shown_limits(folder, model)
    page.heading("The predictions of other models")
    ranks = [result.model("pls", rank) for rank in result.pls.parameters[:4]]
    pls, ridge, mlr = result.model("pls"), result.model("ridge"), result.model("mlr")
    models = {each.label: each for each in [*ranks, pls, result.model("pcr"), ridge, mlr]}
    predicted, shown = {}, {}
    for label, each in models.items():
        values = each.layer(folder.preview).compute()
        predicted[label] = values[-1].copy()
        if result.y_kind == "classes":
            shown[label] = class_palette([None] * len(result.levels))[each.classify(values) + 1]
        else:
            shown[label] = to_bytes(values[0], limits)
    folder.show(shown)
    pairs = [*zip(ranks[::2], ranks[1::2], strict=False), (pls, ridge)]
    page.text(
        f"Where two models predict alike, their pixels lie on the diagonal. These plots are of {model.outputs[-1]}."
    )
    page.pictures(
        {
            f"{up.label} against {across.label}": _agreement(
                predicted[across.label], predicted[up.label], across.label, up.label
            )
            for across, up in pairs
        }
    )


def _agreement(x: NDArray[Any], y: NDArray[Any], x_label: str, y_label: str) -> Plot:
    ends = [*axis_limits(x), *axis_limits(y)]
    limits = min(ends), max(ends)
    plot = density_plot(ScorePlot(x, y, [limits, limits]).density, x_label, y_label)
    plot.line(limits, limits, colour="#d55e00", width_px=0.8)
    return plot
