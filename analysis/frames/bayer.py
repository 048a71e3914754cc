"""Raw frames of colour cameras, in which each square of four pixels has a red, a blue and two green sites."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Pattern = Literal["RGGB", "GRBG", "GBRG", "BGGR"]
"""The colours of the top left square, row by row."""
Site = Literal["blue", "green", "red"]
SITES: tuple[Site, ...] = get_args(Site)

CHEQUER_SHARE = 0.08
"""Grey sensors' odd and even rows and columns differ by a few percent at most."""


def site_corner(pattern: Pattern, site: Site) -> tuple[int, int]:
    """The (row, column) of a site in its square.

    Green is the site in red's row. The mean of both greens would be softer than red and blue.
    """
    row, column = divmod(pattern.index("B" if site == "blue" else "R"), 2)
    return row, 1 - column if site == "green" else column


def site_of(frame: NDArray[Any], pattern: Pattern, site: Site) -> NDArray[Any]:
    """A view of one site's pixels in the last two axes. An odd last row or column is left out."""
    (row, column), (rows, columns) = site_corner(pattern, site), frame.shape[-2:]
    return frame[..., row : rows - rows % 2 : 2, column : columns - columns % 2 : 2]


def has_chequer(frame: NDArray[Any]) -> bool:
    """Whether a grey frame is really a raw colour one. Which pattern it has depends on the light, so is not guessed."""
    half = min(min(frame.shape) // 4 * 2, 64)
    if half < 8:
        return False
    top, left = (size // 4 * 2 - half for size in frame.shape)
    middle = frame[top : top + 2 * half, left : left + 2 * half].reshape(2, half // 2, 2, 2, half // 2, 2)
    means = middle.mean(axis=(1, 4), dtype=np.float64).transpose(0, 2, 1, 3).reshape(4, 4)
    spread = np.ptp(means, axis=1)
    greens_alike = [(np.abs(means[:, one] - means[:, 3 - one]) < spread / 4).all() for one in (0, 1)]
    # In every quarter, since a picture's own detail does not repeat at every second pixel all over.
    return bool((spread > CHEQUER_SHARE * means.mean(axis=1) + 2).all() and any(greens_alike))
