"""What the rig file says of how each luminescence band is to be corrected. It is stored, so `develop` needs no rig."""

import numpy as np
from numpy.typing import NDArray

from bandrig.acquire.rig.file import RigFile
from bandrig.acquire.store.records import Glow
from bandrig.analysis.spectral.spectra import interpolation_matrix

REACH_NM = 60.0
"""Reflectance is not guessed from a band that is further off than this."""
STATED_LEAK = 0.01
"""Stray light that the rig's curves predict is taken as known, from this share of a glow of 1 on."""


def twin_of(rig: RigFile, index: int) -> int | None:
    """The band of plain reflectance that has this other band's filters and colour site, and so its displacement."""
    bands, poses = rig.spec.bands, rig.spec.poses
    alike = (
        at
        for at, band in enumerate(bands)
        if band.plain and (poses[at].axes, band.sites) == (poses[index].axes, bands[index].sites)
    )
    return None if bands[index].plain or not poses[index].axes else next(alike, None)


def glow_of(rig: RigFile, index: int, gain_db: float | None) -> Glow | None:
    """None for a band of another kind. `gain_db` is the camera's own."""
    bands, optics, band = rig.spec.bands, rig.optics, rig.spec.bands[index]
    if band.kind != "luminescence":
        return None
    gains = np.array([1 if each.gain_db is None else 10 ** ((each.gain_db - (gain_db or 0)) / 20) for each in bands])
    e_per_ms = optics.response.sum(axis=1) * gains
    lit_alike = [at for at, each in enumerate(bands) if each.plain and each.beam.lamp == band.beam.lamp]
    excitation = max(lit_alike, key=lambda at: optics.response[at].sum(), default=None)
    unit = e_per_ms[index] / (optics.noise.electrons_per_count if excitation is None else e_per_ms[excitation])

    lamp = rig.instrument.spectrum(band.beam.lamp) * (band.level_percent or 100) / 100
    stray = lamp * optics.filters[index] * optics.detection
    if band.leak is None and stray.sum() > STATED_LEAK * optics.response[index].sum():
        return Glow(unit=unit, excitation=excitation, stray_like=_seen_in(rig, stray))
    twin = twin_of(rig, index)
    like = {
        "lamp": _seen_in(rig, optics.response[index]) if twin is None else {twin: 1.0},
        "filter": _seen_in(rig, lamp) if excitation is None else {excitation: 1.0},
    }
    other = None if band.leak else like["filter"]
    return Glow(unit=unit, excitation=excitation, stray_like=like[band.leak or "lamp"], stray_otherwise=other)


def _seen_in(rig: RigFile, spectrum: NDArray[np.float64]) -> dict[int, float]:
    """The shares of the plain bands that give an object's reflectance for this light. None do if they are far off."""
    plain = {at: float(rig.optics.centre_nm[at]) for at, band in enumerate(rig.spec.bands) if band.plain}
    centres_nm, first = np.unique(list(plain.values()), return_index=True)
    grid_nm, spectrum = rig.optics.wavelength_nm, spectrum / spectrum.sum()
    if not plain or spectrum @ (np.abs(grid_nm[:, None] - centres_nm).min(axis=1) > REACH_NM) > 0.2:
        return {}
    shares = np.ones(1) if len(centres_nm) == 1 else spectrum @ interpolation_matrix(centres_nm, grid_nm)
    return {list(plain)[at]: round(float(share), 3) for at, share in zip(first, shares, strict=True) if share > 0.005}
