"""Pairs of bands with a planted alignment, made without the product's own resampling."""

from functools import cache

import numpy as np
from scipy import ndimage

from bandrig.analysis.registration import Alignment
from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.targets import registration_target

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
