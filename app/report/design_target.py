"""The report of a designed target."""

import numpy as np

from bandrig.report.page import Page
from bandrig.report.pictures import PALETTE, image_png
from bandrig.report.plots import Plot
from bandrig.report.spectra_plots import counts_axis, own_colours, spectra_plot
from bandrig.simulation.design import TargetDesign
from bandrig.simulation.design.clusters import Clustering

_MAX_LEAVES = 120


def target_summary(result: TargetDesign) -> str:
    """The expected error in a sentence."""
    if not (point := result.expected):
        return "The pool is too small to hold spectra out for judging a target of this size. Give --verify."
    return (
        f"Expected error of the pseudo-inverse: {point.rms_percent:.2f}% RMS and {point.delta_e00:.2f} CIEDE2000, "
        f"judged on {result.judged_on}. `bandrig design evaluate` predicts that of the other estimators."
    )


def target_page(result: TargetDesign) -> Page:
    """The patches, their layout, the error against their number and, for clustering, the tree."""
    spectra, (rows, columns) = result.spectra, result.layout.shape
    page = Page(
        "Calibration target",
        f"{len(spectra)} of the {len(result.pool):,} spectra of {result.pool.source}, method {result.method}",
    )
    page.notice(target_summary(result))
    for warning in result.warnings:
        page.notice(warning, "warn")
    if result.excluded:
        page.text(f"Excluded from the choice: {', '.join(result.excluded)}.")
    page.heading("Patches")
    page.pictures(
        {f"The layout, {rows}x{columns}, under D65": _layout_png(result), "Their spectra": spectra_plot(spectra)}
    )
    page.table([], ([spectra.names[index] if index >= 0 else "" for index in row] for row in result.layout))
    if result.curve:
        page.heading("Error against the number of patches")
        page.text(f"By the pseudo-inverse, per pixel, judged on {result.judged_on}. Random is a mean of many draws.")
        measures = {"rms_percent": "Mean RMS, %", "delta_e00": "Mean CIEDE2000"}
        page.pictures(
            {
                label: _curve_plot(result, key, label)
                for key, label in measures.items()
                if np.isfinite(getattr(result.curve[0], key))
            }
        )
        methods = list(dict.fromkeys(point.method for point in result.curve))
        cells = {(each.method, each.patches): f"{each.rms_percent:.2f} / {each.delta_e00:.2f}" for each in result.curve}
        counts = sorted({point.patches for point in result.curve})
        header = ["Patches", *(f"{method}: RMS % / CIEDE2000" for method in methods)]
        page.table(header, ([count, *(cells.get((method, count)) for method in methods)] for count in counts))
    if result.clustering and result.cophenetic and len(result.clustering.tree):
        page.heading("Clustering")
        page.table(
            ["Linkage", "Cophenetic coefficient"], ([key, round(value, 2)] for key, value in result.cophenetic.items())
        )
        if flat := len(result.clustering.values) - len(result.clustering.leaves):
            page.text(f"Flat spectra have no correlation, so they form a group outside the tree. The pool has {flat}.")
        caption = f"The dendrogram, down to at most {_MAX_LEAVES} branches. The dashed line is the cut."
        page.pictures({caption: _dendrogram_plot(result.clustering, len(spectra) - bool(flat))})
    return page


def _layout_png(result: TargetDesign) -> bytes:
    colours = np.vstack([255 * own_colours(result.spectra), [30, 30, 30]]).astype(np.uint8)
    side = max(8, min(520 // result.layout.shape[1], 360 // result.layout.shape[0]))
    cells = np.pad(np.ones((side - 2 * (side // 12 + 1),) * 2, int), side // 12 + 1)
    return image_png(colours[np.kron(result.layout + 1, cells) - 1])


def _curve_plot(result: TargetDesign, key: str, label: str) -> Plot:
    plot = Plot("Patches", label, (440, 340))
    for method in dict.fromkeys(point.method for point in result.curve):
        counts, errors = zip(*((p.patches, getattr(p, key)) for p in result.curve if p.method == method), strict=True)
        if method == "whole pool":
            plot.rule(y=errors[0], label=method)
            plot.y.low, plot.y.high = 0, 3 * errors[0] + 0.01
        else:
            plot.line(counts, errors, method, marker="dot")
    counts_axis(plot, [point.patches for point in result.curve if point.method != "whole pool"])
    return plot


def _dendrogram_plot(clustering: Clustering, groups: int) -> Plot:
    from scipy.cluster.hierarchy import dendrogram

    heights = np.append(0, clustering.tree[:, 2])
    cut = heights[max(len(heights) - max(groups, 1), 0) :][:2].mean()
    plot = Plot("Spectra", "Correlation distance", (1090, 380))
    tree = dendrogram(clustering.tree, _MAX_LEAVES, "lastp", cut, no_plot=True)
    for x, y, group in zip(tree["icoord"], tree["dcoord"], tree["color_list"], strict=True):
        plot.line(x, y, colour="#555555" if group == "C0" else PALETTE[int(group[1:]) % len(PALETTE)], width_px=1.2)
    plot.rule(y=cut)
    plot.x.ticks, plot.x.margin, plot.y.low = {}, 0.01, 0
    return plot
