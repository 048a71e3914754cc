"""Real cubes, whose bands are far more collinear than planted ones, against scikit-learn and ikpls."""

import numpy as np
import pytest
from ikpls.numpy import PLS
from multivariate_support import pixels_of
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler

from bandrig import open_cube, pca, regress
from support import shared

CUBES = [
    "cave_chart_and_stuffed_toy",
    "corn_kernel/corn-kernel-hyperspectral.hdr",
    "llanos_colorchecker/d2_colorChecker30cm_dHyper.mat",
]


@pytest.fixture(scope="module", params=CUBES)
def data(request):
    with open_cube(shared(f"cubes/{request.param}")) as cube:
        step = -(-cube.shape[1] // 200)
        return np.asarray(cube.data[:])[:, ::step, ::step]


def assert_close(ours, theirs, share):
    assert np.abs(ours - theirs).max() <= share * np.abs(theirs).max()


@pytest.mark.parametrize("scale", [False, True])
def test_pca(data, scale):
    x = StandardScaler(with_std=scale).fit_transform(pixels_of(data))
    peer, model = PCA(7, svd_solver="full").fit(x), pca(data, scale)
    assert_close(model.explained_percent[:7], 100 * peer.explained_variance_ratio_, 1e-9)
    assert_close(model.loadings[:7], peer.components_, 1e-9)
    assert_close(pixels_of(model.scores(data, 7, dtype=np.float64)), peer.transform(x), 1e-9)


def test_regression(data):
    ratio = data[-2] / (data[1] + 1.0)
    y, x = 255.0 * (ratio > np.percentile(ratio, 70)), pixels_of(data)
    constant = x.var(axis=0).sum()
    result = regress(data, y, ridge=[constant])
    ranks, y = len(result.pls.parameters), y.ravel()
    peer = PLS(algorithm=1, scale_X=False, scale_Y=False)
    peer.fit(x, y, ranks)
    axes = PCA(ranks, svd_solver="full").fit(x)
    along = LinearRegression().fit(axes.transform(x), y).coef_
    for rank in range(ranks):
        assert_close(result.pls.coefficients[rank], peer.B[rank, :, 0], 1e-8)
        assert_close(result.pcr.coefficients[rank], along[: rank + 1] @ axes.components_[: rank + 1], 1e-8)
    assert_close(result.ridge.coefficients[0], Ridge(constant, solver="svd").fit(x, y).coef_, 1e-8)
    assert_close(result.mlr.coefficients[0], LinearRegression().fit(x, y).coef_, 1e-8)
