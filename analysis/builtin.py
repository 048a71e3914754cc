"""Lamps and reflectance sets by name. The measured ones come from colour-science, which is slow to import."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.spectra import Spectra

HALOGEN_K = 3200.0
_ALIASES = {"xenon": "Kinoton 75P", "white-led": "LED-B3"}


def colour_science() -> Any:
    """The `colour` module, imported without its notes on optional packages or its change to NumPy's printing."""
    with warnings.catch_warnings(), np.printoptions():
        warnings.simplefilter("ignore")
        import colour
    return colour


def _planck(temperature_k: float, name: str) -> Spectra:
    grid = np.arange(200.0, 2501.0, 5.0)
    power = grid**-5 / np.expm1(1.438777e7 / (grid * temperature_k))
    return Spectra(grid, power / power.max(), (name,), name)


@cache
def lamp(name: str) -> Spectra:
    """The relative power of `halogen`, `xenon`, `white-led`, `flat`, or a CIE illuminant such as `D65` or `A`."""
    folded = name.casefold()
    if folded == "halogen":
        return _planck(HALOGEN_K, name)
    if folded == "a":
        # The table ends at 780 nm, but the illuminant is defined as this radiator, and most of it is infrared.
        return _planck(2855.5, name)
    if folded == "flat":
        return Spectra(np.array([200.0, 2500.0]), np.ones(2), (name,), name)
    colour = colour_science()
    known = {key: table for table in (colour.SDS_LIGHT_SOURCES, colour.SDS_ILLUMINANTS) for key in table}
    key = {key.casefold(): key for key in known}.get(_ALIASES.get(folded, name).casefold())
    if key is None:
        raise InputError(f"There is no lamp named {name!r}. {suggest(name, ['halogen', 'flat', *_ALIASES, *known])}")
    curve = known[key][key]
    return Spectra(curve.wavelengths, curve.values, (name,), name)


def _spectra(curves: Any) -> Spectra:
    return Spectra(curves.wavelengths, curves.values.T, tuple(curves.labels))


def _chart(key: str) -> Callable[[Any], Spectra]:
    return lambda colour: _spectra(
        colour.colorimetry.sds_and_msds_to_msds(list(colour.SDS_COLOURCHECKERS[key].values()))
    )


def _general() -> Spectra:
    """CIE 224 and RAW-to-ACES together, without the fluorescent samples, which no reflectance describes."""
    first, second = reflectance_set("cie224"), reflectance_set("rawtoaces")
    both = Spectra(first.wavelength_nm, np.vstack([first.values, second.values]), first.names + second.names)
    return both.take(np.flatnonzero(both.values.max(axis=1) <= 1))


GENERAL_LIBRARY = "general"
REFLECTANCE_SETS: dict[str, Callable[[Any], Spectra]] = {
    "colorchecker": _chart("BabelColor Average"),
    "pmc": _chart("PMC"),
    "cie224": lambda colour: _spectra(colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5))),
    "rawtoaces": lambda colour: _spectra(colour.characterisation.read_training_data_rawtoaces_v1()),
    GENERAL_LIBRARY: lambda colour: _general(),
}
CHART_GRIDS = {"colorchecker": (4, 6), "pmc": (5, 6)}
"""The rows and columns of the sets that are physical charts. Their spectra are in reading order."""


@cache
def reflectance_set(name: str) -> Spectra:
    """The measured spectra of a key of `REFLECTANCE_SETS`."""
    if name not in REFLECTANCE_SETS:
        raise InputError(f"There are no built-in spectra named {name!r}. {suggest(name, REFLECTANCE_SETS)}")
    return replace(REFLECTANCE_SETS[name](colour_science()), source=name)
