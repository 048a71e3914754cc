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
    result = bandrig.capture(dull)
    glow, flagged = result.cube.data[2], result.cube.flags[2] > 0
    assert not any("overexposure" in finding for finding in result.findings)
    assert 0 < flagged.mean() < 0.03
    assert np.abs(glow[~flagged]).max() < 0.03


def test_the_leak_that_one_tile_shows_is_taken_out_of_all():
    """On bare porcelain no glow comes out negative, so a tile of it cannot tell that the filter is the cause."""
    drive = {"driver": "simulated", "travel_um": [-14000, 14000]}
    flaws = {"lamps": {"uv": {"leak": 0}}, "filter_leak": 0.002}
    glowing = {name: {"glow_percent": 1, "glow_nm": 600} for name in ("porcelain", "green", "turquoise")}
    given = SAUCER.changed(
        axes={"x": drive, "y": drive},
        camera={"height": 48},
        simulation={"flaws": flaws, "materials": glowing, "depth_of_field_um": 1e5},
    )
    with bandrig.open_rig(given) as rig:
        cube = bandrig.capture(rig, area_mm=(22, 3)).cube
        truth = rig.bench.truth(cube.shape[1:])[2]
    off = np.where(cube.flags[2] == 0, cube.data[2] - truth, np.nan)
    assert np.abs(np.nanmedian(off[4:-4], axis=0)).max() < 0.02
