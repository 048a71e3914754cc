"""Computed images as pictures: stretched, combined in false colour, or laid over each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageColor

from bandrig.analysis.cube import Cube, Sliceable, thinning_step
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.score_plot import Limits
from bandrig.analysis.multivariate.selection import Bands, Box, band_indices, split_rows
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.rendering import band_look, look_of, offered
from bandrig.analysis.spectral.colorimetry import spans_visible
from bandrig.report.pictures import PALETTE, Palette, to_bytes

PICTURE_PX = 4096
"""Pictures that are only for looking at are thinned to this side. Masks, labels and .h5 images never are."""

_CACHED_PIXELS = 1 << 16

MARKED = "#ff3000"
COMPOSITE_NM = (630, 540, 460)
DIVERGING = np.column_stack(
    [np.interp(np.arange(256), [0, 127.5, 255], channel) for channel in ([0, 250, 190], [80, 250, 60], [160, 250, 0])]
).astype(np.uint8)
"""Blue, white and red."""


def picture_step(shape: tuple[int, ...]) -> int:
    """Every how-manyth pixel goes into a picture."""
    return thinning_step(shape, PICTURE_PX)


def stretched(
    layer: Sliceable, images: Sequence[int], limits: Sequence[Limits], nan: float | None = None
) -> NDArray[np.uint8]:
    """One image of a layer of any size as grey, or three as red, green and blue, at most `PICTURE_PX` a side.

    NaN is black, or is shown as the value `nan`.
    """
    planes = stretched_planes(layer, images, limits, nan)
    return np.asarray(planes[0]) if len(images) == 1 else np.dstack(list(planes))


def stretched_planes(
    layer: Sliceable, images: Sequence[int], limits: Sequence[Limits], nan: float | None = None
) -> NDArray[np.uint8]:
    """(image, row, column): several such grey pictures, from one pass."""
    step, (_, rows, columns) = picture_step(layer.shape), layer.shape
    planes = np.empty((len(images), -(-rows // step), -(-columns // step)), np.uint8)

    def read(box: Box) -> tuple[slice, list[NDArray[Any]]]:
        whole = slice(box[0].start * step, min(box[0].stop * step, rows))
        return box[0], [np.asarray(layer[image, whole])[::step, ::step] for image in images]

    def work(item: tuple[slice, list[NDArray[Any]]]) -> None:
        for plane, values, ends in zip(planes[:, item[0]], item[1], limits, strict=True):
            values = values if nan is None else np.where(np.isnan(values), nan, values)
            # A few rows at a time stay in the processor's cache.
            for top in range(0, len(values), few := max(_CACHED_PIXELS // values.shape[1], 1)):
                plane[top : top + few] = to_bytes(values[top : top + few], ends)

    boxes = split_rows((slice(0, planes.shape[1]), slice(0, columns)), max(len(images), 4) * step)
    for _ in in_order(work, map(read, boxes), planes.size):
        pass
    return planes


def composite_bands(cube: Cube, bands: Bands = None) -> list[int]:
    """The bands to show as red, green and blue: by default those nearest to the paper's, or else spread over all."""
    if bands is not None:
        if len(chosen := band_indices(cube, bands)) != 3:
            raise InputError(f"A composite takes three bands, for red, green and blue, not {len(chosen)}.")
        return list(chosen)
    if cube.wavelength_nm is not None and spans_visible(cube.wavelength_nm):
        return [int(np.nanargmin(np.abs(cube.wavelength_nm - nm))) for nm in COMPOSITE_NM]
    return [cube.shape[0] * sixths // 6 for sixths in (5, 3, 1)]


def cube_picture(cube: Cube, preview: Cube) -> dict[str, NDArray[np.uint8]]:
    """The preview under its caption: in true colour where the cube has the bands, and otherwise in false colour."""
    look = look_of(cube) if "colour" in offered(cube) else band_look(preview, composite_bands(cube))
    return {look.caption: look.picture(preview)}


def class_palette(colours: Sequence[str | None], labels: Sequence[int] | None = None) -> Palette:
    """Black for no class, then each class's own colour or the next standard one, paler each time round.

    The classes have the `labels`, by default 1, 2 ...
    """
    rows: list[Any] = [(0, 0, 0)]
    for index, colour in enumerate(colours):
        turn, place = divmod(index, len(PALETTE))
        standard = 255 - (255 - np.array(ImageColor.getrgb(PALETTE[place]))) * 0.6 ** (turn % 4)
        rows.append(ImageColor.getrgb(colour) if colour else standard)
    labels = range(1, len(rows)) if labels is None else labels
    palette = np.zeros((max(labels, default=0) + 1, 3), np.uint8)
    palette[[0, *labels]] = rows
    return palette


def overlay(grey: NDArray[np.uint8], labels: NDArray[np.uint8], palette: Palette) -> NDArray[np.uint8]:
    """Classes in their colours over a grey image, which shows through."""
    shades = np.arange(256)[:, None]
    table = palette[:, None] * (0.75 + 0.25 * shades / 255)
    table[0] = 0.8 * shades
    return table.astype(np.uint8).reshape(-1, 3).take(labels.astype(np.uint16) << 8 | grey, axis=0)


def in_box(box: Box, shape: Sequence[int], step: int) -> NDArray[np.bool_]:
    """Which pixels of a preview of this (rows, columns) shape lie in a box of the full image."""
    inside = np.zeros(shape, bool)
    inside[tuple(slice(-(-part.start // step), -(-part.stop // step)) for part in box)] = True
    return inside
