"""The colours that stand for numbers."""

from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

ColourMap = Literal["grey", "sequential", "diverging"]

_STOPS = {
    "grey": "000000 ffffff",
    "sequential": "440154 472d7b 3b528b 2c728e 21918c 28ae80 5ec962 addc30 fde725",
    "diverging": "0050a0 fafafa be3c00",
}


@cache
def colour_table(kind: ColourMap) -> NDArray[np.uint8]:
    """(256, 3) sRGB: grey, viridis, or blue through white to red."""
    stops = np.frombuffer(bytes.fromhex(_STOPS[kind]), np.uint8).reshape(-1, 3)
    places = np.linspace(0, 255, len(stops))
    return np.column_stack([np.interp(np.arange(256), places, each) for each in stops.T]).round().astype(np.uint8)
