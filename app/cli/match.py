"""`bandrig match`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bandrig.analysis.cube import Cube
from bandrig.analysis.materials.matching import MatchOptions, matched
from bandrig.analysis.materials.ranking import Metric
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_LISTED, AS_STORED, CubeOptions, SpectraOptions
from bandrig.cli.selecting import EVERYWHERE, Where, analysis_of, finish
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.folder import Written
from bandrig.report.multivariate.match import write_matches


def command(
    cube: list[Path],
    *,
    library: str,
    output: Output,
    spots: Annotated[Path | None, Parameter(name=["--spots", "--labels"])] = None,
    metric: Metric | None = None,
    limit: float | None = None,
    where: Where = EVERYWHERE,
    reading: CubeOptions = AS_STORED,
    spectra_reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """Name each pixel, spot or class from a library of spectra, and say what the bands cannot tell apart.

    Args:
        cube: Any cube of reflectance. Several give one table.
        library: A file of spectra, or a built-in set.
        output: The folder for the report, labels and tables.
        spots: Spots from `bandrig view`, an image of labels, or a folder that `bandrig segment` or `bandrig classify`
            wrote. Without them, each pixel is matched.
        metric: `level` compares shape and, within a quarter, brightness. `angle` compares shape alone.
        limit: The misfit beyond which nothing is named. By default 0.04 in RMS reflectance, or 0.1 radians.
    """
    with analysis_of(cube, reading, output, force) as cubes:
        options = MatchOptions(library, spots, metric, limit, where.bands, where.part(), asdict(spectra_reading))

        def write(path: Path, opened: Cube, **writing: Any) -> Written:
            return write_matches(path, opened, matched(options, opened, writing["progress"]), **writing)

        to = OutputFolder(output, force, [library, spots, where.mask])
        written = write_each(to, "match", "Library matches", cubes, write)
    return finish(as_json, written)
