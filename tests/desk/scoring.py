"""How far a cube is from the truth."""

import numpy as np
from scipy import ndimage

from bandrig import Flag

ERROR, LOCAL_ERROR, ERROR_PX = 0.01, 0.025, 0.3
MARGIN_PX = 6
EXCUSED = Flag.CLIPPED | Flag.GLARE | Flag.EDGE
EDGE = 0.01
"""Where reflectance changes by less from pixel to pixel, there is nothing to be out of place."""


def errors(cube, truth, excused=EXCUSED):
    """The worst band's RMS error, noise included, and the worst in any sixteenth of a band.

    Pixels with the `excused` flags are left out.
    """
    inside = np.s_[:, MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
    counted = (cube.flags[inside] & excused.value) == 0
    squares = np.nan_to_num(cube.data - truth, nan=1.0)[inside] ** 2 * counted

    def worst(part):
        return float(np.sqrt((squares[part].sum(axis=(1, 2)) / counted[part].sum(axis=(1, 2)).clip(1)).max()))

    rows, columns = ([slice(size * at // 4, size * (at + 1) // 4) for at in range(4)] for size in squares.shape[1:])
    whole = worst(np.s_[:]) if counted.mean(axis=(1, 2)).min() > 0.5 else 1.0
    return whole, max(worst(np.s_[:, down, across]) for down in rows for across in columns)


def misplaced_px(result, truth, planted):
    """How far any band's edges are left from their place. `planted(band, points)` gives (2, point) displacements."""
    worst = 0.0
    for index, band in enumerate(result.bands):
        slopes = np.array(np.gradient(truth[index]))
        at = np.nonzero(np.hypot(*slopes) > EDGE)
        points_px = np.array(at) - (np.array(truth.shape[1:])[:, None] - 1) / 2
        left = planted(index, points_px) - band.alignment.displacement_px(points_px.T).T
        across = np.abs((left * slopes[:, *at]).sum(axis=0)) / np.hypot(*slopes[:, *at])
        worst = max(worst, float(np.percentile(across, 99)) if across.size else 0.0)
    return worst


def where_it_swayed(cube, truth):
    """The truth at the first band's mean place, and how far any other band lies from that.

    A bench that shakes has no one place, and a shift that all bands share is no error.
    """

    def shift_px(band, flags, true):
        inside, shift = np.s_[MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX], np.zeros(2)
        for _ in range(3):
            moved = ndimage.shift(true, shift, mode="nearest")
            design = np.stack([each[inside].ravel() for each in (*np.gradient(moved), moved)], axis=1)
            design *= (flags[inside].reshape(-1, 1) & EXCUSED.value) == 0
            normal = design.T @ design + np.diag([0.05, 0.05, 1e-9])
            shift -= np.linalg.solve(normal, design.T @ np.nan_to_num(band - moved)[inside].ravel())[:2]
        return shift

    truth = ndimage.shift(truth, (0, *shift_px(cube.data[0], cube.flags[0], truth[0])), mode="nearest")
    return truth, max(float(np.hypot(*shift_px(*each))) for each in zip(cube.data, cube.flags, truth, strict=True))
