"""Captures on the desk, which shares nothing with the simulator. benchmarks/benches.py mixes their flaws at random."""

from capture_support import raised

import bandrig
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import errors, where_it_swayed


def capture_on(thing="chart", keys=None, bands=2, side_px=64, **quirks):
    """The result, its RMS error, and the desk."""
    desk = Desk(thing, 3, side_px, bands, **quirks)
    with opened(desk, **keys or {}) as rig:
        result = bandrig.capture(rig)
    truth = where_it_swayed(result.cube, desk.truth())[0] if "shake_px" in quirks else desk.truth()
    return result, errors(result.cube, truth)[0], desk


def named(result):
    return {name for _, name in raised(result)}


def check(result, name, band=0):
    return next(each for each in result.bands[band].checks if each.name == name)
