"""The folder of `bandrig segment`."""

import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate import FeatureSpace, Segmentation, Shape
from bandrig.analysis.multivariate.recipe import RECIPE_FILE
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.folder import REPORT, Results, results
from bandrig.report.multivariate.images import class_palette, composite, overlay, picture_step, stretched
from bandrig.report.multivariate.plots import MAX_NAMED, add_located, band_curves, density_plot, score_label
from bandrig.report.pictures import Palette, stretch_limits, to_bytes

MAX_PLOTS = 6


def write_segmentation(
    path: PathLike,
    cube: Cube,
    result: Segmentation,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Path:
    """Write the report, masks, tables and recipe of the open cube's segmentation. Returns the report's path."""
    palette = class_palette([each.colour for each in result.recipe.classes])
    with results(path, "segment", "Segmentation", cube, force, progress, inputs) as folder:
        space, step = FeatureSpace(result.model, folder.preview), folder.step
        first = space.scores([1])[0]
        _write_pictures(folder, result, palette, stretch_limits(first))
        _add_classes(folder, result)
        labels = result.labels(slice(None, None, step))[:, ::step]
        folder.show(
            {"The classes over T1": overlay(to_bytes(first), labels, palette), "Cube": composite(folder.preview)}
        )
        masks = {
            name: result.mask(name, slice(None, None, step))[:, ::step] for name in list(result.classes)[:MAX_NAMED]
        }
        _add_spectra(folder, result, palette)
        _add_score_plots(folder, result, space, masks, palette)
        folder.page.heading("Masks")
        folder.show({name: mask * np.uint8(255) for name, mask in masks.items()})
        result.recipe.save(folder.file(RECIPE_FILE))
    return Path(path) / REPORT


def mask_files(result: Segmentation) -> dict[str, str]:
    """Each class's file in the folder. Its number keeps alike names apart, on any file system."""
    stems = (re.sub(r"\W+", "-", f"{number}-{name[:40]}").strip("-") for number, name in enumerate(result.classes, 1))
    return {name: f"masks/{stem}.png" for name, stem in zip(result.classes, stems, strict=True)}


def _write_pictures(folder: Results, result: Segmentation, palette: Palette, limits: tuple[float, float]) -> None:
    for done, (name, file) in enumerate(mask_files(result).items(), 1):
        folder.finish_picture()
        mask = result.mask(name).view(np.uint8)
        mask *= 255
        folder.picture(file, mask)
        del mask
        folder.progress("Masks", done, len(result.classes))
    folder.finish_picture()
    folder.picture("labels.png", labels := result.labels(), palette)
    step = picture_step(result.shape)
    labels = labels[::step, ::step].copy()
    grey = stretched(result.model.score_layer(folder.cube, 1), [0], [limits])
    folder.finish_picture()
    folder.picture("overlay.png", overlay(grey, labels, palette))


def _add_classes(folder: Results, result: Segmentation) -> None:
    page, pixels = folder.page, result.shape[0] * result.shape[1]
    if result.fitted is None:
        page.text("The recipe's own model was applied, so nothing was fitted to this cube.")
    else:
        page.text(f"A model was fitted to this cube. {result.fitted}.")
    page.text(
        f"{result.unclassified:,} pixels are in no class. {result.overlapping:,} are in several, and have the colour "
        "and the label of the last. Flagged pixels are classified like any other, and count in the spectra."
    )
    if folder.cube.pixel_size_um is None:
        page.text("The cube has no pixel size. Give --pixel-size-um for areas.")
    files = mask_files(result)
    folder.table(
        "classes.csv",
        ["Label", "Class", "Pixels", "% of the image", "Area, mm²", "Flagged pixels", "Mask"],
        (
            [label, each.name, each.pixels, 100 * each.pixels / pixels, each.area_mm2, each.flagged, files[each.name]]
            for label, each in enumerate(result.classes.values(), 1)
        ),
    )


def _add_spectra(folder: Results, result: Segmentation, palette: Palette) -> None:
    cube, spectra = folder.cube, {name: found.spectrum for name, found in result.classes.items()}
    folder.page.heading("Mean spectra")
    means = {name: spectrum.mean for name, spectrum in spectra.items()}
    quantity = "Value" if cube.quantity == "unknown" else cube.quantity.replace("_", " ").capitalize()
    plot = band_curves(result.model.signature, range(cube.shape[0]), quantity, means, palette[1:] / 255)
    folder.page.pictures({"The mean of each class": plot})
    first, bands = (
        ("Band", cube.names) if cube.wavelength_nm is None else ("wavelength_nm", cube.wavelength_nm.tolist())
    )
    for name, columns in [("spectra.csv", means.values()), ("spectra-std.csv", [s.std for s in spectra.values()])]:
        folder.table(name, [first, *spectra], zip(bands, *columns, strict=True), show=False)


def _add_score_plots(
    folder: Results, result: Segmentation, space: FeatureSpace, masks: dict[str, NDArray[np.bool_]], palette: Palette
) -> None:
    recipe, drawn = result.recipe, {}
    for x, y in recipe.plots[:MAX_PLOTS] or list(combinations(recipe.components[:3], 2)):
        scores = space.plot(x, y)
        plot = density_plot(
            scores.density, score_label(result.model, x), score_label(result.model, y), grey=True, side_px=540
        )
        add_located(plot, scores.density, [scores.locate(mask) for mask in masks.values()], palette[1:])
        for each, colour in zip(recipe.classes, palette[1:] / 255, strict=True):
            for part in each.parts():
                if isinstance(part, Shape) and part.plot == (x, y) and part.polygon:
                    plot.outline([*part.polygon, part.polygon[0]], 0.7 * colour)
        drawn[f"Plot [{x}, {y}]"] = plot
    if drawn:
        folder.page.heading("The classes in the score plots")
        folder.page.pictures(drawn)
