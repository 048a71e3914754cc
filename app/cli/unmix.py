"""`bandrig unmix`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path

from bandrig.analysis.errors import InputError
from bandrig.analysis.materials.unmixing import Mixing, mixture_model
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_LISTED, AS_STORED, CubeOptions, SpectraOptions
from bandrig.cli.selecting import EVERYWHERE, Where, analysis_of, finish
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.unmix import write_unmixing


def command(
    cube: list[Path],
    *,
    output: Output,
    endmembers: str | None = None,
    count: int | None = None,
    mixing: Mixing = "linear",
    any_sum: bool = False,
    where: Where = EVERYWHERE,
    reading: CubeOptions = AS_STORED,
    spectra_reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """The amounts of a few endmembers in each pixel, and what they leave unexplained.

    Args:
        cube: Any cube that bandrig reads. Several share their endmembers, and give one table.
        output: The folder for the report, images and tables.
        endmembers: A file of their spectra.
        count: In place of that, how many endmembers to find among the pixels.
        mixing: `linear` for materials that lie side by side, or `kubelka-munk` for pigments mixed in opaque paint.
        any_sum: Do not make the amounts sum to one, so that their sum can take up shading.
    """
    if endmembers is None and spectra_reading != AS_LISTED:
        raise InputError("The options for reading spectra go with --endmembers. Leave them out.")
    with analysis_of(cube, reading, output, force) as cubes:
        part = where.part()
        model = mixture_model(cubes, part, endmembers, count, mixing, not any_sum, where.bands, asdict(spectra_reading))
        write, to = (
            partial(write_unmixing, model=model, part=part),
            OutputFolder(output, force, [endmembers, where.mask]),
        )
        written = write_each(to, "unmix", "Unmixing", cubes, write, model)
    return finish(as_json, written)
