import tracemalloc

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from bandrig.analysis.frames.averaging import FrameSums


@given(st.sampled_from([8, 10, 12, 13, 14, 15, 16]), st.integers(1, 70), st.booleans())
@example(12, 32, True)
@example(16, 2, True)
@example(8, 600, True)
def test_sums_are_exact_at_any_depth_and_count(bits, count, extreme):
    full_scale, rng = 2**bits - 1, np.random.default_rng(count)
    shape = (count, 3, 23_000 if count < 20 else 500)
    frames = full_scale * rng.integers(0, 2, shape) if extreme else full_scale - rng.integers(0, 40, shape)
    frames[:, 0, 0] = full_scale
    sums = FrameSums(shape[1:], count, full_scale)
    for frame in frames.astype(np.uint8 if bits == 8 else np.uint16):
        sums.add(frame)
    average = sums.finish()
    np.testing.assert_allclose(average.mean, frames.mean(axis=0), rtol=2e-7)
    np.testing.assert_array_equal(average.clipped, (frames == full_scale).sum(axis=0))
    assert average.mean[0, 0] == sums.highest == full_scale
    if count > 1:
        np.testing.assert_allclose(average.variance, frames.var(axis=0, ddof=1), rtol=3e-7)


def test_a_count_over_the_stated_depth_is_noticed():
    sums = FrameSums((2, 2), 2, 4095)
    for value in (100, 65520):
        sums.add(np.full((2, 2), value, np.uint16))
    sums.finish()
    assert sums.highest == 65520


def test_memory_does_not_grow_with_the_frames():
    def peak(count):
        tracemalloc.start()
        sums = FrameSums((256, 256), count, 4095)
        for _ in range(count):
            sums.add(np.full((256, 256), 4000, np.uint16))
        sums.finish()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1000) < 1.05 * peak(40)


def test_a_frame_large_enough_for_two_threads_is_exact():
    frames = np.random.default_rng(0).integers(0, 4096, (3, 1001, 1103), np.uint16)
    sums = FrameSums(frames.shape[1:], len(frames), 4095)
    for frame in frames:
        sums.add(frame)
    found = sums.finish()
    assert np.allclose(found.mean, frames.mean(axis=0)) and np.allclose(found.variance, frames.var(axis=0, ddof=1))
    assert np.array_equal(found.clipped, (frames == 4095).sum(axis=0))
