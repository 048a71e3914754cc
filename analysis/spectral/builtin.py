"""Lamps and reflectance sets by name. The measured ones come from colour-science, which is slow to import."""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

from bandrig.analysis.errors import InputError, suggest
from bandrig.analysis.spectral.spectra import Spectra

HALOGEN_K = 3200.0
PLANCK_NM_K = 1.438777e7
"""The second radiation constant."""
_ALIASES = {"xenon": "Kinoton 75P", "white-led": "LED-B3"}


def colour_science() -> Any:
    """The `colour` module, imported without its notes on optional packages or its change to NumPy's printing."""
    with warnings.catch_warnings(), np.printoptions():
        warnings.simplefilter("ignore")
        import colour
    return colour


def _tabulated(name: str, look_up: Callable[[Any], Spectra]) -> Spectra:
    """A table of colour-science's, kept in the user's cache, since importing that takes longer than most commands."""
    package = find_spec("colour")
    assert package and package.origin
    path = user_cache_path("bandrig") / f"colour-{Path(package.origin).stat().st_mtime_ns}" / f"{quote(name, '')}.npz"
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as file, np.load(file) as kept:
        return Spectra(kept["wavelength_nm"], kept["values"], tuple(kept["names"].tolist()), name)
    table = replace(look_up(colour_science()), source=name)
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        # A reader that meets a half-written file fails its checksum, and looks the table up itself.
        np.savez(path, wavelength_nm=table.wavelength_nm, values=table.values, names=table.names)
    return table


def _planck(temperature_k: float, name: str) -> Spectra:
    grid = np.arange(200.0, 2501.0, 5.0)
    power = grid**-5 / np.expm1(PLANCK_NM_K / (grid * temperature_k))
    return Spectra(grid, power / power.max(), (name,), name)


@cache
def lamp(name: str) -> Spectra:
    """The relative power of `halogen`, `xenon`, `white-led`, `flat`, a radiator as `2850K`, or a CIE illuminant."""
    folded = name.casefold()
    if folded == "halogen":
        return _planck(HALOGEN_K, name)
    if folded == "a":
        # The table ends at 780 nm, but the illuminant is defined as this radiator, and most of it is infrared.
        return _planck(2855.5, name)
    if radiator := re.fullmatch(r"([1-9]\d{3,4}) ?k", folded):
        return _planck(float(radiator[1]), name)
    if folded == "flat":
        return Spectra(np.array([200.0, 2500.0]), np.ones(2), (name,), name)

    def look_up(colour: Any) -> Spectra:
        known = {key: table for table in (colour.SDS_LIGHT_SOURCES, colour.SDS_ILLUMINANTS) for key in table}
        key = {key.casefold(): key for key in known}.get(_ALIASES.get(folded, name).casefold())
        if key is None:
            hint = suggest(name, ["halogen", "flat", *_ALIASES, *known])
            raise InputError(f"There is no lamp named {name!r}. {hint}")
        return Spectra(known[key][key].wavelengths, known[key][key].values)

    return replace(_tabulated(f"lamp {folded}", look_up), names=(name,), source=name)


def observer() -> Spectra:
    """The colour-matching functions of the CIE 1931 2° observer."""
    return _tabulated("observer", lambda colour: _spectra(colour.MSDS_CMFS["CIE 1931 2 Degree Standard Observer"]))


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
    return _tabulated(name, REFLECTANCE_SETS[name])
