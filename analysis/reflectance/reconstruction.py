"""A cube of spectra, with colour and uncertainty, from a cube of bands."""

import logging
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

import h5py
import numpy as np
from numpy.typing import NDArray
from PIL import ImageCms

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.checksums import Sums, row_checksums, seal
from bandrig.analysis.formats.cubes import CubeLike, usable_cube
from bandrig.analysis.formats.keepsakes import give_checksum
from bandrig.analysis.formats.native import create_hdf5, write_description
from bandrig.analysis.formats.output import PathLike, check_output, new_file, refuse_replacing
from bandrig.analysis.formats.png import image_png
from bandrig.analysis.progress import Progress, silent
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.reflectance.calibration import Calibration, load_calibration
from bandrig.analysis.reflectance.denoising import USUAL_FACTOR, shown_noise
from bandrig.analysis.reflectance.scene import sampled_rows
from bandrig.analysis.reflectance.strips import Strip, Stripper, Tally
from bandrig.analysis.series.threads import one_blas_thread
from bandrig.analysis.spectral.colorimetry import delta_e00, lab_of, spans_visible

log = logging.getLogger(__name__)

Denoise = Literal["auto", "on", "off"]

NOTABLE_SHARE = 0.01
NOISY_DELTA_E00 = 0.4
"""Noise that moves colours by this much dominates their error, since a calibration leaves about as much."""
NOISY_RATIO = 0.5
"""Likewise for spectra, as a share of the estimation error."""
_JUDGED_ROWS, _JUDGED_PIXELS = 16, 2048


@dataclass(frozen=True)
class Reconstruction:
    """What `reconstruct` wrote.

    Attributes:
        path: The cube of spectra.
        picture: The sRGB picture, or None where the spectra do not span the visible.
        wavelength_nm: The grid of the estimated spectra.
        illuminant: That of the Lab values and the picture.
        noise_percent: The mean over unflagged pixels of the RMS error expected from noise. NaN where there are none.
        estimation_percent: Likewise from what the bands cannot see.
        unfamiliar_share: The share of pixels that are unlike anything in the calibration, and sound otherwise.
        lighting_corrected: Whether the chart's uneven light was taken out of this cube.
        missing_share: The share that has no value in some band.
        clipped_share: The share that is clipped in some band.
        flagged_share: The share that has any flag, those three included.
        flare_percent: The flare that was taken out, in percent of a white and as a mean over the bands.
        denoised: Whether pixels were averaged with their like neighbours.
        carried_bands: The names of the bands outside the estimated range that were copied as they are.
        provenance: The cube's past, with the calibration's.
        warnings: What the user was told on the way.
    """

    path: Path
    picture: Path | None
    wavelength_nm: NDArray[np.float64]
    illuminant: str
    noise_percent: float
    estimation_percent: float
    unfamiliar_share: float
    lighting_corrected: bool
    missing_share: float
    clipped_share: float
    flagged_share: float
    flare_percent: float
    denoised: bool
    carried_bands: tuple[str, ...]
    provenance: Provenance
    warnings: tuple[str, ...]


@one_blas_thread()
def reconstruct(
    cube: CubeLike,
    calibration: Calibration | PathLike,
    output: PathLike,
    *,
    illuminant: str = "D65",
    same_light: bool | None = None,
    denoise: Denoise = "auto",
    intervals: bool = False,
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
        denoise: Whether to average each pixel with its like neighbours. By default where noise dominates the colour.
        intervals: Also write the 95% interval at each wavelength, which doubles the file.
    """
    path = Path(output)
    if path.suffix != ".h5":
        raise InputError(f"{path} must end in .h5. `bandrig convert` turns that into other formats.")
    if denoise not in get_args(Denoise):
        raise InputError(f"Denoising cannot be {denoise!r}. {suggest(str(denoise), get_args(Denoise))}")
    refuse_replacing(path, [cube.source if isinstance(cube, Cube) else cube, calibration])
    stored = calibration if isinstance(calibration, Calibration) else load_calibration(calibration)
    grid, sums = stored.wavelength_nm, dict[str, Sums]()
    to_colour = stored.colour_matrix(illuminant).astype(np.float32) if spans_visible(grid) else None
    picture = check_output(path.with_suffix(".png"), force) if to_colour is not None else None
    with usable_cube(cube, len(stored.signature.names)) as source, new_file(path, force) as staged:
        adapted, noise_scale = _for_denoising(stored.adapted_to(source, same_light), source, denoise)
        provenance = source.provenance.derive("reconstruct", calibration=adapted.provenance)
        warnings = [line for line in provenance.findings if line not in source.provenance.findings]
        warnings += _of_corrections(stored, adapted, source, same_light)
        strips = Stripper(source, adapted, to_colour, noise_scale, intervals)
        with create_hdf5(staged, "cube") as file:
            tally, srgb = _write_layers(file, strips, sums, progress)
            pixels = source.shape[1] * source.shape[2]
            if tally.missing == pixels:
                raise InputError(f"No pixel of {source.source} has a value in every band, so there are no spectra.")
            file.attrs.update(illuminant=illuminant, estimator=adapted.estimator.name, denoised=int(bool(noise_scale)))
            described = Cube(file["cube"], strips.wavelength_nm, quantity="spectral_reflectance", provenance=provenance)
            write_description(file, replace(described, pixel_size_um=source.pixel_size_um, height_um=source.height_um))
            # A checksum for each run along its last axis would be larger than the picture, so it has one in all.
            seal(file, sums, skip=["srgb"])
        if srgb is not None:
            _write_picture(staged.with_suffix(".png"), srgb)
    warnings += _of_pixels(tally, pixels)
    logged = adapted.provenance.findings[len(stored.provenance.findings) :]
    for warning in (each for each in warnings if not each.endswith(logged)):
        log.warning("%s", warning)
    noise, estimation = 100 * np.array([tally.noise, tally.estimation]) / (tally.sound or np.nan)
    return Reconstruction(
        path,
        picture,
        grid,
        illuminant,
        float(noise),
        float(estimation),
        tally.unfamiliar / pixels,
        adapted.lighting is not None,
        tally.missing / pixels,
        tally.clipped / pixels,
        1 - tally.sound / pixels,
        100 * float(np.mean(adapted.flare.share * adapted.flare.scene)) if adapted.flare else 0.0,
        noise_scale is not None,
        tuple(source.names[band] for band in strips.carried),
        provenance,
        tuple(warnings),
    )


def _for_denoising(calibration: Calibration, cube: Cube, denoise: Denoise) -> tuple[Calibration, float | None]:
    """The calibration for the noise that will be left, and the scale for `denoised`, or None where it is not to run."""
    if denoise == "off" or (denoise == "auto" and calibration.landmarks is not None):
        return calibration, None
    rows = sampled_rows(cube.data, _JUDGED_ROWS)
    planes = calibration.planes_of(rows)
    noise = None if cube.noise is None else calibration.planes_of(sampled_rows(cube.noise, _JUDGED_ROWS))
    variance, shape = calibration.variance_of(planes, noise), (len(planes), *rows.shape[1:])
    scale, some = shown_noise(planes.reshape(shape), variance.reshape(shape)), 1 + planes.shape[1] // _JUDGED_PIXELS
    if not scale or (denoise == "auto" and not _is_noisy(calibration, planes[:, ::some], scale * variance[:, ::some])):
        return calibration, None
    return replace(calibration.for_noise(calibration.noise.times(USUAL_FACTOR)), noise=calibration.noise), scale


def _is_noisy(calibration: Calibration, planes: NDArray[np.float32], variance: NDArray[np.float32]) -> bool:
    """Whether noise dominates the colour or the spectrum of most of these (band, pixel) readings."""
    shaken = np.random.default_rng(0).normal(planes, np.sqrt(variance)).astype(np.float32)
    found, again = (
        calibration.estimate(*calibration.corrected(each, variance, None), False) for each in (planes, shaken)
    )
    noisy = found.noise > NOISY_RATIO * found.estimation
    if spans_visible(calibration.wavelength_nm):
        first, second = (lab_of(calibration.colour_matrix()[:3] @ each.reflectance).T for each in (found, again))
        noisy |= delta_e00(first, second) > NOISY_DELTA_E00
    return bool(noisy.sum() > np.isfinite(found.noise).sum() / 2)


def _of_corrections(stored: Calibration, adapted: Calibration, cube: Cube, same_light: bool | None) -> list[str]:
    warnings = []
    if same_light is None and adapted.lighting:
        log.info("The uneven light found on the chart is taken out. If the lamp has moved, give --light even.")
    elif same_light is None and stored.lighting:
        warnings.append(
            f"The chart was unevenly lit, but {cube.source} is taken to be evenly lit. If it lay in the chart's place "
            "under the same light, give --light chart."
        )
    if stored.obliquity and not adapted.obliquity:
        warnings.append(
            f"The bands move by up to {stored.obliquity.share:.1%} of their wavelength across the chart's frame. "
            f"{cube.source} has another size, so that is not corrected. Reconstruct before cropping or stitching."
        )
    return warnings


def _of_pixels(tally: Tally, pixels: int) -> list[str]:
    groups = (
        (tally.missing, 0, "have no value in some band. Their spectra are NaN."),
        (tally.clipped, NOTABLE_SHARE / 10, "are clipped in some band. They are flagged, and their spectra are wrong."),
        (tally.otherwise_flagged, 5 * NOTABLE_SHARE, "were flagged in the cube, and stay so. See `bandrig info`."),
        (
            tally.unfamiliar,
            NOTABLE_SHARE,
            "are unlike anything in the calibration. They are flagged, and their spectra may be far off. Calibrate "
            "with a --library of materials like the object's.",
        ),
    )
    return [
        f"{count:,.0f} of the {pixels:,} pixels ({count / pixels:.1%}) {what}"
        for count, least, what in groups
        if count > least * pixels
    ]


def _write_layers(
    file: h5py.File, strips: Stripper, sums: dict[str, Sums], progress: Progress
) -> tuple[Tally, NDArray[np.uint8] | None]:
    """Fill the datasets and their checksums. Returns the count of the pixels, and the picture."""
    (_, rows, columns), totals = strips.cube.shape, np.zeros(len(Tally._fields))
    srgb = None if strips.to_colour is None else np.empty((rows, columns, 3), np.uint8)
    datasets: dict[str, h5py.Dataset] = {}
    for strip in strips:
        for name, values in strip.layers.items():
            if name not in sums:
                sums[name] = np.empty((*values.shape[:-2], rows), np.uint32)
                datasets[name] = file.create_dataset(name, (*sums[name].shape, columns), values.dtype)
            datasets[name][..., strip.rows, :], sums[name][..., strip.rows] = values, strip.sums[name]
        if "flags" not in sums:
            # Strips with no flags are never written, and so take no space.
            packing = {"chunks": (1, *strip.flags.shape), "compression": "gzip", "compression_opts": 1}
            datasets["flags"] = file.create_dataset("flags", file["cube"].shape, np.uint8, **packing)
            sums["flags"] = np.full(sums["cube"].shape, row_checksums(np.zeros(columns, np.uint8)))
        _write_flags(datasets["flags"], sums["flags"], strips, strip)
        totals += strip.tally
        if srgb is not None and strip.srgb is not None:
            srgb[strip.rows] = strip.srgb
        progress("Reconstructing", strip.rows.stop, rows)
    if srgb is not None:
        give_checksum(file.create_dataset("srgb", data=srgb))
    return Tally(*totals.tolist()), srgb


def _write_flags(dataset: h5py.Dataset, sums: Sums, strips: Stripper, strip: Strip) -> None:
    """Every estimated wavelength has the same flags, so they are compressed once and the chunk is copied."""
    for place, flags in zip(strips.carried_at, strip.carried_flags, strict=True):
        if flags.any():
            dataset[place, strip.rows], sums[place, strip.rows] = flags, row_checksums(flags)
    if strip.flags.any():
        first, *others = range(len(dataset))[strips.estimated]
        dataset[first, strip.rows], sums[strips.estimated, strip.rows] = strip.flags, row_checksums(strip.flags)
        dataset.flush()
        mask, chunk = dataset.id.read_direct_chunk((first, strip.rows.start, 0))
        for place in others:
            dataset.id.write_direct_chunk((place, strip.rows.start, 0), chunk, mask)


def _write_picture(path: Path, srgb: NDArray[Any]) -> None:
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    path.write_bytes(image_png(srgb, {b"iCCP": b"sRGB\0\0" + zlib.compress(profile)}))
