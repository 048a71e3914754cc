import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bandrig
from bandrig import Cube, Flag, InputError
from bandrig.analysis.frames.averaging import FrameSums
from bandrig.analysis.frames.correction import reference_flags, to_reflectance
from bandrig.analysis.imported.correction import corrected_cube
from support import run


def average(frames, full_scale):
    sums = FrameSums(frames.shape[1:], len(frames), full_scale)
    for frame in frames:
        sums.add(frame)
    return sums.finish()


@given(st.integers(2, 70), st.sampled_from([8, 12, 16]), st.integers(0, 99))
def test_frame_sums_agree_with_numpy_on_a_stack(count, bits, seed):
    full_scale = 2**bits - 1
    frames = np.random.default_rng(seed).choice([0, 1, full_scale // 2, full_scale], (count, 5, 7)).astype(np.uint16)
    found = average(frames, full_scale)
    np.testing.assert_allclose(found.mean, frames.mean(axis=0), rtol=1e-6)
    np.testing.assert_allclose(found.variance, frames.var(axis=0, ddof=1), rtol=1e-6)
    np.testing.assert_array_equal(found.clipped, (frames == full_scale).sum(axis=0))


@pytest.mark.parametrize("full_scale", [4095, 65520])
def test_many_frames_at_full_scale_do_not_overflow(full_scale):
    found = average(np.full((3000, 2, 2), full_scale, np.uint16), full_scale)
    assert (found.mean == full_scale).all() and (found.variance == 0).all() and (found.clipped == 3000).all()


def test_a_pixel_that_clips_in_one_frame_is_counted_though_no_mean_reaches_full_scale():
    frames = np.random.default_rng(1).normal(4050, 40, (16, 100, 100)).round().clip(0, 4095).astype(np.uint16)
    found = average(frames, 4095)
    assert found.mean.max() < 4095
    assert np.mean(found.clipped > 0) == pytest.approx(0.89, abs=0.02)


def test_reflectance_is_unclamped_and_a_starved_pixel_is_no_huge_number():
    dark, white, counts = (np.full((8, 8), level, np.float32) for level in (100, 3100, 1600))
    counts[0, 0], white[1, 1] = 90, 101
    flags = reference_flags(dark, white, 4095)
    values, _ = to_reflectance(counts, dark, white, flags)
    assert values[4, 4] == 0.5 and values[0, 0] == pytest.approx(-10 / 3000)
    assert np.isnan(values[1, 1]) and flags[1, 1] == Flag.STARVED and np.count_nonzero(flags) == 1


def planted():
    rng = np.random.default_rng(2)
    truth, dark, span = rng.random((3, 20, 9)), rng.uniform(50, 90, (3, 1, 9)), rng.uniform(2e3, 3e3, (3, 1, 9))
    return truth, Cube(dark + truth * span, [500, 600, 700]), dark, dark + span


@pytest.mark.parametrize("rows", [20, 7])
def test_references_from_other_software_serve_whole_or_as_line_scans(tmp_path, rows):
    truth, counts, dark, white = planted()
    ripple = np.linspace(-5, 5, rows)[:, None] if rows != 20 else np.zeros((20, 1))
    for name, cube in {"raw": counts, "dark": Cube(dark + ripple), "white": Cube(white + ripple)}.items():
        bandrig.save_cube(cube, tmp_path / f"{name}.hdr")
    references = "--dark", tmp_path / "dark.hdr", "--white", tmp_path / "white.hdr"
    run("correct", tmp_path / "raw.hdr", *references, "--white-reflectance", 0.9, "-o", tmp_path / "out.h5")
    with bandrig.open_cube(tmp_path / "out.h5") as cube:
        np.testing.assert_allclose(cube.data[:], 0.9 * truth, atol=1e-6)
        assert cube.quantity == "reflectance" and list(cube.wavelength_nm) == [500, 600, 700]


def test_imported_pixels_at_full_scale_are_flagged():
    _, counts, dark, white = planted()
    counts.data[1, 2, 3] = 4095
    flags = corrected_cube(counts, Cube(dark), Cube(white), full_scale=4095).flags[:]
    assert flags[1, 2, 3] & Flag.CLIPPED and np.count_nonzero(flags) == 1


def test_imported_references_that_do_not_fit_are_refused_by_cause():
    _, counts, dark, white = planted()
    for wrong_dark, wrong_white, cause in (
        (Cube(white), Cube(dark), "swapped"),
        (Cube(dark), Cube(white[:2]), "shape"),
        (Cube(dark), Cube(white, [500, 600, 750]), "wavelengths"),
    ):
        with pytest.raises(InputError, match=cause):
            corrected_cube(counts, wrong_dark, wrong_white)
    with pytest.raises(InputError, match="already"):
        corrected_cube(corrected_cube(counts, Cube(dark), Cube(white)), Cube(dark), Cube(white))
