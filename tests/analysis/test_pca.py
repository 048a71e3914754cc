import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from multivariate_support import (
    TABLE_1_MEAN,
    TABLE_1_STD,
    TABLE_2,
    TABLE_4,
    WAVELENGTH_NM,
    mixed_cube,
    pixels_of,
    table_2_cube,
)
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from bandrig import Cube, InputError, band_statistics, pca, save_cube
from bandrig.analysis.multivariate import PixelCounts, histograms, selection, tiles


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(selection, "TILE_VALUES", 1000)
    monkeypatch.setattr(tiles, "THREADED_VALUES", 1000)


def test_tables_1_to_4_of_the_paper():
    cube = table_2_cube()
    statistics, model = band_statistics(cube), pca(cube, scale=True)
    assert statistics.mean == pytest.approx(TABLE_1_MEAN)
    assert statistics.std == pytest.approx(TABLE_1_STD)
    assert model.correlation == pytest.approx(TABLE_2)
    # Table 2 has three decimals, which leaves this much of Table 3 open.
    assert model.explained_percent[:2] == pytest.approx([94.1, 5.0], abs=0.06)
    assert model.explained_percent[2:] == pytest.approx([0.59, 0.22, 0.035, 0.022], abs=0.011)
    assert model.loadings[:3] == pytest.approx(np.array(TABLE_4), abs=0.011)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("dtype", ["u2", ">i2", "i4", "f4", "f8"])
def test_agrees_with_scikit_learn(scale, dtype, small_tiles):
    data = mixed_cube().astype(dtype)
    x = StandardScaler(with_std=scale).fit_transform(pixels_of(data))
    peer, model = PCA(svd_solver="full").fit(x), pca(data, scale)
    assert model.explained_percent == pytest.approx(100 * peer.explained_variance_ratio_, abs=1e-9)
    assert model.loadings == pytest.approx(peer.components_, abs=1e-9)
    scores = peer.transform(x)
    assert pixels_of(model.scores(data, dtype=np.float64)) == pytest.approx(scores, abs=1e-8)
    residual, hotelling = model.distances(data, 2, dtype=np.float64).reshape(2, -1)
    assert residual == pytest.approx((scores[:, 2:] ** 2).sum(axis=1))
    assert hotelling == pytest.approx((scores[:, :2] ** 2 / peer.explained_variance_[:2]).sum(axis=1))


def test_a_large_mean_costs_no_digits():
    data = mixed_cube()
    assert pca(data + 1e9).loadings == pytest.approx(pca(data).loadings, abs=1e-7)


@given(seed=st.integers(0, 999), share=st.floats(0.05, 1), bands=st.integers(2, 40))
def test_flagged_masked_and_nan_pixels_stay_out_and_are_counted(seed, share, bands):
    rng = np.random.default_rng(seed)
    data = mixed_cube(bands, 50, 60, seed)
    mask, flagged, missing = rng.random((3, 50, 60)) < np.reshape([share, 0.1, 0.1], (3, 1, 1))
    flags = np.zeros(data.shape, np.uint8)
    flags[-1][flagged], data[-1][flagged] = 1, 1e12
    data[0][missing] = rng.choice([np.nan, np.inf])
    good = mask & ~flagged & ~missing
    model = pca(Cube(data, flags=flags), mask=mask)
    assert model.pixels == PixelCounts(
        good.sum(), (~mask).sum(), (mask & flagged).sum(), (mask & ~flagged & missing).sum()
    )
    assert model.moments.scatter / (good.sum() - 1) == pytest.approx(np.atleast_2d(np.cov(data[:, good])))
    assert np.array_equal(np.isfinite(model.scores(data, 1)[0]), np.isfinite(data[0]))


@pytest.mark.parametrize("bands", ["460,540,630", [1, 3, 5], "460nm, 540 nm,5", ["460 nm", 540.2, "630"]])
def test_bands_and_region(bands, tmp_path):
    data = mixed_cube()
    save_cube(Cube(data, WAVELENGTH_NM), tmp_path / "cube.h5")
    model = pca(tmp_path / "cube.h5", bands=bands, region="5:30,:20")
    part = pca(data[::2, 5:30, :20])
    assert model.loadings == pytest.approx(part.loadings)
    assert model.scores(tmp_path / "cube.h5", [2]) == pytest.approx(part.scores(data[::2], 2)[1:], abs=1e-3)


def test_lazy_scores_slice_like_an_array():
    cube = Cube(mixed_cube())
    model = pca(cube)
    layer, whole = model.score_layer(cube, 3), model.scores(cube, 3)
    for key in [np.s_[:], np.s_[1], np.s_[:, 3:9], np.s_[0, ::3], np.s_[1:, 5, ::4], np.s_[:, -1, 7], np.s_[:, 4:4]]:
        assert np.array_equal(layer[key], whole[key])


@pytest.mark.parametrize("value", [0.1, 4095])
def test_a_constant_band_has_no_weight(value, caplog, small_tiles):
    data = mixed_cube().astype(type(value))
    data[2] = value
    model = pca(data, scale=True)
    assert "band 3" in caplog.text
    assert model.explained_percent == pytest.approx([*pca(data, True, bands="1,2,4-6").explained_percent, 0])
    assert np.isfinite(model.distances(data, 6)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mask": np.zeros((40, 50))}, "mask is empty"),
        ({"mask": np.ones((50, 40))}, "50 × 40, but the cube is 40 × 50"),
        ({"region": "0:41,0:5"}, "rows 0:41"),
        ({"region": "0,0,5,5"}, "ROWS,COLUMNS"),
        ({"region": "0:1,0:1"}, "Too few pixels"),
        ({"bands": "7"}, "no band 7"),
        ({"bands": "bnad 1"}, "Did you mean 'band 1'"),
    ],
)
def test_bad_choices_are_named(options, message):
    with pytest.raises(InputError, match=message):
        pca(mixed_cube(), **options)


def test_what_cannot_be_modelled_or_scored_is_refused():
    data = mixed_cube()
    model = pca(Cube(data, WAVELENGTH_NM, quantity="reflectance"))
    with pytest.raises(InputError, match="no component 7"):
        model.scores(data, 7)
    with pytest.raises(InputError, match="6 bands"):
        model.scores(data[:5])
    with pytest.raises(InputError, match="quantity"):
        model.scores(Cube(data, WAVELENGTH_NM, quantity="radiance"))
    with pytest.raises(InputError, match="constant"):
        pca(np.ones((3, 4, 5)))


def test_statistics_of_an_incomplete_cube(small_tiles):
    data = mixed_cube().astype(np.float32)
    data[4:], data[0, 3, :7] = np.nan, np.nan
    flags = np.zeros(data.shape, np.uint8)
    flags[1, :2] = 1
    cube = Cube(data, flags=flags, status="incomplete")
    found = band_statistics(cube)
    taken = data[:4].astype(float)
    for ours, theirs in [("mean", np.nanmean), ("std", np.nanstd), ("minimum", np.nanmin), ("maximum", np.nanmax)]:
        assert getattr(found, ours) == pytest.approx([*theirs(taken, axis=(1, 2)), np.nan, np.nan], nan_ok=True)
    assert found.not_finite.tolist() == [7, 0, 0, 0, 2000, 2000]
    assert found.flagged.tolist() == [0, 100, 0, 0, 0, 0]
    assert band_statistics(cube, without_flagged=True).mean[1] == pytest.approx(taken[1, 2:].mean())
    with pytest.raises(InputError, match="incomplete"):
        pca(cube)


def test_histograms_of_counts_in_one_pass_are_those_of_two():
    data = np.random.default_rng(0).integers(3, 250, (3, 40, 50)).astype(np.uint8)
    flags, mask = (data > 240).astype(np.uint8), data[0] > 60
    once, twice = (histograms(Cube(each, flags=flags), mask=mask) for each in (data, data.astype(np.int32)))
    assert np.array_equal(once.counts, twice.counts) and np.array_equal(once.edges, twice.edges)
    for ours, theirs in zip(once.statistics.table.rows, twice.statistics.table.rows, strict=True):
        assert ours[1:] == pytest.approx(theirs[1:])
