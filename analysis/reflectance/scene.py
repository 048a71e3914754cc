"""What depends on the whole picture or on the place in it: flare, and the angle at which light meets the filters."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube, Sliceable
from bandrig.analysis.errors import InputError
from bandrig.analysis.reflectance.blends import Blends
from bandrig.analysis.reflectance.readings import BandModel, solve_normal
from bandrig.analysis.spectral.spectra import Spectra, interpolation_matrix
from bandrig.analysis.wording import by

MOST_FLARE = 0.08
"""A black that reads a larger share of its scene's mean is lit by something else than a lens's flare."""

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 96, 512
_TRAP_CELLS = 40


def sampled_rows(layer: Sliceable, count: int = _SAMPLED_ROWS) -> NDArray[np.float32]:
    """About `count` rows of a (band, row, column) layer, evenly spread. What is not finite is NaN."""
    step = max(1, layer.shape[1] // count)
    rows = np.asarray(layer[:, step // 2 :: step], np.float32)
    return np.where(np.isfinite(rows), rows, np.float32(np.nan))


def finite_mean(values: NDArray[Any]) -> NDArray[np.float64]:
    """(band,), the mean of each band's finite values, or zero where it has none."""
    flat = values.reshape(len(values), -1)
    finite = np.isfinite(flat)
    return np.asarray(flat.sum(axis=1, where=finite, dtype=np.float64) / np.maximum(finite.sum(axis=1), 1))


def scene_light(cube: Cube) -> NDArray[np.float64]:
    """(band,), the mean of the picture. Flagged pixels count here, since glare scatters in a lens as all light does."""
    return finite_mean(sampled_rows(cube.data))


@dataclass(frozen=True, eq=False)
class Flare:
    """reading = (1 - `share`) × what the spot itself gives + `share` × `scene`.

    Attributes:
        share: (band,), of the light that the optics spread over the whole picture.
        scene: (band,), the mean of that picture.
        frame: The rows and columns of the picture in which it was measured, which stand for the camera's field.
    """

    share: NDArray[np.float64]
    scene: NDArray[np.float64]
    frame: NDArray[np.int64] | None = None

    @classmethod
    def from_trap(cls, cube: Cube) -> Self:
        """From the darkest spot of a picture that holds a black trap."""
        if cube.quantity == "counts":
            raise InputError(f"{cube.source} holds counts, whose dark level would pass for flare. Correct it first.")
        if cube.provenance.mosaic:
            raise InputError(f"{cube.source} is a mosaic, whose tiles differ in flare. Capture the trap in one frame.")
        rows, scene = sampled_rows(cube.data, _SAMPLED_COLUMNS), scene_light(cube)
        height, width = (max(1, side // _TRAP_CELLS) for side in rows.shape[1:])
        down, across = rows.shape[1] // height, rows.shape[2] // width
        cells = rows[:, : down * height, : across * width].reshape(-1, down, height, across, width)
        cells = cells.mean(axis=(2, 4), dtype=np.float64) / np.maximum(scene, np.finfo(np.float32).tiny)[:, None, None]
        level = np.nan_to_num(cells.mean(axis=0), nan=np.inf)
        # The darkest cell alone would be the one with the luckiest noise.
        darkest = level <= level.min() + 0.25 * abs(level.min()) + 1e-3
        if not (scene > 0).all() or not level.min() <= MOST_FLARE:
            raise InputError(
                f"{cube.source} shows no black trap: nothing in it reads under {MOST_FLARE:.0%} of the picture's mean. "
                "Capture a trap at least a tenth of the frame wide, with something bright around it."
            )
        return cls(np.median(cells[:, darkest], axis=1).clip(0, 2 * MOST_FLARE), scene, np.array(cube.shape[1:]))

    def doubt(self, cube: Cube) -> str | None:
        """What the user must know if this cube's mean is not that of the camera's field, which is what flares."""
        if cube.provenance.mosaic:
            what = "is a mosaic"
        elif self.frame is not None and cube.shape[1:] != (frame := tuple(self.frame.tolist())):
            what = f"is {by(cube.shape[1:])} pixels, and not the {by(frame)} in which it was measured"
        else:
            return None
        return (
            f"Flare goes by all that the camera saw at once, but {cube.source} {what}. Its own mean stands in for "
            f"that, which may leave up to {self.share.max():.1%} of a white. Use whole frames, and crop or stitch "
            "afterwards. Or set `setup.veiling_glare: measure`, so that a capture takes the flare out of each frame."
        )

    def removed(self, readings: NDArray[Any]) -> NDArray[Any]:
        """(..., band) readings without it."""
        veil, kept = (each.astype(readings.dtype) for each in (self.share * self.scene, 1 - self.share))
        return np.asarray((readings - veil) / kept)


def off_axis(positions: NDArray[Any], frame: NDArray[Any]) -> NDArray[Any]:
    """The squared distance of (..., 2) x and y from the middle of a (rows, columns) frame. A corner's is 1."""
    half = np.maximum(np.asarray(frame)[::-1] - 1, 1) / 2
    return np.asarray(np.square(positions - half).sum(axis=-1) / np.square(half).sum())


@dataclass(frozen=True, eq=False)
class Obliquity:
    """Interference filters in front of the camera move to the blue towards the corners of the frame.

    Attributes:
        share: Of its wavelength, by which each band has moved in a corner.
        matrix: (band, band + 1), from a corner's readings and 1 to what must be added to them.
        frame: The rows and columns of that frame. None, for a calibration from the model, stands for any cube's.
    """

    share: float
    matrix: NDArray[np.float64]
    frame: NDArray[np.int64] | None = None

    @classmethod
    def of(cls, share: float, bands: BandModel, reference: Spectra, frame: Any = None) -> Self:
        """The correction that suits blends of these spectra best."""
        grid = reference.wavelength_nm
        spectra = Blends.of(grid, reference.values, reference.values[:0]).values.astype(np.float64)
        shifted = bands.weights @ interpolation_matrix(grid, grid * (1 - share))
        seen = np.column_stack([spectra @ (bands.weights + shifted).T / 2 + bands.black, np.ones(len(spectra))])
        damping = np.diag(np.append(len(spectra) * np.square(0.002 * bands.gain), 0))
        return cls(
            share, solve_normal(seen.T @ seen + damping, seen.T @ spectra @ (bands.weights - shifted).T).T, frame
        )

    def removed(self, readings: NDArray[Any], positions: NDArray[Any]) -> NDArray[Any]:
        """(pixel, band) readings at (pixel, 2) positions, as they would be on the axis."""
        if self.frame is None:
            return readings
        matrix, reach = self.matrix.astype(readings.dtype), off_axis(positions, self.frame).astype(readings.dtype)
        return np.asarray(readings + reach[:, None] * (readings @ matrix[:, :-1].T + matrix[:, -1]))
