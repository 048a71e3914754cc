"""Luminescence of a glazed object under a lamp that leaks, where the stray light outweighs the glow."""

import numpy as np

import bandrig
from bandrig.simulation.materials import CHINAWARE

RIG = bandrig.load_rig("conservation", camera={"width": 96, "height": 72})
SAUCER = RIG.changed(
    bands=[band | {"frames": 4} for band in RIG.settings["bands"] if band["name"] in ("600", "365", "glow 600")],
    references={"settle_limit_s": 0},
    setup={"name": "wide", "pixel_size_um": 70, "registration": "none"},
    simulation={"scene": "saucer", "flaws": {"lamps": {"uv": {"uneven": 0.4, "leak": 0.01}}}},
)


def test_neither_paint_that_does_not_glow_nor_a_glint_shows_a_glow():
    dull = SAUCER.changed(simulation={"materials": {name: {"glow_percent": 0} for name in CHINAWARE}})
    cube = bandrig.capture(dull).cube
    glow, flagged = cube.data[2], cube.flags[2] > 0
    assert 0 < flagged.mean() < 0.03
    assert np.abs(glow[~flagged]).max() < 0.03
