"""Blotches as the steps over their rims."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from bandrig.analysis.quality.blotches import from_steps, steps_of, summed_around


@given(st.integers(2, 50), st.integers(2, 50), st.integers(0, 1000))
def test_any_map_comes_back_from_its_steps(rows, columns, seed):
    levels = np.random.default_rng(seed).normal(size=(rows, columns))
    assert from_steps(steps_of(levels)) == pytest.approx(levels - np.median(levels), abs=1e-8)


def test_sums_under_a_gaussian_are_scipys():
    image = np.random.default_rng(0).normal(size=(30, 45))
    expected = gaussian_filter(image, 2.5, mode="constant", truncate=7) * 2 * np.pi * 2.5**2
    assert summed_around(image, 2.5) == pytest.approx(expected, abs=1e-3)
