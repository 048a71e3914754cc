"""The parts that a filter set is chosen from."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.formats.curves.cells import delimited_cells
from bandrig.analysis.formats.curves.scale import HIGHEST_FRACTION
from bandrig.analysis.formats.output import PathLike
from bandrig.analysis.formats.reading import read_text, refusing_damage
from bandrig.analysis.reflectance.library import numbered
from bandrig.analysis.spectral.spectra import Spectra, gaussian

log = logging.getLogger(__name__)

MAX_PARTS = 40_000
IDEAL_PARTS = ("bandpasses", "leds")
USUAL_CENTRES_NM = tuple(range(400, 721, 10))
USUAL_WIDTHS_NM = (12, 40, 70)
BROAD_WIDTHS_NM = (100, 130, 170, 220, 300)
USUAL_LED_WIDTHS_NM = (25,)

Gaussian = tuple[float, float]
"""A centre and a width (FWHM) in nm."""


@dataclass(frozen=True, eq=False)
class Part:
    """What goes in one slot: an ideal bandpass or one measured curve, or a stack of them. Tilt moves no `glass`."""

    name: str
    layers: tuple[Gaussian | Spectra, ...]
    glass: bool = False

    @property
    def known_nm(self) -> tuple[float, float]:
        """The range over which all its layers were measured."""
        lows, highs = zip(
            (0.0, np.inf), *(each.range_nm for each in self.layers if isinstance(each, Spectra)), strict=True
        )
        return max(lows), min(highs)

    def curve(self, wavelength_nm: NDArray[np.float64]) -> NDArray[np.float64]:
        """Its transmittance or emission. Past a measured curve's ends their values hold, as in a rig file."""
        curve = np.ones_like(wavelength_nm)
        for layer in self.layers:
            if isinstance(layer, Spectra):
                curve *= np.interp(wavelength_nm, layer.wavelength_nm, layer.values[0]).clip(0)
            else:
                curve *= gaussian(wavelength_nm, *layer)
        return curve


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Filters or, with `leds`, light sources of equal radiant power. Catalogues can be added."""

    parts: tuple[Part, ...]
    leds: bool = False

    def __post_init__(self) -> None:
        _check_size(len(self.parts))
        names = numbered([part.name for part in self.parts])
        renamed = (
            part if part.name == name else replace(part, name=name)
            for part, name in zip(self.parts, names, strict=True)
        )
        object.__setattr__(self, "parts", tuple(renamed))

    def __add__(self, other: "Catalogue") -> "Catalogue":
        if self.leds != other.leds:
            raise InputError("Filters and LEDs cannot be chosen together. Give --leds for all, or leave the LEDs out.")
        return Catalogue(self.parts + other.parts, self.leds)


def _check_size(parts: int) -> None:
    if parts > MAX_PARTS:
        raise InputError(
            f"The catalogue would have {parts:,} parts, but at most {MAX_PARTS:,} can be searched. "
            "Use fewer curves, thicknesses, centres or widths."
        )


def measured(curves: Spectra, leds: bool = False) -> Catalogue:
    """A part for each curve: transmittance as a fraction or, for LEDs, emission on any scale."""
    if not leds and curves.values.max() > HIGHEST_FRACTION:
        raise InputError(
            f"{curves.source} reaches {curves.values.max():.3g}, so it is not transmittance as a fraction. "
            "Give --unit percent, or --leds for emission spectra."
        )
    _check_size(len(curves))
    return Catalogue(tuple(Part(name, (curves.take([index]),)) for index, name in enumerate(curves.names)), leds)


def bandpasses(
    centres_nm: ArrayLike | None = None, widths_nm: ArrayLike | None = None, leds: bool = False, colour: bool = False
) -> Catalogue:
    """Gaussians of every centre and width (FWHM). By default the usual ones, or broad ones for a `colour` camera."""
    centres = np.unique(USUAL_CENTRES_NM if centres_nm is None else centres_nm).astype(float)
    usual = BROAD_WIDTHS_NM if colour else USUAL_LED_WIDTHS_NM if leds else USUAL_WIDTHS_NM
    widths = np.unique(usual if widths_nm is None else widths_nm).astype(float)
    if not (centres.min() >= 200 and centres.max() <= 2500 and widths.min() >= 2 and widths.max() <= 1000):
        raise InputError("Centres must be from 200 to 2500 nm, and widths from 2 to 1000 nm.")
    _check_size(centres.size * widths.size)
    prefix = "LED " if leds else ""
    shapes = product(centres.tolist(), widths.tolist())
    return Catalogue(tuple(Part(f"{prefix}{centre:g}/{width:g}", ((centre, width),)) for centre, width in shapes), leds)


def glasses(
    internal: Spectra, data: PathLike | Mapping[str, tuple[float, float]], thickness_mm: Sequence[float] = (1, 2, 3)
) -> Catalogue:
    """Each glass at each thickness d, with the transmittance P × internal ^ (d / reference thickness).

    Args:
        internal: Internal transmittance at the reference thickness.
        data: The reference thickness in mm and the reflection factor P by name, or a table of those three columns.
    """
    known = data if isinstance(data, Mapping) else _read_glass_data(Path(data))
    if min(thickness_mm) <= 0:
        raise InputError("Every thickness must be above zero.")
    measured(internal)
    _check_size(len(internal) * len(thickness_mm))
    parts = []
    for name, values in zip(internal.names, internal.values.clip(0, 1), strict=True):
        if name not in known:
            raise InputError(f"The glass data has no row for {name!r}. {suggest(name, known)}")
        reference_mm, factor = known[name]
        if factor == 0:
            log.warning("The glass %r is left out, since its reflection factor is given as 0.", name)
            continue
        if not (reference_mm > 0 and 0 < factor <= 1):
            raise InputError(
                f"The glass {name!r} has a reference thickness of {reference_mm:g} mm and a reflection factor of "
                f"{factor:g}. Give the thickness first, and the factor as a fraction."
            )
        for each_mm in dict.fromkeys(thickness_mm):
            curve = Spectra(internal.wavelength_nm, factor * values ** (each_mm / reference_mm), (), internal.source)
            parts.append(Part(f"{name} {each_mm:g} mm", (curve,), glass=True))
    return Catalogue(tuple(parts))


def _read_glass_data(path: Path) -> dict[str, tuple[float, float]]:
    """The rows that start with a name and two numbers. Titles and headings have none."""
    with refusing_damage(path, "a table of glasses"):
        cells = delimited_cells(read_text(path), str(path))
    known = {}
    for text, numbers in zip(cells.text, cells.numbers, strict=True):
        row = [(cell, number) for cell, number in zip(text, numbers, strict=True) if cell]
        if len(row) >= 3 and np.isfinite([row[1][1], row[2][1]]).all():
            known[row[0][0]] = (row[1][1], row[2][1])
    if not known:
        raise InputError(f"{path} has no row of a glass's name, thickness in mm and reflection factor, in that order.")
    return known


def stacked(catalogue: Catalogue) -> Catalogue:
    """The parts alone and in every stack of two, each with its own surface losses."""
    if catalogue.leds:
        raise InputError("LEDs cannot be stacked. Leave out --stack.")
    count = len(catalogue.parts)
    _check_size(count * (count + 1) // 2)
    pairs = (
        Part(f"{one.name} + {two.name}", one.layers + two.layers, one.glass and two.glass)
        for one, two in combinations(catalogue.parts, 2)
    )
    return Catalogue((*catalogue.parts, *pairs))
