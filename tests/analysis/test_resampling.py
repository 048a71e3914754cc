import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from registration_support import Lens
from scipy import ndimage

from bandrig.analysis.errors import InputError
from bandrig.analysis.registration import Alignment, align, align_flags, align_noise, displace

SLIGHT = Alignment((0.3, -0.2), 1.002)
TURNED = Alignment((0.3, -0.2), rotation_deg=0.4)


def within(limit):
    return st.floats(-limit, limit)


def pairs(limit):
    return st.tuples(within(limit), within(limit))


plain = st.builds(Alignment, pairs(20), st.floats(0.98, 1.02))
linear = st.builds(Alignment, pairs(20), st.floats(0.98, 1.02), within(3), st.just(0), pairs(0.01))
curved = st.builds(
    Alignment, pairs(5), st.floats(0.99, 1.01), within(1), within(2), pairs(0.002), pairs(0.3), st.just(500)
)


def moved(alignment, points):
    return points + alignment.displacement_px(points)


def wave(row, column):
    return np.sin(row / 3 + column / 7) * np.cos(column / 4)


@settings(max_examples=30)
@given(linear | curved, linear | curved)
def test_composition_and_inverse_follow_points(first, second):
    points = np.array([[31.0, -170.0], [300, 300], [0, 0]])
    tolerance = 0.1 if first.radius_px or second.radius_px else 1e-5
    np.testing.assert_allclose(moved(first.then(second), points), moved(second, moved(first, points)), atol=tolerance)
    np.testing.assert_allclose(moved(first.inverse(), moved(first, points)), points, atol=tolerance)


@given(plain, plain)
def test_shifts_and_scales_stay_quick_to_resample(first, second):
    assert first.then(second.inverse()).separable


def test_the_terms_mean_what_they_say():
    assert Lens(101, 2 - 1j, 1.01, 3, 2).error_px(Alignment((-1, 2), 1.01, 3, 2, radius_px=50 * 2**0.5)) < 1e-9
    image = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 80)), 2)
    turned = displace(image, Alignment(rotation_deg=5)) - ndimage.rotate(image, 5, reshape=False)
    assert np.abs(turned[8:-8, 8:-8]).max() < 1e-3


@pytest.mark.parametrize("arguments", [((np.nan, 0), 1), ((0, 0), 0), ((0, 0), np.inf), ((0, 0), 1, 0, 2)])
def test_an_impossible_alignment_is_refused(arguments):
    with pytest.raises(InputError, match="An alignment"):
        Alignment(*arguments)


@settings(max_examples=20)
@given(plain | linear | curved)
def test_resampling_matches_the_analytic_picture(alignment):
    shape = 120, 600
    points = np.indices(shape).reshape(2, -1).T - (np.array(shape) - 1) / 2
    sources = moved(alignment, points)
    aligned, outside = align(wave(*points.T).reshape(shape), alignment)
    beyond_px = (np.abs(sources) - np.array(shape) / 2).max(axis=1).reshape(shape)
    assert aligned.dtype == np.float32
    assert outside[beyond_px > 0.1].all() and not outside[beyond_px < -0.1].any()
    np.testing.assert_allclose(aligned[beyond_px < -4], wave(*sources.T).reshape(shape)[beyond_px < -4], atol=2e-3)


@pytest.mark.parametrize("turn_deg", [0, 0.01])
def test_lines_four_pixels_apart_keep_their_contrast(turn_deg):
    lines = np.cos(np.pi / 2 * np.arange(80)) * np.ones((40, 1))
    aligned = align(lines, Alignment((0.5, 0.5), rotation_deg=turn_deg))[0]
    assert aligned[:, 4:-4].std() / lines.std() == pytest.approx(1, abs=0.015)


def test_whole_pixel_shifts_copy_and_mark_what_was_not_seen():
    image = np.random.default_rng(0).random((20, 30), np.float32)
    aligned, outside = align(image, Alignment((2, -3)))
    np.testing.assert_array_equal(aligned[:-2, 3:], image[2:, :-3])
    np.testing.assert_array_equal(aligned[-1, 3:], image[-1, :-3])
    assert outside.sum() == 20 * 30 - 18 * 27
    assert not outside[:-2, 3:].any()


@pytest.mark.parametrize("alignment", [SLIGHT, TURNED])
def test_a_nan_stays_one_pixel_and_a_flag_covers_all_that_it_makes(alignment):
    image, flags = np.ones((20, 20), np.float32), np.zeros((20, 20), np.uint8)
    image[9, 9], flags[9, 9], flags[9, 10] = np.nan, 1, 4
    aligned = align(image, alignment)[0]
    assert np.argwhere(np.isnan(aligned)).tolist() == [[9, 9]]
    np.testing.assert_allclose(aligned[np.isfinite(aligned)], 1, atol=1e-6)
    for bit in (1, 4):
        flagged = align_flags(flags, alignment) & bit > 0
        assert flagged.sum() == 16 and np.abs(align(flags == bit, alignment)[0][~flagged]).max() < 0.03
    np.testing.assert_array_equal(align_flags(flags, Alignment()), flags)


@pytest.mark.parametrize("alignment", [Alignment((0.5, 0.5)), TURNED])
def test_the_noise_is_that_of_the_resampled_values(alignment):
    values = align(np.random.default_rng(0).normal(0, 2, (200, 200)), alignment)[0]
    assert (values / align_noise(np.full(values.shape, 2), alignment)).std() == pytest.approx(1, abs=0.02)
