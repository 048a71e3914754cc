"""The univariate part of the PCA report: statistics, histograms, correlations and a false-colour composite."""

from collections.abc import Sequence

from matplotlib import colormaps

from bandrig.analysis.multivariate import Histograms, Pca
from bandrig.report.multivariate.folder import Results
from bandrig.report.multivariate.images import composite, stretched
from bandrig.report.multivariate.plots import MAX_NAMED, axes_of, band_label, label_of, side_legend, spread
from bandrig.report.pictures import PALETTE, stretch_limits
from bandrig.report.plots import plot_png


def add_bands(folder: Results, model: Pca, found: Histograms, rgb: Sequence[int]) -> None:
    """Add the section, its tables and its picture."""
    cube, page, each = folder.cube, folder.page, found.statistics
    page.heading("The bands")
    folder.picture("composite.png", stretched(cube.data, rgb, [stretch_limits(folder.preview.data[n]) for n in rgb]))
    caption = "False colour: {} as red, {} as green, {} as blue".format(*(cube.names[band] for band in rgb))
    folder.show({caption: composite(folder.preview, rgb)})
    page.pictures({"Histograms": _histograms(found), "Correlations, over the pixels used": _correlations(model)})
    page.text("The table and the histograms describe the chosen region with its flagged values, to check the data.")
    folder.table(
        "bands.csv",
        ["Band", "Mean", "Standard deviation", "Minimum", "Maximum", "Values", "Flagged", "NaN or infinite"],
        zip(
            *(each.names, each.mean, each.std, each.minimum, each.maximum, each.count, each.flagged, each.not_finite),
            strict=True,
        ),
    )
    rows = ([name, *row] for name, row in zip(model.names, model.correlation.tolist(), strict=True))
    folder.table("correlation.csv", ["Correlation", *model.names], rows, show=len(model.names) <= MAX_NAMED)
    bins = (
        (name, *row)
        for name, edges, counts in zip(each.names, found.edges.tolist(), found.counts.tolist(), strict=True)
        for row in zip(edges, edges[1:], counts, strict=False)
    )
    folder.table("histograms.csv", ["Band", "From", "To", "Pixels"], bins, show=False)


def _histograms(found: Histograms) -> bytes:
    axes, names = axes_of("Value", "Pixels in a bin", right_px=125), found.statistics.names
    for band in spread(len(names), len(PALETTE)):
        middles = (found.edges[band, 1:] + found.edges[band, :-1]) / 2
        axes.plot(middles, found.counts[band], drawstyle="steps-mid", linewidth=1, label=label_of(names[band]))
    axes.set_ylim(bottom=0)
    side_legend(axes)
    return plot_png(axes)


def _correlations(model: Pca) -> bytes:
    axes = axes_of("", "", (440, 340), right_px=90)
    image = axes.imshow(model.correlation, colormaps["cividis"], aspect="auto", interpolation="nearest")
    ticks = spread(len(model.names), 6)
    labels = [band_label(model.names[tick]) for tick in ticks]
    axes.set_xticks(ticks, labels, fontsize="small", rotation=30)
    axes.set_yticks(ticks, labels, fontsize="small")
    axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.05, 1)))
    return plot_png(axes)
