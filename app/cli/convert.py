"""`bandrig convert`."""

from typing import Annotated, Any

from cyclopts import Parameter

from bandrig.analysis.formats.convert import convert
from bandrig.cli.common import Fields, Force, Json, lab_fields, progress_bar, show
from bandrig.cli.inputs import AS_LISTED, AS_STORED, CubeOptions, SpectraOptions


def command(
    source: str,
    /,
    output: Annotated[str, Parameter(name=["--output", "-o"])],
    *,
    reading: CubeOptions = AS_STORED,
    spectra_reading: SpectraOptions = AS_LISTED,
    object_id: Annotated[str | None, Parameter(name="--object")] = None,
    fields: Fields = None,
    salvage: bool = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Convert a cube or spectra to the format that the output's extension names.

    Args:
        source: A cube, a folder of band images, a file of spectra, `FILE#NAME` for one curve, or a built-in set.
        output: For a cube: .h5, .hdr (ENVI), .ome.tif, .mat, .npy, or no extension for a folder of TIFFs.
            For spectra: .csv, or .cgats or .txt for CGATS.
        object_id: The object's name or number, to be kept with a cube.
        salvage: Take the cube from an .h5 file whose checksums fail. The copy's verdict is fail, and it says why.
    """
    options: dict[str, Any] = (
        reading.keywords() | spectra_reading.keywords() | {"object_id": object_id, "fields": lab_fields(fields) or None}
    )
    with progress_bar() as progress:
        done = convert(source, output, force=force, salvage=salvage, progress=progress, **options)
    lines = [f"Wrote {done}.", *(done.provenance.findings if salvage else ())]
    show(as_json, vars(done), "\n".join(lines))
