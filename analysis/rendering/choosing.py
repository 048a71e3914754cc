"""Which bands make each of a conservator's pictures.

The false colours are those of the CHARISMA manual (Dyer, Verri and Cupitt, British Museum, 2013).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandrig.analysis.cube import Cube
from bandrig.analysis.errors import InputError
from bandrig.analysis.multivariate.selection import band_indices
from bandrig.analysis.rendering.colour_maps import ColourMap
from bandrig.analysis.rendering.look import Look
from bandrig.analysis.rendering.scales import White, extremes, has_fixed_scale, is_photograph, sampled, white_level
from bandrig.analysis.spectral.colorimetry import Colorimeter, spans_visible

SHOWS = {
    "colour": "True colour",
    "irfc": "Infrared false colour",
    "uvfc": "Ultraviolet false colour",
    "luminescence": "Luminescence",
}


class _Range(NamedTuple):
    """A channel is the mean of the bands within `usual_nm` or, without any, the nearest band within `widest_nm`."""

    usual_nm: tuple[float, float]
    widest_nm: tuple[float, float]


_RANGES = {
    "ultraviolet": _Range((320, 390), (200, 399)),
    "blue": _Range((430, 490), (400, 505)),
    "green": _Range((510, 570), (495, 590)),
    "red": _Range((600, 670), (580, 700)),
    "infrared": _Range((780, 1000), (715, 2600)),
}
_CHANNELS = {"irfc": ("infrared", "red", "green"), "uvfc": ("green", "blue", "ultraviolet")}
PHOTOGRAPH_NM = (610.0, 540.0, 460.0)
"""About where the red, green and blue of an ordinary picture lie."""


def look_of(
    cube: Cube,
    show: str = "colour",
    *,
    white: White = None,
    limits: tuple[float, float] | None = None,
    illuminant: str = "D65",
) -> Look:
    """The look for a key of `SHOWS`, for one band, or for three bands as red, green and blue, as in "850,620,520".

    Args:
        cube: The whole cube, whichever part of it is to be drawn.
        show: What to show. `colour` wins over a band of that name, which can be given by its number.
        white: The value to show as white, or the region of a white standard.
        limits: For bands, the values at the two ends of an even scale.
        illuminant: The light under which true colour is shown.
    """
    key = show.strip().casefold().replace("color", "colour")
    if key not in SHOWS:
        bands = [band for word in show.split(",") for band in band_indices(cube, word)]
        return band_look(cube, bands, white, limits)
    if limits is not None:
        raise InputError(f"{SHOWS[key]} starts at black, so it takes no limits. Set its white with --white.")
    if key in _CHANNELS:
        return _false_colour(cube, key, white)
    return _true_colour(cube, white, illuminant) if key == "colour" else _luminescence(cube, white)


def offered(cube: Cube) -> list[str]:
    """The keys of `SHOWS` that this cube has the bands for."""
    if cube.quantity == "difference":
        return []
    bands, centres_nm = _plain(cube)
    found = {key: all(_channel(centres_nm, name).any() for name in names) for key, names in _CHANNELS.items()}
    found |= {"colour": bool(bands) and spans_visible(centres_nm), "luminescence": "luminescence" in cube.kinds}
    return [key for key in SHOWS if found[key]]


def visible_channels(cube: Cube) -> list[list[int]]:
    """The bands that make its red, its green and its blue."""
    bands, centres_nm = _plain(cube)
    channels = [[bands[at] for at in np.flatnonzero(_channel(centres_nm, name))] for name in ("red", "green", "blue")]
    if not all(channels):
        raise _lacks(cube, "False colour", "bands of reflected red, green and blue", "Give the visible picture first.")
    return channels


def band_look(
    cube: Cube,
    bands: Sequence[int],
    white: White = None,
    limits: tuple[float, float] | None = None,
    colour_map: ColourMap | None = None,
) -> Look:
    """One band in grey, or three as red, green and blue, by their indices.

    What has no white, such as scores or differences, gets an even scale between `limits`, by default its own range.
    """
    if len(bands) not in (1, 3):
        raise InputError(f"A picture shows one band, or three as red, green and blue, not {len(bands)}.")
    names = [cube.names[band] for band in bands]
    title = names[0] if len(bands) == 1 else "False colour"
    which = "" if len(bands) == 1 else "{} as red, {} as green, {} as blue; ".format(*names)
    unit = _unit(cube, bands[0])
    if limits is None and (white is not None or has_fixed_scale(cube) or cube.data.dtype.kind == "u"):
        level = white_level(cube, bands, white)
        return Look(title, which + level.words, tuple(bands), np.diag(1 / level.values), 0, level.linear, unit=unit)
    if white is not None:
        raise InputError("Give either --white or --limits: each sets the scale.")
    ends = np.array([limits] * len(bands) if limits else [extremes(each) for each in sampled(cube, bands)], float)
    if not (np.isfinite(ends).all() and (ends[:, 0] < ends[:, 1]).all()):
        raise InputError(f"The limits {ends[0, 0]:g} and {ends[0, 1]:g} do not rise. Give the lower one first.")
    signed = bool((ends[:, 0] < -0.05 * np.abs(ends[:, 1])).any())
    if limits is None:
        reach = np.array([_round_up(each) for each in np.abs(ends).max(axis=1)])
        ends = np.column_stack([-reach * signed, reach])
    (low, high), spans = ends[0], np.diff(ends)[:, 0]
    scale = ", ".join(dict.fromkeys(f"{a + 0:g} to {b:g}" for a, b in ends)) + ("" if limits else ", its own range")
    own_map: ColourMap = "grey" if len(bands) == 3 or has_fixed_scale(cube) else "sequential"
    colours = colour_map or ("diverging" if len(bands) == 1 and low == -high else own_map)
    return Look(title, which + scale, tuple(bands), np.diag(1 / spans), -low / spans[0], False, colours, unit)


def _unit(cube: Cube, band: int) -> str:
    if cube.quantity in ("reflectance", "spectral_reflectance"):
        return cube.kinds[band] + ", %" * (cube.kinds[band] == "luminescence")
    return {"unknown": "", "difference": "after less before"}.get(cube.quantity, cube.quantity)


def _round_up(value: float) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return float(f"{math.ceil(value / step) * step:.2g}")


def _plain(cube: Cube) -> tuple[list[int], NDArray[np.float64]]:
    """The bands that sample a reflectance spectrum at a known wavelength, and those wavelengths."""
    if cube.wavelength_nm is None:
        return ([0, 1, 2], np.array(PHOTOGRAPH_NM)) if is_photograph(cube) and cube.shape[0] == 3 else ([], np.empty(0))
    bands = [band for band in cube.plain_bands if np.isfinite(cube.wavelength_nm[band])]
    return bands, cube.wavelength_nm[bands]


def _channel(centres_nm: NDArray[np.float64], name: str) -> NDArray[np.float64]:
    """Each band's share in a channel. All are zero where no band serves."""
    (low, high), (lowest, highest) = _RANGES[name]
    beyond_nm = np.abs(centres_nm - centres_nm.clip(low, high))
    beyond_nm[(centres_nm < lowest) | (centres_nm > highest)] = np.inf
    chosen = np.isfinite(beyond_nm) & (beyond_nm == beyond_nm.min(initial=np.inf))
    return np.asarray(chosen / max(chosen.sum(), 1))


def _lacks(cube: Cube, what: str, needed: str, otherwise: str) -> InputError:
    if not _plain(cube)[0] and cube.wavelength_nm is None:
        return InputError(f"{what} needs the wavelengths of {cube.source}. Give them with --wavelengths.")
    return InputError(f"{what} needs {needed}, which {cube.source} lacks. {otherwise}")


def _listed(names: Sequence[str]) -> str:
    return " and ".join(names) if len(names) < 3 else f"{names[0]} to {names[-1]}"


def _false_colour(cube: Cube, key: str, white: White) -> Look:
    bands, centres_nm = _plain(cube)
    shares, words = np.array([_channel(centres_nm, name) for name in _CHANNELS[key]]), []
    for name, row, colour in zip(_CHANNELS[key], shares, ("red", "green", "blue"), strict=True):
        if not row.any():
            needed = "a band of reflected {} ({:g} to {:g} nm)".format(name, *_RANGES[name].widest_nm)
            apart = f"Give a picture of it with --{name}." if name in ("infrared", "ultraviolet") else ""
            raise _lacks(cube, SHOWS[key], needed, apart or "Name three bands, as in --show 1,2,3.")
        listed = _listed([cube.names[bands[index]] for index in np.flatnonzero(row)])
        words.append(f"{name if cube.wavelength_nm is None else listed} as {colour}")
    return _mixed(cube, SHOWS[key], ", ".join(words), bands, shares, white)


def _true_colour(cube: Cube, white: White, illuminant: str) -> Look:
    bands, centres_nm = _plain(cube)
    if not bands or not spans_visible(centres_nm):
        raise _lacks(cube, "True colour", "three bands of reflected light from blue to red", "Name bands with --show.")
    if is_photograph(cube):
        shares = np.array([_channel(centres_nm, name) for name in ("red", "green", "blue")])
        return _mixed(cube, "Colour", "the red, green and blue bands as they are", bands, shares, white)
    source = "the spectra" if cube.quantity == "spectral_reflectance" else "the bands, with no calibration"
    return _mixed(
        cube, SHOWS["colour"], f"under {illuminant}, from {source}", bands, to_srgb(centres_nm, illuminant), white
    )


def to_srgb(centres_nm: NDArray[np.float64], illuminant: str) -> NDArray[np.float64]:
    """(3, band) weights to linear sRGB, for a spectrum drawn through centres in any order. Twins are averaged."""
    grid, column, repeats = np.unique(centres_nm, return_inverse=True, return_counts=True)
    return np.asarray((Colorimeter(grid, illuminant).to_linear_srgb / repeats)[:, column])


def _luminescence(cube: Cube, white: White) -> Look:
    bands = [band for band, kind in enumerate(cube.kinds) if kind == "luminescence"]
    if not bands:
        raise InputError(f"{cube.source} has no band of luminescence. Name its bands, as in --show 1,2,3.")
    centres_nm = np.full(len(bands), np.nan) if cube.wavelength_nm is None else cube.wavelength_nm[bands]
    names = _listed([cube.names[band] for band in bands])
    if np.isfinite(centres_nm).all() and spans_visible(centres_nm):
        # Light that is given off needs no lamp, and an even spectrum is its white.
        return _mixed(
            cube, SHOWS["luminescence"], f"in its own colours, from {names}", bands, to_srgb(centres_nm, "flat"), white
        )
    if len(bands) == 1:
        level = white_level(cube, bands, white)
        weights = np.diag(1 / level.values)
        return Look(SHOWS["luminescence"], f"{names}; {level.words}", (bands[0],), weights, unit=_unit(cube, bands[0]))
    return _mixed(
        cube, SHOWS["luminescence"], f"the mean of {names}", bands, np.full((3, len(bands)), 1 / len(bands)), white
    )


def _mixed(cube: Cube, title: str, note: str, bands: list[int], weights: NDArray[np.float64], white: White) -> Look:
    # A band that adds nothing is not read, and so its NaN spoils no pixel.
    used = np.abs(weights).max(axis=0) > 1e-6
    chosen = [band for band, wanted in zip(bands, used, strict=True) if wanted]
    level = white_level(cube, chosen, white)
    return Look(title, f"{note}; {level.words}", tuple(chosen), weights[:, used] / level.values, 0, level.linear)
