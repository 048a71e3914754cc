"""The model-building part of the regression report (Geladi, Swerts and Lindgren 1994, table 5, figures 15 and 16)."""

from typing import get_args

import numpy as np

from bandrig.analysis.multivariate import Family, Regression
from bandrig.analysis.multivariate.validation import Method
from bandrig.report.multivariate.folder import Folder
from bandrig.report.multivariate.plots import KEYED_PX, band_curves, band_scatter, counted_plot
from bandrig.report.pictures import PALETTE
from bandrig.report.plots import Plot


def add_calibration(folder: Folder, result: Regression) -> None:
    """Add the section, and write the statistics, coefficients and weights of every model."""
    page, pls = folder.page, result.pls
    page.heading("Rank and ridge constant")
    page.text(
        "XVAL is a component's cross-validated sum of squares over the residual sum of squares before it: well under 1 "
        "is useful. The simplest model within 5% of the least cross-validated sum of squares is suggested."
    )
    page.pictures(
        {"PLS": _shares(pls), "Error by rank": _rank_errors(result), "Error by ridge constant": _ridge_errors(result)}
    )
    for family in (pls, result.pcr):
        assert family.ssx_percent is not None
        columns = (family.xval, family.ssx_percent, family.ssy_percent, family.rmsecv, result.rmsep(family))
        header = ["Model", "XVAL", "%SSX cumulative", "%SSY cumulative", "RMSECV", "RMSEP"]
        folder.table(f"{family.method}.csv", header, zip(family.labels, *columns, strict=True))
    ridge = result.ridge
    rows = zip(ridge.parameters, ridge.ssy_percent, ridge.rmsecv, result.rmsep(ridge), strict=True)
    folder.table("ridge.csv", ["Ridge constant", "%SSY", "RMSECV", "RMSEP"], rows, show=bool(result.constants))
    _write_coefficients(folder, result)
    _add_weights(folder, result)


def _shares(family: Family) -> Plot:
    plot = counted_plot("Rank", "%")
    for values, label in [(family.ssx_percent, "%SSX"), (family.ssy_percent, "%SSY"), (100 * family.xval, "100 XVAL")]:
        plot.line(family.parameters, np.asarray(values), label, marker="dot")
    plot.y.low, plot.y.high = 0, 105 * min(max(family.xval.max(), 1), 2)
    return plot


def _rank_errors(result: Regression) -> Plot:
    plot = counted_plot("Rank", "Root mean square error")
    for family, colour in zip((result.pls, result.pcr), PALETTE, strict=False):
        name = family.method.upper()
        plot.line(family.parameters, family.rmsecv, f"{name} RMSECV", colour, marker="dot")
        plot.points(family.suggested, family.rmsecv[family.suggested_index], "", colour, marker="ring", size_px=15)
        if result.test:
            plot.line(family.parameters, result.rmsep(family), f"{name} RMSEP", colour, dashes="dotted")
    plot.y.low = 0
    return plot


def _ridge_errors(result: Regression) -> Plot:
    plot, path = Plot("log₁₀ of the ridge constant", "Root mean square error", KEYED_PX), result.ridge_path
    x, colour = np.log10(path.parameters), PALETTE[2]
    plot.line(x, path.rmsecv, "RMSECV", colour)
    plot.points(x[path.suggested_index], path.rmsecv[path.suggested_index], "", colour, marker="ring", size_px=15)
    if result.test:
        plot.line(x, result.rmsep(path), "RMSEP", colour, dashes="dotted")
    plot.y.low = 0
    return plot


def _write_coefficients(folder: Folder, result: Regression) -> None:
    outputs, (x_mean, y_mean) = result.model().outputs, np.split(result.validation.total.mean, [len(result.bands)])
    rows = (
        [label, output, intercept, *vector]
        for family in (result.pls, result.pcr, result.ridge, result.mlr)
        for label, fit in zip(family.labels, family.fits[0], strict=True)
        for output, intercept, vector in zip(outputs, y_mean - fit @ x_mean, fit.tolist(), strict=True)
    )
    folder.table("coefficients.csv", ["Model", "Predicts", "Intercept", *result.names], rows, show=False)


def _add_weights(folder: Folder, result: Regression) -> None:
    page, pls = folder.page, result.pls
    assert pls.weights is not None
    assert pls.y_loadings is not None
    page.heading("Weights and coefficients")
    header = ["Band", *(f"w{rank:g}" for rank in pls.parameters)]
    folder.table("weights.csv", header, zip(result.names, *pls.weights, strict=True), show=False)
    # The loadings of y are in y's own units, which would put them far off the plot or at its origin.
    share = np.abs(pls.weights[:3]).max() * np.sqrt(np.maximum(np.diff(pls.ssy_percent, prepend=0), 0) / 100)[:, None]
    length = np.linalg.norm(pls.y_loadings, axis=1, keepdims=True)
    of_y, model, drawn = share * pls.y_loadings / np.where(length > 0, length, 1), result.model(), {}
    for up in range(1, min(3, len(pls.weights))):
        plot = band_scatter(result.names, pls.weights[0], pls.weights[up], "w1", f"w{up + 1}")
        plot.points(of_y[0], of_y[up], colour=PALETTE[1], marker="square")
        for name, x, y in zip(model.outputs, of_y[0], of_y[up], strict=True):
            plot.text(x, y, f"\N{NO-BREAK SPACE} {name.removeprefix('class ')}", PALETTE[1])
        drawn[f"PLS weights, w{up + 1} against w1"] = plot
    page.text("In the weight plots, y lies further out along a component the more of it that component explains.")
    page.pictures(drawn)
    curves = dict(zip(model.outputs, model.coefficients, strict=True))
    if result.y_kind != "classes":
        curves = {each.label: each.coefficients[0] for each in map(result.model, get_args(Method)[::-1])}
    title = f"Coefficients of {model.label}" if result.y_kind == "classes" else "Coefficients of the suggested models"
    page.pictures({title: (band_curves(result.signature, result.bands, "Coefficient", curves))})
