from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from view_support import DATA, LABELS, NOISE, SPECTRA, calibration, stripes

from bandrig.analysis.browsing.excerpt import excerpt_step, read_excerpt
from bandrig.analysis.browsing.probing import probe_pixel, probe_region
from bandrig.analysis.formats.cubes import open_cube
from bandrig.analysis.multivariate import selection
from bandrig.analysis.reflectance import reconstruct


@given(st.integers(0, 50), st.integers(0, 70), st.integers(1, 5000), st.integers(1, 9))
def test_an_excerpt_is_the_strided_slice_however_it_is_tiled(top, left, max_pixels, tile_rows):
    cube = stripes()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(selection, "TILE_VALUES", tile_rows * 6 * (80 - left))
        part = read_excerpt(cube, np.s_[top:, left:], max_pixels)
    for key in ("data", "flags", "noise"):
        np.testing.assert_array_equal(
            getattr(part.cube, key), getattr(cube, key)[:, top :: part.step, left :: part.step]
        )
    x, y = part.positions(*part.index_of(59, 79))
    assert 0 <= 59 - y < part.step and 0 <= 79 - x < part.step
    assert part.index_of(top - 1, left) is None


def test_many_bands_thin_a_cube_sooner():
    assert [excerpt_step(*size) for size in [(16, 2048**2), (16, 8192**2), (200, 2048**2)]] == [1, 4, 3]


def test_a_polygon_takes_the_pixels_whose_centres_it_holds():
    inside = read_excerpt(stripes()).inside([(9.6, 4.4), (30.4, 4.4), (30.4, 20.6), (9.6, 20.6)])
    expected = np.zeros_like(inside)
    expected[4:21, 10:30] = True
    np.testing.assert_array_equal(inside, expected)


def test_a_region_gives_its_planted_spectrum_and_spread_without_its_nan():
    data = DATA.copy()
    data[:, 3, 25] = np.nan
    part = read_excerpt(replace(stripes(), data=data))
    probe = probe_region(part, LABELS == 1)
    np.testing.assert_allclose(probe.mean, SPECTRA[1], atol=0.002)
    np.testing.assert_allclose(probe.uncertainty, NOISE, rtol=0.1)
    for held in (None, calibration()):
        assert probe_region(part, np.isnan(data[0]), held) is None
        assert probe_region(part, LABELS == 9, held) is None


def test_a_pixel_without_noise_claims_no_uncertainty():
    assert probe_pixel(read_excerpt(stripes()), 2, 3).std == pytest.approx([NOISE] * 6)
    assert np.isnan(probe_pixel(read_excerpt(replace(stripes(), noise=None)), 2, 3).uncertainty).all()


def test_reconstructed_probes_agree_with_the_reconstructed_cube(tmp_path):
    cube = replace(stripes(), names=calibration().signature.names)
    part = read_excerpt(cube)
    with open_cube(reconstruct(cube, calibration(), tmp_path / "spectra.h5").path) as written:
        spectra = written.data[()]
    pixel, region = probe_pixel(part, 10, 30, calibration()), probe_region(part, LABELS == 2, calibration())
    np.testing.assert_allclose(pixel.mean, spectra[:, 10, 30], atol=1e-5)
    np.testing.assert_allclose(region.mean, spectra[:, LABELS == 2].mean(axis=1), atol=1e-5)
    assert (pixel.uncertainty > pixel.std).all()
