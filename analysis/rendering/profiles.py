"""The RGB spaces that a picture can be stored in."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.spectral.colorimetry import srgb_curve

Profile = Literal["srgb", "adobe-rgb", "prophoto"]

_WIDE = {
    "adobe-rgb": ([[0.715126, 0.284874, 0], [0, 1, 0], [0, 0.041162, 0.958838]], 563 / 256),
    "prophoto": ([[0.529346, 0.330073, 0.140581], [0.098374, 0.873461, 0.028165], [0.016883, 0.117672, 0.865445]], 1.8),
}
"""The matrix from linear sRGB, with Bradford's adaptation where the white differs, and the gamma."""


def encoded(linear_srgb: NDArray[Any], profile: Profile = "srgb") -> NDArray[Any]:
    """(3, ...) light as the profile's values from 0 to 1. What lies outside its gamut is clipped, and NaN is black."""
    if profile == "srgb":
        return srgb_curve(within_unit(linear_srgb))
    matrix, gamma = _WIDE[profile]
    return np.asarray(within_unit(np.tensordot(np.array(matrix, np.float32), linear_srgb, 1)) ** (1 / gamma))


def decoded(srgb: NDArray[Any]) -> NDArray[Any]:
    """The light that sRGB values from 0 to 1 stand for."""
    values = within_unit(srgb)
    return np.asarray(np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4))


def converted(srgb: NDArray[Any], profile: Profile) -> NDArray[Any]:
    """(3, ...) sRGB values as the same colours in a profile."""
    return within_unit(srgb) if profile == "srgb" else encoded(decoded(srgb), profile)


def within_unit(values: NDArray[Any]) -> NDArray[Any]:
    """Clipped to 0 to 1, with NaN as 0."""
    return np.asarray(np.fmin(np.fmax(values, 0), 1))


def icc(profile: Profile) -> bytes:
    """The ICC profile to embed."""
    from imagecodecs import cms_profile

    if profile == "prophoto":
        primaries = (0.7347, 0.2653, 1.0, 0.1596, 0.8404, 1.0, 0.0366, 0.0001, 1.0)
        return bytes(cms_profile("rgb", whitepoint=(0.3457, 0.3585, 1.0), primaries=primaries, gamma=1.8))
    return bytes(cms_profile(profile.replace("-", "")))
