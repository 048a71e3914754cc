"""Arrays as pictures."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.formats.png import image_png as image_png
from bandrig.analysis.rendering.colour_maps import colour_table as colour_table
from bandrig.analysis.rendering.scales import extremes

Palette = NDArray[np.uint8]
"""(index, 3) colours."""

PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#882255", "#999933", "#332288", "#777777")
"""Colours that stay apart for colour-blind readers, after Okabe and Ito, and Tol."""

PREVIEW_PX = 640


def stretch_limits(image: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and white. The extremes are left out, so that glare does not set them."""
    return extremes(image)


def to_bytes(image: NDArray[Any], limits: tuple[float, float] | None = None) -> NDArray[np.uint8]:
    """An image as 0-255 between `limits`, by default `stretch_limits`. NaN is black."""
    low, high = limits or stretch_limits(image)
    scaled = np.asarray(image, np.float32) - low
    scaled *= 255 / (high - low)
    scaled += 0.5
    scaled[np.isnan(scaled)] = 0
    return np.asarray(scaled.clip(0, 255, out=scaled), np.uint8)


def write_png(path: Path, image: NDArray[np.uint8], palette: Palette | None = None, level: int = 1) -> None:
    """Write a PNG, indexed if it has a palette. At `level` 0 it is not compressed."""
    path.write_bytes(image_png(image, None if palette is None else {b"PLTE": palette.tobytes()}, level))
