"""An earlier cube as a guide for putting its object back as it lay."""

import cmath
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_gradient_magnitude

from bandrig.analysis.comparison.laying import guide
from bandrig.analysis.comparison.search import search
from bandrig.analysis.formats.cubes import usable_cube
from bandrig.drivers.interfaces import Frame

SIDE_PX = 768
EDGE_SHARE = 0.07
NEAR_DEG, NEAR_PX, NEAR_ZOOM = 1.0, 0.01, 0.02
"""Near enough, with the shift as a share of the frame's side. `compare` takes out the rest."""


@dataclass(frozen=True, eq=False)
class EarlierView:
    """Every `step`-th pixel of an earlier cube's picture, and where its strongest edges run."""

    name: str
    picture: NDArray[np.float32]
    edges: NDArray[np.bool_]
    step: int
    shape: tuple[int, ...]
    pixel_size_um: float | None


def earlier_view(path: Path) -> EarlierView:
    """Read a cube."""
    with usable_cube(path) as cube:
        whole, size_um = guide(cube, range(cube.shape[0])), cube.pixel_size_um
    step = -(-max(whole.shape) // SIDE_PX)
    picture = np.sqrt(_reduced(np.nan_to_num(whole, nan=float(np.nanmedian(whole))), step).clip(0))
    strength = gaussian_gradient_magnitude(picture, 0.8)
    return EarlierView(path.name, picture, strength > np.quantile(strength, 1 - EDGE_SHARE), step, whole.shape, size_um)


def advice(earlier: EarlierView, frame: Frame, pixel_size_um: float | None) -> str:
    """How to move the object in a frame so that it lies as it did, in the directions of the screen."""
    step = -(-max(frame.shape) // SIDE_PX)
    same = earlier.step / step
    stated = same * earlier.pixel_size_um / pixel_size_um if earlier.pixel_size_um and pixel_size_um else same
    # The zoom may stand as it did, while the list still names another set-up.
    found = search(earlier.picture, np.sqrt(_reduced(frame, step)), [stated, same], same_band=False, most_zoom=1.3)
    if found is None:
        return "The object is not recognised. Bring the lines onto it by eye."
    steps, turn_deg, zoom = [], math.degrees(cmath.phase(found.factor)), abs(found.factor) / same
    if abs(turn_deg) > NEAR_DEG:
        steps.append(f"turn it {abs(turn_deg):.0f}° {'anticlockwise' if turn_deg > 0 else 'clockwise'}")
    # What is left once it has been turned about the middle of the picture.
    shift_px = found.shift * step * abs(found.factor) / found.factor
    for off_px, ways in ((shift_px.real, ("right", "left")), (shift_px.imag, ("down", "up"))):
        if abs(off_px) > NEAR_PX * max(frame.shape):
            length = f"{abs(off_px) * pixel_size_um / 1000:.2g} mm" if pixel_size_um else f"{abs(off_px):.0f} px"
            steps.append(f"move it {length} {ways[off_px > 0]}")
    if abs(zoom - 1) > NEAR_ZOOM:
        steps.append(f"zoom {'out' if zoom > 1 else 'in'} by {abs(zoom - 1):.0%}")
    return f"On the screen, {', '.join(steps)}." if steps else "It lies as it did."


def _reduced(image: NDArray[np.generic], step: int) -> NDArray[np.float32]:
    return np.asarray(Image.fromarray(image.astype(np.float32)).reduce(step))
