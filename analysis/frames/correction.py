"""From counts to reflectance, by a dark and a white. Every array is one band, (row, column)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.flags import Flag
from bandrig.analysis.frames.sampling import sample

Image = NDArray[np.float32]
Flags = NDArray[np.uint8]

STARVED_SHARE = 0.005
"""A white under this share of full scale above the dark would multiply noise and offset errors 200-fold."""
HOT_SHARE = 0.02
HOT_SIGMAS = 8.0
GLARE_REFLECTANCE = 1.25

_BLOCK_PIXELS = 1 << 16
_AROUND = np.array([(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]).T


def _neighbours(image: NDArray[Any], rows: NDArray[np.intp], columns: NDArray[np.intp]) -> NDArray[Any]:
    """(pixel, 8), the values around these pixels, mirrored at the edges."""
    around = [
        np.clip(size - 1 - np.abs(size - 1 - np.abs(at[:, None] + step)), 0, size - 1)
        for at, step, size in zip((rows, columns), _AROUND, image.shape, strict=True)
    ]
    return np.asarray(image[around[0], around[1]])


def reference_flags(dark: Image, white: Image, full_scale: float, white_clipped: NDArray[Any] | None = None) -> Flags:
    """The pixels that a dark and a white cannot correct: hot (to be MENDED), or else STARVED or CLIPPED."""
    flags = (~(white - dark >= STARVED_SHARE * full_scale)).view(np.uint8) * np.uint8(Flag.STARVED)
    if white_clipped is not None:
        flags[white_clipped > 0] |= np.uint8(Flag.CLIPPED)
    sampled = sample(dark)
    level = float(np.nanmedian(sampled))
    excess = max(HOT_SHARE * full_scale, HOT_SIGMAS * 1.4826 * float(np.nanmedian(np.abs(sampled - level))))
    rows, columns = np.nonzero(dark > level + excess)
    hot = dark[rows, columns] > np.median(_neighbours(dark, rows, columns), axis=1) + excess
    flags[rows[hot], columns[hot]] = Flag.MENDED
    return flags


def with_reference_flags(flags: Flags, of_references: Flags) -> Flags:
    """Add the references' flags to a shot's own. A hot pixel is mended, so whether it clipped does not matter."""
    flags *= of_references != Flag.MENDED.value
    flags |= of_references
    return flags


def to_reflectance(
    counts: Image,
    dark: Image,
    white: Image,
    flags: Flags,
    *,
    factor: float = 1.0,
    own_dark: Image | None = None,
    variance: Image | None = None,
    frames: int = 1,
    reference_variances: tuple[float, float] = (0.0, 0.0),
) -> tuple[Image, Image | None]:
    """`factor` × (counts - dark) / (white - dark), and its standard deviation if `variance` is given.

    Nothing is clamped: a sample darker than the dark stays slightly negative. Starved pixels are NaN, and hot ones the
    median of their neighbours.

    Args:
        flags: From `reference_flags`, with the sample's own CLIPPED bits. GLARE is added to it in place.
        factor: The white's own reflectance, over the lamp's level relative to when the white was taken.
        own_dark: A dark taken with the sample in place, which holds the room light that the sample reflects.
        variance: Of one of the `frames` frames whose mean is `counts`.
        reference_variances: Of the averaged dark and the averaged white, whose noise is in every result too.
    """
    values = np.empty(counts.shape, np.float32)
    noise = None if variance is None else np.empty_like(values)
    dark_variance, white_variance = reference_variances
    step = max(_BLOCK_PIXELS // counts.shape[1], 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for start in range(0, len(counts), step):
            rows = slice(start, start + step)
            span = white[rows] - dark[rows]
            ratio = np.subtract(counts[rows], (dark if own_dark is None else own_dark)[rows], out=values[rows])
            ratio /= span
            if noise is not None and variance is not None:
                of_dark = (1 - ratio) ** 2 if own_dark is None else 1 + ratio**2
                spread = np.sqrt(variance[rows] / frames + white_variance * ratio**2 + dark_variance * of_dark)
                np.divide(spread, span / factor, out=noise[rows])
            ratio *= factor
    if flags.any():
        for layer in (values, noise):
            if layer is not None:
                layer[flags & Flag.STARVED.value > 0] = np.nan
                _mend(layer, flags)
    flags[values > GLARE_REFLECTANCE] |= np.uint8(Flag.GLARE)
    return values, noise


def bright_shares(flags: Flags) -> tuple[float, float]:
    """The shares of the pixels that are clipped, and that are either clipped or glare."""
    clipped, either = (np.count_nonzero(flags & each.value) for each in (Flag.CLIPPED, Flag.CLIPPED | Flag.GLARE))
    return int(clipped) / flags.size, int(either) / flags.size


def _mend(image: Image, flags: Flags) -> None:
    rows, columns = np.nonzero(flags & Flag.MENDED.value)
    image[rows, columns] = np.nan
    around = np.ma.masked_invalid(_neighbours(image, rows, columns))
    image[rows, columns] = np.ma.median(around, axis=1).filled(np.nan)  # type: ignore[no-untyped-call]
