"""Where the bands of a cube are put, and the bounds that go with that."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from registration_support import china_band, enamel_height, lit, noisy, photograph, target
from scipy import ndimage

from bandrig.analysis.registration import Alignment, Known, Placer, measure_alignment
from bandrig.analysis.registration.known import updated

SIZE = 192
SHAPE = SIZE, SIZE
STILL, WEDGE = Alignment(), Alignment((1.4, -2.2))
KEPT = Known(WEDGE, 0.05, "captures")
FRESH = Known(WEDGE, 0.05, "target", fresh=True)
ROW, COLUMN = np.indices(target(SIZE).shape) / 4


def blobs(seed):
    return 0.2 + 0.6 * (ndimage.gaussian_filter(np.random.default_rng(seed).random(ROW.shape), 12) > 0.5)


def place(*bands):
    """Each band is a fine picture, its true alignment, and perhaps what is known of it and its slide."""
    placer, rng = Placer(), np.random.default_rng(0)
    return [
        placer.place(str(index), noisy(photograph(fine, SIZE, truth), rng, 0.003), None, *known)
        for index, (fine, truth, *known) in enumerate(bands)
    ]


def error_px(placed, truth):
    return truth.inverse().then(placed.alignment).worst_px(SHAPE)


def assert_right(placed, truth, basis):
    assert (placed.basis, placed.aligned) == (basis, True)
    assert error_px(placed, truth) <= min(placed.uncertainty_px, 0.15)


def test_bounds_add_along_a_chain():
    first, last, end = blobs(1), blobs(2), Alignment((-3, 0.7))
    both = np.where((ROW // 32 + COLUMN // 32) % 2, first, last)
    _, middle, placed = place((first, STILL), (both, WEDGE), (last, end))
    link = place((both, WEDGE), (last, end))[1]
    assert_right(placed, end, "scene")
    assert placed.through == "1"
    assert placed.uncertainty_px == pytest.approx(middle.uncertainty_px + link.uncertainty_px, rel=0.2)


def test_a_band_that_cannot_be_measured_lends_no_bound():
    _, lost, follower, again = place((blobs(1), STILL), (blobs(2), WEDGE), (blobs(2), STILL), (blobs(1), WEDGE))
    assert (lost.basis, lost.alignment, lost.unrelated, lost.aligned) == ("nothing", STILL, True, False)
    assert math.isinf(follower.edge_uncertainty_px) and "band 1" in follower.doubt()
    assert error_px(follower, WEDGE.inverse()) < 0.1
    assert_right(again, WEDGE, "scene")


def test_a_blank_band_needs_no_place_and_is_no_reference():
    blank, reference, placed = place((0.5 + ROW / 4000, STILL), (blobs(1), STILL), (blobs(1), WEDGE))
    assert blank.aligned and reference.basis == "reference"
    assert_right(placed, WEDGE, "scene")


def test_another_picture_is_placed_by_what_is_known_of_its_filter():
    placed = place((blobs(1), STILL), (blobs(2), WEDGE, KEPT))[1]
    assert_right(placed, WEDGE, "kept")
    assert placed.unrelated and placed.seen is None


def test_a_wedge_of_30_px_is_no_departure():
    far = Alignment((-21.3, 22.6))
    for known in (None, Known(far, 0.05, "captures")):
        placed = place((blobs(1), STILL), (blobs(1), far, known))[1]
        assert placed.aligned and error_px(placed, far) < 0.05 and placed.departure_px == 0


@pytest.mark.parametrize("angle", [0, 0.6])
@pytest.mark.parametrize("regular", [True, False])
def test_stripes_are_aligned_across(angle, regular):
    across = np.array([np.sin(angle), np.cos(angle)])
    along = ROW * across[0] + COLUMN * across[1]
    stripes = (
        0.5 + 0.3 * np.sin(along / 3) if regular else np.random.default_rng(0).random(99)[(along // 9).astype(int)]
    )
    placed = place((stripes, STILL), (stripes, WEDGE))[1]
    assert placed.aligned and math.isinf(placed.uncertainty_px) and placed.seen is None
    assert abs(np.subtract(placed.alignment.shift_px, WEDGE.shift_px) @ across) < placed.edge_uncertainty_px


def test_a_weave_is_aligned_on_its_nearest_repeat_or_on_the_known_one():
    weave, far = 0.5 + 0.3 * np.sin(ROW * 0.7) * np.sin(COLUMN * 0.7), Alignment((7.5, -6))
    placed = place((weave, STILL), (weave, Alignment((0.8, -1))))[1]
    assert placed.aligned and error_px(placed, Alignment((0.8, -1))) < 0.1 and math.isinf(placed.uncertainty_px)
    assert error_px(place((weave, STILL), (weave, far))[1], far) > 4
    assert_right(place((weave, STILL), (weave, far, Known(far, 0.05, "captures")))[1], far, "kept")


@pytest.mark.parametrize("elevation_deg", [50, 25])
def test_shadows_do_not_move_a_band(elevation_deg):
    first, second = (lit(china_band(SIZE, 500), enamel_height(SIZE), side, elevation_deg) for side in (20, 140))
    assert measure_alignment(photograph(first, SIZE), photograph(second, SIZE)).alignment.worst_px(SHAPE) > 0.15
    placed = place((first, STILL), (second, STILL))[1]
    assert (placed.alignment, placed.aligned, placed.seen) == (STILL, False, None)
    assert "shaded" in placed.doubt()
    assert_right(place((first, STILL), (second, WEDGE, KEPT))[1], WEDGE, "kept")


@pytest.mark.parametrize("known", [None, Known(STILL, 0.05, "target", fresh=True)])
def test_a_small_chart_is_not_moved_by_a_whole_patch(known):
    """Its thin lines hold three materials in every cell, so a shift by one patch may by chance fit better."""
    rng, inside = np.random.default_rng(0), np.arange(120) % 20 > 1
    for _ in range(4):
        placer, patches = Placer(), rng.uniform(0.03, 0.3, (3, 4, 6)) + 0.6 * (rng.random((3, 4, 6)) < 0.25)
        for index, band in enumerate(
            np.where(np.outer(inside[:80], inside), patches.repeat(20, 1).repeat(20, 2), 0.03)
        ):
            placed = placer.place(str(index), noisy(band, rng, 0.002), None, known if index else None)
            assert placed.alignment.worst_px(band.shape) < 2 and not placed.unrelated


@pytest.mark.parametrize("shape", [(1, 1), (2, 50), (12, 12), (32, 32), (33, 100)])
def test_no_picture_is_too_odd_to_be_placed(shape):
    row, column = np.indices(shape)
    pictures = [np.full(shape, np.nan), 0.0 * row, 1.0 * column, column % 2, np.where(row == 5, np.inf, 1.0), row > 9]
    for first, second in product(pictures, repeat=2):
        placer = Placer()
        placer.place("first", first.astype(np.float32))
        placed = placer.place("second", second.astype(np.float32))
        assert placed.edge_uncertainty_px >= 0 and placed.alignment.worst_px(shape) < 1


def test_a_bump_is_carried_to_a_band_that_cannot_show_it():
    bumped = Alignment((2, 1)).then(WEDGE)
    _, seen, silent = place((blobs(1), STILL), (blobs(1), bumped, FRESH), (blobs(2), bumped, FRESH))
    assert seen.departure_px == pytest.approx(5**0.5, abs=0.1)
    assert_right(seen, bumped, "scene")
    assert_right(silent, bumped, "target")


def test_an_old_displacement_that_the_scene_belies_is_doubted_until_it_is_borne_out():
    bumped = Alignment((2, 1)).then(WEDGE)
    seen, silent = (blobs(1), bumped, KEPT), (blobs(2), bumped, KEPT)
    assert not place((blobs(1), STILL), seen, silent)[2].aligned
    assert_right(place((blobs(1), STILL), seen, seen, silent)[3], bumped, "kept")


def test_the_slide_of_a_retake_moves_that_band_alone():
    slide = Known(Alignment((0, 1)), 0.05, "captures")
    slid = slide.alignment.then(WEDGE)
    _, retaken, later = place((blobs(1), STILL), (blobs(2), slid, KEPT, slide), (blobs(3), WEDGE, KEPT))
    assert_right(retaken, slid, "kept")
    assert_right(later, WEDGE, "kept")


def test_one_capture_that_disagrees_casts_doubt_and_a_second_takes_over():
    printed, other = replace(FRESH, fresh=False), Known(Alignment((1.4, 0)), 0.1, "captures")
    doubted = updated(printed, other, SHAPE)
    assert doubted.alignment == WEDGE and doubted.doubt_px > 2.2
    assert updated(doubted, KEPT, SHAPE) == printed == updated(other, FRESH, SHAPE)
    assert updated(doubted, other, SHAPE) == other
