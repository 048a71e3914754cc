"""A saved step from a rig's bands to reflectance spectra."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from bandrig.analysis.colorimetry import Colorimeter, srgb_of
from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.native import create_hdf5, open_hdf5, plain_attributes
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.reflectance.estimators import Estimator, Kernel
from bandrig.analysis.reflectance.lighting import Lighting
from bandrig.analysis.reflectance.readings import BandNoise
from bandrig.analysis.reflectance.space import Space
from bandrig.analysis.reflectance.uncertainty import Landmarks
from bandrig.analysis.signature import Signature

TILE_PIXELS = 4096
"""Few enough that a tile's distances to the landmarks stay in the processor's cache."""
_PICTURE_PIXELS = 16_000
RESPONSE_TOLERANCE = 0.02
"""The share of a band's response that may lie elsewhere before it counts as another band."""


class Estimate(NamedTuple):
    """Spectra with their uncertainty, which is given as standard deviations of reflectance.

    Attributes:
        reflectance: (wavelength, ...).
        noise: (wavelength, ...), from the camera's noise. More frames, or a mean over pixels, reduce it.
        estimation: (wavelength, ...), from what the bands cannot see. No averaging reduces it.
        unfamiliar: (...), true where the pixel is unlike anything in the calibration.
    """

    reflectance: NDArray[np.float32]
    noise: NDArray[np.float32]
    estimation: NDArray[np.float32]
    unfamiliar: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Everything that turns one kind of cube into spectra.

    Attributes:
        signature: The kind of cube that it is for.
        wavelength_nm: The grid of the spectra.
        estimator: From readings to spectra.
        landmarks: The uncertainty, and what counts as familiar.
        noise: Stands in where a cube has no noise of its own.
        rms_percent: The mean cross-validated error.
        delta_e00: Likewise.
        weights: (band, wavelength), the rig's response on the grid, where its curves were known.
        lighting: The uneven light that was taken out of the chart, if any.
        frame: The rows and columns of the image that `lighting` belongs to.
        under_d65: `colour_matrix` for D65, kept because working it out takes longer than a small reconstruction.
    """

    signature: Signature
    wavelength_nm: NDArray[np.float64]
    estimator: Estimator
    landmarks: Landmarks
    noise: BandNoise
    rms_percent: float
    delta_e00: float
    weights: NDArray[np.float64] | None = None
    lighting: Lighting | None = None
    frame: NDArray[np.int64] | None = None
    under_d65: NDArray[np.float64] | None = None

    def colour_matrix(self, illuminant: str = "D65") -> NDArray[np.float64]:
        """The (6, wavelength) matrix that gives a spectrum's X, Y and Z as shares of the white's, then linear sRGB."""
        if illuminant == "D65" and self.under_d65 is not None:
            return self.under_d65
        meter = Colorimeter(self.wavelength_nm, illuminant)
        return np.vstack([meter.to_relative_xyz, meter.to_linear_srgb])

    def require_match(self, cube: Cube) -> None:
        """Refuse a cube with other bands or another quantity."""
        ours = self.signature
        unknown = cube.wavelength_nm is None and cube.names != ours.names
        if unknown and ours.wavelength_nm and len(cube.names) == len(ours.names):
            raise InputError(
                f"{cube.source} does not give its bands' wavelengths. If its bands are the calibration's, in that "
                f"order, give --wavelengths {','.join(f'{each:g}' for each in ours.wavelength_nm)}."
            )
        ours.require_match(cube, "the calibration")
        if self.weights is not None and cube.optics is not None:
            moved = np.abs(cube.optics.weights(self.wavelength_nm) - self.weights).sum(axis=1) / 2
            if moved.max() > RESPONSE_TOLERANCE:
                raise InputError(
                    f"The calibration is for other bands: in {cube.source}, the lamp, filters and sensor give "
                    f"{cube.names[moved.argmax()]!r} another response. Calibrate again with this rig."
                )

    def shares_lighting(self, cube: Cube) -> bool:
        """Whether the chart's uneven light is taken to be this cube's too.

        It is in a frame of the same size with no flat field. After a flat field, what is left belongs to the chart.
        """
        return self.frame is not None and cube.quantity != "reflectance" and tuple(self.frame) == cube.shape[1:]

    def apply(self, bands: ArrayLike, noise: ArrayLike | None = None, positions: ArrayLike | None = None) -> Estimate:
        """Spectra with their uncertainty, for one pixel or some thousands. Call `require_match` on their cube first.

        Args:
            bands: (band, ...) values of the cube.
            noise: Their standard deviations, as in `Cube.noise`. By default those met in calibration.
            positions: (..., 2) x and y of each pixel. Give them where `shares_lighting`, to correct the light.
        """
        planes, variance = self.prepare(bands, noise, positions)
        nearest, factor, unfamiliar = self.landmarks.locate(planes)
        noise_variance = sum(self.landmarks.sensitivity[nearest, band].T * each for band, each in enumerate(variance))
        layers = self.estimator.planes(planes), np.sqrt(noise_variance), self.landmarks.estimation[nearest].T * factor
        shape = np.shape(bands)[1:]
        reflectance, spread, estimation = (each.astype(np.float32).reshape(len(each), *shape) for each in layers)
        return Estimate(reflectance, spread, estimation, unfamiliar.reshape(shape))

    def prepare(
        self, bands: ArrayLike, noise: ArrayLike | None, positions: ArrayLike | None
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """The arguments of `apply` as (band, pixel) readings under even light, and their variances."""
        planes = self._planes(bands).astype(np.float32, copy=False)
        if not np.isfinite(planes).all():
            planes = np.where(np.isfinite(planes), planes, np.nan)
        variance = np.full_like(planes, np.nan) if noise is None else np.square(self._planes(noise), dtype=np.float32)
        # One frame gives a cube no measure of its own noise.
        if (unknown := np.isnan(variance)).any():
            variance = np.where(unknown, self.noise.variance(planes.T).T, variance)
        if self.lighting is not None and positions is not None:
            light = self.lighting.light(np.reshape(positions, (-1, 2)))
            planes = np.ascontiguousarray(self.lighting.correct(planes.T, light).T, np.float32)
            variance = (variance / np.square(light.T)).astype(np.float32)
        return planes, variance

    def srgb(self, bands: ArrayLike, illuminant: str = "D65") -> NDArray[np.uint8]:
        """The (..., 3) picture of (band, ...) values, with no spectra kept and no correction of the light."""
        planes, to_srgb = self._planes(bands), self.colour_matrix(illuminant)[3:]
        folded = self.estimator.followed_by(to_srgb)
        if folded.kernel is None:
            return srgb_of(planes, folded.matrix, folded.offset).reshape(*np.shape(bands)[1:], 3)

        def shown(part: NDArray[Any]) -> NDArray[np.uint8]:
            return srgb_of(folded.planes(part.astype(np.float32, copy=False)), np.eye(3))

        parts = np.array_split(planes, 1 + planes.shape[1] // _PICTURE_PIXELS, axis=1)
        picture = np.vstack(list(in_order(shown, parts, folded.kernel.centres.shape[1] * planes.shape[1])))
        return picture.reshape(*np.shape(bands)[1:], 3)

    def _planes(self, bands: ArrayLike) -> NDArray[Any]:
        values, count = np.asarray(bands), len(self.signature.names)
        if values.shape[:1] != (count,):
            raise InputError(f"The calibration needs {count} bands on the first axis, but the shape is {values.shape}.")
        return values.reshape(count, -1)

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the calibration file."""
        with new_file(path, force) as staged, create_hdf5(staged, "calibration") as file:
            _write(file, self)


_PARTS = {
    "estimator": Estimator,
    "kernel": Kernel,
    "space": Space,
    "landmarks": Landmarks,
    "noise": BandNoise,
    "lighting": Lighting,
}


def _write(group: h5py.Group, part: Any) -> None:
    """Arrays become datasets, numbers and text attributes, and parts groups, each under its field's name."""
    for field in dataclasses.fields(part):
        value = getattr(part, field.name)
        if isinstance(value, np.ndarray):
            group[field.name] = value
        elif dataclasses.is_dataclass(value):
            _write(group.create_group(field.name), value)
        elif value is not None:
            group.attrs[field.name] = value.model_dump_json() if isinstance(value, Signature) else value


def _read(group: h5py.Group) -> dict[str, Any]:
    members = {key: _PARTS[key](**_read(node)) if key in _PARTS else node[()] for key, node in group.items()}
    return plain_attributes(group) | members


def load_calibration(path: PathLike) -> Calibration:
    """Read a calibration file."""
    with open_hdf5(Path(path), "calibration") as file:
        try:
            fields = {key: value for key, value in _read(file).items() if key not in ("format_version", "kind")}
            fields["signature"] = Signature.model_validate_json(fields["signature"])
            calibration = Calibration(**fields)
            # Arrays that do not fit one another fail here, and not in the middle of a cube.
            if calibration.apply(calibration.landmarks.limits[1]).reflectance.shape != calibration.wavelength_nm.shape:
                raise ValueError("its matrix does not fit its wavelengths")
        except (KeyError, IndexError, TypeError, ValueError, ValidationError) as error:
            raise InputError(f"{path} is a damaged calibration ({error}). Make it again.") from error
    return calibration
