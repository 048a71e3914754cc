"""What lies on the desk, drawn at twice the camera's resolution. Each is (band, row, column) reflectance."""

import numpy as np
from scipy import ndimage

FINE = 2
RIM_PX = 24
OBJECTS = ("painting", "manuscript", "chart", "sherd", "card")


def clouds(rng, side, size):
    """Smooth noise of unit standard deviation."""
    field = ndimage.gaussian_filter(rng.standard_normal((side, side), np.float32), size, mode="wrap", truncate=3)
    return (field - field.mean()) / field.std()


def _colours(rng, count, bands, low=0.06, high=0.85):
    waves = np.sin(np.arange(bands) * rng.uniform(0.3, 1.1, (count, 1)) + rng.uniform(0, 7, (count, 1)))
    return low + (high - low) * rng.uniform(0.1, 1, (count, 1)) * (0.65 + 0.35 * waves)


def draw(kind, rng, side_px, bands):
    """An object, and where its paint stands proud."""
    side = FINE * (side_px + 2 * RIM_PX)
    rows, columns = np.indices((side, side))
    if kind == "painting":
        seeds = np.ones((side, side), bool)
        seeds[tuple(rng.integers(side, size=(2, 70)))] = False
        nearest = ndimage.distance_transform_edt(seeds, return_distances=False, return_indices=True)
        labels = (nearest[0] * 31 + nearest[1]) % 17
        return _colours(rng, 17, bands).T[:, labels] * (1 + 0.04 * clouds(rng, side, 3)), labels % 2
    if kind == "manuscript":
        ink = (np.abs(clouds(rng, side, 7)) < 0.16) & (rows % 70 < 50)
        paper = np.linspace(0.5, 0.75, bands)[:, None, None] * (1 + 0.05 * clouds(rng, side, 14))
        return paper * (1 - np.linspace(0.75, rng.uniform(0.1, 0.6), bands)[:, None, None] * ink), ink
    if kind == "chart":
        turn = rng.uniform(-0.1, 0.1)
        down, across = (rows + turn * columns) / 53, (columns - turn * rows) / 61
        labels = np.where((down % 1 < 0.8) & (across % 1 < 0.8), 1 + (down // 1 * 7 + across // 1) % 23, 0).astype(int)
        return _colours(rng, 24, bands).T[:, labels], labels > 0
    if kind == "sherd":
        inside = np.hypot(rows - side / 2, columns - side / 2) < side * (0.25 + 0.02 * clouds(rng, side, 12))
        labels = inside * (1 + (clouds(rng, side, 9) > 0.4))
        return _colours(rng, 3, bands).T[:, labels], labels == 2
    return _colours(rng, 1, bands).T[:, :, None] * np.ones((side, side)), np.zeros((side, side))


def from_pictures(pictures, side_px):
    """The middle of some photographs as an object, with two of their pixels to one of the camera's."""
    side = FINE * (side_px + 2 * RIM_PX)
    top, left = ((size - side) // 2 for size in pictures.shape[1:])
    part = pictures[:, top : top + side, left : left + side].astype(float)
    return np.minimum(0.03 + 0.8 * part / np.percentile(part, 99.5), 0.95), np.zeros((side, side))


def target(side_px, bands):
    """Black blots on paper."""
    blots = clouds(np.random.default_rng(0), FINE * (side_px + 2 * RIM_PX), 5) > 0
    return np.broadcast_to(np.where(blots, 0.05, 0.8), (bands, *blots.shape))


def tile(rng, side_px, texture, smudge, smudge_area):
    """(row, column) at the camera's resolution: a pressed powder with a thumb's print. It is twice the field's size."""
    side = 2 * side_px
    face = 1 + texture * clouds(rng, side, rng.uniform(0.6, 2.5)) if texture else np.ones((side, side))
    down, across = np.indices((side, side)) - side / 2
    thumb = np.hypot(down / 1.3, across * 1.3) / np.sqrt(smudge_area * side_px**2 / np.pi)
    return face * (1 - smudge * (0.85 + 0.15 * np.sin(thumb * 25)) / (1 + thumb**10))
