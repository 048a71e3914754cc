"""The model map in the regression report (Geladi, Swerts and Lindgren 1994, figures 21 to 24)."""

import numpy as np
from contourpy import contour_generator
from numpy.typing import NDArray
from PIL import ImageColor

from bandrig.analysis.multivariate import ModelMap, Regression
from bandrig.report.multivariate.folder import Folder
from bandrig.report.pictures import PALETTE
from bandrig.report.plots import GREY, Plot

_REGIONS = {"Underfit": "#dbe9f6", "Good": "#c7ecc9", "Overfit": "#fbe3d0"}
_LABEL_GAP = (0.07, 0.035)
"""Labels nearer to each other than these shares of the axes would overlap."""


def add_map(folder: Folder, result: Regression) -> None:
    """Add the map and the verdict on its search, and write each model's place."""
    page, found = folder.page, result.map
    page.heading("The model map")
    page.text(
        "Each coefficient vector is a point on the first two singular vectors of them all. Good places have a "
        "cross-validated sum of squares within 5% of the best fitted model's, and the contours give RMSECV. "
        "`bandrig regress --at X Y` saves the model of any place."
    )
    page.pictures({"PLS, PCR and ridge vectors": map_plot(found)})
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


def map_plot(found: ModelMap) -> Plot:
    """The models on their map, over its shading and the contours of RMSECV."""
    first, second = found.explained_percent
    plot = Plot(f"x: singular vector 1 ({first:.3g}%)", f"y: singular vector 2 ({second:.3g}%)", (790, 560))
    shading, methods = found.shading(), np.array(found.methods)
    colours = np.array([ImageColor.getrgb(colour) for colour in _REGIONS.values()], np.uint8)
    plot.image(colours[shading.verdict + 1], tuple(found.limits[0]), tuple(found.limits[1]))
    contours = contour_generator(shading.x, shading.y, shading.rmsecv)
    for level in {float(f"{level:.3g}") for level in np.percentile(shading.rmsecv, [4, 12, 25, 45, 70])}:
        for line in map(np.asarray, contours.lines(level)):
            plot.outline(line, GREY, 0.6)
            plot.text(line[len(line) // 3, 0], line[len(line) // 3, 1], f"{level:g}", GREY, "middle")
    ridge, pcr, pls = (found.points[methods == method].T for method in ("ridge", "pcr", "pls"))
    plot.line(ridge[0], ridge[1], "Ridge path", PALETTE[2], marker="dot")
    plot.points(pcr[0], pcr[1], "PCR", PALETTE[1], marker="box", size_px=11)
    plot.points(pls[0], pls[1], "PLS", PALETTE[0], size_px=7)
    plot.points(found.best[0], found.best[1], "Best place", "black", marker="star", size_px=18)
    _label_points(plot, found, methods)
    for name, colour in _REGIONS.items():
        plot.swatch(name, colour)
    return plot


def _label_points(plot: Plot, found: ModelMap, methods: NDArray[np.str_]) -> None:
    gap = np.ptp(found.limits, axis=1) * _LABEL_GAP
    taken: list[NDArray[np.float64]] = []
    for method, colour, side in zip(("pls", "pcr", "ridge"), PALETTE, (1, -1, -1), strict=False):
        for index in np.flatnonzero(methods == method)[:: 3 if method == "ridge" else 1]:
            place = found.points[index] + (0, 0.8 * side * gap[1])
            if all((np.abs(place - other) > gap).any() for other in taken):
                taken.append(place)
                text = found.labels[index].replace("ridge", "c =")
                plot.text(place[0], place[1], text, colour, "middle")
