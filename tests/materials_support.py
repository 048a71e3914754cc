"""Scenes whose materials are known, and labelled boxes on them."""

from functools import cache

import numpy as np
from scipy import ndimage

import bandrig
from bandrig.simulation.chinaware import chinaware
from bandrig.simulation.enamels import enamels

ENAMELS = enamels()


@cache
def china(noise=0.0022):
    """The chinaware as the stereoscope sees it: the cube, the true labels from 1, and the pixels that are pure.

    The default noise is that of the simulated rig's 16 frames.
    """
    scene, optics = chinaware(512, 512, seed=1), bandrig.load_rig("stereoscope").optics
    data = np.array([scene.weighted(weights) for weights in optics.weights(scene.wavelength_nm)])
    data += noise * np.random.default_rng(0).standard_normal(data.shape, np.float32)
    cube = bandrig.Cube(data, optics.centre_nm, quantity="reflectance", optics=optics, pixel_size_um=14)
    return cube, scene.labels + 1, ~scene.mixed


def samson(folder):
    """Soil, trees and water, each pixel labelled by its largest published abundance."""
    from scipy.io import loadmat

    found = loadmat(folder / "unmixing" / "Samson.mat")
    data = np.ascontiguousarray(found["Y"].reshape(156, 95, 95, order="F"))
    return data, found["S_GT"].argmax(axis=2) + 1, np.ones((95, 95), bool)


def manuscript(folder):
    """Handwriting in ink, labelled by the contest's mask, and all else."""
    from PIL import Image

    data = np.array([Image.open(folder / "manuscript_z35" / f"F{band}.png") for band in range(1, 9)])
    return data, np.asarray(Image.open(folder / "manuscript_z35" / "z35GT.png")) + 1, np.ones(data.shape[1:], bool)


def boxes(truth, pure, count, side, seed):
    """Labels of so many boxes a class, at random among its pure pixels, and smaller only where none would fit."""
    rng, labels = np.random.default_rng(seed), np.zeros(truth.shape, np.uint8)
    for label in np.unique(truth):
        own = (truth == label) & pure
        for _ in range(count):
            for size in range(side, 0, -2):
                if (places := np.argwhere(ndimage.minimum_filter(own, size, mode="constant"))).size:
                    break
            (row, column), half = places[rng.integers(len(places))], size // 2
            labels[row - half : row + half + 1, column - half : column + half + 1] = label
            own[max(row - half - 2, 0) : row + half + 3, max(column - half - 2, 0) : column + half + 3] = False
    return labels


def peers():
    """scikit-learn's discriminants, forest and support vectors, by name."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    return {
        "LDA": LinearDiscriminantAnalysis(),
        "shrunk LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        "QDA": QuadraticDiscriminantAnalysis(solver="eigen", shrinkage="auto", tol=1e-14),
        "forest": RandomForestClassifier(random_state=0),
        "SVC": make_pipeline(StandardScaler(), SVC()),
        "linear SVC": make_pipeline(StandardScaler(), SVC(kernel="linear")),
    }
