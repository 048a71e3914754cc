"""`bandrig reconstruct`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from bandrig.analysis.reflectance.reconstruction import Denoise, Reconstruction, reconstruct
from bandrig.cli.common import Force, Json, Output, progress_bar, show
from bandrig.cli.inputs import AS_STORED, CubeOptions


def command(
    cube: Path,
    *,
    calibration: Path,
    output: Output,
    illuminant: str = "D65",
    light: Literal["even", "chart"] | None = None,
    denoise: Denoise = "auto",
    intervals: bool = False,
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
        denoise: Whether to average each pixel with its like neighbours. By default where noise dominates the colour.
        intervals: Also write the 95% interval at each wavelength, which doubles the file.
    """
    same_light = None if light is None else light == "chart"
    with reading.open(cube) as opened, progress_bar() as progress:
        result = reconstruct(
            opened,
            calibration,
            output,
            illuminant=illuminant,
            same_light=same_light,
            denoise=denoise,
            intervals=intervals,
            force=force,
            progress=progress,
        )
    show(as_json, vars(result) | {"provenance": result.provenance.to_dict()}, "\n".join(_in_words(result)))


def _in_words(result: Reconstruction) -> Iterator[str]:
    grid = result.wavelength_nm
    errors = f"{result.noise_percent:.2f}% from noise, {result.estimation_percent:.2f}% from estimation"
    errors = (
        f"Expected RMS error: {errors}." if result.flagged_share < 1 else "No error is stated: every pixel is flagged."
    )
    yield f"{grid[0]:g}-{grid[-1]:g} nm. {errors} Unfamiliar pixels: {result.unfamiliar_share:.1%}."
    if result.unfamiliar_share + 0.0005 < result.flagged_share < 1:
        yield f"{result.flagged_share:.1%} of the pixels are flagged in all, and stay out of those means."
    if result.flare_percent:
        yield f"This scene's flare was taken out: {result.flare_percent:.2f}% of a white."
    if result.denoised:
        yield "Each pixel was averaged with the neighbours that differ from it by noise alone."
    if result.carried_bands:
        yield f"Copied as they were measured: {', '.join(result.carried_bands)}."
    yield f"Wrote {' and '.join(str(path) for path in (result.path, result.picture) if path)}."
