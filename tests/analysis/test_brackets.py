import numpy as np
import pytest
from PIL import Image

from bandrig.analysis.relief.brackets import Bracket, merge_brackets
from support import shared

TRUTH = np.geomspace(20, 40_000, 200 * 200).reshape(200, 200)


def exposed(share, stated_ms, frames=4, truth=TRUTH):
    rng = np.random.default_rng(int(1e4 * share))
    counts = rng.poisson(4 * share * truth, (frames, *truth.shape)) / 4 + rng.normal(0, 2, (frames, *truth.shape))
    counts = np.minimum(counts, 4000).astype(np.float32)
    return Bracket(counts.mean(axis=0), (counts == 4000).any(axis=0), stated_ms, 4000, frames, counts.var(0, ddof=1))


def test_ratios_are_measured_and_the_stated_noise_is_the_real_one():
    merged = merge_brackets([exposed(1, 100), exposed(0.0625 * 1.08, 6.25), exposed(0.25 * 1.04, 25)])
    assert merged.ratios == pytest.approx([1, 0.0675, 0.26], rel=2e-3)
    for part in np.array_split(np.arange(200), 8):
        assert (merged.signal / TRUTH)[part].mean() == pytest.approx(1, abs=3e-3)
        assert ((merged.signal - TRUTH) / np.sqrt(merged.variance))[part].std() == pytest.approx(1, abs=0.1)
    assert not merged.clipped.any()


def test_merging_is_never_noisier_than_the_best_exposure():
    long = exposed(1, 100)
    merged, dim = merge_brackets([long, exposed(0.25, 25)]), TRUTH < 3000
    assert (merged.signal - TRUTH)[dim].std() < 0.95 * (long.signal - TRUTH)[dim].std()
    assert merged.clipped[TRUTH > 16_500].all() and not merged.clipped[TRUTH < 15_500].any()
    assert merged.signal[merged.clipped].min() > 15_000


def test_without_shared_pixels_the_stated_ratio_counts_and_its_error_says_so():
    truth = np.where(TRUTH > 1000, 12_000.0, 0.0)
    merged = merge_brackets([exposed(1, 100, truth=truth), exposed(0.25, 25, truth=truth)])
    assert merged.ratios[1] == 0.25 and merged.ratio_errors[1] == pytest.approx(0.02)


def test_real_brackets_predict_an_exposure_that_was_left_out():
    folder = shared("brackets/llanos_disks")

    def bracket(ms):
        counts, *darks = (
            np.asarray(Image.open(folder / name), np.float32)[::2, ::2]
            for name in (f"450nm_{ms}ms.png", f"dark_{ms}ms_3.png", f"dark_{ms}ms_4.png")
        )
        return Bracket(counts - np.mean(darks, axis=0), counts == 255, ms, 255 - np.mean(darks))

    merged, held_out = merge_brackets([bracket(ms) for ms in (2000, 500, 100, 50)]), bracket(250)
    assert bracket(2000).clipped.mean() > 0.8 and not merged.clipped.any()
    bright = held_out.signal > 60
    assert np.median(held_out.signal[bright] / merged.signal[bright]) == pytest.approx(250 / 2000, rel=0.02)
