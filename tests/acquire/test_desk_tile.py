"""Smudges and texture of the white tile, and dust in the optics, on the second bench."""

import numpy as np
import pytest
from desk.captures import capture_on, check, named
from desk.physics import Desk
from desk.plug_in import opened
from desk.scoring import ERROR, errors

import bandrig


def test_a_smudge_is_mended_from_the_closing_white(monkeypatch):
    lay, corners = Desk.lay, iter([(24, 24), (42, 42)])

    def laid_apart(desk, what):
        lay(desk, what)
        if what == "white":
            desk.tile_corner = np.array(next(corners))

    monkeypatch.setattr(Desk, "lay", laid_apart)
    result, error, _ = capture_on(bands=1, smudge=0.25, smudge_area=0.03, tile_play_px=30)
    assert result.verdict == "pass" and error < 0.004 and "mended" in check(result, "white").detail


@pytest.mark.parametrize("quirks", [{"smudge": 0.25}, {"smudge": 0.2, "dust": 0.1, "thing": "card"}, {"texture": 0.04}])
def test_marks_of_a_tile_that_is_never_moved_show_in_the_object(quirks):
    result, error, _ = capture_on(bands=1, side_px=96, tile_play_px=0, **quirks)
    assert error > ERROR and named(result) == {"white"}
    assert check(result, "white").error == pytest.approx(error, rel=0.45)


def test_dust_in_the_optics_and_the_sensors_own_pattern_are_no_marks():
    result, error, _ = capture_on(bands=1, side_px=96, dust=0.15, gain_pattern=0.03)
    assert result.verdict == "pass" and error < 0.004


def test_a_smudge_that_is_moved_too_little_to_clear_its_place_is_named():
    desk = Desk("manuscript", 3, 96, 1, smudge=0.3, smudge_area=0.06)
    lay, corners = desk.lay, iter([(48, 42), (48, 48), (48, 56)])
    desk.lay = lambda what: (lay(what), setattr(desk, "tile_corner", next(corners)))
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert errors(result.cube, desk.truth())[0] > ERROR and "mended" in check(result, "white").detail
    assert named(result) == {"white"}


def test_a_smudge_shows_although_deeper_dust_overlaps_it():
    desk = Desk("card", 3, 128, 1, smudge=0.07, tile_play_px=0, gain_pattern=0.02)
    desk.thing[:] = 0.7
    desk.gains *= 1 - 0.12 / (1 + (np.hypot(desk.points_px[0], desk.points_px[1] - 12) / 13) ** 8)
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert named(result) == {"white"}
    assert check(result, "white").error == pytest.approx(errors(result.cube, desk.truth())[0], rel=0.3)


@pytest.mark.parametrize("seed", [3, 4])
def test_a_lamps_bright_spot_is_not_blamed_on_the_tile_under_a_busy_object(seed):
    desk = Desk("manuscript", seed, 96, 1)
    desk.falloff *= 0.8 + 0.2 * np.exp(-np.square(desk.points_px - 10).sum(axis=0) / (2 * 16**2))
    with opened(desk) as rig:
        result = bandrig.capture(rig)
    assert result.verdict == "pass" and errors(result.cube, desk.truth())[0] < ERROR


@pytest.mark.parametrize(("thing", "seed"), [("painting", 13), ("manuscript", 12)])
def test_dust_is_not_taken_for_a_smudge_where_the_object_hides_a_part_of_its_rim(thing, seed):
    desk = Desk(thing, seed, 128, 1, dust=0.1, tile_play_px=0)
    with opened(desk, references={"settle_limit_s": 0}) as rig:
        assert check(bandrig.capture(rig), "white").error < 0.004
