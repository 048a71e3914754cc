"""Small cells on the scene's best edges, and what each says about displacement and blur.

A cell is so small that it mostly holds two materials. Then one band is the other times a gain plus an offset, whatever
the materials' colours, and any difference that remains is displacement or blur. A cell of three materials does not fit
that, and shows it by its misfit.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from bandrig.analysis.registration.pyramid import PyramidLevel

SIDE_PX = 8
SMOOTHING_PX = 0.95
"""A Gaussian this wide moves an image by any fraction of a pixel without changing its sharpness or its noise."""
GUIDE_STEP = 4
MOST_CELLS = 320
WORST_MISFIT = 0.5
"""That is a correlation of 0.75, which noise alone seldom reaches."""


def _edge_strength(image: NDArray[np.float32], axis: int) -> NDArray[np.float32]:
    # Both neighbours count, so that a line scores as well as a step.
    steps = np.abs(image - np.roll(image, 1, axis))
    return np.asarray(np.fmax(steps + np.roll(steps, -1, axis), 0))


def choose_cells(guide: PyramidLevel, shift_px: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (cell, 2) centres in a level, from that level binned by `GUIDE_STEP`: strong edges, spread widely.

    An edge must be in both bands, which lie about `shift_px` apart. Ink that fades in one is of no use.
    """
    block = 4 if guide.band.size > 80**2 else 3 if guide.band.size > 48**2 else 2
    rows, columns = ((size - 2) // block for size in guide.band.shape)
    band = np.roll(guide.band, tuple(-np.round(shift_px / guide.factor).astype(int)), (0, 1))
    inner = (slice(1, 1 + rows * block), slice(1, 1 + columns * block))
    chosen = np.zeros(rows * columns, bool)
    strengths = []
    for axis in (0, 1):
        strength = np.sqrt(_edge_strength(guide.reference, axis) * _edge_strength(band, axis))[inner]
        strengths.append(strength.reshape(rows, block, columns, block).transpose(1, 3, 0, 2).reshape(block**2, -1))
    row, column = np.divmod(np.arange(chosen.size), columns)
    region = row * 6 // rows * 6 + column * 6 // columns
    for strength in strengths:
        score = np.where(chosen, 0, strength.max(axis=0))
        order = np.argsort(region - score / (2 * score.max() + 1e-30))
        rank = np.arange(order.size) - np.searchsorted(region[order], np.arange(36))[region[order]]
        best = order[np.argsort(-score[order] / (3 + rank))[: MOST_CELLS // 2]]
        chosen[best[score[best] > 0]] = True
    within = np.divmod((strengths[0][:, chosen] + strengths[1][:, chosen]).argmax(axis=0), block)
    places = np.column_stack([row[chosen], column[chosen]]) * block + np.column_stack(within) + 1
    return np.asarray(GUIDE_STEP * places + (GUIDE_STEP - 1) / 2)


def _windows(
    image: NDArray[Any], centres: NDArray[np.float64], side: int
) -> tuple[NDArray[Any], NDArray[np.float64], NDArray[np.bool_]]:
    """The (cell, side, side) pixels round each centre, the centre within them, and whether they are on the frame."""
    wanted = np.round(centres - (side - 1) / 2).astype(np.intp)
    corner = wanted.clip(0, np.array(image.shape) - side)
    pixels = sliding_window_view(image, (side, side))[corner[:, 0], corner[:, 1]]
    return pixels, centres - corner, np.asarray((corner == wanted).all(axis=1))


def _sample(
    image: NDArray[np.float32], valid: NDArray[np.bool_] | None, centres: NDArray[np.float64], scale: float, blur: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each cell, smoothed, as (cell, 4, pixel): values, both slopes and the Laplacian. Also its raw pixels."""
    variance = SMOOTHING_PX**2 + blur
    side = min(SIDE_PX + 2 * math.ceil(2.7 * math.sqrt(variance) + 1), *image.shape)
    pixels, within, usable = _windows(image, centres, side)
    if valid is not None:
        usable &= _windows(valid, centres, side)[0].all(axis=(1, 2))
    pixels -= pixels[:, side // 2, side // 2, None, None].copy()
    pixels[~usable] = np.nan
    at = (within.T[:, :, None] + scale * (np.arange(SIDE_PX + 2) - (SIDE_PX + 1) / 2)).astype(np.float32)
    kernels = at[..., None] - np.arange(side, dtype=np.float32)
    kernels *= kernels
    kernels *= np.float32(-0.5 / variance)
    # The floor keeps out denormal numbers, which are slow.
    np.exp(np.maximum(kernels, -20, out=kernels), out=kernels)
    kernels /= (kernels.reshape(-1, side) @ np.ones(side, np.float32)).reshape(*at.shape, 1)
    smooth = kernels[0] @ pixels @ np.ascontiguousarray(kernels[1].transpose(0, 2, 1))
    return smooth.reshape(len(centres), -1), pixels


def _stencils() -> NDArray[np.float32]:
    """The matrix from a cell and its rim to its values, slopes and blur term, each less its mean."""
    before, here, after = (np.eye(SIDE_PX, SIDE_PX + 2, offset) for offset in range(3))
    slope, bend = (after - before) / 2, after + before - 2 * here
    laplacian = np.kron(bend, here) + np.kron(here, bend)
    terms = np.array([np.kron(here, here), np.kron(slope, here), np.kron(here, slope), -laplacian / 2])
    return np.ascontiguousarray((terms - terms.mean(axis=1, keepdims=True)).reshape(4 * SIDE_PX**2, -1).T, np.float32)


_STENCILS = _stencils()


def _spike(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """The energy that each cell's tallest lone pixel would have after smoothing."""
    bend = pixels[:, 2:] + pixels[:, :-2] - 2 * pixels[:, 1:-1]
    bend = (bend[:, :, 2:] + bend[:, :, :-2] - 2 * bend[:, :, 1:-1]).reshape(len(pixels), -1)
    return np.asarray((np.abs(bend).max(axis=1) / 4) ** 2 / (4 * np.pi * SMOOTHING_PX**2))


@dataclass(frozen=True)
class CellTerms:
    """Least-squares terms of the cells that match, for three unknowns: rows, columns and the variance of the blur.

    Attributes:
        kept: The positions of these cells among those compared.
        misfit: (cell,), the squared difference of the two bands, each scaled to a norm of 1.
        pull: (cell, 3), half the gradient of the misfit.
        stiffness: (cell, 3, 3), half its Hessian. One factor comes from each band, so noise adds nothing to it.
        noise_pull: (cell, 3), the false pull that there would be if all the misfit were noise in one band.
        facing: (cell, 2), the way from dark to light in the reference. Its length is 1 for an edge, and 0 for a line.
        reversed: (cell,), whether the band is dark where the reference is light.
    """

    kept: NDArray[np.intp]
    misfit: NDArray[np.float64]
    pull: NDArray[np.float64]
    stiffness: NDArray[np.float64]
    noise_pull: NDArray[np.float64]
    facing: NDArray[np.float64]
    reversed: NDArray[np.bool_]

    @cached_property
    def own_misfit(self) -> NDArray[np.float64]:
        """(cell,), the misfit that is left when each cell is moved to where it fits best."""
        (down, both), (_, right) = self.stiffness[:, :2, :2].transpose(1, 2, 0)
        # Along a straight edge only noise would be fitted.
        damping = 0.02 * (np.abs(down + right) + 0.01)
        down, right, (first, second) = down.clip(0) + damping, right.clip(0) + damping, self.pull[:, :2].T
        determinant = np.maximum(down * right - both**2, damping * (down + right) / 2)
        gain = (right * first**2 - 2 * both * first * second + down * second**2) / determinant
        return np.asarray(np.clip(self.misfit - gain, 0.02 * self.misfit, self.misfit))


def compare(
    level: PyramidLevel,
    centres: NDArray[np.float64],
    moved: NDArray[np.float64],
    scale: float,
    blur: float,
    screen: bool,
) -> CellTerms:
    """Compare the reference at `centres` with the band at `moved`, after adding variance `blur` to the sharper one.

    With `screen`, cells that owe their contrast to a hot pixel are dropped: it stays put when the scene moves.
    """
    first, first_raw = _sample(level.reference, level.valid, centres, 1.0, max(blur, 0))
    second, second_raw = _sample(level.band, level.valid, moved, scale, max(-blur, 0))
    # A small product for each cell. One large product would wait for BLAS's threads while a capture has the cores.
    terms = (np.stack([first, second], axis=1) @ _STENCILS).reshape(len(centres), 8, -1)
    gram = (terms @ terms.transpose(0, 2, 1)).astype(np.float64)
    energy = gram[:, [0, 4], [0, 4]]
    gain = energy**-0.5
    gain[:, 1] *= np.sign(gram[:, 0, 4])
    gain = gain.repeat(4, axis=1)
    gram *= gain[:, :, None] * gain[:, None, :]
    good = (gram[:, 0, 4] > 1 - WORST_MISFIT / 2) & np.isfinite(gram).all(axis=(1, 2))
    if screen:
        good &= (_spike(first_raw) < 0.25 * energy[:, 0]) & (_spike(second_raw) < 0.25 * energy[:, 1])
    gram = gram[good]

    # What a change of gain can do is taken out of each term.
    like = gram[:, 0, 4, None]
    own_first, own_second = gram[:, 0, 1:4], gram[:, 4, 5:]
    first_on_second, second_on_first = gram[:, 4, 1:4], gram[:, 0, 5:]
    pull = (first_on_second - like * own_first - second_on_first + like * own_second) / 2
    cross = (
        gram[:, 1:4, 5:]
        - own_first[:, :, None] * second_on_first[:, None]
        - (first_on_second - like * own_first)[:, :, None] * own_second[:, None]
    )
    misfit = np.maximum(2 - 2 * like, 0)
    noise_pull = misfit / 2 * ((own_first + own_second) / 2 - np.array([0, 0, 0.5 / SMOOTHING_PX**2]))
    stiffness = (cross + cross.transpose(0, 2, 1)) / 2
    square = first[good].reshape(-1, SIDE_PX + 2, SIDE_PX + 2)
    down, right = square[:, 2:, 1:-1] - square[:, :-2, 1:-1], square[:, 1:-1, 2:] - square[:, 1:-1, :-2]
    facing = np.column_stack([down.sum(axis=(1, 2)), right.sum(axis=(1, 2))]).astype(np.float64)
    facing /= np.hypot(down, right).sum(axis=(1, 2))[:, None]
    return CellTerms(np.flatnonzero(good), misfit[:, 0], pull, stiffness, noise_pull, facing, gain[good, 4] < 0)
