"""The part of a scene that the camera sees, wherever the stage and the focus stand."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]

MOST_BLUR_PX = 24.0
_RUNGS_PX = np.r_[0, 0.35 * 1.45 ** np.arange(13)]
"""The blurs that are worked out. Those between are mixed from them."""


@dataclass(frozen=True)
class Viewpoint:
    """
    Attributes:
        centre_px: The (row, column) at the middle of the picture, from the middle of the scene.
        focus_um: The height that is sharp.
        blur_px_per_um: The sigma of the blur, for each micrometre from there.
    """

    centre_px: tuple[float, float] = (0.0, 0.0)
    focus_um: float = 0.0
    blur_px_per_um: float = 0.0


IN_FOCUS = Viewpoint()
"""The middle of the scene, sharp at every height."""


def part_of(scene: Image, shape: tuple[int, int], centre_px: tuple[float, float]) -> Image:
    """The pixels nearest to a field. Beyond the scene, its rim goes on for ever."""
    lines = (
        (np.arange(size) + round(centre + (whole - size) / 2)).clip(0, whole - 1)
        for size, whole, centre in zip(shape, scene.shape, centre_px, strict=True)
    )
    return scene.copy() if scene.shape == shape and not any(centre_px) else scene[np.ix_(*lines)]


def seen_from(at: Viewpoint, scene: Image, height_um: Image | None, shape: tuple[int, int]) -> Image:
    """The field of this shape, each pixel blurred by how far its height is from the focus.

    It is moved by parts of a pixel in Fourier's way, which shares nothing with the resampling that undoes it.
    """
    corner = np.add(at.centre_px, np.subtract(scene.shape, shape) / 2)
    fraction = corner - corner.round()
    apart_um = at.focus_um - (np.zeros(1, np.float32) if height_um is None else part_of(height_um, shape, at.centre_px))
    blur_px = np.minimum(np.abs(apart_um) * at.blur_px_per_um, MOST_BLUR_PX)
    if not (blur_px.any() or fraction.any()):
        return part_of(scene, shape, at.centre_px)
    from scipy import fft

    rim = 16 + math.ceil(3 * blur_px.max())
    wider = [fft.next_fast_len(size + 2 * rim, real=True) for size in shape]
    whole_px = corner.round() - rim - np.subtract(scene.shape, wider) / 2
    spectrum = fft.rfft2(part_of(scene, (wider[0], wider[1]), (whole_px[0], whole_px[1])))
    waves = 2 * np.pi * fft.fftfreq(wider[0])[:, None], 2 * np.pi * fft.rfftfreq(wider[1])

    def blurred(sigma_px: float) -> Image:
        down, across = (
            np.exp(1j * wave * part - (wave * sigma_px) ** 2 / 2).astype(np.complex64)
            for wave, part in zip(waves, fraction, strict=True)
        )
        return np.asarray(fft.irfft2(spectrum * down * across, wider)[rim : rim + shape[0], rim : rim + shape[1]])

    if height_um is None:
        return np.maximum(blurred(float(blur_px[0])), 0)
    rung = np.interp(blur_px**2, _RUNGS_PX**2, np.arange(len(_RUNGS_PX))).astype(np.float32)
    used = range(int(rung.min()), math.ceil(rung.max()) + 1)
    mixed = sum((1 - np.abs(rung - each)).clip(0) * blurred(_RUNGS_PX[each]) for each in used)
    return np.asarray(np.maximum(mixed, 0), np.float32)
