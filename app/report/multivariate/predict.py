"""The folder of `bandrig predict`, and the prediction images that `bandrig regress` shares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate import RegressionModel, band_statistics
from bandrig.analysis.multivariate.lineage import warn_of_model
from bandrig.analysis.multivariate.prediction import NOTABLE_SHARE, outside_words, warn_of_outside
from bandrig.analysis.multivariate.score_plot import Limits
from bandrig.analysis.multivariate.tables import Table
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.folder import Results, Written, results
from bandrig.report.multivariate.images import MARKED, class_palette, cube_picture, overlay, stretched
from bandrig.report.pictures import stretch_limits, to_bytes

PREDICTION = "prediction.h5"
MAX_SHOWN = 12

_OUTSIDE_COLOUR = (204, 121, 167)


@dataclass(frozen=True, eq=False)
class StoredPrediction:
    """The open `images`, with the cube's own flags alone, and the (row, column) pixels `outside` the model."""

    images: Cube
    outside: NDArray[np.bool_]


def write_prediction(
    path: PathLike,
    cube: Cube,
    model: RegressionModel,
    *,
    inputs: Sequence[object] = (),
    force: bool = False,
    progress: Progress = silent,
) -> Written:
    """Apply a model to an open cube of any size, and write the report, images and tables."""
    layer = model.layer(cube)
    warn_of_model(cube, model.provenance)
    with results(path, "predict", "Prediction", cube, force, progress, inputs, model.provenance) as folder:
        folder.page.text(
            f"{model.label} on {len(model.bands)} bands. Pretreatment: {model.pretreatment}. Where it was calibrated, "
            f"its cross-validated error was {model.rmsecv:.4g}."
        )
        with stored_prediction(folder, model, layer.as_cube("predict", model.provenance)) as stored:
            each = band_statistics(stored.images, without_flagged=True, progress=progress)
            flagged, not_finite, outside = int(each.flagged[0]), int(each.not_finite[0]), int(stored.outside.sum())
            if not_finite == cube.shape[1] * cube.shape[2]:
                raise InputError(
                    f"Every pixel of {cube.source} is NaN or infinite in one of the model's bands (`bandrig info` "
                    "shows which). Make the model again without that band."
                )
            apart = (
                f"{flagged:,} pixels are flagged, and stay out of means and areas. {not_finite:,} are NaN or infinite."
            )
            if flagged or not_finite:
                folder.page.notice(apart, "warn")
            classes = add_prediction(folder, model, stored)
        folder.table("prediction.csv", each.table.header[:5], [row[:5] for row in each.table.rows])
    header = ("Image", "Mean", "Standard deviation", "Flagged pixels", "Pixels outside the model")
    means = Table("", header, [(*row[:3], flagged, outside) for row in each.table.rows])
    data = {
        "model": model.label,
        "skill": model.skill,
        "skilled": model.skilled,
        "images": each.names,
        "mean": each.mean,
        "std": each.std,
        "classes": {f"{level:g}": pixels for level, pixels, *_ in classes.rows},
        "flagged": flagged,
        "not_finite": not_finite,
        "outside": outside if model.domain else None,
    }
    caption = f"{apart} " * bool(flagged or not_finite) + f"Applied {model.label}."
    return Written(replace(classes if classes.rows else means, caption=caption), data)


@contextmanager
def stored_prediction(folder: Results, model: RegressionModel, images: Cube) -> Iterator[StoredPrediction]:
    """Write where the model applies, and then the images, flagged as unfamiliar where it does not."""
    cube, outside, own = folder.cube, np.zeros(images.shape[1:], bool), images.flags
    for doubt in model.doubts:
        folder.page.notice(doubt, "fail" if model.skilled is False else "note")
    if model.domain is not None:
        with folder.save_images("distance.h5", model.distance_layer(cube).as_cube("predict", model.provenance)) as far:
            for rows in far.row_tiles():
                outside[rows] = np.asarray(far.data[0, rows]) > 1
        folder.picture("outside.png", outside * np.uint8(255))
        if (share := np.count_nonzero(outside) / outside.size) > NOTABLE_SHARE:
            folder.page.notice(outside_words(cube.source, share), "warn")
        warn_of_outside(cube, share)

    def flags(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        merged = outside[start:stop] * np.uint8(Flag.UNFAMILIAR) | (0 if own is None else own[0, start:stop])
        return np.tile(merged, (len(bands), 1, 1))

    past = images.provenance
    if model.skilled is False:
        past = replace(past, verdict="fail", findings=(*past.findings, model.doubts[0]))
    marked = replace(images, flags=LazyArray(images.shape, np.uint8, flags), provenance=past)
    with folder.save_images(PREDICTION, marked) as saved:
        yield StoredPrediction(replace(saved, flags=own), outside)


def shown_limits(folder: Results, model: RegressionModel) -> Limits:
    """The predictions to show as black and white."""
    if model.y_kind == "continuous":
        return stretch_limits(model.layer(folder.preview).compute())
    return (0, 1) if model.y_kind == "classes" else (model.levels[0], model.levels[1])


def add_prediction(folder: Results, model: RegressionModel, stored: StoredPrediction) -> Table:
    """Write and show the pictures of the stored prediction, and count the pixels of each level of y."""
    small, limits, shown = model.layer(folder.preview).compute(), shown_limits(folder, model), {}
    images, outside = stored.images, stored.outside[:: folder.step, :: folder.step]
    for index, name in enumerate(model.outputs):
        file = f"prediction-{model.levels[index]:g}.png" if model.y_kind == "classes" else "prediction.png"
        folder.picture(file, stretched(images.data, [index], [limits]), noisy=True)
        folder.progress("Pictures", index + 1, len(small))
        if index < MAX_SHOWN:
            shown[f"Predicted {name}: {limits[0]:.4g} to {limits[1]:.4g}"] = to_bytes(small[index], limits)
    context = cube_picture(folder.cube, folder.preview)
    grey = next(iter(context.values()))[..., 1]
    if model.y_kind != "continuous":
        binary = model.y_kind == "binary"
        marks = np.maximum(model.classify(small) + np.int8(not binary), 0).view(np.uint8)
        palette = class_palette([MARKED] if binary else [None] * len(model.levels))
        context["Above halfway" if binary else "The likeliest class"] = overlay(grey, marks, palette)
    if outside.any():
        marked = overlay(grey, outside.view(np.uint8), np.array([(0, 0, 0), _OUTSIDE_COLOUR], np.uint8))
        shown[f"In pink, the {np.count_nonzero(stored.outside):,} pixels where the model does not apply"] = marked
    folder.show(context | shown)
    return Table("") if model.y_kind == "continuous" else _write_labels(folder, model, stored)


def _write_labels(folder: Results, model: RegressionModel, stored: StoredPrediction) -> Table:
    """A mask for a binary y. For classes, y's own labels where a byte holds them, with 255 for no prediction."""
    images = stored.images
    levels, count = model.levels, len(model.levels)
    own = all(level in range(255) for level in levels)
    values = np.array([0, 255, 0] if model.y_kind == "binary" else [*(levels if own else range(count)), 255], np.uint8)
    labels, pixels = np.empty(images.shape[1:], np.uint8), np.zeros((3, count + 1), np.int64)
    for rows in images.row_tiles(1 << 20):
        found = model.classify(np.asarray(images.data[: len(model.outputs), rows]))
        labels[rows] = values[found]
        flagged = np.zeros(found.shape, bool) if images.flags is None else images.flags[0, rows] > 0
        for total, which in zip(pixels, (found.ravel(), found[flagged], found[stored.outside[rows]]), strict=True):
            total += np.bincount(which + 1, minlength=count + 1)
    palette = np.zeros((256, 3), np.uint8)
    palette[values[:count]] = class_palette([None] * count)[1:]
    folder.picture("labels.png", labels, None if model.y_kind == "binary" else palette)
    size_um, (counts, spoilt, outside) = folder.cube.pixel_size_um, pixels[:, 1:].tolist()
    areas = [size_um and (each - less) * (size_um / 1000) ** 2 for each, less in zip(counts, spoilt, strict=True)]
    header = ["Pixels predicted", "Area, mm²", "Flagged pixels", "Pixels outside the model"]
    columns = counts, areas, spoilt, outside
    rows_ = zip(map(_whole, levels), values.tolist(), *columns, strict=False)
    folder.table("classes.csv", ["y", "Value in labels.png", *header], rows_)
    return Table("", ["y", *header], list(zip(map(_whole, levels), *columns, strict=True)))


def _whole(level: float) -> float:
    return int(level) if level.is_integer() else level
