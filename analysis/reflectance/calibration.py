"""A saved step from a rig's bands to reflectance spectra."""

import dataclasses
import json
import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.formats.checksums import GROUP as CHECKSUMS
from bandrig.analysis.formats.hdf5_guards import members
from bandrig.analysis.formats.native import open_hdf5, plain_attributes, read_provenance, sealed_hdf5
from bandrig.analysis.formats.output import PathLike, new_file
from bandrig.analysis.multivariate.tiles import in_order
from bandrig.analysis.provenance import Provenance
from bandrig.analysis.reflectance.estimators import Estimator, Kernel
from bandrig.analysis.reflectance.library import STEP_NM
from bandrig.analysis.reflectance.lighting import ChartLighting
from bandrig.analysis.reflectance.mixture import TILE_PIXELS as TILE_PIXELS
from bandrig.analysis.reflectance.mixture import Doubt, Mixture
from bandrig.analysis.reflectance.readings import BandNoise
from bandrig.analysis.reflectance.scene import Flare, Obliquity, finite_mean, sampled_rows
from bandrig.analysis.reflectance.space import Space
from bandrig.analysis.reflectance.uncertainty import Landmarks
from bandrig.analysis.signature import Signature
from bandrig.analysis.spectral.colorimetry import Colorimeter, srgb_of

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
INTERVAL_SIGMAS = 1.96
RESPONSE_TOLERANCE = 0.02
"""The share of a band's response that may lie elsewhere before it counts as another band."""
_PICTURE_PIXELS = 16_000

Plane = NDArray[np.float32]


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

    @property
    def interval(self) -> NDArray[np.float32]:
        """(wavelength, ...). The true reflectance lies within this of the estimate for about 95% of the values."""
        return np.asarray(INTERVAL_SIGMAS * np.sqrt(np.square(self.noise) + np.square(self.estimation)))


@dataclass(frozen=True, eq=False)
class Calibration:
    """Everything that turns one kind of cube into spectra.

    Attributes:
        signature: The kind of cube that it is for.
        wavelength_nm: The grid of the spectra.
        estimator: From readings to spectra.
        landmarks: The uncertainty, and what counts as familiar. None for a mixture, which has its own.
        noise: Stands in where a cube has no noise of its own.
        rms_percent: The mean cross-validated error.
        delta_e00: Likewise.
        weights: (band, wavelength), the rig's response on the grid, where its curves were known.
        lighting: The uneven light that was taken out of the chart, if any.
        frame: The rows and columns of the image that `lighting` belongs to.
        under_d65: `colour_matrix` for D65, kept because working it out takes longer than a small reconstruction.
        bands: The indices of the cube's bands that are used, or None for all. All else here speaks of those alone.
        flare: With the chart's scene, until the calibration is `adapted_to` another.
        obliquity: The correction of each pixel for its distance from the axis, if any.
        by_noise: The mixture again, for cubes with less noise and with more.
        provenance: That of the chart.
    """

    signature: Signature
    wavelength_nm: NDArray[np.float64]
    estimator: Estimator | Mixture
    landmarks: Landmarks | None
    noise: BandNoise
    rms_percent: float
    delta_e00: float
    weights: NDArray[np.float64] | None = None
    lighting: ChartLighting | None = None
    frame: NDArray[np.int64] | None = None
    under_d65: NDArray[np.float64] | None = None
    bands: NDArray[np.intp] | None = None
    flare: Flare | None = None
    obliquity: Obliquity | None = None
    by_noise: tuple[Mixture, ...] = ()
    provenance: Provenance = field(default_factory=Provenance)

    def __repr__(self) -> str:
        grid, bands = self.wavelength_nm, ", ".join(np.array(self.signature.names)[self.used])
        return f"<Calibration from {bands} to {grid[0]:g}-{grid[-1]:g} nm: {self.estimator.label}>"

    @property
    def used(self) -> NDArray[np.intp] | slice:
        """Picks the bands that are used from all of a cube's."""
        return slice(None) if self.bands is None else self.bands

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
        used = np.arange(cube.shape[0])[self.used]
        if self.weights is not None and cube.optics is not None:
            moved = np.abs(cube.optics.weights(self.wavelength_nm)[used] - self.weights).sum(axis=1) / 2
            if moved.max() > RESPONSE_TOLERANCE:
                raise InputError(
                    f"The calibration is for other bands: in {cube.source}, the lamp, filters and sensor give "
                    f"{cube.names[used[moved.argmax()]]!r} another response. Calibrate again with this rig."
                )

    def shares_lighting(self, cube: Cube) -> bool:
        """Whether the chart's uneven light is taken to be this cube's too.

        It is in a frame of the same size with no flat field. After a flat field, what is left belongs to the chart.
        """
        return self.frame is not None and cube.quantity != "reflectance" and tuple(self.frame) == cube.shape[1:]

    def adapted_to(self, cube: Cube, same_light: bool | None = None) -> "Calibration":
        """This calibration for the flare, the light, the frame and the noise of one cube, which must match it.

        If the cube is not one whole frame, the doubt about its flare is logged, and kept in the `provenance`.

        Args:
            same_light: Whether the chart's uneven light fell on this cube too. By default `shares_lighting`.
        """
        self.require_match(cube)
        frame, adapted = np.array(cube.shape[1:]), self
        if self.lighting is not None and same_light and not np.array_equal(np.asarray(self.frame), frame):
            raise InputError(
                f"{cube.source} is not the size of the chart's cube, so the chart's light cannot be laid on it."
            )
        if not (self.shares_lighting(cube) if same_light is None else same_light):
            adapted = replace(adapted, lighting=None, frame=None)
        if self.obliquity is not None:
            fits = self.obliquity.frame is None or np.array_equal(self.obliquity.frame, frame)
            adapted = replace(adapted, obliquity=replace(self.obliquity, frame=frame) if fits else None)
        rows = sampled_rows(cube.data)[self.used]
        if cube.provenance.unveiled and not self.provenance.unveiled:
            # The lens's veil was measured after the chart, and the capture has taken it out already.
            adapted = replace(adapted, flare=None)
        elif self.flare is not None:
            adapted = replace(adapted, flare=replace(self.flare, scene=finite_mean(rows)))
            if doubt := self.flare.doubt(cube):
                log.warning("%s", doubt)
                adapted = replace(adapted, provenance=self.provenance.warned(doubt))
        if cube.noise is not None:
            variance, usual = np.square(sampled_rows(cube.noise)[self.used]), self.noise.variance(rows.T).T
            ratios = finite_mean(variance + 0 * usual) / np.maximum(finite_mean(usual + 0 * variance), 1e-30)
            ratios = np.where(np.isfinite(variance + usual).any(axis=(1, 2)), ratios, 1)
            adapted = adapted.for_noise(BandNoise(self.noise.coefficients * ratios))
        return adapted

    def for_noise(self, noise: BandNoise) -> "Calibration":
        """With this as its noise, and with the mixture that suits that best."""
        if not isinstance(own := self.estimator, Mixture):
            return replace(self, noise=noise)
        level = noise.level(own.gain, own.black)
        best, *others = sorted([own, *self.by_noise], key=lambda each: abs(np.log(each.noise_level / level)))
        return replace(self, noise=noise, estimator=best, by_noise=tuple(others))

    def apply(self, bands: ArrayLike, noise: ArrayLike | None = None, positions: ArrayLike | None = None) -> Estimate:
        """Spectra with their uncertainty, for one pixel or some thousands. Call `adapted_to` on their cube first.

        Args:
            bands: (band, ...) values of the cube.
            noise: Their standard deviations, as in `Cube.noise`. By default those met in calibration.
            positions: (..., 2) x and y of each pixel, to correct for uneven light and for the angle off the axis.
        """
        planes, shape = self.planes_of(bands), np.shape(bands)[1:]
        variance = self.variance_of(planes, None if noise is None else self.planes_of(noise))
        found = self.estimate(*self.corrected(planes, variance, positions), by_wavelength=True)
        reflectance, spread, estimation = (each.reshape(len(each), *shape) for each in found[:3])
        return Estimate(reflectance, spread, estimation, found.unfamiliar.reshape(shape))

    def planes_of(self, bands: ArrayLike) -> Plane:
        """The (band, pixel) values of the bands that are used, from (band, ...) values of all. Infinity is NaN."""
        planes = self._flat(bands).astype(np.float32, copy=False)
        return planes if np.isfinite(planes).all() else np.where(np.isfinite(planes), planes, np.float32(np.nan))

    def variance_of(self, planes: Plane, noise: Plane | None) -> Plane:
        """The variance of these `planes_of` a cube, from those of its noise."""
        if noise is None:
            return self.noise.variance(planes.T).T
        # One frame gives a cube no measure of its own noise.
        unknown, variance = np.isnan(noise), np.square(noise)
        return np.where(unknown, self.noise.variance(planes.T).T, variance) if unknown.any() else variance

    def corrected(self, planes: Plane, variance: Plane, positions: ArrayLike | None) -> tuple[Plane, Plane]:
        """(band, pixel) readings and their variances, without flare, on the axis and under even light."""
        readings = planes.T if self.flare is None else self.flare.removed(planes.T)
        if positions is not None:
            places = np.reshape(positions, (-1, 2))
            readings = readings if self.obliquity is None else self.obliquity.removed(readings, places)
            if self.lighting is not None:
                light = self.lighting.light(places)
                readings = self.lighting.correct(readings, light)
                variance = np.asarray(variance / np.square(light.T), np.float32)
        return np.ascontiguousarray(readings.T, np.float32), variance

    def estimate(self, planes: Plane, variance: Plane, by_wavelength: bool, out: Plane | None = None) -> Estimate:
        """From `corrected` readings. Unless `by_wavelength`, each uncertainty is one RMS a pixel, which costs less."""
        shape = self.wavelength_nm.size, planes.shape[1]
        spectra, unfamiliar = np.empty(shape, np.float32) if out is None else out, np.empty(shape[1], bool)
        noise, estimation = np.empty((2, *shape[0 if by_wavelength else 1 :]), np.float32)
        with np.errstate(invalid="ignore", over="ignore"):
            for start in range(0, shape[1], TILE_PIXELS):
                tile = np.s_[..., start : start + TILE_PIXELS]
                if isinstance(self.estimator, Mixture):
                    found = self.estimator.judge(planes[tile], variance[tile], spectra[tile], by_wavelength)
                else:
                    assert self.landmarks is not None
                    spectra[tile] = self.estimator.planes(planes[tile])
                    found = self.landmarks.judge(planes[tile], variance[tile], by_wavelength)
                noise[tile], estimation[tile], unfamiliar[tile] = found
        return Estimate(spectra, noise, estimation, unfamiliar)

    def srgb(self, bands: ArrayLike, illuminant: str = "D65") -> NDArray[np.uint8]:
        """The (..., 3) picture of (band, ...) values, with no spectra kept and no correction for the place."""
        planes, to_srgb = self._flat(bands), self.colour_matrix(illuminant)[3:]
        if isinstance(self.estimator, Estimator) and self.estimator.kernel is None and self.flare is None:
            matrix, offset = to_srgb @ self.estimator.matrix, to_srgb @ self.estimator.offset
            return srgb_of(planes, matrix, offset).reshape(*np.shape(bands)[1:], 3)

        def shown(part: NDArray[Any]) -> NDArray[np.uint8]:
            part = part.astype(np.float32, copy=False)
            with np.errstate(invalid="ignore", over="ignore"):
                return srgb_of(self.estimator.planes(self.flare.removed(part.T).T if self.flare else part), to_srgb)

        parts = np.array_split(planes, 1 + planes.shape[1] // _PICTURE_PIXELS, axis=1)
        picture = np.vstack(list(in_order(shown, parts, self.wavelength_nm.size * planes.shape[1])))
        return picture.reshape(*np.shape(bands)[1:], 3)

    def _flat(self, bands: ArrayLike) -> NDArray[Any]:
        values, count = np.asarray(bands), len(self.signature.names)
        if values.shape[:1] != (count,):
            raise InputError(f"The calibration needs {count} bands on the first axis, but the shape is {values.shape}.")
        return values.reshape(count, -1)[self.used]

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the calibration file."""
        with (
            new_file(path, force) as staged,
            sealed_hdf5(staged, "calibration", self.provenance, FORMAT_VERSION) as file,
        ):
            _write(file, self)


_PARTS = {
    "estimator": Estimator,
    "kernel": Kernel,
    "space": Space,
    "landmarks": Landmarks,
    "noise": BandNoise,
    "lighting": ChartLighting,
    "doubt": Doubt,
    "flare": Flare,
    "obliquity": Obliquity,
}


def _write(group: h5py.Group, part: Any) -> None:
    """Arrays become datasets, numbers and text attributes, and parts groups, each under its field's name.

    A tuple of parts is one group, each of whose values has a row for each. Few datasets are quicker to verify.
    """
    several = isinstance(part, tuple)
    for name in (each.name for each in dataclasses.fields(part[0] if several else part) if each.name != "provenance"):
        value: Any = tuple(getattr(each, name) for each in part) if several else getattr(part, name)
        first = next(iter(value), None) if isinstance(value, tuple) else value
        if isinstance(first, np.ndarray):
            group[name] = value
        elif isinstance(value, Signature):
            group.attrs[name] = json.dumps(value.to_dict())
        elif dataclasses.is_dataclass(first):
            _write(group.create_group(name), value)
        elif first is not None:
            group.attrs[name] = value


def _read(group: h5py.Group, row: Any = ()) -> dict[str, Any]:
    def member(key: str, node: Any) -> Any:
        if key == "by_noise":
            return tuple(Mixture(**_read(node, each)) for each in range(len(node["gain"])))
        if key in _PARTS:
            return (Mixture if "experts" in node else _PARTS[key])(**_read(node, row))
        return node[row]

    attributes = {key: value if row == () else value[row] for key, value in plain_attributes(group).items()}
    return attributes | {key: member(key, node) for key, node in members(group) if key != CHECKSUMS}


def _require_sound(calibration: Calibration) -> None:
    """A file of version 1 has no checksums. What damage can be seen fails here, and not in the middle of a cube."""
    if not (np.diff(calibration.wavelength_nm) == STEP_NM).all():
        raise ValueError("its wavelengths are uneven")
    white, size = np.ones(len(calibration.signature.names)), calibration.wavelength_nm.size
    with np.errstate(all="ignore"):
        spectrum = calibration.apply(white, positions=np.zeros(2)).reflectance
    shapes = (size,), (white[calibration.used].size, size), (6, size), (2,)
    for array, shape in zip(
        (spectrum, calibration.weights, calibration.under_d65, calibration.frame), shapes, strict=True
    ):
        if array is not None and not (array.shape == shape and np.isfinite(array).all()):
            raise ValueError("its arrays do not fit one another")


def load_calibration(path: PathLike) -> Calibration:
    """Read a calibration file."""
    with open_hdf5(Path(path), "calibration", FORMAT_VERSION) as file:
        try:
            fields = {key: value for key, value in _read(file).items() if key not in ("format_version", "kind")}
            fields.update(signature=Signature.from_json(fields["signature"]), provenance=read_provenance(file))
            calibration = Calibration(landmarks=fields.pop("landmarks", None), **fields)
            _require_sound(calibration)
        except (KeyError, IndexError, TypeError, ValueError, AssertionError, OSError) as error:
            raise InputError(f"{path} is a damaged calibration ({error}). Make it again.") from error
    return calibration
