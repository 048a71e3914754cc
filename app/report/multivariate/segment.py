"""The folder of `bandrig segment`."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate import FeatureSpace, Segmentation, Shape
from bandrig.analysis.multivariate.recipe import RECIPE_FILE
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.classes import add_class_spectra, add_class_table, class_data, write_masks
from bandrig.report.multivariate.folder import Results, Written, results
from bandrig.report.multivariate.images import class_palette, cube_picture, overlay, picture_step, stretched
from bandrig.report.multivariate.plots import MAX_NAMED, add_located, density_plot, score_label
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
) -> Written:
    """Write the report, masks, tables and recipe of the open cube's segmentation."""
    model, palette = result.model, class_palette([each.colour for each in result.recipe.classes])
    with results(path, "segment", "Segmentation", cube, force, progress, inputs, model.provenance) as folder:
        space, step, coarse = FeatureSpace(model, folder.preview), folder.step, picture_step(result.shape)
        first, labels = space.scores([1])[0], result.labels[::step, ::step]
        write_masks(folder, result, palette)
        laid = overlay(to_bytes(first, limits := stretch_limits(first)), labels, palette)
        if step == coarse == 1:
            folder.picture("overlay.png", laid)
        else:
            grey = stretched(model.score_layer(cube, 1), [0], [limits])
            folder.picture("overlay.png", overlay(grey, result.labels[::coarse, ::coarse], palette))
        if result.fitted is None:
            folder.page.text(f"The recipe's own model was applied. Its pretreatment: {model.pretreatment}.")
        else:
            folder.page.text(f"A model was fitted. {result.fitted}. Its pretreatment: {model.pretreatment}.")
        add_class_table(folder, result)
        folder.show({"The classes over T1": laid} | cube_picture(cube, folder.preview))
        masks = {
            name: result.mask(name, slice(None, None, step))[:, ::step] for name in list(result.classes)[:MAX_NAMED]
        }
        add_class_spectra(folder, result, palette)
        _add_score_plots(folder, result, space, masks, palette)
        folder.page.heading("Masks")
        folder.show({name: mask * np.uint8(255) for name, mask in masks.items()})
        result.recipe.save(folder.file(RECIPE_FILE))
    return Written(result.table, class_data(result) | {"pretreatment": model.pretreatment.names})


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
