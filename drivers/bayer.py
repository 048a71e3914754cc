"""What both camera drivers need to know of a colour sensor's mosaic."""

import re
from typing import get_args

from bandrig.drivers.errors import SettingError
from bandrig.drivers.interfaces import Bayer


def pattern_in(text: str) -> Bayer | None:
    """The pattern that a name such as `BayerRG12`, `Bayer_RG` or `R-G-G-B` gives."""
    letters = re.sub(r"[\W_]", "", text).upper()
    return next((each for each in get_args(Bayer) if letters == each or f"BAYER{each[:2]}" in letters), None)


def require_whole_cells(device: str, binning: int, **region: int) -> None:
    """Refuse what would mix the colours, or shift their pattern: some cameras rename it then, and others do not."""
    if binning != 1:
        raise SettingError(f"{device} has a colour sensor, whose colours binning may mix. Set `binning: 1`.")
    for key, pixels in region.items():
        if pixels % 2:
            raise SettingError(
                f"{device} has a colour sensor, whose pattern repeats every 2 pixels, and `{key}` is {pixels}. "
                "Make it an even number."
            )
