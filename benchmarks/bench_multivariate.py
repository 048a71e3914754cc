"""PCA, regression and brushing against Spectral Python, scikit-learn, ikpls and matplotlib.

Each peer is handed its pixels already in the order that it wants. Sums are in float64 on both sides.
"""

import contextlib
import io

import numpy as np
import spectral
from harness import CUBE_SHAPES, race, synthetic_cube
from ikpls.fast_cross_validation.numpy import PLS as CrossValidatedPLS
from ikpls.numpy import PLS
from matplotlib.path import Path
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from bandrig import Cube, pca, predict, regress
from bandrig.analysis.multivariate import FeatureSpace

FOLDS = 7
PLS_GOALS = {"small": 8, "medium": 15, "wide": 7}


def pca_row(size, cube, pixels):
    def ours():
        return pca(cube).scores(cube, 3)

    def with_spectral():
        image = pixels.reshape(*cube.shape[1:], -1)
        return spectral.principal_components(image).reduce(num=3).transform(image)

    def with_scikit_learn():
        return PCA(3, svd_solver="covariance_eigh").fit_transform(pixels)

    assert np.allclose(ours().reshape(3, -1).T, with_scikit_learn(), atol=1e-2)
    job, peers = (
        f"PCA and 3 score images, {size}",
        {"Spectral Python": with_spectral, "scikit-learn": with_scikit_learn},
    )
    return min((race(job, name, ours, peer, 2, 5) for name, peer in peers.items()), key=lambda row: row.ratio)


def blocks_of(y):
    """Each pixel's block of whole rows."""
    cuts = len(y) * np.arange(1, FOLDS) // FOLDS
    return np.searchsorted(cuts, np.arange(len(y)), side="right").repeat(y.shape[1])


def pls_row(size, cube, pixels, y):
    ranks, blocks, flat_y = min(len(cube), 20), blocks_of(y), y.ravel()
    options = {"algorithm": 2, "scale_X": False, "scale_Y": False}

    def ours():
        result = regress(cube, y, folds=FOLDS)
        return result.pls.press, predict(cube, result.model("pls", 3)).image

    def peer():
        with contextlib.redirect_stdout(io.StringIO()):
            press = CrossValidatedPLS(**options).cross_validate(
                pixels, flat_y, ranks, blocks, lambda a, b: ((a - b) ** 2).sum(axis=(1, 2)), n_jobs=1, verbose=0
            )
        model = PLS(**options)
        model.fit(pixels, flat_y, ranks)
        return sum(press.values()), model.predict(pixels, 3).reshape(y.shape)

    # These cubes have four sources. Far past that rank, ikpls drifts away from least squares.
    (press, image), (peer_press, peer_image) = ours(), peer()
    assert np.allclose(press[:6], peer_press[:6], rtol=1e-8)
    assert np.allclose(image, peer_image, atol=1e-3)
    return race(f"PLS, {ranks} ranks, {FOLDS}-fold CV, prediction, {size}", "ikpls", ours, peer, PLS_GOALS[size], 3)


def pcr_row(cube, pixels, y):
    def ours():
        result = regress(cube, y, folds=FOLDS)
        return result.pcr.press, result.ridge_path.press, predict(cube, result.model("pcr", len(cube))).image

    def peer():
        scores = PCA(svd_solver="covariance_eigh").fit_transform(pixels)
        return LinearRegression().fit(scores, y.ravel()).predict(scores)

    assert np.allclose(ours()[2].ravel(), peer(), atol=1e-3)
    job = "PCR of all ranks and a ridge path, both with CV, and prediction, medium"
    return race(job, "scikit-learn, one PCR without CV", ours, peer, 12, 3)


def polygon_row(cube):
    space = FeatureSpace(pca(cube), Cube(cube))
    plot, turn = space.plot(1, 2), np.linspace(0, 2 * np.pi, 12, endpoint=False)
    spread = np.sqrt(space.model.variance[:2])
    polygon = spread * (1 + 0.4 * np.sin(5 * turn))[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
    points = np.column_stack([plot.x, plot.y]).astype(np.float64)

    def ours():
        return plot.select(polygon)

    def peer():
        return Path(polygon).contains_points(points)

    assert np.array_equal(ours().ravel(), peer())
    return race("Polygon of 12 corners to pixel mask, 4.2 Mpx", "matplotlib", ours, peer, 15)


def rows():
    for size, shape in CUBE_SHAPES.items():
        cube = synthetic_cube(shape)
        pixels = np.ascontiguousarray(cube.reshape(len(cube), -1).T)
        y = np.where(cube[0] > cube[1], 255, 0).astype(np.uint8)
        yield pca_row(size, cube, pixels)
        yield pls_row(size, cube, pixels, y)
        if size == "medium":
            yield pcr_row(cube, pixels, y)
            yield polygon_row(cube)
