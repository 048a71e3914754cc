"""Arrays as pictures."""

import io
import zlib
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from bandrig.analysis.cube import Sliceable

Palette = NDArray[np.uint8]
"""(index, 3) colours."""

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288", "#777777")
"""Colours that stay apart for colour-blind readers, after Okabe and Ito, and Tol."""

ColourMap = Literal["grey", "sequential", "diverging"]

PREVIEW_PX = 640

_STOPS = {
    "grey": "000000 ffffff",
    "sequential": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "diverging": "0050a0 fafafa be3c00",
}


@cache
def colour_table(kind: ColourMap) -> Palette:
    """(256, 3) colours: grey, viridis, or blue through white to red."""
    stops = np.frombuffer(bytes.fromhex(_STOPS[kind]), np.uint8).reshape(-1, 3)
    places = np.linspace(0, 255, len(stops))
    return np.column_stack([np.interp(np.arange(256), places, each) for each in stops.T]).round().astype(np.uint8)


def preview_step(shape: tuple[int, ...], side_px: int = PREVIEW_PX) -> int:
    """Every how-manyth pixel to show, so that the last two axes fit in `side_px`."""
    return -(-max(shape[-2:]) // side_px)


def thinned(layer: Sliceable, side_px: int = PREVIEW_PX) -> NDArray[Any]:
    """A (band, row, column) array of any size, cut down to a preview. Only the rows that it keeps are read."""
    step = preview_step(layer.shape, side_px)
    return np.stack([np.asarray(layer[band, ::step])[:, ::step].copy() for band in range(layer.shape[0])])


def stretch_limits(image: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and white. The extremes are left out, so that glare does not set them."""
    finite = image[np.isfinite(image)]
    low, high = np.percentile(finite.astype(np.float64), [0.5, 99.5]) if finite.size else (0.0, 1.0)
    return float(low), float(high if high > low else low + max(1, abs(low)))


def to_bytes(image: NDArray[Any], limits: tuple[float, float] | None = None) -> NDArray[np.uint8]:
    """An image as 0-255 between `limits`, by default `stretch_limits`. NaN is black."""
    low, high = limits or stretch_limits(image)
    scaled = (np.asarray(image, np.float32) - low) * (255 / (high - low)) + 0.5
    return np.asarray(np.fmin(np.fmax(scaled, 0), 255), np.uint8)


def write_png(file: Path | io.BytesIO, image: NDArray[np.uint8], palette: Palette | None = None) -> None:
    """Write a PNG, indexed if it has a palette. Searching noise for more than runs would save nothing."""
    picture = Image.fromarray(image)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    picture.save(file, "png", compress_level=1, compress_type=zlib.Z_RLE)


def image_png(image: NDArray[np.uint8]) -> bytes:
    """A (row, column) or (row, column, 3) image as a PNG, for a page."""
    write_png(buffer := io.BytesIO(), image)
    return buffer.getvalue()
