"""The univariate part of the PCA report: statistics, histograms, correlations and a false-colour composite."""

from collections.abc import Sequence

import numpy as np

from bandrig.analysis.multivariate import Histograms, Pca
from bandrig.report.multivariate.folder import Results
from bandrig.report.multivariate.images import cube_picture, stretched
from bandrig.report.multivariate.plots import KEYED_PX, MAX_NAMED, band_label, spread
from bandrig.report.pictures import PALETTE, colour_table, stretch_limits, to_bytes
from bandrig.report.plots import SQUARE_PX, Plot


def add_bands(folder: Results, model: Pca, found: Histograms, rgb: Sequence[int]) -> None:
    """Add the section, its tables and its picture."""
    cube, page, each = folder.cube, folder.page, found.statistics
    page.heading("The bands")
    limits = [stretch_limits(folder.preview.data[band]) for band in rgb]
    folder.picture("composite.png", stretched(cube.data, rgb, limits), noisy=True)
    caption = "{} as red, {} as green, {} as blue, each stretched".format(*(cube.names[band] for band in rgb))
    folder.show(cube_picture(cube, folder.preview) | {caption: stretched(folder.preview.data, rgb, limits)})
    page.pictures({"Histograms": _histograms(found), "Correlations, over the pixels used": _correlations(model)})
    page.text("The table and the histograms describe the chosen region with its flagged values, to check the data.")
    folder.table("bands.csv", each.table.header, each.table.rows)
    rows = ([name, *row] for name, row in zip(model.names, model.correlation.tolist(), strict=True))
    folder.table("correlation.csv", ["Correlation", *model.names], rows, show=len(model.names) <= MAX_NAMED)
    bins = (
        (name, *row)
        for name, edges, counts in zip(each.names, found.edges.tolist(), found.counts.tolist(), strict=True)
        for row in zip(edges, edges[1:], counts, strict=False)
    )
    folder.table("histograms.csv", ["Band", "From", "To", "Pixels"], bins, show=False)


def _histograms(found: Histograms) -> Plot:
    plot, names = Plot("Value", "Pixels in a bin", KEYED_PX), found.statistics.names
    for band in spread(len(names), len(PALETTE)):
        plot.line(found.edges[band].repeat(2)[1:-1], found.counts[band].repeat(2), names[band], width_px=1)
    plot.y.low = 0
    return plot


def _correlations(model: Pca) -> Plot:
    plot, table, count = Plot("", "", SQUARE_PX), colour_table("sequential"), len(model.names)
    limits = float(np.fmin.reduce(model.correlation, axis=None, initial=0.999)), 1.0
    plot.image(table[to_bytes(model.correlation, limits)][::-1], (-0.5, count - 0.5), (count - 0.5, -0.5))
    plot.x.ticks = plot.y.ticks = {tick: band_label(model.names[tick]) for tick in spread(count, 6)}
    plot.colour_bar(table, limits)
    return plot
