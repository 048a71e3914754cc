"""The layers of a reconstruction, worked out for a few rows at a time."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.colorimetry import lab_of, srgb_of
from bandrig.analysis.cube import Cube
from bandrig.analysis.flags import Flag
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.reflectance.calibration import TILE_PIXELS, Calibration

_STRIP_PIXELS, _STRIP_VALUES = 1 << 16, 1 << 20


class Strip(NamedTuple):
    """Some rows of each layer, by dataset name, and their (row, column) flags."""

    rows: slice
    layers: dict[str, NDArray[Any]]
    flags: NDArray[np.uint8]


def strips_of(cube: Cube, calibration: Calibration, to_colour: NDArray[Any] | None, corrected: bool) -> Iterator[Strip]:
    """Every strip of the cube, from the top. All but the last have the same height."""
    bands, rows, columns = cube.shape
    read = (
        (
            part,
            *(None if layer is None else np.asarray(layer[:, part]) for layer in (cube.data, cube.noise, cube.flags)),
        )
        for part in cube.row_tiles(min(_STRIP_PIXELS * bands, _STRIP_VALUES))
    )
    values = calibration.wavelength_nm.size * rows * columns
    return in_order(partial(_strip, calibration, to_colour, corrected), read, values)


def _strip(calibration: Calibration, to_colour: NDArray[Any] | None, corrected: bool, read: tuple[Any, ...]) -> Strip:
    rows, data, noise, band_flags = read
    shape = data.shape[1:]
    positions = np.stack(np.meshgrid(np.arange(shape[1]), np.arange(rows.start, rows.stop)), -1) if corrected else None
    spectra, uncertainty, unfamiliar = _estimate(calibration, *calibration.prepare(data, noise, positions))
    layers = {"cube": spectra, "noise_rms": uncertainty[0], "estimation_rms": uncertainty[1]}
    layers = {name: values.reshape(*values.shape[:-1], *shape) for name, values in layers.items()}
    if to_colour is not None:
        xyz, rgb = (to_colour @ spectra).reshape(2, 3, *shape)
        layers |= {"lab": lab_of(xyz), "srgb": srgb_of(rgb, np.eye(3))}
    flags = unfamiliar.reshape(shape) * np.uint8(Flag.UNFAMILIAR)
    if band_flags is not None:
        # Every band goes into every wavelength, and so do its flags.
        flags |= np.bitwise_or.reduce(band_flags.astype(np.uint8, copy=False), axis=0)
    return Strip(rows, layers, flags)


def _estimate(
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
