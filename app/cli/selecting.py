"""The options that choose the bands and pixels of a multivariate analysis."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from bandrig.analysis.multivariate import read_image


@Parameter(name="*", group="Bands and pixels")
@dataclass(frozen=True, kw_only=True)
class Choosing:
    """What goes into a model. A command takes `choosing: Choosing = EVERYTHING`.

    Attributes:
        scale: Give each band a variance of 1 after centring it.
        bands: The bands to use, by name, wavelength or number from 1, as 460,540,630 or 1-3,6 or 450-700nm.
        region: The rectangle to use: rows, then columns, from 0 and without the end, as 0:512,230:280.
        mask: An image of the cube's size, above 0 where pixels may be used.
    """

    scale: bool = False
    bands: str | None = None
    region: str | None = None
    mask: Path | None = None

    def keywords(self) -> dict[str, Any]:
        """These options as `pca`, `segment` and `regress` take them."""
        mask = None if self.mask is None else read_image(self.mask)
        return {"scale": self.scale, "bands": self.bands, "region": self.region, "mask": mask}


EVERYTHING = Choosing()
