"""`bandrig reconstruct`."""

from dataclasses import asdict
from pathlib import Path
from typing import Literal

from bandrig.analysis.reflectance import reconstruct
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions


def command(
    cube: Path,
    *,
    calibration: Path,
    output: Output,
    illuminant: str = "D65",
    light: Literal["even", "chart"] | None = None,
    reading: CubeOptions = AS_STORED,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Reflectance spectra, Lab and an sRGB picture from a cube, with each pixel's uncertainty.

    Args:
        cube: Of the kind that the calibration was made for.
        calibration: From `bandrig calibrate`.
        output: The cube of spectra, an .h5 file. The picture is written beside it as a PNG.
        illuminant: The lamp under which colour is shown: D65, D50, A, FL2, halogen and so on.
        light: Where the chart was unevenly lit, whether this cube had the chart's light or an even one.
    """
    same_light = None if light is None else light == "chart"
    with reading.open(cube) as opened, progress_bar() as progress:
        result = reconstruct(
            opened, calibration, output, illuminant=illuminant, same_light=same_light, force=force, progress=progress
        )
    grid = result.wavelength_nm
    text = (
        f"{grid[0]:g}-{grid[-1]:g} nm. Expected RMS error: {result.noise_percent:.2f}% from noise, "
        f"{result.estimation_percent:.2f}% from estimation. Unfamiliar pixels: {result.unfamiliar_share:.1%}.\n"
        f"Wrote {' and '.join(str(path) for path in (result.path, result.picture) if path)}."
    )
    show(as_json, asdict(result), text)
