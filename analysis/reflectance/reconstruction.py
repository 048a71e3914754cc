"""A cube of spectra, with colour and uncertainty, from a cube of bands."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from bandrig.analysis.colorimetry import spans_visible
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.native import create_hdf5, write_description
from bandrig.analysis.formats.output import PathLike, check_output, new_file, refuse_replacing
from bandrig.analysis.multivariate.tiles import one_blas_thread
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.calibration import Calibration, load_calibration
from bandrig.analysis.reflectance.strips import Strip, strips_of

log = logging.getLogger(__name__)

NOTABLE_UNFAMILIAR_SHARE = 0.01


@dataclass(frozen=True)
class Reconstruction:
    """What `reconstruct` wrote.

    Attributes:
        path: The cube of spectra.
        picture: The sRGB picture, or None where the spectra do not span the visible.
        wavelength_nm: The grid of the spectra.
        illuminant: That of the Lab values and the picture.
        noise_percent: The mean over pixels of the RMS error expected from noise.
        estimation_percent: Likewise from what the bands cannot see.
        unfamiliar_share: The share of pixels that are unlike anything in the calibration.
        lighting_corrected: Whether the chart's uneven light was taken out of this cube.
    """

    path: Path
    picture: Path | None
    wavelength_nm: NDArray[np.float64]
    illuminant: str
    noise_percent: float
    estimation_percent: float
    unfamiliar_share: float
    lighting_corrected: bool


@one_blas_thread()
def reconstruct(
    cube: CubeLike,
    calibration: Calibration | PathLike,
    output: PathLike,
    *,
    illuminant: str = "D65",
    same_light: bool | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Reconstruction:
    """Write a cube's spectra, Lab, uncertainty and flags to `output`, and its sRGB picture beside that as a PNG.

    Args:
        cube: Of the kind that the calibration was made for.
        calibration: From `calibrate`, or its file.
        output: An .h5 file.
        illuminant: The lamp under which colour is shown.
        same_light: Whether the chart's uneven light fell on this cube too. By default `Calibration.shares_lighting`.
    """
    path = Path(output)
    if path.suffix != ".h5":
        raise InputError(f"{path} must end in .h5. `bandrig convert` turns that into other formats.")
    refuse_replacing(path, [cube.source if isinstance(cube, Cube) else cube, calibration])
    calibration = calibration if isinstance(calibration, Calibration) else load_calibration(calibration)
    grid = calibration.wavelength_nm
    to_colour = calibration.colour_matrix(illuminant).astype(np.float32) if spans_visible(grid) else None
    picture = check_output(path.with_suffix(".png"), force) if to_colour is not None else None
    with usable_cube(cube) as source, new_file(path, force) as staged, create_hdf5(staged, "cube") as file:
        calibration.require_match(source)
        corrected = _corrects_light(calibration, source, same_light)
        totals = _write_layers(file, strips_of(source, calibration, to_colour, corrected), source.shape[1], progress)
        file.attrs.update(illuminant=illuminant, estimator=calibration.estimator.name)
        kept = {key: getattr(source, key) for key in ("pixel_size_um", "verdict", "simulated")}
        write_description(file, Cube(file["cube"], grid, quantity="spectral_reflectance", **kept))
        if picture:
            profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
            Image.fromarray(file["srgb"][()]).save(staged.with_suffix(".png"), icc_profile=profile, compress_level=1)
        unfamiliar = totals[3] / (source.shape[1] * source.shape[2])
    if unfamiliar >= NOTABLE_UNFAMILIAR_SHARE:
        log.warning(
            "%.1f%% of the pixels are unlike anything in the calibration. They are flagged, and their spectra may be "
            "far off. Calibrate on materials like the object's.",
            100 * unfamiliar,
        )
    noise, estimation = 100 * totals[:2] / max(totals[2], 1)
    return Reconstruction(path, picture, grid, illuminant, noise, estimation, unfamiliar, corrected)


def _corrects_light(calibration: Calibration, cube: Cube, same_light: bool | None) -> bool:
    if calibration.lighting is None:
        return False
    if same_light and not np.array_equal(np.asarray(calibration.frame), cube.shape[1:]):
        raise InputError(
            f"{cube.source} is not the size of the chart's cube, so the chart's light cannot be laid on it."
        )
    if same_light is None:
        same_light = calibration.shares_lighting(cube)
        if same_light:
            log.info("The uneven light found on the chart is taken out. If the lamp has moved, give --light even.")
        else:
            log.warning(
                "The chart was unevenly lit, but %s is taken to be evenly lit. If it lay in the chart's place under "
                "the same light, give --light chart.",
                cube.source,
            )
    return same_light


def _write_layers(file: h5py.File, strips: Iterable[Strip], rows: int, progress: Progress) -> NDArray[np.float64]:
    """Fill the datasets. Returns the sums of both uncertainties, the pixels in those sums, and the unfamiliar ones."""
    totals = np.zeros(4)
    for part, layers, flags in strips:
        for name, values in layers.items():
            axis = 0 if name == "srgb" else values.ndim - 2
            if name not in file:
                file.create_dataset(name, (*values.shape[:axis], rows, *values.shape[axis + 1 :]), values.dtype)
            file[name][(*[slice(None)] * axis, part)] = values
        if "flags" not in file:
            # Strips with no flags are never written, and so take no space.
            packing = {"chunks": (1, *flags.shape), "compression": "gzip", "compression_opts": 1}
            file.create_dataset("flags", file["cube"].shape, np.uint8, **packing)
        if flags.any():
            _write_flags(file["flags"], part.start, flags)
        noise, estimation = layers["noise_rms"], layers["estimation_rms"]
        finite = np.isfinite(noise + estimation)
        sums = [each.sum(where=finite, dtype=np.float64) for each in (noise, estimation)]
        totals += [*sums, finite.sum(), np.count_nonzero(flags & np.uint8(Flag.UNFAMILIAR))]
        progress("Reconstructing", part.stop, rows)
    return totals


def _write_flags(dataset: h5py.Dataset, first_row: int, flags: NDArray[np.uint8]) -> None:
    """Every wavelength has the same flags, so they are compressed once and the chunk is copied."""
    dataset[0, first_row : first_row + len(flags)] = flags
    dataset.flush()
    mask, chunk = dataset.id.read_direct_chunk((0, first_row, 0))
    for wavelength in range(1, len(dataset)):
        dataset.id.write_direct_chunk((wavelength, first_row, 0), chunk, mask)
