"""The model-building part of the regression report (Geladi, Swerts and Lindgren 1994, table 5, figures 15 and 16)."""

from typing import get_args

import numpy as np

from bandrig.analysis.multivariate import Family, Regression
from bandrig.analysis.multivariate.validation import Method
from bandrig.report.multivariate.folder import Results
from bandrig.report.multivariate.plots import SQUARE_PX, axes_of, band_curves, band_scatter, counted_axes
from bandrig.report.pictures import PALETTE
from bandrig.report.plots import plot_png


def add_calibration(folder: Results, result: Regression) -> None:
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


def _shares(family: Family) -> bytes:
    axes = counted_axes("Rank", "%", SQUARE_PX)
    for values, label in [(family.ssx_percent, "%SSX"), (family.ssy_percent, "%SSY"), (100 * family.xval, "100 XVAL")]:
        axes.plot(family.parameters, np.asarray(values), "o-", ms=4, label=label)
    axes.set_ylim(0, 105 * min(max(family.xval.max(), 1), 2))
    axes.legend(fontsize="small", loc="best")
    return plot_png(axes)


def _rank_errors(result: Regression) -> bytes:
    axes = counted_axes("Rank", "Root mean square error", SQUARE_PX)
    for family, colour in zip((result.pls, result.pcr), PALETTE, strict=False):
        name = family.method.upper()
        axes.plot(family.parameters, family.rmsecv, "o-", ms=4, color=colour, label=f"{name} RMSECV")
        axes.plot(family.suggested, family.rmsecv[family.suggested_index], "o", ms=11, color=colour, fillstyle="none")
        if result.test:
            axes.plot(family.parameters, result.rmsep(family), ":", color=colour, label=f"{name} RMSEP")
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.legend(fontsize="small", loc="best")
    return plot_png(axes)


def _ridge_errors(result: Regression) -> bytes:
    axes, path = axes_of("log₁₀ of the ridge constant", "Root mean square error", SQUARE_PX), result.ridge_path
    x, colour = np.log10(path.parameters), PALETTE[2]
    axes.plot(x, path.rmsecv, color=colour, label="RMSECV")
    axes.plot(x[path.suggested_index], path.rmsecv[path.suggested_index], "o", ms=11, color=colour, fillstyle="none")
    if result.test:
        axes.plot(x, result.rmsep(path), ":", color=colour, label="RMSEP")
    axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
    axes.legend(fontsize="small", loc="best")
    return plot_png(axes)


def _write_coefficients(folder: Results, result: Regression) -> None:
    outputs, (x_mean, y_mean) = result.model().outputs, np.split(result.validation.total.mean, [len(result.bands)])
    rows = (
        [label, output, intercept, *vector]
        for family in (result.pls, result.pcr, result.ridge, result.mlr)
        for label, fit in zip(family.labels, family.fits[0], strict=True)
        for output, intercept, vector in zip(outputs, y_mean - fit @ x_mean, fit.tolist(), strict=True)
    )
    folder.table("coefficients.csv", ["Model", "Predicts", "Intercept", *result.names], rows, show=False)


def _add_weights(folder: Results, result: Regression) -> None:
    page, pls = folder.page, result.pls
    assert pls.weights is not None
    assert pls.y_loadings is not None
    page.heading("Weights and coefficients")
    header = ["Band", *(f"w{rank:g}" for rank in pls.parameters)]
    folder.table("weights.csv", header, zip(result.names, *pls.weights, strict=True), show=False)
    # The loadings of y are in y's own units, which would put them far off the plot or at its origin.
    share = np.abs(pls.weights[:3]).max() * np.sqrt(np.maximum(np.diff(pls.ssy_percent, prepend=0), 0) / 100)[:, None]
    length = np.linalg.norm(pls.y_loadings, axis=1, keepdims=True)
    of_y, model, pngs = share * pls.y_loadings / np.where(length > 0, length, 1), result.model(), {}
    for up in range(1, min(3, len(pls.weights))):
        axes = band_scatter(result.names, pls.weights[0], pls.weights[up], "w1", f"w{up + 1}")
        axes.plot(of_y[0], of_y[up], "s", color=PALETTE[1])
        for name, x, y in zip(model.outputs, of_y[0], of_y[up], strict=True):
            axes.text(x, y, f"  {name.removeprefix('class ')}", color=PALETTE[1], fontsize="small")
        pngs[f"PLS weights, w{up + 1} against w1"] = plot_png(axes)
    page.text("In the weight plots, y lies further out along a component the more of it that component explains.")
    page.pictures(pngs)
    curves = dict(zip(model.outputs, model.coefficients, strict=True))
    if result.y_kind != "classes":
        curves = {each.label: each.coefficients[0] for each in map(result.model, get_args(Method)[::-1])}
    title = f"Coefficients of {model.label}" if result.y_kind == "classes" else "Coefficients of the suggested models"
    page.pictures({title: plot_png(band_curves(result.signature, result.bands, "Coefficient", curves))})
