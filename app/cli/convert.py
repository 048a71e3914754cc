"""`bandrig convert`."""

from dataclasses import asdict
from typing import Annotated

from cyclopts import Parameter

from bandrig.analysis.formats.convert import convert
from bandrig.cli.common import Force, Json, progress_bar, show
from bandrig.cli.inputs import AS_LISTED, AS_STORED, CubeOptions, SpectraOptions


def command(
    source: str,
    /,
    output: Annotated[str, Parameter(name=["--output", "-o"])],
    *,
    reading: CubeOptions = AS_STORED,
    spectra_reading: SpectraOptions = AS_LISTED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Convert a cube or spectra to the format that the output's extension names.

    Args:
        source: A cube, a folder of band images, a file of spectra, `FILE#NAME` for one curve, or a built-in set.
        output: For a cube: .h5, .hdr (ENVI), .ome.tif, .mat, .npy, or no extension for a folder of TIFFs.
            For spectra: .csv, or .cgats or .txt for CGATS.
    """
    with progress_bar() as progress:
        done = convert(source, output, force=force, progress=progress, **reading.keywords(), **asdict(spectra_reading))
    show(as_json, asdict(done), f"Wrote {done}.")
