"""Pairs of bands with a planted alignment, made without the product's own resampling."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image
from scipy import ndimage

from bandrig.analysis.registration import Alignment
from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.targets import registration_target
from support import shared

FINE = 4
MARGIN_PX = 32


def photograph(fine_image, size, alignment=None, blur_px=0.0, fine=FINE):
    """Each pixel's exact mean over its footprint on a finer picture, which may reach beyond the frame."""
    alignment = alignment or Alignment()
    image = fine_image.astype(np.float64)
    for shift in alignment.shift_px:
        edges = ((np.arange(size + 1) - size / 2 - shift) / alignment.scale) * fine + len(image) / 2
        below = np.floor(edges).astype(int).clip(0, len(image) - 1)
        integral = (np.cumsum(image, axis=0) - image)[below] + (edges - below)[:, None] * image[below]
        image = np.ascontiguousarray(np.diff(integral, axis=0).T) * alignment.scale / fine
    return (ndimage.gaussian_filter(image, blur_px) if blur_px else image).astype(np.float32)


def fine_side(size):
    return (size + 2 * MARGIN_PX) * FINE


@cache
def china_band(size, wavelength_nm, seed=0):
    scene = _china(fine_side(size), seed)
    return scene.weighted((scene.wavelength_nm == wavelength_nm).astype(float))


_china = cache(lambda side, seed: chinaware(side, side, seed))


@cache
def target(size):
    return registration_target(fine_side(size), fine_side(size)).reflectance()[0]


def chart_labels(size, pitch_px, gap_px, offset_px=0):
    """Patches numbered from 1 with hard edges on whole pixels, and 0 between them."""
    index, within = np.divmod(np.arange(fine_side(size)) // FINE + offset_px, pitch_px)
    inside = within >= gap_px
    return (1 + np.add.outer(index * (index.max() + 1), index)) * np.outer(inside, inside)


def noisy(image, rng, std):
    return image + rng.standard_normal(image.shape, np.float32) * np.float32(std)


def random_alignment(rng):
    reach_px, reach = rng.choice([0.5, 3, 20]), rng.choice([0.002, 0.01])
    return Alignment(rng.uniform(-reach_px, reach_px, 2), 1 + rng.uniform(-reach, reach))


def error_px(measurement, truth, shape):
    return truth.inverse().then(measurement.alignment).worst_px(shape)


@dataclass(frozen=True)
class Lens:
    """Where a band shows each point, in complex numbers (right + 1j × down) and without the product's model.

    `radial_px` is lateral colour of third order at the corner's distance from the axis, which lies at `axis`, as a
    share of that distance.
    """

    size: int
    shift: complex = 0
    scale: float = 1.0
    rotation_deg: float = 0.0
    radial_px: float = 0.0
    axis: complex = 0

    def moved(self, z):
        off_axis = z / ((self.size - 1) / np.sqrt(2)) - self.axis
        turned = z * self.scale * np.exp(-1j * np.radians(self.rotation_deg))
        return turned + self.shift + self.radial_px * np.abs(off_axis) ** 2 * off_axis

    def grid(self, count=None):
        along = np.linspace(-1, 1, count or self.size) * (self.size - 1) / 2
        return along + 1j * along[:, None]

    def photograph(self, fine_image, blur_px=0.0, fine=FINE):
        """Each pixel's mean over its footprint, on a finer picture."""
        seen = source = self.grid()
        for _ in range(8):
            source = source + seen - self.moved(source)
        # An even box is centred half a fine pixel early.
        at = np.array([source.imag, source.real]) * fine + (len(fine_image) - fine % 2) / 2
        image = ndimage.map_coordinates(ndimage.uniform_filter(fine_image, fine), at, order=1, mode="nearest")
        return (ndimage.gaussian_filter(image, blur_px) if blur_px else image).astype(np.float32)

    def error_px(self, alignment):
        z = self.grid(9).ravel()
        found = alignment.displacement_px(np.column_stack([z.imag, z.real])) @ [1j, 1]
        return np.abs(z + found - self.moved(z)).max()


def random_lens(rng, size):
    """Half of them only shift and magnify. In the rest, the further terms run from hardly visible to 2 px."""
    plain = random_alignment(rng)
    turn_px, radial_px = rng.choice([-1, 1], 2) * 2 * 10 ** rng.uniform(-1.7, 0, 2) * (rng.random(2) < 0.3)
    axis = complex(*rng.normal(0, 0.1, 2))
    return Lens(size, complex(*plain.shift_px[::-1]), plain.scale, np.degrees(turn_px / size * 2**0.5), radial_px, axis)


@cache
def enamel_height(size, seed=0, soften_px=0.7):
    """The chinaware's colours stand one pixel proud of its glaze, and its black and grey lines lie flat."""
    scene = _china(fine_side(size), seed)
    flat = [index for index, name in enumerate(scene.materials.names) if name in ("black", "grey")]
    proud = ~np.isin(scene.labels, [np.bincount(scene.labels.ravel()).argmax(), *flat])
    return ndimage.gaussian_filter(proud.astype(np.float32), soften_px * FINE)


def lit(fine_image, height_px, azimuth_deg, elevation_deg=45):
    """A matt surface under one distant lamp, over a flat white under the same lamp. Shadows get a tenth."""
    down, right = np.sin(np.radians(azimuth_deg)), np.cos(np.radians(azimuth_deg))
    rise = np.tan(np.radians(elevation_deg))
    slopes = np.array(np.gradient(height_px)) * FINE
    shade = (1 - (slopes[0] * down + slopes[1] * right) / rise).clip(0) / np.sqrt(1 + np.square(slopes).sum(axis=0))
    for step in range(2, int(np.ptp(height_px) / rise * FINE) + 1):
        towards = np.roll(height_px, (-round(step * down), -round(step * right)), (0, 1))
        shade[towards > height_px + step / FINE * rise] = 0
    return (fine_image * (0.1 + 0.9 * shade)).astype(np.float32)


def llanos_discs(site=(0, 0)):
    """One Bayer site of each of the seven bands, at its longest exposure that does not clip."""
    folder, bands = shared("brackets/llanos_disks"), []
    for nm in range(400, 701, 50):
        images = (np.asarray(Image.open(folder / f"{nm}nm_{ms}ms.png")) for ms in (3916, 2000, 500, 250, 100, 50, 25))
        sites = (each[site[0] :: 2, site[1] :: 2] for each in images)
        bands.append(next(each for each in sites if np.mean(each == 255) < 1e-3).astype(np.float32))
    return np.array(bands)


def disc_centroids(bands):
    """(band, disc, 2): the centroid of each whole disc of the middle band, against the paper round it."""
    middle = ndimage.gaussian_filter(bands[len(bands) // 2], 1)
    labels, count = ndimage.label(middle < 0.5 * np.median(middle))
    centres = np.array(ndimage.center_of_mass(labels > 0, labels, range(1, count + 1)))
    centres = centres[((centres > 14) & (centres < np.array(middle.shape) - 15)).all(axis=1)].round().astype(int)
    offsets = np.indices((27, 27)).reshape(2, -1).T - 13
    radius, design = np.hypot(*offsets.T), np.column_stack([np.ones(len(offsets)), offsets])
    found = np.empty((len(bands), len(centres), 2))
    for band, disc in np.ndindex(found.shape[:2]):
        values = bands[band][tuple((centres[disc] + offsets).T)]
        paper = design @ np.linalg.lstsq(design[radius > 12], values[radius > 12])[0]
        ink = np.clip((0.85 - values / paper) / 0.6, 0, 1)
        found[band, disc] = centres[disc] + ink @ offsets / ink.sum()
    return found


def manuscript():
    """Eight bands from ultraviolet to infrared, in which the ink fades. Their makers have registered them."""
    folder = shared("cubes/manuscript_z35")
    return np.array([np.asarray(Image.open(folder / f"F{number}.png"), np.float32) for number in range(1, 9)])
