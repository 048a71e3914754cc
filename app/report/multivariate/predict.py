"""The folder of `bandrig predict`, and the prediction images that `bandrig regress` shares."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.multivariate import BandStatistics, RegressionModel, band_statistics
from bandrig.analysis.multivariate.score_plot import Limits
from bandrig.analysis.progress import Progress, silent
from bandrig.report.multivariate.folder import REPORT, Results, results
from bandrig.report.multivariate.images import MARKED, class_palette, composite, overlay, stretched
from bandrig.report.pictures import stretch_limits, to_bytes

PREDICTION = "prediction.h5"
MAX_SHOWN = 12


@dataclass(frozen=True, eq=False)
class Predicted:
    """What was written: the report, the statistics of each predicted image, and the pixels given each level of y."""

    report: Path
    statistics: BandStatistics
    classes: dict[str, int]


def write_prediction(
    path: PathLike, cube: Cube, model: RegressionModel, *, force: bool = False, progress: Progress = silent
) -> Predicted:
    """Apply a model to an open cube of any size, and write the report, images and tables."""
    layer = model.layer(cube)
    with results(path, "predict", "Prediction", cube, force, progress) as folder:
        folder.page.text(
            f"{model.label} on {len(model.bands)} bands. Where it was calibrated, its cross-validated error was "
            f"{model.rmsecv:.4g}."
        )
        with folder.save_images(PREDICTION, layer.as_cube()) as images:
            each = band_statistics(images, progress=progress)
            if each.not_finite[0] == cube.shape[1] * cube.shape[2]:
                raise InputError(
                    f"Every pixel of {cube.source} is NaN or infinite in one of the model's bands (`bandrig info` "
                    "shows which). Make the model again without that band."
                )
            if each.flagged[0] or each.not_finite[0]:
                folder.page.notice(
                    f"{each.flagged[0]:,} pixels are flagged, so their predictions may be wrong. "
                    f"{each.not_finite[0]:,} are NaN or infinite, and have none.",
                    "warn",
                )
            classes = add_prediction(folder, model, images)
        folder.table(
            "prediction.csv",
            ["Image", "Mean", "Standard deviation", "Minimum", "Maximum"],
            zip(each.names, each.mean, each.std, each.minimum, each.maximum, strict=True),
        )
    return Predicted(Path(path) / REPORT, each, classes)


def shown_limits(folder: Results, model: RegressionModel) -> Limits:
    """The predictions to show as black and white."""
    if model.y_kind == "continuous":
        return stretch_limits(model.layer(folder.preview).compute())
    return (0, 1) if model.y_kind == "classes" else (model.levels[0], model.levels[1])


def add_prediction(folder: Results, model: RegressionModel, images: Cube) -> dict[str, int]:
    """Write and show the pictures of the stored prediction, and count the pixels of each level of y."""
    small, limits, shown = model.layer(folder.preview).compute(), shown_limits(folder, model), {}
    for index, name in enumerate(model.outputs):
        file = f"prediction-{model.levels[index]:g}.png" if model.y_kind == "classes" else "prediction.png"
        folder.picture(file, stretched(images.data, [index], [limits]))
        folder.progress("Pictures", index + 1, len(small))
        if index < MAX_SHOWN:
            shown[f"Predicted {name}: {limits[0]:.4g} to {limits[1]:.4g}"] = to_bytes(small[index], limits)
    colour = composite(folder.preview)
    if model.y_kind == "continuous":
        folder.show({"Cube": colour} | shown)
        return {}
    binary = model.y_kind == "binary"
    marks = model.classify(small) + np.int8(not binary)
    palette = class_palette([MARKED] if binary else [None] * len(model.levels))
    laid = overlay(colour[..., 1], np.maximum(marks, 0).view(np.uint8), palette)
    folder.show({"Cube": colour, "Above halfway" if binary else "The strongest class": laid} | shown)
    return _write_labels(folder, model, images)


def _write_labels(folder: Results, model: RegressionModel, images: Cube) -> dict[str, int]:
    """A mask for a binary y. For classes, y's own labels where a byte holds them, with 255 for no prediction."""
    levels, count = model.levels, len(model.levels)
    own = all(level in range(255) for level in levels)
    values = np.array([0, 255, 0] if model.y_kind == "binary" else [*(levels if own else range(count)), 255], np.uint8)
    labels, pixels = np.empty(images.shape[1:], np.uint8), np.zeros(count + 1, np.int64)
    for rows in images.row_tiles(1 << 20):
        found = model.classify(np.asarray(images.data[: len(model.outputs), rows]))
        labels[rows] = values[found]
        pixels += np.bincount(found.ravel() + 1, minlength=count + 1)
    palette = np.zeros((256, 3), np.uint8)
    palette[values[:count]] = class_palette([None] * count)[1:]
    folder.picture("labels.png", labels, None if model.y_kind == "binary" else palette)
    size_um, counts = folder.cube.pixel_size_um, pixels[1:].tolist()
    areas = [size_um and each * (size_um / 1000) ** 2 for each in counts]
    names = [f"{level:g}" for level in levels]
    header = ["y", "Value in labels.png", "Pixels predicted", "Area, mm²"]
    folder.table("classes.csv", header, zip(map(_whole, levels), values.tolist(), counts, areas, strict=False))
    return dict(zip(names, counts, strict=True))


def _whole(level: float) -> float:
    return int(level) if level.is_integer() else level
