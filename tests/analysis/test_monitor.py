from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from skimage import data

from bandrig.analysis.frames.focus import sharpness
from bandrig.analysis.frames.monitor import BINS, CLIPPED, display_bytes, levels


def exposed(scene, blur_px, counts, seed=0):
    rng = np.random.default_rng(seed)
    mean = gaussian_filter(scene / 255 * counts, blur_px)
    return (mean + rng.normal(size=mean.shape) * np.sqrt(mean / 2 + 9)).clip(0).astype(np.uint16)


@pytest.mark.parametrize("scene", [data.camera, data.coins, data.page, data.grass])
@pytest.mark.parametrize("counts", [300, 3500])
def test_sharpness_falls_with_each_step_of_blur_in_photographs(scene, counts):
    figures = [sharpness(exposed(scene(), blur_px, counts)) for blur_px in (0, 0.6, 1, 2, 4, 8)]
    assert all(sharper > 1.03 * softer for sharper, softer in pairwise(figures))


def test_noise_hot_pixels_and_exposure_do_not_pass_for_detail():
    bright, dim = (exposed(data.camera(), 3, counts) for counts in (3500, 300))
    assert sharpness(dim) == pytest.approx(sharpness(bright), rel=0.05)
    hot = bright.copy()
    hot.flat[np.random.default_rng(1).choice(hot.size, 100)] = 4095
    assert sharpness(hot) == pytest.approx(sharpness(bright), rel=0.05)


def test_sharpness_sees_lines_of_either_direction_in_a_large_frame():
    lines = np.tile(1000 + 500 * np.sin(np.arange(1500) / 2), (1500, 1))
    expected = 100 * 500 * 2 * np.sin(0.5) / 2 / 1000
    assert (sharpness(lines), sharpness(lines.T)) == pytest.approx((expected, expected), rel=0.02)


@pytest.mark.parametrize("image", [np.zeros((9, 9)), np.ones((0, 5)), np.ones((2, 50)), np.full((9, 9), 7)])
def test_an_empty_or_plain_picture_has_no_sharpness(image):
    assert sharpness(image) == 0


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 6), st.integers(0, 10**6))
def test_thinning_hides_no_clipped_pixel(rows, columns, step, at):
    frame = np.full((rows, columns), 4094, np.uint16)
    row, column = divmod(at % frame.size, columns)
    frame[row, column] = 4095
    seen = levels(frame, 4095)
    assert seen.clipped_share == 1 / frame.size
    marked = display_bytes(frame, 4095, step, seen.clipped) == CLIPPED
    assert np.argwhere(marked).tolist() == [[row // step, column // step]]


def test_levels_follow_the_full_scale_and_not_the_type():
    frame = np.array([[0, 1000], [2048, 5000]], np.uint16)
    assert levels(frame, 65520).clipped is None
    assert np.flatnonzero(levels(frame, 4095).shares).tolist() == [0, 31, BINS // 2, BINS - 1]
    assert display_bytes(frame, 4095).tolist() == [[0, 134], [185, 254]]
