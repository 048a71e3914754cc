"""Small simulated rigs, driven through their devices alone."""

from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bandrig import open_rig
from bandrig.acquire.rig.file import merged, parse_rig

SMALL = {
    "filters_in": "illumination",
    "camera": {"driver": "simulated", "width": 96, "height": 64},
    "light": {"driver": "simulated"},
    "bands": [
        {"name": "blue", "slot": 1, "centre_nm": 460, "fwhm_nm": 20},
        {"name": "red", "slot": 2, "centre_nm": 630, "fwhm_nm": 20},
    ],
    "simulation": {"noise": "none"},
}


def small_rig(folder=Path(), **changes):
    return parse_rig(merged(SMALL, changes), "small.yaml", folder, "")


@contextmanager
def lit_rig(shown="white", level=2000, flaws=None, **changes):
    """An open rig at its first band, exposed so that a perfect white gives `level` counts above the dark."""
    with open_rig(small_rig(**merged(changes, {"simulation": {"flaws": flaws or {}}}))) as rig:
        optics = rig.file.optics
        rig.place(shown)
        rig.camera.set_exposure_ms(level * optics.noise.electrons_per_count / optics.response[0].sum())
        rig.light.on()
        yield rig


def grab(rig, count=1):
    """(frame, row, column) as floats."""
    return np.array(list(rig.camera.frames(count)), np.float64)


def frames_of(count=1, **settings):
    with lit_rig(**settings) as rig:
        return grab(rig, count)
