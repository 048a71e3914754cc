"""`bandrig spots`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from bandrig.analysis.cube import Cube
from bandrig.analysis.materials.measuring import spot_spectra
from bandrig.cli.common import Force, Json, Output
from bandrig.cli.inputs import AS_STORED, CubeOptions
from bandrig.cli.selecting import analysis_of, finish, names_in
from bandrig.report.multivariate.collection import OutputFolder, write_each
from bandrig.report.multivariate.folder import Written
from bandrig.report.multivariate.match import write_spots


def command(
    cube: list[Path],
    *,
    spots: Annotated[Path, Parameter(name=["--spots", "--labels"])],
    output: Output,
    names: str | None = None,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> int:
    """The robust mean spectrum and the colour of named spots.

    Args:
        cube: Any cube that bandrig reads. Several, with the spots in the same places, give one table.
        spots: Spots from `bandrig view` or typed, an image of labels, or a folder of `bandrig segment` or `classify`.
        output: The folder for the report and the tables.
        names: The names of an image's labels 1, 2 ..., as paper,ink.
    """
    with analysis_of(cube, reading, output, force) as cubes:

        def write(path: Path, opened: Cube, **options: Any) -> Written:
            return write_spots(
                path, opened, spot_spectra(spots, names_in(names), opened, options["progress"]), **options
            )

        written = write_each(OutputFolder(output, force, [spots]), "spots", "Spots", cubes, write)
    return finish(as_json, written)
