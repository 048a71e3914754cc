"""The model map in the regression report (Geladi, Swerts and Lindgren 1994, figures 21 to 24)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import NDArray

from bandrig.analysis.multivariate import ModelMap, Regression
from bandrig.report.multivariate.folder import Results
from bandrig.report.multivariate.plots import axes_of
from bandrig.report.pictures import PALETTE
from bandrig.report.plots import plot_png

_REGIONS = {"Underfit": "#dbe9f6", "Good": "#c7ecc9", "Overfit": "#fbe3d0"}
_LABEL_GAP = (0.07, 0.035)
"""Labels nearer to each other than these shares of the axes would overlap."""


def add_map(folder: Results, result: Regression) -> None:
    """Add the map and the verdict on its search, and write each model's place."""
    page, found = folder.page, result.map
    page.heading("The model map")
    page.text(
        "Each coefficient vector is a point on the first two singular vectors of them all. Good places have a "
        "cross-validated sum of squares within 5% of the best fitted model's, and the contours give RMSECV. "
        "`bandrig regress --at X Y` saves the model of any place."
    )
    page.pictures({"PLS, PCR and ridge vectors": plot_png(_map_axes(found))})
    rows = zip(found.labels, *found.points.T, found.third, found.rmsecv_at(found.points), strict=True)
    folder.table("map.csv", ["Model", "x", "y", "Third singular vector", "RMSECV"], rows, show=False)
    if len(result.validation.blocks) < 3:
        page.text("The search for the best place cannot be judged on two blocks. Give more folds.")
        return
    page.text(
        "The best place was found by its RMSECV, which therefore flatters it. For a fair comparison each block is set "
        "aside in turn, every method makes its choice on the others, and that choice is judged on the block."
    )
    names = {"map": "Search of the map", "pls": "PLS", "pcr": "PCR", "ridge": "Ridge", "mlr": "MLR"}
    errors = ([names[method], error] for method, error in result.search_errors.items())
    folder.table("search.csv", ["Method", "Error on blocks that the choice never saw"], errors)


def _map_axes(found: ModelMap) -> Axes:
    first, second = found.explained_percent
    axes = axes_of(f"x: singular vector 1 ({first:.3g}%)", f"y: singular vector 2 ({second:.3g}%)", (900, 560), 130)
    shading, methods = found.shading(), np.array(found.methods)
    colours, extent = ListedColormap(list(_REGIONS.values())), (*found.limits[0], *found.limits[1])
    axes.imshow(shading.verdict, colours, vmin=-1, vmax=1, aspect="auto", origin="lower", extent=extent)
    levels = np.unique([float(f"{level:.3g}") for level in np.percentile(shading.rmsecv, [4, 12, 25, 45, 70])])
    if len(levels) > 1:
        contours = axes.contour(shading.x, shading.y, shading.rmsecv, levels, colors="#8b93a3", linewidths=0.5)
        axes.clabel(contours, fmt="%g", fontsize=7)
    axes.plot(*found.points[methods == "ridge"].T, ".-", ms=4, color=PALETTE[2], label="Ridge path")
    axes.plot(*found.points[methods == "pcr"].T, "s", ms=8, fillstyle="none", color=PALETTE[1], label="PCR")
    axes.plot(*found.points[methods == "pls"].T, "o", ms=5, color=PALETTE[0], label="PLS")
    axes.plot(*found.best, "*", ms=13, color="black", fillstyle="none", label="Best place")
    _label_points(axes, found, methods)
    handles = [*axes.get_legend_handles_labels()[0], *(Patch(color=c, label=name) for name, c in _REGIONS.items())]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1))
    return axes


def _label_points(axes: Axes, found: ModelMap, methods: NDArray[np.str_]) -> None:
    gap = np.ptp(found.limits, axis=1) * _LABEL_GAP
    taken: list[NDArray[np.float64]] = []
    for method, colour, side in zip(("pls", "pcr", "ridge"), PALETTE, (1, -1, -1), strict=False):
        for index in np.flatnonzero(methods == method)[:: 3 if method == "ridge" else 1]:
            place = found.points[index] + (0, 0.8 * side * gap[1])
            if all((np.abs(place - other) > gap).any() for other in taken):
                taken.append(place)
                text = found.labels[index].replace("ridge", "c =")
                axes.text(place[0], place[1], text, color=colour, fontsize="small", ha="center", va="center")
