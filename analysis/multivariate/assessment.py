"""A regression model's prediction against the y that is known: residual images, and classes got right and wrong."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.formats.images.lazy import LazyArray
from bandrig.analysis.multivariate.blocks import boxes_around
from bandrig.analysis.multivariate.moments import Floats
from bandrig.analysis.multivariate.prediction import RegressionModel
from bandrig.analysis.multivariate.projection import merged_flags
from bandrig.analysis.multivariate.regression import Regression
from bandrig.analysis.multivariate.selection import read_tile, split_rows
from bandrig.analysis.progress import Progress, silent


def with_residual(result: Regression, model: RegressionModel, cube: Cube) -> Cube:
    """The predicted images and, last, the residual image, computed only where they are sliced.

    The residual is y less its prediction, and NaN where y is unknown. For classes it is the length of that difference.
    """
    assert result.image is not None
    layer, target = model.layer(cube), result.image.target
    (known_rows, known_columns), images = target.box, layer.shape[0] + 1

    def read(bands: NDArray[np.intp], start: int, stop: int) -> NDArray[Any]:
        out = np.full((images, stop - start, cube.shape[2]), np.nan, np.float32)
        out[:-1] = layer[:, start:stop]
        top, bottom = max(start, known_rows.start), min(stop, known_rows.stop)
        if top < bottom:
            known = out[:, top - start : bottom - start, known_columns]
            with np.errstate(invalid="ignore", over="ignore"):
                left = target.read((slice(top, bottom), known_columns)).reshape(known[:-1].shape) - known[:-1]
                known[-1] = np.linalg.norm(left, axis=0) if target.kind == "classes" else left[0]
        return out if len(bands) == images else out[bands]

    plain = layer.as_cube("regress", model.provenance)
    return Cube(
        LazyArray((images, *cube.shape[1:]), np.float32, read),
        names=(*layer.names, "residual"),
        flags=merged_flags(cube, model.bands, images),
        pixel_size_um=plain.pixel_size_um,
        provenance=plain.provenance,
        source=plain.source,
    )


@dataclass(frozen=True, eq=False)
class Confusion:
    """(true, predicted) pixel counts, in the order of `levels`."""

    levels: tuple[float, ...]
    counts: NDArray[np.int64]

    @property
    def iou(self) -> Floats:
        """Each class's intersection over union. NaN where it is neither present nor predicted."""
        right = self.counts.diagonal()
        union = self.counts.sum(axis=0) + self.counts.sum(axis=1) - right
        return np.asarray(right / np.where(union > 0, union, np.nan))


def confusion(
    result: Regression, model: RegressionModel, predicted: Sliceable, progress: Progress = silent
) -> Confusion | None:
    """How a model's (y, row, column) prediction classifies the pixels outside the calibration region.

    Masked and NaN pixels are left out. None where y is continuous, or is not known there.
    """
    known, count = result.image, len(result.levels)
    if known is None or result.y_kind == "continuous" or result.test is None:
        return None
    target = known.target
    counts = np.zeros(count**2, np.int64)
    parts = [part for box in boxes_around(known.box, target.box) for part in split_rows(box, 4 * count)]
    for done, part in enumerate(parts, 1):
        truth = replace(model, discriminant=None).classify(target.read(part))
        found = model.classify(read_tile(predicted, range(len(model.outputs)), part))
        keep = (truth >= 0) & (found >= 0)
        if known.mask is not None:
            keep &= (np.asarray(known.mask[part]) > 0).ravel()
        counts += np.bincount((truth.astype(np.int16) * count + found)[keep], minlength=count**2)
        progress("Checking the classes", done, len(parts))
    return Confusion(result.levels, counts.reshape(count, count))
