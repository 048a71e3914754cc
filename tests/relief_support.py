"""Planted truth for stacks and mosaics. It is rendered here with SciPy, and shares nothing with the simulator."""

import numpy as np
from scipy import ndimage


def painted(shape, bands=3, seed=0, grain=0.08, softness_px=0.9):
    """(band, row, column) reflectance: blots of a few materials on a ground, with a fine grain."""
    rng = np.random.default_rng(seed)
    fields = ndimage.gaussian_filter(rng.standard_normal((4, *shape), np.float32), (0, 5, 5))
    scene = rng.uniform(0.1, 0.9, (bands, 4)).astype(np.float32)[:, fields.argmax(axis=0)]
    scene *= 1 + grain * rng.standard_normal(shape, np.float32)
    return ndimage.gaussian_filter(scene, (0, softness_px, softness_px))


def dome(shape, low, high):
    """A slope with a dome on it, from `low` to `high`."""
    y, x = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    height = 0.5 * x + np.exp(-3 * (x**2 + y**2))
    return (low + (high - low) * (height - height.min()) / np.ptp(height)).astype(np.float32)


def defocused(image, sigma_px):
    """Each pixel blurred by its own Gaussian."""
    ladder = np.r_[0, 0.4 * 1.35 ** np.arange(14)]
    place = np.interp(np.abs(sigma_px) ** 2, ladder**2, np.arange(len(ladder))) + np.zeros(image.shape)
    rungs = range(int(place.min()), int(np.ceil(place.max())) + 1)
    return sum((1 - np.abs(place - rung)).clip(0) * ndimage.gaussian_filter(image, ladder[rung]) for rung in rungs)


def focus_stack(scene, height, planes, offsets=None, blur_px=0.8, slide_px=(0, 0), noise=0.002, seed=0):
    """(plane, band, row, column). Heights and offsets are in planes, and the middle plane has not slid."""
    rng = np.random.default_rng(seed)
    result = np.empty((planes, *scene.shape), np.float32)
    for plane, band in np.ndindex(result.shape[:2]):
        image = defocused(scene[band], blur_px * (plane - height - (offsets[band] if offsets else 0)))
        if any(slide_px):
            image = ndimage.shift(image, np.multiply(slide_px, plane - planes // 2), order=5, mode="mirror")
        result[plane, band] = image + noise * rng.standard_normal(image.shape)
    return result


def cut_tiles(scene, corners_px, shape, noise=0.002, seed=0):
    """Tiles whose corners lie at any (row, column) of the scene, which must reach 8 px beyond them."""
    rng = np.random.default_rng(seed)
    tiles = []
    for corner in np.asarray(corners_px, float):
        top, left = np.floor(corner).astype(int) - 8
        part = scene[:, top : top + shape[0] + 16, left : left + shape[1] + 16]
        moved = np.array([ndimage.shift(band, -(corner % 1), order=5, mode="mirror")[8:-8, 8:-8] for band in part])
        tiles.append((moved + noise * rng.standard_normal(moved.shape)).astype(np.float32))
    return tiles


def grid(rows, columns, step_px):
    """The (row, column) corners of a grid, row by row."""
    return np.array(list(np.ndindex(rows, columns)), float) * step_px


def worst_rms(found, truth, rim=8):
    """The worst band's RMS error as a share of its mean, without the rim."""
    inner = np.s_[:, rim:-rim, rim:-rim]
    return float((np.sqrt(np.mean((found - truth)[inner] ** 2, axis=(1, 2))) / truth.mean(axis=(1, 2))).max())
