"""What the window shows, drawn again to publish: on white, at full size, with scale bar, key and caption."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.formats.output import new_folder
from bandrig.analysis.multivariate import Regression
from bandrig.analysis.rendering import Ramp
from bandrig.report.figures.files import save_picture, save_plot
from bandrig.report.multivariate.model_map import map_plot
from bandrig.report.multivariate.plots import add_located, band_curves, density_plot, score_label
from bandrig.report.pictures import colour_table, write_png
from bandrig.report.plots import Plot
from bandrig.window.colours import rgba
from bandrig.window.view.document import Document
from bandrig.window.view.findings import Findings, painted
from bandrig.window.view.pictures import Picture
from bandrig.window.view.work import REGION_COLOUR, SELECTION_COLOUR

_ON_WHITE = {REGION_COLOUR: "#000000", SELECTION_COLOUR: "#b8a800"}


def export_figures(
    folder: Path,
    document: Document,
    findings: Findings,
    picture: Picture | None,
    opacity: float,
    regression: Regression | None = None,
) -> None:
    """Write the image as PNGs, and each plot as a PNG and a PDF, into a new folder."""
    with new_folder(folder) as staging:
        if picture is not None:
            _save_image(staging, document, findings, picture, opacity)
        plots = _spectra(document, findings) | _components(findings)
        plots |= {"regression": ("The map of regression models", map_plot(regression.map))} if regression else {}
        for name, (caption, plot) in plots.items():
            for suffix in ("png", "pdf"):
                save_plot(staging / f"{name}.{suffix}", plot, caption, document.cube.provenance)


def _save_image(folder: Path, document: Document, findings: Findings, picture: Picture, opacity: float) -> None:
    legend, work = picture.legend, findings.work
    table = colour_table(legend.colour_map) if legend.colour_map else None
    image: NDArray[np.uint8] = picture.image if table is None else table[picture.image]
    write_png(folder / "image.png", image)
    key = dict(legend.swatches) or None if table is None else Ramp(table, legend.limits[0], "")
    if opacity and findings.labels is not None:
        colours = np.array([(0, 0, 0), *(rgba(work.colour_of(name))[:3] for name in work.names)], np.float32)
        share = (findings.labels > 0)[..., None] * np.float32(opacity)
        image = (image * (1 - share) + colours[findings.labels] * share).astype(np.uint8)
        key = {name: work.colour_of(name) for name in work.names if name in painted(work)}
    size_um, past = document.preview.cube.pixel_size_um, document.cube.provenance
    save_picture(folder / "image-as-shown.png", image, legend.label.rstrip(":"), past, size_um, key)


def _spectra(document: Document, findings: Findings) -> dict[str, tuple[str, Plot]]:
    x, x_label, y_label = document.spectrum_axes()
    plot, order, shown = Plot(x_label, y_label), np.argsort(x), False
    for name, found, colour in findings.shown():
        if (probe := found.spectrum) is not None:
            mean, spread, colour = (
                probe.mean[order],
                np.nan_to_num(probe.uncertainty[order]),
                _ON_WHITE.get(colour, colour),
            )
            plot.between(x[order], mean - spread, mean + spread, colour)
            shown = bool(plot.line(x[order], mean, name, colour, marker="dot" if len(x) <= 24 else None))
    return {"spectra": ("Mean spectra, with one standard deviation to either side", plot)} if shown else {}


def _components(findings: Findings) -> dict[str, tuple[str, Plot]]:
    model, plots, parts = findings.work.model, {}, findings.shown()
    if model is None:
        return {}
    colours = np.array([rgba(_ON_WHITE.get(colour, colour))[:3] for *_, colour in parts], np.uint8)
    for (x, y), cloud in findings.clouds.items():
        whole = cloud.plot.density
        plot = density_plot(whole, score_label(model, x), score_label(model, y), bool(parts), 480)
        add_located(plot, whole, [cloud.plot.locate(found.mask) for _, found, _ in parts], colours)
        for (name, *_), colour in zip(parts, colours, strict=True):
            plot.swatch(name, colour / 255)
        plots[f"scores-T{x}-T{y}"] = f"Score plot of T{y} against T{x}", plot
    curves = {
        f"P{number}": model.loadings[number - 1] for number in sorted({n for axes in findings.clouds for n in axes})
    }
    return plots | {"loadings": ("Loadings", band_curves(model.signature, model.bands, "Loading", curves))}
