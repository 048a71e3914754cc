"""Multiband imaging at a stereoscope. The public names load on first use, so that the command starts quickly."""

from importlib import import_module
from typing import Any

_HOMES = {
    "analysis.cube": ["Cube"],
    "analysis.errors": ["InputError"],
    "analysis.flags": ["Flag"],
    "analysis.formats.cubes": ["open_cube", "save_cube"],
    "analysis.formats.spectra_files": ["read_spectra", "save_spectra"],
    "analysis.formats.convert": ["convert"],
    "analysis.multivariate": ["band_statistics", "pca", "segment", "regress", "predict"],
    "analysis.optics": ["Optics"],
    "analysis.reflectance": ["calibrate", "reconstruct"],
    "analysis.spectra": ["Spectra"],
    "acquire.capture": ["capture"],
    "acquire.characterise": ["characterise"],
    "acquire.doctor": ["doctor"],
    "acquire.rig": ["open_rig"],
    "acquire.rigfile": ["load_rig"],
    "drivers.errors": ["DeviceError"],
    "simulation.design": ["design_target", "design_filters", "evaluate_design"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"bandrig.{home}"), name)
    raise AttributeError(f"module 'bandrig' has no attribute {name!r}")
