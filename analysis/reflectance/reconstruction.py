"""A cube of spectra, with colour and uncertainty, from a cube of bands."""

import logging
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from bandrig.analysis.colorimetry import Colorimeter, lab_of, spans_visible, srgb_of
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.flags import Flag
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.native import create_hdf5, write_description
from bandrig.analysis.formats.output import PathLike, check_output, new_file
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.reflectance.calibration import TILE_PIXELS, Calibration, load_calibration

log = logging.getLogger(__name__)

NOTABLE_UNFAMILIAR_SHARE = 0.01
_STRIP_PIXELS = 1 << 17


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
    calibration = calibration if isinstance(calibration, Calibration) else load_calibration(calibration)
    grid = calibration.wavelength_nm
    meter = Colorimeter(grid, illuminant) if spans_visible(grid) else None
    picture = check_output(path.with_suffix(".png"), force) if meter else None
    with usable_cube(cube) as source, new_file(path, force) as staged, create_hdf5(staged, "cube") as file:
        calibration.require_match(source)
        corrected = _corrects_light(calibration, source, same_light)
        totals = _write_layers(file, source, calibration, meter, corrected, progress)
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


def _write_layers(
    file: h5py.File,
    cube: Cube,
    calibration: Calibration,
    meter: Colorimeter | None,
    corrected: bool,
    progress: Progress,
) -> NDArray[np.float64]:
    """Fill the datasets. Returns the sums of both uncertainties, the pixels in those sums, and the unfamiliar ones."""
    (bands, rows, columns), wavelengths = cube.shape, calibration.wavelength_nm.size
    strips = list(cube.row_tiles(_STRIP_PIXELS * bands))
    file.create_dataset("cube", (wavelengths, rows, columns), np.float32)
    # Strips with no flags are never written, and so take no space.
    file.create_dataset(
        "flags",
        file["cube"].shape,
        np.uint8,
        chunks=(1, strips[0].stop, columns),
        compression="gzip",
        compression_opts=1,
    )
    for name in ("noise_rms", "estimation_rms"):
        file.create_dataset(name, (rows, columns), np.float32)
    if meter:
        file.create_dataset("lab", (3, rows, columns), np.float32)
        file.create_dataset("srgb", (rows, columns, 3), np.uint8)
    totals = np.zeros(4)
    for strip in strips:
        positions = np.stack(np.meshgrid(np.arange(columns), np.arange(rows)[strip]), -1) if corrected else None
        noise = None if cube.noise is None else cube.noise[:, strip]
        planes, variance = calibration.prepare(cube.data[:, strip], noise, positions)
        spectra, uncertainty, unfamiliar = _estimate_strip(calibration, planes, variance)
        spectra = spectra.reshape(wavelengths, -1, columns)
        file["cube"][:, strip] = spectra
        file["noise_rms"][strip], file["estimation_rms"][strip] = uncertainty.reshape(2, -1, columns)
        flags = _inherited_flags(cube, strip, planes) | (unfamiliar * np.uint8(Flag.UNFAMILIAR))
        if flags.any():
            _write_flags(file["flags"], strip.start, flags.reshape(-1, columns))
        if meter:
            xyz, rgb = np.split(np.tensordot(_colour_matrix(meter), spectra, 1), 2)
            file["lab"][:, strip], file["srgb"][strip] = lab_of(xyz), srgb_of(rgb, np.eye(3))
        finite = np.isfinite(uncertainty).all(axis=0)
        totals += [*uncertainty.sum(axis=1, where=finite, dtype=np.float64), finite.sum(), unfamiliar.sum()]
        progress("Reconstructing", strip.stop, rows)
    return totals


def _colour_matrix(meter: Colorimeter) -> NDArray[np.float32]:
    return np.vstack([meter.to_relative_xyz, meter.to_linear_srgb]).astype(np.float32)


def _estimate_strip(
    calibration: Calibration, planes: NDArray[np.float32], variance: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32], NDArray[np.bool_]]:
    """As `Calibration.apply`, but with each uncertainty as its RMS over wavelength, which costs far less."""
    landmarks, pixels = calibration.landmarks, planes.shape[1]
    sensitivity = landmarks.sensitivity.mean(axis=2).T.astype(np.float32)
    estimation = np.sqrt(np.square(landmarks.estimation).mean(axis=1))
    spectra = np.empty((calibration.wavelength_nm.size, pixels), np.float32)
    uncertainty, unfamiliar = np.empty((2, pixels), np.float32), np.empty(pixels, bool)
    for start in range(0, pixels, TILE_PIXELS):
        tile = slice(start, start + TILE_PIXELS)
        spectra[:, tile] = calibration.estimator.planes(planes[:, tile])
        nearest, factor, unfamiliar[tile] = landmarks.locate(planes[:, tile])
        uncertainty[0, tile] = np.sqrt((sensitivity.take(nearest, axis=1) * variance[:, tile]).sum(axis=0))
        uncertainty[1, tile] = estimation[nearest] * factor
    return spectra, uncertainty, unfamiliar


def _inherited_flags(cube: Cube, strip: slice, planes: NDArray[np.float32]) -> NDArray[np.uint8]:
    """(pixel,), the flags of all bands together, since every band goes into every wavelength."""
    if cube.flags is None:
        return np.zeros(planes.shape[1], np.uint8)
    return np.asarray(np.bitwise_or.reduce(np.asarray(cube.flags[:, strip], np.uint8), axis=0).ravel())


def _write_flags(dataset: h5py.Dataset, first_row: int, flags: NDArray[np.uint8]) -> None:
    """Every wavelength has the same flags, so they are compressed once and the chunk is copied."""
    dataset[0, first_row : first_row + len(flags)] = flags
    dataset.flush()
    mask, chunk = dataset.id.read_direct_chunk((0, first_row, 0))
    for wavelength in range(1, len(dataset)):
        dataset.id.write_direct_chunk((wavelength, first_row, 0), chunk, mask)
