"""The options that choose the cubes, bands and pixels of a multivariate analysis, and how it ends."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import Parameter

from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.output import check_output
from bandrig.analysis.multivariate import read_image
from bandrig.analysis.multivariate.collection import CubeFile, Cubes, cubes_of
from bandrig.analysis.multivariate.selection import ChosenPixels
from bandrig.cli.common import BAD_INPUT, progress_bar, show
from bandrig.cli.inputs import CubeOptions
from bandrig.report.multivariate.folder import Written


@Parameter(name="*", group="Bands and pixels")
@dataclass(frozen=True, kw_only=True)
class Where:
    """The bands and pixels to look at. A command takes `where: Where = EVERYWHERE`.

    Attributes:
        bands: The bands to use, by name, wavelength or number from 1, as 460,540,630 or 1-3,6 or 450-700nm.
        region: The rectangle to use: rows, then columns, from 0 and without the end, as 0:512,230:280.
        mask: An image of the cube's size, above 0 where pixels may be used.
    """

    bands: str | None = None
    region: str | None = None
    mask: Path | None = None

    def part(self) -> ChosenPixels:
        """The region and the mask, with the mask's file opened."""
        return ChosenPixels(self.region, None if self.mask is None else read_image(self.mask))


@Parameter(name="*", group="Bands and pixels")
@dataclass(frozen=True, kw_only=True)
class Choosing(Where):
    """What goes into a model. A command takes `choosing: Choosing = EVERYTHING`.

    Attributes:
        bands: The bands to use, by name, wavelength or number from 1, as 460,540,630 or 1-3,6 or 450-700nm.
        region: The rectangle to use: rows, then columns, from 0 and without the end, as 0:512,230:280.
        mask: An image of the cube's size, above 0 where pixels may be used.
        scale: Give each band a variance of 1 after centring it.
        pretreat: What to do to each spectrum first, in order, as absorbance,derivative. The steps are unit-length, snv,
            absorbance, kubelka-munk, smooth, derivative, second-derivative, continuum and mnf.
    """

    scale: bool = False
    pretreat: str | None = None

    def keywords(self, part: ChosenPixels) -> dict[str, Any]:
        """These options as `pca` and `regress` take them."""
        return {"scale": self.scale, "pretreat": self.pretreat, "bands": self.bands, **vars(part)}


EVERYWHERE, EVERYTHING = Where(), Choosing()


def names_in(text: str | None) -> list[str]:
    """The names in a list that was typed with commas."""
    return [] if text is None else [name.strip() for name in text.split(",")]


@contextmanager
def analysis_of(paths: Sequence[Path], reading: CubeOptions, output: Path, force: bool) -> Iterator[Cubes]:
    """A command's cubes, with a progress bar, once its folder is known to be free."""
    if len(paths) > 1 and (slips := [p for p in paths if not p.exists() and not any(map(str.isalpha, str(p)))]):
        raise InputError(f"'{slips[0]}' belongs to no option. Leave it out, or quote a value that has spaces.")
    check_output(output, force, folder=True)
    files = [CubeFile(path, reading.keywords()) for path in paths]
    with progress_bar() as progress, cubes_of(files[0] if len(files) == 1 else files, None, progress) as cubes:
        yield cubes


def finish(as_json: bool, written: Written, lines: Sequence[str] | None = None, data: Mapping[str, Any] = {}) -> int:
    """Print `lines`, by default the folder's table, or all the data. A cube that was left out sets the exit status."""
    lines = [written.table.text()] if lines is None else lines
    show(as_json, {**written.data, **data}, "\n".join([*filter(None, lines), f"Wrote {written.data['report']}."]))
    return BAD_INPUT if written.data.get("failed") else 0
