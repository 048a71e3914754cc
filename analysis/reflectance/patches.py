"""Finding a chart's cells in a cube, and the mean of each patch's good pixels."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.reflectance.readings import BandNoise

SAMPLED_SHARE = 0.5
"""The part of a cell's width and height that is read, which keeps clear of its borders."""
OUTLIER_SIGMAS = 5.0
LEAST_GOOD_SHARE = 0.25
_MAD_TO_STD = 1.4826
_MAX_SIDE_PX = 128
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


class Patch(NamedTuple):
    """The (band,) mean and single-pixel variance of the good pixels, and the share of pixels that were rejected."""

    mean: NDArray[np.float64]
    variance: NDArray[np.float64]
    rejected_share: float


def check_corners(corners: ArrayLike, cube: Cube) -> NDArray[np.float64]:
    """The (4, 2) corners in an order that goes round, refused unless they make a convex shape inside the image."""
    points = np.asarray(corners, np.float64)
    if points.size != 8:
        raise InputError(f"The corners need four x,y pairs, but {points.size} numbers were given.")
    points, (_, rows, columns) = points.reshape(4, 2), cube.shape
    for x, y in points:
        if not (-0.5 <= x <= columns and -0.5 <= y <= rows):
            raise InputError(
                f"The corner {x:g},{y:g} lies outside {cube.source}, which is {columns} wide and {rows} high. "
                "Give each corner patch's centre as x,y."
            )
    for order in ([0, 1, 2, 3], [0, 1, 3, 2], [0, 2, 1, 3]):
        sides = (np.roll(points[order], -1, axis=0) - points[order]) @ np.array([1, 1j])
        turns = (sides.conj() * np.roll(sides, -1)).imag
        if (turns > 0).all() or (turns < 0).all():
            return points[order]
    raise InputError("The corners do not go round a chart: one lies between the others. Check each x,y.")


def cell_transform(
    cube: Cube, shape: tuple[int, ...], corners: NDArray[np.float64] | None, outer: bool = False
) -> NDArray[np.float64]:
    """The homography from a cell's (column, row) to the image's (x, y).

    The corners are the centres of the corner cells or, with `outer`, the grid's own. Without any, it fills the frame.
    """
    rows, columns = shape
    if corners is None:
        height, width = cube.shape[1] / rows, cube.shape[2] / columns
        return np.array([[width, 0, (width - 1) / 2], [0, height, (height - 1) / 2], [0, 0, 1]])
    cells = _SQUARE * (np.array([columns, rows]) - 1 + outer) - outer / 2
    equations = [
        row
        for (u, v), (x, y) in zip(cells, corners, strict=True)
        for row in ([u, v, 1, 0, 0, 0, -u * x, -v * x], [0, 0, 0, u, v, 1, -u * y, -v * y])
    ]
    return np.append(np.linalg.solve(equations, corners.ravel()), 1).reshape(3, 3)


def project(transform: NDArray[Any], points: NDArray[Any]) -> NDArray[np.float64]:
    """(..., 2) points through a homography."""
    mapped = points @ transform[:, :2].T + transform[:, 2]
    return np.asarray(mapped[..., :2] / mapped[..., 2:])


def outlines(transform: NDArray[np.float64], cells: NDArray[Any]) -> NDArray[np.float64]:
    """(..., 4, 2), the image's corners of the part that is read of each of these (..., 2) cells."""
    return project(transform, cells[..., None, :] + SAMPLED_SHARE * (_SQUARE - 0.5))


def read_patch(cube: Cube, transform: NDArray[np.float64], cell: NDArray[Any]) -> Patch | None:
    """The middle of one cell without its flagged pixels, glare and dust. None where too little is left."""
    outline, last = outlines(transform, cell), np.array(cube.shape[:0:-1]) - 1
    left, top = np.floor(outline.min(axis=0)).clip(0, last).astype(int)
    right, bottom = np.ceil(outline.max(axis=0)).clip(0, last).astype(int) + 1
    step = -(-max(right - left, bottom - top) // _MAX_SIDE_PX)
    pixels = np.stack(np.meshgrid(np.arange(left, right, step), np.arange(top, bottom, step)), axis=-1)
    off_centre = np.abs(project(np.linalg.inv(transform), pixels) - cell).max(axis=-1)
    inside = off_centre <= max(SAMPLED_SHARE / 2, off_centre.min())

    def window(layer: Any) -> NDArray[Any]:
        return np.asarray(layer[:, top:bottom:step, left:right])[:, :, ::step]

    values = window(cube.data).astype(np.float64)
    good = inside & np.isfinite(values).all(axis=0)
    if cube.flags is not None:
        good &= ~window(cube.flags).any(axis=0)
    if cube.full_scale is not None and cube.quantity == "counts":
        good &= (values < cube.full_scale).all(axis=0)
    if good.any():
        median = np.median(values[:, good], axis=1)[:, None, None]
        spread = _MAD_TO_STD * np.median(np.abs(values - median)[:, good], axis=1)[:, None, None]
        # Coarsely rounded values can have no spread at all, so a small departure never counts.
        good &= (np.abs(values - median) <= np.maximum(OUTLIER_SIGMAS * spread, 0.05 * np.abs(median))).all(axis=0)
    if good.sum() < LEAST_GOOD_SHARE * inside.sum():
        return None
    # Neighbours differ by noise alone, whereas the spread of a whole patch includes the slope of the light.
    pairs = good[:, 1:] & good[:, :-1]
    steps = values[:, :, 1:][:, pairs] - values[:, :, :-1][:, pairs]
    variance = np.square(steps).sum(axis=1) / max(2 * pairs.sum(), 1)
    if cube.noise is not None:
        variance = np.fmax(variance, np.square(window(cube.noise)[:, good], dtype=np.float64).mean(axis=1))
    return Patch(values[:, good].mean(axis=1), variance, float(1 - good.sum() / inside.sum()))


def measured_noise(means: NDArray[np.float64], variances: NDArray[np.float64]) -> BandNoise:
    """The noise that fits these (patch, band) means and variances."""
    coefficients = np.zeros((3, means.shape[1]))
    for band, (level, variance) in enumerate(zip(means.clip(0).T, variances.T, strict=True)):
        scale = level.max() or 1.0
        # No reading is exact: the floor keeps a fit to noiseless patches from trusting their last digits.
        variance = variance / scale**2 + 1e-9
        weights = 1 / (variance + np.median(variance))
        fitted = _non_negative(np.vander(level / scale, 3, increasing=True) * weights[:, None], variance * weights)
        coefficients[:, band] = fitted * scale ** np.array([2, 1, 0])
    return BandNoise(coefficients)


def _non_negative(columns: NDArray[np.float64], wanted: NDArray[np.float64]) -> NDArray[np.float64]:
    """Least squares with no negative weight. Trying every subset of three columns spares scipy's half-second import."""
    fits = np.linalg.pinv(columns * np.array(list(product([0, 1], repeat=3)))[:, None]) @ wanted
    left = np.square(fits.clip(0) @ columns.T - wanted).sum(axis=1)
    return np.asarray(fits[left.argmin()].clip(0))
